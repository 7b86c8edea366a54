// Each device has one number for each property: that of its value, and above it the day on which the value was set.
// The numbers are stored as one bitmap for each binary digit, so a write costs the same however many values there are.
import { Problem } from "../../platform/http/problem.ts";
import { type BlobStore, withPrefix } from "../../platform/storage/blob-store.ts";
import { MB } from "../../platform/units.ts";
import { CONTAINER_SPAN } from "../../structures/roaring/container.ts";
import type { Roaring } from "../../structures/roaring/roaring.ts";
import { BitSlices } from "../../structures/roaring/slices.ts";
import type { BitmapStore } from "./bitmap-store.ts";
import { propertyBitmap, RANGE_SPAN, ROW_SPAN, ROWS_PER_RANGE, rowOf } from "./layout.ts";

/** Under this and a generation are a property's values in this Range, as JSON. The first has the number 1. */
const VALUES = "properties/v1/values/";
/** Under this, a generation and the size of the queue so far is each write that waits: pairs of an offset and a number. */
const PENDING = "properties/v1/pending/";

const VALUE_DIGITS = 12;
const DAY_DIGITS = 16;
const VALUE_MASK = 2 ** VALUE_DIGITS - 1;
/** A bit above those of the day. A write that has it replaces the value of any day. */
const OVERRIDES = 2 ** (VALUE_DIGITS + DAY_DIGITS);
/** Scattered writes rewrite most digits of every row, so they wait for a read of the property, or until they are many. */
const APPLY_AT_BYTES = 4 * MB;
/** A write counts as at least this large, which bounds how many wait. */
const MIN_WRITE_BYTES = 2000;

const KEYS_PER_ROW = ROW_SPAN / CONTAINER_SPAN;
const KEYS_PER_RANGE = RANGE_SPAN / CONTAINER_SPAN;

/** New values of one property for devices of one Range. */
export interface PropertyWrite {
  generation: number;
  values: string[];
  /** For each device in turn, its offset within the Range, and then what `settingOf` gives. */
  pairs: Int32Array;
}

/**
 * `index` is 1 more than a value's index, or 0 for no value. `day` counts from 1970. Unless it `overrides`, a value does
 * not replace that of a later day.
 */
export const settingOf = (index: number, day: number, overrides: boolean) =>
  index | (day << VALUE_DIGITS) | (overrides ? OVERRIDES : 0);

const pendingOf = (generation: number) => withPrefix(`${PENDING}${generation}/`);

/** A counting sort, which keeps the order within each container. The pairs of key `k` start at `starts[k]`. */
function sortByContainer(writes: Int32Array[]): { pairs: Int32Array; starts: Int32Array } {
  const starts = new Int32Array(KEYS_PER_RANGE + 1);
  for (const own of writes) for (let at = 0; at < own.length; at += 2) starts[(own[at] >>> 16) + 1] += 2;
  for (let key = 0; key < KEYS_PER_RANGE; key++) starts[key + 1] += starts[key];
  const pairs = new Int32Array(starts[KEYS_PER_RANGE]);
  const next = starts.slice();
  for (const own of writes) {
    for (let at = 0; at < own.length; at += 2) {
      const to = next[own[at] >>> 16];
      next[own[at] >>> 16] = to + 2;
      pairs[to] = own[at];
      pairs[to + 1] = own[at + 1];
    }
  }
  return { pairs, starts };
}

/** The properties of a Range's devices. Change them inside a transaction, and call `apply` before reading one. */
export class Properties {
  constructor(
    private readonly range: number,
    private readonly blobs: BlobStore,
    private readonly bitmaps: BitmapStore,
  ) {}

  generations(): number[] {
    return this.blobs.keys(withPrefix(VALUES)).map((key) => Number(key.slice(VALUES.length)));
  }

  /** Each Range numbers the values itself, so no backup of the Space can disagree with it about what a number means. */
  values(generation: number): string[] {
    return this.blobs.getJson(VALUES + generation) ?? [];
  }

