import { LRUCache } from 'lru-cache';
import type { Network } from '../../../evidence/network.ts';
import type { Snapshot } from '../snapshot.ts';
import type { Rows } from '../table/rows.ts';
import type { SegmentReader } from '../table/segment-reader.ts';
import type { BaselinePageCache } from './page-cache.ts';

export interface QueryContext {
  reader: SegmentReader;
  snapshot: Snapshot;
  network: Network;
  pages?: BaselinePageCache;
  /** The baseline rows of one target and hour, for a store that never compacts. */
  aggregates?: LRUCache<string, Rows>;
}

const ENTRY_OVERHEAD_BYTES = 1024;

export const createAggregateCache = (maxSize: number): LRUCache<string, Rows> =>
  new LRUCache({ maxSize, sizeCalculation: (rows) => ENTRY_OVERHEAD_BYTES + 2 * rows.byteLength });

/** A query's work. It yields after each block or so, where the event loop may be given a turn. */
export type QuerySteps<Result> = Generator<void, Result>;
