import { getProtocolName } from '../../detection/service-groups.ts';
import { getTableSize, hashIp, mixHash } from '../../evidence/hash.ts';
import { isRefused, isVerified } from '../../evidence/verification.ts';
import type { Ip } from '../../model/address.ts';
import type { Connection } from '../../model/connection.ts';
import type { Policy } from '../../policy/policy.ts';
import type { Rule } from '../../policy/rule.ts';
import type { Metric, Trigger } from '../../policy/triggers.ts';
import { floorTo, HOUR_MS, MINUTE_MS } from '../../util/time.ts';
import type { FirstCalls } from './address-profiles.ts';
import { CLOCK_MARGIN_MS, type EventCounts } from './event-counts.ts';

const MAX_COUNTERS = 2 ** 24;
/** Below 1, to allow for floating-point rounding. */
const MATCH_THRESHOLD = 0.99;

/** One trigger of one rule. */
interface Counter extends Trigger {
  rule: Rule;
  salt: number;
  targetsServer: boolean;
  requiresVerification: boolean;
  byPeer: boolean;
  byPort: boolean;
  /** It counts calls to an outside server, which every update check reaches. */
  countsCalls: boolean;
  measure(connection: Connection): number;
}

export interface Candidate {
  /** The times to judge it at, each with whether it could be approved then or could only have a finding. */
  times: Map<number, boolean>;
  /** Something that may match is verified. */
  isVerified: boolean;
}

/** Null if the metric is 0 for every connection. */
function createMeasure(
  metric: Metric,
  events: EventCounts,
  { indicators }: Policy,
): Counter['measure'] | null {
  if (metric === 'connections') return () => 1;
  if (metric === 'bytes') return ({ clientBytes }) => clientBytes;
  if (metric === 'refusals') return (connection) => Number(isRefused(connection));
  if (metric !== 'listed')
    return events.hasMetric(metric) ? (connection) => events.countEvents(metric, connection) : null;
  if (indicators.getStatuses().length === 0) return null;
  return ({ server }) => Number(indicators.findAddress(server) !== null);
}

/**
 * Selects the addresses and times at which some rule may match. It sums each trigger's groups per window in one hashed
 * table. Collisions only increase a sum, so there are false positives but no false negatives.
 */
export class Prefilter {
  readonly candidates = new Map<Ip, Candidate>();
  /** The policy can approve on traffic that is not handshake-verified. */
  readonly acceptsUnverified: boolean;
  readonly #policy: Policy;
  readonly #earliestTime: number;
  readonly #counters: Counter[] = [];
  readonly #countersByService = new Map<number, Counter[]>();
  readonly #sums: Float32Array;

  constructor(policy: Policy, events: EventCounts, from: number, recordCount: number) {
    this.#policy = policy;
    this.#earliestTime = from - policy.lookback;
    this.acceptsUnverified = policy.settings.forgeable.approve || policy.settings.sourceVerified.length > 0;
    this.#sums = new Float32Array(Math.min(MAX_COUNTERS, getTableSize(1024 + 4 * recordCount)));
    for (const rule of policy.rules.filter(({ accuses }) => accuses !== 'device')) {
      for (const trigger of rule.triggers) this.#addCounter(rule, trigger, events);
    }
    this.#addForwardedClients(events);
  }

