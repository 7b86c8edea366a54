import { KB } from "../../platform/units.ts";
import { concat, decode } from "../parts.ts";

const HEAD_BYTES = 64 * KB;
/** A first record with no line end may grow, so only this many of its characters name the log. */
const SHORT_NAME_LENGTH = 32;

/** The texts under which a log's checkpoint is looked up, if it has a record. `isSettled` says that this can no longer grow. */
export async function firstRecordOf(pieces: AsyncIterable<Uint8Array>) {
  let head: Uint8Array = new Uint8Array();
  let [record, lineEnd] = ["", ""];
  for await (const piece of pieces) {
    head = concat([head, piece.subarray(0, HEAD_BYTES - head.length)]);
    // Header lines are skipped, since many logs share them.
    [, record = "", lineEnd = ""] = /^([^#\r\n].*)([\s\S])?/m.exec(decode(head)) ?? [];
    if (lineEnd || head.length === HEAD_BYTES) break;
  }
  const isSettled = lineEnd !== "" || head.length === HEAD_BYTES;
  return record || isSettled ? { whole: record, short: record.slice(0, SHORT_NAME_LENGTH), isSettled } : undefined;
}
