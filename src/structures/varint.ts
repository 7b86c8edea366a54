import { keepShape } from "./shapes.ts";

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true });

export const viewOf = (bytes: Uint8Array) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

export const MAX_UINT_BYTES = 10;

function putLongUint(view: DataView, start: number, value: number): number {
  // Beyond 2^69 the value is cut short; nothing here is exact past 2^53 anyway.
  let high = Math.min(value, 2 ** 69);
  let at = start;
  // The remainder of a double is slow, so as many bits as can be are taken by shifting.
  for (; high >= 2 ** 31; high = Math.floor(high / 128))
    view.setUint8(at++, (high - 128 * Math.floor(high / 128)) | 128);
  for (high |= 0; high > 127; high >>= 7) view.setUint8(at++, (high & 127) | 128);
  view.setUint8(at, high);
  return at + 1;
}

/** Writes a value where there is room for the longest, and returns its end. Up to three bytes take no branch. */
export function putUint(view: DataView, at: number, value: number): number {
  if (value >= 1 << 21) return putLongUint(view, at, value);
  const low = value | 0;
  const hasSecond = (127 - low) >>> 31;
  const hasThird = (16_383 - low) >>> 31;
  const spread = (low & 0x7f) | ((low << 1) & 0x7f00) | ((low << 2) & 0x7f0000);
  view.setInt32(at, spread | (hasSecond << 7) | (hasThird << 15), true);
  return at + 1 + hasSecond + hasThird;
}

/** Builds a buffer of LEB128 integers, exact up to 2^53, and length-prefixed bytes. */
export class VarintWriter {
  bytes: Uint8Array;
  view: DataView;
  length = 0;

  constructor(capacity = 1024) {
    this.bytes = new Uint8Array(capacity);
    this.view = viewOf(this.bytes);
  }

  /** Makes room for `count` more bytes. */
  reserve(count: number): void {
    if (this.length + count <= this.bytes.length) return;
    const grown = new Uint8Array(Math.max(this.length + count, 2 * this.bytes.length));
    grown.set(this.bytes.subarray(0, this.length));
    this.bytes = grown;
    this.view = viewOf(grown);
  }

  uint(value: number): void {
    if (this.length + MAX_UINT_BYTES > this.bytes.length) this.reserve(MAX_UINT_BYTES);
    this.length = putUint(this.view, this.length, value);
  }

  block(block: Uint8Array): void {
    this.uint(block.length);
    this.reserve(block.length);
    this.bytes.set(block, this.length);
    this.length += block.length;
  }

  text(text: string): void {
    this.block(encoder.encode(text));
  }

  /** Appends a short text that is all ASCII, without its length. */
  ascii(text: string): void {
    this.reserve(text.length);
    const { bytes, length } = this;
    for (let index = 0; index < text.length; index++) bytes[length + index] = text.charCodeAt(index);
    this.length = length + text.length;
  }

  /** What was written, in a buffer of its own. The writer is then empty, and can be used again. */
  take(): Uint8Array {
    const written = this.bytes.slice(0, this.length);
    this.length = 0;
    return written;
  }
}

export class VarintReader {
  readonly view: DataView;
  position = 0;

  constructor(readonly bytes: Uint8Array) {
    this.view = viewOf(bytes);
  }

  /** Reads a format version, and refuses any but those that are `known`. */
  version(what: string, ...known: number[]): number {
    const found = this.uint();
    if (known.includes(found)) return found;
    throw new Error(`A stored ${what} has version ${found}, and this release reads ${known.join(" and ")}.`);
  }

  /** Throws a RangeError past the end. */
  uint(): number {
    const first = this.view.getUint8(this.position++);
    if (first < 128) return first;
    const second = this.view.getUint8(this.position++);
    let value = (first & 127) | ((second & 127) << 7);
    for (let byte = second, scale = 16384; byte > 127; scale *= 128) {
      byte = this.view.getUint8(this.position++);
      value += (byte & 127) * scale;
    }
    return value;
  }

  block(): Uint8Array {
    const length = this.uint();
    this.position += length;
    return this.bytes.subarray(this.position - length, this.position);
  }

  text(): string {
    return decoder.decode(this.block());
  }
}

keepShape(new VarintWriter(0));
keepShape(new VarintReader(new Uint8Array()));
