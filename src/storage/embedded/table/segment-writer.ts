import { randomBytes } from 'node:crypto';
import { closeSync, fsyncSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compareIps, type Ip } from '../../../model/address.ts';
import { partitionPoint } from '../../../util/collections.ts';
import type { Block } from './block.ts';
import { encodeBlock } from './block-codec.ts';
import { BloomFilterBuilder } from './bloom-filter.ts';
import { compress } from './compression.ts';
import { GROUP, OWNER, PEER, Rows, TIME } from './rows.ts';
import { ScratchWords } from './scratch.ts';
import {
  BYTE_LENGTH,
  INDEX_COLUMNS,
  LAST,
  ROW_COUNT,
  SEGMENT_FORMAT_VERSION,
  SUMMARY,
  TRAILER_BYTES,
  type WrittenSegment,
} from './segment-format.ts';
import { sortBothEnds, sortRows } from './sort.ts';
import type { SegmentLimits, Table } from './table.ts';

export interface SegmentTarget {
  directory: string;
  /** Begins each file's name, so that a restarted thread can tell its own unfinished files. */
  filePrefix: string;
  limits: SegmentLimits;
  /** False for a temporary store, which need not survive a power cut. */
  isDurable: boolean;
}

/** Each write is synced, so that a commit of the ledger never waits behind more than this on the disk. */
const WRITE_BYTES = 2 ** 18;

const WINDOW_BLOCKS = 16;
const SMALL_BATCH_BLOCKS = 24;

/** Exchanges the owner and the peer of the row at `offset`. */
export type ReverseRow = (words: Int32Array, offset: number) => void;

const windowWords = new ScratchWords();

/** Writes one segment from chunks of rows. Disposing of it before `finish` removes its file. */
export class SegmentWriter implements Disposable {
  readonly #table: Table;
  readonly #target: SegmentTarget;
  readonly #index = new Rows(INDEX_COLUMNS);
  readonly #owners = new BloomFilterBuilder();
  /** The next one is last. */
  readonly #blocksToCopy: Block[];
  #lastOwner: Ip | undefined;
  #blockWords: Int32Array = new Int32Array(0);
  #pending: Buffer[] = [];
  #pendingBytes = 0;
  #file: { name: string; descriptor: number } | null = null;
  #byteLength = 0;
  #rowCount = 0;
  #memoryBytes = 0;

  /** `copiedBlocks` are uniform, and in order of owner. Each is written unchanged, after its owner's added rows. */
  constructor(table: Table, target: SegmentTarget, copiedBlocks: readonly Block[] = []) {
    this.#blocksToCopy = copiedBlocks.toReversed();
    this.#table = table;
    this.#target = target;
  }

  /**
   * Sorts and writes `rows`, which it may change. No key may precede one that was added before. With `reverseRow`,
   * each row is written under its peer too.
   */
  add(rows: Rows, reverseRow?: ReverseRow): void {
    this.#table.deduplicate?.(rows);
    const order = reverseRow ? sortBothEnds(rows) : sortRows(rows);
    const shift = reverseRow ? 1 : 0;
    this.#rowCount += order.length;
    this.#memoryBytes += rows.byteLength + 4 * rows.width * (order.length - rows.length);
    const { limits } = this.#target;
    // Most of a busy host's latest rows are in small batches, and only its runs are counted without decoding them.
    const isSmallBatch = reverseRow && order.length < SMALL_BATCH_BLOCKS * limits.blockRows;
    const minRunRows = isSmallBatch ? Math.ceil(limits.minRunRows / 8) : limits.minRunRows;
    const getOwnerCode = (entry: number) => rows.get(entry >> shift, entry & shift ? PEER : OWNER);

    // A few whole owners at a time, so that the steps after the first find their rows in the processor's cache.
    for (let start = 0, end = 0; start < order.length; start = end) {
      const rest = order.subarray(Math.min(order.length, start + WINDOW_BLOCKS * limits.blockRows) - 1);
      const lastOwner = getOwnerCode(rest[0]!);
      end = order.length - rest.length + partitionPoint(rest, (entry) => getOwnerCode(entry) === lastOwner);
      const entries = order.subarray(start, end);
      const window = rows.toReordered(entries, shift, windowWords.take(entries.length * rows.width));
      for (let row = 0; reverseRow && row < entries.length; row++) {
        if (entries[row]! & 1) reverseRow(window.words, row * rows.width);
      }
      this.#writeSorted(window, minRunRows);
    }
  }