  write({ generation, values, pairs }: PropertyWrite): void {
    const known = this.values(generation);
    const all = [...new Set([...known, ...values])];
    if (all.length > VALUE_MASK) throw new Problem(422, "This property has no room for more values. Delete it first.");
    if (known.length === 0 || all.length > known.length) this.blobs.putJson(VALUES + generation, all);
    const numberOf = new Map(all.map((value, index) => [value, index + 1]));
    const numbers = Int32Array.from([0, ...values.map((value) => numberOf.get(value) as number)]);
    let newRows = 0;
    for (let at = 0; at < pairs.length; at += 2) {
      newRows |= 1 << (pairs[at] / ROW_SPAN);
      pairs[at + 1] = (pairs[at + 1] & ~VALUE_MASK) | numbers[pairs[at + 1] & VALUE_MASK];
    }
    this.#queue(generation, pairs);
    // A query passes over the rows that have no bitmap, so it would not find a write that waits for one of those.
    for (const row of this.bitmaps.rows()) newRows &= ~(1 << row);
    if (newRows !== 0) this.apply(generation);
  }

  /** Takes every property from these devices, whose offsets are within the Range. */
  clear(offsets: Uint32Array): void {
    const pairs = new Int32Array(2 * offsets.length).fill(OVERRIDES);
    for (let at = 0; at < offsets.length; at++) pairs[2 * at] = offsets[at];
    for (const generation of this.generations()) this.#queue(generation, pairs);
  }

  /** Brings a property's bitmaps up to date with its writes. It costs one look-up if none is waiting. */
  apply(generation: number): void {
    const writes = [...this.blobs.entries(pendingOf(generation))];
    if (writes.length === 0) return;
    for (const [key] of writes) this.blobs.delete(key);
    const { pairs, starts } = sortByContainer(
      writes.splice(0).map(([, bytes]) => new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4)),
    );
    for (let row = 0; row < ROWS_PER_RANGE; row++) {
      const [first, end] = [row * KEYS_PER_ROW, (row + 1) * KEYS_PER_ROW];
      if (starts[first] === starts[end]) continue;
      const slices = this.#read(generation, row, VALUE_DIGITS + DAY_DIGITS);
      let changed = 0;
      for (let key = first; key < end; key++) {
        const own = pairs.subarray(starts[key], starts[key + 1]);
        if (own.length > 0) changed |= slices.assign(this.range * KEYS_PER_RANGE + key, own, VALUE_DIGITS);
      }
      for (const [bit, digit] of slices.digits.entries()) {
        if ((changed >>> bit) & 1) this.bitmaps.write(propertyBitmap(generation, bit), row, digit);
      }
    }
  }

  /** The number of each device's value in a row. */
  numbers(generation: number, row: number): BitSlices {
    return this.#read(generation, row, 32 - Math.clz32(this.values(generation).length));
  }

  /** The devices of a row that have one of `values`, or with none given, any value. */
  having(generation: number, row: number, values?: string[]): Roaring {
    const slices = this.numbers(generation, row);
    if (!values) return slices.nonZero();
    const wanted = new Set(values);
    return slices.among(this.values(generation).flatMap((value, index) => (wanted.has(value) ? index + 1 : [])));
  }

  valueAt(generation: number, offset: number): string | null {
    return this.values(generation)[this.numbers(generation, rowOf(offset)).numberOf(offset) - 1] ?? null;
  }

  /** Drops what a deleted property has besides its bitmaps. */
  drop(generation: number): void {
    for (const key of [VALUES + generation, ...this.blobs.keys(pendingOf(generation))]) this.blobs.delete(key);
  }

  #read(generation: number, row: number, digits: number): BitSlices {
    const read = (_: unknown, bit: number) => this.bitmaps.read(propertyBitmap(generation, bit), row);
    return new BitSlices(Array.from({ length: digits }, read));
  }

  #queue(generation: number, pairs: Int32Array): void {
    const pending = pendingOf(generation);
    const [last = pending.from] = this.blobs.keys(pending, { descending: true, limit: 1 });
    const bytes = Number(last.slice(pending.from.length)) + Math.max(pairs.byteLength, MIN_WRITE_BYTES);
    const key = pending.from + String(bytes).padStart(10, "0");
    this.blobs.put(key, new Uint8Array(pairs.buffer, pairs.byteOffset, pairs.byteLength));
    if (bytes >= APPLY_AT_BYTES) this.apply(generation);
  }
}
