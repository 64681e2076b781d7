import { compareIps, type Ip } from '../../../model/address.ts';
import { type AddressRange, type AddressSet, ALL_ADDRESSES } from './address-ranges.ts';
import { getFilterKey, mayContain } from './bloom-filter.ts';
import { GROUP, OWNER, PEER, Rows, TIME } from './rows.ts';
import { BYTE_LENGTH, LAST, ROW_COUNT, SUMMARY } from './segment-format.ts';
import type { Segment, SegmentIndex, SegmentReader } from './segment-reader.ts';

/** Its index takes milliseconds to load. */
const LARGE_SEGMENT_BYTES = 2 ** 25;

/** The rows that a query asks for. */
export interface KeyFilter {
  owners: AddressRange;
  groups?: readonly number[] | undefined;
  peers?: AddressSet | undefined;
}

/** What the index says of one block of a segment, or of a run of blocks that have the same owner and group. */
export class Block {
  readonly segment: Segment;
  readonly rowCount: number = 0;
  readonly minTime: number;
  readonly maxTime: number;
  /** All of its rows have one owner and group, so they are sorted by peer. */
  readonly isUniform: boolean;
  readonly #reader: SegmentReader;
  readonly #index: SegmentIndex;
  readonly #position: number;
  readonly #end: number;

  constructor(
    reader: SegmentReader,
    segment: Segment,
    index: SegmentIndex,
    position: number,
    end = position + 1,
  ) {
    this.segment = segment;
    this.#reader = reader;
    this.#index = index;
    this.#position = position;
    this.#end = end;
    const { words, width } = index.blocks;
    let minTime = this.#get(TIME);
    let maxTime = this.#get(LAST + TIME);
    for (let offset = position * width; offset < end * width; offset += width) {
      this.rowCount += words[offset + ROW_COUNT]!;
      minTime = Math.min(minTime, words[offset + TIME]!);
      maxTime = Math.max(maxTime, words[offset + LAST + TIME]!);
    }
    this.minTime = segment.partition + minTime;
    this.maxTime = segment.partition + maxTime;
    this.isUniform = isSameRun(index.blocks, position, position);
  }

  get firstOwner(): Ip {
    return this.#index.blocks.getAddress(this.#position, OWNER);
  }

  get firstGroup(): number {
    return this.#get(GROUP);
  }

  get firstPeer(): Ip {
    return this.#index.blocks.getAddress(this.#position, PEER);
  }

  get lastPeer(): Ip {
    return this.#index.blocks.getAddress(this.#end - 1, LAST + PEER);
  }

