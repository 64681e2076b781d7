import type { FlowQuery } from '../../../evidence/store.ts';
import { compareIps } from '../../../model/address.ts';
import { type AddressRange, AddressSet, getPrefixRange, rangeContains } from '../table/address-ranges.ts';
import { type Block, findBlocks } from '../table/block.ts';
import { PEER, type Rows, TIME } from '../table/rows.ts';
import { getGroupPortKey, getRowPortKey, isOutbound } from '../tables/uniflows.ts';
import type { QueryContext, QuerySteps } from './context.ts';

/** `portKey` and `isInbound` are the target's. */
export type UniflowVisitor = (
  rows: Rows,
  row: number,
  time: number,
  portKey: number,
  isInbound: boolean,
) => void;

/** With no more blocks to decode than this, the peer's side is not worth a look. */
const FEW_BLOCKS = 8;

const overlaps = (a: AddressRange, b: AddressRange): boolean =>
  compareIps(a[0], b[1]) <= 0 && compareIps(b[0], a[1]) <= 0;

/** The uniflows that match a query, under the target's address or, if that is less to read, under the peer's. */
export class FlowScan {
  /** Those of the latest segment first. Some are runs. */
  blocks: Block[] = [];
  readonly #query: FlowQuery;
  readonly #owners: AddressRange;
  readonly #peers: AddressRange | undefined;
  readonly #isFromPeer: boolean;

  static *plan(context: QueryContext, query: FlowQuery): QuerySteps<FlowScan> {
    const target = getPrefixRange(query.target);
    const peers = query.peers && getPrefixRange(query.peers);
    const direct = new FlowScan(query, target, peers, false);
    yield* direct.#findBlocks(context);
    if (!peers || overlaps(target, peers)) return direct;
    const decodedCount = direct.blocks.filter((block) => !direct.isSummarized(block)).length;
    if (decodedCount <= FEW_BLOCKS) return direct;
    const fromPeer = new FlowScan(query, peers, target, true);
    yield* fromPeer.#findBlocks(context);
    return fromPeer.blocks.length < decodedCount ? fromPeer : direct;
  }

  private constructor(
    query: FlowQuery,
    owners: AddressRange,
    peers: AddressRange | undefined,
    isFromPeer: boolean,
  ) {
    this.#query = query;
    this.#owners = owners;
    this.#peers = peers;
    this.#isFromPeer = isFromPeer;
  }

  /** The target's port key in all of the block's rows, or -1. */
  getPortKey(block: Block): number {
    return block.isUniform && !this.#isFromPeer ? getGroupPortKey(block.firstGroup) : -1;
  }

  /** Every row matches and has one port key, so the index answers for the block. */
  isSummarized(block: Block): boolean {
    if (this.getPortKey(block) < 0 || block.minTime < this.#query.from || block.maxTime > this.#query.to)
      return false;
    const [owners, peers] = [this.#owners, this.#peers];
    if (peers && !(rangeContains(peers, block.firstPeer) && rangeContains(peers, block.lastPeer)))
      return false;
    return owners[0] === owners[1] || !overlaps(owners, [block.firstPeer, block.lastPeer]);
  }

  /** Skips the rows that ended before `getSince()`, which may rise meanwhile. */
  *visit(run: Block, getSince: () => number, visitor: UniflowVisitor): QuerySteps<void> {
    for (const block of run.split()) {
      if (block.maxTime >= getSince()) this.#visitBlock(block, getSince(), visitor);
      yield;
    }
  }

  #visitBlock(block: Block, since: number, visitor: UniflowVisitor): void {
    const [owners, peers, isFromPeer] = [this.#owners, this.#peers, this.#isFromPeer];
    const [from, to] = [Math.max(since, this.#query.from), this.#query.to];
    const { partition } = block.segment;
    const isHost = owners[0] === owners[1];
    const rows = block.readOwners(owners);
    const { words, width, length } = rows;
    for (let row = 0; row < length; row++) {
      const time = partition + words[row * width + TIME]!;
      if (time < from || time > to) continue;
      if (peers && !rangeContains(peers, rows.getAddress(row, PEER))) continue;
      const isInbound = isOutbound(rows, row) === isFromPeer;
      // A uniflow with both ends in the target counts once, as outbound.
      if (!isHost && isInbound && rangeContains(owners, rows.getAddress(row, PEER))) continue;
      visitor(rows, row, time, getRowPortKey(rows, row, isFromPeer), isInbound);
    }
  }

  *#findBlocks({ reader, snapshot }: QueryContext): QuerySteps<void> {
    const { from, to } = this.#query;
    const filter = { owners: this.#owners, peers: this.#peers && new AddressSet([this.#peers]) };
    const joinsRuns = !this.#peers && this.#owners[0] === this.#owners[1];
    const blocks = yield* findBlocks(reader, snapshot.list('uniflows', from, to), filter, joinsRuns);
    const overlapsPeriod = ({ minTime, maxTime }: Block) => maxTime >= from && minTime <= to;
    this.blocks = blocks
      .filter(overlapsPeriod)
      .reverse()
      .flatMap((run) =>
        run.minTime >= from && run.maxTime <= to ? run : run.split().filter(overlapsPeriod),
      );
  }
}
