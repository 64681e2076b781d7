import type { EvidenceStore } from '../evidence/store.ts';
import type { Policy } from '../policy/policy.ts';
import { getErrorMessage, InputError } from '../util/errors.ts';
import { runInBackground } from '../util/scheduler.ts';
import { DAY_MS, HOUR_MS } from '../util/time.ts';
import { AuditLog } from './audit/audit-log.ts';
import { Containments } from './containments/containments.ts';
import { runExpiry } from './containments/expiry.ts';
import { ProtectionMonitor, resolveProtectionConflicts } from './containments/protection-monitor.ts';
import { RemovalMonitor } from './containments/removal-monitor.ts';
import type { Route } from './containments/routing.ts';
import { verifyBlocks } from './containments/verify-blocks.ts';
import { GATE_ACTOR, type GateContext, type Log } from './context.ts';
import { Controls } from './controls.ts';
import { Lease } from './database/lease.ts';
import type { Ledger } from './database/ledger.ts';
import { pruneLedger, trimSnapshots } from './database/retention.ts';
import { DeviceLoop } from './enforcement/device-loop.ts';
import { FeedLoop } from './enforcement/feed-loop.ts';
import { Proposals } from './proposals/proposals.ts';
import { recheckHolds } from './proposals/recheck-holds.ts';
import { recheckPendingProposals } from './proposals/recheck-pending.ts';
import type { Replay } from './proposals/replay.ts';
import { replayVerdict } from './proposals/replay.ts';
import { savePolicy } from './proposals/verdicts.ts';
import { Review } from './review/decisions.ts';
import { ObservedApprovals } from './review/observed.ts';
import { Queries } from './review/queries.ts';
import { Queue } from './review/queue.ts';
import type { GateSettings } from './settings.ts';
import { gateSettingsSchema } from './settings.ts';
import { TaskRunner } from './task-runner.ts';
import { TimeoutScheduler } from './timeouts.ts';
import { Tokens } from './tokens.ts';

export interface GateOptions {
  ledger: Ledger;
  store: EvidenceStore;
  policy: Policy;
  /** An action that no route handles runs in observe mode. */
  routes?: readonly Route[];
  forwardedActions?: GateContext['forwardedActions'];
  forwardedTargets?: GateContext['forwardedTargets'];
  settings?: GateSettings;
  /** Each of several gates on one ledger needs a name of its own. */
  name?: string;
  now?: () => number;
  /** The causes for which evidence may currently be incomplete. */
  getFaults?: () => string[];
  /** Addresses and host names of the gate's own sensors and devices. */
  getInfrastructure?: () => string[];
  log?: Log;
}

const SILENT_LOG: Log = { info() {}, warn() {}, error() {} };
const TICK_INTERVAL_MS = 100;

/**
 * Takes proposals from the input adapters to the devices. All of its state is in the ledger.
 * Only `start` sets a timer: with an injected clock, call `step` instead.
 */
export class Gate {
  readonly proposals: Proposals;
  readonly queue: Queue;
  readonly review: Review;
  readonly containments: Containments;
  readonly controls: Controls;
  readonly queries: Queries;
  readonly observed: ObservedApprovals;
  readonly auditLog: AuditLog;
  readonly tokens: Tokens;
  readonly context: GateContext;
  private readonly enforcerLease: Lease;
  private readonly protectionMonitor: ProtectionMonitor;
  private readonly removalMonitor: RemovalMonitor;
  private readonly deviceLoops: Map<string, DeviceLoop | FeedLoop>;
  private readonly tasks: TaskRunner;
  private isLeader = false;
  private timer: NodeJS.Timeout | undefined;
  private retentionClock: { now: number; steadySince: number; prunedAt: number };

  private constructor(options: GateOptions) {
    const { ledger, store, policy, routes = [], name = 'gate', now = Date.now, log = SILENT_LOG } = options;
    const {
      getFaults = () => [],
      getInfrastructure = () => [],
      settings = gateSettingsSchema.parse({}),
    } = options;
    const timeouts = new TimeoutScheduler(now);
    const context: GateContext = {
      name,
      settings,
      ledger,
      store,
      routes,
      forwardedActions: options.forwardedActions ?? [],
      forwardedTargets: options.forwardedTargets ?? [],
      timeouts,
      log,
      policy,
      now,
      getFaults,
      getInfrastructure,
    };
    this.context = context;
    this.tasks = new TaskRunner(log);
    this.auditLog = new AuditLog(ledger, now);
    this.tokens = new Tokens(ledger, now);
    this.proposals = new Proposals(context, this.auditLog);
    this.queue = new Queue(context);
    this.review = new Review(context);
    this.containments = new Containments(context);
    this.controls = new Controls(context);
    this.queries = new Queries(context);
    this.observed = new ObservedApprovals(context);
    this.protectionMonitor = new ProtectionMonitor(context);
    this.removalMonitor = new RemovalMonitor(context);
    this.enforcerLease = this.createLease('enforcer');
    this.deviceLoops = new Map(
      routes.map((route) => [
        route.connector.name,
        route.connector.abilities.publishes
          ? new FeedLoop(context, route)
          : new DeviceLoop(context, route, this.enforcerLease),
      ]),
    );
    if (this.deviceLoops.size < routes.length)
      throw new InputError('two devices have the same name. Give each its own.');
    this.retentionClock = { now: now(), steadySince: now(), prunedAt: now() };
  }

