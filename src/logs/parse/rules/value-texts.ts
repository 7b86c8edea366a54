import { Buffer } from "node:buffer";
import type { KeyTable } from "../../../structures/key-table.ts";

/** Fields with many long values, in which letter case counts. */
const SEARCHED_FIELDS = ["path", "referer", "userAgent"];
/** With more patterns than this, looking each value up costs less than searching for each pattern. */
const MAX_NEEDLES = 8;

/** Texts of which a value must hold one to pass a test of patterns: each pattern's longest part, a byte a character. */
export function needlesOf(field: string, test: unknown): string[] | undefined {
  const patterns = [test].flat();
  if (!SEARCHED_FIELDS.includes(field) || patterns.length > MAX_NEEDLES) return undefined;
  if (!patterns.every((pattern) => typeof pattern === "string")) return undefined;
  const longest = patterns.map((pattern) => pattern.split("*").reduce((a, b) => (b.length > a.length ? b : a)));
  return longest.includes("") ? undefined : longest.map((part) => Buffer.from(part).toString("latin1"));
}

/** A table's values as slices of one string. Decoding them one by one would cost as much as parsing did. */
export class ValueTexts {
  readonly #all: string;

  constructor(private readonly values: KeyTable) {
    const last = values.size - 1;
    this.#all = Buffer.from(values.bytes.buffer, 0, values.start(last) + values.length(last)).toString("latin1");
  }

  text(id: number): string {
    const { values } = this;
    const start = values.start(id);
    return values.isAscii(id) ? this.#all.slice(start, start + values.length(id)) : values.text(id);
  }

  /** Marks with 1 every value in which a needle begins, by one search through them all. */
  holdingAny(needles: string[]): Uint8Array {
    const { values } = this;
    const marks = new Uint8Array(values.size);
    for (const needle of needles) {
      let id = 0;
      for (let at = this.#all.indexOf(needle); at >= 0 && id < values.size; ) {
        while (id + 1 < values.size && values.start(id + 1) <= at) id++;
        marks[id++] = 1;
        if (id < values.size) at = this.#all.indexOf(needle, values.start(id));
      }
    }
    return marks;
  }
}
