import type { RecordBatch } from "../records/batch.ts";
import { MISSING } from "../records/column.ts";
import { NUMBER_FIELDS, type NumberField, type TextField } from "../records/fields.ts";
import { isNetwork, Networks } from "../values/addresses.ts";
import { type Condition, fieldTests, listOf, type ValueTest } from "./conditions.ts";
import type { Rules } from "./settings.ts";
import type { Step } from "./step.ts";
import { needlesOf, ValueTexts } from "./value-texts.ts";

const PASSES = 1;
const FAILS = 2;
const STATUSES = 1000;

/** The batch as filters see it. Each column is decoded once, however many conditions test it. */
interface Subject {
  batch: RecordBatch;
  texts: Map<TextField, ValueTexts>;
}

/** Moves the rows that pass a test to the front of `rows`, and returns them. */
type Sieve = (subject: Subject, rows: Int32Array) => Int32Array;

/** Tests each row by its key, and each key once. */
function sift(
  rows: Int32Array,
  keys: ArrayLike<number>,
  keyCount: number,
  passes: (key: number) => boolean,
): Int32Array {
  const verdicts = new Uint8Array(keyCount);
  let count = 0;
  for (let index = 0; index < rows.length; index++) {
    const key = keys[rows[index]] | 0;
    if (verdicts[key] === 0) verdicts[key] = passes(key) ? PASSES : FAILS;
    if (verdicts[key] === PASSES) rows[count++] = rows[index];
  }
  return rows.subarray(0, count);
}

function numberSieve(field: NumberField, test: ValueTest): Sieve {
  if (field === "status") return ({ batch }, rows) => sift(rows, batch.numbers.status, STATUSES, test);
  const spell = (value: number) => (field === "time" ? new Date(value).toISOString() : value);
  return ({ batch }, rows) => {
    const values = batch.numbers[field];
    return rows.filter((row) => test(values[row] >= 0 ? spell(values[row]) : undefined));
  };
}

function textSieve(field: TextField, test: ValueTest, needles: string[] | undefined): Sieve {
  return ({ batch, texts }, rows) => {
    const { values, ids } = batch.column(field);
    const decoded = texts.get(field) ?? new ValueTexts(values);
    texts.set(field, decoded);
    const mayPass = needles && decoded.holdingAny(needles);
    return sift(
      rows,
      ids,
      values.size,
      (id) => mayPass?.[id] !== 0 && test(id === MISSING ? undefined : decoded.text(id)),
    );
  };
}

function networkSieve(networks: Networks): Sieve {
  return ({ batch }, rows) => {
    const { values, ids } = batch.column("ip");
    return sift(rows, ids, values.size, (id) =>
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

function sievesOf(condition: Condition): Sieve[] {
  const ordered = Object.entries(condition).sort(([a], [b]) => MANY_VALUES.indexOf(a) - MANY_VALUES.indexOf(b));
  return ordered.map(([field, given]) => {
    const networks =
      typeof given === "object" && "cidr" in given && Object.keys(given).length === 1 && listOf(given.cidr);
    if (field === "ip" && networks && networks.every(isNetwork)) return networkSieve(new Networks(networks));
    const [[, test]] = fieldTests({ [field]: given });
    const numberField = NUMBER_FIELDS.find((each) => each === field);
    return numberField ? numberSieve(numberField, test) : textSieve(field as TextField, test, needlesOf(field, given));
  });
}

/** Sets `isKept` to `verdict` for the rows that meet any of the conditions. */
function decide(subject: Subject, conditions: Sieve[][], isKept: Uint8Array, verdict: number): void {
  const room = new Int32Array(isKept.length);
  for (const sieves of conditions) {
    let count = 0;
    for (let row = 0; row < isKept.length; row++) if (isKept[row] !== verdict) room[count++] = row;
    const met = sieves.reduce<Int32Array>((rows, sieve) => sieve(subject, rows), room.subarray(0, count));
    for (let index = 0; index < met.length; index++) isKept[met[index]] = verdict;
  }
}

export const filteredFields = ({ keep = [], drop = [] }: Rules) => [...keep, ...drop].flatMap(Object.keys);

export function filterRecords({ keep, drop = [] }: Rules): Step {
  const keeping = (keep ?? []).map(sievesOf);
  const dropping = drop.map(sievesOf);
  return (batch) => {
    const subject = { batch, texts: new Map() };
    const isKept = new Uint8Array(batch.rows).fill(keep ? 0 : 1);
    decide(subject, keeping, isKept, 1);
    decide(subject, dropping, isKept, 0);
    batch.filter((row) => isKept[row] === 1);
  };
}
