/** Converts objects to and from positional JSON values, so that no property's name is ever stored. */
export interface Layout<Value> {
  pack(value: Value): unknown;
  unpack(stored: unknown): Value;
}

export interface RowLayout<Value> extends Layout<Value> {
  /** What `pack` gives for each of `values`, transposed. */
  packColumns(values: readonly Value[]): unknown[][];
}

/** For a value that is stored as it is: a number, a string, a boolean, null, or lists of those. */
export const PLAIN = null;

/**
 * The order of `fields` is the stored format: add new ones at the end, and never reorder or remove one.
 * The type makes a new or renamed property a compile error here. An absent one stays absent.
 */
export function defineLayout<Value extends object>(
  fields: { [Key in keyof Value]-?: Layout<NonNullable<Value[Key]>> | typeof PLAIN },
): RowLayout<Value> {
  const entries = Object.entries(fields) as [keyof Value, Layout<unknown> | null][];
  const [keys, layouts] = [entries.map(([key]) => key), entries.map(([, layout]) => layout)];
  return {
    pack: (value) => entries.map(([key, layout]) => packField(value[key], layout)),
    packColumns(values) {
      const columns = entries.map(() => new Array<unknown>(values.length));
      // Row by row, since a pass for each column would miss the processor's cache for each field.
      for (let row = 0; row < values.length; row++) {
        for (let column = 0; column < entries.length; column++)
          columns[column]![row] = packField(values[row]![keys[column]!], layouts[column]!);
      }
      return columns;
    },
    unpack(stored) {
      const value = {} as Value;
      for (const [index, field] of (stored as unknown[]).entries()) {
        const [key, layout] = entries[index]!;
        if (!isAbsent(field)) value[key] = (layout && field !== null ? layout.unpack(field) : field) as never;
      }
      return value;
    },
  };
}

/** No field is stored as an object, so one can stand for `undefined`. */
const ABSENT = {};
const isAbsent = (field: unknown): boolean =>
  typeof field === 'object' && field !== null && !Array.isArray(field);

function packField(field: unknown, layout: Layout<unknown> | null): unknown {
  if (field === undefined) return ABSENT;
  return layout && field !== null ? layout.pack(field) : field;
}

export const defineList = <Item>(layout: Layout<Item>): Layout<Item[]> => ({
  pack: (items) => items.map(layout.pack),
  unpack: (stored) => (stored as unknown[]).map(layout.unpack),
});

/** A list that is stored column by column, which compresses far better. */
export const defineTable = <Item>(layout: RowLayout<Item>): Layout<Item[]> => ({
  pack: (items) => (items.length === 0 ? [] : layout.packColumns(items)),
  unpack: (stored) => transpose(stored as unknown[][]).map(layout.unpack),
});

const transpose = (rows: unknown[][]): unknown[][] =>
  (rows[0] ?? []).map((_, column) => rows.map((row) => row[column]));
