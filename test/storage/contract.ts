// What every store must do. `open(now)` gives `{ store, add(records), compact() }` on a clock that shows `now`.
import { expect, it } from 'vitest';
import { loadConnections } from '../../src/evidence/load.ts';
import { parseIp, parsePrefix } from '../../src/model/address.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../../src/util/time.ts';
import { buildConnection } from '../support/traffic.ts';
import { RandomRecords } from './random-records.ts';
import { createReferenceStore, expectSameAnswers, STORE_POLICY } from './support.ts';

// A database may expire rows by its own clock, so the tests stay near it.
const TODAY = floorTo(Date.now(), DAY_MS);
const NOW = TODAY + 30 * MINUTE_MS;
const WINDOW_START = TODAY - 5 * HOUR_MS;
const [CLIENT, SERVER] = ['10.0.0.7', '198.51.100.9'];

/** It ends at `end`. */
const buildCall = (end, fields = {}, client = CLIENT, server = SERVER) =>
  buildConnection(client, server, 443, end - 100, 'call', { exporter: 'edge', ...fields });

const readConnections = async (store, address) => {
  const query = { target: parsePrefix(address), from: WINDOW_START, to: NOW };
  return (await loadConnections(store, query, STORE_POLICY.network)).connections;
};

const readBaseline = (store, address, role, query = {}) =>
  store.readBaseline({
    target: parsePrefix(address),
    role,
    from: TODAY - 35 * DAY_MS,
    to: WINDOW_START,
    limit: 100,
    ...query,
  });

const buildLookup = (time, name, answers) => ({
  kind: 'dns',
  sensor: 'edge',
  time,
  protocol: 17,
  client: parseIp(CLIENT),
  clientPort: 40_000,
  server: parseIp('10.0.0.53'),
  port: 53,
  name,
  aliases: [],
  answers: answers.map(parseIp),
});

