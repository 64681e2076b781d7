import type { Verdict } from '../../model/verdict.ts';
import { SECOND_MS } from '../../util/time.ts';
import { buildContainmentSpec } from '../containments/containment-spec.ts';
import { createContainment } from '../containments/create-containment.ts';
import type { GateContext } from '../context.ts';
import { clamp, GATE_ACTOR } from '../context.ts';
import type { LedgerTransaction } from '../database/ledger.ts';
import type { ContainmentRow, ProposalRow } from '../database/tables.ts';
import { holdProposal } from '../review/open-hold.ts';
import { resolveHoldsByApproval } from '../review/resolve-hold.ts';
import { hasReason } from '../review/triage.ts';
import type { Submission } from '../schemas.ts';
import type { Evaluation } from './evaluate-address.ts';
import { applyFinalChecks } from './final-checks.ts';
import { countLoadedConnections, getRecheckPauseMs } from './recheck-batches.ts';
import { RetentionPriority, saveVerdict } from './verdicts.ts';

const STATE_BY_VERDICT = {
  approve: 'approved',
  hold: 'held',
  reject: 'rejected',
  pending: 'pending',
} as const;

/** A pending proposal is re-checked every second at first, then every five, and at its deadline. A large one waits longer. */
export function getNextPendingCheckTime(receivedAt: number, evaluation: Evaluation): number {
  const { verdict, now } = evaluation;
  const intervalMs = clamp((now - receivedAt) / 10, SECOND_MS, 5 * SECOND_MS);
  const nextCheckAt = now + Math.max(intervalMs, getRecheckPauseMs(countLoadedConnections(evaluation)));
  return Math.min(
    nextCheckAt,
    verdict.pendingUntil === null ? nextCheckAt : Date.parse(verdict.pendingUntil),
  );
}

type ProposalUpdate = Pick<
  ProposalRow,
  'state' | 'verdict_id' | 'hold_id' | 'containment_id' | 'check_at' | 'recheck_block'
>;

export interface ReceivedProposal extends Pick<ProposalRow, 'id' | 'agent' | 'observe_mode'> {
  submission: Submission;
  receivedAt: number;
  stale: boolean;
}

/** Applies the final checks, then stores the verdict with the hold or containment that it leads to. */
export async function recordVerdict(
  context: GateContext,
  tx: LedgerTransaction,
  proposal: ReceivedProposal,
  initial: Evaluation,
): Promise<{ update: ProposalUpdate; verdict: Verdict }> {
  const { id, agent } = proposal;
  const evaluation = await applyFinalChecks(context, tx, proposal, initial);
  const { verdict, now } = evaluation;
  const state = STATE_BY_VERDICT[verdict.verdict];
  // A budget exists to make a reviewer look, so time alone must not release it. Nor may it revive a stale proposal.
  const recheck_block = proposal.stale ? 'stale' : hasReason(verdict, 'budget') ? 'budget' : null;
  const held =
    state === 'held' ? await holdProposal(context, tx, { ...proposal, recheck_block }, evaluation) : null;
  const verdictId =
    held?.verdictId ??
    (await saveVerdict(
      tx,
      id,
      evaluation,
      state === 'approved' ? RetentionPriority.approval : RetentionPriority.noise,
    ));
  await tx.emit(`proposal.${state}`, now, agent, {
    proposalId: id,
    verdictId,
    holdId: held?.holdId,
    action: verdict.action,
    target: verdict.target,
    scope: verdict.scope,
    reasons: verdict.reasons.map(({ code }) => code),
  });

  const containment =
    state === 'approved' ? await containAutomatically(context, tx, proposal, evaluation, verdictId) : null;
  return {
    verdict,
    update: {
      state,
      recheck_block,
      verdict_id: verdictId,
      hold_id: held?.holdId ?? null,
      containment_id: containment?.id ?? null,
      check_at: state === 'pending' ? getNextPendingCheckTime(proposal.receivedAt, evaluation) : null,
    },
  };
}

/** Stores the containment of an approval by the gate alone, and resolves the hold on its target. */
export async function containAutomatically(
  context: GateContext,
  tx: LedgerTransaction,
  { id, agent }: Pick<ProposalRow, 'id' | 'agent'>,
  evaluation: Evaluation,
  verdictId: number,
): Promise<ContainmentRow> {
  const spec = buildContainmentSpec(context, evaluation);
  const containment = await createContainment(context, tx, spec, evaluation, {
    agent,
    reviewer: null,
    proposalId: id,
    verdictId,
  });
  await resolveHoldsByApproval(tx, containment, evaluation, GATE_ACTOR);
  return containment;
}
