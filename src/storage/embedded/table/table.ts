import type { Codec } from './compression.ts';
import type { ColumnType, Rows } from './rows.ts';

/** The layout of one kind of row. Column positions are stored: a change needs a new segment format version. */
export interface Table {
  columns: readonly ColumnType[];
  codec?: Codec;
  /** Combines the rows that have the same key. A table that keeps every row has none. */
  deduplicate?(rows: Rows): void;
  /** Sets `GROUP`, which is zero so far, and keeps the rows sorted. */
  assignGroups?(rows: Rows, minRunRows: number): void;
  /** Two words for the index, which answer for a block that holds one owner and group. */
  summarize?(block: Rows): [number, number];
}

/** The sizes that shape segments. Tests make them small. */
export interface SegmentLimits {
  blockRows: number;
  /** A run of this many rows with one owner and group gets blocks of its own, of `runBlockRows` each. */
  minRunRows: number;
  runBlockRows: number;
  /** A smaller segment is kept in the catalog, which saves a file and its sync. */
  inlineBytes: number;
  /** The decoded size of the rows that are sorted at once, and so of a segment of uniflows or events. */
  sortBytes: number;
  /** The decoded size of the rows that a merge or a compaction takes at a time. They fit a processor's cache. */
  chunkBytes: number;
  /** The most segments that are read side by side. */
  maxFanIn: number;
}

export const DEFAULT_LIMITS: SegmentLimits = {
  blockRows: 1024,
  minRunRows: 512,
  runBlockRows: 2048,
  inlineBytes: 2 ** 17,
  sortBytes: 48 * 2 ** 20,
  chunkBytes: 2 * 2 ** 20,
  maxFanIn: 128,
};

const MIN_SCALE = 1 / 8;

/** On a small machine, sorts and merges take less memory too. */
export function scaleLimits(limits: SegmentLimits, ratio: number): SegmentLimits {
  const scale = Math.min(1, Math.max(MIN_SCALE, ratio));
  return { ...limits, sortBytes: scale * limits.sortBytes };
}
