import { hash } from 'node:crypto';
import { type Dialect, Kysely } from 'kysely';
import type { AuditEventData, AuditEventType } from '../audit/schemas.ts';
import { type ColumnTypes, migrate } from './migrations.ts';
import { insertRow, prepareQuery, prepareRowStatement } from './prepared.ts';
import type { AuditEventRow, MetadataRow, Tables } from './tables.ts';

export type Db = Kysely<Tables>;

export const sha256 = (text: string): string => hash('sha256', text);

export const computeChainHash = (
  previous: string,
  { seq, at, type, actor, data }: Omit<AuditEventRow, 'hash'>,
): string => sha256([previous, seq, at, type, JSON.stringify(actor), data].join('\n'));

/** A write transaction, serialized with those of all other gates. */
export class LedgerTransaction {
  readonly db: Db;
  /** Changes to it are saved with the transaction. */
  readonly metadata: MetadataRow;
  readonly emittedTypes: AuditEventType[] = [];

  constructor(db: Db, metadata: MetadataRow) {
    this.db = db;
    this.metadata = metadata;
  }

  allocateId(): number {
    return ++this.metadata.last_id;
  }

  insert<Table extends keyof Tables>(table: Table, row: Tables[Table]): Promise<unknown> {
    return insertRow(this.db, table, row);
  }

  /** Appends to the audit log, which is also the outbox: an event exists exactly if its change does. */
  emit(type: AuditEventType, at: number, actor: string, data: AuditEventData): Promise<unknown> {
    const event = { seq: ++this.metadata.last_event, at, type, actor, data: JSON.stringify(data) };
    this.metadata.last_hash = computeChainHash(this.metadata.last_hash, event);
    this.emittedTypes.push(type);
    return this.insert('events', { ...event, hash: this.metadata.last_hash });
  }
}

interface WriteJob {
  run(tx: LedgerTransaction): Promise<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

const MAX_JOBS_PER_COMMIT = 64;

const selectMetadata = prepareQuery((db) => db.selectFrom('head').selectAll());
// Updating the head row takes SQLite's write lock, and a row lock in PostgreSQL.
const lockMetadata = prepareQuery((db) =>
  db
    .updateTable('head')
    .set((row) => ({ version: row.ref('version') }))
    .returningAll(),
);
const saveMetadata = prepareRowStatement((db, row) => db.updateTable('head').set(row));

/** The gate's durable state. The same SQL runs on SQLite and PostgreSQL. */
export class Ledger {
  /** For reads. Within a transaction, use its own `db`. */
  readonly db: Db;
  /** The error of the last commit, or null if it succeeded. */
  lastCommitError: unknown = null;
  /** Called after each commit that this process makes. */
  readonly commitListeners = new Set<(tx: LedgerTransaction) => void>();
  private readonly queuedJobs: WriteJob[] = [];
  private draining: Promise<void> | null = null;

  private constructor(db: Db) {
    this.db = db;
  }

  /** The dialect must return 64-bit integers as numbers. */
  static async open(dialect: Dialect, types: ColumnTypes): Promise<Ledger> {
    const db = new Kysely<Tables>({ dialect });
    try {
      await migrate(db, types);
    } catch (error) {
      await db.destroy();
      throw error;
    }
    return new Ledger(db);
  }

  async readMetadata(): Promise<MetadataRow> {
    return (await selectMetadata(this.db))[0]!;
  }

  /**
   * Runs `job` atomically, and resolves once its changes are durable. Jobs that arrive together share one
   * commit, so a job may be run a second time when another one throws: it must touch nothing but the ledger.
   */
  write<Result>(job: (tx: LedgerTransaction) => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.queuedJobs.push({ run: job, resolve, reject });
      this.draining ??= this.drain();
    });
  }

  async close(): Promise<void> {
    await this.draining;
    await this.db.destroy();
  }

  private async drain(): Promise<void> {
    while (this.queuedJobs.length > 0) {
      await new Promise(setImmediate);
      await this.commit(this.queuedJobs.splice(0, MAX_JOBS_PER_COMMIT));
    }
    this.draining = null;
  }

  private async commit(jobs: WriteJob[]): Promise<void> {
    const results: unknown[] = [];
    let running = false;
    let tx: LedgerTransaction;
    try {
      tx = await this.db.transaction().execute(async (db) => {
        const tx = new LedgerTransaction(db, (await lockMetadata(db))[0]!);
        running = true;
        for (const job of jobs) results.push(await job.run(tx));
        running = false;
        await saveMetadata(db, tx.metadata);
        return tx;
      });
    } catch (error) {
      // The result of a failed commit is unknown, so only a failure inside a job is retried.
      if (running && jobs.length > 1) for (const job of jobs) await this.commit([job]);
      else for (const job of jobs) job.reject(error);
      if (!running) this.lastCommitError = error;
      return;
    }
    this.lastCommitError = null;
    for (const [i, job] of jobs.entries()) job.resolve(results[i]);
    for (const listener of this.commitListeners) listener(tx);
  }
}
