// Runs the built CLI as a child process.
import { ok } from 'node:assert';
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DAEMON_ENV, freePorts, startDaemon } from '../test/support/daemon.ts';
import { getExitedChildrenCpuSeconds, PROFILER_FLAGS, type Timing, waitUntil } from './measure.ts';
import { createTempDirectory, writeTempFile } from './temp-files.ts';

export const CLI_PATH = fileURLToPath(new URL('../src/cli/main.js', import.meta.url));

const POLICY = { exportWait: 0, learn: 0, budgets: { block: { agent: 10_000, total: 10_000 } } };

/** Runs one command, timed from process start to exit. */
export function runCommand(...args: string[]): Timing & { stdout: string; stderr: string } {
  const [start, cpuSecondsBefore] = [performance.now(), getExitedChildrenCpuSeconds()];
  const { status, stdout, stderr } = spawnSync(process.execPath, [...PROFILER_FLAGS, CLI_PATH, ...args], {
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
  });
  ok(status === 0 || (args[0] === 'doctor' && status === 1), stderr);
  const seconds = (performance.now() - start) / 1000;
  return { seconds, cpuSeconds: getExitedChildrenCpuSeconds() - cpuSecondsBefore, stdout, stderr };
}

/** The sum of one metric's samples in Prometheus text. */
export const sumMetric = (text: string, name: RegExp): number =>
  text
    .split('\n')
    .filter((line) => name.test(line) && !line.startsWith('#'))
    .reduce((total, line) => total + Number(line.split(' ').at(-1)), 0);

interface GateOptions {
  data?: string;
  /** Its source reads this file. Without one, it listens for UDP. */
  file?: string;
  /** It follows this file beside its source of flows. */
  eventFile?: string;
  policy?: object;
  /** More environment variables. */
  env?: Record<string, string>;
}

/** Starts `sensorgate serve`. Request limits and, by default, the export wait and the learning period are disabled. */
export async function startGate({
  data = createTempDirectory(),
  file = '',
  eventFile,
  policy,
  env,
}: GateOptions = {}) {
  const [port] = await freePorts(1);
  const config = {
    data,
    listen: '127.0.0.1:0',
    policy: writeTempFile('policy.yaml', JSON.stringify({ ...POLICY, ...policy })),
    api: { requestsPerMinute: 1e9 },
    gate: { agentMegabytesPerDay: 1e6 },
    sources: [
      file
        ? { type: 'files', paths: [file] }
        : { type: 'udp', listen: `127.0.0.1:${port}`, exporters: ['127.0.0.1'] },
      ...(eventFile ? [{ type: 'files', paths: [eventFile] }] : []),
    ],
  };
  const configFile = writeTempFile('sensorgate.yaml', JSON.stringify(config));
  rmSync(join(data, 'url'), { force: true });
  const daemon = startDaemon(
    [process.execPath, ...PROFILER_FLAGS, CLI_PATH, 'serve', '--config', configFile],
    { env: { ...DAEMON_ENV, ...env } },
  );
  const readDataFile = (name: string) => readFileSync(join(data, name), 'utf8').trim();
  await waitUntil(() => existsSync(join(data, 'url')) && readDataFile('url') !== '', daemon.output);
  const url = readDataFile('url');
  const getAuthHeaders = (role: string) => ({ authorization: `Bearer ${readDataFile(`tokens/${role}`)}` });
  const get = async (path: string) => {
    const response = await fetch(url + path, { headers: getAuthHeaders('admin') });
    ok(response.ok, `${path} returned HTTP ${response.status}`);
    return response.text();
  };
  return {
    daemon,
    url,
    port: port as number,
    getAuthHeaders,
    get,
    getAcceptedCount: async () => sumMetric(await get('/metrics'), /^sensorgate_flows_total/),
    /** The event loop's longest delay since the metrics were last read. */
    readStallMs: async () => 1000 * sumMetric(await get('/metrics'), /^nodejs_eventloop_lag_max_seconds/),
    stop: () => daemon.stop('SIGTERM'),
  };
}

export type RunningGate = Awaited<ReturnType<typeof startGate>>;
