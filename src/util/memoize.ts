const RESULTS = Symbol('memoized results');

type Results = Map<unknown, Map<unknown, unknown>>;

/**
 * Results are kept on their owner. In a `WeakMap`, those that refer to it would keep all of a verdict's evidence alive
 * until a full garbage collection. The property is not enumerable, so a copy of the owner starts without them.
 */
function getResults(owner: { [RESULTS]?: Results }): Results {
  if (!Object.hasOwn(owner, RESULTS)) Object.defineProperty(owner, RESULTS, { value: new Map() });
  return owner[RESULTS]!;
}

/**
 * Computes a result once for each owner and key. An address can have thousands of findings, and a pass over
 * all its traffic for each would take minutes. The owner must not change, nor be frozen.
 */
export const memoize =
  <Owner extends object, Result, Key = void>(compute: (owner: Owner, key: Key) => Result) =>
  (owner: Owner, key: Key): Result =>
    getResults(owner)
      .getOrInsertComputed(compute, () => new Map())
      .getOrInsertComputed(key, () => compute(owner, key)) as Result;
