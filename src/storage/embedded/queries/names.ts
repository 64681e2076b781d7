import { mergeNameRows } from '../../../evidence/event-index.ts';
import type { NamePage, NameQuery } from '../../../evidence/store.ts';
import { toPrefix } from '../../../model/address.ts';
import type { NameRow } from '../../../model/baseline.ts';
import { getPrefixRange } from '../table/address-ranges.ts';
import { findBlocks } from '../table/block.ts';
import { GROUP } from '../table/rows.ts';
import { scanInKeyOrder } from '../table/sorted-scan.ts';
import { BY_NAME, BY_NAME_ONLY, BY_SERVER, getNamePrefix, readNameRow } from '../tables/names.ts';
import type { QueryContext, QuerySteps } from './context.ts';

const SCAN_OPTIONS = { chunkBytes: 1, maxKeyBytes: Number.POSITIVE_INFINITY };

/** Reads day by day and in key order, so that it can stop past the limit with each of its rows fully merged. */
export function* queryNames({ reader, snapshot }: QueryContext, query: NameQuery): QuerySteps<NamePage> {
  const { from, to, limit } = query;
  const domain = 'domain' in query ? query.domain : null;
  const owners = getPrefixRange('domain' in query ? getNamePrefix(query.domain) : toPrefix(query.server));
  const groups = domain === null ? [BY_SERVER] : [BY_NAME, BY_NAME_ONLY];
  const isMatch = ({ name, firstSeenAt }: NameRow) =>
    firstSeenAt >= from && firstSeenAt <= to && (domain === null || `.${name}`.endsWith(`.${domain}`));

  const found: NameRow[] = [];
  const allBlocks = yield* findBlocks(reader, snapshot.list('names', from, to), { owners, groups });
  for (const [day, blocks] of Map.groupBy(allBlocks, ({ segment }) => segment.partition)) {
    for (const chunk of scanInKeyOrder(blocks, { ...SCAN_OPTIONS, owners, maxChunkRows: limit + 1 })) {
      yield;
      if (!chunk) continue;
      const candidates: NameRow[] = [];
      for (const { rows, from: start, to: end } of chunk.slices) {
        for (let row = start; row < end; row++) {
          if (groups.includes(rows.get(row, GROUP))) candidates.push(readNameRow(rows, row, day));
        }
      }
      for (const row of mergeNameRows(candidates.filter(isMatch))) found.push(row);
      if (found.length > limit) return { rows: found.slice(0, limit), truncated: true };
    }
  }
  return { rows: found, truncated: false };
}
