// The `keep` and `drop` rules, applied to whole columns.

import { Buffer } from "node:buffer";
import type { KeyTable } from "../../../structures/key-table.ts";
import type { RecordBatch } from "../records/batch.ts";
import { MISSING } from "../records/column.ts";
import { NUMBER_FIELDS, type NumberField, type TextField } from "../records/fields.ts";
import { Networks } from "../values/addresses.ts";
import { type Condition, listOf, type ValueTest, valueTest } from "./conditions.ts";
import type { Rules } from "./settings.ts";
import type { Step } from "./step.ts";

const PASSES = 1;
const FAILS = 2;
const STATUSES = 1000;

/** Fields with many long values, in which letter case counts. */
const SEARCHED_FIELDS = ["path", "referer", "userAgent"];
/** With more patterns than this, looking each value up costs less than searching for each pattern. */
const MAX_NEEDLES = 8;

/** The longest literal part of each pattern, as Latin-1 bytes. A value that holds none of them cannot match. */
function needlesOf(field: string, test: unknown): string[] | undefined {
  const patterns = [test].flat();
  if (!SEARCHED_FIELDS.includes(field) || patterns.length > MAX_NEEDLES) return undefined;
  if (!patterns.every((pattern) => typeof pattern === "string")) return undefined;
  const longest = patterns.map((pattern) => pattern.split("*").reduce((a, b) => (b.length > a.length ? b : a)));
  return longest.includes("") ? undefined : longest.map((part) => Buffer.from(part).toString("latin1"));
}

/** A table's values as slices of one string. Decoding them one by one would cost as much as parsing did. */
class ValueTexts {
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

/** The batch as filters see it. Each column is decoded once, however many conditions test it. */
interface FilterInput {
  batch: RecordBatch;
  texts: Map<TextField, ValueTexts>;
}

/** Moves the rows that pass a test to the front of `rows`, and returns them. */
type RowFilter = (input: FilterInput, rows: Int32Array) => Int32Array;

/** Keeps the rows whose key passes, testing each of the `size` possible keys at most once. */
function filterByKey(rows: Int32Array, keys: ArrayLike<number>, size: number, passes: (key: number) => boolean) {
  const verdicts = new Uint8Array(size);
  let count = 0;
  for (let index = 0; index < rows.length; index++) {
    const key = keys[rows[index]] | 0;
    if (verdicts[key] === 0) verdicts[key] = passes(key) ? PASSES : FAILS;
    if (verdicts[key] === PASSES) rows[count++] = rows[index];
  }
  return rows.subarray(0, count);
}

function numberFilter(field: NumberField, test: ValueTest): RowFilter {
  if (field === "status") return ({ batch }, rows) => filterByKey(rows, batch.numbers.status, STATUSES, test);
  const spell = (value: number) => (field === "time" ? new Date(value).toISOString() : value);
  return ({ batch }, rows) => {
    const values = batch.numbers[field];
    return rows.filter((row) => test(values[row] >= 0 ? spell(values[row]) : undefined));
  };
}

function textFilter(field: TextField, test: ValueTest, needles: string[] | undefined): RowFilter {
  return ({ batch, texts }, rows) => {
    const { values, ids } = batch.column(field);
    const decoded = texts.get(field) ?? new ValueTexts(values);
    texts.set(field, decoded);
    const mayPass = needles && decoded.holdingAny(needles);
    const passes = (id: number) => mayPass?.[id] !== 0 && test(id === MISSING ? undefined : decoded.text(id));
    return filterByKey(rows, ids, values.size, passes);
  };
}

function networkFilter(networks: Networks): RowFilter {
  return ({ batch }, rows) => {
    const { values, ids } = batch.column("ip");
    return filterByKey(rows, ids, values.size, (id) =>
      networks.hasWritten(values.bytes, values.start(id), values.start(id) + values.length(id)),
    );
  };
}

/** Fields with a value for nearly every row are tested last, on the rows that are left. */
const MANY_VALUES = [
  "ip",
  "path",
  "referer",
  "deviceId",
  "requestId",
  ...NUMBER_FIELDS.filter((field) => field !== "status"),
];

function filtersOf(condition: Condition): RowFilter[] {
  const ordered = Object.entries(condition).sort(([a], [b]) => MANY_VALUES.indexOf(a) - MANY_VALUES.indexOf(b));
  return ordered.map(([field, given]) => {
    const onlyCidr = typeof given === "object" && "cidr" in given && Object.keys(given).length === 1 && given.cidr;
    if (field === "ip" && onlyCidr) return networkFilter(new Networks(listOf(onlyCidr)));
    const test = valueTest(field, given);
    const numberField = NUMBER_FIELDS.find((each) => each === field);
    return numberField
      ? numberFilter(numberField, test)
      : textFilter(field as TextField, test, needlesOf(field, given));
  });
}

/** Sets `isKept` to `verdict` for the rows that meet any of the conditions. */
function markMatches(input: FilterInput, conditions: RowFilter[][], isKept: Uint8Array, verdict: number): void {
  const room = new Int32Array(isKept.length);
  for (const filters of conditions) {
    let count = 0;
    for (let row = 0; row < isKept.length; row++) if (isKept[row] !== verdict) room[count++] = row;
    const met = filters.reduce<Int32Array>((rows, filter) => filter(input, rows), room.subarray(0, count));
    for (let index = 0; index < met.length; index++) isKept[met[index]] = verdict;
  }
}

export const filteredFields = ({ keep = [], drop = [] }: Rules) => [...keep, ...drop].flatMap(Object.keys);

export function filterRecords({ keep, drop = [] }: Rules): Step {
  const keeping = (keep ?? []).map(filtersOf);
  const dropping = drop.map(filtersOf);
  return (batch) => {
    const input = { batch, texts: new Map() };
    const isKept = new Uint8Array(batch.rows).fill(keep ? 0 : 1);
    markMatches(input, keeping, isKept, 1);
    markMatches(input, dropping, isKept, 0);
    batch.filter((row) => isKept[row] === 1);
  };
}
