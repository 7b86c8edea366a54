import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { Problem } from "../../platform/http/problem.ts";
import { MAX_BATCH_IDS, MAX_TEXT_ID_BYTES } from "../../platform/limits/devices.ts";
import type { SpaceSettings } from "../directory.ts";
import { PackedIds } from "../shard/packed-ids.ts";
import { DEVICE_BYTES, TYPE_CODES, writeDeviceId } from "../tables/device-ids.ts";

export interface IdError {
  index: number;
  reason: string;
}

/** Why an ID that is well formed can still get no offset. */
export const REFUSALS = {
  paused: "new, and the space gives no new offsets until it is patched with assign: true",
  erased: "the offset of an erased device, which is never used again",
  full: (capacity: number) => `new, and the space has used its capacity of ${capacity} offsets`,
  pastCapacity: (capacity: number) => `not below the space's capacity of ${capacity}`,
  zeroed: "a placeholder that many devices share (all zeros, or the MD5 of a zeroed or empty ID)",
  missing: "a placeholder for a missing ID, which many devices would share",
  rounded: "a number that a spreadsheet has rounded (export the IDs again, with their column formatted as text)",
};

interface Codec {
  /** The most bytes that `id` can take. */
  room(id: unknown): number;
  /** Writes the stored form of `id` from `at` on. Returns its length, or the reason why the ID is refused. */
  write(id: string, bytes: Uint8Array, at: number): number | string;
  read(stored: Uint8Array): string;
}

const NOT_A_DEVICE = "not a device ID: use 32 hex digits or a dashed UUID, with at most one letter or digit before it";

// What devices send when they withhold their ID: nothing, or a zeroed MEID, IMEI, Android ID, MAC address or UUID.
export const ZEROED_IDS = [0, 14, 15, 16, 32]
  .map((length) => "0".repeat(length))
  .concat("00:00:00:00:00:00", "00000000-0000-0000-0000-000000000000");
const PLACEHOLDERS = [new Uint8Array(DEVICE_BYTES), ...ZEROED_IDS.map((id) => createHash("md5").update(id).digest())];
const STARTS_PLACEHOLDER = Uint8Array.from(
  { length: 256 },
  (_, byte) => +PLACEHOLDERS.some(([first]) => first === byte),
);

function isPlaceholder(bytes: Uint8Array, at: number): boolean {
  if (STARTS_PLACEHOLDER[bytes[at]] === 0) return false;
  for (const placeholder of PLACEHOLDERS) {
    let same = 0;
    while (same < DEVICE_BYTES && placeholder[same] === bytes[at + same]) same++;
    if (same === DEVICE_BYTES) return true;
  }
  return false;
}

/** Sixteen bytes, then the type character if there is one. */
const device: Codec = {
  room: () => DEVICE_BYTES + 1,
  write(id, bytes, at) {
    const length = writeDeviceId(id, bytes, at);
    if (length === 0) return NOT_A_DEVICE;
    return isPlaceholder(bytes, at) ? REFUSALS.zeroed : length;
  },
  read(stored) {
    const codes = stored.length > DEVICE_BYTES ? [stored[DEVICE_BYTES]] : [];
    for (let byte = 0; byte < DEVICE_BYTES; byte++) codes.push(hexCode(stored[byte] >> 4), hexCode(stored[byte] & 15));
    return String.fromCharCode(...codes);
  },
};

const hexCode = (digit: number) => digit + (digit < 10 ? 0x30 : 0x57);

const TOO_LONG = `longer than ${MAX_TEXT_ID_BYTES} bytes`;
const decoder = new TextDecoder("utf-8", { ignoreBOM: true, fatal: false });

