import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { afterAll } from 'vitest';
import { shiftToEndAt } from '../../../src/evaluation/simulation/network/attacks.ts';
import { buildBurst } from '../../../src/evaluation/simulation/network/bursts.ts';
import { buildFlows } from '../../../src/evaluation/simulation/network/conversation.ts';
import { toIp } from '../../../src/evaluation/simulation/network/hosts.ts';
import { Random } from '../../../src/evaluation/simulation/network/random.ts';
import {
  buildExchangeProfile,
  SSH_LOGIN,
} from '../../../src/evaluation/simulation/network/traffic-profiles.ts';
import { Gate } from '../../../src/gate/gate.ts';
import { loadPolicy } from '../../../src/policy/load.ts';
import { EmbeddedStore } from '../../../src/storage/embedded/store.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../../src/util/time.ts';
import { Device, KINDS } from './device.ts';
import { Disk } from './disk.ts';
import { BUDGET, Model } from './model.ts';

const START = Date.parse('2026-12-02T12:00:00Z');
const BASTION = '10.0.0.22';
export const GATEWAY = '10.0.0.5';

const limits = { agent: BUDGET - 1, total: BUDGET };
const policy = await loadPolicy({
  overrides: { learn: '6h', profile: 'flows-only', budgets: { block: limits, isolate: limits } },
});
const buildConnections = (client, server, port, timing, profile) =>
  buildBurst(
    new Random(timing.startTime),
    { client: toIp(client), server: toIp(server), port },
    timing,
    () => profile,
  );
const everyHalfHour = { startTime: START - DAY_MS, count: 150, intervalMs: 30 * MINUTE_MS };
const BACKGROUND_FLOWS = buildFlows([
  ...buildConnections('10.0.0.9', GATEWAY, 443, everyHalfHour, buildExchangeProfile(300, 900)),
  ...buildConnections('10.0.0.10', BASTION, 443, everyHalfHour, buildExchangeProfile(300, 900)),
]);
const disk = new Disk();

/** With no threads and no time slices, so that a schedule is the same each time. */
const openStore = (directory, now) =>
  new EmbeddedStore({ directory, getPolicy: () => policy, now, cacheBytes: 2 ** 22, timeSliceMs: Infinity });

const temporaryRoot = mkdtempSync(join(tmpdir(), 'schedules-'));
const backgroundDirectory = join(temporaryRoot, 'background');
const backgroundStore = openStore(backgroundDirectory, () => START + 3 * DAY_MS);
for (const flow of BACKGROUND_FLOWS) backgroundStore.sink.flow(flow);
await backgroundStore.commit();
await backgroundStore.maintain({ isImmediate: true });
await backgroundStore.close();
afterAll(() => rmSync(temporaryRoot, { recursive: true }));

/** Gates, their ledger, devices and sensors, on a clock that moves only when told. */
export class World {
  /** The wall clock, which can jump, and the time that has really passed. */
  now = START;
  elapsed = 0;
  disk = disk;
  model = new Model(this);
  devices = Object.keys(KINDS).map((name) => new Device(name, this));
  /** By name: the running processes. */
  processes = new Map();
  /** `source` or `store`. */
  evidenceFault = null;
  #directory = mkdtempSync(join(temporaryRoot, 'evidence-'));
  #store;
  #timers = [];

