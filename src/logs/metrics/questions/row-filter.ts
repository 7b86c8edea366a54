import { viewOf } from "../../../structures/varint.ts";
import type { Column } from "../../parse/records/column.ts";
import type { Columns } from "../rows/columns.ts";
import { KeyCache } from "../rows/key-cache.ts";
import { FIRST_ERROR_STATUS, isLabel, LABEL_SETS, type Label, labelsOf } from "../rows/labels.ts";
import { type DimensionTest, type Filter, testOf } from "./filter.ts";

/** The values whose results one filter remembers from batch to batch. */
const MAX_REMEMBERED = 16_384;
/** A result is 0 until its value has been tested. */
const [FAILS, PASSES] = [1, 2];

const encoder = new TextEncoder();

/** Keeps those of `chosen` whose key passes, in the same array. `holds` is asked once for each key in `results`. */
function narrow(
  chosen: Int32Array,
  keys: Int32Array | Float64Array,
  results: Uint8Array,
  holds: (key: number) => boolean,
): Int32Array {
  let count = 0;
  for (let index = 0; index < chosen.length; index++) {
    const key = keys[chosen[index]] | 0;
    if (results[key] === 0) results[key] = holds(key) ? PASSES : FAILS;
    chosen[count] = chosen[index];
    count += results[key] - FAILS;
  }
  return chosen.subarray(0, count);
}

/** A test of a text column. */
class TextTest {
  readonly #known: KeyCache<boolean>;
  readonly #keys: { view: DataView; result: number }[] | undefined;

  constructor(
    readonly test: DimensionTest,
    maxKnown: number,
  ) {
    this.#known = new KeyCache(maxKnown);
    this.#keys = test.keys?.map((key) => ({
      view: viewOf(encoder.encode(key)),
      result: test.holds(key) ? PASSES : FAILS,
    }));
  }

  apply({ ids, values }: Column, chosen: Int32Array): Int32Array {
    const results = new Uint8Array(values.size);
    const { holds } = this.test;
    if (this.#keys) results.fill(holds("") ? PASSES : FAILS);
    for (const { view, result } of this.#keys ?? []) {
      const id = values.find(view, 0, view.byteLength);
      if (id >= 0) results[id] = result;
    }
    return narrow(chosen, ids, results, (id) => this.#known.get(values, id, holds));
  }
}

/** A filter, ready to run. `extras` are the dimensions that the domains' sources have added. */
export class RowFilter {
  readonly #labels: DimensionTest[];
  readonly #byLabelSet: Uint8Array;
  readonly #texts: TextTest[];

  constructor(filter: Filter, extras: string[]) {
    const tests = filter.map((term) => testOf(term, extras.includes(term.dimension)));
    const { labels = [], texts = [] } = Object.groupBy(tests, ({ dimension }) =>
      isLabel(dimension) && !extras.includes(dimension) ? "labels" : "texts",
    );
    this.#labels = labels;
    this.#byLabelSet = new Uint8Array(labels.length > 0 ? LABEL_SETS : 0);
    this.#texts = texts.map((test) => new TextTest(test, MAX_REMEMBERED / texts.length));
  }

  /** Whether a row with this status may pass. Undefined stands for any status that is no error. */
  wantsStatus(status: number | undefined): boolean {
    const holds = this.#labels.find(({ dimension }) => dimension === "status")?.holds;
    if (!holds) return true;
    if (status !== undefined) return holds(String(status));
    return Array.from({ length: FIRST_ERROR_STATUS }, (_, each) => String(Math.max(each, 100))).some(holds);
  }

  /** Those of `candidates` that pass. It reuses their array. The labels go first, and leave fewer texts to decode. */
  apply(columns: Columns, candidates: Int32Array): Int32Array {
    let chosen = candidates;
    if (this.#labels.length > 0) {
      chosen = narrow(chosen, columns.rows.labelSet, this.#byLabelSet, (labelSet) =>
        this.#labels.every(({ dimension, holds }) => holds(labelsOf(labelSet)[dimension as Label])),
      );
    }
    for (const each of this.#texts) chosen = each.apply(columns.get(each.test.dimension, chosen), chosen);
    return chosen;
  }
}
