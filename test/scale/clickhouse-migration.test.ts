import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect, it, vi } from 'vitest';
import { listActiveHours, roundUpBytes } from '../../src/evidence/baseline.ts';
import { judge } from '../../src/gate/proposals/judge.ts';
import { formatIp, parseIp, parsePrefix } from '../../src/model/address.ts';
import { loadPolicy } from '../../src/policy/load.ts';
import { createJsonInsert } from '../../src/storage/clickhouse/database.ts';
import { migrateSchema } from '../../src/storage/clickhouse/migration/migrate.ts';
import { maxBy } from '../../src/util/collections.ts';
import { DAY_MS, floorTo } from '../../src/util/time.ts';
import { normalizePage } from '../storage/support.ts';
import { CLICKHOUSE_NEEDS, CLICKHOUSE_PASSWORD } from '../support/clickhouse.ts';
import { needs } from '../support/needs.ts';
import { getReasonCodes } from '../support/offline.ts';
import { createClickHouseFixture, openDatabase, useClickHouse } from './support.ts';
import { loadVersion1, VERSION_1_FACTS } from './version-1.ts';

const { now, windowStart, ...facts } = VERSION_1_FACTS;
// Version 0.1.0 approved on flows alone.
const policy = await loadPolicy({ overrides: { ...facts.policy, profile: 'flows-only' } });
const BASELINE_PERIOD = { from: floorTo(now - 35 * DAY_MS, DAY_MS), to: windowStart, limit: 10_000 };

/** For each service and day, the active hours and the busiest hour's counts, however the rows divide them. */
function summarizeRows(rows) {
  const byService = Map.groupBy(
    rows,
    ({ client, server, protocol, port, day }) =>
      `${client} ${server} ${protocol} ${port} ${floorTo(day, DAY_MS)}`,
  );
  const summarize = (own) => ({
    hours: [...new Set(own.flatMap(listActiveHours))].sort(),
    connections: maxBy(own, (row) => row.connections),
    // Hours that still have their uniflows are aggregated anew, which rounds these.
    bytes: ['clientBytes', 'serverBytes'].map((key) => roundUpBytes(maxBy(own, (row) => row[key]))),
  });
  return Object.fromEntries(Array.from(byService, ([key, own]) => [key, summarize(own)]));
}

async function readEverything({ store }) {
  const pages = [];
  for (const target of ['0.0.0.0/0', '::/0'].map(parsePrefix)) {
    pages.push(await store.readFlows({ target, from: now - 2 * DAY_MS, to: now }));
    for (const role of ['client', 'server'])
      pages.push(await store.readBaseline({ target, role, ...BASELINE_PERIOD }));
  }
  return [...pages.map(normalizePage), await store.readCoverage(now, { target: parseIp('10.0.1.9') })];
}

