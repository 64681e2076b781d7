import { Worker } from 'node:worker_threads';
import type { Log } from '../gate/context.ts';
import type { Batch } from '../storage/embedded/batch-writer.ts';
import type { SinkState } from '../storage/embedded/buffered-sink.ts';
import type { EmbeddedStore } from '../storage/embedded/store.ts';
import { addIngestCounts, type IngestCounts } from '../storage/ingest-counts.ts';
import { getBackoffDelayMs } from '../util/backoff.ts';
import { getErrorMessage, InputError } from '../util/errors.ts';
import { resolveSiblingModule } from '../util/package.ts';
import { SECOND_MS } from '../util/time.ts';
import type { SourceSettings } from './sources.ts';

export interface SourceStatus {
  name: string;
  fault: string | null;
}

export interface SourceThreadData {
  settings: SourceSettings[];
  /** The base directory of relative paths. */
  directory: string;
  internal: readonly string[];
  sinkState: SinkState;
}

export type LogLevel = 'info' | 'warn' | 'error';

export type MessageFromSources =
  | { type: 'batch'; batch: Batch }
  | { type: 'status'; statuses: SourceStatus[]; counts: IngestCounts }
  | { type: 'log'; level: LogLevel; fields: object; text: string }
  /** A source did not start, because of its settings. */
  | { type: 'refused'; message: string }
  | { type: 'stopped' };

export type MessageToSources =
  { type: 'committed' } | { type: 'policy'; internal: readonly string[] } | { type: 'stop' };

interface Dependencies {
  store: EmbeddedStore;
  directory: string;
  getInternal(): readonly string[];
  log: Log;
  onCrash(message: string): void;
}

const MAX_SILENCE_MS = 15 * SECOND_MS;
const STOP_TIMEOUT_MS = 5 * SECOND_MS;
const MIN_RESTART_DELAY_MS = SECOND_MS;
const MAX_RESTART_DELAY_MS = 30 * SECOND_MS;
/** Decoding makes short-lived objects, which die unseen in a young generation of this size. */
const YOUNG_GENERATION_MB = 16;

/** Files are identified by their contents, so the sources that follow them must share their checkpoints. */
export function groupSourcesByThread(sources: readonly SourceSettings[]): SourceSettings[][] {
  return [...Map.groupBy(sources, ({ type }, index) => (type === 'files' ? type : index)).values()];
}

/** Runs sources on a thread of their own, and starts it again from the checkpoints if it crashes. */
export class SourceThread {
  readonly #settings: SourceSettings[];
  readonly #dependencies: Dependencies;
  #worker: Worker | undefined;
  #internal: readonly string[] | undefined;
  #statuses: SourceStatus[] = [];
  #reportedAt = 0;
  #counts = addIngestCounts([]);
  #crashCount = 0;
  #restart: NodeJS.Timeout | undefined;
  #isStopping = false;

  constructor(settings: SourceSettings[], dependencies: Dependencies) {
    this.#settings = settings;
    this.#dependencies = dependencies;
    dependencies.store.remoteCounts.add(() => this.#counts);
  }

  /** Rejects if a source does not start. */
  start(): Promise<void> {
    const { store, directory, getInternal, log } = this.#dependencies;
    this.#internal = getInternal();
    const workerData = {
      settings: this.#settings,
      directory,
      internal: this.#internal,
      sinkState: store.getSinkState(),
    };
    const worker = new Worker(resolveSiblingModule(import.meta.url, 'source-worker'), {
      name: `${this.#settings[0]!.type} source`,
      workerData: workerData satisfies SourceThreadData,
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB },
    });
    this.#worker = worker;
    const started = Promise.withResolvers<void>();
    const earlierCounts = this.#counts;
    const startedAt = performance.now();
    let failure: unknown = new Error('it was terminated');
    const post = (message: MessageToSources) => worker.postMessage(message);

    worker.on('message', (message: MessageFromSources) => {
      if (message.type === 'batch') void store.write(message.batch).then(() => post({ type: 'committed' }));
      else if (message.type === 'log') log[message.level](message.fields, message.text);
      else if (message.type === 'status') {
        this.#statuses = message.statuses;
        this.#counts = addIngestCounts([earlierCounts, message.counts]);
        this.#reportedAt = performance.now();
        if (this.#internal !== getInternal()) post({ type: 'policy', internal: getInternal() });
        this.#internal = getInternal();
        started.resolve();
      } else {
        if (message.type === 'refused') failure = new InputError(message.message);
        void worker.terminate();
      }
    });
    worker.on('error', (error) => {
      failure = error;
    });
    worker.on('exit', () => {
      this.#worker = undefined;
      started.reject(failure);
      if (performance.now() - startedAt > MAX_RESTART_DELAY_MS) this.#crashCount = 0;
      if (!this.#isStopping && this.#statuses.length > 0) this.#scheduleRestart(getErrorMessage(failure));
    });
    return started.promise;
  }

  getStatuses(): SourceStatus[] {
    if (!this.#worker || performance.now() - this.#reportedAt < MAX_SILENCE_MS) return this.#statuses;
    return this.#statuses.map(({ name, fault }) => ({
      name,
      fault: fault ?? `The thread of ${name} is not responding`,
    }));
  }

  /** Its last batch is queued in the store by the time that this resolves. */
  async stop(): Promise<void> {
    this.#isStopping = true;
    clearTimeout(this.#restart);
    const worker = this.#worker;
    if (!worker) return;
    using _timeout = setTimeout(() => worker.terminate(), STOP_TIMEOUT_MS);
    worker.postMessage({ type: 'stop' } satisfies MessageToSources);
    await new Promise((resolve) => worker.once('exit', resolve));
  }

  #scheduleRestart(cause: string): void {
    this.#statuses = this.#statuses.map(({ name }) => ({
      name,
      fault: `The thread of ${name} crashed (${cause})`,
    }));
    this.#dependencies.onCrash(this.#statuses[0]!.fault!);
    const delayMs = getBackoffDelayMs(++this.#crashCount, MIN_RESTART_DELAY_MS, MAX_RESTART_DELAY_MS);
    this.#restart = setTimeout(() => this.start().catch(() => {}), delayMs);
  }
}
