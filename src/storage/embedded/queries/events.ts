import { LONG_LIVED_KINDS } from '../../../evidence/event-index.ts';
import type { EventPage, EventQuery } from '../../../evidence/store.ts';
import { EVENT_KINDS, type SensorEvent } from '../../../model/event.ts';
import { AddressSet, getPrefixRange } from '../table/address-ranges.ts';
import { type Block, findBlocks } from '../table/block.ts';
import { GROUP, PEER, type Rows, TIME } from '../table/rows.ts';
import { hasPeer, isClientCopy, readEvent } from '../tables/events.ts';
import type { QueryContext, QuerySteps } from './context.ts';
import { LatestTimes } from './latest-times.ts';

type EventVisitor = (latest: LatestTimes, time: number, rows: Rows, row: number, block: Block) => void;

const hasClientCopies = (block: Block): boolean =>
  block.reduceSummaries(0, (total, receivedCount) => total + receivedCount) < block.rowCount;

/** Gives the answer of `selectEvents`: one pass finds each kind's cut-off time, and another reads from there on. */
export function* queryEvents({ reader, snapshot }: QueryContext, query: EventQuery): QuerySteps<EventPage> {
  const { target, kinds, peer, asClient, from, to, limit } = query;
  const owners = getPrefixRange(target);
  const groups = kinds.map((kind) => EVENT_KINDS.indexOf(kind));
  const filter = { owners, groups, peers: peer === undefined ? undefined : new AddressSet([[peer, peer]]) };
  const longLivedCount = kinds.filter((kind) => LONG_LIVED_KINDS.includes(kind)).length;
  const segments = [
    ...(longLivedCount > 0 ? snapshot.list('long-lived-events', from, to) : []),
    ...(longLivedCount < kinds.length ? snapshot.list('events', from, to) : []),
  ];
  const blocks = (yield* findBlocks(reader, segments, filter, peer === undefined))
    .filter((block) => block.minTime <= to && (!asClient || hasClientCopies(block)))
    .reverse();
  if (blocks.length === 0) return { events: [], completeSince: {} };
  const latestByGroup = new Map(groups.map((group) => [group, new LatestTimes(limit)]));

  function visitBlock(block: Block, since: number, visit: EventVisitor): void {
    const rows = block.readOwners(owners);
    const { words, width, length } = rows;
    const { partition } = block.segment;
    for (let row = 0; row < length; row++) {
      const time = partition + words[row * width + TIME]!;
      if (time < since || time > to) continue;
      const latest = latestByGroup.get(rows.get(row, GROUP));
      if (!latest || time < latest.completeSince) continue;
      if (asClient && !isClientCopy(rows, row)) continue;
      if (peer === undefined || (rows.getAddress(row, PEER) === peer && hasPeer(rows, row))) {
        visit(latest, time, rows, row, block);
      }
    }
  }

  function* visitLatest(visit: EventVisitor): QuerySteps<void> {
    const getSince = ({ isUniform, firstGroup }: Block) =>
      Math.max(from, isUniform ? latestByGroup.get(firstGroup)!.completeSince : from);
    for (const run of blocks) {
      if (run.maxTime < getSince(run)) continue;
      for (const block of run.split()) {
        if (block.maxTime < getSince(block) || block.minTime > to) continue;
        if (asClient && !hasClientCopies(block)) continue;
        visitBlock(block, getSince(block), visit);
        yield;
      }
    }
  }

  const events: SensorEvent[] = [];
  const parsedDetails = new Map<string, unknown[]>();
  yield* visitLatest((latest, time) => latest.add(time));
  yield* visitLatest((_latest, _time, rows, row, block) =>
    events.push(readEvent(rows, row, block.segment.partition, parsedDetails)),
  );
  const truncated = [...latestByGroup].filter(([, latest]) => Number.isFinite(latest.completeSince));
  return {
    events,
    completeSince: Object.fromEntries(
      truncated.map(([group, latest]) => [EVENT_KINDS[group], latest.completeSince]),
    ),
  };
}
