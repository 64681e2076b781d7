import { getVerdictTarget } from '../../model/target.ts';
import type { Verdict } from '../../model/verdict.ts';
import { runAsRequest } from '../../util/scheduler.ts';
import { formatIsoTime, SECOND_MS } from '../../util/time.ts';
import type { AuditLog } from '../audit/audit-log.ts';
import { selectLiveContainmentsByAddress } from '../containments/containment-rows.ts';
import { describeContainment, isInForce } from '../containments/containment-state.ts';
import { findCoveringContainments } from '../containments/covering.ts';
import type { GateContext } from '../context.ts';
import type { LedgerTransaction } from '../database/ledger.ts';
import type { ContainmentRow, ProposalRow } from '../database/tables.ts';
import { isReviewer, parseRequest, RequestError, requireFound } from '../request-error.ts';
import { type Principal, type ProposalState, type ProposalStatus, submissionSchema } from '../schemas.ts';
import { evaluateSubmission, STALE_PROPOSAL_FAULT } from './evaluate.ts';
import { isInProgress } from './in-progress.ts';
import { describeNextStep } from './next-step.ts';
import { serializeObserveMode } from './observe-mode.ts';
import { listOffers } from './offers.ts';
import {
  hashIdempotencyKey,
  readAlertReference,
  selectProposalById,
  selectProposalByKey,
} from './proposal-rows.ts';
import { recordVerdict } from './record-verdict.ts';
import { StorageQuota } from './storage-quota.ts';
import { readVerdict } from './verdicts.ts';

export interface ProposalQuery {
  /** The agent's own id. */
  id?: string | undefined;
  agent?: string | undefined;
  state?: ProposalState | undefined;
  holdId?: number | undefined;
  before?: number | undefined;
  limit?: number | undefined;
}

export interface ProposeOptions {
  /** For input adapters that queue, such as a topic: a proposal older than `review.staleAfter` is held. */
  sentAt?: number | undefined;
  /** For an MCP proxy: stores the call that will enforce the proposal, in the same transaction. */
  onInsert?: (tx: LedgerTransaction, proposalId: number) => Promise<unknown>;
}

/** The entry point of every input adapter. */
export class Proposals {
  private readonly context: GateContext;
  private readonly auditLog: AuditLog;
  private readonly storageQuota: StorageQuota;

  constructor(context: GateContext, auditLog: AuditLog) {
    this.context = context;
    this.auditLog = auditLog;
    this.storageQuota = new StorageQuota(context);
  }

  /** Evaluates a proposal, and resolves once it and its verdict are durable. Rejects an invalid `body`. */
  propose(principal: Principal, body: unknown, options: ProposeOptions = {}): Promise<ProposalStatus> {
    return runAsRequest(() => this.submit(principal, body, options));
  }

  private async submit(
    principal: Principal,
    body: unknown,
    { sentAt, onInsert }: ProposeOptions,
  ): Promise<ProposalStatus> {
    if (principal.role === 'feed') throw new RequestError('forbidden', "a feed's token cannot propose");
    const { context } = this;
    const submission = parseRequest(submissionSchema, body);
    const sites = Object.keys(context.policy.settings.sites);
    if (submission.site !== undefined && !sites.includes(submission.site))
      throw new RequestError(
        'invalid',
        sites.length > 0
          ? `site: expected one of ${sites.join(', ')}`
          : 'site: the policy names no sites, so leave it out',
      );
    const agent = principal.name;
    // Parsing puts the fields in the schema's order, so equal proposals have equal text.
    const bodyJson = JSON.stringify(submission);
    const key = submission.id === undefined ? null : hashIdempotencyKey(submission.id);
    const receivedAt = context.now();
    const observe_mode = serializeObserveMode(context, submission.action, onInsert !== undefined);
    const stale = sentAt !== undefined && receivedAt - sentAt > context.policy.settings.review.staleAfter;
    const evaluation = await evaluateSubmission(
      context,
      submission,
      stale ? { fault: STALE_PROPOSAL_FAULT } : { receivedAt },
    );
    const quotaError = this.storageQuota.consume(agent, bodyJson, evaluation.verdict);
    // A retry adds nothing, and is always answered.
    if (
      quotaError &&
      (key === null || (await selectProposalByKey(context.ledger.db, agent, key)).length === 0)
    )
      throw quotaError;

    const { row, verdict } = await context.ledger.write(async (tx) => {
      const [existing] = key === null ? [] : await selectProposalByKey(tx.db, agent, key);
      if (existing) return { row: existing, verdict: undefined };
      const id = tx.allocateId();
      const { update, verdict } = await recordVerdict(
        context,
        tx,
        { id, agent, observe_mode, submission, receivedAt, stale },
        evaluation,
      );
      const row = { id, agent, key, body: bodyJson, received_at: receivedAt, observe_mode, ...update };
      await tx.insert('proposals', row);
      await onInsert?.(tx, id);
      return { row, verdict };
    });
    if (row.body !== bodyJson)
      throw new RequestError(
        'conflict',
        `you used that id for a different proposal (number ${row.id}). Give this one its own id.`,
      );
    return this.buildStatus(row, verdict);
  }

