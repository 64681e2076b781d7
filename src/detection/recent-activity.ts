import { bindEvents } from '../evidence/binding.ts';
import { isVerified } from '../evidence/verification.ts';
import { formatIp, type Ip } from '../model/address.ts';
import { type Connection, FlowFlags } from '../model/connection.ts';
import type { SensorEvent } from '../model/event.ts';
import type { EdrSignal, GateFacts, HostEvidence } from '../model/snapshot.ts';
import type { Policy } from '../policy/policy.ts';
import { memoize } from '../util/memoize.ts';
import { groupByService, type ServiceGroup } from './service-groups.ts';

const NO_EVENTS: readonly SensorEvent[] = [];
const NO_DETECTIONS: readonly EdrSignal[] = [];

export interface DetectionOptions {
  policy: Policy;
  now: number;
  /** For an inside address: only its traffic at this site counts. */
  site?: string | undefined;
  facts?: GateFacts;
}

export const getExportDelay = (exporter: string, { settings }: Policy): number =>
  Object.hasOwn(settings.exportWaits, exporter) ? settings.exportWaits[exporter]! : settings.exportWait;

/** What one address did lately, as far as it can be judged now. The baseline plays no part in it. */
export class RecentActivity {
  readonly address: Ip;
  readonly isInternal: boolean;
  readonly policy: Policy;
  readonly now: number;
  readonly site: string | undefined;
  /** By end time. */
  readonly connections: Connection[];
  readonly groups: ServiceGroup[];
  readonly evidence: Pick<HostEvidence, 'label' | 'events' | 'callers' | 'listedIn'>;
  readonly edrDetections: readonly EdrSignal[];
  /** The policy says that the network that it is in lets no spoofed packets out. */
  readonly isSourceVerified: boolean;
  readonly #eventsByConnection: Map<Connection, SensorEvent[]>;

  constructor(evidence: HostEvidence, { policy, now, site, facts }: DetectionOptions) {
    const { address } = evidence;
    this.address = address;
    this.isInternal = policy.network.isInternal(address);
    this.policy = policy;
    this.now = now;
    this.site = this.isInternal ? site : undefined;
    this.evidence = evidence;
    this.edrDetections = listEdrDetections(facts);
    this.isSourceVerified = policy.isSourceVerified(address);
    this.connections = evidence.connections.filter(
      (connection) =>
        (this.site ?? connection.site) === connection.site &&
        connection.end <= now &&
        (facts?.receivedAt === undefined || isComplete(connection, policy, now)),
    );
    this.groups = groupByService(address, this.connections, policy);
    // An event on a connection that anyone could have spoofed says nothing about either end.
    const bound = bindEvents(
      this.connections,
      evidence.events.filter(({ time }) => time <= now),
    );
    this.#eventsByConnection = new Map(
      bound.entries().filter(([connection]) => isVerified(connection, address, policy.network)),
    );
  }

  get hasBoundEvents(): boolean {
    return this.#eventsByConnection.size > 0;
  }

  /** How a verdict writes an address of these connections. */
  readonly formatAddress = (ip: Ip): string => (ip === this.address && this.evidence.label) || formatIp(ip);

  getEvents(connection: Connection): readonly SensorEvent[] {
    return this.#eventsByConnection.get(connection) ?? NO_EVENTS;
  }

  readonly isVerified = (connection: Connection): boolean => {
    const ownFlags = connection.client === this.address ? connection.clientFlags : connection.serverFlags;
    return (
      (this.isSourceVerified && ownFlags !== 0) || isVerified(connection, this.address, this.policy.network)
    );
  };
}

const listEdrDetections = (facts?: GateFacts): readonly EdrSignal[] =>
  facts?.edr && 'detections' in facts.edr ? facts.edr.detections : NO_DETECTIONS;

/** Live, a one-way connection counts only once its other direction is overdue. */
function isComplete({ clientFlags, serverFlags, exporters, end }: Connection, policy: Policy, now: number) {
  if ((clientFlags && serverFlags) || (clientFlags | serverFlags) & FlowFlags.biflow) return true;
  return exporters.every((exporter) => end + getExportDelay(exporter, policy) <= now);
}

const getCache = memoize(
  (_connections: Connection[]): { inputs?: unknown[]; activity?: RecentActivity } => ({}),
);

/** Memoized, since a proposal is decided again as the baseline, the marks and the budgets become known. */
export function getRecentActivity(evidence: HostEvidence, options: DetectionOptions): RecentActivity {
  const { policy, now, site, facts } = options;
  const { address, events, callers, listedIn } = evidence;
  const isLive = facts?.receivedAt !== undefined;
  const inputs = [address, events, callers, listedIn, policy, now, site, isLive, listEdrDetections(facts)];
  const cache = getCache(evidence.connections);
  if (!cache.inputs?.every((input, index) => input === inputs[index]))
    Object.assign(cache, { inputs, activity: new RecentActivity(evidence, options) });
  return cache.activity!;
}
