// The thread that `startExporter` starts. It stands for another machine, so it yields to the gate and its client.
import { parentPort, workerData } from 'node:worker_threads';
import { lowerThreadPriority } from '../src/util/thread-priority.ts';
import { sendDatagrams } from './exporter.ts';

lowerThreadPriority(10);
parentPort!.on('message', async ([port, flowCount, flowsPerSecond]) =>
  parentPort!.postMessage(await sendDatagrams(workerData, port, flowCount, flowsPerSecond)),
);
parentPort!.postMessage('ready');
