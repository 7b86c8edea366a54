import { VarintWriter } from "../structures/varint.ts";
import type { RecordBatch } from "./batch.ts";
import { type Column, MISSING } from "./column.ts";
import { extraName, isExtra, NUMBER_FIELDS, TEXT_FIELDS } from "./fields.ts";

const encoder = new TextEncoder();

/** A row's `,"name":value`, or nothing where the value is missing. */
function memberOf(name: string, column: Column): (row: number) => string {
  const format = name === "asn" ? String : JSON.stringify;
  const member = column.memoized((value) => `,${JSON.stringify(name)}:${format(value)}`);
  return (row) => (column.ids[row] === MISSING ? "" : member(row));
}

/** The first `rows` records as the product's own JSON, one a line. */
export function toNdjson(batch: RecordBatch, rows = batch.rows): Uint8Array {
  const columns = [...batch.text];
  const texts = TEXT_FIELDS.flatMap((field) => (batch.text.has(field) ? [memberOf(field, batch.column(field))] : []));
  const extras = columns.flatMap(([field, column]) => (isExtra(field) ? [memberOf(extraName(field), column)] : []));
  const numbers = NUMBER_FIELDS.filter((field) => field !== "time").map(
    (field) => [`,"${field}":`, batch.numbers[field]] as const,
  );
  const output = new VarintWriter(400 * rows);
  let lastTimeMs = Number.NaN;
  let time = "";
  for (let row = 0; row < rows; row++) {
    const timeMs = Math.floor(batch.numbers.time[row]);
    if (timeMs !== lastTimeMs) time = timeMs >= 0 ? `,"time":"${new Date(timeMs).toISOString()}"` : "";
    lastTimeMs = timeMs;
    let members = time;
    for (const [name, values] of numbers) if (values[row] >= 0) members += name + values[row];
    for (const member of texts) members += member(row);
    const extra = extras.map((member) => member(row)).join("");
    const line = `{${members.slice(1)}${extra && `,"extra":{${extra.slice(1)}}`}}\n`;
    output.reserve(3 * line.length);
    output.length += encoder.encodeInto(line, output.bytes.subarray(output.length)).written;
  }
  return output.bytes.subarray(0, output.length);
}