  #writeSorted(rows: Rows, minRunRows: number): void {
    const { blockRows, runBlockRows } = this.#target.limits;
    this.#table.assignGroups?.(rows, minRunRows);
    const { words, width, length } = rows;
    let mixedStart = 0;
    for (let start = 0, end = 0; start < length; start = end) {
      const ownerCode = words[start * width + OWNER];
      const group = words[start * width + GROUP];
      while (
        ++end < length &&
        words[end * width + OWNER] === ownerCode &&
        words[end * width + GROUP] === group
      );
      const owner = rows.getAddress(start, OWNER);
      while (this.#blocksToCopy.length > 0 && compareIps(this.#blocksToCopy.at(-1)!.firstOwner, owner) < 0) {
        this.#writeBlocks(rows, mixedStart, start, blockRows);
        mixedStart = start;
        this.#copyNextBlock();
      }
      this.#addOwner(owner);
      if (end - start >= minRunRows) {
        this.#writeBlocks(rows, mixedStart, start, blockRows);
        this.#writeBlocks(rows, start, end, runBlockRows);
        mixedStart = end;
      } else if (end - mixedStart >= blockRows) {
        this.#writeBlocks(rows, mixedStart, end, end - mixedStart);
        mixedStart = end;
      }
    }
    this.#writeBlocks(rows, mixedStart, length, blockRows);
  }

  /** Null if it has no rows. */
  finish(): WrittenSegment | null {
    while (this.#blocksToCopy.length > 0) this.#copyNextBlock();
    if (this.#rowCount === 0) return null;
    const index = encodeBlock(this.#index);
    const filter = compress(this.#owners.build());
    const trailer = Buffer.alloc(TRAILER_BYTES);
    trailer.writeUInt32LE(index.length, 0);
    trailer.writeUInt32LE(filter.length, 4);
    trailer.writeUInt32LE(SEGMENT_FORMAT_VERSION, 8);
    for (const bytes of [index, filter, trailer]) this.#write(bytes);

    const sizes = { byteLength: this.#byteLength, rowCount: this.#rowCount, memoryBytes: this.#memoryBytes };
    if (this.#byteLength <= this.#target.limits.inlineBytes) {
      return { ...sizes, file: null, data: Buffer.concat(this.#pending) };
    }
    const { name, descriptor } = this.#flush();
    this.#file = null;
    closeSync(descriptor);
    return { ...sizes, file: name, data: null };
  }

  [Symbol.dispose](): void {
    if (!this.#file) return;
    closeSync(this.#file.descriptor);
    rmSync(join(this.#target.directory, this.#file.name), { force: true });
  }

  #addOwner(owner: Ip): void {
    if (owner !== this.#lastOwner) this.#owners.add(owner);
    this.#lastOwner = owner;
  }

  #copyNextBlock(): void {
    const block = this.#blocksToCopy.pop()!;
    this.#addOwner(block.firstOwner);
    this.#rowCount += block.rowCount;
    this.#memoryBytes += 4 * this.#table.columns.length * block.rowCount;
    this.#write(block.copyTo(this.#index));
  }

  /** In blocks of equal size, up to `maxRows`. */
  #writeBlocks(rows: Rows, from: number, to: number, maxRows: number): void {
    const size = Math.ceil((to - from) / Math.ceil((to - from) / maxRows));
    for (let start = from; start < to; start += size) {
      const block = new Rows(rows.columns);
      block.words = this.#blockWords;
      block.appendRange(rows, start, Math.min(to, start + size));
      this.#blockWords = block.words;
      const bytes = encodeBlock(block, this.#table.codec);
      this.#addIndexRow(block, bytes.length);
      this.#write(bytes);
    }
  }

  #addIndexRow(block: Rows, byteLength: number): void {
    const offset = this.#index.addRow();
    const { words } = this.#index;
    const setKey = (start: number, row: number) => {
      words[start + OWNER] = this.#index.encodeAddress(block.getAddress(row, OWNER));
      words[start + GROUP] = block.get(row, GROUP);
      words[start + PEER] = this.#index.encodeAddress(block.getAddress(row, PEER));
    };
    setKey(offset, 0);
    setKey(offset + LAST, block.length - 1);
    let minTime = block.get(0, TIME);
    let maxTime = minTime;
    for (let row = 1; row < block.length; row++) {
      minTime = Math.min(minTime, block.get(row, TIME));
      maxTime = Math.max(maxTime, block.get(row, TIME));
    }
    words[offset + TIME] = minTime;
    words[offset + LAST + TIME] = maxTime;
    words[offset + ROW_COUNT] = block.length;
    words[offset + BYTE_LENGTH] = byteLength;
    words.set(this.#table.summarize?.(block) ?? [0, 0], offset + SUMMARY);
  }

  #write(bytes: Buffer): void {
    this.#pending.push(bytes);
    this.#pendingBytes += bytes.length;
    this.#byteLength += bytes.length;
    if (this.#pendingBytes > Math.max(WRITE_BYTES, this.#target.limits.inlineBytes)) this.#flush();
  }

  #flush(): { name: string; descriptor: number } {
    if (!this.#file) {
      const name = `${this.#target.filePrefix}-${randomBytes(8).toString('hex')}.seg`;
      this.#file = { name, descriptor: openSync(join(this.#target.directory, name), 'wx', 0o600) };
    }
    writeFileSync(this.#file.descriptor, Buffer.concat(this.#pending));
    if (this.#target.isDurable) fsyncSync(this.#file.descriptor);
    this.#pending = [];
    this.#pendingBytes = 0;
    return this.#file;
  }
}

export function writeSegment(
  table: Table,
  rows: Rows,
  target: SegmentTarget,
  reverseRow?: ReverseRow,
): WrittenSegment | null {
  using writer = new SegmentWriter(table, target);
  writer.add(rows, reverseRow);
  return writer.finish();
}
