import { BASELINE_RETENTION_MS } from '../../evidence/baseline.ts';
import type { ExporterState } from '../../evidence/exporter-activity.ts';
import type { Network } from '../../evidence/network.ts';
import { RecordValidator } from '../../evidence/record-validator.ts';
import type { SensorEvent } from '../../model/event.ts';
import { type DropCause, type Flow, getFlowTime } from '../../model/flow.ts';
import type { RecordSink, TimeRange } from '../../model/source.ts';
import { SECOND_MS } from '../../util/time.ts';
import { getIngestCounts, type IngestCounts, MAX_CLOCK_AHEAD_MS } from '../ingest-counts.ts';
import type { Batch } from './batch-writer.ts';
import { RecordBuffer } from './record-buffer.ts';
import { SharedMemoryPool } from './shared-memory-pool.ts';

/** What a sink resumes from. */
export interface SinkState {
  checkpoints: Map<string, string>;
  coverage: ExporterState[];
  /** The size at which it submits a batch without waiting for `poll`. */
  batchBytes: number;
}

export interface SinkDependencies {
  getNetwork(): Network;
  now(): number;
  /** Resolves once the batch is durable. */
  submit(batch: Batch): Promise<void>;
}

export const POLL_INTERVAL_MS = SECOND_MS / 4;
/** How often a copy of the coverage in memory forgets what has expired. */
export const BATCHES_PER_TRIM = 1000;
/** Under heavy traffic a batch grows for longer, since small segments have to be merged again. */
const HEAVY_TRAFFIC_BYTES = 2 ** 20;
const HEAVY_TRAFFIC_POLLS = 4;
const MAX_UNCOMMITTED_BATCHES = 3;
const RECORDS_PER_CLOCK_READING = 1024;

const READY = Promise.resolve();

/** Validates records and collects them into batches. A batch ends only between two ticks, with its checkpoints. */
export class BufferedSink implements RecordSink {
  readonly #dependencies: SinkDependencies;
  readonly #batchBytes: number;
  readonly #buffer = new RecordBuffer();
  readonly #pool = new SharedMemoryPool();
  readonly #validator: RecordValidator;
  readonly #checkpoints: Map<string, string>;
  #newCheckpoints = new Map<string, string>();
  readonly #uncommitted: Promise<void>[] = [];
  #recordCount = 0;
  #pollCount = 0;
  #flushCount = 0;
  #hasDrops = false;

  constructor({ checkpoints, coverage, batchBytes }: SinkState, dependencies: SinkDependencies) {
    this.#dependencies = dependencies;
    this.#batchBytes = batchBytes;
    this.#checkpoints = checkpoints;
    this.#validator = new RecordValidator(dependencies.getNetwork(), this.#buffer);
    for (const state of coverage) this.#validator.coverage.merge(state);
    this.#validator.coverage.takeChanges();
    this.#refreshValidator();
  }

  /** Everything that it was given is durable. */
  get isIdle(): boolean {
    return !this.#hasChanges() && this.#uncommitted.length === 0;
  }

  getCounts(): IngestCounts {
    return getIngestCounts(this.#validator);
  }

  flow(flow: Flow): void {
    this.#countRecord(getFlowTime(flow)!);
    this.#validator.flow(flow);
  }

  event(event: SensorEvent): void {
    this.#countRecord(event.time);
    this.#validator.event(event);
  }

  drop(cause: DropCause, detail?: string, count?: number, exporter?: string): void {
    this.#hasDrops = true;
    this.#validator.drop(cause, detail, count, exporter);
  }

  getCheckpoint(key: string): string | undefined {
    return this.#checkpoints.get(key);
  }

  setCheckpoint(key: string, checkpoint: string): void {
    if (this.#checkpoints.get(key) === checkpoint) return;
    this.#checkpoints.set(key, checkpoint);
    this.#newCheckpoints.set(key, checkpoint);
  }

  getAcceptedTimeRange(): TimeRange {
    this.#refreshValidator();
    return { earliest: this.#validator.minTime!, latest: this.#validator.maxTime! };
  }

  waitUntilReady(): Promise<void> {
    if (this.#buffer.byteLength < this.#batchBytes) return READY;
    if (this.#uncommitted.length >= MAX_UNCOMMITTED_BATCHES)
      return this.#uncommitted[0]!.then(() => this.waitUntilReady());
    this.flush();
    return READY;
  }

  async commit(): Promise<void> {
    this.flush();
    await this.#uncommitted.at(-1);
  }

  /** Call it every `POLL_INTERVAL_MS`. Returns whether all that it was given has been submitted. */
  poll(): boolean {
    this.#refreshValidator();
    const isDue = this.#buffer.byteLength < HEAVY_TRAFFIC_BYTES || ++this.#pollCount >= HEAVY_TRAFFIC_POLLS;
    if (isDue && this.#uncommitted.length === 0) this.flush();
    return !this.#hasChanges();
  }

  /** Submits what it has, without waiting. */
  flush(): void {
    if (!this.#hasChanges()) return;
    const checkpoints = this.#newCheckpoints;
    const coverage = this.#validator.coverage.takeChanges();
    if (++this.#flushCount % BATCHES_PER_TRIM === 0) this.#validator.coverage.trim(this.#validator.minTime!);
    this.#newCheckpoints = new Map();
    this.#recordCount = 0;
    this.#pollCount = 0;
    this.#hasDrops = false;
    if (this.#buffer.isEmpty && checkpoints.size + coverage.length === 0) return;
    const records = this.#buffer.take(this.#pool.allocate);
    const committed = this.#dependencies.submit({ records, checkpoints, coverage }).then(() => {
      this.#pool.release(records);
      this.#uncommitted.shift();
    });
    this.#uncommitted.push(committed);
  }

  #hasChanges(): boolean {
    return this.#recordCount > 0 || this.#hasDrops || this.#newCheckpoints.size > 0;
  }

  #countRecord(time: number): void {
    const isStale = this.#recordCount++ % RECORDS_PER_CLOCK_READING === 0;
    if (isStale || time > this.#validator.maxTime!) this.#refreshValidator();
  }

  #refreshValidator(): void {
    const now = this.#dependencies.now();
    this.#validator.network = this.#dependencies.getNetwork();
    this.#validator.minTime = now - BASELINE_RETENTION_MS;
    this.#validator.maxTime = now + MAX_CLOCK_AHEAD_MS;
  }
}
