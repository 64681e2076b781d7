import { getPriority, setPriority } from 'node:os';

const MAX_NICENESS = 19;

/** Lets the thread that reaches verdicts go before the calling one. */
export function lowerThreadPriority(steps: number): void {
  // Only on Linux is a priority that of one thread, and not of the process.
  if (process.platform !== 'linux') return;
  try {
    setPriority(Math.min(MAX_NICENESS, getPriority() + steps));
  } catch {
    // A sandbox forbids the call.
  }
}
