// Evaluates the proposals of open holds again when their inputs change, and approves a hold once any of them is corroborated.

import { LRUCache } from 'lru-cache';
import { memoize } from '../../util/memoize.ts';
import { yieldTurn } from '../../util/scheduler.ts';
import { SECOND_MS } from '../../util/time.ts';
import type { GateContext } from '../context.ts';
import { GATE_ACTOR } from '../context.ts';
import { parseList } from '../database/json-list.ts';
import type { LedgerTransaction } from '../database/ledger.ts';
import { prepareQuery } from '../database/prepared.ts';
import type { HoldRow, ProposalRow } from '../database/tables.ts';
import { needsAttention } from '../review/groups.ts';
import { selectHoldById } from '../review/hold-rows.ts';
import { buildHoldFields, isMaterialChange, updateHold } from '../review/open-hold.ts';
import { resolveHold } from '../review/resolve-hold.ts';
import { findSuppression } from '../review/suppressions.ts';
import { hasReason } from '../review/triage.ts';
import type { Submission } from '../schemas.ts';
import { evaluateSubmission } from './evaluate.ts';
import type { Evaluation } from './evaluate-address.ts';
import { MAX_ENDPOINT_ADDRESSES } from './evaluate-endpoint.ts';
import { applyFinalChecks } from './final-checks.ts';
import { digestHoldInputs, type HoldInputs } from './hold-inputs.ts';
import { selectProposalById } from './proposal-rows.ts';
import { countLoadedConnections, listDueHoldIds, runBatch } from './recheck-batches.ts';
import { getCheckTime, RecheckSchedule, type Reservation, saveCheckTimes } from './recheck-schedule.ts';
import { containAutomatically } from './record-verdict.ts';
import { RetentionPriority, saveVerdict } from './verdicts.ts';

/** A hold with more merged proposals than this is re-checked in several pages, a second apart. */
const MERGED_PAGE_SIZE = 50;
const MAX_REMEMBERED_HOLDS = 100_000;

const selectRecheckable = prepareQuery((db, holdId: number, beforeId: number) =>
  db
    .selectFrom('proposals')
    .selectAll()
    .where('hold_id', '=', holdId)
    .where('id', '<', beforeId)
    .where('recheck_block', 'is', null)
    .orderBy('id', 'desc')
    .limit(MERGED_PAGE_SIZE),
);

const selectAnyRecheckable = prepareQuery((db, holdId: number) =>
  db
    .selectFrom('proposals')
    .select('id')
    .where('hold_id', '=', holdId)
    .where('recheck_block', 'is', null)
    .limit(1),
);

interface Candidate {
  proposal: ProposalRow;
  evaluation: Evaluation;
}

interface Recheck {
  /** The lead proposal unless it is blocked, then the merged ones that pass all but the final checks. */
  candidates: Candidate[];
  nextCursor: number | null;
  connectionCount: number;
  /** The same inputs would give the same result: there was no fault, and no approval for the ledger to overrule. */
  isRepeatable: boolean;
}

const createEmptyRecheck = (): Recheck => ({
  candidates: [],
  nextCursor: null,
  connectionCount: 0,
  isRepeatable: true,
});

const getState = memoize((_context: GateContext) => ({
  /** Each hold's inputs at its last re-check. */
  lastInputs: new LRUCache<number, HoldInputs>({ max: MAX_REMEMBERED_HOLDS }),
  schedule: new RecheckSchedule(),
}));

export async function recheckHolds(context: GateContext): Promise<void> {
  // Nothing can be approved during a fault, and every hold would only be rewritten to say so.
  if (context.getFaults().length > 0) return;
  const { ledger } = context;
  const { lastInputs, schedule } = getState(context);
  const postponed: Reservation[] = [];
  await runBatch(await listDueHoldIds(ledger.db, context.now()), async (id) => {
    await yieldTurn();
    const [holdBefore] = await selectHoldById(ledger.db, id);
    if (holdBefore?.state !== 'open') return 0;
    const lead = (await selectProposalById(ledger.db, holdBefore.proposal_id))[0]!;
    const previous = lastInputs.get(id);
    // It is read first, so that a record that arrives during the evaluation changes the next one.
    const inputs = await digestHoldInputs(context, holdBefore, JSON.parse(lead.body), previous).catch(
      () => null,
    );
    const isUnchanged = inputs !== null && inputs.digest === previous?.digest;
    const recheck = isUnchanged ? createEmptyRecheck() : await evaluateHold(context, holdBefore, lead);
    const connectionCount = recheck.connectionCount + (inputs?.connectionCount ?? 0);
    const checkAt = schedule.reserve(holdBefore.last_at, connectionCount, context.now());
    const reservation = { hold: holdBefore, checkAt };
    if (changesOnlySchedule(context, holdBefore, lead, recheck)) postponed.push(reservation);
    else
      await ledger.write(async (tx) => {
        const [hold] = await selectHoldById(tx.db, id);
        if (hold?.state === 'open' && hold.verdict_id === holdBefore.verdict_id)
          await recordRecheck(context, tx, hold, recheck, reservation);
      });
    if (inputs !== null && recheck.isRepeatable) lastInputs.set(id, inputs);
    return connectionCount;
  }).finally(() => saveCheckTimes(context, postponed));
}

