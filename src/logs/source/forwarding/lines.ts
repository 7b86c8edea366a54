import { Buffer } from "node:buffer";
import { NEWLINE } from "../../../structures/bytes/ascii.ts";
import type { LogRecord } from "../../parse/records/fields.ts";

/** Regroups `pieces` into runs of whole lines, each as long as fits `maxBytes`. A longer line is a run by itself. */
export async function* cutAtLines(pieces: AsyncIterable<Uint8Array>, maxBytes: number): AsyncGenerator<Uint8Array> {
  let held: Uint8Array[] = [];
  let heldBytes = 0;
  function* cut(): Generator<Uint8Array> {
    let rest = Buffer.concat(held);
    while (rest.length > maxBytes) {
      const end = rest.lastIndexOf(NEWLINE, maxBytes - 1) + 1 || rest.indexOf(NEWLINE) + 1;
      if (end === 0) break;
      yield rest.subarray(0, end);
      rest = rest.subarray(end);
    }
    held = [rest];
    heldBytes = rest.length;
  }
  let last: number | undefined = NEWLINE;
  for await (const piece of pieces) {
    held.push(piece);
    heldBytes += piece.length;
    last = piece.at(-1) ?? last;
    if (heldBytes > maxBytes && piece.includes(NEWLINE)) yield* cut();
  }
  if (last !== NEWLINE) held.push(Uint8Array.of(NEWLINE));
  yield* cut();
  if (heldBytes > 0) yield held[0];
}

/** The lines of NDJSON that ends in a newline, without their newlines. */
export function splitLines(ndjson: Uint8Array): Uint8Array[] {
  // A Buffer's own indexOf and subarray cost several times what the plain array's do.
  const bytes = new Uint8Array(ndjson.buffer, ndjson.byteOffset, ndjson.length);
  const lines: Uint8Array[] = [];
  for (let start = 0; start < ndjson.length; ) {
    const end = bytes.indexOf(NEWLINE, start);
    lines.push(bytes.subarray(start, end));
    start = end + 1;
  }
  return lines;
}

/** Each line as text, and as the record that it holds. */
export function parseRecords(ndjson: Uint8Array): { line: string; record: LogRecord }[] {
  const lines = new TextDecoder().decode(ndjson).split("\n");
  lines.pop();
  return lines.map((line) => ({ line, record: JSON.parse(line) }));
}

export function filterLines(ndjson: Uint8Array, matches: (record: LogRecord) => boolean): Uint8Array {
  const kept = parseRecords(ndjson).filter(({ record }) => matches(record));
  return new TextEncoder().encode(kept.map(({ line }) => `${line}\n`).join(""));
}
