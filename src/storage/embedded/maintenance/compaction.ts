// Turns each finished hour's uniflows into baseline rows, and each day's hours into one segment.
import { hasPayloadOrFin } from '../../../evidence/verification.ts';
import type { Connection } from '../../../model/connection.ts';
import { maxBy, minBy, sum } from '../../../util/collections.ts';
import { DAY_MS, floorTo, formatTime, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../../util/time.ts';
import { aggregateHour, listPairBlocks } from '../aggregation.ts';
import type { CatalogChange } from '../catalog.ts';
import { type CompactionStatus, isPending, type SegmentRecord } from '../snapshot.ts';
import { ALL_ADDRESSES } from '../table/address-ranges.ts';
import { Rows } from '../table/rows.ts';
import type { WrittenSegment } from '../table/segment-format.ts';
import type { Segment } from '../table/segment-reader.ts';
import { writeSegment } from '../table/segment-writer.ts';
import type { Table } from '../table/table.ts';
import { BASELINE_TABLE, mirrorBaselineRows } from '../tables/baseline.ts';
import { labelOutput, mergeSorted } from './merge.ts';
import { hasElapsed, type MaintenanceContext, type Task } from './task.ts';

const QUIET_MS = 5 * SECOND_MS;
/** Exporters deliver most of an hour's last records within this time. */
const MAX_WAIT_MS = 2 * MINUTE_MS;
/** Fewer late rows than this ratio wait `STRAGGLER_MS_PER_ROW` for each row that would be read again. */
const STRAGGLER_RATIO = 0.01;
const STRAGGLER_MS_PER_ROW = 0.01;
/** Of the connections that carried data: with this many seen in one direction only, routing is asymmetric. */
const ONE_WAY_RATIO = 0.02;

let nextTemporaryId = -1;

/** Intermediate segments, which are in no catalog and are deleted when the task ends. */
class TemporarySegments implements Disposable {
  readonly context: MaintenanceContext;
  readonly #segments: Segment[] = [];

  constructor(context: MaintenanceContext) {
    const limits = { ...context.target.limits, inlineBytes: 0 };
    this.context = { ...context, target: { ...context.target, limits, isDurable: false } };
  }

  add(written: WrittenSegment | null, table: Table, partition: number): Segment[] {
    const segments = written ? [{ ...written, id: nextTemporaryId--, table, partition }] : [];
    this.#segments.push(...segments);
    return segments;
  }

  /** Merges until at most `maxFanIn` are left, since each segment that is read keeps blocks in memory. */
  reduceFanIn(segments: readonly Segment[], ignoresGroup: boolean): readonly Segment[] {
    const { maxFanIn } = this.context.target.limits;
    if (segments.length <= maxFanIn) return segments;
    const { table, partition } = segments[0]!;
    const merged: Segment[] = [];
    for (let start = 0; start < segments.length; start += maxFanIn) {
      const written = mergeSorted(this.context, segments.slice(start, start + maxFanIn), { ignoresGroup });
      merged.push(...this.add(written, table, partition));
    }
    return this.reduceFanIn(merged, ignoresGroup);
  }

  [Symbol.dispose](): void {
    this.context.catalog.removeFiles(this.#segments);
  }
}

function compactHour(context: MaintenanceContext, hour: number, segments: SegmentRecord[]): CatalogChange {
  const { reader, target, snapshot, network } = context;
  using temporary = new TemporarySegments(context);
  let dataCount = 0;
  let oneWayCount = 0;
  const onConnection = ({ clientFlags, serverFlags }: Connection) => {
    if (!hasPayloadOrFin(clientFlags | serverFlags)) return;
    dataCount++;
    if (clientFlags === 0 || serverFlags === 0) oneWayCount++;
  };
  const blocks = listPairBlocks(reader, temporary.reduceFanIn(segments, true));

  const parts: Segment[] = [];
  let buffer = new Rows(BASELINE_TABLE.columns);
  const spill = () => {
    const written = writeSegment(BASELINE_TABLE, mirrorBaselineRows(buffer), temporary.context.target);
    parts.push(...temporary.add(written, BASELINE_TABLE, hour));
    buffer = new Rows(BASELINE_TABLE.columns);
  };
  const { chunkBytes, sortBytes } = target.limits;
  for (const rows of aggregateHour(blocks, {
    filter: { owners: ALL_ADDRESSES },
    network,
    chunkBytes,
    onConnection,
  })) {
    if (!rows) continue;
    buffer.appendRange(rows);
    if (2 * buffer.byteLength >= sortBytes) spill();
    context.mergeCurrentHour();
  }
  if (parts.length > 0) spill();
  const baseline =
    parts.length > 0
      ? mergeSorted(context, temporary.reduceFanIn(parts, false))
      : writeSegment(BASELINE_TABLE, mirrorBaselineRows(buffer), target);

  const status: CompactionStatus = oneWayCount > ONE_WAY_RATIO * dataCount ? 'one-way' : 'compacted';
  return {
    added: labelOutput(baseline, segments, { dataset: 'hourly-baseline', status: 'compacted' }),
    updated: segments.map((segment) => ({ ...segment, status })),
    removed: [
      ...snapshot.list('hourly-baseline', hour, hour),
      ...snapshot.list('baseline-rollup', hour, hour),
    ],
  };
}

export const createCompactionTask = (
  context: MaintenanceContext,
  hour: number,
  segments: SegmentRecord[],
): Task => ({
  description: `compacting the uniflows of ${formatTime(hour)}`,
  run: () => compactHour(context, hour, segments),
});

export function* planCompactions(context: MaintenanceContext): Generator<Task> {
  for (const [hour, segments] of context.snapshot.getPartitions('uniflows')) {
    const pending = segments.filter(isPending);
    if (pending.length === 0 || hour + HOUR_MS > context.now) continue;
    const rowCount = sum(segments, (segment) => segment.rowCount);
    const waitingSince = Math.max(
      hour + HOUR_MS,
      minBy(pending, ({ firstWrittenAt }) => firstWrittenAt),
    );
    const quietSince = Math.max(
      hour + HOUR_MS,
      maxBy(pending, ({ lastWrittenAt }) => lastWrittenAt),
    );
    const isDue =
      sum(pending, (segment) => segment.rowCount) < STRAGGLER_RATIO * rowCount
        ? hasElapsed(context, waitingSince, Math.max(QUIET_MS, STRAGGLER_MS_PER_ROW * rowCount))
        : hasElapsed(context, quietSince, QUIET_MS) || hasElapsed(context, waitingSince, MAX_WAIT_MS);
    if (isDue) yield createCompactionTask(context, hour, segments);
  }
}

export function* planRollups(context: MaintenanceContext): Generator<Task> {
  const { snapshot, windowStart } = context;
  const hoursByDay = Map.groupBy(snapshot.list('hourly-baseline'), ({ partition }) =>
    floorTo(partition, DAY_MS),
  );
  for (const [day, hours] of hoursByDay) {
    if (hours.length < 2 || day + DAY_MS > windowStart || snapshot.getPartitions('baseline-rollup').has(day))
      continue;
    if (snapshot.list('uniflows', day, day + DAY_MS - 1).some(isPending)) continue;
    yield {
      description: `rolling up the baseline of ${formatTime(day)}`,
      run: () => ({
        added: labelOutput(mergeSorted(context, hours), hours, {
          dataset: 'baseline-rollup',
          partition: day,
        }),
      }),
    };
  }
}
