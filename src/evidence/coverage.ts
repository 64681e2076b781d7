import type { Ip } from '../model/address.ts';
import type { Coverage, ExporterCoverage, RecordKind } from '../model/coverage.ts';
import { distinct, maxBy } from '../util/collections.ts';
import { BASELINE_RETENTION_MS } from './baseline.ts';
import { ExporterActivity, type ExporterState, MAX_SILENCE_MS } from './exporter-activity.ts';

/** For each kind of record. */
export const MAX_EXPORTERS = 20_000;

/** It is stored, in coverage and in segments' filters, so it must never change. */
export const getSubnet = (ip: Ip): Ip => (typeof ip === 'number' ? ip & -256 : ip.slice(0, 4));

/** The addresses whose subnets a question about coverage concerns. */
export interface CoverageFilter {
  target?: Ip | null;
  victim?: Ip | null;
  peers?: readonly Ip[];
}

export const listSubnets = ({ target, victim, peers = [] }: CoverageFilter): Ip[] =>
  distinct([target ?? [], victim ?? [], peers].flat(), getSubnet);

/** The activity of every exporter, kept apart by kind of record so that one kind never vouches for another. */
export class CoverageTracker {
  readonly #byKind = new Map<RecordKind, Map<string, ExporterActivity>>();

  find(kind: RecordKind, exporter: string): ExporterActivity | undefined {
    return this.#byKind.get(kind)?.get(exporter);
  }

  /** Undefined if the exporter is new and there are `MAX_EXPORTERS` already. */
  findOrAdd(kind: RecordKind, exporter: string): ExporterActivity | undefined {
    const exporters = this.#byKind.getOrInsertComputed(kind, () => new Map());
    if (!exporters.has(exporter) && exporters.size < MAX_EXPORTERS) {
      exporters.set(exporter, new ExporterActivity(exporter, kind));
    }
    return exporters.get(exporter);
  }

  merge(state: ExporterState): void {
    this.findOrAdd(state.kind, state.exporter)?.merge(state);
  }

  /** The state of each exporter that changed since the last call, without what ended before `horizon`. */
  takeChanged(horizon: number): ExporterState[] {
    return this.#list()
      .filter(({ changed }) => changed)
      .map((activity) => activity.takeState(horizon));
  }

  /** Only what has changed in each exporter since the last call. Merged in order, these give the whole state. */
  takeChanges(): ExporterState[] {
    return this.#list()
      .filter(({ changed }) => changed)
      .map((activity) => activity.takeChanges());
  }

  /** Forgets what ended before `horizon`, and returns the state of every exporter that is left. */
  trim(horizon: number): ExporterState[] {
    this.expire(horizon);
    return this.#list().map((activity) => activity.takeState(horizon));
  }

  /** The time of the newest record from any exporter. */
  getLatestTime(): number {
    return maxBy(this.#list(), ({ runs }) => runs.at(-1)?.[1] ?? 0);
  }

  /** Forgets the exporters that have been silent since `horizon`, and returns them. */
  expire(horizon: number): Pick<ExporterState, 'kind' | 'exporter'>[] {
    const expired = this.#list().filter(({ runs }) => (runs.at(-1)?.[1] ?? 0) < horizon);
    for (const { kind, exporter } of expired) this.#byKind.get(kind)!.delete(exporter);
    return expired;
  }

  /** Coverage within the baseline's retention period up to `now`, by kind and exporter name. */
  describe(now: number, filter: CoverageFilter = {}): Coverage {
    const subnets = listSubnets(filter);
    const coverage: Coverage = { exporters: [], gaps: [] };
    const getKey = ({ kind, exporter }: ExporterActivity) => `${kind} ${exporter}`;
    for (const activity of this.#list().sort((a, b) => (getKey(a) < getKey(b) ? -1 : 1))) {
      const { spans, gaps } = activity.describe(now - BASELINE_RETENTION_MS, now);
      if (spans.length === 0) continue;
      const sees = (ip?: Ip | null) =>
        ip != null && (activity.subnets.get(getSubnet(ip))?.[1] ?? Number.POSITIVE_INFINITY) <= now;
      coverage.gaps.push(...gaps);
      coverage.exporters.push({
        exporter: activity.exporter,
        kind: activity.kind,
        spans,
        seesTarget: sees(filter.target),
        seesVictim: sees(filter.victim),
        arrivals: listArrivals(activity, subnets, spans[0]![0] + MAX_SILENCE_MS, now),
      });
    }
    return coverage;
  }

  #list(): ExporterActivity[] {
    return [...this.#byKind.values().flatMap((exporters) => exporters.values())];
  }
}

/** A subnet that has only ever answered did not come into view. It was idle until somebody tried it. */
function listArrivals(
  activity: ExporterActivity,
  subnets: readonly Ip[],
  after: number,
  to: number,
): ExporterCoverage['arrivals'] {
  return subnets.flatMap((subnet) => {
    const [, since = 0, firstCall = null] = activity.subnets.get(subnet) ?? [];
    return since > after && firstCall !== null && firstCall <= to ? [[subnet, since]] : [];
  });
}

/** How long an exporter had been reporting before `time`. An outage costs its own length. */
export const getCoveredDuration = ({ spans }: Pick<ExporterCoverage, 'spans'>, time: number): number =>
  spans.reduce((total, [from, to]) => total + Math.max(0, Math.min(to, time) - from), 0);

/**
 * When an exporter began to carry an address's subnet, or 0 if it did from the start. One that appeared in the
 * first half of the learning period counts as there from the start: it may only have been idle for a weekend.
 */
export function getArrivalTime(coverage: ExporterCoverage, address: Ip, learningPeriod: number): number {
  const since = coverage.arrivals.find(([subnet]) => subnet === getSubnet(address))?.[1] ?? 0;
  return getCoveredDuration(coverage, since) > learningPeriod / 2 ? since : 0;
}
