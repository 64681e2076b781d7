import type { CoverageFilter } from '../../evidence/coverage.ts';
import type { Network } from '../../evidence/network.ts';
import { RecordValidator } from '../../evidence/record-validator.ts';
import { stitchInBatches } from '../../evidence/stitching.ts';
import type { Uniflow } from '../../evidence/uniflows.ts';
import type { Ip } from '../../model/address.ts';
import type { Connection } from '../../model/connection.ts';
import type { Coverage } from '../../model/coverage.ts';
import type { SensorEvent } from '../../model/event.ts';
import type { DropCause, Flow, FlowSink } from '../../model/flow.ts';
import { resolveSiblingModule } from '../../util/package.ts';
import { listPairBlocks, scanPairs } from '../embedded/aggregation.ts';
import type { NewSegment } from '../embedded/catalog.ts';
import { createAggregateCache, type QueryContext, type QuerySteps } from '../embedded/queries/context.ts';
import { RecordBuffer } from '../embedded/record-buffer.ts';
import { SegmentStore } from '../embedded/segment-store.ts';
import { SharedMemoryPool } from '../embedded/shared-memory-pool.ts';
import { type SegmentRecord, Snapshot } from '../embedded/snapshot.ts';
import { ALL_ADDRESSES } from '../embedded/table/address-ranges.ts';
import { runSteps } from '../embedded/table/block.ts';
import { SegmentReader } from '../embedded/table/segment-reader.ts';
import { DEFAULT_LIMITS, type SegmentLimits } from '../embedded/table/table.ts';
import { getDataset } from '../embedded/tables/datasets.ts';
import { ThreadExecutor } from '../embedded/threads/executor.ts';
import { CaptureEnd } from './capture-end.ts';
import { encodeSegments } from './encode.ts';
import { SpillFile } from './spill-file.ts';

export interface CaptureOptions {
  /** The size of the cache, which also sets how much stays off the disk. */
  cacheBytes?: number;
  limits?: Partial<SegmentLimits>;
}

const DEFAULT_CACHE_BYTES = 256 * 2 ** 20;
const MAX_SAMPLED_UNIFLOWS = 20_000;

/**
 * The records of some files, in the embedded store's segments and in bounded memory. Nothing expires and nothing is
 * compacted, so it answers for any moment of the capture: a baseline is aggregated when it is asked for.
 */
export class CaptureStore extends SegmentStore implements FlowSink, AsyncDisposable {
  readonly validator: RecordValidator;
  uniflowCount = 0;
  /** The two addresses of evenly spaced uniflows. */
  sample: [Ip, Ip][] = [];
  #sampleStride = 1;
  readonly #limits: SegmentLimits;
  readonly #buffer = new RecordBuffer();
  readonly #pool = new SharedMemoryPool();
  readonly #end = new CaptureEnd();
  readonly #file: SpillFile;
  readonly #reader: SegmentReader;
  readonly #aggregates: NonNullable<QueryContext['aggregates']>;
  readonly #encoder: ThreadExecutor<Uint8Array, NewSegment[]>;
  readonly #segments = new Map<number, SegmentRecord>();
  #snapshot: Snapshot | undefined;
  #encoding: Promise<void> | undefined;

  constructor(network: Network, { cacheBytes = DEFAULT_CACHE_BYTES, limits }: CaptureOptions = {}) {
    super();
    this.validator = new RecordValidator(network, {
      addUniflow: (uniflow) => this.#addUniflow(uniflow),
      addEvent: (event) => this.#buffer.addEvent(event),
    });
    this.#limits = { ...DEFAULT_LIMITS, ...limits };
    this.#file = new SpillFile(cacheBytes / 8);
    this.#reader = new SegmentReader(this.#file, cacheBytes);
    this.#aggregates = createAggregateCache(cacheBytes / 4);
    const workerData = { name: 'encoder', limits: this.#limits };
    this.#encoder = new ThreadExecutor(resolveSiblingModule(import.meta.url, 'encoder-worker'), workerData);
  }

  flow(flow: Flow): void {
    this.validator.flow(flow);
  }

  event(event: SensorEvent): void {
    this.validator.event(event);
  }

  drop(cause: DropCause, detail?: string, count?: number, exporter?: string): void {
    this.validator.drop(cause, detail, count, exporter);
  }

  /** Await it between chunks of input. It passes a full buffer to another thread, once that one is free. */
  async waitUntilReady(): Promise<void> {
    if (this.#buffer.byteLength < this.#limits.sortBytes / 4) return;
    const records = this.#buffer.take(this.#pool.allocate);
    const previous = this.#encoding;
    const encoding = Promise.resolve(previous).then(async () => {
      this.#addSegments(await this.#encoder.run(records));
      this.#pool.release(records);
      if (this.#encoding === encoding) this.#encoding = undefined;
    });
    // Whatever awaits it next reports a failure.
    encoding.catch(() => {});
    this.#encoding = encoding;
    await previous;
  }

  async readCoverage(now: number, filter?: CoverageFilter): Promise<Coverage> {
    return this.validator.coverage.describe(now, filter);
  }

  /** The end of the sensors' coverage, or null if there are no flows. */
  end(): number | null {
    return this.#end.find();
  }

  /** Stitches every uniflow, hour by hour in order. Within an hour, the connections come in no order of time. */
  async forEachConnection(
    visit: (connection: Connection) => void,
    onProgress?: (doneRatio: number) => void,
  ): Promise<void> {
    // The reuse of a port by other peers helps to tell the initiator, so larger chunks are better here.
    const chunkBytes = 4 * this.#limits.chunkBytes;
    let doneCount = 0;
    for (const segments of (await this.#flush()).getPartitions('uniflows').values()) {
      const blocks = listPairBlocks(this.#reader, segments);
      for (const chunk of scanPairs(blocks, { filter: { owners: ALL_ADDRESSES }, chunkBytes })) {
        if (!chunk) continue;
        runSteps(stitchInBatches(chunk.uniflows, this.validator.network, visit));
        doneCount += chunk.uniflows.length;
        onProgress?.(doneCount / this.uniflowCount);
      }
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#encoder.close();
    this.#file[Symbol.dispose]();
  }

  protected async query<Result>(begin: (context: QueryContext) => QuerySteps<Result>): Promise<Result> {
    const snapshot = await this.#flush();
    return runSteps(
      begin({
        reader: this.#reader,
        snapshot,
        network: this.validator.network,
        aggregates: this.#aggregates,
      }),
    );
  }

  #addUniflow(uniflow: Uniflow): void {
    this.#buffer.addUniflow(uniflow);
    this.#end.addUniflow(uniflow.end);
    if (this.uniflowCount++ % this.#sampleStride !== 0) return;
    if (this.sample.push([uniflow.src, uniflow.dst]) < MAX_SAMPLED_UNIFLOWS) return;
    this.sample = this.sample.filter((_, index) => index % 2 === 0);
    this.#sampleStride *= 2;
  }

  async #flush(): Promise<Snapshot> {
    if (!this.#buffer.isEmpty) this.#addSegments(encodeSegments(this.#buffer.take(), this.#limits));
    if (this.#encoding) await this.#encoding;
    this.#snapshot ??= new Snapshot(0, new Map(this.#segments));
    return this.#snapshot;
  }

  #addSegments(segments: NewSegment[]): void {
    for (const { data, ...segment } of segments) {
      const id = this.#file.add(data!);
      const { table } = getDataset(segment.dataset);
      this.#segments.set(id, { ...segment, id, table, status: 'pending', pruneLevel: 0 });
    }
    this.#snapshot = undefined;
    this.#aggregates.clear();
  }
}
