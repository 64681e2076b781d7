import type { Ip } from '../model/address.ts';
import type { Gap, RecordKind, Span } from '../model/coverage.ts';
import { partitionPoint, sum } from '../util/collections.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../util/time.ts';

const MAX_SUBNETS = 16_384;
/** Records this close together are one run of activity. */
const RUN_TOLERANCE_MS = 5 * MINUTE_MS;
/** A silence this many times the exporter's usual one is an outage. */
const OUTAGE_FACTOR = 3;
/** Any longer silence of a flow exporter is an outage, however quiet its network. */
export const MAX_SILENCE_MS = HOUR_MS;
/** Events come in bursts, so a source must have been active this long, or this often, before its silences say anything. */
const MIN_EVENT_ACTIVITY_MS = 6 * HOUR_MS;
const MIN_EVENT_RUNS = 20;
const LOSS_BUCKET_MS = 10 * MINUTE_MS;
const MIN_LOST_RECORDS = 5;
const MIN_LOSS_RATIO = 0.05;

/** An inside /24 or /64 network: when it first sent anything, and when one of its hosts first called another, if ever. */
export type SubnetFirstSeen = readonly [subnet: Ip, since: number, firstCall: number | null];

/** The plain data of an `ExporterActivity`. */
export interface ExporterState {
  exporter: string;
  kind: RecordKind;
  runs: Span[];
  subnets: SubnetFirstSeen[];
  acceptedByHour: [hour: number, count: number][];
  lostByBucket: [bucket: number, count: number][];
}

/** When one exporter sent one kind of record, from which subnets, and how many were lost. */
export class ExporterActivity {
  readonly exporter: string;
  readonly kind: RecordKind;
  readonly runs: Span[] = [];
  readonly subnets = new Map<Ip, SubnetFirstSeen>();
  /** The time of the record that arrived last. */
  lastTime = 0;
  changed = false;
  readonly #acceptedByHour = new Map<number, { count: number }>();
  readonly #lostByBucket = new Map<number, number>();
  /** What `takeChanges` has yet to return. */
  #changedFrom = Number.POSITIVE_INFINITY;
  #changedTo = Number.NEGATIVE_INFINITY;
  readonly #changedSubnets = new Set<Ip>();
  #hour = Number.NaN;
  #accepted = { count: 0 };

  constructor(exporter: string, kind: RecordKind) {
    this.exporter = exporter;
    this.kind = kind;
  }

