// A default gate that holds the site's whole window and 35 days of baseline, with both labs spliced in.
import { deepStrictEqual } from 'node:assert';
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../src/util/time.ts';
import { LAB_DAY, writeLabFiles } from '../labs.ts';
import { type BenchmarkOptions, formatFigure, printTable, runInChildProcess } from '../measure.ts';
import { compareLabVerdicts } from '../site-labs.ts';
import { measureLiveGate } from '../site-live.ts';
import { type SiteInput, writeBaseline, writeRecentRecords } from '../site-store.ts';
import { createTempDirectory } from '../temp-files.ts';

/** The window is at its longest just before the hour turns, and the live part runs across that. */
const LIVE_BEFORE_HOUR_MS = 2 * MINUTE_MS;
const START_TIME = LAB_DAY + 9 * HOUR_MS;
const END_TIME = LAB_DAY + 15 * HOUR_MS - LIVE_BEFORE_HOUR_MS;
const DURATION_MS = END_TIME - START_TIME;
const FLOWS_PER_SECOND = 10_000;

async function fillBaseline(input: SiteInput): Promise<void> {
  console.error('writing the baseline');
  await runInChildProcess(import.meta.resolve('../site-store.js'), writeBaseline, input);
}

async function fillWindow(input: SiteInput): Promise<void> {
  const result = await runInChildProcess(import.meta.resolve('../site-store.js'), writeRecentRecords, input);
  const { seconds, cpuSeconds, peakMemory, stats, datasets } = result;
  deepStrictEqual([stats.dropped, stats.evictedEarly], [{}, 0]);
  printTable('Writing and compacting the window as fast as possible, the generator included', [
    ['flows', 'events', 'flows per second', 'flows per CPU-second', 'peak MiB'],
    [
      stats.accepted,
      stats.acceptedEvents,
      stats.accepted / seconds,
      stats.accepted / cpuSeconds,
      peakMemory,
    ].map(formatFigure),
  ]);
  printTable('On disk. A uniflow or a baseline row is stored twice, and so takes twice the bytes of a copy', [
    ['dataset', 'segments', 'copies', 'MB', 'bytes a copy'],
    ...datasets
      .filter(({ rowCount }) => rowCount > 0)
      .map(({ dataset, segmentCount, rowCount, byteLength }) => [
        dataset,
        ...[segmentCount, rowCount, byteLength / 1e6, byteLength / rowCount].map(formatFigure),
      ]),
  ]);
}

const STEPS = { baseline: fillBaseline, window: fillWindow, labs: compareLabVerdicts, live: measureLiveGate };

/** BENCH_SITE names a data directory to keep, and BENCH_SITE_STEPS the steps to run on it. */
export async function run({
  flows = (FLOWS_PER_SECOND * DURATION_MS) / SECOND_MS,
}: BenchmarkOptions): Promise<void> {
  const directory = process.env.BENCH_SITE ?? createTempDirectory();
  const steps = process.env.BENCH_SITE_STEPS ?? Object.keys(STEPS).join();
  const input = {
    directory,
    workload: { flows, end: END_TIME, durationMs: DURATION_MS },
    labFiles: await writeLabFiles(),
  };
  for (const [name, runStep] of Object.entries(STEPS)) if (steps.includes(name)) await runStep(input);
}
