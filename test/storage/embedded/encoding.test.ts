import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { Random } from '../../../src/evaluation/simulation/network/random.ts';
import { roundUpBytes } from '../../../src/evidence/baseline.ts';
import { encodeSegments } from '../../../src/storage/capture/encode.ts';
import { RecordBuffer } from '../../../src/storage/embedded/record-buffer.ts';
import { SharedMemoryPool } from '../../../src/storage/embedded/shared-memory-pool.ts';
import { decodeBlock, encodeBlock } from '../../../src/storage/embedded/table/block-codec.ts';
import { Rows } from '../../../src/storage/embedded/table/rows.ts';
import { DEFAULT_LIMITS } from '../../../src/storage/embedded/table/table.ts';
import { NOON } from '../../support/traffic.ts';

const COLUMNS = ['address', 'text', 'integer', 'delta', 'xor', 'rounded'];
const SEEDED = { seed: 1, numRuns: 300 };

const createRows = (columns, words) =>
  new Rows(columns, { words: Int32Array.from(words), addresses: [], texts: [] });

it.each(['zstd', 'brotli'])('decodes every word of a block as it was, with %s', (codec) => {
  const rounded = fc.nat(2 ** 32 - 1).map((bytes) => roundUpBytes(bytes) | 0);
  const rowsOf = (word) => fc.array(fc.tuple(...COLUMNS.map(() => word)), { minLength: 1, maxLength: 13 });
  const tables = fc.oneof(...[fc.integer(), fc.nat(300), fc.constant(0), rounded].map(rowsOf));
  fc.assert(
    fc.property(tables, (table) => {
      const rows = createRows(COLUMNS, table.flat());
      expect(decodeBlock(encodeBlock(rows, codec), COLUMNS).words).toEqual(rows.words);
    }),
    SEEDED,
  );
});

it('stores rounded byte counts in less space than other integers', () => {
  const random = new Random(1);
  const counts = Array.from({ length: 2000 }, () => roundUpBytes(Math.floor(2 ** (30 * random.next()))));
  const getSize = (type) => encodeBlock(createRows([type], counts)).length;
  expect(getSize('rounded')).toBeLessThan(0.8 * getSize('integer'));
});

it('rounds a byte count up, by under 1.6%, and only once', () => {
  expect([0, 127, 129, 700, 2 ** 32 - 1].map(roundUpBytes)).toEqual([0, 127, 130, 704, 2 ** 32]);
  fc.assert(
    fc.property(fc.maxSafeNat(), (bytes) => {
      const rounded = roundUpBytes(bytes);
      expect(rounded).toBeGreaterThanOrEqual(bytes);
      expect(rounded).toBeLessThanOrEqual(1.016 * bytes);
      expect(roundUpBytes(rounded)).toBe(rounded);
    }),
    SEEDED,
  );
});

it('leaves a batch in shared memory unchanged, so that a failed write can be repeated', () => {
  const [buffer, pool] = [new RecordBuffer(), new SharedMemoryPool()];
  for (const name of ['a.example', 'a.example', 'b.example'])
    buffer.addNameRow({ name, client: 0x0a000001, server: null, firstSeenAt: NOON });
  const records = buffer.take(pool.allocate);
  const before = Buffer.from(records);
  expect(encodeSegments(records, DEFAULT_LIMITS)).toMatchObject([{ dataset: 'names', rowCount: 2 }]);
  expect(Buffer.from(records)).toEqual(before);

  expect(pool.allocate(1).buffer).not.toBe(records.buffer);
  pool.release(records);
  expect(pool.allocate(1).buffer).toBe(records.buffer);
});
