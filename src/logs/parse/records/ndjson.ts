import { BACKSLASH, OPEN_BRACE, QUOTE, SPACE } from "../../../structures/bytes/ascii.ts";
import { KeyTable } from "../../../structures/key-table.ts";
import { keepShape } from "../../../structures/shapes.ts";
import { VarintWriter } from "../../../structures/varint.ts";
import type { RecordBatch } from "./batch.ts";
import { Column, MISSING } from "./column.ts";
import { extraName, isExtra, NUMBER_FIELDS, TEXT_FIELDS } from "./fields.ts";

/** Enough for the time and the numbers of any usual record. */
const NUMBERS_BYTES = 140;
const MILLISECONDS = Array.from({ length: 1000 }, (_, ms) => `${String(ms).padStart(3, "0")}Z"`);

function isPlain(values: KeyTable, id: number): boolean {
  const { bytes } = values;
  let odd = 0;
  for (let at = values.start(id), end = at + values.length(id); at < end; at++)
    odd |= +(bytes[at] < SPACE) | +(bytes[at] === QUOTE) | +(bytes[at] === BACKSLASH);
  return odd === 0 && values.isAscii(id);
}

/** Writes a column's `,"name":value` for any row, from the bytes that the column holds. */
class TextMember {
  /** Entry 0 is the text before the value. The others are the escaped forms of values that need escapes. */
  readonly #texts = new KeyTable();
  /** By a value's number: 0 until it is first met, -1 if it is plain, or else its number in `#texts`. */
  readonly #spellings: Int32Array;
  readonly #quote: string;

  constructor(
    name: string,
    private readonly column: Column,
  ) {
    this.#quote = name === "asn" ? "" : '"';
    this.#texts.internText(`,${JSON.stringify(name)}:${this.#quote}`);
    this.#spellings = new Int32Array(column.values.size);
  }

  /** The bytes that the first `rows` need, not counting escapes. */
  bytesFor(rows: number): number {
    const { ids, values } = this.column;
    let bytes = rows * (this.#texts.length(0) + 1);
    for (let row = 0; row < rows; row++) bytes += values.length(ids[row]);
    return bytes;
  }

  has(row: number): boolean {
    return this.column.ids[row] !== MISSING;
  }

  write(row: number, output: VarintWriter): void {
    const { ids, values } = this.column;
    const id = ids[row];
    if (id === MISSING) return;
    this.#spellings[id] ||= isPlain(values, id)
      ? -1
      : this.#texts.internText(JSON.stringify(values.text(id)).slice(1, -1));
    this.#texts.copy(0, output);
    if (this.#spellings[id] < 0) values.copy(id, output);
    else this.#texts.copy(this.#spellings[id], output);
    output.ascii(this.#quote);
  }
}

keepShape(new TextMember("", new Column(0)));

/** The first `rows` records as edgetally's own JSON, one a line. */
export function toNdjson(batch: RecordBatch, rows = batch.rows): Uint8Array {
  const texts = TEXT_FIELDS.flatMap((field) =>
    batch.text.has(field) ? new TextMember(field, batch.column(field)) : [],
  );
  const extras = [...batch.text].flatMap(([field, column]) =>
    isExtra(field) ? new TextMember(extraName(field), column) : [],
  );
  const numbers = NUMBER_FIELDS.filter((field) => field !== "time").map((field) => ({
    opening: `,"${field}":`,
    values: batch.numbers[field],
  }));
  const output = new VarintWriter(
    [...texts, ...extras].reduce((sum, member) => sum + member.bytesFor(rows), NUMBERS_BYTES * rows),
  );
  /** Every member starts with a comma, and the first one's becomes the brace. */
  const close = (start: number) => {
    output.bytes[start] = OPEN_BRACE;
    output.ascii("}");
  };
  let lastSecond = Number.NaN;
  let timeOpening = "";
  for (let row = 0; row < rows; row++) {
    const start = output.length;
    const timeMs = Math.floor(batch.numbers.time[row]);
    if (timeMs >= 0) {
      const second = Math.floor(timeMs / 1000);
      if (second !== lastSecond) timeOpening = `,"time":"${new Date(timeMs).toISOString().slice(0, -4)}`;
      lastSecond = second;
      output.ascii(timeOpening);
      output.ascii(MILLISECONDS[timeMs - 1000 * second]);
    }
    for (const { opening, values } of numbers) {
      if (!(values[row] >= 0)) continue;
      output.ascii(opening);
      output.ascii(String(values[row]));
    }
    for (const member of texts) member.write(row, output);
    if (extras.some((member) => member.has(row))) {
      output.ascii(',"extra":');
      const extrasStart = output.length;
      for (const member of extras) member.write(row, output);
      close(extrasStart);
    }
    close(start);
    output.ascii("\n");
  }
  return output.bytes.subarray(0, output.length);
}
