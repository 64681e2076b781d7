// Copies the ledger's write-ahead log into its database, which would otherwise stall a commit every few seconds.
// If this thread fails, commits do that again, so nothing depends on it.
import { DatabaseSync } from 'node:sqlite';
import { workerData } from 'node:worker_threads';
import { lowerThreadPriority } from '../../util/thread-priority.ts';

const INTERVAL_MS = 250;

lowerThreadPriority(5);
const database = new DatabaseSync(workerData.path);
database.exec('pragma synchronous = full');
setInterval(() => {
  try {
    database.exec('pragma wal_checkpoint(passive)');
  } catch {
    // As on a full disk. The log keeps every commit, and the next attempt copies them.
  }
}, INTERVAL_MS);
