import { type CoverageFilter, CoverageTracker } from '../../evidence/coverage.ts';
import type { Network } from '../../evidence/network.ts';
import type { Prefix } from '../../model/address.ts';
import type { Coverage } from '../../model/coverage.ts';
import { getErrorMessage } from '../../util/errors.ts';
import { addIngestCounts, type EvidenceStats, type IngestCounts } from '../ingest-counts.ts';
import type { Batch } from './batch-writer.ts';
import { BATCHES_PER_TRIM, BufferedSink, type SinkState } from './buffered-sink.ts';
import type { Catalog } from './catalog.ts';
import { ClockWatch } from './clock-watch.ts';
import { getDefaultDiskBytes, openCatalog } from './open.ts';
import { ArrivalWatch } from './queries/arrivals.ts';
import type { QueryContext, QuerySteps } from './queries/context.ts';
import { QueryRunner } from './query-runner.ts';
import { getRetentionStart, listEvictionGaps } from './retention.ts';
import { SegmentStore } from './segment-store.ts';
import { DEFAULT_LIMITS, type SegmentLimits, scaleLimits } from './table/table.ts';
import { createInlineExecutors, createThreadExecutors, type Executors } from './threads/executors.ts';
import { WriteQueue } from './write-queue.ts';

/** What the store needs of a policy. */
export interface StorePolicy {
  network: Network;
  settings: { internal: readonly string[]; sites: Record<string, string[]> };
  /** How far back rules read record by record. */
  lookback: number;
}

export interface EmbeddedOptions {
  directory: string;
  /** Asked each time, so that a reloaded policy takes effect. */
  getPolicy(): StorePolicy;
  cacheBytes?: number;
  diskBytes?: number | undefined;
  now?: () => number;
  /** Without threads, each write and each task of maintenance blocks the event loop. */
  useThreads?: boolean;
  limits?: Partial<SegmentLimits>;
  /** The longest that a query runs before the event loop gets a turn. */
  timeSliceMs?: number;
  onMigrationProgress?(doneRatio: number): void;
  onThreadCrash?(message: string): void;
}

const DEFAULT_CACHE_BYTES = 256 * 2 ** 20;

/**
 * A gate's evidence on its own disk. Batches become immutable segments, maintenance compacts and deletes them, and
 * queries read whichever are committed. Memory is only a cache.
 */
export class EmbeddedStore extends SegmentStore {
  /** For sources on this thread. A query sees all that it was given. */
  readonly sink: BufferedSink;
  /** Sources on other threads have sinks of their own, which add their counts here and call `write`. */
  readonly remoteCounts = new Set<() => IngestCounts>();
  readonly diskBytes: number;
  readonly #getPolicy: () => StorePolicy;
  readonly #now: () => number;
  readonly #batchBytes: number;
  readonly #catalog: Catalog;
  readonly #runner: QueryRunner;
  readonly #executors: Executors;
  readonly #queue: WriteQueue;
  readonly #coverage = new CoverageTracker();
  /** With those of the batches that are still queued. */
  readonly #checkpoints: Map<string, string>;
  readonly #clockWatch = new ClockWatch();
  #maintenance: Promise<unknown> = Promise.resolve();
  #maintenanceFault: string | null = null;
  #evictedCount = 0;
  #closing: Promise<void> | undefined;