  /** An agent sees only its own. */
  async get(principal: Principal, proposalId: number): Promise<ProposalStatus> {
    const [row] = await selectProposalById(this.context.ledger.db, proposalId);
    return this.buildStatus(
      requireFound(
        isReviewer(principal) || row?.agent === principal.name ? row : undefined,
        `proposal ${proposalId}`,
      ),
    );
  }

  /** Newest first. */
  async list(
    principal: Principal,
    { id, agent, state, holdId, before, limit = 100 }: ProposalQuery = {},
  ): Promise<ProposalStatus[]> {
    let query = this.context.ledger.db.selectFrom('proposals').selectAll().orderBy('id', 'desc').limit(limit);
    if (!isReviewer(principal)) query = query.where('agent', '=', principal.name);
    if (agent !== undefined) query = query.where('agent', '=', agent);
    if (id !== undefined) query = query.where('key', '=', hashIdempotencyKey(id));
    if (state !== undefined) query = query.where('state', '=', state);
    if (holdId !== undefined) query = query.where('hold_id', '=', holdId);
    if (before !== undefined) query = query.where('id', '<', before);
    return Promise.all((await query.execute()).map((row) => this.buildStatus(row)));
  }

  /**
   * Waits up to `timeoutMs` for the verdict on a pending proposal, and for the devices to confirm an approval.
   * With `review`, it also waits for the decision on a hold.
   */
  async wait(
    principal: Principal,
    proposalId: number,
    timeoutMs: number,
    options: { review?: boolean; signal?: AbortSignal } = {},
  ): Promise<ProposalStatus> {
    const deadline = this.context.now() + timeoutMs;
    for (;;) {
      const lastSequence = await this.auditLog.getLastSequence();
      const status = await this.get(principal, proposalId);
      const remainingMs = deadline - this.context.now();
      if (
        !isInProgress(status, options.review) ||
        remainingMs <= 0 ||
        this.auditLog.closed ||
        options.signal?.aborted
      )
        return status;
      await this.auditLog.waitForEvent(lastSequence, Math.min(remainingMs, SECOND_MS), options.signal);
    }
  }

  /** A containment in force that already does what a held proposal asks for. */
  private async findEarlierContainment(verdict: Verdict): Promise<ContainmentRow | undefined> {
    const target = getVerdictTarget(verdict);
    if (!target) return undefined;
    const rows = (await selectLiveContainmentsByAddress(this.context.ledger.db, verdict.target!)).filter(
      (row) =>
        row.action === verdict.action &&
        row.site === verdict.site &&
        row.applied_at !== null &&
        row.observed === null &&
        isInForce(row, this.context.now()),
    );
    return findCoveringContainments(rows, target).find(({ extent }) => extent === 'whole')?.row;
  }

  private async buildStatus(row: ProposalRow, knownVerdict?: Verdict): Promise<ProposalStatus> {
    const verdict = knownVerdict ?? (await readVerdict(this.context.ledger.db, row.verdict_id));
    const containment = await describeContainment(this.context, row.containment_id);
    const earlier = row.state === 'held' ? await this.findEarlierContainment(verdict) : undefined;
    const offers = row.state === 'held' && !earlier ? listOffers(this.context, verdict) : [];
    return {
      ...verdict,
      proposalId: row.id,
      verdictId: row.verdict_id,
      agent: row.agent,
      receivedAt: formatIsoTime(row.received_at),
      state: row.state,
      done: row.state === 'approved' && containment?.state === 'enforced',
      next: describeNextStep(row.state, verdict, offers, containment, earlier),
      offers,
      holdId: row.hold_id,
      containment,
      ...readAlertReference(row),
    };
  }
}
