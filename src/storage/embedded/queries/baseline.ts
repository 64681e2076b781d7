import { limitBaseline } from '../../../evidence/baseline.ts';
import type { BaselinePage, BaselineQuery } from '../../../evidence/store.ts';
import type { Ip } from '../../../model/address.ts';
import { distinct } from '../../../util/collections.ts';
import { DAY_MS, floorTo } from '../../../util/time.ts';
import { aggregateHour } from '../aggregation.ts';
import { isPending, type SegmentRecord, type Snapshot } from '../snapshot.ts';
import { AddressSet, getPrefixRange } from '../table/address-ranges.ts';
import { findBlocks, type KeyFilter } from '../table/block.ts';
import { PEER, Rows } from '../table/rows.ts';
import { scanInKeyOrder } from '../table/sorted-scan.ts';
import { BASELINE_TABLE, mirrorBaselineRows } from '../tables/baseline.ts';
import { BaselineCollector, createBaselineFilter } from './baseline-collector.ts';
import type { QueryContext, QuerySteps } from './context.ts';

const STORED_SCAN_OPTIONS = {
  chunkBytes: 2 ** 18,
  maxKeyBytes: Number.POSITIVE_INFINITY,
  maxChunkRows: 1024,
};
const RAW_CHUNK_BYTES = 2 ** 20;
const MAX_CACHED_AGGREGATE_BYTES = 2 ** 23;
/** With more late rows than this, all of the target's hour is stitched again, not only the pairs that they touch. */
const MAX_LATE_ROWS = 200_000;

interface BaselineSources {
  stored: SegmentRecord[];
  /** The uniflows of each hour that has rows which are not compacted yet. */
  pendingHours: [hour: number, segments: SegmentRecord[]][];
}

/** Every verdict of an hour asks for the same period. */
const sourceCache = new WeakMap<Snapshot, Map<string, BaselineSources>>();

function listSources(snapshot: Snapshot, from: number, to: number): BaselineSources {
  const pendingHours = [...snapshot.getPartitions('uniflows')].filter(
    ([hour, segments]) => hour >= from && hour < to && segments.some(isPending),
  );
  const pendingDays = new Set(pendingHours.map(([hour]) => floorTo(hour, DAY_MS)));
  const rollups = snapshot
    .list('baseline-rollup', from, to - DAY_MS)
    .filter(({ partition }) => !pendingDays.has(partition));
  const rolledDays = new Set(rollups.map(({ partition }) => partition));
  const hours = snapshot
    .list('hourly-baseline', from, to - 1)
    .filter(({ partition }) => !rolledDays.has(floorTo(partition, DAY_MS)));
  return { stored: [...snapshot.list('baseline', from, to - 1), ...rollups, ...hours], pendingHours };
}

/** The peers whose pairs with the target have rows that are not compacted, among those of `filter`. */
function* findStalePeers(
  { reader }: QueryContext,
  segments: SegmentRecord[],
  { owners, peers }: KeyFilter,
): QuerySteps<AddressSet> {
  const blocks = yield* findBlocks(reader, segments.filter(isPending), { owners, peers });
  if (blocks.length === 0) return new AddressSet([]);
  if (segments.every(isPending)) return peers ?? AddressSet.ALL;
  const stale: Ip[] = [];
  for (const block of blocks) {
    const rows = block.readOwners(owners);
    for (let row = 0; row < rows.length; row++) {
      const peer = rows.getAddress(row, PEER);
      if (peer !== stale.at(-1) && peers?.has(peer) !== false) stale.push(peer);
    }
    if (stale.length > MAX_LATE_ROWS) return peers ?? AddressSet.ALL;
    yield;
  }
  return new AddressSet(stale.map((peer) => [peer, peer]));
}

