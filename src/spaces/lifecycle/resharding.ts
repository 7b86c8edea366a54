// Copies a space's IDs and opt-outs to a space with more shards and the same secret. A fingerprint does not tell its
// shard, so each ID is hashed again, and bound to its offset as an import would. Offsets stay, and so do the Ranges.
import { IMPORT_CHUNK_ROWS } from "../../platform/limits/devices.ts";
import {
  bindOffsets,
  configureOffsets,
  flushOutboxes,
  retireOffsets,
  reverseOffsets,
  setPackedOptOut,
} from "../devices/dictionary.ts";
import { parseIds } from "../devices/id-format.ts";
import { findOptedOut, optOutPages, readOptOuts } from "../devices/opt-outs.ts";
import type { SpaceInfo } from "../directory.ts";
import { areMarked, markOffsets, offsetPages } from "../range/calls.ts";
import { ASSIGNED, ERASED, OPTED_OUT } from "../range/layout.ts";
import { callEveryShard, callShard } from "../shard/calls.ts";
import { ENTRY_WORDS, entriesWhere, NONE, numbersOf, sortEntries } from "../shard/entry.ts";
import { switchInherited } from "../shard/inherited.ts";
import { callSpace } from "../space/calls.ts";

/** What is copied next: the IDs from an offset on, or a page of one old shard's opt-outs. */
export type Resharding = { offset: number } | { shard: number; from: number };

/** Gives `to` the settings of the allocator of `from`, and keeps it from leasing any offset that `from` has used. */
export async function beginResharding(env: Env, from: SpaceInfo, to: SpaceInfo): Promise<Resharding> {
  const { highWater, assign, offsetFloor } = await callSpace(env, from, (stub) => stub.offsetTotals());
  await callSpace(env, to, (stub) => stub.setAsideBelow(highWater));
  await configureOffsets(env, to, { assign, offsetFloor });
  return { offset: 0 };
}

/** Takes one step, and returns the next if there is one. The Ranges of `to` must already be those that go with `from`. */
export async function reshard(
  env: Env,
  from: SpaceInfo,
  to: SpaceInfo,
  at: Resharding,
): Promise<Resharding | undefined> {
  if ("offset" in at) {
    const pages = offsetPages(env, to, { or: [ASSIGNED, ERASED] }, { size: IMPORT_CHUNK_ROWS, from: at.offset });
    const { value: offsets } = await pages.next();
    if (!offsets) return { shard: 0, from: 0 };
    await copyIds(env, from, to, offsets);
    return { offset: offsets[offsets.length - 1] + 1 };
  }
  const next = await copyOptOutPage(env, from, to, at.shard, at.from);
  if (next !== undefined) return { shard: at.shard, from: next };
  return at.shard + 1 < from.shards ? { shard: at.shard + 1, from: 0 } : undefined;
}

async function copyIds(env: Env, from: SpaceInfo, to: SpaceInfo, offsets: Float64Array): Promise<void> {
  const isErased = await areMarked(env, to, ERASED, offsets);
  // A backup may catch an erasure halfway, with either the mark or the ID's removal still to come.
  const ids = (await reverseOffsets(env, from, offsets)).map((id, index) => (isErased[index] ? null : id));
  const bound = await bindOffsets(env, to, ids, offsets);
  const lost = offsets.find((offset, index) => ids[index] !== null && bound[index] !== offset);
  if (lost !== undefined) throw new Error(`The ID of offset ${lost} was not bound to it in ${to.key}.`);
  const erased = offsets.filter((_, index) => ids[index] === null);
  await retireOffsets(env, to, erased);
  await markOffsets(env, to, ERASED, erased);
}

/** An opt-out whose ID is known goes to that ID's shard. Every shard inherits the others. Returns where to go on. */
async function copyOptOutPage(env: Env, from: SpaceInfo, to: SpaceInfo, shard: number, start: number) {
  const { own, inherited, next } = await readOptOuts(env, from, shard, start);
  const inherit = async (secret: string, keys: Uint32Array) => {
    if (keys.length > 0) await callEveryShard(env, to, (stub) => stub.inherit(to, secret, keys, false));
  };
  for (let at = 0; at < own.length; at += IMPORT_CHUNK_ROWS * ENTRY_WORDS) {
    const keys = own.slice(at, at + IMPORT_CHUNK_ROWS * ENTRY_WORDS);
    const offsets = numbersOf(await callShard(env, from, shard, (stub) => stub.entries(keys)));
    const ids = await reverseOffsets(env, from, offsets);
    await setPackedOptOut(env, to, parseIds(to, ids).packed, true);
    await inherit(from.secret, sortEntries(switchInherited(entriesWhere(keys, (_, index) => ids[index] === null))));
  }
  for (const { secret, keys } of shard === 0 ? inherited : []) await inherit(secret, keys);
  return next;
}

/** Copies every opt-out of `from` to a space that has another number of shards. */
export async function addOptOuts(env: Env, from: SpaceInfo, to: SpaceInfo): Promise<void> {
  for (let shard = 0; shard < from.shards; shard++) {
    for (let start: number | undefined = 0; start !== undefined; ) {
      start = await copyOptOutPage(env, from, to, shard, start);
    }
  }
}

/** Lifts the opt-outs of a space that has just been resharded, where `from` does not have them. */
export async function liftOptOuts(env: Env, from: SpaceInfo, to: SpaceInfo): Promise<void> {
  await flushOutboxes(env, to);
  for await (const offsets of offsetPages(env, to, OPTED_OUT, { size: IMPORT_CHUNK_ROWS })) {
    const stays = await areMarked(env, from, OPTED_OUT, offsets);
    const ids = await reverseOffsets(
      env,
      to,
      offsets.map((offset, index) => (stays[index] ? NONE : offset)),
    );
    if (ids.some((id) => id !== null)) await setPackedOptOut(env, to, parseIds(to, ids).packed, false);
  }
  for await (const { inherited } of optOutPages(env, to, 0)) {
    for (const { keys } of inherited.filter(({ keys }) => keys.length > 0)) {
      const asInherited = await findOptedOut(env, from, keys);
      const asOwn = await findOptedOut(env, from, switchInherited(keys.slice()));
      const lifted = entriesWhere(keys, (_, index) => !asInherited.has(index) && !asOwn.has(index));
      await callEveryShard(env, to, (stub) => stub.copyOptOuts(to, lifted, false));
    }
  }
}
