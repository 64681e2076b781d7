// Joins the segments of an hour that has ended. A verdict then reads a few blocks for that hour, and not one for each minute.
import { compareIps } from '../../../model/address.ts';
import { sum } from '../../../util/collections.ts';
import { formatTime, HOUR_MS, MINUTE_MS } from '../../../util/time.ts';
import { isPending, type SegmentRecord } from '../snapshot.ts';
import { type Block, listBlocks } from '../table/block.ts';
import type { WrittenSegment } from '../table/segment-format.ts';
import { SegmentWriter } from '../table/segment-writer.ts';
import { WINDOW_DATASETS } from '../tables/datasets.ts';
import { labelOutput, mergeBlocks, takeFirst } from './merge.ts';
import { hasElapsed, type MaintenanceContext, type Task } from './task.ts';

/** The most that is written a second time, since both copies are on disk until the task is committed. */
const MAX_DISK_RATIO = 1 / 16;

/**
 * A block of one owner and group is copied as it is. That saves encoding it again, and keeps a busy host's rows in
 * slices of time, of which a query for the latest reads only the last.
 */
function consolidate(context: MaintenanceContext, segments: SegmentRecord[]): WrittenSegment | null {
  const { reader, target } = context;
  const { table } = segments[0]!;
  const isCopied = ({ isUniform, rowCount }: Block) => isUniform && 2 * rowCount >= target.limits.minRunRows;
  const blocks = listBlocks(reader, segments);
  const copied = blocks
    .filter(isCopied)
    .sort((a, b) => compareIps(a.firstOwner, b.firstOwner) || a.firstGroup - b.firstGroup);
  using writer = new SegmentWriter(table, target, copied);
  const merged = blocks.filter((block) => !isCopied(block));
  return mergeBlocks(context, merged, writer, { ignoresGroup: table.assignGroups !== undefined });
}

/** Only for the hours that rules read. What it writes is too large to be joined again. */
export function* planConsolidations(context: MaintenanceContext, diskBytes: number): Generator<Task> {
  const { snapshot, target, windowStart, now } = context;
  const { sortBytes } = target.limits;
  for (const dataset of WINDOW_DATASETS) {
    for (const [hour, all] of snapshot.getPartitions(dataset)) {
      const end = hour + HOUR_MS;
      if (hour < windowStart || now < end || !hasElapsed(context, end, MINUTE_MS)) continue;
      const eligible = all.filter(
        (segment) => segment.memoryBytes <= 2 * sortBytes && !(dataset === 'uniflows' && isPending(segment)),
      );
      const segments = takeFirst(context, eligible, MAX_DISK_RATIO * diskBytes, 'byteLength');
      if (sum(segments, ({ memoryBytes }) => memoryBytes) <= 4 * sortBytes) continue;
      yield {
        description: `consolidating the ${dataset} of ${formatTime(hour)}`,
        run: () => ({ added: labelOutput(consolidate(context, segments), segments), removed: segments }),
      };
    }
  }
}
