import { MAX_RECORDS_PER_TURN } from '../../evidence/load.ts';
import type { GateContext } from '../context.ts';
import { prepareQuery } from '../database/prepared.ts';
import type { HoldRow } from '../database/tables.ts';
import { selectHoldById } from '../review/hold-rows.ts';
import { getNextHoldCheckTime, MAX_HOLD_CHECK_INTERVAL_MS } from '../review/open-hold.ts';
import { getRecheckPauseMs } from './recheck-batches.ts';

/**
 * When each hold is re-checked next. A busy host's evidence changes all the time and is costly to load, so such holds
 * share one queue, in which each waits for the pauses of those before it. No other hold waits for them.
 */
export class RecheckSchedule {
  #queueEndsAt = 0;

  /** `lastAt` is the time of its last proposal, and `connectionCount` what its re-check has just loaded. */
  reserve(lastAt: number, connectionCount: number, now: number): number {
    const usualTime = getNextHoldCheckTime(lastAt, now);
    if (connectionCount <= MAX_RECORDS_PER_TURN) return usualTime;
    const endsAt = Math.max(now, this.#queueEndsAt) + getRecheckPauseMs(connectionCount);
    this.#queueEndsAt = Math.min(endsAt, now + MAX_HOLD_CHECK_INTERVAL_MS);
    return Math.max(usualTime, this.#queueEndsAt);
  }
}

/** A hold as its re-check first read it, and the time that `RecheckSchedule` gave it. */
export interface Reservation {
  hold: HoldRow;
  checkAt: number;
}

/** A proposal that has joined the hold meanwhile is not kept waiting. */
export const getCheckTime = (current: HoldRow, { hold, checkAt }: Reservation, now: number): number =>
  current.proposals === hold.proposals ? checkAt : getNextHoldCheckTime(current.last_at, now);

const updateCheckTime = prepareQuery((db, id: number, checkAt: number) =>
  db.updateTable('holds').set({ check_at: checkAt }).where('id', '=', id),
);

/** In one commit. A hold that was resolved or rescheduled meanwhile is left as it is. */
export async function saveCheckTimes(
  { ledger, now }: GateContext,
  reservations: Reservation[],
): Promise<void> {
  if (reservations.length === 0) return;
  await ledger.write(async ({ db }) => {
    for (const reservation of reservations) {
      const [current] = await selectHoldById(db, reservation.hold.id);
      if (current?.state === 'open' && current.check_at === reservation.hold.check_at)
        await updateCheckTime(db, current.id, getCheckTime(current, reservation, now()));
    }
  });
}
