// Shares one thread between long pieces of work. Each turn of the event loop resumes one of them, so a request that
// arrives meanwhile waits for one step at most.
import { AsyncLocalStorage } from 'node:async_hooks';

/** The rank of work that has run this long, or is known to be long. */
export const LONG_WORK_MS = 100;
/** However many requests there are, background work gets a turn this often. */
const MAX_DEFERRAL_MS = 25;

interface Waiter {
  rank: number;
  resume(): void;
}

const isBackground = new AsyncLocalStorage<boolean>();
const foregroundWaiters: Waiter[] = [];
const backgroundWaiters: Waiter[] = [];
let requestCount = 0;
let deferredSince = 0;
let isTurnScheduled = false;
let deferral: NodeJS.Timeout | undefined;

/** Background work waits while `work` runs. */
export async function runAsRequest<Result>(work: () => Promise<Result>): Promise<Result> {
  requestCount++;
  try {
    return await work();
  } finally {
    requestCount--;
    scheduleTurn();
  }
}

/** For work that nobody is waiting for. It applies to every `yieldTurn` within `work`. */
export const runInBackground = <Result>(work: () => Promise<Result>): Promise<Result> =>
  isBackground.run(true, work);

/** The lowest `rank` is resumed first. Up to `LONG_WORK_MS`, it is the time that the caller has had. */
export function yieldTurn(rank = LONG_WORK_MS): Promise<void> {
  if (backgroundWaiters.length === 0) deferredSince = performance.now();
  return new Promise((resume) => {
    (isBackground.getStore() ? backgroundWaiters : foregroundWaiters).push({ rank, resume });
    scheduleTurn();
  });
}

function scheduleTurn(): void {
  if (isTurnScheduled || foregroundWaiters.length + backgroundWaiters.length === 0) return;
  isTurnScheduled = true;
  setImmediate(runTurn);
}

function runTurn(): void {
  isTurnScheduled = false;
  clearTimeout(deferral);
  const remainingMs = deferredSince + MAX_DEFERRAL_MS - performance.now();
  const isIdle = requestCount + foregroundWaiters.length === 0;
  if (backgroundWaiters.length > 0 && (isIdle || remainingMs <= 0)) {
    deferredSince = performance.now();
    resumeFirst(backgroundWaiters);
  } else if (foregroundWaiters.length > 0) resumeFirst(foregroundWaiters);
  else deferral = setTimeout(scheduleTurn, remainingMs);
}

function resumeFirst(waiters: Waiter[]): void {
  const first = waiters.reduce((best, waiter) => (waiter.rank < best.rank ? waiter : best));
  waiters.splice(waiters.indexOf(first), 1);
  first.resume();
  scheduleTurn();
}
