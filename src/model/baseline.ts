import type { Ip } from './address.ts';

/**
 * How far a connection got. No state depends on the policy, so editing `internal` or `sites` loses no baseline.
 * The index of each state is stored, and is the order in which a truncated query returns them.
 */
export const CONNECTION_STATES = [
  /** Both ends sent data or FIN. */
  'established',
  /** The client began it and the server sent data or FIN, which proves the client only to a server of ours. */
  'served',
  /** The client sent something other than a reset or ICMP: a datagram, or TCP seen one way or in mid-stream. */
  'attempted',
  /** A TCP SYN got no answer, or a reset. */
  'refused',
  'unsolicited',
  /** `client` was in the X-Forwarded-For header of a request that `server` relayed. */
  'forwarded',
] as const;
export type ConnectionState = (typeof CONNECTION_STATES)[number];

/** What a client did with one service of one server on one day. The counts are those of the busiest hour. */
export interface BaselineRow {
  /** Sorted. Empty if they are unknown, in which case the row counts at every site. */
  exporters: readonly string[];
  client: Ip;
  server: Ip;
  protocol: number;
  port: number;
  state: ConnectionState;
  ingress: number;
  /** Midnight UTC. */
  day: number;
  /** Bit n is set if it was active in hour n. */
  hours: number;
  connections: number;
  /** Aggregation rounds both with `roundUpBytes`. */
  clientBytes: number;
  serverBytes: number;
}

/** A name that a client looked up or asked for on one day, and the address that it led to. */
export interface NameRow {
  name: string;
  client: Ip;
  /** Null for a question with no address in its answer, and for a request through a forward proxy. */
  server: Ip | null;
  /** The first time on that UTC day. */
  firstSeenAt: number;
}
