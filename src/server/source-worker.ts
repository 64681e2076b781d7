// A thread that runs some of a gate's sources. It decodes their records and sends batches to `SourceThread`.
import { parentPort, workerData } from 'node:worker_threads';
import { createNetwork } from '../evidence/network.ts';
import type { Source } from '../model/source.ts';
import { BufferedSink, POLL_INTERVAL_MS } from '../storage/embedded/buffered-sink.ts';
import { getErrorMessage, InputError } from '../util/errors.ts';
import { lowerThreadPriority } from '../util/thread-priority.ts';
import { createSecretReader } from './secrets.ts';
import type { LogLevel, MessageFromSources, MessageToSources, SourceThreadData } from './source-thread.ts';
import { createSource } from './sources.ts';

lowerThreadPriority(10);

const { settings, directory, internal, sinkState } = workerData as SourceThreadData;
const port = parentPort!;
const post = (message: MessageFromSources) => port.postMessage(message);
const createLogMethod = (level: LogLevel) => (fields: object, text: string) =>
  post({ type: 'log', level, fields, text });
const log = { info: createLogMethod('info'), warn: createLogMethod('warn'), error: createLogMethod('error') };

let network = createNetwork(internal);
const commitCallbacks: (() => void)[] = [];
const sink = new BufferedSink(sinkState, {
  getNetwork: () => network,
  now: () => Date.now(),
  submit(batch) {
    post({ type: 'batch', batch });
    return new Promise((resolve) => commitCallbacks.push(resolve));
  },
});

const sources: Source[] = [];
let faults: (string | null)[] = [];
let isCommitting = false;

function postStatus(): void {
  const statuses = sources.map(({ name }, index) => ({ name, fault: faults[index] ?? null }));
  post({ type: 'status', statuses, counts: sink.getCounts() });
}

/** A fault shows at once. It ends only when verdicts can read all that the source has caught up with. */
async function updateFaults(): Promise<void> {
  const current = sources.map((source) => source.getFault());
  faults = current.map((fault, index) => fault ?? faults[index] ?? null);
  if (isCommitting || current.every((fault, index) => fault === faults[index])) return;
  isCommitting = true;
  await sink.commit();
  isCommitting = false;
  faults = sources.map(
    (source, index) => source.getFault() ?? (current[index] === null ? null : faults[index]!),
  );
  postStatus();
}

function poll(): void {
  sink.poll();
  void updateFaults();
  postStatus();
}

async function stop(): Promise<void> {
  for (const source of sources) await source.stop();
  sink.flush();
  post({ type: 'stopped' });
}

port.on('message', (message: MessageToSources) => {
  if (message.type === 'committed') commitCallbacks.shift()!();
  else if (message.type === 'policy') network = createNetwork(message.internal);
  else void stop();
});

try {
  const readSecret = createSecretReader(directory);
  for (const source of settings.map((each) => createSource(each, { directory, readSecret, log }))) {
    await source.start(sink);
    sources.push(source);
  }
  setInterval(poll, POLL_INTERVAL_MS);
  poll();
} catch (error) {
  if (!(error instanceof InputError)) throw error;
  post({ type: 'refused', message: getErrorMessage(error) });
}
