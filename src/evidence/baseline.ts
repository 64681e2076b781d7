import { compareIps, type Ip, prefixContains } from '../model/address.ts';
import { type BaselineRow, CONNECTION_STATES } from '../model/baseline.ts';
import { type Connection, getPeer, type Role } from '../model/connection.ts';
import { FIRST_REGISTERED_PORT } from '../model/ports.ts';
import { DAY_MS, floorTo, HOUR_MS } from '../util/time.ts';
import type { BaselinePage, BaselineQuery } from './store.ts';
import { getConnectionState } from './verification.ts';

export const BASELINE_RETENTION_MS = 35 * DAY_MS;

/** A long connection was in use all along. Its last hours are enough to show that. */
const MAX_SPREAD_HOURS = 48;

/** The lower bits of a byte count are noise, which would take a quarter of the baseline's disk space. */
export const SIGNIFICANT_BITS = 7;

/** By under 1.6%. Up, because a larger baseline can only make traffic look more usual, and a server more relied on. */
export function roundUpBytes(bytes: number): number {
  const bitCount = bytes < 2 ** 32 ? 32 - Math.clz32(bytes) : 64 - Math.clz32(bytes / 2 ** 32);
  const unit = 2 ** Math.max(0, bitCount - SIGNIFICANT_BITS);
  return Math.ceil(bytes / unit) * unit;
}

/** One row for each key, in order of insertion. A text for each key would cost several times as much. */
class RowSet {
  readonly rows: BaselineRow[] = [];
  /** By service and ingress, client and server. */
  readonly #index = new Map<number, Map<Ip, Map<Ip, BaselineRow[]>>>();
  readonly #isByHour: boolean;

  constructor(isByHour: boolean) {
    this.#isByHour = isByHour;
  }

  /** Returns the row that has the same key, or else adds this one. */
  findOrAdd(row: BaselineRow): BaselineRow | undefined {
    const similar = this.#index
      .getOrInsertComputed((row.ingress * 256 + row.protocol) * 65_536 + row.port, () => new Map())
      .getOrInsertComputed(row.client, () => new Map())
      .getOrInsert(row.server, []);
    const known = similar.find(
      ({ day, hours, state, exporters }) =>
        day === row.day &&
        state === row.state &&
        (!this.#isByHour || hours === row.hours) &&
        (exporters === row.exporters || `${exporters}` === `${row.exporters}`),
    );
    if (known) return known;
    similar.push(row);
    this.rows.push(row);
    return undefined;
  }
}

/** Calls `visit` with what one connection adds to the baseline: a row for each hour, with one connection in it. */
export function forEachHourlyRow(connection: Connection, visit: (row: BaselineRow) => void): void {
  if (connection.client === connection.server) return;
  spreadOverHours(connection, visit);
  // Either end may be the server, and a wrong guess would hide that a service is in use.
  if (!connection.directionKnown && connection.port >= FIRST_REGISTERED_PORT)
    spreadOverHours(reverse(connection), visit);
}

function spreadOverHours(connection: Connection, visit: (row: BaselineRow) => void): void {
  const { exporters, client, server, protocol, port, ingress, start, end } = connection;
  const state = getConnectionState(connection);
  const hourCount = Math.max(1, Math.floor((end - start) / HOUR_MS));
  for (let back = 0; back < Math.min(hourCount, MAX_SPREAD_HOURS); back++) {
    const time = end - back * HOUR_MS;
    const day = floorTo(time, DAY_MS);
    visit({
      exporters,
      client,
      server,
      protocol,
      port,
      state,
      ingress,
      day,
      hours: 1 << Math.floor((time - day) / HOUR_MS),
      connections: 1,
      clientBytes: Math.round(connection.clientBytes / hourCount),
      serverBytes: Math.round(connection.serverBytes / hourCount),
    });
  }
}

/**
 * Baseline rows from connections, a row for each hour. A store gives it one hour's connections, stitched pair by
 * pair from the uniflows that ended in that hour, so that the result depends on no other record.
 */
export class HourlyAggregator {
  readonly #set = new RowSet(true);

