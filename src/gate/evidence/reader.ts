import { BASELINE_RETENTION_MS } from '../../evidence/baseline.ts';
import { loadConnections, loadEvents } from '../../evidence/load.ts';
import type {
  BaselinePage,
  BaselineQuery,
  EventQuery,
  EvidenceStore,
  FlowQuery,
} from '../../evidence/store.ts';
import { type Ip, type Prefix, parsePrefix, prefixContains, toPrefix } from '../../model/address.ts';
import { FlowFlags, type Role } from '../../model/connection.ts';
import type { EventKind } from '../../model/event.ts';
import type { Policy } from '../../policy/policy.ts';
import { memoize } from '../../util/memoize.ts';
import { DAY_MS, floorTo, HOUR_MS } from '../../util/time.ts';

const MAX_BASELINE_ROWS = 20_000;
const MAX_EVENTS_PER_KIND = 5000;

const parseInternalRanges = memoize(({ settings }: Policy) =>
  settings.internal.map((text) => parsePrefix(text)!),
);

/** `address` stands for each address of `prefix` that has one of `roles`. */
interface Alias {
  address: Ip;
  prefix: Prefix;
  roles: readonly Role[];
}

interface View {
  alias?: Alias;
  only?: { address: Ip; peers: Prefix };
}

/** A store's queries, with the periods and limits of one moment and policy. */
export class EvidenceReader {
  readonly store: EvidenceStore;
  readonly policy: Policy;
  readonly now: number;
  /** A whole hour. Connections and events are read from here on, and the baseline before it. */
  readonly from: number;
  readonly baselineFrom: number;
  readonly internalRanges: Prefix[];

  readonly #view: View;

  constructor(
    { store, policy, now }: { store: EvidenceStore; policy: Policy; now: number },
    view: View = {},
  ) {
    this.store = store;
    this.policy = policy;
    this.now = now;
    this.from = floorTo(now - policy.lookback, HOUR_MS);
    this.baselineFrom = floorTo(now - BASELINE_RETENTION_MS, DAY_MS);
    this.internalRanges = parseInternalRanges(policy);
    this.#view = view;
  }

  /** A reader for which one address stands for a whole prefix. */
  widen(alias: Alias): EvidenceReader {
    return new EvidenceReader(this, { ...this.#view, alias });
  }

  /** A reader that sees only the traffic of `address` with `peers`. */
  narrow(address: Ip, peers: Prefix): EvidenceReader {
    return new EvidenceReader(this, { ...this.#view, only: { address, peers } });
  }

  async readConnections(address: Ip, query: Partial<FlowQuery> = {}) {
    const { alias, peers } = this.#resolve(address);
    const whole = {
      target: alias?.prefix ?? toPrefix(address),
      peers,
      from: this.from,
      to: this.now,
      ...query,
    };
    const page = await loadConnections(this.store, whole, this.policy.network);
    if (!alias) return page;
    const connections = page.connections.flatMap((connection) =>
      relabel(connection, alias).map((own) =>
        own.client === connection.client ? own : { ...own, clientFlags: own.clientFlags | FlowFlags.sibling },
      ),
    );
    return { ...page, connections };
  }

  async readBaseline(address: Ip, role: Role, query: Partial<BaselineQuery> = {}): Promise<BaselinePage> {
    const { alias, peers } = this.#resolve(address);
    const page = await this.store.readBaseline({
      target: alias?.roles.includes(role) ? alias.prefix : toPrefix(address),
      role,
      from: this.baselineFrom,
      to: this.from,
      limit: MAX_BASELINE_ROWS,
      ...query,
      ...(peers && !query.states?.includes('forwarded') && { peers: [peers] }),
    });
    return alias ? { ...page, rows: page.rows.flatMap((row) => relabel(row, alias)) } : page;
  }

  async readEvents(address: Ip, kinds: readonly EventKind[], query: Partial<EventQuery> = {}) {
    const { alias } = this.#resolve(address);
    const target = alias?.prefix ?? toPrefix(address);
    const whole = { target, kinds, from: this.from, to: this.now, limit: MAX_EVENTS_PER_KIND, ...query };
    const page = await loadEvents(this.store, whole);
    return alias ? { ...page, events: page.events.flatMap((event) => relabel(event, alias)) } : page;
  }

  #resolve(address: Ip) {
    const { alias, only } = this.#view;
    return {
      alias: alias?.address === address ? alias : undefined,
      peers: only?.address === address ? only.peers : undefined,
    };
  }
}

/** A record with the prefix's addresses replaced, or nothing if one of them has a role that the alias leaves out. */
function relabel<Traffic extends { client: Ip; server: Ip | null }>(
  record: Traffic,
  { address, prefix, roles }: Alias,
): Traffic[] {
  const siblings = (['client', 'server'] as const).filter(
    (role) => record[role] !== null && record[role] !== address && prefixContains(prefix, record[role]),
  );
  if (siblings.some((role) => !roles.includes(role))) return [];
  return [{ ...record, ...Object.fromEntries(siblings.map((role) => [role, address])) }];
}
