import { closeSync, existsSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync, type SQLInputValue } from 'node:sqlite';
import { Worker } from 'node:worker_threads';
import { SqliteDialect, type SqliteStatement } from 'kysely';
import { LRUCache } from 'lru-cache';
import { getErrorMessage, InputError } from '../../util/errors.ts';
import { resolveSiblingModule } from '../../util/package.ts';
import { getSentinelPath, isEmptyDatabase } from '../../util/sentinel-file.ts';
import { hasSqliteResult } from '../../util/sqlite.ts';
import { Ledger } from './ledger.ts';

export const LEDGER_FILE = 'ledger.db';
export const SENTINEL_FILE = getSentinelPath(LEDGER_FILE);

function openLedger(database: DatabaseSync): Promise<Ledger> {
  const statements = new LRUCache<string, SqliteStatement>({
    max: 500,
    memoMethod(text) {
      const statement = database.prepare(text);
      return {
        reader: statement.columns().length > 0,
        all: (parameters) => statement.all(...(parameters as SQLInputValue[])),
        run: (parameters) => statement.run(...(parameters as SQLInputValue[])),
        iterate: (parameters) => statement.iterate(...(parameters as SQLInputValue[])),
      };
    },
  });
  const dialect = new SqliteDialect({
    database: {
      prepare: (text) => statements.memo(text),
      get inTransaction() {
        return database.isTransaction;
      },
      close: () => database.close(),
    },
  });
  return Ledger.open(dialect, { id: 'integer', bytes: 'blob' });
}

/** For the experiment, simulations and tests. */
export const openMemoryLedger = (): Promise<Ledger> => openLedger(new DatabaseSync(':memory:'));

/** For a backtest. SQLite moves it to a temporary file as it grows, and removes that when it is closed. */
export function openTemporaryLedger(): Promise<Ledger> {
  const database = new DatabaseSync('');
  database.exec('pragma journal_mode = memory; pragma cache_size = -32000');
  return openLedger(database);
}

/** Opens the ledger of a data directory. Only `create` makes one, and only where there has never been one. */
export async function openSqliteLedger(directory: string, { create = false } = {}): Promise<Ledger> {
  const path = join(directory, LEDGER_FILE);
  const sentinelPath = join(directory, SENTINEL_FILE);
  const createCorruptionError = (problem: string) =>
    new InputError(`${path} ${problem}. It was left as it is: restore the data directory from a backup.`);

  if (isEmptyDatabase(path)) {
    if (existsSync(sentinelPath))
      throw createCorruptionError('is missing or empty, though this directory had a ledger');
    if (!create)
      throw new InputError(
        `there is no ledger in ${directory}. Start the gate once, or name its directory with --data.`,
      );
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    closeSync(openSync(path, 'a', 0o600));
  }
  try {
    const database = new DatabaseSync(path, { timeout: 5000 });
    // The whole file is read only when a gate starts on it, not for each command that looks in.
    if (create) {
      const result = String(database.prepare('pragma quick_check(1)').get()!.quick_check);
      if (result !== 'ok') throw createCorruptionError(`is damaged (${result.replaceAll('\n', ' ')})`);
    }
    database.exec(`pragma journal_mode = wal; pragma synchronous = full;
      pragma cache_size = -16000; pragma wal_autocheckpoint = 4000; pragma journal_size_limit = 67108864`);
    const ledger = await openLedger(database);
    if (!existsSync(sentinelPath)) writeFileSync(sentinelPath, '');
    return ledger;
  } catch (error) {
    if (hasSqliteResult(error, 'corrupt', 'notADatabase'))
      throw createCorruptionError(`is damaged (${getErrorMessage(error)})`);
    throw error;
  }
}

/** For a gate that serves requests. Stop it before closing the ledger. */
export function startCheckpointThread(directory: string, onError: (error: unknown) => void): Worker {
  const workerData = { path: join(directory, LEDGER_FILE) };
  const url = resolveSiblingModule(import.meta.url, 'checkpoint-worker');
  return new Worker(url, { name: 'ledger checkpoints', workerData, execArgv: [] }).on('error', onError);
}

/** Takes an exclusive lock on a data directory. The operating system releases it when the process ends. */
export function lockDirectory(directory: string): { release(): void } {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const lock = new DatabaseSync(join(directory, 'lock'));
  try {
    lock.exec('pragma journal_mode = memory; begin exclusive');
  } catch (error) {
    lock.close();
    if (!hasSqliteResult(error, 'busy')) throw error;
    throw new InputError(
      `another gate is running on ${directory}. Stop it, or give this one its own --data.`,
    );
  }
  return {
    release() {
      lock.exec('rollback');
      lock.close();
    },
  };
}