needs(...CLICKHOUSE_NEEDS)('the ClickHouse tables of version 0.1.0', () => {
  const getServer = useClickHouse();

  async function createVersion1Fixture() {
    const fixture = await createClickHouseFixture(getServer(), now, { policy });
    await loadVersion1(fixture);
    const migrator = await openDatabase(fixture.settings, 'migrator');
    const defaults = { database: migrator, network: policy.network, now: () => now, onProgress() {} };
    return { ...fixture, migrator, migrate: (options) => migrateSchema({ ...defaults, ...options }) };
  }

  /** What an uninterrupted migration gives. The first test sets it. */
  let expectedPages;

  it('migrate whole, with progress, and give the verdicts that they gave', async () => {
    const fixture = await createVersion1Fixture();
    const { store, runSql } = fixture;
    const { writer, compact } = await fixture.createWorker();
    for (const attempt of [store.readCoverage(now), writer.commit()].map((each) => each.catch(String)))
      expect(await attempt).toContain('have version 1, until `sensorgate ingest` has migrated them');

    const ratios = [];
    await fixture.migrate({ onProgress: (ratio) => ratios.push(ratio) });
    expect([ratios[0], ratios.at(-1), ratios]).toEqual([0, 1, ratios.toSorted((a, b) => a - b)]);
    expect(ratios.length).toBeGreaterThan(10);
    expectedPages = await readEverything(fixture);
    await compact();
    expect(await readEverything(fixture)).toEqual(expectedPages);

    for (const [client, { history, historyLostAt, uniflowCount }] of Object.entries(facts.clients)) {
      const target = parsePrefix(client);
      const { rows, truncated } = await store.readBaseline({ target, role: 'client', ...BASELINE_PERIOD });
      expect(
        summarizeRows(
          rows.map((row) => ({ ...row, client: formatIp(row.client), server: formatIp(row.server) })),
        ),
      ).toMatchObject(summarizeRows(history.map((row) => ({ ...row, day: row.from }))));
      expect(new Set(rows.map(({ state }) => state)), client).toEqual(new Set(['established']));
      expect(truncated, client).toBe(historyLostAt !== null);
      expect((await store.readFlows({ target, from: windowStart, to: now })).uniflows.length).toBe(
        uniflowCount,
      );
    }
    const branch = await store.readBaseline({
      target: parsePrefix('fd00:1::5'),
      role: 'client',
      ...BASELINE_PERIOD,
    });
    expect(branch.rows.map(({ exporters }) => exporters)).toEqual(Array(11).fill(['branch-1']));
    expect(expectedPages.at(-1)).toMatchObject({ exporters: facts.coverage, gaps: [] });

    for (const [target, outline] of Object.entries(facts.verdicts)) {
      const { verdict } = await judge({ action: 'block', target }, { store, policy, now });
      expect([verdict.verdict, ...getReasonCodes(verdict)].join(' '), target).toBe(outline);
    }
    await writer.commit();
    for (const [key, checkpoint] of Object.entries(facts.checkpoints))
      expect(writer.getCheckpoint(key)).toBe(checkpoint);
    const leftovers = `SELECT name FROM system.tables WHERE database = currentDatabase()
      AND (name LIKE 'v1%' OR name IN ('legs', 'readers'))`;
    expect(await runSql(leftovers)).toEqual([]);
  }, 180_000);

  it('give the same evidence after kills, lost acknowledgements, and two workers at once', async () => {
    const fixture = await createVersion1Fixture();
    const limits = { uniflowRows: 150, historyBytes: 6000 };
    const script = `
      import { createNetwork } from './src/evidence/network.ts';
      import { Database } from './src/storage/clickhouse/database.ts';
      import { migrateSchema } from './src/storage/clickhouse/migration/migrate.ts';
      const { settings, password, sites, now, limits } = JSON.parse(process.argv[1]);
      const database = await Database.open(settings, 'migrator', () => password);
      const insert = database.insert.bind(database);
      database.insert = async (rows) => {
        await insert(rows);
        if (rows.table === 'uniflows' && rows.chunks.length > 0) process.kill(process.pid, 'SIGKILL');
      };
      await migrateSchema({ database, network: createNetwork([], sites), now: () => now, limits, onProgress() {} });`;
    const input = { ...facts.policy, settings: fixture.settings, password: CLICKHOUSE_PASSWORD, now, limits };
    const child = spawn(process.execPath, ['--input-type=module', '-e', script, JSON.stringify(input)]);
    const [stderr, [, signal]] = await Promise.all([text(child.stderr), once(child, 'exit')]);
    expect(signal, stderr).toBe('SIGKILL');
    await expect(fixture.store.readCoverage(now)).rejects.toThrow('have version 1');
    // A worker of version 0.1.0 that is still running can no longer store anything.
    await expect(fixture.migrator.insert(createJsonInsert('positions', [{ key: 'a' }]))).rejects.toThrow(
      /does not exist/,
    );

    const controller = new AbortController();
    const onProgress = (ratio) => ratio > 0.5 && controller.abort(new Error('stopped'));
    const other = await openDatabase(fixture.settings, 'migrator');
    const results = await Promise.allSettled(
      [fixture.migrator, other].map((database) =>
        fixture.migrate({ database, limits, onProgress, signal: controller.signal }),
      ),
    );
    expect(results.map(({ reason }) => reason.message)).toEqual(['stopped', 'stopped']);

    const execute = fixture.migrator.execute.bind(fixture.migrator);
    for (const statement of ['INSERT INTO checkpoints', 'DROP TABLE']) {
      vi.spyOn(fixture.migrator, 'execute').mockImplementation(async (tables, sql) => {
        await execute(tables, sql);
        if (sql.startsWith(statement)) throw new Error('connection reset');
      });
      const ratios = [];
      await expect(fixture.migrate({ limits, onProgress: (ratio) => ratios.push(ratio) })).rejects.toThrow(
        'reset',
      );
      expect(ratios[1]).toBeGreaterThan(0.5);
    }
    await fixture.migrate({ database: other });
    expect(await readEverything(fixture)).toEqual(expectedPages);
  }, 180_000);
});
