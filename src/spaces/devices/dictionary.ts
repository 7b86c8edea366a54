// The device dictionary as the rest of the service uses it, for all three ID formats.

import { MB } from "../../platform/units.ts";
import type { SpaceInfo } from "../directory.ts";
import { areAssigned, changeBitmaps, markOffsets } from "../range/calls.ts";
import { ERASED, OPTED_OUT } from "../range/layout.ts";
import { removeSubscriptions } from "../sender/calls.ts";
import { type Batch, batchOfClaims, batchOfIds, dropRepeats, pickOffsets } from "../shard/batch.ts";
import { askShards, callEveryShard, callOwners, callShard } from "../shard/calls.ts";
import { NONE, pickEntries } from "../shard/entry.ts";
import { inheritedKeys } from "../shard/inherited.ts";
import { PackedIds } from "../shard/packed-ids.ts";
import { UNUSED } from "../space/allocator.ts";
import { callSpace } from "../space/calls.ts";
import { formatId, type ParsedIds, parseIds, REFUSALS } from "./id-format.ts";
import { lookupIntegers, parseIntegers, type Resolution, resolveIntegers } from "./integer-ids.ts";
import { parseUsableIds } from "./placeholders.ts";

/** Each call under way holds a copy of its IDs, so a batch of long IDs goes to a few shards at a time. */
const IDS_SENT_BYTES = 4 * MB;

type Ask = Parameters<typeof askShards>[3];

/** Asks about each distinct key once, and gives its repeats the same answer. */
async function askOnce(env: Env, space: SpaceInfo, batch: Batch, ask: Ask, atOnce?: number) {
  const firsts = dropRepeats(batch);
  const answers = await askShards(env, space, batch, ask, atOnce);
  for (let index = 0; index < answers.length; index++) answers[index] = answers[firsts[index]];
  return { answers, firsts };
}

/** The offset of each ID. One that has none is given one. */
export async function resolveIds(env: Env, space: SpaceInfo, ids: readonly unknown[]): Promise<Resolution> {
  if (space.idFormat === "offset") return resolveIntegers(env, space, ids);
  return resolveParsed(env, space, await parseUsableIds(env, space, ids));
}

export async function resolveParsed(env: Env, space: SpaceInfo, { packed, errors }: ParsedIds): Promise<Resolution> {
  const refusals = new Map<number, string>();
  let created = 0;
  const resolve: Ask = async (stub, keys, indexes) => {
    const { offsets, refusal, ...reply } = await stub.resolve(space, keys, packed.pick(indexes));
    created += reply.created;
    if (refusal) {
      const reason = refusal === "paused" ? REFUSALS.paused : REFUSALS.full(space.capacity);
      for (const [n, index] of indexes.entries()) if (offsets[n] === NONE) refusals.set(index, reason);
    }
    return offsets;
  };
  const atOnce =
    packed.bytes.length > IDS_SENT_BYTES ? Math.ceil((space.shards * IDS_SENT_BYTES) / packed.bytes.length) : undefined;
  const { answers, firsts } = await askOnce(env, space, batchOfIds(space, packed), resolve, atOnce);
  if (refusals.size > 0) {
    for (const [index, first] of firsts.entries()) {
      const reason = refusals.get(first);
      if (reason) errors.push({ index, reason });
    }
    errors.sort((a, b) => a.index - b.index);
  }
  return { offsets: answers, created, errors };
}

export async function lookupParsed(env: Env, space: SpaceInfo, { packed, errors }: ParsedIds): Promise<Resolution> {
  const { answers } = await askOnce(env, space, batchOfIds(space, packed), (stub, keys) => stub.lookup(keys));
  return { offsets: answers, created: 0, errors };
}

/** The offset of each ID that has one. Nothing is assigned. */
export async function lookupIds(env: Env, space: SpaceInfo, ids: readonly unknown[]): Promise<Resolution> {
  if (space.idFormat === "offset") return lookupIntegers(env, space, ids);
  return lookupParsed(env, space, await parseUsableIds(env, space, ids));
}

/** The ID of each offset, or `null` where it has none. */
export async function reverseOffsets(
  env: Env,
  space: SpaceInfo,
  offsets: ArrayLike<number>,
): Promise<(string | null)[]> {
  const wanted = new Float64Array(offsets).map((offset) => (offset >= 0 && offset < space.capacity ? offset : NONE));
  if (space.idFormat === "offset") {
    const assigned = await areAssigned(env, space, wanted);
    return Array.from(wanted, (offset, index) => (assigned[index] ? String(offset) : null));
  }
  const rising = wanted.filter((offset) => offset !== NONE).sort();
  const ids = await reverseRising(env, space, rising);
  if (rising.length === wanted.length && rising.every((offset, index) => offset === wanted[index])) return ids;
  // Offsets often come in rising runs, so the next one is tried before any search.
  let at = -1;
  return Array.from(wanted, (offset) => {
    if (offset === NONE) return null;
    if (rising[++at] !== offset) at = indexIn(rising, offset);
    return ids[at];
  });
}

