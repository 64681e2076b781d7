import { expect, it, vi } from 'vitest';
import { createUniflow } from '../../../src/evidence/uniflows.ts';
import { parseIp, toPrefix } from '../../../src/model/address.ts';
import { EVENT_KINDS } from '../../../src/model/event.ts';
import { BatchWriter } from '../../../src/storage/embedded/batch-writer.ts';
import { Catalog } from '../../../src/storage/embedded/catalog.ts';
import { RecordBuffer } from '../../../src/storage/embedded/record-buffer.ts';
import { floorTo, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../../src/util/time.ts';
import { buildConnection, buildSeries, NOON } from '../../support/traffic.ts';
import { RandomRecords } from '../random-records.ts';
import { createReferenceStore, createStoreFixture, expectSameAnswers, TINY_LIMITS } from '../support.ts';

const HOUR_END = floorTo(NOON, HOUR_MS);
const HOUR = HOUR_END - HOUR_MS;
const SERVERS = ['10.0.0.5', '10.0.1.100', '2001:db8::5'];
const LIMITS = { ...TINY_LIMITS, blockRows: 32, minRunRows: 16, runBlockRows: 32, maxFanIn: 64 };

function countSegments({ directory }, dataset) {
  using catalog = new Catalog(directory);
  return catalog.readSnapshot().list(dataset, HOUR, HOUR).length;
}

/** Three busy servers, whose addresses lie below, among and above those of their clients. */
function buildHour(random) {
  const flows = buildSeries(1700, 2 * SECOND_MS, HOUR_END - MINUTE_MS, (time) => {
    const server = random.pick(SERVERS);
    const client = server.includes(':')
      ? `2001:db8:1::${random.below(9)}`
      : `10.0.1.${1 + 2 * random.below(100)}`;
    return buildConnection(client, server, random.pick([443, 443, 443, 22]), time);
  });
  const events = flows.flatMap(({ src, dst, end }) => {
    const event = random.pick([random.buildEvent(), { ...random.buildEvent(), client: src, server: dst }]);
    return { ...event, time: end };
  });
  return [...flows, ...events].sort((a, b) => (a.end ?? a.time) - (b.end ?? b.time));
}

async function addInBatches(fixture, records) {
  for (let start = 0; start < records.length; start += 400)
    await fixture.add(records.slice(start, start + 400));
}

function buildQueries(random) {
  const periods = [
    { from: HOUR, to: HOUR_END },
    { from: HOUR + 11 * MINUTE_MS, to: HOUR + 37 * MINUTE_MS },
  ];
  return [...SERVERS, '10.0.1.99', '10.0.1.101', '2001:db8:1::3'].flatMap((address) => {
    const target = toPrefix(parseIp(address));
    return periods.flatMap((period) => [
      ['readFlows', { target, ...period }],
      ['readFlows', { target, peers: toPrefix(parseIp(SERVERS[0])), ...period }],
      ['readEvents', { target, kinds: EVENT_KINDS, limit: random.pick([3, 5000]), ...period }],
      ['readEvents', { target, kinds: ['http'], asClient: true, limit: 20, ...period }],
      ['readBaseline', { target, role: 'server', from: HOUR_END - 12 * HOUR_MS, to: HOUR_END, limit: 5000 }],
    ]);
  });
}

it('joins an hour that has ended into one segment, which answers as its parts did, also after late records', async () => {
  const random = new RandomRecords(1, HOUR_END);
  const records = buildHour(random);
  const late = records.splice(1000, 30);
  const fixture = createStoreFixture(HOUR_END + 5 * MINUTE_MS, { limits: LIMITS });
  await addInBatches(fixture, records);
  expect(countSegments(fixture, 'uniflows')).toBeGreaterThan(5);
  await fixture.compact();
  expect([countSegments(fixture, 'uniflows'), countSegments(fixture, 'events')]).toEqual([1, 1]);
  await expectSameAnswers(fixture.store, createReferenceStore(records), buildQueries(random));

  const reference = createReferenceStore([...records, ...late]);
  await fixture.add(late);
  await expectSameAnswers(fixture.store, reference, buildQueries(random));
  await fixture.compact();
  await expectSameAnswers(fixture.store, reference, buildQueries(random));
});

it("merges the current hour's segments that arrive during a compaction, before it ends", async () => {
  const fixture = createStoreFixture(HOUR_END + 5 * MINUTE_MS, { limits: LIMITS });
  const { directory, now } = fixture;
  await addInBatches(
    fixture,
    buildHour(new RandomRecords(1, HOUR_END)).filter(({ kind }) => !kind),
  );
  using writer = new BatchWriter({ directory, limits: LIMITS, isDurable: false, diskBytes: 2 ** 30 });
  const buffer = new RecordBuffer();
  using open = vi.spyOn(Catalog.prototype, 'openSegment');
  open.mockImplementationOnce(function (segment) {
    for (let sequence = 1000; sequence < 1008; sequence++) {
      buffer.addUniflow({ ...createUniflow(), src: 1, dst: 2, start: now, end: now });
      const batch = { records: buffer.take(), checkpoints: new Map(), coverage: [] };
      writer.handle({ batch, sequence, now, horizon: 0 });
    }
    return this.openSegment(segment);
  });
  using commit = vi.spyOn(Catalog.prototype, 'commit');
  await fixture.compact();
  const added = commit.mock.calls.slice(8, 10).flatMap(([change]) => change.added);
  expect(added).toMatchObject([
    { dataset: 'uniflows', partition: HOUR_END, rowCount: 16 },
    { dataset: 'hourly-baseline', partition: HOUR },
  ]);
});
