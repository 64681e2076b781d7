import { maxBy, sum } from '../../util/collections.ts';
import type { Segment } from './table/segment-reader.ts';
import { type DatasetName, getDataset } from './tables/datasets.ts';

/**
 * How far a segment of uniflows is in its hour's baseline. `one-way` is compacted, in an hour where many connections
 * lack a direction that another exporter may yet deliver.
 */
export type CompactionStatus = 'pending' | 'compacted' | 'one-way';

export interface SegmentRecord extends Segment {
  dataset: DatasetName;
  rowCount: number;
  memoryBytes: number;
  /** When its earliest and its latest rows arrived. A merge keeps both. */
  firstWrittenAt: number;
  lastWrittenAt: number;
  status: CompactionStatus;
  /** How many times the disk limit has removed spoofable rows from this baseline segment. */
  pruneLevel: number;
}

/** A period whose rows were deleted. */
export interface Eviction {
  records: 'flows' | 'events' | 'long-lived';
  from: number;
  to: number;
  /** The baseline lacks them too. Otherwise it matters only while rules read the period record by record. */
  affectsBaseline: boolean;
}

/** The segments of a store at one moment. */
export class Snapshot {
  readonly version: number;
  readonly segments: ReadonlyMap<number, SegmentRecord>;
  readonly evictions: readonly Eviction[];
  readonly #partitions = new Map<DatasetName, Map<number, SegmentRecord[]>>();

  constructor(version = 0, segments = new Map<number, SegmentRecord>(), evictions: Eviction[] = []) {
    this.version = version;
    this.segments = segments;
    this.evictions = evictions;
  }

  get byteLength(): number {
    return sum(this.segments.values(), ({ byteLength }) => byteLength);
  }

  get lastId(): number {
    return maxBy(this.segments.keys(), (id) => id);
  }

  /** The segments of each partition, oldest partition first. */
  getPartitions(dataset: DatasetName): ReadonlyMap<number, SegmentRecord[]> {
    return this.#partitions.getOrInsertComputed(dataset, () => {
      const own = [...this.segments.values().filter((segment) => segment.dataset === dataset)];
      own.sort((a, b) => a.partition - b.partition || a.firstWrittenAt - b.firstWrittenAt || a.id - b.id);
      return Map.groupBy(own, ({ partition }) => partition);
    });
  }

  /** The segments whose partition overlaps `[from, to]`. */
  list(
    dataset: DatasetName,
    from = Number.NEGATIVE_INFINITY,
    to = Number.POSITIVE_INFINITY,
  ): SegmentRecord[] {
    const { partitionMs } = getDataset(dataset);
    const found: SegmentRecord[] = [];
    for (const [partition, segments] of this.getPartitions(dataset)) {
      if (partition + partitionMs > from && partition <= to)
        for (const segment of segments) found.push(segment);
    }
    return found;
  }
}

export const isPending = ({ status }: SegmentRecord): boolean => status === 'pending';