  static async open(options: GateOptions): Promise<Gate> {
    const gate = new Gate(options);
    await gate.usePolicy(options.policy).catch(async (error) => {
      // On a full disk a gate still starts with a policy that the ledger has, so that its blocks end on time.
      const stored = options.ledger.db.selectFrom('policies').select('digest');
      if (!(await stored.where('digest', '=', options.policy.digest).executeTakeFirst())) throw error;
    });
    const devicesWithEntries = await options.ledger.db
      .selectFrom('placements')
      .select('device')
      .distinct()
      .execute();
    for (const { device } of devicesWithEntries.filter(({ device }) => !gate.deviceLoops.has(device)))
      gate.context.log.warn(
        { device },
        'a device that is no longer configured still holds entries, which the gate cannot lift',
      );
    return gate;
  }

  get policy(): Policy {
    return this.context.policy;
  }

  /**
   * Stores `policy` in the ledger before activating it, so that its verdicts can be replayed.
   * What it newly protects is lifted or flagged in the same transaction.
   */
  async usePolicy(policy: Policy): Promise<void> {
    await this.context.ledger.write(async (tx) => {
      await savePolicy(tx, policy);
      await tx.emit('policy.loaded', this.context.now(), GATE_ACTOR, { name: policy.digest });
      await resolveProtectionConflicts(tx, { ...this.context, policy }, this.context.now());
    });
    this.context.policy = policy;
  }

  explain(id: number): Promise<Replay> {
    return replayVerdict(this.context.ledger.db, id);
  }

  /** For a job that only one of several gates should do, such as sending notifications. */
  createLease(name: string): Lease {
    return new Lease(this.context, name);
  }

  /** Readiness failures. A failing device is not one, since the other devices still work. */
  async listProblems(): Promise<string[]> {
    const { ledger, getFaults } = this.context;
    // An unready gate receives no proposals, so only a probe write can show that the ledger has recovered.
    // The probe must change a row: a no-op write also succeeds on a full disk.
    const probe =
      ledger.lastCommitError === null
        ? ledger.readMetadata()
        : ledger.write(async ({ metadata }) => metadata.plan++);
    const ledgerError = await probe.then(() => null, getErrorMessage);
    const taskProblems = [...this.tasks.errors].map(([task, error]) => `${task} failed: ${error}`);
    return [
      ...(ledgerError === null ? taskProblems : [`the ledger is failing: ${ledgerError}`]),
      ...getFaults(),
    ];
  }

  /**
   * Runs the due tasks once: timeouts, expiry, re-checks, then each device loop. It never rejects.
   * A task that is still running from an earlier step is skipped, not awaited.
   * `devices` limits the step to the named devices.
   */
  async step({ devices }: { devices?: readonly string[] } = {}): Promise<void> {
    this.context.timeouts.abortExpired();
    await this.runLeaderTasks();
    await this.runDeviceLoops(devices);
    await this.tasks.run('waking', () => this.auditLog.wakeWaiters());
  }

  start(): void {
    // The tasks run concurrently, so a slow EDR look-up or device delays no other task.
    const tick = () => {
      this.context.timeouts.abortExpired();
      void this.runLeaderTasks();
      void this.runDeviceLoops();
      void this.tasks.run('waking', () => this.auditLog.wakeWaiters());
    };
    this.timer = setInterval(tick, TICK_INTERVAL_MS);
    tick();
  }

  /** Aborts pending calls and long polls. Devices are left unchanged, and the ledger stays open. */
  async stop(): Promise<void> {
    clearInterval(this.timer);
    this.auditLog.close();
    this.context.timeouts.close();
    await this.tasks.close();
    await this.enforcerLease
      .release()
      .catch((error) =>
        this.context.log.warn({ error: getErrorMessage(error) }, 'the lease was not released'),
      );
  }

  private async runLeaderTasks(): Promise<void> {
    const { context } = this;
    if (!(await this.acquireLeadership())) return;
    await this.tasks.run('expiry', () => runExpiry(context));
    await Promise.all([
      this.tasks.run('checking protected addresses', () => this.protectionMonitor.run()),
      this.tasks.run('re-checking pending proposals', () => recheckPendingProposals(context)),
      this.tasks.run('re-checking holds', () => runInBackground(() => recheckHolds(context))),
      this.tasks.run('verifying blocks', () => verifyBlocks(context)),
      this.tasks.run('verifying removals', () => this.removalMonitor.run()),
      this.tasks.run('retention', () => this.applyRetention()),
    ]);
  }

  private async runDeviceLoops(deviceNames?: readonly string[]): Promise<void> {
    const isLeader = await this.acquireLeadership();
    const loops = [...this.deviceLoops].filter(
      ([name, loop]) => (isLeader || loop instanceof FeedLoop) && (deviceNames?.includes(name) ?? true),
    );
    await Promise.all(
      loops.map(([name, loop]) =>
        this.tasks.run(`enforcing on ${name}`, async () =>
          loop.run(await this.context.ledger.readMetadata()),
        ),
      ),
    );
  }

  private async acquireLeadership(): Promise<boolean> {
    await this.tasks.runOrJoin('taking the lease', async () => {
      const wasLeader = this.isLeader;
      this.isLeader = false;
      this.isLeader = await this.enforcerLease.acquire();
      // The failed tasks now belong to the new leader.
      if (wasLeader && !this.isLeader) this.tasks.errors.clear();
    });
    return this.isLeader;
  }

  private async applyRetention(): Promise<void> {
    await trimSnapshots(this.context);
    const clock = this.retentionClock;
    const now = this.context.now();
    // After a clock jump, pruning waits for one hour of steady time, so that the jump cannot expire the audit log.
    if (Math.abs(now - clock.now) > DAY_MS) clock.steadySince = now;
    clock.now = now;
    if (now - clock.steadySince < HOUR_MS || Math.abs(now - clock.prunedAt) < HOUR_MS) return;
    await pruneLedger(this.context);
    clock.prunedAt = now;
  }
}
