// Reads all of a data directory, for a copy to another store.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { ExporterState } from '../../evidence/exporter-activity.ts';
import type { Network } from '../../evidence/network.ts';
import { createUniflow, type Uniflow } from '../../evidence/uniflows.ts';
import type { Ip } from '../../model/address.ts';
import type { BaselineRow, NameRow } from '../../model/baseline.ts';
import type { SensorEvent } from '../../model/event.ts';
import { InputError } from '../../util/errors.ts';
import type { Catalog } from './catalog.ts';
import { EVIDENCE_FILE } from './catalog-file.ts';
import { openCatalog } from './open.ts';
import type { Eviction, Snapshot } from './snapshot.ts';
import { listBlocks } from './table/block.ts';
import { GROUP, OWNER, type Rows } from './table/rows.ts';
import { SegmentReader } from './table/segment-reader.ts';
import { DEFAULT_LIMITS } from './table/table.ts';
import { isClientGroup, readBaselineRow } from './tables/baseline.ts';
import type { DatasetName } from './tables/datasets.ts';
import { isClientCopy, readEvent } from './tables/events.ts';
import { BY_SERVER, readNameRow } from './tables/names.ts';
import { isOutbound, readUniflow } from './tables/uniflows.ts';

const CACHE_BYTES = 2 ** 22;

/** The contents of a directory whose lock the caller has. Each `read` method streams, in bounded memory. */
export class EvidenceExport implements Disposable {
  readonly #catalog: Catalog;
  readonly #snapshot: Snapshot;
  readonly #reader: SegmentReader;

  /** It migrates a directory of an older version first, for which it needs the policy's `network`. */
  constructor(directory: string, network: Network, onMigrationProgress?: (doneRatio: number) => void) {
    if (!existsSync(join(directory, EVIDENCE_FILE)))
      throw new InputError(`there is no evidence in ${directory}`);
    this.#catalog = openCatalog({
      directory,
      network,
      limits: DEFAULT_LIMITS,
      isDurable: true,
      now: Date.now(),
      onMigrationProgress,
    });
    this.#snapshot = this.#catalog.readSnapshot();
    this.#reader = new SegmentReader(this.#catalog, CACHE_BYTES);
  }

  /** Each once, oldest hour first. They are all of their hours' evidence, and may be days older than the window. */
  readUniflows(): Generator<Uniflow> {
    return this.#read(
      ['uniflows'],
      (rows, row, hour) => isOutbound(rows, row) && readUniflow(rows, row, hour, createUniflow()),
    );
  }

  /** The rows that `readUniflows` does not account for, forwarded ones included. A key may repeat: merge them. */
  readBaselineRows(): Generator<BaselineRow> {
    return this.#read(
      ['baseline'],
      (rows, row) => isClientGroup(rows.get(row, GROUP)) && readBaselineRow(rows, row),
    );
  }

  /** The hosts whose baseline as a client must read as truncated while it includes `day`. */
  readTruncations(): Generator<{ address: Ip; day: number }> {
    return this.#read(['truncations'], (rows, row, day) => ({ address: rows.getAddress(row, OWNER), day }));
  }

  readEvents(): Generator<SensorEvent> {
    return this.#read(
      ['long-lived-events', 'events'],
      (rows, row, start) => isClientCopy(rows, row) && readEvent(rows, row, start),
    );
  }

  /** With those of `readEvents`. A key may repeat: merge them. */
  readNameRows(): Generator<NameRow> {
    return this.#read(
      ['names'],
      (rows, row, day) => rows.get(row, GROUP) !== BY_SERVER && readNameRow(rows, row, day),
    );
  }

  /** An exporter may repeat: merge them. */
  readCoverage(): ExporterState[] {
    return this.#catalog.readCoverage();
  }

  /** The periods whose records were deleted. `listEvictionGaps` says which of them matter. */
  readEvictions(): readonly Eviction[] {
    return this.#snapshot.evictions;
  }

  readCheckpoints(): Map<string, string> {
    return this.#catalog.readCheckpoints();
  }

  [Symbol.dispose](): void {
    this.#catalog[Symbol.dispose]();
  }

  *#read<Item>(
    datasets: DatasetName[],
    readRow: (rows: Rows, row: number, partition: number) => Item | false,
  ): Generator<Item> {
    for (const segment of datasets.flatMap((dataset) => this.#snapshot.list(dataset))) {
      for (const block of listBlocks(this.#reader, [segment])) {
        const rows = block.readAll();
        for (let row = 0; row < rows.length; row++) {
          const item = readRow(rows, row, segment.partition);
          if (item) yield item;
        }
      }
    }
  }
}
