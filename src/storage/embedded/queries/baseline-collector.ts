import type { BaselineQuery } from '../../../evidence/store.ts';
import type { Ip, Prefix } from '../../../model/address.ts';
import { type BaselineRow, CONNECTION_STATES } from '../../../model/baseline.ts';
import { memoize } from '../../../util/memoize.ts';
import { DAY_MS, floorTo, HOUR_MS } from '../../../util/time.ts';
import { AddressSet, getPrefixRange, rangeContains } from '../table/address-ranges.ts';
import type { KeyFilter } from '../table/block.ts';
import { GROUP, OWNER, PEER, Rows } from '../table/rows.ts';
import { sortRows } from '../table/sort.ts';
import {
  BASELINE_TABLE,
  getBaselineGroup,
  getRowDay,
  getRowHours,
  readBaselineRow,
} from '../tables/baseline.ts';

type BaselineFilter = KeyFilter & { groups: number[] };

/** Most queries name the internal ranges, as one list. */
const toAddressSet = memoize((prefixes: readonly Prefix[]) => new AddressSet(prefixes.map(getPrefixRange)));

export const createBaselineFilter = ({
  target,
  role,
  peers,
  states = CONNECTION_STATES,
}: BaselineQuery): BaselineFilter => ({
  owners: getPrefixRange(target),
  groups: states.map((state) => getBaselineGroup(role, state)),
  peers: peers && toAddressSet(peers),
});

/** Collects the rows that match a query, and drops those that sort too late to be in its answer. */
export class BaselineCollector {
  /** Set once there are more rows than the limit: no row after this key is needed. */
  lastKey: { group: number; peer: Ip } | null = null;
  readonly #query: BaselineQuery;
  readonly #filter: BaselineFilter;
  readonly #lastDay: number;
  /** The hours of the last day that precede the query's end. */
  readonly #lastDayHours: number;
  #rows = new Rows(BASELINE_TABLE.columns);
  #trimmedLength = 0;

  constructor(query: BaselineQuery, filter: BaselineFilter) {
    const { to } = query;
    this.#filter = filter;
    this.#query = query;
    this.#lastDay = floorTo(to, DAY_MS);
    this.#lastDayHours = (1 << ((to - this.#lastDay) / HOUR_MS)) - 1;
  }

  /** Takes the matching rows of `[from, to)`, but for those whose peer is in `excludedPeers`. */
  add(rows: Rows, from: number, to: number, excludedPeers?: AddressSet): void {
    const { owners, groups, peers } = this.#filter;
    const selection: number[] = [];
    for (let row = from; row < to; row++) {
      if (!groups.includes(rows.get(row, GROUP)) || !rangeContains(owners, rows.getAddress(row, OWNER)))
        continue;
      const day = getRowDay(rows, row);
      if (day < this.#query.from || (day === this.#lastDay && !(getRowHours(rows, row) & this.#lastDayHours)))
        continue;
      const peer = rows.getAddress(row, PEER);
      if (peers?.has(peer) !== false && !excludedPeers?.has(peer)) selection.push(row);
    }
    this.#rows.append(rows, selection);
  }

  addAll(rows: Rows): void {
    this.add(rows, 0, rows.length);
    this.trim();
  }

  /** Cheap to call often: it does its work only once the rows have grown by half. */
  trim(): void {
    if (this.#rows.length > Math.max(this.#query.limit, 1.5 * this.#trimmedLength)) this.#trimNow();
  }

  /** At least the rows of the answer and the first one after them, which `limitBaseline` cuts exactly. */
  list(): BaselineRow[] {
    this.#trimNow();
    return Array.from({ length: this.#rows.length }, (_, index) => {
      const row = readBaselineRow(this.#rows, index);
      if (row.day === this.#lastDay) row.hours &= this.#lastDayHours;
      return row;
    });
  }

  #trimNow(): void {
    const rows = this.#rows;
    const { limit } = this.#query;
    if (rows.length === this.#trimmedLength) return;
    BASELINE_TABLE.deduplicate(rows);
    const order = sortRows(rows);
    let end = order.length;
    if (end > limit) {
      const last = order[limit]!;
      const hasLastKey = (row: number) =>
        [OWNER, GROUP, PEER].every((column) => rows.get(row, column) === rows.get(last, column));
      for (end = limit + 1; end < order.length && hasLastKey(order[end]!);) end++;
      this.lastKey = { group: rows.get(last, GROUP), peer: rows.getAddress(last, PEER) };
    }
    this.#rows = new Rows(rows.columns);
    this.#rows.append(rows, order.subarray(0, end));
    this.#trimmedLength = this.#rows.length;
  }
}
