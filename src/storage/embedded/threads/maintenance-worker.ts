// The thread that compacts, merges and deletes segments.
import { workerData } from 'node:worker_threads';
import { lowerThreadPriority } from '../../../util/thread-priority.ts';
import { Maintainer } from '../maintenance/maintainer.ts';
import { serveRequests } from './executor.ts';

lowerThreadPriority(19);
serveRequests(() => new Maintainer(workerData.settings));
