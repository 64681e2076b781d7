// The highest loss-free rate of IPFIX over loopback, and the verdict latency at half of sensorgate's.
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { MINUTE_MS } from '../../src/util/time.ts';
import { COLLECTORS, type Collector, startWarmGate } from '../collectors.ts';
import { sendDatagrams, startExporter } from '../exporter.ts';
import { type Datagram, toDatagrams } from '../ipfix.ts';
import {
  type BenchmarkOptions,
  formatFigure,
  formatMedianAndRange,
  getMedian,
  getQuantile,
  getSessionCpuSeconds,
  measureMilliseconds,
  printTable,
  runRepeatedly,
} from '../measure.ts';
import { isInstalled } from '../peers.ts';
import { createProposer } from '../proposer.ts';
import { generateFlows } from '../workload.ts';

type StartCollector = (datagrams: Datagram[]) => Promise<Collector>;

const TRIAL_SECONDS = 3;
/** The rates that are tried, 9% apart, from 50,000 to 12 million a second. */
const RATES_PER_SECOND = Array.from({ length: 64 }, (_, step) => 50_000 * 2 ** (step / 8));
const LATENCY_SECONDS = 5;
const VERDICTS_PER_SECOND = 100;

/** Returns flows per CPU-second, or null if any were lost or the sender could not reach `rate`. */
async function runTrial(name: string, start: StartCollector, datagrams: Datagram[], rate: number) {
  const { daemon, port, waitUntilDrained, stopAndCount, maxUnflushedRecords = 0 } = await start(datagrams);
  const before = getSessionCpuSeconds(daemon.pid!);
  const sending = await sendDatagrams(datagrams, port, rate * TRIAL_SECONDS, rate);
  await (waitUntilDrained?.() ?? sleep(300));
  const cpuSeconds = getSessionCpuSeconds(daemon.pid!) - before;
  const receivedCount = await stopAndCount();
  const lostCount = sending.sent - receivedCount;
  console.error(`${name} at ${formatFigure(sending.rate)} a second: lost ${formatFigure(lostCount)}`);
  return lostCount >= 0 && lostCount <= maxUnflushedRecords && sending.rate > 0.97 * rate
    ? receivedCount / cpuSeconds
    : null;
}

/** Bisects the rates, then steps down until one passes `runs` consecutive trials. */
async function findMaxRate(name: string, start: StartCollector, datagrams: Datagram[], runs: number) {
  const passes: number[][] = RATES_PER_SECOND.map(() => []);
  const tryRate = async (step: number) => {
    const result = await runTrial(name, start, datagrams, RATES_PER_SECOND[step]!);
    return result !== null && passes[step]!.push(result) > 0;
  };
  let step = 0;
  for (let stride = RATES_PER_SECOND.length / 2; stride >= 1; stride /= 2)
    if (await tryRate(step + stride)) step += stride;
  while (step >= 0 && passes[step]!.length < runs) if (!(await tryRate(step))) step--;
  return { name, rate: RATES_PER_SECOND[step] ?? 0, perCpuSecond: passes[step] ?? [0] };
}

/** Sends proposals on a fixed schedule, without waiting for responses, to avoid coordinated omission. */
export async function measureLatency(datagrams: Datagram[], rate: number, runs: number): Promise<void> {
  // Flush the earlier collectors' dirty pages, which would otherwise delay a commit.
  execFileSync('sync');
  const gate = await startWarmGate(datagrams);
  const pool = new Pool(gate.url);
  const propose = createProposer(gate, pool);
  const sendOnSchedule = async () => {
    const latencies: Promise<number>[] = [];
    for (; latencies.length < VERDICTS_PER_SECOND * LATENCY_SECONDS; await sleep(1000 / VERDICTS_PER_SECOND))
      latencies.push(measureMilliseconds(propose));
    return Promise.all(latencies);
  };
  const measurePhase = async () => {
    await gate.readStallMs();
    const latencies = await sendOnSchedule();
    return [getQuantile(latencies, 0.5), getQuantile(latencies, 0.99), await gate.readStallMs()];
  };
  await using exporter = await startExporter(datagrams);
  let [sent, slowestRate] = [0, rate];
  const ingest = async () => {
    const sending = await exporter.send(gate.port, rate * LATENCY_SECONDS, rate);
    sent += sending.sent;
    slowestRate = Math.min(slowestRate, sending.rate);
  };
  await runRepeatedly(2000, propose);
  const times = await runRepeatedly(runs, async () => {
    const [busy] = await Promise.all([measurePhase(), ingest()]);
    await sleep(1000);
    return { busy, idle: await measurePhase() };
  });
  const lostCount = sent - (await gate.getAcceptedCount());
  await pool.close();
  await gate.stop();

  const formatPhase = (state: 'idle' | 'busy') =>
    [0, 1, 2].map((column) => formatMedianAndRange(times.map((run) => run[state][column]!)));
  printTable(`A verdict over HTTP, ${VERDICTS_PER_SECOND} a second`, [
    ['the gate', 'p50 ms', 'p99 ms', 'longest event-loop delay ms'],
    ['idle', ...formatPhase('idle')],
    [
      `taking ${formatFigure(slowestRate)} flows a second, losing ${formatFigure(lostCount)}`,
      ...formatPhase('busy'),
    ],
  ]);
}

export async function run({ flows = 2_000_000, runs }: BenchmarkOptions): Promise<void> {
  const datagrams = [...toDatagrams(generateFlows({ flows, end: Date.now(), durationMs: MINUTE_MS }))];
  const sides = [];
  for (const [name, start] of Object.entries(COLLECTORS))
    if (name === 'sensorgate' || isInstalled(name))
      sides.push(await findMaxRate(name, start, datagrams, runs));

  const sensorgate = sides[0]!;
  printTable(`IPFIX over UDP: the highest rate with no loss in ${runs} trials of ${TRIAL_SECONDS} s`, [
    ['side', 'flows per second', 'flows per CPU-second', 'ours by the clock', 'ours by CPU'],
    ...sides.map(({ name, rate, perCpuSecond }) => [
      name,
      formatFigure(rate),
      formatMedianAndRange(perCpuSecond),
      `${formatFigure(sensorgate.rate / rate)}x`,
      `${formatFigure(getMedian(sensorgate.perCpuSecond) / getMedian(perCpuSecond))}x`,
    ]),
  ]);
  await measureLatency(datagrams, sensorgate.rate / 2, runs);
}
