import { createNetwork } from '../../../evidence/network.ts';
import { sum } from '../../../util/collections.ts';
import { getErrorMessage } from '../../../util/errors.ts';
import { floorTo, HOUR_MS, SECOND_MS } from '../../../util/time.ts';
import { Catalog } from '../catalog.ts';
import { getWindowStart } from '../retention.ts';
import { type SegmentRecord, Snapshot } from '../snapshot.ts';
import type { StoreSettings } from '../store-settings.ts';
import { SegmentReader } from '../table/segment-reader.ts';
import type { SegmentTarget } from '../table/segment-writer.ts';
import { WINDOW_DATASETS } from '../tables/datasets.ts';
import { planCompactions, planRollups } from './compaction.ts';
import { planConsolidations } from './consolidation.ts';
import { planEvictions } from './disk-limit.ts';
import { planExpiry } from './expiry.ts';
import { planFinalMerges, planTierMerges } from './merge.ts';
import type { MaintenanceContext, Task } from './task.ts';

export interface MaintenanceRequest {
  now: number;
  lookbackMs: number;
  internal: readonly string[];
  sites: Record<string, string[]>;
  /** The oldest catalog version that a query still reads. */
  oldestVersion: number;
  isImmediate: boolean;
}

export interface MaintenanceResult {
  /** A task ran, so another may be due. */
  hasWorked: boolean;
  /** Records that were deleted while rules could still have read them. */
  evictedCount: number;
  /** Why a task that is still due has failed. */
  fault: string | null;
}

const FILE_PREFIX = 'm';
const RETRY_DELAY_MS = 5 * SECOND_MS;
/** For indexes alone: a task reads each block once. */
const CACHE_BYTES = 2 ** 22;

/** Compacts, merges and deletes segments, one task at a time. Nothing else changes a segment once it is listed. */
export class Maintainer implements Disposable {
  readonly #catalog: Catalog;
  readonly #reader: SegmentReader;
  readonly #target: SegmentTarget;
  readonly #diskBytes: number;
  #snapshot = new Snapshot();
  /** By description. One task that fails must not block the others. */
  #failures = new Map<string, { message: string; retryAt: number }>();

  constructor({ directory, limits, isDurable, diskBytes }: StoreSettings) {
    this.#catalog = new Catalog(directory, isDurable);
    this.#reader = new SegmentReader(this.#catalog, CACHE_BYTES);
    this.#target = { directory: this.#catalog.directory, filePrefix: FILE_PREFIX, limits, isDurable };
    this.#diskBytes = diskBytes;
    this.#catalog.removeOrphans(FILE_PREFIX);
  }

  /** Runs the most urgent task that is due. */
  handle({
    now,
    lookbackMs,
    internal,
    sites,
    oldestVersion,
    isImmediate,
  }: MaintenanceRequest): MaintenanceResult {
    const catalog = this.#catalog;
    const snapshot = catalog.readSnapshot(this.#snapshot);
    this.#snapshot = snapshot;
    catalog.purge(Math.min(oldestVersion, snapshot.version));
    const windowStart = getWindowStart(snapshot, now, lookbackMs);
    const network = createNetwork(internal, sites);
    const context: MaintenanceContext = {
      catalog,
      reader: this.#reader,
      target: this.#target,
      snapshot,
      network,
      now,
      windowStart,
      isImmediate,
      mergeCurrentHour() {},
    };

    const previousFailures = this.#failures;
    const failures: typeof previousFailures = new Map();
    for (const task of this.#planTasks(context)) {
      let failure = previousFailures.get(task.description);
      if (!failure || isImmediate || performance.now() >= failure.retryAt) {
        try {
          const change = task.run();
          catalog.commit(change);
          previousFailures.delete(task.description);
          this.#failures = new Map([...previousFailures, ...failures]);
          const isEvicted = change.evictions?.some(({ to }) => to > now - lookbackMs) ?? false;
          const uniflows = change.removed?.filter(({ dataset }) => isEvicted && dataset === 'uniflows') ?? [];
          return this.#report(true, Math.ceil(sum(uniflows, ({ rowCount }) => rowCount) / 2));
        } catch (error) {
          const message = `evidence maintenance failed ${task.description}: ${getErrorMessage(error)}`;
          failure = { message, retryAt: performance.now() + RETRY_DELAY_MS };
        }
      }
      failures.set(task.description, failure);
    }
    this.#failures = failures;
    return this.#report(false, 0);
  }

  [Symbol.dispose](): void {
    this.#catalog[Symbol.dispose]();
  }

  #report(hasWorked: boolean, evictedCount: number): MaintenanceResult {
    return { hasWorked, evictedCount, fault: this.#failures.values().next().value?.message ?? null };
  }

  /** Only an eviction changes the flows and events of an hour that has not ended, so other tasks may overlap with it. */
  #createCurrentHourMerger(context: MaintenanceContext): () => void {
    const startedAt = performance.now();
    const isCurrent = ({ dataset, partition }: SegmentRecord) =>
      WINDOW_DATASETS.includes(dataset) && partition >= floorTo(context.now, HOUR_MS);
    let hasFailed = false;
    return () => {
      if (hasFailed) return;
      try {
        this.#snapshot = this.#catalog.readSnapshot(this.#snapshot);
        const now = context.now + performance.now() - startedAt;
        const [task] = planTierMerges({ ...context, snapshot: this.#snapshot, now }, isCurrent);
        if (task) this.#catalog.commit(task.run());
      } catch {
        // It is due again after the long task, and is reported then.
        hasFailed = true;
      }
    };
  }

  *#planTasks(exclusive: MaintenanceContext): Generator<Task> {
    // Only the first: if it fails, as on a full disk, the next would delete what is worth more.
    yield* planEvictions(exclusive, this.#diskBytes).take(1);
    const context = { ...exclusive, mergeCurrentHour: this.#createCurrentHourMerger(exclusive) };
    yield* planTierMerges(context);
    yield* planCompactions(context);
    yield* planExpiry(context);
    yield* planConsolidations(context, this.#diskBytes);
    yield* planRollups(context);
    yield* planFinalMerges(context);
  }
}
