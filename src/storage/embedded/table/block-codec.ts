// A block is a header, the columns and the two dictionaries, compressed. Integers are little-endian.
import type { Ip } from '../../../model/address.ts';
import { decodeColumn, encodeColumn, getEncodedLength } from './column-codec.ts';
import { type Codec, compress, decompress } from './compression.ts';
import { type ColumnType, Rows } from './rows.ts';

/** The number of rows, of addresses and of bytes of text. Each column's descriptor follows, in one byte. */
const HEADER_BYTES = 12;
const ADDRESS_UNITS = 8;
const MAPPED_PREFIX = '\0\0\0\0\0\uffff';

let scratch = Buffer.allocUnsafeSlow(2 ** 17);

/** IPv4 takes its mapped form, which no packed IPv6 address has. */
const widenAddress = (ip: Ip): string =>
  typeof ip === 'string' ? ip : MAPPED_PREFIX + String.fromCharCode(ip >>> 16, ip & 0xffff);

const narrowAddress = (units: string): Ip =>
  units.charCodeAt(0) === 0 && units.startsWith(MAPPED_PREFIX)
    ? (units.charCodeAt(6) << 16) | units.charCodeAt(7)
    : units;

export function encodeBlock(rows: Rows, codec?: Codec): Buffer {
  const { words, width, length, columns } = rows;
  const addresses = rows.addresses.values.map(widenAddress).join('');
  const texts = JSON.stringify(rows.texts.values);
  const maxSize = HEADER_BYTES + width * (1 + 4 * length) + 2 * addresses.length + 3 * texts.length;
  if (scratch.length < maxSize) scratch = Buffer.allocUnsafeSlow(maxSize);

  let end = HEADER_BYTES + width;
  for (let index = 0; index < width; index++) {
    const descriptor = encodeColumn({ words, width, length, index, type: columns[index]! }, scratch, end);
    scratch[HEADER_BYTES + index] = descriptor;
    end += getEncodedLength(descriptor, length);
  }
  end += scratch.write(addresses, end, 'utf16le');
  const textBytes = scratch.write(texts, end);
  scratch.writeUInt32LE(length, 0);
  scratch.writeUInt32LE(rows.addresses.values.length, 4);
  scratch.writeUInt32LE(textBytes, 8);
  return compress(scratch.subarray(0, end + textBytes), codec);
}

export function decodeBlock(block: Buffer, columns: readonly ColumnType[]): Rows {
  const bytes = decompress(block);
  const width = columns.length;
  const length = bytes.readUInt32LE(0);
  const words = new Int32Array(length * width);
  let offset = HEADER_BYTES + width;
  for (let index = 0; index < width; index++) {
    const descriptor = bytes[HEADER_BYTES + index]!;
    decodeColumn({ words, width, length, index, type: columns[index]! }, descriptor, bytes, offset);
    offset += getEncodedLength(descriptor, length);
  }
  const addressCount = bytes.readUInt32LE(4);
  const textOffset = offset + 2 * ADDRESS_UNITS * addressCount;
  const units = bytes.toString('utf16le', offset, textOffset);
  const addresses: Ip[] = [];
  for (let start = 0; start < units.length; start += ADDRESS_UNITS) {
    addresses.push(narrowAddress(units.slice(start, start + ADDRESS_UNITS)));
  }
  const texts = JSON.parse(bytes.toString('utf8', textOffset, textOffset + bytes.readUInt32LE(8)));
  return new Rows(columns, { words, addresses, texts });
}
