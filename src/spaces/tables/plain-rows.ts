// Most tables have one row to a line and nothing escaped. Their cells are found where they lie, with no string for each.
import { MAX_IMPORT_ROW_BYTES } from "../../platform/limits/devices.ts";

/** A column's cells. That of row `r` runs in `text` from `bounds[2 * r]` up to `bounds[2 * r + 1]`. */
export interface Spans {
  text: string;
  bounds: Int32Array;
}

export interface PlainRows {
  count: number;
  /** Where the text after the last whole line starts. */
  end: number;
  column(index: number): Spans;
}

export function joinCells(cells: string[]): Spans {
  const bounds = new Int32Array(2 * cells.length);
  for (let row = 0, end = 0; row < cells.length; row++) {
    bounds[2 * row] = end;
    end += cells[row].length;
    bounds[2 * row + 1] = end;
  }
  return { text: cells.join(""), bounds };
}

export function cellsIn({ text, bounds }: Spans): string[] {
  const cells: string[] = [];
  for (let at = 0; at < bounds.length; at += 2) cells.push(text.slice(bounds[at], bounds[at + 1]));
  return cells;
}

/** The text's length if it has no more of the character. */
function indexFrom(text: string, character: string, from: number): number {
  const index = text.indexOf(character, from);
  return index < 0 ? text.length : index;
}

/** Fills `bounds` a column after another. Returns false at the first row that is not plain. */
function findCells(text: string, delimiter: string, lineEnds: number[], width: number, bounds: Int32Array): boolean {
  // Where each of these next stands. Each is searched for only once it has been passed, so no text is searched twice.
  let [carriage, quote, next] = [-1, -1, -1];
  for (let row = 0, start = 0; row < lineEnds.length; start = lineEnds[row++] + 1) {
    if (carriage < start) carriage = indexFrom(text, "\r", start);
    const end = Math.min(carriage, lineEnds[row]);
    if (end < lineEnds[row] - 1 || end - start > MAX_IMPORT_ROW_BYTES) return false;
    for (let column = 0; column < width; column++) {
      if (quote < start) quote = indexFrom(text, '"', start);
      const isQuoted = quote === start;
      const from = isQuoted ? indexFrom(text, '"', start + 1) : start;
      if (next < from) next = indexFrom(text, delimiter, from);
      const stop = Math.min(next, end);
      if (isQuoted ? from !== stop - 1 : quote < stop) return false;
      if ((stop === end) !== (column === width - 1)) return false;
      const at = 2 * (column * lineEnds.length + row);
      bounds[at] = isQuoted ? start + 1 : start;
      bounds[at + 1] = isQuoted ? from : stop;
      start = stop + 1;
    }
  }
  return true;
}

/** The whole lines of `text`, if there are any and each has `width` cells, with quotes only round whole cells. */
export function scanPlainRows(text: string, delimiter: string, width: number): PlainRows | undefined {
  const lineEnds: number[] = [];
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) lineEnds.push(at);
  const count = lineEnds.length;
  if (count === 0 || count * width > text.length) return undefined;
  const bounds = new Int32Array(2 * count * width);
  if (!findCells(text, delimiter, lineEnds, width, bounds)) return undefined;
  const column = (index: number) => ({ text, bounds: bounds.subarray(2 * count * index, 2 * count * (index + 1)) });
  return { count, end: lineEnds[count - 1] + 1, column };
}