/** The usual result, which needs no transaction of its own. */
function changesOnlySchedule(
  context: GateContext,
  hold: HoldRow,
  lead: ProposalRow,
  { candidates, nextCursor }: Recheck,
): boolean {
  const isImmaterial = ({ proposal, evaluation }: Candidate) =>
    evaluation.verdict.verdict === 'hold' &&
    !hasReason(evaluation.verdict, 'budget') &&
    !isMaterialChange(hold, buildHoldFields(context, evaluation, proposal.agent));
  return (
    lead.recheck_block === null &&
    hold.class !== 'budget' &&
    (hold.recheck_cursor ?? nextCursor) === null &&
    candidates.every(isImmaterial)
  );
}

async function evaluateHold(context: GateContext, hold: HoldRow, lead: ProposalRow): Promise<Recheck> {
  const { db } = context.ledger;
  const recheck = createEmptyRecheck();
  const evaluate = async (submission: Submission) => {
    await yieldTurn();
    const evaluation = await evaluateSubmission(context, submission, { failFast: true });
    recheck.connectionCount += countLoadedConnections(evaluation);
    if (evaluation.verdict.verdict === 'approve' || evaluation.snapshot?.facts.faults?.length)
      recheck.isRepeatable = false;
    return evaluation;
  };
  const { alert, ...unfiltered }: Submission = JSON.parse(lead.body);
  const leadEvaluation = await evaluate({ ...unfiltered, alert });
  if (lead.recheck_block === null) recheck.candidates.push({ proposal: lead, evaluation: leadEvaluation });
  if (hold.proposals === 1) return recheck;

  // An alert only filters findings, so no merged proposal can be approved unless one with no alert would be.
  const screens = [alert ? await evaluate(unfiltered) : leadEvaluation];
  // Merged proposals may name other addresses of the same endpoint.
  for (const target of parseList(hold.endpoint_addresses).slice(0, MAX_ENDPOINT_ADDRESSES))
    if (target !== screens[0]!.verdict.target)
      screens.push(await evaluate({ action: hold.action, target, site: unfiltered.site }));
  const screen = screens.find(({ verdict }) => verdict.verdict === 'approve');
  if (!screen || (await findSuppression(db, screen))) return recheck;
  const page = await selectRecheckable(db, hold.id, hold.recheck_cursor ?? Number.MAX_SAFE_INTEGER);
  for (const proposal of page.filter(({ id }) => id !== lead.id)) {
    const evaluation = await evaluate(JSON.parse(proposal.body));
    if (evaluation.verdict.verdict === 'approve') recheck.candidates.push({ proposal, evaluation });
  }
  return { ...recheck, nextCursor: page.length === MERGED_PAGE_SIZE ? page.at(-1)!.id : null };
}

async function recordRecheck(
  context: GateContext,
  tx: LedgerTransaction,
  hold: HoldRow,
  { candidates, nextCursor }: Recheck,
  reservation: Reservation,
): Promise<void> {
  const now = context.now();
  if (hold.expires_at! <= now)
    return void (await resolveHold(tx, hold, { state: 'expired', by: GATE_ACTOR }, now));
  let change: Partial<HoldRow> = {};
  for (const { proposal, evaluation: initial } of candidates) {
    const evaluation = await applyFinalChecks(context, tx, proposal, initial);
    if (evaluation.verdict.verdict === 'approve')
      return approveHold(context, tx, hold, { proposal, evaluation });

    const isLead = proposal.id === hold.proposal_id;
    if (hasReason(evaluation.verdict, 'budget') || (isLead && hold.class === 'budget'))
      await tx.db
        .updateTable('proposals')
        .set({ recheck_block: 'budget' })
        .where('id', '=', proposal.id)
        .execute();
    const fields = buildHoldFields(context, evaluation, proposal.agent);
    if (isLead && evaluation.verdict.verdict === 'hold' && isMaterialChange(hold, fields)) {
      const priority = needsAttention(fields.class) ? RetentionPriority.attention : RetentionPriority.noise;
      change = { ...fields, verdict_id: await replaceVerdict(tx, proposal.id, evaluation, priority) };
    }
  }
  const isRecheckable = (await selectAnyRecheckable(tx.db, hold.id)).length > 0;
  const nextCheckAt = nextCursor === null ? getCheckTime(hold, reservation, now) : now + SECOND_MS;
  await updateHold(
    tx,
    hold,
    { ...change, recheck_cursor: nextCursor, check_at: isRecheckable ? nextCheckAt : null },
    now,
  );
}

async function approveHold(
  context: GateContext,
  tx: LedgerTransaction,
  hold: HoldRow,
  { proposal, evaluation }: Candidate,
): Promise<void> {
  const verdictId = await replaceVerdict(tx, proposal.id, evaluation, RetentionPriority.approval);
  const containment = await containAutomatically(context, tx, proposal, evaluation, verdictId);
  // A hold on a host name, or with no site, has another key than the containment's, and is still open.
  const [current] = await selectHoldById(tx.db, hold.id);
  if (current!.state === 'open')
    await resolveHold(
      tx,
      hold,
      { state: 'approved', by: GATE_ACTOR, containmentId: containment.id },
      evaluation.now,
    );
}

async function replaceVerdict(
  tx: LedgerTransaction,
  proposalId: number,
  evaluation: Evaluation,
  retentionPriority: number,
): Promise<number> {
  const verdict_id = await saveVerdict(tx, proposalId, evaluation, retentionPriority);
  await tx.db.updateTable('proposals').set({ verdict_id }).where('id', '=', proposalId).execute();
  return verdict_id;
}