/** Aggregates one hour of the target. With a cache it takes all of its peers, unless that is far more to read. */
function* collectFromUniflows(
  { reader, network, aggregates }: QueryContext,
  segments: SegmentRecord[],
  filter: KeyFilter,
  collector: BaselineCollector,
): QuerySteps<void> {
  const { owners } = filter;
  const key = `${segments[0]!.partition} ${typeof owners[0]} ${owners}`;
  const cached = aggregates?.get(key);
  if (cached) return collector.addAll(cached);

  const allBlocks = yield* findBlocks(reader, segments, { owners });
  const neededBlocks = allBlocks.filter((block) => block.mayMatch(filter));
  const shouldCache = aggregates !== undefined && allBlocks.length <= 2 * neededBlocks.length;
  let whole = shouldCache ? new Rows(BASELINE_TABLE.columns) : null;
  const options = { filter: shouldCache ? { owners } : filter, network, chunkBytes: RAW_CHUNK_BYTES };
  for (const rows of aggregateHour(shouldCache ? allBlocks : neededBlocks, options)) {
    yield;
    if (!rows) continue;
    collector.addAll(mirrorBaselineRows(rows));
    whole?.appendRange(rows);
    if (whole && whole.byteLength > MAX_CACHED_AGGREGATE_BYTES) whole = null;
  }
  if (whole) aggregates!.set(key, whole);
}

/** Whether the target's rows as a client were incomplete on a day that was migrated. */
function* hasTruncationMarker({ reader, snapshot }: QueryContext, query: BaselineQuery): QuerySteps<boolean> {
  const owners = getPrefixRange(query.target);
  const blocks = yield* findBlocks(reader, snapshot.list('truncations', query.from, query.to - 1), {
    owners,
  });
  return blocks.some((block) => block.readOwners(owners).length > 0);
}

function* readPage(context: QueryContext, query: BaselineQuery): QuerySteps<BaselinePage> {
  const { reader, snapshot } = context;
  const { from, to } = query;
  const { stored, pendingHours } = sourceCache
    .getOrInsertComputed(snapshot, () => new Map())
    .getOrInsertComputed(`${from} ${to}`, () => listSources(snapshot, from, to));
  const filter = createBaselineFilter(query);
  const { owners } = filter;

  const stalePeersByHour = new Map<number, AddressSet>();
  for (const [hour, segments] of pendingHours) {
    const stalePeers = yield* findStalePeers(context, segments, filter);
    if (stalePeers.ranges.length > 0) stalePeersByHour.set(hour, stalePeers);
  }

  const blocks = yield* findBlocks(reader, stored, filter);
  if (blocks.length + stalePeersByHour.size === 0) return { rows: [], truncated: false };

  const pages = stalePeersByHour.size === 0 ? context.pages : undefined;
  const segmentIds = distinct(blocks, ({ segment }) => segment.id);
  const cached = pages?.get(query, segmentIds);
  if (cached) return cached;

  const collector = new BaselineCollector(query, filter);
  for (const chunk of scanInKeyOrder(blocks, { ...STORED_SCAN_OPTIONS, owners })) {
    yield;
    if (!chunk) continue;
    for (const { block, rows, from: start, to: end } of chunk.slices) {
      const { dataset, partition } = block.segment as SegmentRecord;
      const stalePeers = dataset === 'hourly-baseline' ? stalePeersByHour.get(partition) : undefined;
      collector.add(rows, start, end, stalePeers);
    }
    collector.trim();
    if (collector.lastKey) break;
  }

  for (const [hour, segments] of pendingHours) {
    let peers = stalePeersByHour.get(hour);
    if (!peers) continue;
    // A page that is full within the first state leaves only the first peers of a busy host to stitch.
    const { lastKey } = collector;
    if (owners[0] === owners[1] && lastKey?.group === Math.min(...filter.groups))
      peers = peers.truncate(lastKey.peer);
    yield* collectFromUniflows(context, segments, { owners, peers }, collector);
  }

  const page = limitBaseline(collector.list(), query);
  pages?.set(query, segmentIds, page);
  return page;
}

export function* queryBaseline(context: QueryContext, query: BaselineQuery): QuerySteps<BaselinePage> {
  const { rows, truncated } = yield* readPage(context, query);
  return {
    rows,
    truncated: truncated || (query.role === 'client' && (yield* hasTruncationMarker(context, query))),
  };
}
