import { cpSync, existsSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, it, onTestFinished } from 'vitest';
import { listNameRows, mergeNameRows } from '../../../src/evidence/event-index.ts';
import { splitFlow } from '../../../src/evidence/split-flow.ts';
import { parsePrefix } from '../../../src/model/address.ts';
import { copyEvidence } from '../../../src/storage/embedded/backup.ts';
import { EvidenceExport } from '../../../src/storage/embedded/export.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../../src/util/time.ts';
import { createTempDirectory } from '../../support/temp-files.ts';
import { buildConnection, buildSeries, NOON } from '../../support/traffic.ts';
import { waitUntilPasses } from '../../support/wait.ts';
import { RandomRecords } from '../random-records.ts';
import { createStoreFixture, deliver, STORE_POLICY, TINY_LIMITS, toSortedTexts } from '../support.ts';

const GATEWAY = '10.0.0.5';

const buildPayments = (count, intervalMs = SECOND_MS) =>
  buildSeries(count, intervalMs, NOON - SECOND_MS, (time, index) =>
    buildConnection(`10.0.1.${1 + (index % 5)}`, GATEWAY, 8443, time),
  );

const countUniflows = async (store) =>
  (await store.readFlows({ target: parsePrefix(GATEWAY), from: NOON - DAY_MS, to: NOON })).uniflows.length;

const listSegmentFiles = ({ directory }) =>
  readdirSync(join(directory, 'evidence.segments')).map((name) => join(directory, 'evidence.segments', name));

it('tells from its indexes alone when a target may have new records, even late ones', async () => {
  const { store } = createStoreFixture(NOON);
  deliver(store.sink, buildPayments(10));
  await store.commit();
  const mayHaveChanged = store.watchRecords(parsePrefix(GATEWAY));
  deliver(store.sink, buildConnection('10.0.1.1', '10.0.1.2', 443, NOON));
  expect([await mayHaveChanged(), await mayHaveChanged()]).toEqual([false, false]);
  deliver(store.sink, buildConnection('10.0.1.1', GATEWAY, 443, NOON - 3 * HOUR_MS));
  expect([await mayHaveChanged(), await mayHaveChanged()]).toEqual([true, true]);
});

it('gives a large page of the baseline again from its cache, until the hour gains a row', async () => {
  const { store } = createStoreFixture(NOON);
  const addClients = async (from, to) => {
    for (let host = from; host < to; host++)
      deliver(
        store.sink,
        buildConnection(`10.1.${host >> 8}.${host & 255}`, GATEWAY, 443, NOON - 2 * HOUR_MS),
      );
    await store.commit();
  };
  const query = {
    target: parsePrefix(GATEWAY),
    role: 'server',
    from: floorTo(NOON, DAY_MS),
    to: floorTo(NOON, HOUR_MS),
    limit: 5000,
  };
  const readRows = async () => (await store.readBaseline(query)).rows;
  await addClients(0, 1200);
  await store.maintain({ isImmediate: true });
  expect(await readRows()).toBe(await readRows());
  await addClients(1200, 1201);
  expect(await readRows()).toHaveLength(1201);
  await store.maintain({ isImmediate: true });
  expect(await readRows()).toHaveLength(1201);
});

it('has the records of its checkpoint, and no others, in a backup made at any moment', async () => {
  const flows = buildPayments(3000, 14 * SECOND_MS);
  const { store, directory } = createStoreFixture(NOON, {
    limits: { ...TINY_LIMITS, blockRows: 256 },
    useThreads: true,
  });
  const work = [];
  for (let start = 0; start < flows.length; start += 400) {
    deliver(store.sink, flows.slice(start, start + 400));
    store.sink.setCheckpoint('topic/0', String(start + 400));
    await work.at(-2);
    work.push(store.commit(), store.maintain({ isImmediate: true }));
    const copy = createTempDirectory();
    await copyEvidence(directory, copy, async () => {});
    const restored = createStoreFixture(NOON, { directory: copy }).store;
    expect(await countUniflows(restored)).toBe(Number(restored.sink.getCheckpoint('topic/0') ?? 0));
  }
  await Promise.all(work);
  expect(await countUniflows(store)).toBe(flows.length);
});

it('keeps the segments that a paused query still needs, and then deletes them', async () => {
  const fixture = createStoreFixture(NOON, {
    cacheBytes: 1,
    timeSliceMs: 0,
    limits: { ...TINY_LIMITS, inlineBytes: 0, sortBytes: 2 ** 24, maxFanIn: 8 },
  });
  for (let batch = 0; batch < 8; batch++) await fixture.add(buildPayments(1000));
  let isDone = false;
  const counting = countUniflows(fixture.store).finally(() => (isDone = true));
  await setImmediate();
  await fixture.compact();
  expect([isDone, listSegmentFiles(fixture).length]).toEqual([false, 9]);
  expect(await counting).toBe(16_000);
  await fixture.compact();
  expect(listSegmentFiles(fixture)).toHaveLength(1);
});

