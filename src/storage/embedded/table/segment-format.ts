// A segment is an immutable sorted table: its blocks, an index that is a block with a row for each of them, a Bloom
// filter of its owners, and a trailer with the lengths of those two and the format version. Blocks are in order of
// owner, and each is sorted by its whole key. One owner's blocks may overlap.
import type { ColumnType } from './rows.ts';

export const SEGMENT_FORMAT_VERSION = 2;
export const TRAILER_BYTES = 12;

/** The first four columns are the key of the block's first row, and its earliest time. The next four mirror them. */
export const INDEX_COLUMNS: readonly ColumnType[] = [
  'address',
  'integer',
  'address',
  'integer',
  'address',
  'integer',
  'address',
  'integer',
  'integer',
  'integer',
  'integer',
  'integer',
];
/** Added to `OWNER`, `GROUP`, `PEER` or `TIME`: the key of the block's last row, and its latest time. */
export const LAST = 4;
export const ROW_COUNT = 8;
export const BYTE_LENGTH = 9;
export const SUMMARY = 10;

/** Where a segment's bytes are: in a file of the segment directory, or else in the catalog. */
export interface SegmentLocation {
  file: string | null;
  byteLength: number;
}

/** A segment that is written and synced, and is not in the catalog yet. */
export interface WrittenSegment extends SegmentLocation {
  data: Buffer | null;
  rowCount: number;
  /** Its size when it is decoded. */
  memoryBytes: number;
}
