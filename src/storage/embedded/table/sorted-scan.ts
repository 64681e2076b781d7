import { compareIps, type Ip } from '../../../model/address.ts';
import { sum } from '../../../util/collections.ts';
import type { AddressRange } from './address-ranges.ts';
import type { Block } from './block.ts';
import { GROUP, OWNER, PEER, type Rows } from './rows.ts';

/** The rows `[from, to)` of one decoded block. */
export interface Slice {
  block: Block;
  rows: Rows;
  from: number;
  to: number;
}

/** All the rows of a range of keys. A partial chunk holds only some rows of one key, and the rest follow. */
export interface Chunk {
  slices: Slice[];
  isPartial: boolean;
}

export interface ScanOptions {
  /** The decoded size of the blocks that are read for each chunk. */
  chunkBytes: number;
  /** The decoded size of one key's rows, past which they come in partial chunks. */
  maxKeyBytes: number;
  /** Order by owner and peer alone. No block may then have two groups of one owner. */
  ignoresGroup?: boolean;
  /** The rows of other owners are left out, and the rest are cached. */
  owners?: AddressRange;
  /** Chunks are divided to about this many rows, for a caller that may stop after the first few. */
  maxChunkRows?: number;
}

interface Key {
  owner: Ip;
  group: number;
  peer: Ip;
}

/**
 * Merges sorted blocks into chunks in key order, reading each block once. Memory grows with the number of blocks
 * that overlap, and not with their total. It yields undefined after each block, so that the caller can pause.
 */
export function* scanInKeyOrder(
  blocks: readonly Block[],
  options: ScanOptions,
): Generator<Chunk | undefined> {
  const { chunkBytes, maxKeyBytes, ignoresGroup = false, maxChunkRows, owners } = options;
  const compare = (owner: Ip, group: number, peer: Ip, key: Key) =>
    compareIps(owner, key.owner) || (ignoresGroup ? 0 : group - key.group) || compareIps(peer, key.peer);
  const queue = blocks
    .map((block) => ({ block, owner: block.firstOwner, group: block.firstGroup, peer: block.firstPeer }))
    .sort((a, b) => compare(a.owner, a.group, a.peer, b));

  /** The end of a slice's rows that are below `key`, or at most `key` if `bias` is 1. */
  function findEnd({ rows, from, to }: Slice, key: Key, bias: 0 | 1): number {
    while (from < to) {
      const row = (from + to) >>> 1;
      const order = compare(
        rows.getAddress(row, OWNER),
        rows.get(row, GROUP),
        rows.getAddress(row, PEER),
        key,
      );
      if (order < bias) from = row + 1;
      else to = row;
    }
    return from;
  }

  /** Each part ends at the lowest key that lies an equal step into one of the slices. */
  function* divide(slices: Slice[]): Generator<Chunk> {
    while (maxChunkRows !== undefined && sum(slices, ({ from, to }) => to - from) > maxChunkRows) {
      const step = Math.ceil(maxChunkRows / slices.length);
      const keys = slices.flatMap(({ rows, from, to }) =>
        from + step < to ? [getKey(rows, from + step)] : [],
      );
      if (keys.length === 0) break;
      const last = keys.reduce((a, b) => (compare(a.owner, a.group, a.peer, b) <= 0 ? a : b));
      const heads = slices.map((slice) => ({ ...slice, to: findEnd(slice, last, 1) }));
      yield { slices: heads.filter(hasRows), isPartial: false };
      slices = removeHeads(slices, heads);
    }
    if (slices.length > 0) yield { slices, isPartial: false };
  }

  let open: Slice[] = [];
  const peek = (key: Key, bias: 0 | 1) => open.map((slice) => ({ ...slice, to: findEnd(slice, key, bias) }));
  function take(heads: Slice[]): Slice[] {
    open = removeHeads(open, heads);
    return heads.filter(hasRows);
  }

  let readBytes = 0;
  for (const next of queue) {
    if (readBytes >= chunkBytes) {
      readBytes = 0;
      // No unread block has a row below the first key of the next one.
      yield* divide(take(peek(next, 0)));
      const ties = peek(next, 1);
      if (sum(ties, ({ rows, from, to }) => 4 * rows.width * (to - from)) > maxKeyBytes) {
        yield { slices: take(ties), isPartial: true };
      }
    }
    const rows = owners ? next.block.readOwners(owners) : next.block.readAll();
    if (rows.length > 0) open.push({ block: next.block, rows, from: 0, to: rows.length });
    readBytes += rows.byteLength;
    yield;
  }
  yield* divide(open);
}

const hasRows = ({ from, to }: Slice): boolean => from < to;

const removeHeads = (slices: Slice[], heads: Slice[]): Slice[] =>
  slices.map((slice, index) => ({ ...slice, from: heads[index]!.to })).filter(hasRows);

const getKey = (rows: Rows, row: number): Key => ({
  owner: rows.getAddress(row, OWNER),
  group: rows.get(row, GROUP),
  peer: rows.getAddress(row, PEER),
});
