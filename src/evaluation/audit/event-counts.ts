import { classifyAlert } from '../../detection/accusations.ts';
import { getForwardedClient } from '../../evidence/forwarded-clients.ts';
import { loadEvents } from '../../evidence/load.ts';
import type { EvidenceStore } from '../../evidence/store.ts';
import { type Ip, parsePrefix, prefixContains } from '../../model/address.ts';
import type { Connection } from '../../model/connection.ts';
import type { SensorEvent } from '../../model/event.ts';
import type { Policy } from '../../policy/policy.ts';
import type { Metric } from '../../policy/triggers.ts';
import { partitionPoint } from '../../util/collections.ts';
import { floorTo, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../util/time.ts';

/** At least the tolerances of `bindEvents`, with and without a client port. */
export const CLOCK_MARGIN_MS = 5 * MINUTE_MS;
const PORTLESS_MARGIN_MS = 30 * SECOND_MS;
const ADDRESS_FAMILIES = ['0.0.0.0/0', '::/0'].map((text) => parsePrefix(text)!);

/** An upper bound on what an event adds to each metric. */
function measureEvent(event: SensorEvent, policy: Policy): Partial<Record<Metric, number>> {
  if (event.kind === 'alert') return { alerts: Number(classifyAlert(event, policy) !== null) };
  if (event.kind === 'rpc') return { serviceCalls: Number(/^svcctl:/i.test(event.operation)) };
  if (event.kind === 'login') {
    const isFailure = event.result === 'failure' || event.result === 'none';
    return { failedLogins: isFailure ? Math.max(1, event.failureCount) : 0 };
  }
  if (event.kind !== 'http') return {};
  const failedRequests = Number((event.status ?? 0) >= 400);
  return { requests: 1, failedRequests, uriMatches: Number(event.uriSignature !== null) };
}

/** Weights added in order of time, and their sum over any period. */
class TimeSeries {
  readonly #times: number[] = [];
  readonly #totals = [0];

  add(time: number, weight: number): void {
    this.#times.push(time);
    this.#totals.push(this.#totals.at(-1)! + weight);
  }

  sumBetween(from: number, to: number): number {
    const getTotal = (isBefore: (time: number) => boolean) =>
      this.#totals[partitionPoint(this.#times, isBefore)]!;
    return getTotal((time) => time <= to) - getTotal((time) => time < from);
  }
}

/** A client that is seen only in the header of a trusted proxy, and so has no connections. */
export interface ForwardedClient {
  times: number[];
  totals: Map<Metric, number>;
}

/** Upper bounds on the events that can bind to a connection. */
export class EventCounts {
  readonly forwardedClients = new Map<Ip, ForwardedClient>();
  /** By metric, client and client port, which is 0 where the log has none. */
  readonly #series = new Map<Metric, Map<Ip, Map<number, TimeSeries>>>();

  static async load(store: EvidenceStore, policy: Policy, period: { from: number; to: number }) {
    const counts = new EventCounts();
    const kinds = ['alert', 'http', 'login', 'rpc'] as const;
    for (let from = floorTo(period.from, HOUR_MS); from <= period.to; from += HOUR_MS) {
      for (const target of ADDRESS_FAMILIES) {
        const query = { target, kinds, from, to: from + HOUR_MS - 1, limit: Number.POSITIVE_INFINITY };
        // An event is found by each of its addresses, which may be of both families.
        for (const event of (await loadEvents(store, query)).events)
          if (prefixContains(target, event.client)) counts.#addEvent(event, policy);
      }
    }
    return counts;
  }

  hasMetric(metric: Metric): boolean {
    return this.#series.has(metric);
  }

  countEvents(metric: Metric, { client, clientPort, start, end }: Connection): number {
    const byPort = this.#series.get(metric)?.get(client);
    if (!byPort) return 0;
    return (
      (byPort.get(clientPort)?.sumBetween(start - CLOCK_MARGIN_MS, end + CLOCK_MARGIN_MS) ?? 0) +
      (byPort.get(0)?.sumBetween(start - PORTLESS_MARGIN_MS, end + PORTLESS_MARGIN_MS) ?? 0)
    );
  }

  #addEvent(event: SensorEvent, policy: Policy): void {
    const address = getForwardedClient(event, policy);
    const forwarded =
      address === null
        ? null
        : this.forwardedClients.getOrInsertComputed(address, () => ({ times: [], totals: new Map() }));
    forwarded?.times.push(event.time);
    for (const [metric, weight] of Object.entries(measureEvent(event, policy)) as [Metric, number][]) {
      if (weight === 0) continue;
      forwarded?.totals.set(metric, (forwarded.totals.get(metric) ?? 0) + weight);
      this.#series
        .getOrInsertComputed(metric, () => new Map())
        .getOrInsertComputed(event.client, () => new Map())
        .getOrInsertComputed(event.clientPort ?? 0, () => new TimeSeries())
        .add(event.time, weight);
    }
  }
}
