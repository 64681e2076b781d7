// Each event is stored under each of its `listEventAddresses`. The group is its kind, and the peer its `getEventPeer`.
import { listEventAddresses } from '../../../evidence/event-index.ts';
import { EVENT_KINDS, type SensorEvent } from '../../../model/event.ts';
import { buildEvent, serializeEventDetails } from '../../event-codec.ts';
import { GROUP, KEY_COLUMNS, OWNER, PEER, type Rows, TIME } from '../table/rows.ts';
import type { Table } from '../table/table.ts';

/** The client's port in the high half, and the server's in the low. */
const PORTS = 4;
/** The protocol in the low byte, then the bits below. */
const FLAGS = 5;
/** Only where the owner is neither end. */
const SERVER = 6;
const DETAILS = 7;

const OWNER_IS_CLIENT = 1 << 8;
const OWNER_IS_SERVER = 1 << 9;
const NO_SERVER = 1 << 10;
const NO_PROTOCOL = 1 << 11;
const NO_CLIENT_PORT = 1 << 12;
const NO_PORT = 1 << 13;
const NO_ADDRESS = -1;

export function appendEvent(rows: Rows, event: SensorEvent, partition: number): void {
  const { client, server, protocol, clientPort, port } = event;
  const details = rows.texts.encode(serializeEventDetails(event));
  const clientCode = rows.encodeAddress(client);
  const serverCode = server === null ? NO_ADDRESS : rows.encodeAddress(server);
  const flags =
    (protocol === null ? NO_PROTOCOL : protocol & 0xff) |
    (server === null ? NO_SERVER : 0) |
    (clientPort === null ? NO_CLIENT_PORT : 0) |
    (port === null ? NO_PORT : 0);
  for (const owner of listEventAddresses(event)) {
    const end = owner === client ? OWNER_IS_CLIENT : owner === server ? OWNER_IS_SERVER : 0;
    const offset = rows.addRow();
    const { words } = rows;
    words[offset + OWNER] = rows.encodeAddress(owner);
    words[offset + GROUP] = EVENT_KINDS.indexOf(event.kind);
    words[offset + PEER] = end === OWNER_IS_CLIENT ? serverCode : clientCode;
    words[offset + TIME] = event.time - partition;
    words[offset + PORTS] = ((clientPort ?? 0) << 16) | ((port ?? 0) & 0xffff);
    words[offset + FLAGS] = flags | end;
    words[offset + SERVER] = end === 0 ? serverCode : NO_ADDRESS;
    words[offset + DETAILS] = details;
  }
}

/** Each event has exactly one such copy. */
export const isClientCopy = (rows: Rows, row: number): boolean =>
  (rows.get(row, FLAGS) & OWNER_IS_CLIENT) !== 0;

export const hasPeer = (rows: Rows, row: number): boolean =>
  !isClientCopy(rows, row) || (rows.get(row, FLAGS) & NO_SERVER) === 0;

/** `parsedDetails` holds the JSON that was parsed for other rows, since many events have the same details. */
export function readEvent(
  rows: Rows,
  row: number,
  partition: number,
  parsedDetails = new Map<string, unknown[]>(),
): SensorEvent {
  const flags = rows.get(row, FLAGS);
  const ports = rows.get(row, PORTS);
  const serverColumn = flags & OWNER_IS_CLIENT ? PEER : flags & OWNER_IS_SERVER ? OWNER : SERVER;
  const header = {
    kind: EVENT_KINDS[rows.get(row, GROUP)]!,
    time: partition + rows.get(row, TIME),
    protocol: flags & NO_PROTOCOL ? null : flags & 0xff,
    client: rows.getAddress(row, flags & OWNER_IS_CLIENT ? OWNER : PEER),
    clientPort: flags & NO_CLIENT_PORT ? null : ports >>> 16,
    server: flags & NO_SERVER ? null : rows.getAddress(row, serverColumn),
    port: flags & NO_PORT ? null : ports & 0xffff,
  };
  return buildEvent(
    header,
    parsedDetails.getOrInsertComputed(rows.getText(row, DETAILS), (text) => JSON.parse(text)),
  );
}

export const EVENT_TABLE: Table = {
  columns: [...KEY_COLUMNS, 'xor', 'integer', 'address', 'text'],

  /** The number of events that others sent to the owners. */
  summarize(block) {
    let receivedCount = 0;
    for (let row = 0; row < block.length; row++) receivedCount += Number(!isClientCopy(block, row));
    return [receivedCount, 0];
  },
};
