// The first stage of loading: all that rules are matched against, and who calls the address.
import { filterKind } from '../../detection/event-summary.ts';
import { compareNameRows } from '../../evidence/event-index.ts';
import { attributeToClient, getForwardedClient } from '../../evidence/forwarded-clients.ts';
import { compareByEnd } from '../../evidence/load.ts';
import type { BaselinePage } from '../../evidence/store.ts';
import { type Ip, toPrefix } from '../../model/address.ts';
import type { BaselineRow } from '../../model/baseline.ts';
import type { Connection } from '../../model/connection.ts';
import type { SensorEvent } from '../../model/event.ts';
import { createEmptyEvidence, type HostEvidence } from '../../model/snapshot.ts';
import { distinct, maxBy, minBy, sum } from '../../util/collections.ts';
import { memoize } from '../../util/memoize.ts';
import { MINUTE_MS } from '../../util/time.ts';
import type { EvidenceReader } from './reader.ts';

/** Enough to show that a server is shared. Its clients are not counted beyond these. */
const MAX_SERVED_ROWS = 4000;
/** With more clients than this, the snapshot keeps only the latest row of each. */
const MAX_CLIENTS_IN_FULL = 20;
const MAX_NAMES = 20;
const MAX_CERTIFICATES = 4;
const MAX_PROXY_PAIRS = 16;
const PROXY_CLOCK_TOLERANCE_MS = 5 * MINUTE_MS;

export async function loadRecentEvidence(reader: EvidenceReader, address: Ip): Promise<HostEvidence> {
  const evidence = createEmptyEvidence(address, reader.from);
  return reader.policy.network.isInternal(address)
    ? loadInside(reader, evidence)
    : loadOutside(reader, evidence);
}

/** Adds pages of the baseline, and records that one was truncated. */
export function addBaseline(
  evidence: HostEvidence,
  reader: EvidenceReader,
  ...pages: BaselinePage[]
): HostEvidence {
  const gaps = evidence.gaps.filter(({ kind }) => kind !== 'flow');
  if (gaps.length < evidence.gaps.length || pages.some(({ truncated }) => truncated)) {
    gaps.push({
      kind: 'flow',
      cause: 'truncated',
      exporter: null,
      from: reader.baselineFrom,
      to: reader.from,
    });
  }
  return { ...evidence, baseline: [...evidence.baseline, ...pages.flatMap(({ rows }) => rows)], gaps };
}

/** Who has used an address as a server. A busy one's rows are reduced to what shows that. */
export async function readServed(reader: EvidenceReader, address: Ip): Promise<BaselinePage> {
  const { internalRanges: peers, policy } = reader;
  const read = (query: object) =>
    reader.readBaseline(address, 'server', { limit: MAX_SERVED_ROWS, ...query });
  // Anyone can add unverified rows from outside, and an inside scanner adds refused ones by the thousand.
  const pages = await Promise.all(
    policy.network.isInternal(address)
      ? [read({ states: ['established', 'served'] }), read({ states: ['attempted'], peers })]
      : [read({ states: ['established', 'served', 'attempted', 'refused'], peers })],
  );
  let clientCount = 0;
  const rows = pages.flatMap((page) =>
    // The first clients stay whole, in case that it takes one client's steady use to show it.
    groupByClient(page.rows).flatMap(({ all, answered }) =>
      clientCount++ < MAX_CLIENTS_IN_FULL ? all : (answered ?? all),
    ),
  );
  const isReduced = rows.length < sum(pages, (page) => page.rows.length);
  return { rows, truncated: isReduced || pages.some((page) => page.truncated) };
}

/** By state, client and exporters. A store gives a busy server's page again and again, so the result is memoized. */
const groupByClient = memoize((rows: BaselineRow[]) => {
  const groups: BaselineRow[][] = [];
  // A page has each client's rows of one state together.
  for (let start = 0, end = 0; start < rows.length; start = end) {
    const { client, state } = rows[start]!;
    while (rows[++end]?.client === client && rows[end]!.state === state);
    groups.push(...Map.groupBy(rows.slice(start, end), ({ exporters }) => exporters.join()).values());
  }
  return groups.map((all) => ({ all, answered: all.find(({ serverBytes }) => serverBytes > 0) }));
});