  /** The caller has the directory's lock. */
  constructor(options: EmbeddedOptions) {
    super();
    const {
      directory,
      getPolicy,
      cacheBytes = DEFAULT_CACHE_BYTES,
      now = Date.now,
      onThreadCrash = () => {},
    } = options;
    const limits = { ...scaleLimits(DEFAULT_LIMITS, cacheBytes / DEFAULT_CACHE_BYTES), ...options.limits };
    const { onMigrationProgress } = options;
    const catalog = openCatalog({
      directory,
      network: getPolicy().network,
      limits,
      isDurable: true,
      now: now(),
      onMigrationProgress,
    });
    this.#getPolicy = getPolicy;
    this.#now = now;
    this.#batchBytes = limits.sortBytes / 4;
    this.#catalog = catalog;
    this.#runner = new QueryRunner(catalog, cacheBytes, options.timeSliceMs);
    this.#checkpoints = catalog.readCheckpoints();
    for (const state of catalog.readCoverage()) this.#coverage.merge(state);
    this.diskBytes = options.diskBytes ?? getDefaultDiskBytes(catalog);

    const settings = { directory, limits, isDurable: true, diskBytes: this.diskBytes };
    this.#executors = options.useThreads
      ? createThreadExecutors(settings, onThreadCrash)
      : createInlineExecutors(settings);
    this.#queue = new WriteQueue(
      (batch, sequence) => this.#commit(batch, sequence),
      catalog.readProperty('last-batch') ?? 0,
    );
    const getNetwork = () => getPolicy().network;
    this.sink = new BufferedSink(this.getSinkState(), {
      getNetwork,
      now,
      submit: (batch) => this.write(batch),
    });
  }

  getSinkState(): SinkState {
    return {
      checkpoints: new Map(this.#checkpoints),
      coverage: this.#catalog.readCoverage(),
      batchBytes: this.#batchBytes,
    };
  }

  /** Resolves once the batch is durable and queries see it. A failure is retried, and is a fault meanwhile. */
  write(batch: Batch): Promise<void> {
    for (const [key, checkpoint] of batch.checkpoints) this.#checkpoints.set(key, checkpoint);
    return this.#queue.push(batch);
  }

  /** Makes everything so far durable, or rejects. */
  commit(): Promise<void> {
    this.sink.flush();
    return this.#queue.drain();
  }

  /** Call it every `POLL_INTERVAL_MS`. */
  poll(): void {
    this.sink.poll();
    this.#clockWatch.poll(this.#getCounts());
    this.#runner.retryFailedRead();
  }

  /** Does the maintenance that is due. With `isImmediate`, that includes what would wait for further rows. */
  maintain({ isImmediate = false } = {}): Promise<void> {
    const done = this.#maintenance.then(() => this.#runTasks(isImmediate));
    this.#maintenance = done.catch(() => {});
    return done;
  }

  async readCoverage(now: number, filter?: CoverageFilter): Promise<Coverage> {
    if (!this.sink.isIdle) await this.#catchUp();
    const coverage = this.#coverage.describe(now, filter);
    coverage.gaps.push(...listEvictionGaps(this.#runner.snapshot.evictions, now, this.#getPolicy().lookback));
    return coverage;
  }

  watchRecords(target: Prefix): () => Promise<boolean> {
    const watch = new ArrivalWatch(target, this.#runner.snapshot);
    return () => this.query((context) => watch.mayHaveArrived(context));
  }

  /** Why evidence may be missing right now, or null. */
  getFault(): string | null {
    return this.#queue.fault ?? this.#runner.fault ?? this.#maintenanceFault ?? this.#clockWatch.fault;
  }

  getStats(): EvidenceStats & { diskBytes: number } {
    const { reader, snapshot } = this.#runner;
    return {
      ...this.#getCounts(),
      bytes: reader.cachedBytes,
      diskBytes: snapshot.byteLength,
      evictedEarly: this.#evictedCount,
    };
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  protected async query<Result>(begin: (context: QueryContext) => QuerySteps<Result>): Promise<Result> {
    if (!this.sink.isIdle) await this.#catchUp();
    return this.#runner.run(this.#getPolicy().network, begin);
  }

  /** A write that fails is a fault, and no reason for a query to fail too. */
  async #catchUp(): Promise<void> {
    if (this.#queue.fault === null) await this.commit().catch(() => {});
  }

  #getCounts(): IngestCounts {
    return addIngestCounts([
      this.sink.getCounts(),
      ...this.remoteCounts.values().map((getCounts) => getCounts()),
    ]);
  }

  async #commit(batch: Batch, sequence: number): Promise<void> {
    const now = this.#now();
    const horizon = getRetentionStart(this.#runner.snapshot, now);
    await this.#executors.writer.run({ batch, sequence, now, horizon });
    // In one tick, so that coverage never promises records that a query cannot read.
    this.#runner.refresh();
    for (const state of batch.coverage) this.#coverage.merge(state);
    if (sequence % BATCHES_PER_TRIM === 0) this.#coverage.trim(horizon);
  }

  async #runTasks(isImmediate: boolean): Promise<void> {
    try {
      for (let hasWorked = true; hasWorked && !this.#closing;) {
        const { lookback: lookbackMs, settings } = this.#getPolicy();
        const { internal, sites } = settings;
        const { oldestVersion } = this.#runner;
        const request = { now: this.#now(), lookbackMs, internal, sites, oldestVersion, isImmediate };
        const result = await this.#executors.maintainer.run(request);
        this.#runner.refresh();
        this.#evictedCount += result.evictedCount;
        this.#maintenanceFault = result.fault;
        hasWorked = result.hasWorked;
      }
    } catch (error) {
      if (this.#closing) return;
      this.#maintenanceFault = `evidence maintenance failed: ${getErrorMessage(error)}`;
    }
    if (this.#maintenanceFault !== null) throw new Error(this.#maintenanceFault);
  }

  async #close(): Promise<void> {
    await using resources = new AsyncDisposableStack();
    resources.use(this.#catalog);
    resources.defer(() => this.#executors.writer.close());
    resources.defer(() => this.#executors.maintainer.close().then(() => this.#maintenance as Promise<void>));
    this.sink.flush();
    await this.#queue.close();
  }
}
