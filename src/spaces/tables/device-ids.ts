// Device IDs as bytes, and the packed bodies and replies that carry them. The service and the client share this file.

export const DEVICE_BYTES = 16;
/** The media type of a packed reply. */
export const PACKED_TYPE = "application/vnd.edgetally.packed";

const DASH = 0x2d;
const HEX_VALUES = Int8Array.from({ length: 128 }, (_, code) => {
  const value = Number.parseInt(String.fromCharCode(code), 16);
  return Number.isNaN(value) ? -1 : value;
});
/** For each byte, its stored form as the character before an ID, or 0 if it cannot be one. */
export const TYPE_CODES = Uint8Array.from({ length: 256 }, (_, code) => {
  const type = String.fromCharCode(code).toLowerCase();
  return /[a-z0-9]/.test(type) ? type.charCodeAt(0) : 0;
});

/** Writes sixteen bytes from `at` on, then the type character if there is one. Returns how many, or 0 for no device ID. */
export function writeDeviceId(id: string, bytes: Uint8Array, at: number): number {
  const typed = id.length & 1;
  const dashed = id.length - typed === 36;
  if (!dashed && id.length - typed !== 32) return 0;
  for (let byte = 0, from = typed; byte < DEVICE_BYTES; byte++, from += 2) {
    if (dashed && byte >= 4 && byte <= 10 && byte % 2 === 0 && id.charCodeAt(from++) !== DASH) return 0;
    const high = id.charCodeAt(from);
    const low = id.charCodeAt(from + 1);
    const value = (HEX_VALUES[high & 127] << 4) | HEX_VALUES[low & 127];
    if (value < 0 || (high | low) > 127) return 0;
    bytes[at + byte] = value;
  }
  if (typed) {
    const type = TYPE_CODES[id.charCodeAt(0)];
    if (!type) return 0;
    bytes[at + DEVICE_BYTES] = type;
  }
  return DEVICE_BYTES + typed;
}

/** A packed body: each ID's length in one byte, and then its bytes. It is undefined unless all are device IDs. */
export function packDeviceIds(ids: readonly unknown[]): Uint8Array | undefined {
  const bytes = new Uint8Array(ids.length * (DEVICE_BYTES + 2));
  let at = 0;
  for (let index = 0; index < ids.length; index++) {
    const id = ids[index];
    const length = typeof id === "string" ? writeDeviceId(id, bytes, at + 1) : 0;
    if (length === 0) return undefined;
    bytes[at] = length;
    at += length + 1;
  }
  return bytes.subarray(0, at);
}

/** Offsets as replies list them, with `null` for -1. */
export function listOffsets(offsets: Float64Array): (number | null)[] {
  const listed = Array<number | null>(offsets.length);
  for (let index = 0; index < offsets.length; index++) {
    const offset = offsets[index];
    // V8 prints a small integer several times faster than the same number held as a double.
    listed[index] = offset < 0 ? null : offset < 2 ** 30 ? offset | 0 : offset;
  }
  return listed;
}

/** A packed reply: each offset as a little-endian double, and then the reply's other fields as JSON. */
export function packReply({ offsets, ...fields }: { offsets: Float64Array }): Uint8Array {
  const json = new TextEncoder().encode(JSON.stringify(fields));
  const bytes = new Uint8Array(offsets.byteLength + json.length);
  new Float64Array(bytes.buffer, 0, offsets.length).set(offsets);
  bytes.set(json, offsets.byteLength);
  return bytes;
}

/** The packed reply to `count` IDs, as the JSON route would have given it. */
export function unpackReply(buffer: ArrayBuffer, count: number) {
  const offsets = new Float64Array(buffer, 0, count);
  const json = new TextDecoder().decode(new Uint8Array(buffer, offsets.byteLength));
  return { offsets: listOffsets(offsets), ...JSON.parse(json) };
}