const text: Codec = {
  room: (id) => (typeof id === "string" ? Math.min(3 * id.length, MAX_TEXT_ID_BYTES) : 0),
  write(id, bytes, at) {
    if (id === "") return "empty";
    if (id.length > MAX_TEXT_ID_BYTES) return TOO_LONG;
    let length = 0;
    for (; length < id.length && id.charCodeAt(length) < 128; length++) bytes[at + length] = id.charCodeAt(length);
    if (length === id.length) return length;
    // UTF-8 would store every lone surrogate alike, and so make two IDs one.
    if (!id.isWellFormed()) return "not valid Unicode";
    const encoded = Buffer.from(id);
    if (encoded.length > MAX_TEXT_ID_BYTES) return TOO_LONG;
    bytes.set(encoded, at);
    return encoded.length;
  },
  read: (stored) => decoder.decode(stored),
};

const codecOf = ({ idFormat }: Pick<SpaceSettings, "idFormat">) => (idFormat === "text" ? text : device);

export interface ParsedIds {
  packed: PackedIds;
  errors: IdError[];
}

/** Packs the IDs of a `device` or `text` space. A refused ID is packed as an empty one, and has an error. */
export function parseIds(space: Pick<SpaceSettings, "idFormat">, ids: readonly unknown[]): ParsedIds {
  const codec = codecOf(space);
  let room = ids.length;
  for (const id of ids) room += codec.room(id);
  const bytes = new Uint8Array(room);
  const errors: IdError[] = [];
  for (let index = 0, at = 0; index < ids.length; index++) {
    const id = ids[index];
    const written = typeof id === "string" ? codec.write(id, bytes, at + 1) : "not a string";
    if (typeof written === "string") errors.push({ index, reason: written });
    bytes[at] = typeof written === "string" ? 0 : written;
    at += bytes[at] + 1;
  }
  return { packed: new PackedIds(bytes, ids.length), errors };
}

/** As `parseIds` for a packed body, which it changes in place. It throws if it cannot tell where each ID ends. */
export function parsePackedBody(bytes: Uint8Array): ParsedIds {
  const errors: IdError[] = [];
  let count = 0;
  for (let at = 0, to = 0; at < bytes.length; count++) {
    const length = bytes[at++];
    if ((length !== DEVICE_BYTES && length !== DEVICE_BYTES + 1) || at + length > bytes.length) throw notPacked(count);
    if (count === MAX_BATCH_IDS) throw new Problem(400, `Invalid body. Send at most ${MAX_BATCH_IDS} IDs at once.`);
    let reason = isPlaceholder(bytes, at) ? REFUSALS.zeroed : undefined;
    if (length > DEVICE_BYTES) {
      bytes[at + DEVICE_BYTES] = TYPE_CODES[bytes[at + DEVICE_BYTES]];
      if (bytes[at + DEVICE_BYTES] === 0) reason = NOT_A_DEVICE;
    }
    if (reason) errors.push({ index: count, reason });
    // A refused ID is kept as an empty one, so those after it move up.
    bytes[to++] = reason ? 0 : length;
    if (!reason && to < at) for (let byte = 0; byte < length; byte++) bytes[to + byte] = bytes[at + byte];
    if (!reason) to += length;
    at += length;
  }
  return { packed: new PackedIds(bytes, count), errors };
}

function notPacked(index: number): Problem {
  const layout = "Each ID is one byte that says 16 or 17, and then that many bytes.";
  return new Problem(400, `The body is not a packed list of device IDs, from the ID at index ${index} on. ${layout}`);
}

/** A stored ID in the form that replies use. */
export function formatId(space: Pick<SpaceSettings, "idFormat">, stored: Uint8Array): string {
  return codecOf(space).read(stored);
}

/** An offset from a number or from decimal digits, or the reason why it is refused. */
export function parseOffset(value: unknown, capacity: number): number | string {
  const offset = typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value;
  if (typeof offset !== "number" || !Number.isInteger(offset) || offset < 0) return "not a whole number from 0 up";
  // Adding zero turns -0 into 0.
  return offset < capacity ? offset + 0 : REFUSALS.pastCapacity(capacity);
}
