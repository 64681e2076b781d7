// A gate on the filled site, which takes its next flows and events in real time while it answers proposals.
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { formatIp, type Ip } from '../src/model/address.ts';
import { splitIntoBatches } from '../src/util/collections.ts';
import { SECOND_MS } from '../src/util/time.ts';
import { startGate, sumMetric } from './cli.ts';
import { formatEveLine } from './eve.ts';
import { startExporter } from './exporter.ts';
import { toDatagrams } from './ipfix.ts';
import { getLabPolicy } from './labs.ts';
import {
  formatFigure,
  getPeakMemory,
  getQuantile,
  getSessionCpuSeconds,
  measureMilliseconds,
  printTable,
  startStopwatch,
} from './measure.ts';
import { postJson } from './proposer.ts';
import { BUSY_HOSTS, getVisitor, HOSTS } from './site.ts';
import { cloneEvidence, type SiteInput } from './site-store.ts';
import { writeTempFile } from './temp-files.ts';
import { generateFlows, type Workload } from './workload.ts';

const LIVE_MS = Number(process.env.BENCH_SITE_LIVE_SECONDS ?? 420) * SECOND_MS;
const PAUSE_MS = 50;
const APPEND_INTERVAL_MS = 100;
/** All of a workstation's connections are read, which delays other verdicts, so it has the end of the run to itself. */
const WORKSTATION = 'a workstation';
const WORKSTATION_TIME_RATIO = 0.1;

const TARGETS: Record<string, (index: number, now: number) => Ip> = {
  'the proxy': () => BUSY_HOSTS.proxy(),
  'the resolver': () => BUSY_HOSTS.resolver(),
  'the public server': () => BUSY_HOSTS.publicServer(),
  [WORKSTATION]: (index) => HOSTS.workstation(500 + ((13 * index) % 4500)),
  'a rare address': (index, now) => getVisitor(now, -7 * index),
};

/** The records that follow the workload's: datagrams, and what Suricata appends at each interval. */
function generateLiveTraffic({ flows, end, durationMs }: Workload) {
  const workload = {
    flows: Math.ceil((flows * LIVE_MS) / durationMs),
    end: end + LIVE_MS,
    durationMs: LIVE_MS,
  };
  const lines: string[] = [];
  const datagrams = [...toDatagrams(generateFlows(workload, (event) => lines.push(formatEveLine(event))))];
  const batches = splitIntoBatches(lines, Math.ceil((lines.length * APPEND_INTERVAL_MS) / LIVE_MS));
  const chunks = Array.from(batches, (batch) => Buffer.from(batch.join('')));
  return { datagrams, chunks, flowCount: workload.flows, eventCount: lines.length };
}

async function appendOnSchedule(file: string, chunks: Buffer[]): Promise<void> {
  const start = performance.now();
  for (const [index, chunk] of chunks.entries()) {
    await sleep(Math.max(0, start + index * APPEND_INTERVAL_MS - performance.now()));
    appendFileSync(file, chunk);
  }
}

export async function measureLiveGate({ directory, workload }: SiteInput): Promise<void> {
  const flowsPerSecond = (SECOND_MS * workload.flows) / workload.durationMs;
  const { datagrams, chunks, flowCount, eventCount } = generateLiveTraffic(workload);
  await using exporter = await startExporter(datagrams.splice(0));
  const eventFile = writeTempFile('eve.json', '');
  const clock = {
    NODE_OPTIONS: `--import ${import.meta.resolve('./clock.js')}`,
    CLOCK_OFFSET_MS: `${workload.end - Date.now()}`,
  };
  const gate = await startGate({
    data: cloneEvidence(directory),
    policy: getLabPolicy(),
    eventFile,
    env: clock,
  });
  const pool = new Pool(gate.url);
  const readMetric = async (name: RegExp) => sumMetric(await gate.get('/metrics'), name);
  const propose = (address: Ip) =>
    postJson(
      pool,
      '/v1/proposals',
      { action: 'block', target: formatIp(address) },
      gate.getAuthHeaders('agent'),
    );

  async function measureFirstVerdict(name: string) {
    const getAddress = TARGETS[name]!;
    const bytesBefore = await readMetric(/^sensorgate_snapshot_bytes/);
    const firstMs = await measureMilliseconds(() => propose(getAddress(0, workload.end)));
    const snapshotBytes = (await readMetric(/^sensorgate_snapshot_bytes/)) - bytesBefore;
    return { name, getAddress, firstMs, snapshotBytes, times: [] as number[] };
  }

  const targets = [];
  for (const name of Object.keys(TARGETS))
    if (name !== WORKSTATION) targets.push(await measureFirstVerdict(name));
  let sentCount = 0;
  const sending = Promise.all([
    exporter.send(gate.port, flowCount, flowsPerSecond),
    appendOnSchedule(eventFile, chunks),
  ]).then(([{ sent }]) => {
    sentCount = sent + eventCount;
  });
  await gate.readStallMs();
  let stallMs: number | undefined;
  const [getElapsed, cpuSecondsBefore] = [startStopwatch(), getSessionCpuSeconds(gate.daemon.pid!)];
  for (let index = 1; sentCount === 0; index++) {
    const isLastPhase = getElapsed().seconds * SECOND_MS > (1 - WORKSTATION_TIME_RATIO) * LIVE_MS;
    if (isLastPhase && stallMs === undefined) {
      stallMs = await gate.readStallMs();
      targets.push(await measureFirstVerdict(WORKSTATION));
    }
    for (const { getAddress, times } of targets.filter(
      ({ name }) => (name === WORKSTATION) === isLastPhase,
    )) {
      times.push(await measureMilliseconds(() => propose(getAddress(index, workload.end))));
      await sleep(PAUSE_MS);
    }
  }
  await sending;
  const workstationStallMs = await gate.readStallMs();
  const cores = (getSessionCpuSeconds(gate.daemon.pid!) - cpuSecondsBefore) / getElapsed().seconds;
  await sleep(3 * SECOND_MS);
  const lostCount = sentCount - (await readMetric(/^sensorgate_(flows|sensor_events)_total/));
  printTable(
    `Verdicts over HTTP, while taking ${formatFigure(flowsPerSecond)} flows a second and their events, across the end of an hour`,
    [
      ['target', 'verdicts', 'first ms', 'p50 ms', 'p99 ms', 'snapshot KB'],
      ...targets.map(({ name, times, firstMs, snapshotBytes }) => [
        name,
        ...[
          times.length,
          firstMs,
          getQuantile(times, 0.5),
          getQuantile(times, 0.99),
          snapshotBytes / 1000,
        ].map(formatFigure),
      ]),
    ],
  );
  printTable('The gate meanwhile', [
    ['peak MiB', 'cores', 'longest event-loop delay ms', 'with workstations', 'records lost'],
    [getPeakMemory(gate.daemon.pid!), cores, stallMs!, workstationStallMs, lostCount].map(formatFigure),
  ]);
  await pool.close();
  await gate.stop();
}