it('answers a short query before long ones that began earlier', async () => {
  const fixture = createStoreFixture(NOON, { timeSliceMs: Number.MIN_VALUE, limits: TINY_LIMITS });
  await fixture.add([
    ...buildPayments(1000),
    ...buildConnection('10.0.9.1', '10.0.9.2', 443, NOON - MINUTE_MS),
  ]);
  const finished = [];
  const read = async (address) => {
    await fixture.store.readFlows({ target: parsePrefix(address), from: NOON - DAY_MS, to: NOON });
    finished.push(address);
  };
  await Promise.all([...Array(5).fill(GATEWAY), '10.0.9.1'].map(read));
  expect(finished[0]).toBe('10.0.9.1');
});

it('counts what it drops, by cause', () => {
  const { store } = createStoreFixture(NOON);
  const buildFlowAt = (time) => buildConnection('10.0.0.1', GATEWAY, 80, time)[0];
  deliver(store.sink, [
    buildFlowAt(NOON + HOUR_MS),
    buildFlowAt(NOON - 40 * DAY_MS),
    { ...buildFlowAt(NOON), start: null, end: null },
    { ...buildFlowAt(NOON), start: NOON + DAY_MS },
    buildFlowAt(NOON),
  ]);
  store.sink.drop('lost-upstream', 'expired', 80);
  expect(store.getStats()).toMatchObject({
    accepted: 1,
    dropped: { 'impossible-time': 2, 'too-old': 1, 'no-time': 1, 'lost-upstream': 80 },
  });
});

it.each([-DAY_MS, 365 * DAY_MS])(
  'reports a clock that is off by %i ms until a record fits again',
  (errorMs) => {
    const fixture = createStoreFixture(NOON + errorMs);
    const deliverRecord = () => {
      deliver(fixture.store.sink, buildPayments(1));
      fixture.store.poll();
    };
    for (let poll = 0; poll < 240; poll++) deliverRecord();
    expect(fixture.store.getFault()).toContain("this machine's clock");
    fixture.now = NOON;
    deliverRecord();
    expect(fixture.store.getFault()).toBeNull();
  },
);

it('exports each record once, and the baseline rows that have no uniflows', async () => {
  const random = new RandomRecords(1, NOON);
  const records = random
    .buildRecords(40, 100)
    .filter((record) => (record.end ?? record.time) > NOON - 5 * HOUR_MS);
  const fixture = createStoreFixture(NOON - 4 * DAY_MS, { limits: TINY_LIMITS });
  await fixture.add(buildConnection('10.9.0.1', '10.9.0.2', 443, fixture.now - MINUTE_MS, 'call'));
  fixture.now = NOON;
  fixture.store.sink.setCheckpoint('topic/0', '7');
  await fixture.add([...records, ...buildPayments(8, HOUR_MS)]);
  await fixture.compact();
  await fixture.store.close();

  using evidence = new EvidenceExport(fixture.directory, STORE_POLICY.network);
  const [events, uniflows] = [records.filter(({ kind }) => kind), []];
  const addUniflow = (uniflow) => uniflows.push({ ...uniflow, bytes: Math.fround(uniflow.bytes) });
  for (const flow of records) if (!flow.kind) splitFlow(flow, { addUniflow });
  const exported = evidence
    .readUniflows()
    .filter(({ srcPort, dstPort }) => srcPort !== 8443 && dstPort !== 8443);
  expect(toSortedTexts(exported)).toEqual(toSortedTexts(uniflows));
  expect(toSortedTexts(evidence.readEvents())).toEqual(toSortedTexts(events));
  expect(toSortedTexts(mergeNameRows(evidence.readNameRows()))).toEqual(
    toSortedTexts(mergeNameRows(events.flatMap(listNameRows))),
  );
  expect([...evidence.readBaselineRows().filter(({ state }) => state !== 'forwarded')]).toMatchObject([
    { state: 'established', port: 443, clientBytes: 704 },
  ]);
  expect(evidence.readEvictions()).toMatchObject([{ records: 'flows', affectsBaseline: false }]);
  expect(evidence.readCheckpoints()).toEqual(new Map([['topic/0', '7']]));
});

