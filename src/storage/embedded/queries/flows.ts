// Gives the answer of `sampleUniflows` in three passes, none of which decodes a block that the index answers for.
import {
  ACTIVITY_SLOT_MS,
  BUSY_PORT_UNIFLOWS,
  MAX_OTHER_UNIFLOWS,
  SAMPLE_UNIFLOWS,
} from '../../../evidence/sampling.ts';
import type { FlowPage, FlowQuery } from '../../../evidence/store.ts';
import { createUniflow, UniflowTable } from '../../../evidence/uniflows.ts';
import type { BusyPort } from '../../../model/snapshot.ts';
import { minBy, sum } from '../../../util/collections.ts';
import { HOUR_MS } from '../../../util/time.ts';
import { decodeCounter, getRowBytes, hasRowPayloadOrFin, readUniflow } from '../tables/uniflows.ts';
import type { QueryContext, QuerySteps } from './context.ts';
import { FlowScan } from './flow-scan.ts';
import { LatestTimes } from './latest-times.ts';

const SLOTS_PER_HOUR = HOUR_MS / ACTIVITY_SLOT_MS;

class PortTotals {
  uniflowCount = 0;
  maxBytes = 0;
  /** For each hour since the first of the query, a bit for each slot in which the target was answered. */
  readonly slotBits: number[] = [];

  add(uniflowCount: number, maxBytes: number, hourIndex: number, slotBits: number): void {
    this.uniflowCount += uniflowCount;
    if (maxBytes > this.maxBytes) this.maxBytes = maxBytes;
    if (slotBits !== 0) this.slotBits[hourIndex] = (this.slotBits[hourIndex] ?? 0) | slotBits;
  }
}

/** One busy port, or all the other ports together. */
interface Sample {
  totals: PortTotals;
  latest: LatestTimes;
}

/** The samples by port key. The key `OTHER_PORTS` stands for every port that has none. */
type Samples = Map<number, Sample>;
const OTHER_PORTS = -1;

function* countByPort(scan: FlowScan, firstHour: number): QuerySteps<Map<number, PortTotals>> {
  const totalsByPort = new Map<number, PortTotals>();
  const getTotals = (portKey: number) => totalsByPort.getOrInsertComputed(portKey, () => new PortTotals());
  for (const block of scan.blocks) {
    const hour = block.segment.partition;
    const hourIndex = (hour - firstHour) / HOUR_MS;
    if (scan.isSummarized(block)) {
      const maxBytes = block.reduceSummaries(0, (most, word) => Math.max(most, decodeCounter(word)));
      const slotBits = block.reduceSummaries(1, (bits, word) => bits | word);
      getTotals(scan.getPortKey(block)).add(block.rowCount, maxBytes, hourIndex, slotBits);
      continue;
    }
    let totals: PortTotals | undefined;
    let totalsKey = OTHER_PORTS;
    yield* scan.visit(
      block,
      () => hour,
      (rows, row, time, portKey, isInbound) => {
        if (portKey !== totalsKey) totals = getTotals(portKey);
        totalsKey = portKey;
        const isAnswer = isInbound && hasRowPayloadOrFin(rows, row);
        totals!.add(
          1,
          getRowBytes(rows, row),
          hourIndex,
          isAnswer ? 1 << ((time - hour) / ACTIVITY_SLOT_MS) : 0,
        );
      },
    );
  }
  return totalsByPort;
}

function chooseSamples(totalsByPort: Map<number, PortTotals>): Samples {
  const samples: Samples = new Map();
  const others = new PortTotals();
  for (const portKey of Int32Array.from(totalsByPort.keys()).sort()) {
    const totals = totalsByPort.get(portKey)!;
    if (totals.uniflowCount > BUSY_PORT_UNIFLOWS) {
      samples.set(portKey, { totals, latest: new LatestTimes(SAMPLE_UNIFLOWS) });
      continue;
    }
    others.add(totals.uniflowCount, totals.maxBytes, 0, 0);
    for (const [hourIndex, bits] of totals.slotBits.entries()) others.add(0, 0, hourIndex, bits ?? 0);
  }
  if (others.uniflowCount > MAX_OTHER_UNIFLOWS) {
    samples.set(OTHER_PORTS, { totals: others, latest: new LatestTimes(MAX_OTHER_UNIFLOWS) });
  }
  return samples;
}

const findSample = (samples: Samples, portKey: number): LatestTimes | undefined =>
  (samples.get(portKey) ?? samples.get(OTHER_PORTS))?.latest;

const getEarliestKept = (samples: Samples): number =>
  minBy(samples.values(), ({ latest }) => latest.completeSince);

function* findLatest(scan: FlowScan, samples: Samples): QuerySteps<void> {
  for (const block of scan.blocks) {
    const blockKey = scan.getPortKey(block);
    const own = findSample(samples, blockKey);
    if (blockKey >= 0 && !own) continue;
    const getSince = () => (blockKey < 0 ? getEarliestKept(samples) : own!.completeSince);
    if (block.maxTime < getSince()) continue;
    yield* scan.visit(block, getSince, (_rows, _row, time, portKey) =>
      findSample(samples, portKey)?.add(time),
    );
  }
}

function* copyUniflows(scan: FlowScan, samples: Samples, base: number): QuerySteps<UniflowTable> {
  const table = new UniflowTable(base, 0);
  const uniflow = createUniflow();
  const getKeptSince = (portKey: number) =>
    findSample(samples, portKey)?.completeSince ?? Number.NEGATIVE_INFINITY;
  const mixedSince = samples.has(OTHER_PORTS) ? getEarliestKept(samples) : Number.NEGATIVE_INFINITY;
  for (const block of scan.blocks) {
    const blockKey = scan.getPortKey(block);
    const since = blockKey < 0 ? mixedSince : getKeptSince(blockKey);
    if (block.maxTime < since) continue;
    const hour = block.segment.partition;
    yield* scan.visit(
      block,
      () => since,
      (rows, row, time, portKey) => {
        if (samples.size === 0 || time >= getKeptSince(portKey))
          table.push(readUniflow(rows, row, hour, uniflow));
      },
    );
  }
  return table;
}

function describeSample(portKey: number, { totals, latest }: Sample, firstHour: number): BusyPort {
  const activeSlots = totals.slotBits.flatMap((bits, hourIndex) =>
    Array.from({ length: SLOTS_PER_HOUR }, (_, slot) => slot)
      .filter((slot) => bits & (1 << slot))
      .map((slot) => firstHour + hourIndex * HOUR_MS + slot * ACTIVITY_SLOT_MS),
  );
  return {
    port: portKey === OTHER_PORTS ? null : portKey >> 1,
    isOwnPort: portKey !== OTHER_PORTS && (portKey & 1) === 1,
    uniflowCount: totals.uniflowCount,
    completeSince: latest.completeSince,
    maxBytes: totals.maxBytes,
    activeSlots,
  };
}

export function* queryFlows(context: QueryContext, query: FlowQuery): QuerySteps<FlowPage> {
  const scan = yield* FlowScan.plan(context, query);
  const firstHour = scan.blocks.at(-1)?.segment.partition ?? 0;
  const mayBeBusy = sum(scan.blocks, ({ rowCount }) => rowCount) > BUSY_PORT_UNIFLOWS;
  const samples: Samples = mayBeBusy ? chooseSamples(yield* countByPort(scan, firstHour)) : new Map();
  if (samples.size > 0) yield* findLatest(scan, samples);
  return {
    uniflows: yield* copyUniflows(scan, samples, query.from),
    busyPorts: Array.from(samples, ([portKey, sample]) => describeSample(portKey, sample, firstHour)),
  };
}
