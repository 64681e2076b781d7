import {
  getEventPeer,
  listEventAddresses,
  listForwardedRows,
  listNameRows,
  mergeNameRows,
  selectEvents,
} from '../../evidence/event-index.ts';
import type { EventPage, EventQuery, NamePage, NameQuery } from '../../evidence/store.ts';
import { type Ip, isHostPrefix, type Prefix, prefixContains } from '../../model/address.ts';
import type { BaselineRow, NameRow } from '../../model/baseline.ts';
import type { SensorEvent } from '../../model/event.ts';
import { isAtOrBelow } from '../../model/name.ts';

/** Events in memory, by address, and the names in them. */
export class EventIndex {
  readonly #eventsByAddress = new Map<Ip, SensorEvent[]>();
  readonly #namesByServer = new Map<Ip | null, NameRow[]>();
  readonly #namesByName = new Map<string, NameRow[]>();

  add(event: SensorEvent): void {
    for (const address of listEventAddresses(event))
      this.#eventsByAddress.getOrInsert(address, []).push(event);
    for (const row of listNameRows(event)) {
      this.#namesByServer.getOrInsert(row.server, []).push(row);
      this.#namesByName.getOrInsert(row.name, []).push(row);
    }
  }

  readEvents({ target, kinds, peer, asClient, from, to, limit }: EventQuery): EventPage {
    const matching = this.#listAddresses(target).flatMap((address) =>
      this.#eventsByAddress
        .get(address)!
        .filter(
          (event) =>
            event.time >= from &&
            event.time <= to &&
            kinds.includes(event.kind) &&
            (!asClient || event.client === address) &&
            (peer === undefined || getEventPeer(event, address) === peer),
        ),
    );
    return selectEvents(matching, limit);
  }

  readNames(query: NameQuery): NamePage {
    const candidates =
      'server' in query
        ? (this.#namesByServer.get(query.server) ?? [])
        : [...this.#namesByName].flatMap(([name, rows]) => (isAtOrBelow(name, query.domain) ? rows : []));
    const rows = mergeNameRows(candidates.filter(({ firstSeenAt }) => firstSeenAt <= query.to)).filter(
      ({ firstSeenAt }) => firstSeenAt >= query.from,
    );
    return { rows: rows.slice(0, query.limit), truncated: rows.length > query.limit };
  }

  listForwardedRows(target: Prefix, to: number): BaselineRow[] {
    return this.#listAddresses(target).flatMap((address) =>
      this.#eventsByAddress
        .get(address)!
        .flatMap((event) => (event.time < to ? listForwardedRows(event) : [])),
    );
  }

  #listAddresses(target: Prefix): Ip[] {
    if (isHostPrefix(target)) return this.#eventsByAddress.has(target.first) ? [target.first] : [];
    return [...this.#eventsByAddress.keys().filter((address) => prefixContains(target, address))];
  }
}