  constructor() {
    cpSync(backgroundDirectory, this.#directory, { recursive: true });
    this.#store = openStore(this.#directory, () => this.now);
    disk.reset();
    let seen = 0;
    disk.onCommit = () => {
      for (const event of disk.query('select * from events where seq > ? order by seq', [seen])) {
        seen = event.seq;
        this.model.onEventCommitted({ ...event, data: JSON.parse(event.data) });
      }
    };
  }

  /** Starts a gate, unless the ledger keeps it from starting. It crashes when `remainingActions` reaches 0. */
  async start(name) {
    if (this.#store.getStats().accepted > 0) await this.#reopenStore();
    const processState = {
      remainingActions: Infinity,
      countAction: () => {
        if (processState.remainingActions-- > 0) return;
        if (this.processes.get(name)?.processState === processState) this.kill(name);
        throw new Error('killed');
      },
    };
    const store = new Proxy(
      {},
      {
        get: (_, method) =>
          this.#store[method] &&
          ((...query) =>
            this.evidenceFault === 'store' && !['readCoverage', 'watchRecords'].includes(method)
              ? Promise.reject(new Error('a bad sector'))
              : this.#store[method](...query)),
      },
    );
    try {
      const gate = await Gate.open({
        name,
        store,
        policy,
        ledger: await disk.connect(processState),
        routes: this.devices.map((device) => ({ connector: device.connector(processState) })),
        now: () => this.now,
        getFaults: () => (this.evidenceFault === 'source' ? ['the broker is down'] : []),
      });
      this.processes.set(name, { gate, processState });
    } catch (error) {
      if (!/disk is full|is away|broke during/.test(error.message)) throw error;
    }
  }

  async #reopenStore() {
    await this.#store.commit();
    await this.#store.maintain({ isImmediate: true });
    await this.#store.close();
    this.#store = openStore(this.#directory, () => this.now);
  }

  async [Symbol.asyncDispose]() {
    await this.#store.close();
    rmSync(this.#directory, { recursive: true });
  }

  kill(name) {
    this.processes.get(name).processState.remainingActions = 0;
    this.processes.delete(name);
    this.model.startRecoveryPeriod();
  }

  attack(client) {
    const end = this.now - SECOND_MS;
    const guesses = buildConnections(
      client,
      BASTION,
      22,
      { startTime: this.elapsed, count: 30, intervalMs: SECOND_MS },
      SSH_LOGIN,
    );
    for (const flow of buildFlows(shiftToEndAt(end, guesses))) this.#store.sink.flow(flow);
    if (client !== GATEWAY) this.model.truth.attacks.push({ client, end });
  }

  sleep(delay) {
    return new Promise((resolve) => this.#timers.push({ at: this.elapsed + delay, resolve }));
  }

  /** Resolves once nothing more can happen without time passing. */
  async waitUntilIdle() {
    for (let idle = 0; idle < 2;) {
      const before = disk.statements;
      await setImmediate();
      idle = disk.statements === before ? idle + 1 : 0;
    }
  }

  /** Time passes in one stride, or in short ones while a device is busy with a change. */
  async advanceTime(duration) {
    let remainingMs = duration;
    do {
      const stepMs = this.#timers.length > 0 ? Math.min(remainingMs, 30 * SECOND_MS) : remainingMs;
      remainingMs -= stepMs;
      this.elapsed += stepMs;
      this.now += stepMs;
      await this.#tick();
    } while (remainingMs > 0);
  }

  async #tick() {
    const { model, devices, processes } = this;
    model.updateGrants();
    if (processes.size === 0 || disk.fault === 'away' || disk.losesCommitResponse)
      model.startRecoveryPeriod();
    model.startRecoveryPeriod(
      devices.filter(({ fault, nextChangeFault }) => fault || nextChangeFault || this.#timers.length > 0),
    );
    for (const { gate } of processes.values()) {
      // One beat of a running gate, in which nothing waits for anything else.
      gate.start();
      clearInterval(gate.timer);
    }
    for (const timer of this.#timers) if (timer.at <= this.elapsed) timer.resolve();
    this.#timers = this.#timers.filter(({ at }) => at > this.elapsed);
    await this.waitUntilIdle();
    model.compare();
  }

  /** Ends every fault. */
  async clearFaults() {
    Object.assign(disk, { fault: null, losesCommitResponse: false });
    this.setEvidenceFault(null);
    for (const device of this.devices) Object.assign(device, { fault: null, nextChangeFault: null });
    for (const { processState } of this.processes.values()) processState.remainingActions = Infinity;
    if (this.processes.size === 0) await this.start('a');
  }

  setEvidenceFault(evidenceFault) {
    this.evidenceFault = evidenceFault;
    this.model.truth.blind = evidenceFault !== null;
  }

  /** Past every end, and past all that a clock which ran ahead may have written. */
  advancePastAllExpiries() {
    const ends = [...this.model.grants.values()].flatMap(({ ends }) => ends);
    return this.advanceTime(Math.max(this.now, ...ends) - this.now + 2 * HOUR_MS);
  }
}
