import type { Network } from '../../../evidence/network.ts';
import type { Catalog, CatalogChange } from '../catalog.ts';
import type { Snapshot } from '../snapshot.ts';
import type { SegmentReader } from '../table/segment-reader.ts';
import type { SegmentTarget } from '../table/segment-writer.ts';

export interface MaintenanceContext {
  catalog: Catalog;
  reader: SegmentReader;
  target: SegmentTarget;
  snapshot: Snapshot;
  network: Network;
  now: number;
  /** Rules read the hours from this one on record by record. */
  windowStart: number;
  /** No task waits for further rows. */
  isImmediate: boolean;
  /** A long task calls it between its chunks, or the current hour's small segments would pile up meanwhile. */
  mergeCurrentHour(): void;
}

/** One atomic step of maintenance. */
export interface Task {
  /** Says what it does to which partition, for an error message. */
  description: string;
  run(): CatalogChange;
}

/** The distance from `time`, so that a clock that went back delays nothing for ever. */
export const hasElapsed = (
  { now, isImmediate }: MaintenanceContext,
  time: number,
  durationMs: number,
): boolean => isImmediate || Math.abs(now - time) >= durationMs;
