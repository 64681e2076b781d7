import type { Network } from '../../evidence/network.ts';
import { minBy } from '../../util/collections.ts';
import { LONG_WORK_MS, yieldTurn } from '../../util/scheduler.ts';
import type { Catalog } from './catalog.ts';
import type { QueryContext, QuerySteps } from './queries/context.ts';
import { BaselinePageCache } from './queries/page-cache.ts';
import type { Snapshot } from './snapshot.ts';
import { SegmentReadError, SegmentReader } from './table/segment-reader.ts';

const TIME_SLICE_MS = 2;

/** Runs each query on one snapshot, in time slices, so that a short one never waits for a long one to end. */
export class QueryRunner {
  readonly reader: SegmentReader;
  snapshot: Snapshot;
  readonly #catalog: Catalog;
  readonly #pages = new BaselinePageCache();
  readonly #timeSliceMs: number;
  readonly #paused = new Set<{ snapshot: Snapshot }>();
  #readError: SegmentReadError | null = null;

  constructor(catalog: Catalog, cacheBytes: number, timeSliceMs = TIME_SLICE_MS) {
    this.#timeSliceMs = timeSliceMs;
    this.#catalog = catalog;
    this.reader = new SegmentReader(catalog, cacheBytes);
    this.snapshot = catalog.readSnapshot();
  }

  /** The segments that were removed up to this catalog version can be deleted. */
  get oldestVersion(): number {
    return Math.min(
      this.snapshot.version,
      minBy(this.#paused, ({ snapshot }) => snapshot.version),
    );
  }

  /** Set from a failed read until `retryFailedRead` succeeds. */
  get fault(): string | null {
    return this.#readError && `evidence cannot be read: ${this.#readError.message}`;
  }

  refresh(): void {
    const previous = this.snapshot;
    this.snapshot = this.#catalog.readSnapshot(previous);
    if (this.snapshot === previous) return;
    for (const [id, segment] of previous.segments)
      if (!this.snapshot.segments.has(id)) this.reader.evict(segment);
  }

  retryFailedRead(): void {
    if (!this.#readError) return;
    const { segment, blockIndex } = this.#readError;
    try {
      const index = this.snapshot.segments.has(segment.id) && this.reader.readIndex(segment);
      if (index && blockIndex !== null) this.reader.readBlock(segment, index, blockIndex);
      this.#readError = null;
    } catch {
      // The fault stands.
    }
  }

  async run<Result>(network: Network, begin: (context: QueryContext) => QuerySteps<Result>): Promise<Result> {
    const { reader, snapshot } = this;
    const steps = begin({ reader, snapshot, network, pages: this.#pages });
    let step = this.#runSlice(steps);
    if (step.done) return step.value;

    const arrivedAt = performance.now();
    const query = { snapshot };
    this.#paused.add(query);
    try {
      for (let sliceCount = 1; !step.done; sliceCount++) {
        const elapsedMs = sliceCount * this.#timeSliceMs;
        // Long queries run in order of arrival, so that few hold much memory at once.
        await yieldTurn(elapsedMs < LONG_WORK_MS ? elapsedMs : LONG_WORK_MS + arrivedAt);
        step = this.#runSlice(steps);
      }
      return step.value;
    } finally {
      this.#paused.delete(query);
    }
  }

  #runSlice<Result>(steps: QuerySteps<Result>): IteratorResult<void, Result> {
    const deadline = performance.now() + this.#timeSliceMs;
    try {
      let step = steps.next();
      while (!step.done && performance.now() < deadline) step = steps.next();
      return step;
    } catch (error) {
      if (error instanceof SegmentReadError) this.#readError = error;
      throw error;
    }
  }
}
