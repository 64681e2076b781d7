import { expect, it } from 'vitest';
import { listTriggers } from '../../src/policy/triggers.ts';

it.each([
  ['connections >= minCount && (bytesOut > 5.0 && span <= 9.0)', { bytes: 5 }],
  ['connections >= 5.0 && peers >= minCount', { connections: 20 }],
  [
    'failedLogins >= minCount || (deniedRequests >= 50.0 && requests >= 1.0)',
    { failedLogins: 20, failedRequests: 50 },
  ],
  ['calls >= 5.0', { connections: 5, requests: 5 }],
  ['alerts >= 1.0 || span > 5.0', { alerts: 1, connections: 1 }],
  ['!(connections >= minCount) && peers >= ports', { connections: 1 }],
  ['alerts >= 0.0', { connections: 1 }],
])('%s needs one of %j', (when, expected) => {
  const triggers = listTriggers({ when, params: { minCount: 20 } });
  expect(Object.fromEntries(triggers.map(({ metric, lowerBound }) => [metric, lowerBound]))).toEqual(
    expected,
  );
});
