// An opt-out whose ID was erased or never seen is only a fingerprint, under the secret of the space that took it. A space
// that imports one cannot tell which of its shards the ID belongs to. So every shard inherits it, and hashes each new ID
// under the old secret too.

import { batchOfIds } from "./batch.ts";
import { ENTRY_WORDS } from "./entry.ts";
import type { PackedIds } from "./packed-ids.ts";

/** An inherited entry's number is this plus the index of its secret in the shard's list. No offset is so high. */
export const INHERITED = 2 ** 36 - 2 ** 10;

/**
 * Turns fingerprints into the keys that they are inherited under, or back, in place. The two differ in one bit, since
 * a space may import the opt-outs of one with the same secret, such as its restored copy.
 */
export function switchInherited(keys: Uint32Array): Uint32Array {
  for (let at = 0; at < keys.length; at += ENTRY_WORDS) keys[at + 2] ^= 1 << 31;
  return keys;
}

/** The keys under which these IDs' opt-outs would have been inherited from a space with this secret. */
export const inheritedKeys = (secret: string, packed: PackedIds) =>
  switchInherited(batchOfIds({ secret, shards: 1 }, packed).keys);
