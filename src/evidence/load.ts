import { compareIps } from '../model/address.ts';
import type { Connection } from '../model/connection.ts';
import type { Gap } from '../model/coverage.ts';
import type { EventKind, SensorEvent } from '../model/event.ts';
import type { BusyPort } from '../model/snapshot.ts';
import { memoize } from '../util/memoize.ts';
import { yieldTurn } from '../util/scheduler.ts';
import type { Network } from './network.ts';
import { stitchInBatches } from './stitching.ts';
import type { EventQuery, EvidenceStore, FlowQuery } from './store.ts';
import { involvesInternalHost } from './verification.ts';

/** With more of one address's records than this, other requests get a turn between the steps of its verdict. */
export const MAX_RECORDS_PER_TURN = 5000;

/** By end time, and the same for the same records in any order. */
export async function loadConnections(
  store: EvidenceStore,
  query: FlowQuery,
  network: Network,
): Promise<{ connections: Connection[]; busyPorts: BusyPort[] }> {
  const { uniflows, busyPorts } = await store.readFlows(query);
  if (uniflows.length === 0) return { connections: [], busyPorts };
  const connections: Connection[] = [];
  const addConnection = (connection: Connection) => {
    if (involvesInternalHost(connection, network)) connections.push(connection);
  };
  for (const _ of stitchInBatches(uniflows, network, addConnection))
    if (uniflows.length > MAX_RECORDS_PER_TURN) await yieldTurn();
  return { connections: connections.sort(compareByEnd), busyPorts };
}

export const compareByEnd = (a: Connection, b: Connection): number =>
  a.end - b.end ||
  a.start - b.start ||
  a.port - b.port ||
  a.clientPort - b.clientPort ||
  compareIps(a.client, b.client) ||
  compareIps(a.server, b.server) ||
  a.protocol - b.protocol;

/** By time. An event that was delivered twice counts once. */
export async function loadEvents(
  store: EvidenceStore,
  query: EventQuery,
): Promise<{ events: SensorEvent[]; gaps: Gap[] }> {
  const page = await store.readEvents(query);
  const sorted = page.events.toSorted((a, b) => a.time - b.time || compareContent(a, b));
  const events = sorted.filter(
    (event, index) =>
      sorted[index - 1]?.time !== event.time || compareContent(sorted[index - 1]!, event) !== 0,
  );
  const gaps = Object.entries(page.completeSince)
    .map(
      ([kind, to]): Gap => ({
        kind: kind as EventKind,
        cause: 'truncated',
        exporter: null,
        from: query.from,
        to,
      }),
    )
    .sort((a, b) => (a.kind < b.kind ? -1 : 1));
  return { events, gaps };
}

const getContentKey = memoize((event: SensorEvent) => JSON.stringify(event, Object.keys(event).sort()));

function compareContent(a: SensorEvent, b: SensorEvent): number {
  const portOrder = (a.clientPort ?? 0) - (b.clientPort ?? 0);
  if (portOrder !== 0) return portOrder;
  if (a.kind !== b.kind) return a.kind < b.kind ? -1 : 1;
  const [aKey, bKey] = [getContentKey(a), getContentKey(b)];
  return Number(aKey > bKey) - Number(aKey < bKey);
}