  readonly addConnection = (connection: Connection): void => forEachHourlyRow(connection, this.#addRow);

  readonly #addRow = (row: BaselineRow): void => {
    const total = this.#set.findOrAdd(row);
    if (!total) return;
    total.connections++;
    total.clientBytes += row.clientBytes;
    total.serverBytes += row.serverBytes;
  };

  listRows(): BaselineRow[] {
    return this.#set.rows.map((row) => ({
      ...row,
      clientBytes: roundUpBytes(row.clientBytes),
      serverBytes: roundUpBytes(row.serverBytes),
    }));
  }
}

export function aggregateConnections(connections: Iterable<Connection>): BaselineRow[] {
  const aggregator = new HourlyAggregator();
  for (const connection of connections) aggregator.addConnection(connection);
  return aggregator.listRows();
}

const reverse = (connection: Connection): Connection => ({
  ...connection,
  client: connection.server,
  server: connection.client,
  clientPort: connection.port,
  port: connection.clientPort,
  clientFlags: connection.serverFlags,
  serverFlags: connection.clientFlags,
  clientBytes: connection.serverBytes,
  serverBytes: connection.clientBytes,
  ingress: 0,
});

/** One row for each key and day. Merging is idempotent and commutative, so a store may do it at any time. */
export function mergeBaselineRows(rows: Iterable<BaselineRow>): BaselineRow[] {
  const merged = new RowSet(false);
  for (const row of rows) {
    const total = merged.findOrAdd({ ...row });
    if (!total) continue;
    total.hours |= row.hours;
    total.connections = Math.max(total.connections, row.connections);
    total.clientBytes = Math.max(total.clientBytes, row.clientBytes);
    total.serverBytes = Math.max(total.serverBytes, row.serverBytes);
  }
  return merged.rows;
}

const compareServices = (role: Role, a: BaselineRow, b: BaselineRow): number =>
  compareIps(a[role], b[role]) ||
  (a.state === b.state ? 0 : CONNECTION_STATES.indexOf(a.state) - CONNECTION_STATES.indexOf(b.state)) ||
  compareIps(getPeer(a, role), getPeer(b, role)) ||
  a.protocol - b.protocol ||
  a.port - b.port;

/** Defines the answer to a `BaselineQuery`: its rows merged, and the first whole services that fit its limit. */
export function selectBaseline(candidates: readonly BaselineRow[], query: BaselineQuery): BaselinePage {
  const { target, role, peers, states, from } = query;
  const matching = candidates.filter(
    (row) =>
      row.day >= from &&
      prefixContains(target, row[role]) &&
      (states?.includes(row.state) ?? true) &&
      (row.state !== 'forwarded' || role === 'client') &&
      (peers?.some((prefix) => prefixContains(prefix, getPeer(row, role))) ?? true),
  );
  return limitBaseline(mergeBaselineRows(matching), query);
}

/** Sorts rows that match the query and are merged already, and keeps the first whole services that fit its limit. */
export function limitBaseline(rows: BaselineRow[], { role, limit }: BaselineQuery): BaselinePage {
  rows.sort(
    (a, b) =>
      compareServices(role, a, b) ||
      a.day - b.day ||
      a.ingress - b.ingress ||
      (`${a.exporters}` < `${b.exporters}` ? -1 : 1),
  );
  const firstOmitted = rows[limit];
  if (!firstOmitted) return { rows, truncated: false };
  const rowCount = rows.findIndex((row) => compareServices(role, row, firstOmitted) === 0);
  return { rows: rows.slice(0, rowCount), truncated: true };
}

/** The start of each hour in which a row was active. */
export function listActiveHours({ day, hours }: BaselineRow): number[] {
  const starts = [];
  for (let hour = 0; hours >>> hour !== 0; hour++)
    if ((hours >>> hour) & 1) starts.push(day + hour * HOUR_MS);
  return starts;
}
