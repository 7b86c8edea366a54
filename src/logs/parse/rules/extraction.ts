// Device IDs, their properties and extra dimensions: values extracted from a line's fields, its query or its cookies.

import { HASH, QUESTION, QUOTE, SEMICOLON } from "../../../structures/bytes/ascii.ts";
import { startsWith } from "../../../structures/bytes/scan.ts";
import { asVariableName } from "../formats/custom/template.ts";
import type { FieldMap } from "../formats/format.ts";
import type { RecordBatch } from "../records/batch.ts";
import { type Column, MISSING } from "../records/column.ts";
import { TEXT_FIELDS, type TextField } from "../records/fields.ts";
import { skipSpaces } from "../values/addresses.ts";
import { decodePercents, decodePluses } from "../values/escapes.ts";
import { listOf } from "./conditions.ts";
import type { Rules } from "./settings.ts";
import { copyToScratch, internScratch, perValue, type Step, scratch } from "./step.ts";

const AMPERSAND = 0x26;
const RECORD_FIELDS: string[] = [...TEXT_FIELDS, "status"];

export interface Extraction {
  /** The column that it fills, in the rows where that has no value yet. */
  target: TextField;
  /** `line` is any value of the log line, by the name that the log gives it. */
  from: "line" | "record" | "query" | "cookie";
  name: string;
  /** The column into which the parser reads the value, if the line has it under a name. */
  column: TextField;
}

/** Every extraction of the rules. Those of one target are in order of preference. */
export function extractionsOf({ deviceId, properties = {}, dimensions = {} }: Rules): Extraction[] {
  const extras = Object.entries(dimensions).map(([name, extractions]) => [`extra.${name}`, extractions] as const);
  const ofDevice = Object.entries(properties).map(([name, extractions]) => [`property.${name}`, extractions] as const);
  return [["deviceId", deviceId] as const, ...ofDevice, ...extras].flatMap(([target, extractions]) =>
    listOf(extractions).map((given, index): Extraction => {
      const [[kind, name]] = Object.entries(typeof given === "string" ? { field: given } : given);
      const isOfRecord = RECORD_FIELDS.includes(name) && name !== target;
      const from = kind === "query" || kind === "cookie" ? kind : isOfRecord ? "record" : "line";
      // A later alternative needs a column of its own. The space keeps its name apart from every dimension's.
      return { target, from, name, column: index === 0 ? target : `extra.${target} ${index}` };
    }),
  );
}

/** The names under which a line may have an extraction's value. nginx, Apache and Logpush can log one cookie alone. */
function namesInLine({ from, name }: Extraction): string[] {
  if (from === "query") return [`arg_${asVariableName(name)}`];
  if (from === "cookie") return [`cookie_${asVariableName(name)}`, `cookies.${name}`];
  return from === "line" ? [name] : [];
}

export const extractedFields = (rules: Rules): FieldMap =>
  Object.fromEntries(extractionsOf(rules).map((extraction) => [extraction.column, namesInLine(extraction)]));

/** Decodes a parameter's value into the scratch space, and returns its length. */
function decodeValue(bytes: Uint8Array, start: number, end: number, isCookie: boolean): number {
  const quotes = isCookie && end - start >= 2 && bytes[start] === QUOTE && bytes[end - 1] === QUOTE ? 1 : 0;
  const length = copyToScratch(bytes, start + quotes, end - quotes, 0);
  if (!isCookie) decodePluses(scratch, 0, length, 0);
  return decodePercents(scratch, 0, length, 0);
}

/** Leaves the first value behind `prefix`, which is `name=`, in the scratch space. Returns its length, or 0. */
function takeParameter(bytes: Uint8Array, start: number, end: number, prefix: Uint8Array, isCookie: boolean): number {
  const separator = isCookie ? SEMICOLON : AMPERSAND;
  const last = isCookie ? SEMICOLON : HASH;
  for (let at = bytes[start] === QUESTION ? start + 1 : start; at < end; at++) {
    const name = isCookie ? skipSpaces(bytes, at, end) : at;
    while (at < end && bytes[at] !== separator && bytes[at] !== last) at++;
    const value = name + prefix.length;
    if (value <= at && startsWith(bytes, name, prefix)) return decodeValue(bytes, value, at, isCookie);
    if (bytes[at] !== separator) break;
  }
  return 0;
}

/** Gives the rows that have no value in `target` the number that `work` returns for their value in `source`. */
function fill(target: Column, source: Column, rows: number, work: Parameters<typeof perValue>[2]): void {
  const found = perValue(source, rows, work);
  for (let row = 0; row < rows; row++) target.ids[row] ||= found[source.ids[row]];
}

function copyStatus({ numbers, rows }: RecordBatch, { ids, values }: Column): void {
  const known: number[] = [];
  for (let row = 0; row < rows; row++) {
    const status = numbers.status[row];
    known[status] ??= values.internText(String(status));
    ids[row] ||= known[status];
  }
}

function extractParameter(extraction: Extraction): Step {
  const prefix = new TextEncoder().encode(`${extraction.name}=`);
  const isCookie = extraction.from === "cookie";
  return (batch) => {
    const { text, rows } = batch;
    const target = batch.column(extraction.target);
    const { values } = target;
    const internValue = (length: number) => {
      const id = internScratch(values, length);
      // Decoding repairs bytes that are not UTF-8.
      return values.isAscii(id) ? id : values.internText(values.text(id));
    };
    // A value that was logged alone is still encoded, and must come out the same as one from the whole.
    const alone = text.get(extraction.column);
    if (alone) {
      const decoded = perValue(alone, rows, (start, end) =>
        internValue(decodeValue(alone.values.bytes, start, end, isCookie)),
      );
      for (let row = 0; row < rows; row++)
        if (alone === target || target.ids[row] === MISSING) target.ids[row] = decoded[alone.ids[row]];
    }
    const whole = text.get(isCookie ? "cookie" : "query");
    if (!whole) return;
    const { bytes } = whole.values;
    fill(target, whole, rows, (start, end) => {
      const length = takeParameter(bytes, start, end, prefix, isCookie);
      return length > 0 ? internValue(length) : MISSING;
    });
  };
}

export function extractStep(extraction: Extraction): Step {
  const { target, from, name, column } = extraction;
  if (from === "query" || from === "cookie") return extractParameter(extraction);
  if (from === "record" && name === "status") return (batch) => copyStatus(batch, batch.column(target));
  return (batch) => {
    const [to, source] = [batch.column(target), batch.text.get(from === "record" ? (name as TextField) : column)];
    if (source && source !== to)
      fill(to, source, batch.rows, (_start, _end, id) => to.values.internFrom(source.values, id));
  };
}
