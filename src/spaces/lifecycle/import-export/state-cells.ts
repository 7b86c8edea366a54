// The `edgetally_state` column of a full export: what must move with a space so that nobody is messaged who must not be.
// A cell is some of the words in `MARKS`, or one value such as `offset_floor:1000` in a row of its own.
import { Buffer } from "node:buffer";
import { MAX_REST_MS } from "../../../platform/limits/campaigns.ts";
import { HOUR_MS, KB } from "../../../platform/units.ts";
import { packRoaring, unpackRoaringParts } from "../../../structures/roaring/packed.ts";
import { RoaringFormatError, readRoaring } from "../../../structures/roaring/reader.ts";
import { writeRoaring } from "../../../structures/roaring/writer.ts";
import { parseOffset } from "../../devices/id-format.ts";
import type { SpaceInfo } from "../../directory.ts";
import { type PastSend, pickIdOf } from "../../range/calls.ts";
import { ERASED, OPTED_OUT, rangeOf, SUPPRESSED } from "../../range/layout.ts";
import { bytesOf, ENTRY_BYTES, ENTRY_WORDS, entryCount, hashToEntry } from "../../shard/entry.ts";

/** Each word with the bitmap that it stands for. */
export const MARKS = { erased: ERASED, opted_out: OPTED_OUT, suppressed: SUPPRESSED };
export type Mark = keyof typeof MARKS;

export type StateCell =
  | { kind: "marks"; marks: Mark[] }
  | { kind: "hold" }
  | { kind: "floor"; floor: number }
  | { kind: "hash"; secretId: string; key: Uint32Array }
  | { kind: "send"; range: number; send: PastSend };

/** A send is cut into cells of about this size, or twice that at most, which a spreadsheet can hold. */
const SEND_CELL_BYTES = 8 * KB;
const HASH = /^opt_out_hash:([\w-]{43}):([\w-]{22})$/;
const SEND = /^send:([\w-]{1,32}\.\d{1,8}):(\d{1,15}):(\d{1,15}):([\w-]+)$/;
const FLOOR = /^offset_floor:(\d+)$/;

const encode = (bytes: Uint8Array) => Buffer.from(bytes).toString("base64url");
const decode = (text: string) => new Uint8Array(Buffer.from(text, "base64url"));

export const HOLD_CELL = "restore_hold";

export const floorCell = (floor: number) => `offset_floor:${floor}`;

export function hashCells(secretId: string, keys: Uint32Array): string[] {
  const bytes = bytesOf(keys);
  return Array.from({ length: entryCount(keys) }, (_, index) => {
    return `opt_out_hash:${secretId}:${encode(bytes.subarray(index * ENTRY_BYTES, (index + 1) * ENTRY_BYTES))}`;
  });
}

/** The people are written in the portable Roaring format, because only its reader checks its input. */
export function* sendCells({ id, timeMs, restUntilMs, people }: PastSend): Generator<string> {
  // Stored gaps may take twice the room once they are written out.
  for (const part of unpackRoaringParts(people, SEND_CELL_BYTES / 2)) {
    const pieceId = `${pickIdOf(id)}.${Math.floor((part.select(0) as number) / 2 ** 16)}`;
    yield `send:${pieceId}:${timeMs}:${restUntilMs}:${encode(writeRoaring(part, 64))}`;
  }
}

function readSend(space: SpaceInfo, [, id, time, restUntil, bitmap]: string[], nowMs: number): StateCell | string {
  const [timeMs, restUntilMs] = [Number(time), Number(restUntil)];
  if (timeMs > nowMs + HOUR_MS) return "is a send in the future";
  if (restUntilMs < timeMs || restUntilMs > timeMs + MAX_REST_MS) return "is a send with a rest that none can have";
  try {
    const people = readRoaring(decode(bitmap), 64);
    const [first, last] = [people.select(0), people.select(people.size - 1)];
    if (first === undefined || last === undefined || rangeOf(first) !== rangeOf(last)) return "is a damaged send";
    if (last >= space.capacity) return `is a send to an offset that is not below the capacity of ${space.capacity}`;
    return { kind: "send", range: rangeOf(first), send: { id, timeMs, restUntilMs, people: packRoaring(people) } };
  } catch (error) {
    if (error instanceof RoaringFormatError) return "is a damaged send";
    throw error;
  }
}

/** What a cell says, or what is wrong with it. */
export function readState(space: SpaceInfo, cell: string, nowMs: number): StateCell | string {
  if (cell === HOLD_CELL) return { kind: "hold" };
  const hash = HASH.exec(cell);
  if (hash) {
    const key = new Uint32Array(decode(hash[2]).buffer, 0, ENTRY_WORDS);
    hashToEntry(key, 0);
    return { kind: "hash", secretId: hash[1], key };
  }
  const send = SEND.exec(cell);
  if (send) return readSend(space, send, nowMs);
  const [, digits] = FLOOR.exec(cell) ?? [];
  if (digits) {
    const floor = parseOffset(digits, space.capacity);
    return typeof floor === "number" ? { kind: "floor", floor } : `is ${floor}`;
  }
  const words = cell.toLowerCase().split(/\s+/);
  if (words.every((word) => Object.hasOwn(MARKS, word))) return { kind: "marks", marks: words as Mark[] };
  return "is not known: use opted_out, suppressed or erased, or leave it as the export wrote it";
}
