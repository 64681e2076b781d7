import { deserialize, serialize } from 'node:v8';
import { LONG_LIVED_KINDS, listForwardedRows, listNameRows } from '../../evidence/event-index.ts';
import type { RecordWriter } from '../../evidence/record-validator.ts';
import type { Uniflow } from '../../evidence/uniflows.ts';
import type { Ip } from '../../model/address.ts';
import type { BaselineRow, NameRow } from '../../model/baseline.ts';
import type { SensorEvent } from '../../model/event.ts';
import { sum } from '../../util/collections.ts';
import { floorTo, HOUR_MS } from '../../util/time.ts';
import type { NewSegment } from './catalog.ts';
import { OWNER, PEER, type RowData, Rows } from './table/rows.ts';
import { type SegmentTarget, writeSegment } from './table/segment-writer.ts';
import { appendBaselineRow } from './tables/baseline.ts';
import { type DatasetName, getDataset } from './tables/datasets.ts';
import { appendEvent } from './tables/events.ts';
import { appendNameRow } from './tables/names.ts';
import { appendUniflow } from './tables/uniflows.ts';

interface Partition {
  dataset: DatasetName;
  start: number;
  rows: Rows;
}

interface PartitionHeader extends Omit<RowData, 'words'> {
  dataset: DatasetName;
  start: number;
  wordCount: number;
}

const LENGTH_BYTES = 4;

const getWordsOffset = (headerBytes: number): number => LENGTH_BYTES + 4 * Math.ceil(headerBytes / 4);

/** Unsorted rows by dataset and partition, each in one copy. */
export class RecordBuffer implements RecordWriter {
  #partitions: Partition[] = [];
  readonly #byDataset = new Map<DatasetName, Map<number, Partition>>();
  #uniflows: Partition | undefined;
  /** The array of the last batch's largest partition, which saves growing a new one step by step. */
  #spareWords: Int32Array | undefined;

  get isEmpty(): boolean {
    return this.#partitions.length === 0;
  }

  get byteLength(): number {
    return sum(this.#partitions, ({ rows }) => rows.byteLength);
  }

  addUniflow(uniflow: Uniflow): void {
    let partition = this.#uniflows;
    if (!partition || uniflow.end < partition.start || uniflow.end >= partition.start + HOUR_MS) {
      partition = this.#uniflows = this.#getPartition('uniflows', uniflow.end);
    }
    appendUniflow(partition.rows, uniflow, partition.start);
  }

  addEvent(event: SensorEvent): void {
    const events = this.#getPartition(
      LONG_LIVED_KINDS.includes(event.kind) ? 'long-lived-events' : 'events',
      event.time,
    );
    appendEvent(events.rows, event, events.start);
    for (const row of listNameRows(event)) this.addNameRow(row);
    for (const row of listForwardedRows(event)) this.addBaselineRow(row);
  }

  addNameRow(row: NameRow): void {
    const { rows, start } = this.#getPartition('names', row.firstSeenAt);
    appendNameRow(rows, row, start);
  }

  addBaselineRow(row: BaselineRow): void {
    appendBaselineRow(this.#getPartition('baseline', row.day).rows, row);
  }

  /** Marks that some of the rows of `address` as a client are missing from the baseline of that day. */
  addTruncation(address: Ip, time: number): void {
    const { rows } = this.#getPartition('truncations', time);
    const offset = rows.addRow();
    rows.words[offset + OWNER] = rows.words[offset + PEER] = rows.encodeAddress(address);
  }

  #getPartition(dataset: DatasetName, time: number): Partition {
    const { table, partitionMs } = getDataset(dataset);
    const start = floorTo(time, partitionMs);
    const partitions = this.#byDataset.getOrInsertComputed(dataset, () => new Map());
    let partition = partitions.get(start);
    if (!partition) {
      partition = { dataset, start, rows: new Rows(table.columns) };
      if (dataset === 'uniflows' && this.#spareWords) partition.rows.words = this.#spareWords;
      if (dataset === 'uniflows') this.#spareWords = undefined;
      partitions.set(start, partition);
      this.#partitions.push(partition);
    }
    return partition;
  }

  /**
   * Empties the buffer into bytes that are cheap to pass between threads: the length of a header, the header, and each
   * partition's words at a multiple of four.
   */
  take(allocate = (byteLength: number): Uint8Array => new Uint8Array(byteLength)): Uint8Array {
    const tables = this.#partitions.map(({ dataset, start, rows }) => ({ dataset, start, ...rows.toData() }));
    const header = serialize(
      tables.map(({ words, ...rest }): PartitionHeader => ({ ...rest, wordCount: words.length })),
    );
    let offset = getWordsOffset(header.length);
    const bytes = allocate(offset + sum(tables, ({ words }) => words.byteLength));
    new DataView(bytes.buffer).setUint32(0, header.length);
    bytes.set(header, LENGTH_BYTES);
    for (const { words } of tables) {
      new Int32Array(bytes.buffer, offset).set(words);
      offset += words.byteLength;
    }
    this.#spareWords = this.#uniflows?.rows.words ?? this.#spareWords;
    this.#partitions = [];
    this.#byDataset.clear();
    this.#uniflows = undefined;
    return bytes;
  }
}

/** Writes a segment for each partition of what `RecordBuffer.take` gave, and adds each to `segments`. */
export function writeRecords(
  bytes: Uint8Array,
  target: SegmentTarget,
  now: number,
  segments: NewSegment[],
): void {
  const headerBytes = new DataView(bytes.buffer).getUint32(0);
  const headers: PartitionHeader[] = deserialize(bytes.subarray(LENGTH_BYTES, LENGTH_BYTES + headerBytes));
  let offset = getWordsOffset(headerBytes);
  for (const { dataset, start: partition, wordCount, ...dictionaries } of headers) {
    const { table, mirror, reverseRow } = getDataset(dataset);
    const words = new Int32Array(bytes.buffer, offset, wordCount);
    offset += words.byteLength;
    // Deduplication works in place, and a retry needs `bytes` unchanged.
    const rows = new Rows(table.columns, {
      ...dictionaries,
      words: table.deduplicate ? words.slice() : words,
    });
    const written = writeSegment(table, mirror?.(rows) ?? rows, target, reverseRow);
    if (written) segments.push({ ...written, dataset, partition, firstWrittenAt: now, lastWrittenAt: now });
  }
}
