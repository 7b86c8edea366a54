import { Buffer } from "node:buffer";
import type { SpaceInfo } from "../directory.ts";
import { Chaskey } from "./chaskey.ts";
import { ENTRY_WORDS, hashToEntry, NONE, newEntries, sameKey } from "./entry.ts";
import type { PackedIds } from "./packed-ids.ts";

/** Imported offsets are claimed at one shard for each block of this many, so that neighbours are stored together. */
const CLAIM_BLOCK_OFFSETS = 2 ** 14;

type Sharding = Pick<SpaceInfo, "secret" | "shards">;

/** IDs or claims, ready to be sent to shards. Each has an entry with its fingerprint, and its shard or `NONE`. */
export interface Batch {
  keys: Uint32Array;
  shards: Int16Array;
}

let lastHasher: { secret: string; chaskey: Chaskey } | undefined;

function hasherFor({ secret }: Sharding): Chaskey {
  if (lastHasher?.secret !== secret) lastHasher = { secret, chaskey: new Chaskey(Buffer.from(secret, "hex")) };
  return lastHasher.chaskey;
}

export function batchOfIds(space: Sharding, { bytes, starts, count }: PackedIds): Batch {
  const hasher = hasherFor(space);
  const keys = newEntries(count);
  const shards = new Int16Array(count).fill(NONE);
  for (let index = 0, at = 0; index < count; index++, at += ENTRY_WORDS) {
    if (bytes[starts[index]] === 0) continue;
    hasher.hash(bytes, starts[index] + 1, starts[index + 1], keys, at);
    // The word that picks the shard is no part of the fingerprint, so it adds to the bits that tell IDs apart.
    shards[index] = (keys[at + 3] / 2 ** 32) * space.shards;
    hashToEntry(keys, at);
  }
  return { keys, shards };
}

/** A claim reserves an imported offset for one ID, and is indexed under a hash of the offset. `NONE` is left out. */
export function batchOfClaims(space: Sharding, offsets: ArrayLike<number>): Batch {
  const hasher = hasherFor(space);
  const keys = newEntries(offsets.length);
  const shards = new Int16Array(offsets.length).fill(NONE);
  // No ID is stored like this: 0xff is not UTF-8, and a device ID is longer.
  const message = new Uint8Array(9).fill(0xff);
  const view = new DataView(message.buffer);
  for (let index = 0, at = 0; index < offsets.length; index++, at += ENTRY_WORDS) {
    if (offsets[index] === NONE) continue;
    view.setFloat64(1, offsets[index], true);
    hasher.hash(message, 0, message.length, keys, at);
    shards[index] = Math.floor(offsets[index] / CLAIM_BLOCK_OFFSETS) % space.shards;
    hashToEntry(keys, at);
  }
  return { keys, shards };
}

/** Takes repeats out of `batch`, since shards expect each key once. Returns the index at which each key came first. */
export function dropRepeats({ keys, shards }: Batch): Int32Array {
  const firsts = new Int32Array(shards.length);
  const mask = 2 ** (33 - Math.clz32(shards.length)) - 1;
  const slots = new Int32Array(mask + 1).fill(NONE);
  for (let index = 0; index < shards.length; index++) {
    firsts[index] = index;
    if (shards[index] === NONE) continue;
    const at = index * ENTRY_WORDS;
    let slot = keys[at] & mask;
    for (; slots[slot] !== NONE; slot = (slot + 1) & mask) {
      if (sameKey(keys, slots[slot] * ENTRY_WORDS, keys, at)) break;
    }
    if (slots[slot] === NONE) slots[slot] = index;
    else {
      firsts[index] = slots[slot];
      shards[index] = NONE;
    }
  }
  return firsts;
}

export function pickOffsets(offsets: Float64Array, indexes: number[]): Float64Array {
  return new Float64Array(indexes.map((index) => offsets[index]));
}
