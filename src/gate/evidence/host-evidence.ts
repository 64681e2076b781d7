// The second stage of loading: the parts of the baseline that bear on what the rules matched.
import { filterKind } from '../../detection/event-summary.ts';
import { findRuleMatches, listApplicableRules, matchRule, type RuleMatch } from '../../detection/matching.ts';
import {
  type DetectionOptions,
  getRecentActivity,
  type RecentActivity,
} from '../../detection/recent-activity.ts';
import { getMacKey } from '../../evidence/event-index.ts';
import { MAX_RECORDS_PER_TURN } from '../../evidence/load.ts';
import type { BaselinePage } from '../../evidence/store.ts';
import { type Ip, type Prefix, toPrefix } from '../../model/address.ts';
import type { SensorEvent } from '../../model/event.ts';
import type { HostEvidence } from '../../model/snapshot.ts';
import { distinct } from '../../util/collections.ts';
import { yieldTurn } from '../../util/scheduler.ts';
import { DAY_MS, floorTo, HOUR_MS } from '../../util/time.ts';
import { listCallers, loadCaller } from './callers.ts';
import { loadClientProfile } from './client-profile.ts';
import { loadFormerServers } from './former-servers.ts';
import { countOtherRelays, loadOtherClients, MAX_INGRESS_ROWS, RECENT_BASELINE_MS } from './other-clients.ts';
import type { EvidenceReader } from './reader.ts';
import { addBaseline, loadRecentEvidence, readServed } from './recent-evidence.ts';

/** A reviewer is shown since when this many of a host's busiest peers are known. */
const MAX_SHOWN_PEERS = 20;
const MAX_FORMER_ADDRESSES = 64;

type Options = Pick<DetectionOptions, 'site' | 'facts'>;

/** What the sensors knew of one address: bounded, and the same for the same records in any order and store. */
export async function loadHostEvidence(
  reader: EvidenceReader,
  address: Ip,
  options: Options = {},
): Promise<HostEvidence> {
  return completeEvidence(reader, await loadRecentEvidence(reader, address), options);
}

export async function completeEvidence(
  reader: EvidenceReader,
  recent: HostEvidence,
  options: Options,
): Promise<HostEvidence> {
  const { policy, now } = reader;
  // With nothing known of its callers, a server matches all that it could, which says whether they are worth loading.
  const isInternal = policy.network.isInternal(recent.address);
  const evidence = isInternal ? recent : { ...recent, callers: listCallers(reader, recent) };
  const activity = getRecentActivity(evidence, { policy, now, ...options });
  if (activity.connections.length > MAX_RECORDS_PER_TURN) await matchRulesInTurns(activity);
  const { client: asClient = [], server: asServer = [] } = Object.groupBy(
    findRuleMatches(activity),
    ({ context }) => context.role,
  );
  if (isInternal) return completeInside(reader, evidence, asClient, activity.edrDetections.length > 0);

  const [otherClients, otherRelays, formerServers, callers] = await Promise.all([
    loadOtherClients(reader, evidence.address, asClient),
    countOtherRelays(reader, activity, asClient),
    asServer.length === 0 ? null : loadFormerServers(reader, evidence),
    asServer.length === 0
      ? evidence.callers
      : Promise.all(evidence.callers.map(({ address }) => loadCaller(reader, address, evidence))),
  ]);
  const truncated = [otherClients, otherRelays, formerServers].some((part) => part?.truncated);
  return {
    ...addBaseline(evidence, reader, { rows: [], truncated }),
    names: [...(formerServers?.rows ?? []), ...evidence.names],
    otherClients: otherClients.rows,
    otherRelayCount: otherRelays.relayCount,
    callers,
  };
}

/** The matches are memoized, so that neither they nor the decision stall the event loop for the sum of all rules. */
async function matchRulesInTurns(activity: RecentActivity): Promise<void> {
  for (const rule of listApplicableRules(activity)) {
    await yieldTurn();
    matchRule(activity, rule);
  }
  await yieldTurn();
}