export function describeStoreContract(open) {
  it('knows nothing at first', async () => {
    const { store, add } = await open(NOW);
    await add([]);
    expect(await readConnections(store, CLIENT)).toEqual([]);
    expect(await readBaseline(store, CLIENT, 'client')).toEqual({ rows: [], truncated: false });
    expect(await store.readCoverage(NOW)).toEqual({ exporters: [], gaps: [] });
  });

  it.each([
    ['IPv4', '10.255.0.1', '203.0.113.255', 'edge'],
    ['IPv6', 'fd00::d800:1', '2001:db8:ffff::dc00', ''],
    ['0.0.0.0/8', '10.0.0.1', '0.1.2.3', `'); DROP TABLE segments; -- \\ ü\n${'x'.repeat(200)}`],
  ])('returns what it was given, from either end: %s', async (_, client, server, exporter) => {
    const { store, add, compact } = await open(NOW);
    const fields = { exporter, clientPort: 65_535, bytes: 2 ** 40 };
    await add(
      [NOW - 4 * DAY_MS, NOW - DAY_MS, NOW - 1].flatMap((end) => buildCall(end, fields, client, server)),
    );
    await compact();
    const expected = {
      client: parseIp(client),
      server: parseIp(server),
      port: 443,
      clientBytes: 2 ** 40,
      exporters: [exporter],
    };
    for (const [address, role] of [
      [client, 'client'],
      [server, 'server'],
    ]) {
      expect(await readConnections(store, address)).toMatchObject([
        { ...expected, clientPort: 65_535, start: NOW - 101, end: NOW - 1, directionKnown: true },
      ]);
      expect((await readBaseline(store, address, role)).rows).toMatchObject(
        [4, 1].map((age) => ({
          ...expected,
          state: 'established',
          day: TODAY - age * DAY_MS,
          hours: 1,
          connections: 1,
        })),
      );
    }
    const { exporters } = await store.readCoverage(NOW, { target: expected.client });
    expect(exporters).toMatchObject([{ exporter, kind: 'flow', seesTarget: true }]);
  });

  it('keeps to the bounds of a query, compacted or not', async () => {
    const { store, add, compact } = await open(NOW);
    await add([WINDOW_START - 1, WINDOW_START, NOW, NOW + 1].flatMap((end) => buildCall(end)));
    for (const step of [async () => {}, compact]) {
      await step();
      expect((await readConnections(store, CLIENT)).map(({ end }) => end)).toEqual([WINDOW_START, NOW]);
      expect((await readBaseline(store, CLIENT, 'client')).rows).toMatchObject([{ hours: 2 ** 18 }]);
      expect((await readBaseline(store, CLIENT, 'client', { to: TODAY })).rows).toMatchObject([
        { hours: 2 ** 18 + 2 ** 19 },
      ]);
    }
  });

  it('stitches a direction that arrives after its hour was compacted, and counts a repeat once', async () => {
    const { store, add, compact } = await open(NOW);
    const [request, reply] = buildCall(NOW - 9 * HOUR_MS);
    await add([request]);
    await compact();
    await add([reply, request, ...buildCall(NOW - 9 * HOUR_MS)]);
    for (const step of [async () => {}, compact]) {
      await step();
      expect((await readBaseline(store, SERVER, 'server')).rows).toMatchObject([
        // 1,400 and 900 bytes, rounded up.
        { state: 'established', connections: 2, clientBytes: 1408, serverBytes: 904 },
      ]);
    }
  });

  it('returns the first whole services that fit the limit', async () => {
    const { store, add, compact } = await open(NOW);
    const clients = ['10.0.0.9', '10.0.0.8', '10.0.0.7'];
    await add(
      clients.flatMap((client) => [1, 2].flatMap((age) => buildCall(NOW - age * DAY_MS, {}, client))),
    );
    await compact();
    const { rows, truncated } = await readBaseline(store, SERVER, 'server', { limit: 5 });
    expect(truncated).toBe(true);
    expect(rows.map(({ client }) => client)).toEqual([2, 2, 1, 1].map((index) => parseIp(clients[index])));
  });

  it('answers the same while it compacts', async () => {
    const { store, add, compact } = await open(NOW);
    await add(Array.from({ length: 20 }, (_, index) => buildCall(NOW - index * 2 * HOUR_MS)).flat());
    const expected = await readBaseline(store, CLIENT, 'client');
    let isDone = false;
    const compacting = compact().finally(() => (isDone = true));
    do {
      expect(await readBaseline(store, CLIENT, 'client')).toEqual(expected);
      await new Promise(setImmediate);
    } while (!isDone);
    await compacting;
  });

  it('finds the latest events of a kind, and names by server or by domain', async () => {
    const { store, add, compact } = await open(NOW);
    const lookups = ['a.example', 'b.a.example', 'ba.example'].map((name, index) =>
      buildLookup(NOW - index, name, [SERVER]),
    );
    await add([...lookups, buildLookup(NOW - 3, 'a.example', [SERVER])]);
    await compact();
    const page = await store.readEvents({
      target: parsePrefix(CLIENT),
      kinds: ['dns'],
      from: WINDOW_START,
      to: NOW,
      limit: 1,
    });
    expect(page).toEqual({ events: [lookups[0]], completeSince: { dns: NOW } });

    const readNames = (query, limit = 10) => store.readNames({ ...query, from: TODAY, to: NOW, limit });
    const { rows } = await readNames({ domain: 'a.example' });
    expect(rows.map(({ name, firstSeenAt }) => [name, NOW - firstSeenAt]).sort()).toEqual([
      ['a.example', 3],
      ['b.a.example', 1],
    ]);
    expect(await readNames({ server: parseIp(SERVER) }, 2)).toMatchObject({
      rows: { length: 2 },
      truncated: true,
    });
  });

  it('tells when a subnet came into view, whatever the order of its records', async () => {
    const { store, add } = await open(NOW);
    const [late, idle] = ['10.7.0.1', '10.8.0.1'];
    await add(
      Array.from({ length: 60 }, (_, index) => buildCall(NOW - 9 * HOUR_MS + 4 * index * MINUTE_MS)).flat(),
    );
    await add(buildCall(NOW - 6 * HOUR_MS, {}, late));
    await add([late, idle].flatMap((server) => buildCall(NOW - 7 * HOUR_MS, {}, CLIENT, server)));
    const peers = [CLIENT, late, idle].map(parseIp);
    const readExporter = async (now, filter) => (await store.readCoverage(now, filter)).exporters[0];
    expect((await readExporter(NOW, { peers })).arrivals).toEqual([[parseIp('10.7.0.0'), NOW - 7 * HOUR_MS]]);
    expect((await readExporter(NOW - 6.5 * HOUR_MS, { peers })).arrivals).toEqual([]);
    expect((await readExporter(NOW - 8 * HOUR_MS, { target: parseIp(late) })).seesTarget).toBe(false);
  });

  it('answers random queries as the reference does', { timeout: 240_000 }, async () => {
    const { store, add, compact } = await open(NOW);
    const random = new RandomRecords(100, NOW);
    const records = random.shuffle(random.buildRecords(60, 200));
    const reference = createReferenceStore(records);
    while (records.length > 0) {
      await add(records.splice(0, 400));
      await compact();
    }
    for (let round = 0; round < 5; round++) await expectSameAnswers(store, reference, random.buildQueries());
  });
}
