import { Dictionary, decodeAddress, encodeAddress, isDictionaryCode } from '../../../evidence/dictionary.ts';
import { getTableSize, mixHash } from '../../../evidence/hash.ts';
import type { Ip } from '../../../model/address.ts';

/**
 * What a 32-bit column holds. `address` and `text` are dictionary codes. `delta` and `xor` are integers that are
 * stored as their difference from the previous row. `rounded` integers take less space if they have few significant bits.
 */
export type ColumnType = 'address' | 'text' | 'integer' | 'delta' | 'xor' | 'rounded';

/** Every table begins with these columns, and is sorted by the first three. */
export const OWNER = 0;
export const GROUP = 1;
export const PEER = 2;
export const TIME = 3;
export const KEY_COLUMNS = ['address', 'delta', 'address', 'delta'] as const satisfies ColumnType[];

const DICTIONARY_ENTRY_BYTES = 64;
const MAX_MEMOIZED_VALUES = 256;
const PREFETCH_ROWS = 128;

/** `Rows` as data that can be cloned to another thread. */
export interface RowData {
  words: Int32Array;
  addresses: Ip[];
  texts: string[];
}

/** Fixed-width rows of 32-bit words in one array, with no object per row. */
export class Rows {
  readonly columns: readonly ColumnType[];
  readonly width: number;
  readonly addresses: Dictionary<Ip>;
  readonly texts: Dictionary<string>;
  /** Replaced when it grows. */
  words: Int32Array;
  length: number;
  #measuredTextCount = 0;
  #textBytes = 0;

  constructor(columns: readonly ColumnType[], data?: RowData) {
    this.columns = columns;
    this.width = columns.length;
    this.addresses = new Dictionary(data?.addresses);
    this.texts = new Dictionary(data?.texts);
    this.words = data?.words ?? new Int32Array(0);
    this.length = this.words.length / this.width;
  }

  /** An estimate, without unused capacity. */
  get byteLength(): number {
    const texts = this.texts.values;
    while (this.#measuredTextCount < texts.length)
      this.#textBytes += texts[this.#measuredTextCount++]!.length;
    const entryCount = texts.length + this.addresses.values.length;
    return 4 * this.width * this.length + this.#textBytes + DICTIONARY_ENTRY_BYTES * entryCount;
  }

  get(row: number, column: number): number {
    return this.words[row * this.width + column]!;
  }

  getAddress(row: number, column: number): Ip {
    return decodeAddress(this.addresses, this.get(row, column));
  }

  getText(row: number, column: number): string {
    return this.texts.values[this.get(row, column)]!;
  }

  encodeAddress(ip: Ip): number {
    return encodeAddress(this.addresses, ip);
  }

  /** Returns the new row's index in `words`. The caller sets every column. */
  addRow(): number {
    const offset = this.length * this.width;
    if (offset === this.words.length) this.reserve(1);
    this.length++;
    return offset;
  }

  reserve(rowCount: number): void {
    const size = (this.length + rowCount) * this.width;
    if (size <= this.words.length) return;
    const words = new Int32Array(Math.max(size, 2 * this.words.length));
    words.set(this.words);
    this.words = words;
  }

  /** Copies the `selection` of rows from a table with the same columns. */
  append(source: Rows, selection: ArrayLike<number>): void {
    this.reserve(selection.length);
    const { width, words } = this;
    const sourceWords = source.words;
    const start = this.length * width;
    let end = start;
    for (let index = 0; index < selection.length; index++) {
      const offset = selection[index]! * width;
      for (let column = 0; column < width; column++) words[end++] = sourceWords[offset + column]!;
    }
    this.length += selection.length;
    this.#recode(source, start);
  }

  /** Copies the rows `[from, to)` from a table with the same columns. */
  appendRange(source: Rows, from = 0, to = source.length): void {
    this.reserve(to - from);
    const start = this.length * this.width;
    this.words.set(source.words.subarray(from * this.width, to * this.width), start);
    this.length += to - from;
    this.#recode(source, start);
  }

  /** The rows `order[n] >> shift`, written to `words`, with the same codes. */
  toReordered(order: Int32Array, shift: number, words: Int32Array): Rows {
    const { width, words: source } = this;
    for (let start = 0, end = 0; start < order.length; start += PREFETCH_ROWS) {
      const stop = Math.min(order.length, start + PREFETCH_ROWS);
      // The loads of this short loop miss the cache side by side, where those of the next would in turn.
      for (let index = start; index < stop; index++) {
        const offset = (order[index]! >> shift) * width;
        words[index * width] = source[offset]! ^ source[offset + width - 1]!;
      }
      for (let index = start; index < stop; index++) {
        const offset = (order[index]! >> shift) * width;
        for (let column = 0; column < width; column++) words[end++] = source[offset + column]!;
      }
    }
    return new Rows(this.columns, { ...this.toData(), words });
  }

  /** Combines the rows that agree in the `key` columns. `combine` gets two indexes in `words`. */
  merge(key: readonly number[], combine: (words: Int32Array, target: number, source: number) => void): void {
    const { width, words } = this;
    const slots = new Int32Array(getTableSize(2 * this.length)).fill(-1);
    const mask = slots.length - 1;
    let end = 0;
    for (let offset = 0; offset < this.length * width; offset += width) {
      let hash = 0;
      for (let index = 0; index < key.length; index++) hash = mixHash(hash, words[offset + key[index]!]!);
      let slot = hash & mask;
      while (slots[slot]! >= 0 && !hasSameKey(words, slots[slot]!, offset, key)) slot = (slot + 1) & mask;
      if (slots[slot]! >= 0) {
        combine(words, slots[slot]!, offset);
        continue;
      }
      slots[slot] = end;
      for (let column = 0; column < width; column++) words[end++] = words[offset + column]!;
    }
    this.length = end / width;
  }

  toData(): RowData {
    const words = this.words.subarray(0, this.length * this.width);
    return { words, addresses: this.addresses.values, texts: this.texts.values };
  }

  /** Replaces the codes of `source`'s dictionaries with this table's, from index `start` in `words`. */
  #recode(source: Rows, start: number): void {
    const { width, words, columns } = this;
    const end = this.length * width;
    for (let column = 0; column < width; column++) {
      if (columns[column] === 'text') {
        recodeColumn(words, start + column, end, width, source.texts.values, this.texts);
      } else if (columns[column] === 'address' && source.addresses.values.length > 0) {
        recodeColumn(words, start + column, end, width, source.addresses.values, this.addresses);
      }
    }
  }
}

function recodeColumn<Value>(
  words: Int32Array,
  start: number,
  end: number,
  width: number,
  values: readonly Value[],
  dictionary: Dictionary<Value>,
): void {
  // A short dictionary, such as that of exporters, is looked up once for each value.
  const known = values.length <= MAX_MEMOIZED_VALUES ? new Array<number>(values.length).fill(-1) : null;
  let previous = -1;
  let recoded = 0;
  for (let index = start; index < end; index += width) {
    const code = words[index]!;
    if (!isDictionaryCode(code)) continue;
    if (code !== previous) {
      recoded = known ? known[code]! : -1;
      if (recoded < 0) recoded = dictionary.encode(values[code]!);
      if (known) known[code] = recoded;
    }
    previous = code;
    words[index] = recoded;
  }
}

function hasSameKey(words: Int32Array, a: number, b: number, key: readonly number[]): boolean {
  for (let index = 0; index < key.length; index++) {
    if (words[a + key[index]!] !== words[b + key[index]!]) return false;
  }
  return true;
}
