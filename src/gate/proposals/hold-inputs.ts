// A digest of what a hold's verdict depends on, which costs far less to read than the verdict does to reach.

import { hash } from 'node:crypto';
import { parseTarget } from '../../decision/target.ts';
import { getClientPrefix } from '../../evidence/pools.ts';
import { formatPrefix, type Prefix, toPrefix } from '../../model/address.ts';
import { EVENT_KINDS } from '../../model/event.ts';
import type { Proposal } from '../../model/proposal.ts';
import { MAX_CLOCK_AHEAD_MS } from '../../storage/ingest-counts.ts';
import { maxBy } from '../../util/collections.ts';
import { floorTo, MINUTE_MS } from '../../util/time.ts';
import { handlesAction } from '../containments/routing.ts';
import type { GateContext } from '../context.ts';
import type { HoldRow } from '../database/tables.ts';
import { EvidenceReader } from '../evidence/reader.ts';
import { readBaselineOverrides } from '../review/baseline-overrides.ts';

const MAX_EVENTS_PER_KIND = 1000;

/** What is known of a target's flows and events. */
interface RecordSummary {
  /** The query that it answers. */
  key: string;
  uniflowCount: number;
  lastFlowTime: number;
  lastEventTime: number;
  digest: string;
  mayHaveChanged: (() => Promise<boolean>) | undefined;
}

export interface HoldInputs {
  digest: string;
  records: RecordSummary;
  /** About as many as were read for it. */
  connectionCount: number;
}

async function summarizeRecords(
  { store, from, now }: EvidenceReader,
  target: Prefix,
  asClient: boolean,
  previous: RecordSummary | undefined,
): Promise<RecordSummary> {
  const key = `${formatPrefix(target)} ${from} ${asClient}`;
  if (previous?.key === key && (await previous.mayHaveChanged?.()) === false) return previous;
  const mayHaveChanged = store.watchRecords?.(target);
  // A watch does not report a record that is stored already, and whose time is yet to come.
  const period = { from, to: mayHaveChanged ? now + MAX_CLOCK_AHEAD_MS : now };
  const [{ uniflows, busyPorts }, { events }] = await Promise.all([
    store.readFlows({ target, ...period }),
    store.readEvents({ target, kinds: EVENT_KINDS, asClient, ...period, limit: MAX_EVENTS_PER_KIND }),
  ]);
  const lastFlowTime = maxBy(
    uniflows.endOffset.subarray(0, uniflows.length),
    (offset) => uniflows.base + offset,
  );
  const lastEventTime = maxBy(events, ({ time }) => time);
  const digest = hashJson([uniflows.length, lastFlowTime, busyPorts, events.length, lastEventTime]);
  return { key, uniflowCount: uniflows.length, lastFlowTime, lastEventTime, digest, mayHaveChanged };
}

const hashJson = (value: unknown): string => hash('sha1', JSON.stringify(value), 'base64');

/** Null if the evidence is not that of one address or prefix, and so has no cheap digest. */
export async function digestHoldInputs(
  context: GateContext,
  hold: HoldRow,
  proposal: Proposal,
  previous?: HoldInputs,
): Promise<HoldInputs | null> {
  const { store, policy, ledger, routes } = context;
  const parsed = parseTarget(proposal, policy);
  if (typeof parsed === 'string' || parsed.kind === 'domain' || parsed.kind === 'url') return null;
  const { address, text } = parsed;
  const target = parsed.kind === 'prefix' ? parsed.prefix : (getClientPrefix(address) ?? toPrefix(address));
  const now = context.now();
  // The requests that one of our servers receives can never get it contained.
  const asClient = policy.network.isInternal(address);
  const [records, { exporters, gaps }, overrides] = await Promise.all([
    summarizeRecords(new EvidenceReader({ store, policy, now }), target, asClient, previous?.records),
    store.readCoverage(now),
    readBaselineOverrides(ledger.db, [text], hold.site),
  ]);
  const { exportWait, exportWaits, recent } = policy.settings;
  const sinceLastChangeMs = now - Math.max(records.lastFlowTime, hold.last_at);
  const mayAskEdr =
    routes.some((route) => handlesAction(route, 'isolate', null)) &&
    (hold.action === 'isolate' || records.uniflowCount > 0);
  const inputs = [
    [
      hold.proposals,
      policy.digest,
      policy.indicators.findAddress(address),
      context.getInfrastructure(),
      overrides,
    ],
    records.digest,
    // A verdict reads a record only once its time has come.
    Math.min(now, Math.max(records.lastFlowTime, records.lastEventTime)),
    // The last span grows all the time, and the first loses what has expired, which changes no verdict.
    exporters.map(({ kind, exporter, spans }) => [kind, exporter, spans.slice(1).map(([start]) => start)]),
    gaps.map(({ kind, cause, exporter, from: start }) => [kind, cause, exporter, start]),
    // By then the victim's records have arrived, and a one-way connection counts.
    sinceLastChangeMs > Math.max(exportWait, ...Object.values(exportWaits)),
    // An EDR does not say when it has a new detection or owner.
    mayAskEdr && sinceLastChangeMs < recent && floorTo(now, MINUTE_MS),
  ];
  const connectionCount = records === previous?.records ? 0 : records.uniflowCount / 2;
  return { digest: hashJson(inputs), records, connectionCount };
}