/** A binary search for a value that is there. */
function indexIn(rising: Float64Array, value: number): number {
  let [low, high] = [0, rising.length - 1];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (rising[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** What one ID takes on its way into a reply: as packed bytes, as a string and as JSON. */
const REPLY_BYTES_PER_ID = { offset: 100, device: 200, text: 500 };

/** The memory that a route must hold to reply with up to `count` IDs. */
export const replyBytesFor = (space: SpaceInfo, count: number) => count * REPLY_BYTES_PER_ID[space.idFormat];

async function reverseRising(env: Env, space: SpaceInfo, offsets: Float64Array): Promise<(string | null)[]> {
  const ids = Array<string | null>(offsets.length).fill(null);
  if (offsets.length === 0) return ids;
  const keep = (bytes: Uint8Array, indexes: number[]) => {
    const packed = new PackedIds(bytes, indexes.length);
    for (let n = 0; n < indexes.length; n++) if (!packed.isEmpty(n)) ids[indexes[n]] = formatId(space, packed.at(n));
  };
  const owners = await callSpace(env, space, (stub) => stub.owners(offsets));
  await callOwners(env, space, owners, async (stub, indexes) => {
    keep(await stub.leasedIds(pickOffsets(offsets, indexes)), indexes);
  });
  const mayBeClaimed = (_: unknown, index: number) => ids[index] === null && owners[index] !== UNUSED;
  if (!ids.some(mayBeClaimed)) return ids;

  // A leased offset is claimed too, if a restore brought in a device that got it after the backup.
  const imported = offsets.map((offset, index) => (mayBeClaimed(offset, index) ? offset : NONE));
  const claims = batchOfClaims(space, imported);
  await callOwners(env, space, claims.shards, async (stub, indexes) => {
    keep(await stub.claimedIds(pickEntries(claims.keys, indexes)), indexes);
  });
  // An import that was cut short leaves claims whose IDs never got the offset, so each is checked by looking its ID up.
  const claimants = ids.map((id, index) => (imported[index] === NONE ? null : id));
  const { offsets: confirmed } = await lookupParsed(env, space, parseIds(space, claimants));
  return ids.map((id, index) => (confirmed[index] === imported[index] ? id : null));
}

/** Returns once the Ranges' `assigned` bitmaps hold every ID that was acknowledged before the call. */
export async function flushOutboxes(env: Env, space: SpaceInfo): Promise<void> {
  await callEveryShard(env, space, (stub) => stub.flushOutbox());
}

/** Changes how new IDs get offsets. Each shard keeps a copy of these settings, so all are told. */
export async function configureOffsets(
  env: Env,
  space: SpaceInfo,
  settings: { assign?: boolean; offsetFloor?: number },
): Promise<void> {
  const totals = await callSpace(env, space, (stub) => stub.configure(settings));
  await callEveryShard(env, space, (stub) => stub.configure(totals));
}

/** Lifts inherited opt-outs. Every shard has a copy of each, so all are called. */
async function dropInherited(env: Env, space: SpaceInfo, packed: PackedIds): Promise<void> {
  for (const secret of await callShard(env, space, 0, (stub) => stub.inheritedSecrets())) {
    const keys = inheritedKeys(secret, packed);
    await callEveryShard(env, space, (stub) => stub.setOptOut(space, keys, false));
  }
}

/**
 * Opts IDs out, or in again, whether or not they have been seen. It returns once the Ranges know, and assigns nothing:
 * `offsets` is -1 for an ID that has none yet.
 */
export async function setOptOut(
  env: Env,
  space: SpaceInfo,
  ids: readonly unknown[],
  optedOut: boolean,
): Promise<Resolution> {
  if (space.idFormat === "offset") {
    const parsed = parseIntegers(space, ids);
    await changeBitmaps(env, space, [{ bitmaps: [OPTED_OUT], offsets: parsed.offsets, remove: !optedOut }]);
    return parsed;
  }
  const { packed, errors } = await parseUsableIds(env, space, ids);
  return { offsets: await setPackedOptOut(env, space, packed, optedOut), created: 0, errors };
}

/** As `setOptOut` for parsed IDs, so it takes placeholders too. */
export async function setPackedOptOut(env: Env, space: SpaceInfo, packed: PackedIds, optedOut: boolean) {
  if (!optedOut) await dropInherited(env, space, packed);
  const batch = batchOfIds(space, packed);
  return (await askOnce(env, space, batch, (stub, keys) => stub.setOptOut(space, keys, optedOut))).answers;
}

/**
 * Erases the devices that have these IDs and offsets. An offset whose ID is `null` is only masked.
 * The mappings go last, so an interrupted erasure can be sent again.
 */
export async function eraseDevices(env: Env, space: SpaceInfo, ids: (string | null)[], offsets: Float64Array) {
  await removeSubscriptions(env, space, offsets);
  await markOffsets(env, space, ERASED, offsets);
  if (space.idFormat === "offset") return;
  const claims = batchOfClaims(space, offsets);
  await callOwners(env, space, claims.shards, (stub, indexes) =>
    stub.eraseClaims(space, pickEntries(claims.keys, indexes)),
  );
  const { keys, shards } = batchOfIds(space, parseIds(space, ids).packed);
  await callOwners(env, space, shards, (stub, indexes) =>
    stub.erase(space, pickEntries(keys, indexes), pickOffsets(offsets, indexes)),
  );
}

/** Gives each ID that is not `null` the offset at its index, which no other ID may have. Returns what each ID then has. */
export async function bindOffsets(env: Env, space: SpaceInfo, ids: (string | null)[], wanted: Float64Array) {
  const offsets = wanted.map((offset, index) => (ids[index] === null ? NONE : offset));
  const { packed } = parseIds(space, ids);
  await askShards(env, space, batchOfClaims(space, offsets), (stub, claims, indexes) =>
    stub.claim(space, claims, packed.pick(indexes), false),
  );
  return askShards(env, space, batchOfIds(space, packed), (stub, keys, indexes) =>
    stub.bind(space, keys, pickOffsets(offsets, indexes), packed.pick(indexes)),
  );
}

/** Keeps offsets that no ID has here from ever being given to one. Returns the earlier state of each, as a `CLAIM`. */
export function retireOffsets(env: Env, space: SpaceInfo, offsets: Float64Array, dryRun = false) {
  return askShards(env, space, batchOfClaims(space, offsets), (stub, keys) => stub.retire(space, keys, dryRun));
}