  /** Connections must be added hour by hour, in any order within an hour. */
  addConnection(connection: Connection, firstCalls: FirstCalls): void {
    const { client, server, port, end } = connection;
    if (!connection.directionKnown || end < this.#earliestTime) return;
    const { network, lookback, resolveVip } = this.#policy;
    const isOutbound = !network.isInternal(server);
    const verified = isVerified(connection, client, network) || isVerified(connection, server, network);
    // A call before this is in the baseline of any finding that is recent at `end`.
    const baselineEnd = end - lookback - HOUR_MS;
    const sums = this.#sums;
    const mask = sums.length - 1;
    for (const counter of this.#getCounters(connection)) {
      if (counter.requiresVerification && !verified) continue;
      if (counter.countsCalls && Math.max(firstCalls.byAnyClient, firstCalls.byThisClient) < baselineEnd)
        continue;
      const increment = counter.measure(connection) / counter.lowerBound;
      // A verified connection that adds nothing can still be what verifies a scan.
      if (increment === 0 && !verified) continue;
      const { targetsServer, salt } = counter;
      const peer = counter.byPeer ? hashIp(resolveVip(targetsServer ? client : server)) : 0;
      const target = hashIp(targetsServer ? server : client);
      const group = mixHash(mixHash(target, peer), counter.byPort ? salt * 65_536 + port : ~salt);
      const slot = (group + Math.floor(end / counter.rule.window)) & mask;
      sums[slot]! += increment;
      // A sliding window overlaps two adjacent fixed windows.
      if (sums[slot]! + Math.max(sums[(slot - 1) & mask]!, sums[(slot + 1) & mask]!) < MATCH_THRESHOLD)
        continue;

      // Outbound traffic never gets its client contained, nor a server that is in the baseline.
      this.#addCandidate(client, end, !isOutbound, verified);
      if (targetsServer) this.#addCandidate(server, end, firstCalls.byAnyClient >= baselineEnd, verified);
    }
  }

  #addCounter(rule: Rule, trigger: Trigger, events: EventCounts): void {
    const measure = createMeasure(trigger.metric, events, this.#policy);
    if (!measure) return;
    const targetsServer = rule.accuses === 'far-end';
    this.#counters.push({
      ...trigger,
      rule,
      measure,
      targetsServer,
      salt: this.#counters.length,
      requiresVerification: rule.proof === 'each' && !this.acceptsUnverified,
      byPeer: rule.groupBy.includes('peer'),
      byPort: rule.groupBy.includes('port'),
      countsCalls: targetsServer && (trigger.metric === 'connections' || trigger.metric === 'requests'),
    });
  }

  #addForwardedClients({ forwardedClients }: EventCounts): void {
    const counters = this.#counters.filter(
      ({ rule }) => rule.signal !== 'pattern' && rule.accuses === 'client',
    );
    for (const [address, { times, totals }] of forwardedClients) {
      const mayMatch = counters.some(
        ({ metric, lowerBound }) =>
          (metric === 'connections' ? times.length : (totals.get(metric) ?? 0)) >= lowerBound,
      );
      // A request counts once the proxy's connection has ended.
      for (const time of mayMatch ? times : [])
        for (const end of [time, time + CLOCK_MARGIN_MS]) this.#addCandidate(address, end, true, true);
    }
  }

  /** A match completes between `end` and the end of its hour, and counts for `recent` after that. */
  #addCandidate(address: Ip, end: number, mayApprove: boolean, isVerified: boolean): void {
    const candidate = this.candidates.getOrInsertComputed(address, () => ({ times: new Map(), isVerified }));
    candidate.isVerified ||= isVerified;
    const { recent } = this.#policy.settings;
    const stepMs = Math.min(Math.max(recent, MINUTE_MS), HOUR_MS);
    const latest = floorTo(end + Math.max(recent, HOUR_MS), HOUR_MS);
    for (let time = latest; time >= end; time -= stepMs)
      candidate.times.set(time, mayApprove || (candidate.times.get(time) ?? false));
  }

  #getCounters({ client, server, protocol, port }: Connection): Counter[] {
    const { isInternal } = this.#policy.network;
    const [clientInside, serverInside] = [isInternal(client), isInternal(server)];
    const key = ((port * 256 + protocol) * 2 + Number(clientInside)) * 2 + Number(serverInside);
    let counters = this.#countersByService.get(key);
    if (!counters) {
      const service = { protocol: getProtocolName(protocol), port, clientInside, serverInside };
      counters = this.#counters.filter(
        ({ rule, targetsServer }) => !(targetsServer && serverInside) && rule.appliesToService(service),
      );
      this.#countersByService.set(key, counters);
    }
    return counters;
  }
}