async function loadInside(reader: EvidenceReader, empty: HostEvidence): Promise<HostEvidence> {
  const { address } = empty;
  const [flows, served, { events, gaps }, leases] = await Promise.all([
    reader.readConnections(address),
    readServed(reader, address),
    // What others sent to one of our hosts is never held against it.
    reader.readEvents(address, ['alert', 'http', 'login', 'rpc'], { asClient: true }),
    reader.readEvents(address, ['lease'], { from: reader.baselineFrom }),
  ]);
  const own = [...leases.events, ...events].sort((a, b) => a.time - b.time);
  return addBaseline({ ...empty, ...flows, events: own, gaps }, reader, served);
}

async function loadOutside(reader: EvidenceReader, empty: HostEvidence): Promise<HostEvidence> {
  const { address } = empty;
  const { store, policy, internalRanges: peers } = reader;
  const [flows, served, visits, forwardedVisits, { events, gaps }, names] = await Promise.all([
    reader.readConnections(address),
    readServed(reader, address),
    reader.readBaseline(address, 'client', {
      peers,
      states: ['established', 'served', 'attempted', 'refused', 'unsolicited'],
    }),
    policy.settings.trustedProxies.length > 0
      ? reader.readBaseline(address, 'client', { states: ['forwarded'] })
      : null,
    reader.readEvents(address, ['alert', 'http', 'login', 'rpc', 'tls']),
    store.readNames({ server: address, from: reader.baselineFrom, to: reader.now, limit: MAX_NAMES }),
  ]);
  const direct = events.filter(({ client, server }) => client === address || server === address);
  const [forwarded, certificates] = await Promise.all([
    loadForwarded(
      reader,
      address,
      events.filter((event) => getForwardedClient(event, policy) === address),
    ),
    loadCertificates(reader, direct),
  ]);
  const evidence = {
    ...empty,
    connections: [...flows.connections, ...forwarded.connections].sort(compareByEnd),
    busyPorts: flows.busyPorts,
    events: [...certificates, ...direct, ...forwarded.events].sort((a, b) => a.time - b.time),
    names: names.rows.sort(compareNameRows),
    listedIn: policy.indicators.findAddress(address),
    gaps,
  };
  const pages = forwardedVisits ? [attributeVisits(reader, forwardedVisits, forwarded.connections)] : [];
  return addBaseline(evidence, reader, served, visits, ...pages);
}

async function loadForwarded(reader: EvidenceReader, client: Ip, events: SensorEvent[]) {
  const pairs = [...Map.groupBy(events, ({ client: proxy, server }) => `${proxy} ${server}`).values()];
  const attributed = await Promise.all(
    pairs
      .sort((a, b) => b.at(-1)!.time - a.at(-1)!.time)
      .slice(0, MAX_PROXY_PAIRS)
      .map(async (own) => {
        const { client: proxy, server } = own[0]!;
        const from = minBy(own, ({ time }) => time) - PROXY_CLOCK_TOLERANCE_MS;
        const to = Math.min(reader.now, maxBy(own, ({ time }) => time) + PROXY_CLOCK_TOLERANCE_MS);
        const { connections } = await reader.readConnections(proxy, {
          from,
          to,
          peers: server === null ? undefined : toPrefix(server),
        });
        return attributeToClient(client, own, connections);
      }),
  );
  return {
    connections: attributed.flatMap(({ connections }) => connections),
    events: attributed.flatMap((part) => part.events),
  };
}

/** A forwarded row knows the proxy and not the server behind it, so it counts toward each that is in use now. */
function attributeVisits(
  { policy }: EvidenceReader,
  page: BaselinePage,
  connections: Connection[],
): BaselinePage {
  const servers = distinct(connections, ({ server }) => server);
  const rows = page.rows
    .filter(({ server: proxy }) => policy.isTrustedProxy(proxy))
    .flatMap((row) => (servers.length > 0 ? servers.map((server) => ({ ...row, server })) : [row]));
  return { ...page, rows };
}

async function loadCertificates(reader: EvidenceReader, events: SensorEvent[]): Promise<SensorEvent[]> {
  const keys = distinct(filterKind(events, 'tls'), ({ certificate }) => certificate).filter(
    (key) => key !== null,
  );
  const pages = await Promise.all(
    keys
      .slice(-MAX_CERTIFICATES)
      .map((key) => reader.readEvents(key, ['certificate'], { from: reader.baselineFrom })),
  );
  return pages.flatMap((page) => page.events.slice(-1));
}
