import { sum } from '../../util/collections.ts';
import { MINUTE_MS } from '../../util/time.ts';
import type { Db } from '../database/ledger.ts';
import { prepareQuery } from '../database/prepared.ts';
import type { Evaluation } from './evaluate-address.ts';

/** The limits of one batch: rows per table, and connections loaded in total. */
const BATCH_LIMITS = { proposals: 200, holds: 20, connections: 100_000 };
/** A `check_at` further ahead than this was set before a backward clock jump, and is due. */
const MAX_SCHEDULE_AHEAD_MS = 11 * MINUTE_MS;

function createDueQuery(table: 'proposals' | 'holds') {
  const selectScheduled = (db: Db) => db.selectFrom(table).where('check_at', 'is not', null);
  const selectNextAgent = prepareQuery((db, after: string) =>
    selectScheduled(db).select('agent').where('agent', '>', after).orderBy('agent').limit(1),
  );
  const selectDueBetween = prepareQuery((db, agent: string, from: number, to: number) =>
    selectScheduled(db)
      .select('id')
      .where('agent', '=', agent)
      .where('check_at', '>', from)
      .where('check_at', '<=', to)
      .orderBy('check_at')
      .limit(BATCH_LIMITS[table]),
  );
  /** Round-robin over agents, so that a flood from one delays no other. */
  return async (db: Db, now: number): Promise<number[]> => {
    const rankedIds: { id: number; turn: number }[] = [];
    for (let [row] = await selectNextAgent(db, ''); row; [row] = await selectNextAgent(db, row.agent)) {
      const due = [
        ...(await selectDueBetween(db, row.agent, 0, now)),
        ...(await selectDueBetween(db, row.agent, now + MAX_SCHEDULE_AHEAD_MS, Number.MAX_SAFE_INTEGER)),
      ];
      rankedIds.push(...due.map(({ id }, rank) => ({ id, turn: rank })));
    }
    return rankedIds
      .sort((a, b) => a.turn - b.turn)
      .slice(0, BATCH_LIMITS[table])
      .map(({ id }) => id);
  };
}

export const listDueProposalIds = createDueQuery('proposals');
export const listDueHoldIds = createDueQuery('holds');

export const countLoadedConnections = ({ snapshot }: Evaluation) =>
  snapshot ? sum([snapshot.target, ...snapshot.suspects], (subject) => subject?.connections.length ?? 0) : 0;

/** After loading this many connections, a pause that keeps re-checks to about a tenth of a slow processor's time. */
export const getRecheckPauseMs = (connectionCount: number): number => Math.floor(connectionCount / 4);

/** Runs `recheck` with bounded concurrency, so that requests are served in between and writes share commits. */
export async function runBatch(ids: number[], recheck: (id: number) => Promise<number>): Promise<void> {
  let cost = 0;
  const workers = Array.from({ length: Math.min(8, ids.length) }, async () => {
    for (let id = ids.shift(); id !== undefined && cost < BATCH_LIMITS.connections; id = ids.shift()) {
      const connectionCount = await recheck(id);
      cost += connectionCount;
    }
  });
  for (const result of await Promise.allSettled(workers))
    if (result.status === 'rejected') throw result.reason;
}
