// Opens holds, and merges further proposals into them.

import { MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import { buildContainmentSpec, explainUnenforceable } from '../containments/containment-spec.ts';
import { clamp, GATE_ACTOR, type GateContext } from '../context.ts';
import { serializeList } from '../database/json-list.ts';
import type { LedgerTransaction } from '../database/ledger.ts';
import { prepareQuery } from '../database/prepared.ts';
import type { HoldRow, ProposalRow } from '../database/tables.ts';
import type { Evaluation } from '../proposals/evaluate-address.ts';
import { listEndpointAddresses } from '../proposals/evaluate-endpoint.ts';
import { RetentionPriority, saveVerdict } from '../proposals/verdicts.ts';
import type { Group, Submission } from '../schemas.ts';
import { classifySource, endCampaignIfEmpty, joinCampaign } from './campaign-membership.ts';
import { needsAttention, UNJUDGED_GROUPS } from './groups.ts';
import { findOpenHolds, formatHostnameName, getHoldName, listEndpointNames } from './hold-keys.ts';
import { buildHoldEvent, buildHoldKey, UNRESOLVED_COLUMNS } from './hold-rows.ts';
import { triageVerdict } from './triage.ts';

const updateMergedHold = prepareQuery(
  (db, id: number, proposals: number, now: number, expiresAt: number, checkAt: number | null) =>
    db
      .updateTable('holds')
      .set({ proposals, last_at: now, expires_at: expiresAt, check_at: checkAt })
      .where('id', '=', id),
);

export const MAX_HOLD_CHECK_INTERVAL_MS = 10 * MINUTE_MS;

/** A new hold is re-checked within seconds, an old one every ten minutes. */
export const getNextHoldCheckTime = (lastAt: number, now: number): number =>
  now + clamp((now - lastAt) / 10, 10 * SECOND_MS, MAX_HOLD_CHECK_INTERVAL_MS);

/** The hold columns that derive from its lead verdict. */
export function buildHoldFields(context: GateContext, evaluation: Evaluation, agent: string) {
  const { verdict, policy, proposal } = evaluation;
  const { group, score } = triageVerdict(verdict, policy, { agent, kind: proposal.alert?.kind });
  // Which endpoint an isolation falls on is only settled at its approval.
  const cause =
    verdict.action === 'block' && explainUnenforceable(context, buildContainmentSpec(context, evaluation));
  return {
    class: group,
    score,
    summary: cause ? `${verdict.summary} It cannot be enforced: ${cause}.` : verdict.summary,
    unenforceable: cause || null,
    scope: verdict.scope ? JSON.stringify(verdict.scope) : null,
    reasons: verdict.reasons.map(({ code }) => code).join(' '),
    assessment: verdict.assessment,
    ...classifySource(verdict),
  };
}

const isInconclusive = (group: Group) =>
  group === 'blind' || Object.values<Group>(UNJUDGED_GROUPS).includes(group);

/** Whether a re-check's verdict replaces the lead's. Evidence ages out, so a weaker one usually must not. */
export function isMaterialChange(hold: HoldRow, fields: ReturnType<typeof buildHoldFields>): boolean {
  const lacksImpactOf = (a: { reasons: string }, b: { reasons: string }) =>
    ['shared', 'protected'].some((code) => b.reasons.includes(code) && !a.reasons.includes(code));
  // A re-check of a held address does not look at its endpoint's other addresses, so it must not drop their impact.
  const dropsImpact = lacksImpactOf(fields, hold);
  if (fields.class === hold.class) {
    const isChanged =
      fields.reasons !== hold.reasons ||
      fields.unenforceable !== hold.unenforceable ||
      (fields.service !== null && hold.service === null);
    return isChanged && fields.score >= hold.score && !dropsImpact;
  }
  if (hold.class === 'blind') return true;
  if (isInconclusive(fields.class) && !lacksImpactOf(hold, fields)) return false;
  // Records that were still due may contradict the lead's alert. That says nothing of a merged proposal's.
  if (isInconclusive(hold.class) && fields.class === 'planted') return hold.proposals === 1 && !dropsImpact;
  return fields.score > hold.score;
}

/** Records a held verdict under the one open hold on its target. */
export async function holdProposal(
  context: GateContext,
  tx: LedgerTransaction,
  proposal: Pick<ProposalRow, 'id' | 'agent' | 'recheck_block'> & { submission: Submission },
  evaluation: Evaluation,
): Promise<{ holdId: number; verdictId: number }> {
  const { verdict, policy, now, endpoint } = evaluation;
  const { action, deviceId, hostname } = proposal.submission;
  const target = verdict.target ?? (deviceId === undefined ? `hostname ${hostname}` : `deviceId ${deviceId}`);
  const name = getHoldName(verdict) ?? (hostname === undefined ? target : formatHostnameName(hostname));
  const [openHold] = await findOpenHolds(tx, { action, site: verdict.site }, [
    name,
    ...listEndpointNames(endpoint),
  ]);
  const endpoint_addresses = serializeList(endpoint ? listEndpointAddresses(endpoint) : []);
  const fields = buildHoldFields(context, evaluation, proposal.agent);
  const isNewLead = !openHold || fields.score > openHold.score;
  const retentionPriority =
    isNewLead && needsAttention(fields.class) ? RetentionPriority.attention : RetentionPriority.noise;
  const verdictId = await saveVerdict(tx, proposal.id, evaluation, retentionPriority);
  const expiresAt = now + policy.settings.review.holdFor;
  const scheduled = openHold?.check_at ?? null;
  const check_at = proposal.recheck_block
    ? scheduled
    : Math.min(scheduled ?? Infinity, getNextHoldCheckTime(now, now));
  const lead = { ...fields, target, proposal_id: proposal.id, agent: proposal.agent, verdict_id: verdictId };

  if (openHold) {
    await updateMergedHold(tx.db, openHold.id, openHold.proposals + 1, now, expiresAt, check_at);
    if (endpoint_addresses !== null) await updateHold(tx, openHold, { endpoint_addresses }, now);
    if (isNewLead) await updateHold(tx, openHold, lead, now);
    return { holdId: openHold.id, verdictId };
  }
  const hold: HoldRow = {
    id: tx.allocateId(),
    open_key: buildHoldKey(action, verdict.site, name),
    state: 'open',
    action,
    target_kind: verdict.targetKind ?? 'address',
    endpoint_addresses,
    site: verdict.site,
    proposals: 1,
    containment_id: null,
    opened_at: now,
    last_at: now,
    expires_at: expiresAt,
    check_at,
    first_verdict_id: verdictId,
    recheck_cursor: null,
    campaign_id: null,
    ...lead,
    ...UNRESOLVED_COLUMNS,
  };
  await tx.insert('holds', hold);
  await tx.emit('hold.opened', now, proposal.agent, buildHoldEvent(await joinCampaign(tx, hold, now)));
  return { holdId: hold.id, verdictId };
}

export async function updateHold(
  tx: LedgerTransaction,
  hold: HoldRow,
  change: Partial<HoldRow>,
  now: number,
): Promise<void> {
  const setColumns = (columns: Partial<HoldRow>) =>
    tx.db.updateTable('holds').set(columns).where('id', '=', hold.id).execute();
  if (change.verdict_id === undefined) return void (await setColumns(change));

  // A first approval applies only to the verdict that its reviewer saw.
  const campaign_id = change.service === hold.service ? hold.campaign_id : null;
  const columns = { ...change, endorsement: null, campaign_id };
  await setColumns(columns);
  const changed = await joinCampaign(tx, { ...hold, ...columns }, now);
  if (changed.class !== hold.class) await tx.emit('hold.changed', now, GATE_ACTOR, buildHoldEvent(changed));
  await endCampaignIfEmpty(tx, hold, GATE_ACTOR, now);
}