describe('damage', () => {
  async function createClosedStore() {
    const fixture = createStoreFixture(NOON, { limits: { inlineBytes: 0 } });
    await fixture.add(buildPayments(5));
    await fixture.store.close();
    return fixture;
  }
  const runSql = (sql) => (fixture) => {
    using database = new DatabaseSync(join(fixture.directory, 'evidence.db'));
    database.exec(sql);
  };

  it.each([
    ['a newer format', runSql('PRAGMA user_version = 99'), /newer sensorgate/],
    ['a missing segment', (fixture) => rmSync(listSegmentFiles(fixture)[0]), /seg is missing.*left as it is/],
    [
      'a truncated segment',
      (fixture) => truncateSync(listSegmentFiles(fixture)[0], 9),
      /has 9 bytes.*left as it is/,
    ],
  ])('stops the start: %s', async (_, damage, message) => {
    const fixture = await createClosedStore();
    damage(fixture);
    await expect(fixture.restart()).rejects.toThrow(message);
  });

  it('never replaces a file that is not a database', () => {
    const directory = createTempDirectory();
    writeFileSync(join(directory, 'evidence.db'), 'junk'.repeat(2000));
    expect(() => createStoreFixture(NOON, { directory })).toThrow(/left as it is/);
    expect(readFileSync(join(directory, 'evidence.db'), 'utf8')).toBe('junk'.repeat(2000));
  });

  it('to any byte of a segment fails the query, and is a fault until it is repaired', async () => {
    const fixture = await createClosedStore();
    const [path] = listSegmentFiles(fixture);
    const intact = readFileSync(path);
    await fixture.restart({ cacheBytes: 1 });
    for (let offset = 0; offset < intact.length; offset++) {
      writeFileSync(path, intact.with(offset, intact[offset] ^ 0x10));
      await expect(countUniflows(fixture.store), `byte ${offset}`).rejects.toThrow(/segment w-/);
      fixture.store.poll();
      expect(fixture.store.getFault()).toContain('evidence cannot be read');
    }
    writeFileSync(path, intact);
    fixture.store.poll();
    expect([fixture.store.getFault(), await countUniflows(fixture.store)]).toEqual([null, 10]);
  });

  it('that stops one compaction is a fault, and stops no other', async () => {
    const fixture = await createClosedStore();
    const [path] = listSegmentFiles(fixture);
    const intact = readFileSync(path);
    writeFileSync(path, Buffer.alloc(intact.length));
    fixture.now += 2 * HOUR_MS;
    await fixture.restart();
    await fixture.add(buildConnection('10.0.1.1', GATEWAY, 8443, NOON + HOUR_MS));
    await expect(fixture.compact()).rejects.toThrow(/compacting the uniflows of 2026-06-10 12:00/);
    expect(listSegmentFiles(fixture)).toHaveLength(3);
    writeFileSync(path, intact);
    await fixture.compact();
    expect(fixture.store.getFault()).toBeNull();
  });

  it('that a crash leaves, a segment that was never listed, is removed', async () => {
    const fixture = await createClosedStore();
    const orphan = join(fixture.directory, 'evidence.segments', 'w-0.seg');
    cpSync(listSegmentFiles(fixture)[0], orphan);
    await fixture.restart();
    expect([existsSync(orphan), await countUniflows(fixture.store)]).toEqual([false, 10]);
  });
});

it('reports a crashed thread, starts it again, and writes each batch once', async () => {
  const workers = [];
  const addWorker = (worker) => workers.push(worker);
  process.on('worker', addWorker);
  onTestFinished(() => void process.off('worker', addWorker));
  const crashes = [];
  const { store } = createStoreFixture(NOON, {
    useThreads: true,
    onThreadCrash: (message) => crashes.push(message),
  });
  const crashDuring = async (work) => {
    const outcome = work.then(
      () => null,
      (error) => error.message,
    );
    await waitUntilPasses(() => expect(workers).toHaveLength(1));
    // It has not loaded its modules yet, so the request cannot have ended.
    await workers.pop().terminate();
    return outcome;
  };

  deliver(store.sink, buildPayments(5, HOUR_MS));
  expect(await crashDuring(store.commit())).toContain('writer thread crashed');
  expect(store.getFault()).toContain('writer thread crashed');
  await waitUntilPasses(() => expect(store.getFault()).toBeNull());
  workers.length = 0;
  expect(await crashDuring(store.maintain())).toContain('maintenance thread crashed');
  expect(store.getFault()).toContain('maintenance thread crashed');
  await store.maintain();
  expect([store.getFault(), await countUniflows(store), crashes.length]).toEqual([null, 10, 2]);
});
