import { KeyTable } from "../../../structures/key-table.ts";

/** The number of the empty text, which stands for a missing value. */
export const MISSING = 0;

const NOTHING = new DataView(new ArrayBuffer(0));

/**
 * One text field of many records: each distinct value once, and a small number per row. Logs repeat themselves, so
 * cleaning, rules and counting all work on the distinct values and the numbers, never on a string per row.
 */
export class Column {
  readonly values: KeyTable;
  readonly ids: Int32Array;

  constructor(capacity: number, expectedValues = 8, expectedBytes?: number) {
    this.values = new KeyTable(expectedValues, expectedBytes);
    this.values.intern(NOTHING, 0, 0);
    this.ids = new Int32Array(capacity);
  }

  /** Replaces each value that is not missing by `change(value)`. Values that fail `applies` are not even decoded. */
  rewrite(rows: number, change: (value: string) => string, applies?: (values: KeyTable, id: number) => boolean): void {
    const { values, ids } = this;
    let replacements: Int32Array | undefined;
    for (let id = MISSING + 1, count = values.size; id < count; id++) {
      if (applies && !applies(values, id)) continue;
      const value = values.text(id);
      const changed = change(value);
      // Decoding repairs bytes that are not UTF-8, so a value with any above ASCII is interned again.
      if (changed === value && values.isAscii(id)) continue;
      replacements ??= new Int32Array(count).map((_, same) => same);
      replacements[id] = values.internText(changed);
    }
    if (replacements) for (let row = 0; row < rows; row++) ids[row] = replacements[ids[row]];
  }

  /** Cuts values to `maxBytes`, between characters. */
  cut(rows: number, maxBytes: number): void {
    const room = new Uint8Array(maxBytes);
    const encoder = new TextEncoder();
    this.rewrite(
      rows,
      (value) => value.slice(0, encoder.encodeInto(value, room).read),
      (values, id) => values.length(id) > maxBytes,
    );
  }

  /** `code` of each distinct value, by its number. For hot loops over fields that have few values. */
  codes(code: (value: string) => number): Int32Array {
    return new Int32Array(this.values.size).map((_, id) => code(this.values.text(id)));
  }

  /** `derive` of a row's value, worked out once per distinct value. A missing value is "". */
  memoized<Result>(derive: (value: string) => Result): (row: number) => Result {
    const results = new Array<Result>(this.values.size);
    return (row) => {
      const id = this.ids[row];
      results[id] ??= derive(this.values.text(id));
      return results[id];
    };
  }
}
