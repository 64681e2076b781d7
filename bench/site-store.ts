// Fills a data directory with the site: 35 days of baseline and names as rows, then its recent records one by one.
import { copyFileSync, linkSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { forEachHourlyRow, roundUpBytes } from '../src/evidence/baseline.ts';
import { listNameRows } from '../src/evidence/event-index.ts';
import type { ExporterState } from '../src/evidence/exporter-activity.ts';
import { FlowFlags } from '../src/model/connection.ts';
import { TCP } from '../src/model/flow.ts';
import { Catalog } from '../src/storage/embedded/catalog.ts';
import { EVIDENCE_FILE, SEGMENT_DIRECTORY } from '../src/storage/embedded/catalog-file.ts';
import { RecordBuffer } from '../src/storage/embedded/record-buffer.ts';
import type { EmbeddedStore } from '../src/storage/embedded/store.ts';
import { DATASETS, type DatasetName } from '../src/storage/embedded/tables/datasets.ts';
import { sum } from '../src/util/collections.ts';
import { DAY_MS, floorTo, SECOND_MS } from '../src/util/time.ts';
import { getRecordTime, readRecords } from './labs.ts';
import { getPeakMemory, startStopwatch } from './measure.ts';
import { EXPORTERS, Site } from './site.ts';
import { openStore } from './store.ts';
import { createTempDirectory } from './temp-files.ts';
import { generateFlows, type Workload } from './workload.ts';

export interface SiteInput {
  directory: string;
  workload: Workload;
  labFiles: string[];
}

const BASELINE_DAYS = 35;
/** A day's rows come from this ratio of its connections, with their counts scaled up. */
const SAMPLED_CONNECTION_RATIO = 1 / 100;
const MAX_BUFFER_BYTES = 2 ** 24;
const RECORDS_PER_TURN = 10_000;
const FULL_SESSION = FlowFlags.seen | FlowFlags.data | FlowFlags.fin;

function addSampledConnection(site: Site, buffer: RecordBuffer, time: number): void {
  const connection = site.nextConnection(time);
  const [request, reply] = site.buildFlows(connection, time);
  const { client, server, port, kind } = connection;
  const flags = request!.protocol === TCP && kind !== 'probe' ? FULL_SESSION : FlowFlags.seen;
  const count = 1 + site.nextPowerLawRank(1 / SAMPLED_CONNECTION_RATIO);
  const sampled = {
    site: '',
    exporters: EXPORTER_LISTS[connection.exporter]!,
    client,
    server,
    clientPort: request!.srcPort!,
    port,
    protocol: request!.protocol!,
    start: time,
    end: time,
    directionKnown: true,
    clientFlags: flags,
    serverFlags: reply ? flags : 0,
    clientPackets: 1,
    serverPackets: 1,
    clientBytes: roundUpBytes(count * request!.bytes!),
    serverBytes: roundUpBytes(count * (reply?.bytes ?? 0)),
    ingress: 0,
  };
  forEachHourlyRow(sampled, (row) => {
    row.connections = count;
    buffer.addBaselineRow(row);
  });
  const event = site.buildEvent(connection, request!);
  if (event) for (const row of listNameRows(event)) buffer.addNameRow(row);
}

const EXPORTER_LISTS = EXPORTERS.map((exporter) => [exporter]);

/** Up to the first of the workload's records. */
export async function writeBaseline({ directory, workload }: SiteInput): Promise<boolean> {
  const to = workload.end - workload.durationMs;
  const from = floorTo(workload.end - BASELINE_DAYS * DAY_MS, DAY_MS);
  const { store } = await openStore(workload, { directory });
  const intervalMs = (2 * workload.durationMs) / workload.flows / SAMPLED_CONNECTION_RATIO;
  const [site, buffer] = [new Site(3), new RecordBuffer()];
  const write = (coverage: ExporterState[] = []) =>
    store.write({ records: buffer.take(), checkpoints: new Map(), coverage });
  let writing: Promise<unknown> = Promise.resolve();
  for (let time = from, count = 0; time < to; time += intervalMs) {
    addSampledConnection(site, buffer, Math.floor(time));
    if (++count % RECORDS_PER_TURN > 0 || buffer.byteLength < MAX_BUFFER_BYTES) continue;
    await writing;
    writing = write();
  }
  const runs: ExporterState['runs'] = [[from, to]];
  await write(
    EXPORTERS.map((exporter) => ({
      exporter,
      kind: 'flow',
      runs,
      subnets: [],
      acceptedByHour: [],
      lostByBucket: [],
    })),
  );
  await store.maintain({ isImmediate: true });
  await store.close();
  return true;
}

function measureDatasets(directory: string) {
  using catalog = new Catalog(directory);
  const snapshot = catalog.readSnapshot();
  return (Object.keys(DATASETS) as DatasetName[]).map((dataset) => ({
    dataset,
    segmentCount: snapshot.list(dataset).length,
    rowCount: sum(snapshot.list(dataset), ({ rowCount }) => rowCount),
    byteLength: sum(snapshot.list(dataset), ({ byteLength }) => byteLength),
  }));
}

/** Calls `maintain` as `serve` does: again and again, and never twice at once. */
function createMaintenanceTrigger(store: EmbeddedStore): () => void {
  let isRunning = false;
  return async () => {
    if (isRunning) return;
    isRunning = true;
    await store.maintain();
    isRunning = false;
  };
}

/** As fast as the store takes them, on a clock that follows the records, with default settings. */
export async function writeRecentRecords({ directory, workload, labFiles }: SiteInput) {
  let now = workload.end - workload.durationMs;
  const { store } = await openStore(workload, { directory, now: () => now });
  const { sink } = store;
  const labRecords = (await readRecords(labFiles)).reverse();
  const triggerMaintenance = createMaintenanceTrigger(store);
  const getElapsed = startStopwatch();
  let count = 0;
  let reportedAt = performance.now();
  for (const flow of generateFlows(workload, (event) => sink.event(event))) {
    now = Math.max(now, flow.end!);
    sink.flow(flow);
    if (++count % RECORDS_PER_TURN > 0) continue;
    while (labRecords.length > 0 && getRecordTime(labRecords.at(-1)!) <= now) {
      const record = labRecords.pop()!;
      if ('kind' in record) sink.event(record);
      else sink.flow(record);
    }
    await Promise.all([sink.waitUntilReady(), setImmediate()]);
    triggerMaintenance();
    if (performance.now() - reportedAt < 60 * SECOND_MS) continue;
    reportedAt = performance.now();
    console.error(`wrote ${Math.floor((100 * count) / workload.flows)}% of the flows`);
  }
  await store.commit();
  await store.maintain();
  const result = { ...getElapsed(), peakMemory: getPeakMemory(process.pid), stats: store.getStats() };
  await store.close();
  return { ...result, datasets: measureDatasets(directory) };
}

/** A data directory for one gate. Segments never change, so they are hard links. */
export function cloneEvidence(directory: string): string {
  const clone = createTempDirectory();
  copyFileSync(join(directory, EVIDENCE_FILE), join(clone, EVIDENCE_FILE));
  mkdirSync(join(clone, SEGMENT_DIRECTORY));
  for (const name of readdirSync(join(directory, SEGMENT_DIRECTORY))) {
    linkSync(join(directory, SEGMENT_DIRECTORY, name), join(clone, SEGMENT_DIRECTORY, name));
  }
  return clone;
}
