// Merges small segments, so that a query reads few.
import { maxBy, minBy, sum } from '../../../util/collections.ts';
import { formatTime, SECOND_MS } from '../../../util/time.ts';
import type { NewSegment, SegmentLabels } from '../catalog.ts';
import type { SegmentRecord } from '../snapshot.ts';
import { type Block, listBlocks } from '../table/block.ts';
import { Rows } from '../table/rows.ts';
import type { WrittenSegment } from '../table/segment-format.ts';
import type { Segment } from '../table/segment-reader.ts';
import { SegmentWriter, writeSegment } from '../table/segment-writer.ts';
import { type Slice, scanInKeyOrder } from '../table/sorted-scan.ts';
import type { Table } from '../table/table.ts';
import { DATASETS, type DatasetName, getDataset } from '../tables/datasets.ts';
import { clearGroups } from '../tables/uniflows.ts';
import { hasElapsed, type MaintenanceContext, type Task } from './task.ts';

/** This many segments of about one size are merged. */
const TIER_FACTOR = 8;
const LATEST_ROWS_MS = 15 * SECOND_MS;
/** A batch of this size comes from thousands of records a second. */
const MIN_BUSY_BYTES = 2 ** 17;
const MIN_QUIET_MS = 10 * SECOND_MS;
/** A large partition waits longer, so that stragglers cannot keep it being rewritten. */
const QUIET_MS_PER_ROW = 0.2;

export interface MergeOptions {
  /** Takes uniflows in order of owner and peer, whatever their groups were. */
  ignoresGroup?: boolean;
  select?(slice: Slice): number[];
}

/** Merges in key order and in bounded memory. */
export function mergeSorted(
  context: MaintenanceContext,
  segments: readonly Segment[],
  options: MergeOptions = {},
): WrittenSegment | null {
  const { table } = segments[0]!;
  using writer = new SegmentWriter(options.ignoresGroup ? { columns: table.columns } : table, context.target);
  return mergeBlocks(context, listBlocks(context.reader, segments), writer, options);
}

export function mergeBlocks(
  { target, mergeCurrentHour }: MaintenanceContext,
  blocks: readonly Block[],
  writer: SegmentWriter,
  { ignoresGroup = false, select }: MergeOptions,
): WrittenSegment | null {
  const { chunkBytes, sortBytes } = target.limits;
  for (const chunk of scanInKeyOrder(blocks, { chunkBytes, maxKeyBytes: sortBytes, ignoresGroup })) {
    if (!chunk) continue;
    const rows = new Rows(blocks[0]!.segment.table.columns);
    rows.reserve(sum(chunk.slices, ({ from, to }) => to - from));
    for (const slice of chunk.slices) {
      if (select) rows.append(slice.rows, select(slice));
      else rows.appendRange(slice.rows, slice.from, slice.to);
    }
    if (ignoresGroup) clearGroups(rows);
    writer.add(rows);
    mergeCurrentHour();
  }
  return writer.finish();
}

/** Merges in memory, keeping the order of arrival among equal keys. */
function mergeInMemory({ reader, target }: MaintenanceContext, segments: SegmentRecord[], table: Table) {
  const rows = new Rows(table.columns);
  rows.reserve(sum(segments, ({ rowCount }) => rowCount));
  for (const block of listBlocks(reader, segments)) rows.appendRange(block.readAll());
  if (table.assignGroups) clearGroups(rows);
  return writeSegment(table, rows, target);
}

/** A list of the segment, if there is one, with the labels that its inputs had. */
export function labelOutput(
  written: WrittenSegment | null,
  inputs: readonly SegmentRecord[],
  labels: Partial<SegmentLabels> = {},
): NewSegment[] {
  const { dataset, partition, status } = inputs[0]!;
  const firstWrittenAt = minBy(inputs, (segment) => segment.firstWrittenAt);
  const lastWrittenAt = maxBy(inputs, (segment) => segment.lastWrittenAt);
  const pruneLevel = minBy(inputs, (segment) => segment.pruneLevel);
  return written
    ? [{ ...written, dataset, partition, status, firstWrittenAt, lastWrittenAt, pruneLevel, ...labels }]
    : [];
}

