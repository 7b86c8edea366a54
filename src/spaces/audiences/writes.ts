// Writes to sets and days. An upload fills a new generation of a bitmap while the old one is in use, so a write goes to
// both, and holds whether or not the upload is committed.

import { digest } from "../../platform/digest.ts";
import { Problem } from "../../platform/http/problem.ts";
import { logFailure } from "../../platform/log.ts";
import type { Resolution } from "../devices/integer-ids.ts";
import type { SpaceInfo } from "../directory.ts";
import { callRanges, changeBitmaps, listRanges } from "../range/calls.ts";
import type { BitmapChange } from "../range/changes.ts";
import { dayBitmap, eventBitmap, setBitmap } from "../range/layout.ts";
import { NONE } from "../shard/entry.ts";
import { callSpace } from "../space/calls.ts";
import type { MarkedDay, OpenSet, UploadTarget } from "../space/catalogue.ts";

const MAX_ROUNDS = 4;
/**
 * Marks are too frequent to ask the Space again after each. A mark that ends this soon after it asked can only have
 * missed an upload that began at the same moment, and so counts as earlier than that upload.
 */
const QUICK_MARK_MS = 50;

/**
 * Who was removed from a set while this upload of it was under way. The file may list them later, so they are
 * subtracted at its end.
 */
export const removalsOf = (bitmap: string) => `${bitmap}/removed`;

/**
 * Applies the changes that `plan` gives, and plans again in case an upload has begun or ended meanwhile. Returns false
 * if that kept happening. A write that took less than `quickMs` is not planned again.
 */
async function applyUntilStable(
  env: Env,
  space: SpaceInfo,
  plan: () => Promise<BitmapChange[]>,
  { receipt, quickMs = 0 }: { receipt?: string; quickMs?: number },
): Promise<boolean> {
  const written = new Set<string>();
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const startMs = Date.now();
    const changes = (await plan())
      .map((change) => ({ ...change, bitmaps: change.bitmaps.filter((bitmap) => !written.has(bitmap)) }))
      .filter(({ bitmaps }) => bitmaps.length > 0);
    if (changes.length === 0) return true;
    await changeBitmaps(env, space, changes, round === 0 ? receipt : undefined);
    if (Date.now() - startMs < quickMs) return true;
    for (const bitmap of changes.flatMap(({ bitmaps }) => bitmaps)) written.add(bitmap);
  }
  return false;
}

function setChanges({ generation, uploads }: OpenSet, offsets: Float64Array, remove: boolean): BitmapChange[] {
  const uploaded = uploads.map(setBitmap);
  return [
    { bitmaps: [setBitmap(generation), ...uploaded], offsets, remove },
    { bitmaps: uploaded.map(removalsOf), offsets, remove: !remove },
  ];
}

const openSet = (env: Env, space: SpaceInfo, name: string, mayCreate: boolean): Promise<OpenSet> =>
  callSpace(env, space, (stub) => stub.openSet(name, mayCreate));

const beingReplaced = (detail = "") => new Problem(409, `The set is being replaced${detail}. Send this request again.`);

/** Makes the set if there is none. */
export async function addToSet(env: Env, space: SpaceInfo, name: string, offsets: Float64Array, receipt?: string) {
  const plan = async () => setChanges(await openSet(env, space, name, true), offsets, false);
  if (!(await applyUntilStable(env, space, plan, { receipt }))) throw beingReplaced();
}

/**
 * An ID that has no offset is in no set, but an upload may be about to give it one and add it. No bitmap can record that
 * it was removed, so such a request is refused if an upload runs at any time from before `lookUp` until its end.
 */
export async function removeFromSet(
  env: Env,
  space: SpaceInfo,
  name: string,
  lookUp: () => Promise<Resolution>,
  receiptFor: (offsets: Float64Array) => string | undefined,
): Promise<Resolution> {
  const first = await openSet(env, space, name, false);
  const resolution = await lookUp();
  const { offsets, errors } = resolution;
  const hasUnknown = offsets.filter((offset) => offset === NONE).length > errors.length;
  let rounds = 0;
  const plan = async () => {
    let set = rounds++ === 0 ? first : await openSet(env, space, name, false);
    if (hasUnknown && set.uploads.length > 0) {
      await callSpace(env, space, (stub) => stub.cancelSilentUploads(name));
      set = await openSet(env, space, name, false);
    }
    if (hasUnknown && (set.uploads.length > 0 || set.generation !== first.generation)) {
      throw beingReplaced(", and the upload may add some of these IDs, which are not known yet");
    }
    return setChanges(set, offsets, true);
  };
  if (!(await applyUntilStable(env, space, plan, { receipt: receiptFor(offsets) }))) throw beingReplaced();
  return resolution;
}

/** Marks devices active on days, and as having done events on them. */
export async function markDays(
  env: Env,
  space: SpaceInfo,
  marks: (MarkedDay & { offsets: Float64Array })[],
  receipt?: string,
): Promise<void> {
  const plan = async () => {
    const days = marks.map(({ day, event }) => ({ day, event }));
    const open = await callSpace(env, space, (stub) => stub.openDays(days));
    const { dayGenerations, eventGenerations, uploads } = open;
    return marks.map(({ day, event, offsets }) => ({
      bitmaps: [
        dayBitmap(day, dayGenerations),
        ...uploads[day].map((generation) => dayBitmap(day, { [day]: generation })),
        ...(event === undefined ? [] : [eventBitmap(eventGenerations.get(event) as number, day)]),
      ],
      offsets,
    }));
  };
  if (await applyUntilStable(env, space, plan, { receipt, quickMs: QUICK_MARK_MS })) return;
  // A shipper sends its batch again after a 503, and drops it after a 409.
  throw new Problem(503, "A day was replaced again and again during this request. Send it again.");
}

/** 96 bits. A keyed write searches a day's receipts, so they are short. */
const RECEIPT_LENGTH = 16;

/**
 * The receipt for a request that has an `Idempotency-Key`. Repeating a write is harmless, unless another write undid it
 * in between. With a receipt, the repeat has no effect even then.
 */
export function receiptOf(request: Request, offsets: Float64Array, ...details: string[]): string | undefined {
  const key = request.headers.get("idempotency-key");
  if (key === null) return undefined;
  const what = JSON.stringify([key, new URL(request.url).pathname, details]);
  return digest(what, new Uint8Array(offsets.buffer)).slice(0, RECEIPT_LENGTH);
}

export function stageGeneration(env: Env, space: SpaceInfo, target?: UploadTarget): Promise<number> {
  const id = crypto.randomUUID();
  return callSpace(env, space, (stub) => stub.stageGeneration(id, target));
}

/** Drops a staged bitmap that will not be committed. It never throws, since a sweep would drop it too. */
export async function discardStaged(env: Env, space: SpaceInfo, generation: number, bitmap: string): Promise<void> {
  try {
    await callRanges(env, space, await listRanges(env, space), (range) => range.dropStaged(bitmap));
    await callSpace(env, space, (stub) => stub.unstageGeneration(generation));
  } catch (error) {
    logFailure("discard_failed", error, { space: space.name });
  }
}
