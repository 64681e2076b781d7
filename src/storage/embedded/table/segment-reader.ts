import { LRUCache } from 'lru-cache';
import { getErrorMessage } from '../../../util/errors.ts';
import { decodeBlock } from './block-codec.ts';
import { decompress } from './compression.ts';
import type { Rows } from './rows.ts';
import type { SegmentBytes } from './segment-bytes.ts';
import {
  BYTE_LENGTH,
  INDEX_COLUMNS,
  SEGMENT_FORMAT_VERSION,
  type SegmentLocation,
  TRAILER_BYTES,
} from './segment-format.ts';
import type { Table } from './table.ts';

export interface Segment extends SegmentLocation {
  /** Never reused. */
  id: number;
  table: Table;
  /** The time that its rows' `TIME` counts from. */
  partition: number;
}

export interface SegmentIndex {
  blocks: Rows;
  /** Where each block begins. */
  offsets: Float64Array;
  ownerFilter: Buffer;
  bytes: SegmentBytes;
}

export class SegmentReadError extends Error {
  readonly segment: Segment;
  readonly blockIndex: number | null;

  constructor(segment: Segment, blockIndex: number | null, cause: unknown) {
    super(`segment ${segment.file ?? `${segment.id} of the catalog`}: ${getErrorMessage(cause)}`, { cause });
    this.segment = segment;
    this.blockIndex = blockIndex;
  }
}

export interface SegmentSource {
  openSegment(segment: Segment): SegmentBytes;
}

const ENTRY_OVERHEAD_BYTES = 1024;

/** Reads indexes and blocks, through a cache of at most `cacheBytes`. */
export class SegmentReader {
  readonly #source: SegmentSource;
  // Two caches, so that a scan of many blocks cannot evict the indexes that every query needs.
  readonly #indexes: LRUCache<number, SegmentIndex>;
  readonly #blocks: LRUCache<string, Rows>;

  constructor(source: SegmentSource, cacheBytes: number) {
    this.#source = source;
    this.#indexes = new LRUCache({
      maxSize: Math.ceil(0.85 * cacheBytes),
      sizeCalculation: ({ blocks, offsets, ownerFilter, bytes }) =>
        ENTRY_OVERHEAD_BYTES + blocks.byteLength + offsets.byteLength + ownerFilter.length + bytes.heldBytes,
    });
    this.#blocks = new LRUCache({
      maxSize: Math.ceil(0.15 * cacheBytes),
      sizeCalculation: (rows) => ENTRY_OVERHEAD_BYTES + rows.byteLength,
    });
  }

  get cachedBytes(): number {
    return this.#indexes.calculatedSize + this.#blocks.calculatedSize;
  }

  /** Of the cache of rows. */
  get isHalfEmpty(): boolean {
    return 2 * this.#blocks.calculatedSize < this.#blocks.maxSize;
  }

  isCached(key: string): boolean {
    return this.#blocks.has(key);
  }

  readIndex(segment: Segment): SegmentIndex {
    let index = this.#indexes.get(segment.id);
    if (index) return index;
    try {
      index = this.#loadIndex(segment);
    } catch (error) {
      throw new SegmentReadError(segment, null, error);
    }
    this.#indexes.set(segment.id, index);
    return index;
  }

  /** It bypasses the cache, for a scan that reads each block once. */
  readBlock(segment: Segment, index: SegmentIndex, blockIndex: number): Rows {
    try {
      const byteLength = index.blocks.get(blockIndex, BYTE_LENGTH);
      return decodeBlock(index.bytes.read(index.offsets[blockIndex]!, byteLength), segment.table.columns);
    } catch (error) {
      this.evict(segment);
      throw new SegmentReadError(segment, blockIndex, error);
    }
  }

  /** The cached rows of `key`, or else those that `load` gives. They are shared, and must not be changed. */
  getOrLoad(key: string, load: () => Rows): Rows {
    let rows = this.#blocks.get(key);
    if (rows) return rows;
    rows = load();
    this.#blocks.set(key, rows);
    return rows;
  }

  /** Its cached rows age out, since no id is reused. */
  evict({ id }: Segment): void {
    this.#indexes.delete(id);
  }

  #loadIndex(segment: Segment): SegmentIndex {
    const bytes = this.#source.openSegment(segment);
    const trailerOffset = segment.byteLength - TRAILER_BYTES;
    const trailer = bytes.read(trailerOffset, TRAILER_BYTES);
    const [indexBytes, filterBytes, version] = [0, 4, 8].map((offset) => trailer.readUInt32LE(offset));
    const footerBytes = indexBytes! + filterBytes!;
    if (version !== SEGMENT_FORMAT_VERSION || footerBytes > trailerOffset)
      throw new Error('its trailer is damaged');

    const footer = bytes.read(trailerOffset - footerBytes, footerBytes);
    const blocks = decodeBlock(footer.subarray(0, indexBytes), INDEX_COLUMNS);
    const offsets = new Float64Array(blocks.length);
    for (let block = 1; block < blocks.length; block++) {
      offsets[block] = offsets[block - 1]! + blocks.get(block - 1, BYTE_LENGTH);
    }
    const ownerFilter = decompress(footer.subarray(indexBytes));
    return { blocks, offsets, ownerFilter, bytes };
  }
}