function createMergeTask(context: MaintenanceContext, segments: SegmentRecord[]): Task {
  const { dataset, partition, table } = segments[0]!;
  return {
    description: `merging the ${dataset} of ${formatTime(partition)}`,
    run() {
      const merged = table.deduplicate
        ? mergeSorted(context, segments)
        : mergeInMemory(context, segments, table);
      return { added: labelOutput(merged, segments), removed: segments };
    },
  };
}

/**
 * The lists of segments that may be merged with each other. A segment of uniflows or events stays within
 * `sortBytes`, and so within a short time, which lets a query for the latest rows skip all the others.
 */
function* listMergeable({
  snapshot,
  target,
}: MaintenanceContext): Generator<[SegmentRecord[], maxBytes: number]> {
  for (const dataset of Object.keys(DATASETS) as DatasetName[]) {
    const maxBytes = getDataset(dataset).table.deduplicate
      ? Number.POSITIVE_INFINITY
      : target.limits.sortBytes;
    for (const segments of snapshot.getPartitions(dataset).values()) {
      if (segments.length < 2) continue;
      const small = segments.filter(({ memoryBytes }) => memoryBytes <= maxBytes / 3);
      for (const same of Map.groupBy(small, ({ status }) => status).values()) yield [same, maxBytes];
    }
  }
}

/** The leading segments that one task can read side by side, and whose `size` adds up to at most `maxBytes`. */
export function takeFirst(
  { target }: MaintenanceContext,
  segments: SegmentRecord[],
  maxBytes: number,
  size: 'memoryBytes' | 'byteLength' = 'memoryBytes',
): SegmentRecord[] {
  let bytes = 0;
  return segments.slice(0, target.limits.maxFanIn).filter((segment) => {
    bytes += segment[size];
    return bytes <= maxBytes;
  });
}

/** A verdict on a busy host wants its latest rows, and must decode all that it has in each segment that holds any. */
const holdsLatestRows = (
  context: MaintenanceContext,
  { table, memoryBytes, lastWrittenAt }: SegmentRecord,
): boolean =>
  !table.deduplicate && memoryBytes >= MIN_BUSY_BYTES && !hasElapsed(context, lastWrittenAt, LATEST_ROWS_MS);

/** For partitions that are being written. Each row is rewritten once for each factor of `TIER_FACTOR` in size. */
export function* planTierMerges(
  context: MaintenanceContext,
  isEligible = (_segment: SegmentRecord) => true,
): Generator<Task> {
  for (const [all, maxBytes] of listMergeable(context)) {
    const segments = all.filter((segment) => isEligible(segment) && !holdsLatestRows(context, segment));
    const getTier = ({ memoryBytes }: SegmentRecord) =>
      Math.floor(Math.log(memoryBytes) / Math.log(TIER_FACTOR));
    for (const [, tier] of [...Map.groupBy(segments, getTier)].sort(([a], [b]) => a - b)) {
      if (tier.length < TIER_FACTOR && sum(tier, ({ memoryBytes }) => memoryBytes) < 0.8 * maxBytes) continue;
      yield createMergeTask(context, takeFirst(context, tier, maxBytes));
    }
  }
}

/** For partitions that have ended. */
export function* planFinalMerges(context: MaintenanceContext): Generator<Task> {
  for (const [segments, maxBytes] of listMergeable(context)) {
    const { dataset, partition } = segments[0]!;
    const quietMs = Math.max(MIN_QUIET_MS, QUIET_MS_PER_ROW * sum(segments, ({ rowCount }) => rowCount));
    const isQuiet = hasElapsed(
      context,
      maxBy(segments, ({ lastWrittenAt }) => lastWrittenAt),
      quietMs,
    );
    if (segments.length < 2 || !isQuiet || partition + getDataset(dataset).partitionMs > context.now)
      continue;
    yield createMergeTask(context, takeFirst(context, segments, maxBytes));
  }
}