async function completeInside(
  reader: EvidenceReader,
  recent: HostEvidence,
  matches: RuleMatch[],
  hasEdrDetection: boolean,
): Promise<HostEvidence> {
  const { address, connections, busyPorts } = recent;
  const { isInternal } = reader.policy.network;
  const matchedServers = distinct(
    matches.flatMap((match) => match.connections),
    ({ server }) => server,
  );
  const calls = Map.groupBy(
    busyPorts.length > 0 ? [] : connections.filter(({ client }) => client === address),
    ({ server }) => server,
  );
  const busiest = [...calls].sort(([, a], [, b]) => b.length - a.length).slice(0, MAX_SHOWN_PEERS);
  const attacksInside = matchedServers.some(isInternal);
  const servers = [...new Set([...matchedServers, ...busiest.map(([server]) => server)])];
  const peers: Prefix[] = attacksInside
    ? [
        ...reader.internalRanges,
        ...servers.filter((server) => !isInternal(server)).map((server) => toPrefix(server)),
      ]
    : servers.map((server) => toPrefix(server));

  // Without any of those, any earlier traffic at all is what tells an idle host from an unknown address.
  const own =
    peers.length > 0
      ? await reader.readBaseline(address, 'client', { peers })
      : { ...(await reader.readBaseline(address, 'client', { limit: MAX_INGRESS_ROWS })), truncated: false };
  const evidence = addBaseline(recent, reader, own);
  if (!attacksInside && !hasEdrDetection) return evidence;

  const isBusyServer = recent.gaps.some(({ kind }) => kind === 'flow');
  const [former, served, profile] = await Promise.all([
    readFormerAddresses(reader, recent, peers),
    isBusyServer ? [] : readServedEvents(reader, address),
    isBusyServer
      ? null
      : loadClientProfile(reader, address, floorTo(reader.now - RECENT_BASELINE_MS, DAY_MS)),
  ]);
  const ingressRows = { rows: profile?.ingressRows ?? [], truncated: false };
  return {
    ...addBaseline(evidence, reader, ...former, ingressRows),
    events: [...evidence.events, ...served].sort((a, b) => a.time - b.time),
    manyHosts: profile?.manyHosts ?? null,
  };
}

/** One handshake or request of each client, which shows a connection that is still open and has no flow yet. */
async function readServedEvents(reader: EvidenceReader, address: Ip): Promise<SensorEvent[]> {
  const { events } = await reader.readEvents(address, ['http', 'tls']);
  const served = events.filter(({ client, server }) => server === address && client !== address);
  return [...new Map(served.sort((a, b) => a.time - b.time).map((event) => [event.client, event])).values()];
}

/** What the device did under the addresses that DHCP gave it before, as if it had always had this one. */
async function readFormerAddresses(
  reader: EvidenceReader,
  { address, events }: HostEvidence,
  peers: Prefix[],
): Promise<BaselinePage[]> {
  const mac = filterKind(events, 'lease').at(-1)?.mac;
  if (mac === undefined) return [];
  const leases = await reader.readEvents(getMacKey(mac), ['lease'], { from: reader.baselineFrom });
  const formers = distinct(leases.events.toReversed(), ({ client }) => client).filter(
    (other) => other !== address,
  );
  const pages = await Promise.all(
    formers.slice(0, MAX_FORMER_ADDRESSES).map(async (former) => {
      const relabel = (ip: Ip) => (ip === former ? address : ip);
      const to = floorTo(reader.now, HOUR_MS);
      const both = await Promise.all([
        reader.readBaseline(former, 'client', { peers, to }),
        readServed(reader, former),
      ]);
      return both.map(({ rows, truncated }) => ({
        rows: rows.map((row) => ({ ...row, client: relabel(row.client), server: relabel(row.server) })),
        truncated,
      }));
    }),
  );
  return [...pages.flat(), { rows: [], truncated: formers.length > MAX_FORMER_ADDRESSES }];
}