  /** Combines one word of its blocks' summaries, beginning with zero. */
  reduceSummaries(word: 0 | 1, combine: (total: number, summary: number) => number): number {
    const { words, width } = this.#index.blocks;
    let total = 0;
    for (let position = this.#position; position < this.#end; position++)
      total = combine(total, words[position * width + SUMMARY + word]!);
    return total;
  }

  /** The last first, since a run's blocks are in slices of time and queries want the latest. */
  split(): Block[] {
    if (this.#end === this.#position + 1) return [this];
    const length = this.#end - this.#position;
    return Array.from(
      { length },
      (_, step) => new Block(this.#reader, this.segment, this.#index, this.#end - 1 - step),
    );
  }

  /** A run must be split first. */
  readAll(): Rows {
    return this.#reader.readBlock(this.segment, this.#index, this.#position);
  }

  /** Adds its entry to another segment's index, and returns its stored bytes. A run must be split first. */
  copyTo(index: Rows): Buffer {
    index.appendRange(this.#index.blocks, this.#position, this.#position + 1);
    return this.#index.bytes.read(this.#index.offsets[this.#position]!, this.#get(BYTE_LENGTH));
  }

  /** The rows of `owners`, through the cache. Once that fills, it keeps no others, which are most of a block. */
  readOwners(owners: AddressRange): Rows {
    const reader = this.#reader;
    const key = `${this.segment.id} ${this.#position}`;
    if (this.isUniform || reader.isHalfEmpty || reader.isCached(key))
      return selectOwners(
        reader.getOrLoad(key, () => this.readAll()),
        owners,
      );
    return reader.getOrLoad(`${key} ${typeof owners[0]} ${owners}`, () => {
      const own = new Rows(this.segment.table.columns);
      own.appendRange(selectOwners(this.readAll(), owners));
      return new Rows(own.columns, own.toData());
    });
  }

  /** False only if none of its rows matches. Its owners are known to overlap the filter's. */
  mayMatch({ owners, groups, peers }: KeyFilter): boolean {
    if (groups) {
      const { blocks } = this.#index;
      const isHost = owners[0] === owners[1];
      const hasOneOwner = this.#get(OWNER) === this.#get(LAST + OWNER);
      const beginsInOwner = hasOneOwner || (isHost && this.firstOwner === owners[0]);
      const endsInOwner =
        hasOneOwner || (isHost && blocks.getAddress(this.#position, LAST + OWNER) === owners[0]);
      const minGroup = beginsInOwner ? this.#get(GROUP) : 0;
      const maxGroup = endsInOwner ? this.#get(LAST + GROUP) : Number.POSITIVE_INFINITY;
      if (!groups.some((group) => group >= minGroup && group <= maxGroup)) return false;
    }
    return !peers || !this.isUniform || peers.overlaps(this.firstPeer, this.lastPeer);
  }

  #get(column: number): number {
    return this.#index.blocks.get(this.#position, column);
  }
}

/** Whether all rows of two blocks have one owner and group. */
function isSameRun({ words, width }: Rows, a: number, b: number): boolean {
  const isConstant = (column: number) =>
    words[a * width + column] === words[a * width + LAST + column] &&
    words[a * width + column] === words[b * width + column] &&
    words[a * width + column] === words[b * width + LAST + column];
  return isConstant(OWNER) && isConstant(GROUP);
}

/** The first row whose address in `column` is above `ip`, or at least `ip` if `bias` is 0. */
function searchColumn(rows: Rows, column: number, ip: Ip, bias: 0 | 1): number {
  let low = 0;
  let high = rows.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (compareIps(rows.getAddress(middle, column), ip) < bias) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A view of the rows of a block whose owner is in `owners`. */
function selectOwners(rows: Rows, [first, last]: AddressRange): Rows {
  const [from, to] = [searchColumn(rows, OWNER, first, 0), searchColumn(rows, OWNER, last, 1)];
  if (to - from === rows.length) return rows;
  return new Rows(rows.columns, {
    ...rows.toData(),
    words: rows.words.subarray(from * rows.width, to * rows.width),
  });
}

/**
 * The blocks that may hold rows that match. It yields between segments, so that the caller can pause. A busy host has
 * tens of thousands, so with `joinsRuns` each run is one result.
 */
export function* findBlocks(
  reader: SegmentReader,
  segments: readonly Segment[],
  filter: KeyFilter,
  joinsRuns = false,
): Generator<void, Block[]> {
  const [first, last] = filter.owners;
  const key = getFilterKey(filter.owners);
  const blocks: Block[] = [];
  for (let count = 0; count < segments.length; count++) {
    const segment = segments[count]!;
    if (count % 8 === 7 || segment.byteLength > LARGE_SEGMENT_BYTES) yield;
    const index = reader.readIndex(segment);
    if (key !== null && !mayContain(index.ownerFilter, key)) continue;
    const end = searchColumn(index.blocks, OWNER, last, 1);
    for (let next = searchColumn(index.blocks, LAST + OWNER, first, 0); next < end;) {
      const position = next++;
      while (joinsRuns && next < end && isSameRun(index.blocks, position, next)) next++;
      const block = new Block(reader, segment, index, position, next);
      if (block.mayMatch(filter)) blocks.push(block);
    }
  }
  return blocks;
}

/** Runs work that could pause to its end. */
export function runSteps<Result>(steps: Generator<unknown, Result>): Result {
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}

export const listBlocks = (reader: SegmentReader, segments: readonly Segment[]): Block[] =>
  runSteps(findBlocks(reader, segments, { owners: ALL_ADDRESSES }));
