import type { Ip, Prefix } from '../model/address.ts';
import type { BaselineRow, ConnectionState, NameRow } from '../model/baseline.ts';
import type { Role } from '../model/connection.ts';
import type { Coverage } from '../model/coverage.ts';
import type { EventKind, SensorEvent } from '../model/event.ts';
import type { BusyPort } from '../model/snapshot.ts';
import type { CoverageFilter } from './coverage.ts';
import type { UniflowTable } from './uniflows.ts';

/** The uniflows, in both directions, that have an end in `target` and ended within `[from, to]`. */
export interface FlowQuery {
  target: Prefix;
  /** Only those whose other end is in this prefix. */
  peers?: Prefix | undefined;
  from: number;
  to: number;
}

/** What `sampleUniflows` keeps of them. The rows are in any order. */
export interface FlowPage {
  uniflows: UniflowTable;
  busyPorts: BusyPort[];
}

/** The rows in which an address of `target` has `role`, from the uniflows that ended before `to`. */
export interface BaselineQuery {
  target: Prefix;
  role: Role;
  /** Only those whose other end is in one of these prefixes. */
  peers?: readonly Prefix[] | undefined;
  states?: readonly ConnectionState[] | undefined;
  /** Midnight UTC: the first day. */
  from: number;
  /** A whole hour. */
  to: number;
  limit: number;
}

/** What `selectBaseline` keeps of them, merged and in its order. */
export interface BaselinePage {
  rows: BaselineRow[];
  truncated: boolean;
}

/** The events within `[from, to]` that have one of their `listEventAddresses` in `target`. */
export interface EventQuery {
  target: Prefix;
  kinds: readonly EventKind[];
  /** Only those whose `getEventPeer` is this address. */
  peer?: Ip | undefined;
  /** Only those whose client is in `target`, however many others were sent to it. */
  asClient?: boolean | undefined;
  from: number;
  to: number;
  /** For each kind. */
  limit: number;
}

/** What `selectEvents` keeps of them: the latest of each kind, in any order. */
export interface EventPage {
  events: SensorEvent[];
  /** For each kind that was truncated: no event from this time on is missing. */
  completeSince: Partial<Record<EventKind, number>>;
}

/** The rows that lead to `server`, or whose name is at or below `domain`. `from` is midnight UTC. */
export type NameQuery = ({ server: Ip } | { domain: string }) & { from: number; to: number; limit: number };

/** Merged by `mergeNameRows`, in any order. If there are over `limit`, any `limit` of them. */
export interface NamePage {
  rows: NameRow[];
  truncated: boolean;
}

/**
 * Stores only append and answer these queries. Stitching, verification and rules are the same code over all of them.
 * For the same records, every store gives the same answer, whatever their order of arrival. A store that has lost
 * records reports a gap in `readCoverage`, and one that cannot answer rejects.
 */
export interface EvidenceStore {
  readFlows(query: FlowQuery): Promise<FlowPage>;
  readBaseline(query: BaselineQuery): Promise<BaselinePage>;
  readEvents(query: EventQuery): Promise<EventPage>;
  readNames(query: NameQuery): Promise<NamePage>;
  /** Within the baseline's retention period up to `now`. */
  readCoverage(now: number, filter?: CoverageFilter): Promise<Coverage>;
  /** Returns a test of whether a flow or an event of `target` may have been stored since this call. It reads no record. */
  watchRecords?(target: Prefix): () => Promise<boolean>;
}
