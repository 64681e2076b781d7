import { setImmediate } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { runAsRequest, runInBackground, yieldTurn } from '../../src/util/scheduler.ts';

function freezeClock() {
  vi.useFakeTimers({ toFake: ['performance', 'setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
}

async function runSteps(steps, name, count, rank) {
  for (let step = 0; step < count; step++) {
    await yieldTurn(rank);
    steps.push(name);
  }
}

it('resumes the lowest rank first, and equal ranks in turn', async () => {
  const steps = [];
  await Promise.all([runSteps(steps, 'a', 2), runSteps(steps, 'b', 2), runSteps(steps, 'short', 2, 4)]);
  expect(steps).toEqual(['short', 'short', 'a', 'b', 'a', 'b']);
});

it('runs background work after a request, whatever their ranks', async () => {
  freezeClock();
  const steps = [];
  await Promise.all([
    runInBackground(() => runSteps(steps, 'background', 2, 0)),
    runAsRequest(() => runSteps(steps, 'request', 3)),
  ]);
  expect(steps).toEqual(['request', 'request', 'request', 'background', 'background']);
});

it('gives background work a turn every 25 ms while a request waits for something else', async () => {
  freezeClock();
  const steps = [];
  const reply = Promise.withResolvers();
  const request = runAsRequest(() => reply.promise);
  const background = runInBackground(() => runSteps(steps, 'background', 5));
  const counts = [];
  for (const elapsedMs of [24, 1, 25]) {
    for (let turn = 0; turn < 3; turn++) await setImmediate();
    vi.advanceTimersByTime(elapsedMs);
    for (let turn = 0; turn < 3; turn++) await setImmediate();
    counts.push(steps.length);
  }
  reply.reject(new Error('timeout'));
  await expect(request).rejects.toThrow('timeout');
  await background;
  expect([...counts, steps.length]).toEqual([0, 1, 2, 5]);
});