  addRecord(time: number): void {
    if (!(time >= this.#hour && time < this.#hour + HOUR_MS)) {
      this.#hour = floorTo(time, HOUR_MS);
      this.#accepted = this.#acceptedByHour.getOrInsert(this.#hour, { count: 0 });
    }
    this.#accepted.count++;
    this.lastTime = time;
    this.#addRun(time, time);
  }

  addLoss(time: number, count: number): void {
    const bucket = floorTo(time, LOSS_BUCKET_MS);
    this.#lostByBucket.set(bucket, (this.#lostByBucket.get(bucket) ?? 0) + count);
    this.#markChanged(time, time);
  }

  addSubnet(subnet: Ip, since: number, firstCall: number | null): void {
    const known = this.subnets.get(subnet);
    if (!known) {
      if (this.subnets.size < MAX_SUBNETS) this.#setSubnet([subnet, since, firstCall]);
      return;
    }
    const calledSooner = firstCall !== null && (known[2] === null || firstCall < known[2]);
    if (calledSooner || since < known[1]) {
      this.#setSubnet([subnet, Math.min(since, known[1]), calledSooner ? firstCall : known[2]]);
    }
  }

  /** Merging the same state again changes nothing. */
  merge({ runs, subnets, acceptedByHour, lostByBucket }: ExporterState): void {
    for (const [from, to] of runs) this.#addRun(from, to);
    for (const subnet of subnets) this.addSubnet(...subnet);
    for (const [hour, count] of acceptedByHour) {
      const accepted = this.#acceptedByHour.getOrInsert(hour, { count });
      accepted.count = Math.max(accepted.count, count);
      if (!(hour <= this.#hour)) [this.#hour, this.#accepted] = [hour, accepted];
    }
    for (const [bucket, count] of lostByBucket) {
      this.#lostByBucket.set(bucket, Math.max(count, this.#lostByBucket.get(bucket) ?? 0));
    }
  }

  /** Forgets what ended before `horizon`, and returns the rest. */
  takeState(horizon: number): ExporterState {
    const { exporter, kind, runs } = this;
    this.#markUnchanged();
    runs.splice(
      0,
      partitionPoint(runs, ([, to]) => to < horizon),
    );
    for (const bucket of this.#lostByBucket.keys()) if (bucket < horizon) this.#lostByBucket.delete(bucket);
    // A count matters only as the denominator of a loss. Without it, a late loss is merely overrated.
    const lossHours = new Set(this.#lostByBucket.keys().map((bucket) => floorTo(bucket, HOUR_MS)));
    for (const hour of this.#acceptedByHour.keys()) {
      if (Math.abs(hour - this.#hour) > HOUR_MS && !lossHours.has(hour)) this.#acceptedByHour.delete(hour);
    }
    return {
      exporter,
      kind,
      runs,
      subnets: [...this.subnets.values()],
      acceptedByHour: Array.from(this.#acceptedByHour, ([hour, { count }]) => [hour, count]),
      lostByBucket: [...this.#lostByBucket],
    };
  }

  /** What has changed since the last call of this or `takeState`. Its size follows the change, not the history. */
  takeChanges(): ExporterState {
    const { exporter, kind, runs } = this;
    const [from, to] = [this.#changedFrom, this.#changedTo];
    const isChanged = ([time]: [number, unknown]) => time >= floorTo(from, HOUR_MS) && time <= to;
    const changes: ExporterState = {
      exporter,
      kind,
      runs: runs
        .slice(
          partitionPoint(runs, (run) => run[1] < from),
          partitionPoint(runs, (run) => run[0] <= to),
        )
        .map((run) => [...run]),
      subnets: Array.from(this.#changedSubnets, (subnet) => this.subnets.get(subnet)!),
      acceptedByHour: [...this.#acceptedByHour].filter(isChanged).map(([hour, { count }]) => [hour, count]),
      lostByBucket: [...this.#lostByBucket].filter(isChanged),
    };
    this.#markUnchanged();
    return changes;
  }

  /** Its spans of coverage within `[from, to]`, and the gaps in them. */
  describe(from: number, to: number): { spans: Span[]; gaps: Gap[] } {
    const { exporter, kind } = this;
    const runs = this.runs.slice(
      partitionPoint(this.runs, (run) => run[1] < from),
      partitionPoint(this.runs, (run) => run[0] <= to),
    );
    const maxSilence = getMaxSilence(runs, kind);
    const spans: Span[] = [];
    const gaps: Gap[] = [];
    for (const run of runs) {
      const last = spans.at(-1);
      if (last && run[0] - last[1] <= maxSilence) {
        last[1] = Math.min(run[1], to);
        continue;
      }
      if (last) gaps.push({ kind, cause: 'outage', exporter, from: last[1], to: run[0] });
      spans.push([Math.max(run[0], from), Math.min(run[1], to)]);
    }
    const end = spans.at(-1)?.[1] ?? to;
    if (kind !== 'flow' && to - end > maxSilence)
      gaps.push({ kind, cause: 'outage', exporter, from: end, to });

    for (const [bucket, lost] of [...this.#lostByBucket].sort(([a], [b]) => a - b)) {
      const accepted = this.#acceptedByHour.get(floorTo(bucket, HOUR_MS))?.count ?? 0;
      const expected = lost + (accepted * LOSS_BUCKET_MS) / HOUR_MS;
      if (bucket < from || bucket > to || lost < Math.max(MIN_LOST_RECORDS, MIN_LOSS_RATIO * expected))
        continue;
      const last = gaps.at(-1);
      if (last?.cause === 'dropped' && last.to === bucket) last.to += LOSS_BUCKET_MS;
      else gaps.push({ kind, cause: 'dropped', exporter, from: bucket, to: bucket + LOSS_BUCKET_MS });
    }
    return { spans, gaps };
  }

  #setSubnet(firstSeen: SubnetFirstSeen): void {
    this.subnets.set(firstSeen[0], firstSeen);
    this.#changedSubnets.add(firstSeen[0]);
  }

  #markChanged(from: number, to: number): void {
    this.changed = true;
    if (from < this.#changedFrom) this.#changedFrom = from;
    if (to > this.#changedTo) this.#changedTo = to;
  }

  #markUnchanged(): void {
    this.changed = false;
    this.#changedFrom = Number.POSITIVE_INFINITY;
    this.#changedTo = Number.NEGATIVE_INFINITY;
    this.#changedSubnets.clear();
  }

  #addRun(from: number, to: number): void {
    const { runs } = this;
    const last = runs[runs.length - 1];
    this.#markChanged(from, to);
    if (last && from >= last[0] && from - last[1] <= RUN_TOLERANCE_MS) {
      if (to > last[1]) last[1] = to;
    } else this.#insertRun(from, to);
  }

  /** Apart from `#addRun`, because these closures would cost every record an allocation. */
  #insertRun(from: number, to: number): void {
    const { runs } = this;
    const first = partitionPoint(runs, (run) => run[1] + RUN_TOLERANCE_MS < from);
    const after = partitionPoint(runs, (run) => run[0] - RUN_TOLERANCE_MS <= to);
    const joined: Span =
      first === after ? [from, to] : [Math.min(from, runs[first]![0]), Math.max(to, runs[after - 1]![1])];
    runs.splice(first, after - first, joined);
  }
}

/** The longest silence that is no outage. The usual silence is one that recurs about every other day. */
function getMaxSilence(runs: readonly Span[], kind: RecordKind): number {
  const isSparse =
    runs.length < MIN_EVENT_RUNS && sum(runs, ([from, to]) => to - from) < MIN_EVENT_ACTIVITY_MS;
  if (kind !== 'flow' && isSparse) return Number.POSITIVE_INFINITY;
  const silences = Float64Array.from(runs.slice(1), ([from], index) => from - runs[index]![1]).sort();
  const dayCount = runs.length > 0 ? (runs.at(-1)![1] - runs[0]![0]) / DAY_MS : 0;
  const usual = silences.at(-Math.max(3, Math.ceil(dayCount / 2))) ?? RUN_TOLERANCE_MS;
  return Math.min(OUTAGE_FACTOR * usual, kind === 'flow' ? MAX_SILENCE_MS : Number.POSITIVE_INFINITY);
}
