import type { Prefix } from '../../../model/address.ts';
import type { Snapshot } from '../snapshot.ts';
import { getPrefixRange } from '../table/address-ranges.ts';
import { findBlocks } from '../table/block.ts';
import type { DatasetName } from '../tables/datasets.ts';
import type { QueryContext, QuerySteps } from './context.ts';

const RECORD_DATASETS: readonly DatasetName[] = ['uniflows', 'events', 'long-lived-events'];

/** Looks for one target in the indexes of new segments. Each has a higher id than all that were committed before. */
export class ArrivalWatch {
  readonly #target: Prefix;
  /** No segment up to this one has new records of the target. */
  #lastId: number;

  constructor(target: Prefix, snapshot: Snapshot) {
    this.#target = target;
    this.#lastId = snapshot.lastId;
  }

  *mayHaveArrived({ reader, snapshot }: QueryContext): QuerySteps<boolean> {
    const added = [...snapshot.segments.values()].filter(
      ({ id, dataset }) => id > this.#lastId && RECORD_DATASETS.includes(dataset),
    );
    const blocks = yield* findBlocks(reader, added, { owners: getPrefixRange(this.#target) }, true);
    if (blocks.length === 0) this.#lastId = snapshot.lastId;
    return blocks.length > 0;
  }
}
