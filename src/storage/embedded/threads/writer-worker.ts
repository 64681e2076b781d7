// The thread that writes batches.
import { workerData } from 'node:worker_threads';
import { lowerThreadPriority } from '../../../util/thread-priority.ts';
import { BatchWriter } from '../batch-writer.ts';
import { serveRequests } from './executor.ts';

lowerThreadPriority(10);
serveRequests(() => new BatchWriter(workerData.settings));
