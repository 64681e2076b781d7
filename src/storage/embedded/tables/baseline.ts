// Each baseline row is stored under its client and under its server. The group is the owner's role and the state.
import { roundUpBytes } from '../../../evidence/baseline.ts';
import { type BaselineRow, CONNECTION_STATES, type ConnectionState } from '../../../model/baseline.ts';
import type { Role } from '../../../model/connection.ts';
import { DAY_MS } from '../../../util/time.ts';
import { GROUP, KEY_COLUMNS, OWNER, PEER, type Rows, TIME } from '../table/rows.ts';
import type { Table } from '../table/table.ts';

/** Days since the epoch, not since the partition: a long connection gives rows of earlier days. */
const DAY = TIME;
/** The protocol in the high half, and the port in the low. */
const SERVICE = 4;
const INGRESS = 5;
/** A JSON array. */
const EXPORTERS = 6;
const HOURS = 7;
const CONNECTIONS = 8;
/** Two words each, the low one first. */
const CLIENT_BYTES = 9;
const SERVER_BYTES = 11;

const ROW_KEY = [OWNER, GROUP, PEER, DAY, SERVICE, INGRESS, EXPORTERS];

const SERVER_GROUPS = 16;
const MAX_BYTES = 2 ** 64 - 2 ** 11;

export const getBaselineGroup = (role: Role, state: ConnectionState): number =>
  (role === 'server' ? SERVER_GROUPS : 0) + CONNECTION_STATES.indexOf(state);

export const isClientGroup = (group: number): boolean => group < SERVER_GROUPS;

export const getRowDay = (rows: Rows, row: number): number => rows.get(row, DAY) * DAY_MS;

const readBytes = (words: Int32Array, index: number): number =>
  (words[index]! >>> 0) + (words[index + 1]! >>> 0) * 2 ** 32;

function writeBytes(words: Int32Array, index: number, bytes: number): void {
  words[index] = Math.min(bytes, MAX_BYTES);
  words[index + 1] = Math.min(bytes, MAX_BYTES) / 2 ** 32;
}

const exporterTexts = new WeakMap<readonly string[], string>();

/** Adds the copy that the client owns. `mirrorBaselineRows` adds the other. */
export function appendBaselineRow(rows: Rows, row: BaselineRow): void {
  const offset = rows.addRow();
  const { words } = rows;
  words[offset + OWNER] = rows.encodeAddress(row.client);
  words[offset + GROUP] = getBaselineGroup('client', row.state);
  words[offset + PEER] = rows.encodeAddress(row.server);
  words[offset + DAY] = row.day / DAY_MS;
  words[offset + SERVICE] = (row.protocol << 16) | row.port;
  words[offset + INGRESS] = row.ingress;
  words[offset + EXPORTERS] = rows.texts.encode(
    exporterTexts.getOrInsertComputed(row.exporters, JSON.stringify),
  );
  words[offset + HOURS] = row.hours;
  words[offset + CONNECTIONS] = row.connections;
  writeBytes(words, offset + CLIENT_BYTES, row.clientBytes);
  writeBytes(words, offset + SERVER_BYTES, row.serverBytes);
}

/** Adds the server's copy of each row. Nobody asks for a proxy's forwarded clients, so those have none. */
export function mirrorBaselineRows(rows: Rows): Rows {
  const { length, width } = rows;
  const forwardedGroup = getBaselineGroup('client', 'forwarded');
  rows.reserve(length);
  const { words } = rows;
  for (let source = 0; source < length * width; source += width) {
    if (words[source + GROUP] === forwardedGroup) continue;
    const offset = rows.addRow();
    for (let column = 0; column < width; column++) words[offset + column] = words[source + column]!;
    words[offset + OWNER] = words[source + PEER]!;
    words[offset + PEER] = words[source + OWNER]!;
    words[offset + GROUP]! += SERVER_GROUPS;
  }
  return rows;
}

const exporterLists = new WeakMap<Rows, (readonly string[])[]>();

export function readBaselineRow(rows: Rows, row: number): BaselineRow {
  const group = rows.get(row, GROUP);
  const service = rows.get(row, SERVICE);
  const exporters = exporterLists.getOrInsertComputed(rows, () => []);
  const exportersCode = rows.get(row, EXPORTERS);
  exporters[exportersCode] ??= JSON.parse(rows.getText(row, EXPORTERS));
  return {
    exporters: exporters[exportersCode]!,
    client: rows.getAddress(row, isClientGroup(group) ? OWNER : PEER),
    server: rows.getAddress(row, isClientGroup(group) ? PEER : OWNER),
    protocol: service >>> 16,
    port: service & 0xffff,
    state: CONNECTION_STATES[group % SERVER_GROUPS]!,
    ingress: rows.get(row, INGRESS),
    day: getRowDay(rows, row),
    hours: rows.get(row, HOURS),
    connections: rows.get(row, CONNECTIONS),
    clientBytes: readBytes(rows.words, row * rows.width + CLIENT_BYTES),
    serverBytes: readBytes(rows.words, row * rows.width + SERVER_BYTES),
  };
}

export const getRowHours = (rows: Rows, row: number): number => rows.get(row, HOURS);

/** Adds up the rows of each key and hour. */
export function sumHourlyRows(rows: Rows): void {
  rows.merge([...ROW_KEY, HOURS], (words, target, source) => {
    words[target + CONNECTIONS]! += words[source + CONNECTIONS]!;
    for (let column = CLIENT_BYTES; column <= SERVER_BYTES; column += 2) {
      writeBytes(
        words,
        target + column,
        readBytes(words, target + column) + readBytes(words, source + column),
      );
    }
  });
}

/** Call it once the sums are complete. */
export function roundUpRowBytes({ words, width, length }: Rows): void {
  for (let offset = 0; offset < length * width; offset += width) {
    for (let index = offset + CLIENT_BYTES; index <= offset + SERVER_BYTES; index += 2)
      writeBytes(words, index, roundUpBytes(readBytes(words, index)));
  }
}

export const BASELINE_TABLE = {
  columns: [
    ...KEY_COLUMNS,
    'xor',
    'integer',
    'text',
    'integer',
    'integer',
    'rounded',
    'integer',
    'rounded',
    'integer',
  ],
  // Its rows are kept for weeks.
  codec: 'brotli',

  /** As `mergeBaselineRows` does. */
  deduplicate(rows) {
    rows.merge(ROW_KEY, (words, target, source) => {
      words[target + HOURS]! |= words[source + HOURS]!;
      words[target + CONNECTIONS] = Math.max(words[target + CONNECTIONS]!, words[source + CONNECTIONS]!);
      for (let column = CLIENT_BYTES; column <= SERVER_BYTES; column += 2) {
        const bytes = Math.max(readBytes(words, target + column), readBytes(words, source + column));
        writeBytes(words, target + column, bytes);
      }
    });
  },
} satisfies Table;
