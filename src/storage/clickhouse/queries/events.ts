import { selectEvents } from '../../../evidence/event-index.ts';
import type { EventPage, EventQuery } from '../../../evidence/store.ts';
import type { EventKind } from '../../../model/event.ts';
import { distinct } from '../../../util/collections.ts';
import type { Database } from '../database.ts';
import { formatIpLiteral, matchPrefix } from '../sql.ts';
import { EVENT_COLUMNS, getRetentionDays, readEvent } from '../tables/events.ts';

export async function queryEvents(database: Database, query: EventQuery): Promise<EventPage> {
  const { target, peer, asClient, from, to, limit } = query;
  if (query.kinds.length === 0) return selectEvents([], limit);
  const read = async (kinds: readonly EventKind[], order = '') => {
    const rows = await database.selectBinary(
      ['sensor_events'],
      `SELECT ${EVENT_COLUMNS} FROM sensor_events
       WHERE retention_days IN (${distinct(kinds, getRetentionDays)}) AND ${matchPrefix('address', target)}
         AND kind IN (${kinds.map((kind) => `'${kind}'`)}) AND time BETWEEN ${Math.ceil(from)} AND ${Math.floor(to)}
         ${peer === undefined ? '' : `AND peer = ${formatIpLiteral(peer)}`} ${asClient ? 'AND client = address' : ''}
       ${order} LIMIT ${limit + 1}`,
    );
    return rows.readRows(readEvent);
  };
  // Most addresses have few events, which one query finds.
  const events = await read(query.kinds);
  if (events.length <= limit) return selectEvents(events, limit);
  const latest = await Promise.all(
    [...new Set(query.kinds)].map((kind) => read([kind], 'ORDER BY time DESC')),
  );
  return selectEvents(latest.flat(), limit);
}
