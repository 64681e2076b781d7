// A stored column is its values' four byte planes, lowest first, without those that are all zero. Each plane has bytes
// of one significance, which compress far better than whole words.
import { SIGNIFICANT_BITS } from '../../../evidence/baseline.ts';
import type { ColumnType } from './rows.ts';

/** One column of a table that is stored row by row. */
export interface Column {
  words: Int32Array;
  width: number;
  length: number;
  index: number;
  type: ColumnType;
}

/** In a column's descriptor, above a bit for each plane that is stored: its values come from `toFloating`. */
const IS_FLOATING = 1 << 4;

/** A column's values, and its planes. Both are padded to a multiple of four rows. */
let values = new Int32Array(0);
let planes = new Int32Array(0);

/** Returns the number of words in a plane. */
function reserve(length: number): number {
  const groupCount = Math.ceil(length / 4);
  if (values.length < 4 * groupCount)
    [values, planes] = [new Int32Array(8 * groupCount), new Int32Array(8 * groupCount)];
  return groupCount;
}

/** An exponent in the second byte, and the highest significant bits in the first. */
function toFloating(word: number): number {
  const exponent = Math.max(0, 32 - Math.clz32(word) - SIGNIFICANT_BITS);
  return (exponent << 8) | (word >>> exponent);
}

const fromFloating = (value: number): number => (value & 0xff) << (value >> 8);

const isDelta = (type: ColumnType): boolean => type === 'delta' || type === 'address';

/** Where the words of a group are: `stride` apart, and each group `step` after the last. */
type GroupLayout = [words: Int32Array, stride: number, step: number];

/** Takes each group of four words for a 4 by 4 matrix of bytes. The operation is its own inverse. */
function transposeBytes(
  groupCount: number,
  [source, sourceStride, sourceStep]: GroupLayout,
  [target, targetStride, targetStep]: GroupLayout,
): void {
  for (let group = 0, from = 0, to = 0; group < groupCount; group++, from += sourceStep, to += targetStep) {
    const a = source[from]!;
    const b = source[from + sourceStride]!;
    const c = source[from + 2 * sourceStride]!;
    const d = source[from + 3 * sourceStride]!;
    const evenAb = (a & 0x00ff00ff) | ((b & 0x00ff00ff) << 8);
    const evenCd = (c & 0x00ff00ff) | ((d & 0x00ff00ff) << 8);
    const oddAb = ((a >> 8) & 0x00ff00ff) | (b & ~0x00ff00ff);
    const oddCd = ((c >> 8) & 0x00ff00ff) | (d & ~0x00ff00ff);
    target[to] = (evenAb & 0xffff) | (evenCd << 16);
    target[to + targetStride] = (oddAb & 0xffff) | (oddCd << 16);
    target[to + 2 * targetStride] = (evenAb >>> 16) | (evenCd & ~0xffff);
    target[to + 3 * targetStride] = (oddAb >>> 16) | (oddCd & ~0xffff);
  }
}

/** Fills `target` with what is stored of each row, and returns the OR of those. */
function gatherValues({ words, width, length, index, type }: Column, target: Int32Array): number {
  const hasDeltas = isDelta(type);
  const xorMask = type === 'xor' ? -1 : 0;
  let previous = 0;
  let union = 0;
  for (let row = 0, offset = index; row < length; row++, offset += width) {
    const word = words[offset]!;
    const difference = (word - previous) | 0;
    const value = hasDeltas ? (difference << 1) ^ (difference >> 31) : word ^ (previous & xorMask);
    target[row] = value;
    union |= value;
    previous = word;
  }
  return union;
}

function scatterValues({ words, width, length, index, type }: Column, source: Int32Array): void {
  const hasDeltas = isDelta(type);
  const xorMask = type === 'xor' ? -1 : 0;
  let word = 0;
  for (let row = 0, offset = index; row < length; row++, offset += width) {
    const value = source[row]!;
    word = hasDeltas ? (word + ((value >>> 1) ^ -(value & 1))) | 0 : value ^ (word & xorMask);
    words[offset] = word;
  }
}

/** Returns the OR of the converted values, or null and changes nothing if one of them would lose bits. */
function convertToFloating(own: Int32Array): number | null {
  for (let row = 0; row < own.length; row++)
    if (fromFloating(toFloating(own[row]!)) !== own[row]) return null;
  let union = 0;
  for (let row = 0; row < own.length; row++) {
    own[row] = toFloating(own[row]!);
    union |= own[row]!;
  }
  return union;
}

export const getEncodedLength = (descriptor: number, length: number): number =>
  length * ((descriptor & 1) + ((descriptor >> 1) & 1) + ((descriptor >> 2) & 1) + ((descriptor >> 3) & 1));

/** Writes the column at `offset`, and returns its descriptor. */
export function encodeColumn(column: Column, bytes: Uint8Array, offset: number): number {
  const { length } = column;
  const groupCount = reserve(length);
  const plainUnion = gatherValues(column, values);
  if (plainUnion === 0) return 0;
  const floatingUnion = column.type === 'rounded' ? convertToFloating(values.subarray(0, length)) : null;
  transposeBytes(groupCount, [values, 1, 4], [planes, groupCount, 1]);
  let descriptor = floatingUnion === null ? 0 : IS_FLOATING;
  for (let plane = 0; plane < 4; plane++) {
    if ((((floatingUnion ?? plainUnion) >> (8 * plane)) & 0xff) === 0) continue;
    bytes.set(
      new Uint8Array(planes.buffer, 4 * groupCount * plane, length),
      offset + getEncodedLength(descriptor, length),
    );
    descriptor |= 1 << plane;
  }
  return descriptor;
}

/** Reads the column from `offset`. Its words must be zero so far. */
export function decodeColumn(column: Column, descriptor: number, bytes: Uint8Array, offset: number): void {
  if (descriptor === 0) return;
  const { length } = column;
  const groupCount = reserve(length);
  const planeBytes = new Uint8Array(planes.buffer, 0, 16 * groupCount).fill(0);
  for (let plane = 0, start = bytes.byteOffset + offset; plane < 4; plane++) {
    if (!(descriptor & (1 << plane))) continue;
    planeBytes.set(new Uint8Array(bytes.buffer, start, length), 4 * groupCount * plane);
    start += length;
  }
  transposeBytes(groupCount, [planes, groupCount, 1], [values, 1, 4]);
  if (descriptor & IS_FLOATING)
    for (let row = 0; row < length; row++) values[row] = fromFloating(values[row]!);
  scatterValues(column, values);
}
