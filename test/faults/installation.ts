// A gate as users run it: compiled, in a process of its own, on a directory that outlives it.

import { execFileSync, spawnSync } from 'node:child_process';
import { appendFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, expect, onTestFinished } from 'vitest';
import { formatIp } from '../../src/model/address.ts';
import { formatIsoTime, HOUR_MS, SECOND_MS } from '../../src/util/time.ts';
import { startDaemon } from '../support/daemon.ts';
import { buildBruteForceFlows, office } from '../support/gate.ts';
import { waitUntilPasses } from '../support/wait.ts';

const PROJECT = fileURLToPath(new URL('../..', import.meta.url));
let buildDirectory: string | undefined;
afterAll(() => buildDirectory && rmSync(buildDirectory, { recursive: true }));

/** A loader would add to each start, and to the memory that is measured. */
export function getCompiledCommand() {
  if (!buildDirectory) {
    mkdirSync(join(PROJECT, '.cache'), { recursive: true });
    buildDirectory = mkdtempSync(join(PROJECT, '.cache/built-'));
    execFileSync('npx', ['tsc', '--noCheck', '--declaration', 'false', '--outDir', buildDirectory], {
      cwd: PROJECT,
    });
  }
  return [process.execPath, join(buildDirectory, 'src/cli/main.js')];
}

export const formatPmacctRecord = (flow) =>
  JSON.stringify({
    peer_ip_src: flow.exporter,
    ip_src: formatIp(flow.src),
    ip_dst: formatIp(flow.dst),
    port_src: flow.srcPort,
    port_dst: flow.dstPort,
    ip_proto: String(flow.protocol),
    tcp_flags: String(flow.flags ?? 0),
    timestamp_start: formatIsoTime(flow.start),
    timestamp_end: formatIsoTime(flow.end),
    packets: flow.packets,
    bytes: flow.bytes,
  });

export const buildBackgroundFlows = () => office.generateFlows(Date.now() - 14 * HOUR_MS, Date.now());
export const buildAttackFlows = (address) => buildBruteForceFlows(address, Date.now() - SECOND_MS);

/** The least capable firewall: no expiry and no owners. It logs each command, even a repeated one. */
const FIREWALL_MODULE = `
import { appendFileSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
const rules = () => {
  const held = new Set();
  for (const line of readFileSync('commands', 'utf8').split('\\n').filter(Boolean)) {
    const [command, address] = line.split(' ');
    held[command](address);
  }
  return [...held];
};
const execute = async (command, targets) => {
  for (const { address } of targets) {
    appendFileSync('commands', [command, address, Date.now()].join(' ') + '\\n');
    await setTimeout(10);
  }
  return [];
};
export default ({ name }) => ({
  name,
  endpoints: [],
  abilities: { action: 'block', targets: ['address'], families: [4, 6], direction: 'both', expires: false, cutsConnections: false },
  apply: (entries) => execute('add', entries.map(({ target }) => target)),
  remove: (targets) => execute('delete', targets),
  list: async () => rules().map((address) => ({ target: { kind: 'address', address }, state: 'active', until: null, ours: null })),
  probe: async () => 'a file',
});`;

export const FILE_SOURCE = { type: 'files', paths: ['flows.jsonl'], poll: '50ms' };

export class Installation {
  directory = mkdtempSync(join(tmpdir(), 'faults-'));
  daemon;
  url = '';
  #tokens = {};

  constructor({ config = {}, policy = {}, flows = buildBackgroundFlows() } = {}) {
    onTestFinished(async () => {
      await this.daemon?.stop();
      rmSync(this.directory, { recursive: true, force: true });
    });
    const connectors = [{ type: 'module', name: 'edge', path: 'firewall.mjs' }];
    const defaults = {
      data: 'data',
      listen: '127.0.0.1:0',
      policy: 'policy.yaml',
      sources: [FILE_SOURCE],
      connectors,
    };
    this.writeFile('sensorgate.yaml', JSON.stringify({ ...defaults, ...config }));
    this.writeFile('policy.yaml', JSON.stringify({ learn: '2h', ...policy }));
    this.writeFile('firewall.mjs', FIREWALL_MODULE);
    this.writeFile('commands', '');
    this.appendFlows(flows);
  }

  getPath = (name) => join(this.directory, name);
  writeFile = (name, text) => writeFileSync(this.getPath(name), text);
  appendFlows = (flows) =>
    appendFileSync(
      this.getPath('flows.jsonl'),
      flows.map((flow) => `${formatPmacctRecord(flow)}\n`).join(''),
    );

  /** `wrapper` is a command that runs the gate, such as one that enters a namespace. */
  launch(wrapper = []) {
    this.daemon = startDaemon([...wrapper, ...getCompiledCommand(), 'serve'], { cwd: this.directory });
  }

  async start(wrapper = [], data = this.getPath('data')) {
    this.launch(wrapper);
    [, this.url] = await this.daemon.printed(/"url":"([^"]+)".*the gate is running/);
    for (const role of ['agent', 'reviewer', 'admin'])
      this.#tokens[role] ??= readFileSync(join(data, 'tokens', role), 'utf8').trim();
  }

  /** Runs a command to its end. */
  runCommand(...args) {
    const [node, ...main] = getCompiledCommand();
    return spawnSync(node, [...main, ...args], { cwd: this.directory, encoding: 'utf8', timeout: 50_000 });
  }

  request(path, body, role = body ? 'agent' : 'reviewer') {
    return fetch(this.url + path, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${this.#tokens[role] ?? role}`, 'content-type': 'application/json' },
      body: typeof body === 'object' ? JSON.stringify(body) : body,
    });
  }

  call = async (...request) => (await this.request(...request)).json();
  propose = (target, fields = {}, wait = '1ms') =>
    this.call(`/v1/proposals?wait=${wait}`, { action: 'block', target, ...fields });
  waitUntilReady = () =>
    waitUntilPasses(async () =>
      expect(await this.call('/readyz')).toEqual({ ready: true, problems: [] }),
    ).catch((error) => expect.fail(`${error}\n${this.daemon.output().slice(-3000)}`));
  waitUntilUnready = (cause) =>
    waitUntilPasses(async () => expect((await this.call('/readyz')).problems.join()).toMatch(cause));

  async getMetric(name) {
    const lines = (await (await this.request('/metrics')).text()).split('\n');
    const line = lines.find((text) => text.startsWith(`sensorgate_${name} `));
    return Number(line?.split(' ').at(-1) ?? 0);
  }

  /** A new attack, through to the firewall. The wait outlasts the minute of fault that a lost datagram causes. */
  async block(address, fields = {}) {
    this.appendFlows(buildAttackFlows(address));
    const status = await this.propose(address, fields, '90s');
    expect(status, status.summary).toMatchObject({ done: true });
    return status;
  }

  /** The block is shortened only once it is enforced, so that it cannot expire first on a loaded machine. */
  async blockBriefly(address, ttl) {
    const { containment } = await this.block(address);
    const path = `/v1/containments/${containment.containmentId}/duration`;
    expect((await this.request(path, { ttl }, 'reviewer')).status).toBe(200);
  }

  /** Every command that the firewall has received. */
  listCommands() {
    const lines = readFileSync(this.getPath('commands'), 'utf8').split('\n').filter(Boolean);
    return lines
      .map((line) => line.split(' '))
      .map(([command, address, at]) => ({ command, address, at: Number(at) }));
  }

  blocks = (address) =>
    this.listCommands().findLast((command) => command.address === address)?.command === 'add';
}

export const getReasonMessage = (status, code) =>
  status.reasons.find((reason) => reason.code === code)?.message;
