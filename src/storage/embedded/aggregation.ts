// From an hour's uniflows to its baseline rows, in bounded memory: for compaction, and for an hour that awaits it.
import { forEachHourlyRow } from '../../evidence/baseline.ts';
import type { Network } from '../../evidence/network.ts';
import { stitchInBatches } from '../../evidence/stitching.ts';
import { createUniflow, UniflowTable } from '../../evidence/uniflows.ts';
import { compareIps, type Ip } from '../../model/address.ts';
import type { BaselineRow } from '../../model/baseline.ts';
import type { Connection } from '../../model/connection.ts';
import { sum } from '../../util/collections.ts';
import { rangeContains } from './table/address-ranges.ts';
import { type Block, type KeyFilter, listBlocks } from './table/block.ts';
import { OWNER, PEER, Rows } from './table/rows.ts';
import type { Segment, SegmentReader } from './table/segment-reader.ts';
import { type Slice, scanInKeyOrder } from './table/sorted-scan.ts';
import { appendBaselineRow, BASELINE_TABLE, roundUpRowBytes, sumHourlyRows } from './tables/baseline.ts';
import { readUniflow } from './tables/uniflows.ts';

/**
 * About 1.5 million uniflows. Two addresses that exchange more in one hour are stitched in parts of this size, so a
 * connection at the edge of a part may be counted twice.
 */
const MAX_PAIR_BYTES = 64 * 2 ** 20;

/** Rows are added up whenever this many are new, since a long connection makes dozens. */
const MAX_UNSUMMED_ROWS = 2 ** 14;

export interface PairScanOptions {
  filter: KeyFilter;
  chunkBytes: number;
}

export interface AggregationOptions extends PairScanOptions {
  network: Network;
  onConnection?(connection: Connection): void;
}

/** Whether the rows of `owner` are the ones to read for a pair. Each pair that the filter matches is read once. */
function isPairSelected({ owners, peers }: KeyFilter, owner: Ip, peer: Ip): boolean {
  if (owner === peer || !rangeContains(owners, owner) || peers?.has(peer) === false) return false;
  return compareIps(owner, peer) < 0 || !rangeContains(owners, peer) || peers?.has(owner) === false;
}

function* loadUniflows(slices: readonly Slice[], filter: KeyFilter): Generator<undefined, UniflowTable> {
  const hour = slices[0]!.block.segment.partition;
  // A scan of all pairs keeps half of the rows.
  const table = new UniflowTable(hour, Math.ceil(0.6 * sum(slices, ({ from, to }) => to - from)));
  const uniflow = createUniflow();
  for (const { rows, from, to } of slices) {
    let isSelected = false;
    for (let row = from; row < to; row++) {
      const isSamePair =
        row > from &&
        rows.get(row, PEER) === rows.get(row - 1, PEER) &&
        rows.get(row, OWNER) === rows.get(row - 1, OWNER);
      if (!isSamePair)
        isSelected = isPairSelected(filter, rows.getAddress(row, OWNER), rows.getAddress(row, PEER));
      if (isSelected) table.push(readUniflow(rows, row, hour, uniflow));
    }
    yield;
  }
  return table;
}

/** The blocks that a scan of all pairs needs. It reads each pair under its lower address. */
export const listPairBlocks = (reader: SegmentReader, segments: readonly Segment[]): Block[] =>
  listBlocks(reader, segments).filter(
    (block) => !block.isUniform || compareIps(block.firstOwner, block.lastPeer) < 0,
  );

/** Yields the uniflows of one hour, a range of pairs at a time, and undefined wherever the caller may pause. */
export function* scanPairs(
  blocks: readonly Block[],
  { filter, chunkBytes }: PairScanOptions,
): Generator<{ uniflows: UniflowTable; isPartial: boolean } | undefined> {
  for (const chunk of scanInKeyOrder(blocks, {
    chunkBytes,
    maxKeyBytes: MAX_PAIR_BYTES,
    ignoresGroup: true,
  })) {
    yield chunk && { uniflows: yield* loadUniflows(chunk.slices, filter), isPartial: chunk.isPartial };
  }
}

/** As `scanPairs`, but it yields the baseline rows of each range, each under its client. */
export function* aggregateHour(
  blocks: readonly Block[],
  options: AggregationOptions,
): Generator<Rows | undefined> {
  const { network, onConnection } = options;
  let rows = new Rows(BASELINE_TABLE.columns);
  let summedLength = 0;
  const addRow = (row: BaselineRow) => appendBaselineRow(rows, row);
  const addConnection = (connection: Connection) => {
    onConnection?.(connection);
    forEachHourlyRow(connection, addRow);
    if (rows.length < 2 * summedLength + MAX_UNSUMMED_ROWS) return;
    sumHourlyRows(rows);
    summedLength = rows.length;
  };
  for (const chunk of scanPairs(blocks, options)) {
    yield;
    if (!chunk) continue;
    for (const _ of stitchInBatches(chunk.uniflows, network, addConnection, { pairwise: true })) yield;
    if (chunk.isPartial) continue;
    sumHourlyRows(rows);
    roundUpRowBytes(rows);
    BASELINE_TABLE.deduplicate(rows);
    yield rows;
    rows = new Rows(BASELINE_TABLE.columns);
    summedLength = 0;
  }
}
