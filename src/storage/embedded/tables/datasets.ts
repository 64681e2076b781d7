import { DAY_MS, HOUR_MS } from '../../../util/time.ts';
import { KEY_COLUMNS, type Rows } from '../table/rows.ts';
import type { ReverseRow } from '../table/segment-writer.ts';
import type { Table } from '../table/table.ts';
import { BASELINE_TABLE, mirrorBaselineRows } from './baseline.ts';
import { EVENT_TABLE } from './events.ts';
import { mirrorNameRows, NAME_TABLE } from './names.ts';
import { reverseUniflow, UNIFLOW_TABLE } from './uniflows.ts';

interface Dataset {
  table: Table;
  partitionMs: number;
  /** Adds each row's other copy before it is first written. */
  mirror?(rows: Rows): Rows;
  /** Or makes it while the row is written, which is faster. */
  reverseRow?: ReverseRow;
}

/** The sets of segments in a store. Their names are stored. */
export const DATASETS = {
  uniflows: { table: UNIFLOW_TABLE, partitionMs: HOUR_MS, reverseRow: reverseUniflow },
  events: { table: EVENT_TABLE, partitionMs: HOUR_MS },
  /** The baseline of an hour whose uniflows are still kept. It is replaced when the hour gains rows. */
  'hourly-baseline': { table: BASELINE_TABLE, partitionMs: HOUR_MS },
  /** A day's hourly baselines merged, which only saves reading each of them. */
  'baseline-rollup': { table: BASELINE_TABLE, partitionMs: DAY_MS },
  /** The rows that have no uniflows behind them any more, or never had. */
  baseline: { table: BASELINE_TABLE, partitionMs: DAY_MS, mirror: mirrorBaselineRows },
  /** Each row's owner had lost some of that day's rows as a client before they were migrated. */
  truncations: { table: { columns: KEY_COLUMNS }, partitionMs: DAY_MS },
  names: { table: NAME_TABLE, partitionMs: DAY_MS, mirror: mirrorNameRows },
  'long-lived-events': { table: EVENT_TABLE, partitionMs: DAY_MS },
} satisfies Record<string, Dataset>;

export type DatasetName = keyof typeof DATASETS;

/** The records that rules read one by one, in a partition for each hour. */
export const WINDOW_DATASETS: readonly DatasetName[] = ['uniflows', 'events'];

export const getDataset = (name: DatasetName): Dataset => DATASETS[name];
