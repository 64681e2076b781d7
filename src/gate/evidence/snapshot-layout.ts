// Version 2 of the stored snapshot. The order of every list of fields here is part of the format.
import type { BaselineRow, NameRow } from '../../model/baseline.ts';
import type { Connection } from '../../model/connection.ts';
import type { Coverage, ExporterCoverage, Gap } from '../../model/coverage.ts';
import type { SensorEvent } from '../../model/event.ts';
import type {
  BaselineOverride,
  BudgetUse,
  BusyPort,
  CallerEvidence,
  EdrSignal,
  GateFacts,
  HostEvidence,
  Snapshot,
} from '../../model/snapshot.ts';
import { type EventHeader, parseEvent, serializeEventDetails } from '../../storage/event-codec.ts';
import { defineLayout, defineList, defineTable, type Layout, PLAIN } from '../../util/layout.ts';

const connections = defineTable(
  defineLayout<Connection>({
    site: PLAIN,
    exporters: PLAIN,
    client: PLAIN,
    server: PLAIN,
    clientPort: PLAIN,
    port: PLAIN,
    protocol: PLAIN,
    start: PLAIN,
    end: PLAIN,
    directionKnown: PLAIN,
    clientFlags: PLAIN,
    serverFlags: PLAIN,
    clientPackets: PLAIN,
    serverPackets: PLAIN,
    clientBytes: PLAIN,
    serverBytes: PLAIN,
    ingress: PLAIN,
  }),
);

const baselineRows = defineTable(
  defineLayout<BaselineRow>({
    exporters: PLAIN,
    client: PLAIN,
    server: PLAIN,
    protocol: PLAIN,
    port: PLAIN,
    state: PLAIN,
    ingress: PLAIN,
    day: PLAIN,
    hours: PLAIN,
    connections: PLAIN,
    clientBytes: PLAIN,
    serverBytes: PLAIN,
  }),
);

const eventRows = defineTable(
  defineLayout<EventHeader & { details: string }>({
    kind: PLAIN,
    time: PLAIN,
    protocol: PLAIN,
    client: PLAIN,
    clientPort: PLAIN,
    server: PLAIN,
    port: PLAIN,
    details: PLAIN,
  }),
);

const events: Layout<SensorEvent[]> = {
  pack: (list) => eventRows.pack(list.map((event) => ({ ...event, details: serializeEventDetails(event) }))),
  unpack: (stored) => eventRows.unpack(stored).map(({ details, ...header }) => parseEvent(header, details)),
};

const gaps = defineList(
  defineLayout<Gap>({ kind: PLAIN, cause: PLAIN, exporter: PLAIN, from: PLAIN, to: PLAIN }),
);

const hostEvidence = defineLayout<HostEvidence>({
  address: PLAIN,
  from: PLAIN,
  connections,
  busyPorts: defineList(
    defineLayout<BusyPort>({
      port: PLAIN,
      isOwnPort: PLAIN,
      uniflowCount: PLAIN,
      completeSince: PLAIN,
      maxBytes: PLAIN,
      activeSlots: PLAIN,
    }),
  ),
  events,
  baseline: baselineRows,
  names: defineTable(
    defineLayout<NameRow>({ name: PLAIN, client: PLAIN, server: PLAIN, firstSeenAt: PLAIN }),
  ),
  listedIn: PLAIN,
  callers: defineList(
    defineLayout<CallerEvidence>({
      address: PLAIN,
      connections,
      truncated: PLAIN,
      baseline: baselineRows,
      serverCount: PLAIN,
      namedServerCount: PLAIN,
    }),
  ),
  otherClients: baselineRows,
  otherRelayCount: PLAIN,
  label: PLAIN,
  manyHosts: PLAIN,
  gaps,
});

/** For `{ [key]: value } | { unknown: string }`: the reason as a string, or the value in a list. */
function defineAnswer<Key extends string, Value>(key: Key, layout: Layout<Value>) {
  type Answer = Record<Key, Value> | { unknown: string };
  return {
    pack: (answer: Answer) => ('unknown' in answer ? answer.unknown : [layout.pack(answer[key])]),
    unpack: (stored: unknown) =>
      (Array.isArray(stored) ? { [key]: layout.unpack(stored[0]) } : { unknown: stored }) as Answer,
  };
}

const facts = defineLayout<GateFacts>({
  receivedAt: PLAIN,
  faults: PLAIN,
  infrastructure: PLAIN,
  marks: defineList(
    defineLayout<BaselineOverride>({
      address: PLAIN,
      kind: PLAIN,
      role: PLAIN,
      peer: PLAIN,
      protocol: PLAIN,
      port: PLAIN,
      from: PLAIN,
      to: PLAIN,
      by: PLAIN,
    }),
  ),
  overruled: PLAIN,
  owners: defineAnswer('devices', { pack: (ids: string[]) => ids, unpack: (ids) => ids as string[] }),
  edr: defineAnswer(
    'detections',
    defineList(defineLayout<EdrSignal>({ edr: PLAIN, time: PLAIN, title: PLAIN })),
  ),
  budgets: defineList(defineLayout<BudgetUse>({ holder: PLAIN, used: PLAIN, limit: PLAIN })),
});

export const SNAPSHOT_LAYOUT = defineLayout<Snapshot>({
  target: hostEvidence,
  suspects: defineList(hostEvidence),
  coverage: defineLayout<Coverage>({
    exporters: defineList(
      defineLayout<ExporterCoverage>({
        exporter: PLAIN,
        kind: PLAIN,
        spans: PLAIN,
        seesTarget: PLAIN,
        seesVictim: PLAIN,
        arrivals: PLAIN,
      }),
    ),
    gaps,
  }),
  facts,
});
