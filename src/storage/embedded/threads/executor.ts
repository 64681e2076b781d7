import { parentPort, Worker } from 'node:worker_threads';
import { getErrorMessage } from '../../../util/errors.ts';

/** Synchronous work with state of its own, such as a database connection. */
export interface Handler<Request, Response> extends Disposable {
  handle(request: Request): Response;
}

/** Runs a handler's requests one at a time. */
export interface Executor<Request, Response> {
  run(request: Request): Promise<Response>;
  /** A request that is running on a thread is abandoned. */
  close(): Promise<void>;
}

type Reply<Response> = { response: Response } | { error: string };

/** The young generation of a thread that allocates little but typed arrays. */
const YOUNG_GENERATION_MB = 16;

export function createInlineExecutor<Request, Response>(
  createHandler: () => Handler<Request, Response>,
): Executor<Request, Response> {
  let handler: Handler<Request, Response> | undefined;
  return {
    async run(request) {
      handler ??= createHandler();
      return handler.handle(request);
    },
    close: async () => handler?.[Symbol.dispose](),
  };
}

/** The thread starts with the first request, and again with the next one after a crash. */
export class ThreadExecutor<Request, Response> implements Executor<Request, Response> {
  readonly #url: URL;
  readonly #workerData: { name: string };
  readonly #onCrash: (message: string) => void;
  #worker: Worker | undefined;
  #pending: PromiseWithResolvers<Response> | undefined;
  #isClosed = false;

  /** The module at `url` calls `serveRequests`. */
  constructor(url: URL, workerData: { name: string }, onCrash = (_message: string) => {}) {
    this.#url = url;
    this.#workerData = workerData;
    this.#onCrash = onCrash;
  }

  async run(request: Request): Promise<Response> {
    if (this.#isClosed) throw new Error(`the ${this.#workerData.name} thread is closed`);
    this.#worker ??= this.#start();
    const worker = this.#worker;
    this.#pending = Promise.withResolvers();
    worker.ref();
    worker.postMessage(request);
    return this.#pending.promise.finally(() => worker.unref());
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#worker?.terminate();
  }

  #start(): Worker {
    const { name } = this.#workerData;
    const worker = new Worker(this.#url, {
      name,
      workerData: this.#workerData,
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB },
    });
    let cause = 'it was terminated';
    worker.on('message', (reply: Reply<Response>) => {
      if ('error' in reply) this.#pending?.reject(new Error(reply.error));
      else this.#pending?.resolve(reply.response);
    });
    worker.on('error', (error) => {
      cause = getErrorMessage(error);
    });
    worker.on('exit', () => {
      const message = `the ${name} thread crashed (${cause})`;
      this.#worker = undefined;
      this.#pending?.reject(new Error(message));
      if (!this.#isClosed) this.#onCrash(message);
    });
    return worker;
  }
}

export function serveRequests<Request, Response>(createHandler: () => Handler<Request, Response>): void {
  const executor = createInlineExecutor(createHandler);
  parentPort!.on('message', async (request: Request) => {
    const reply: Reply<Response> = await executor.run(request).then(
      (response) => ({ response }),
      (error) => ({ error: getErrorMessage(error) }),
    );
    parentPort!.postMessage(reply);
  });
}
