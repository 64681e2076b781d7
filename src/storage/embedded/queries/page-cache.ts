import { LRUCache } from 'lru-cache';
import type { BaselinePage, BaselineQuery } from '../../../evidence/store.ts';

const MIN_PAGE_ROWS = 1000;
const MAX_CACHED_ROWS = 50_000;

/** The large pages of the baseline. Every verdict on a busy server asks for the same one, for an hour. */
export class BaselinePageCache {
  readonly #pages = new LRUCache<string, BaselinePage>({
    maxSize: MAX_CACHED_ROWS,
    sizeCalculation: ({ rows }) => rows.length,
  });

  /** `segmentIds` are all that the page is read from. A segment never changes, so no entry is ever stale. */
  get(query: BaselineQuery, segmentIds: readonly number[]): BaselinePage | undefined {
    return this.#pages.get(JSON.stringify([query, segmentIds]));
  }

  set(query: BaselineQuery, segmentIds: readonly number[], page: BaselinePage): void {
    if (page.rows.length >= MIN_PAGE_ROWS) this.#pages.set(JSON.stringify([query, segmentIds]), page);
  }
}
