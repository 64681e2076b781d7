import type { Compilable, CompiledQuery, Kysely } from 'kysely';
import type { Tables } from './tables.ts';

// Building and compiling a query costs several times what running it does. The statements on the path of
// every proposal are therefore compiled once for each kind of database.

type Db = Kysely<Tables>;
type Value = string | number | null;

const getDialect = (db: Db): object => db.getExecutor().adapter;

/** `build` receives placeholders as arguments: it may pass them to the query, but must not inspect them. */
export function prepareQuery<Args extends Value[], Row>(
  build: (db: Db, ...args: Args) => Compilable<Row>,
  arity = build.length - 1,
): (db: Db, ...args: Args) => Promise<Row[]> {
  const placeholders = Array.from({ length: arity }, (_, i) => `\0${i}`);
  const cache = new WeakMap<object, { query: CompiledQuery<Row>; slots: number[] }>();
  return async (db, ...args) => {
    let entry = cache.get(getDialect(db));
    if (!entry) {
      const query = build(db, ...(placeholders as Args)).compile();
      entry = { query, slots: query.parameters.map((value) => placeholders.indexOf(value as string)) };
      cache.set(getDialect(db), entry);
    }
    const { query, slots } = entry;
    const parameters = slots.map((slot, i) => (slot < 0 ? query.parameters[i] : args[slot]));
    const bound = { query: query.query, queryId: query.queryId, sql: query.sql, parameters };
    return (await db.getExecutor().executeQuery<Row>(bound)).rows;
  };
}

type Row = Record<string, Value>;

/** For a statement that takes a whole row. Every row must have the columns of the first. */
export function prepareRowStatement(
  build: (db: Db, row: Row) => Compilable,
): (db: Db, row: object) => Promise<unknown> {
  let columns: string[];
  let run: (db: Db, ...values: Value[]) => Promise<unknown>;
  return (db, row) => {
    columns ??= Object.keys(row);
    run ??= prepareQuery(
      (db, ...values: Value[]) =>
        build(db, Object.fromEntries(columns.map((column, i) => [column, values[i]!]))),
      columns.length,
    );
    return run(db, ...columns.map((column) => (row as Row)[column]!));
  };
}

const insertStatements = new Map<keyof Tables, ReturnType<typeof prepareRowStatement>>();

const prepareInsert = (table: keyof Tables) =>
  prepareRowStatement((db, row) => db.insertInto(table).values(row));

export const insertRow = (db: Db, table: keyof Tables, row: object): Promise<unknown> =>
  insertStatements.getOrInsertComputed(table, prepareInsert)(db, row);
