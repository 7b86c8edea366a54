// Calls to the Ranges of a space, by offset. A negative offset stands for "none" and is passed over.

import { callObject, fanOut } from "../../platform/objects/call.ts";
import { noteUse } from "../../platform/objects/idle.ts";
import type { SpaceInfo } from "../directory.ts";
import { callSpace } from "../space/calls.ts";
import { type BitmapChange, encodeChanges } from "./changes.ts";
import type { Expression, ReadSnapshot } from "./expression.ts";
import { datedBitmap, rangeOf, splitByRange, UNDATED } from "./layout.ts";

const RANGES_AT_ONCE = 16;

type SpaceKey = Pick<SpaceInfo, "key">;
type RangeStub = ReturnType<Env["RANGE"]["getByName"]>;

export function callRange<Reply>(env: Env, space: SpaceKey, range: number, call: (stub: RangeStub) => Reply) {
  noteUse(space.key);
  return callObject(env.RANGE, `${space.key}/${range}`, call);
}

/** The replies of all the Ranges, in their order, or the first failure. */
export function callRanges<Reply>(
  env: Env,
  space: SpaceKey,
  ranges: Iterable<number>,
  call: (stub: RangeStub, range: number) => Promise<Reply>,
): Promise<Reply[]> {
  return fanOut(ranges, RANGES_AT_ONCE, (range) => callRange(env, space, range, (stub) => call(stub, range)));
}

async function currentSnapshot(env: Env, space: SpaceKey): Promise<ReadSnapshot> {
  return (await callSpace(env, space, (stub) => stub.viewCatalogue())).snapshot;
}

/** The Ranges that hold anything, in order. */
export async function listRanges(env: Env, space: SpaceKey): Promise<number[]> {
  return (await currentSnapshot(env, space)).ranges;
}

/** What `Range.marked` gives from `from` up to but not including `to`, in rising pages of at most `size`. */
export async function* offsetPages(
  env: Env,
  space: SpaceKey,
  expression: Expression,
  { size, from = 0, to = Number.POSITIVE_INFINITY }: { size: number; from?: number; to?: number },
): AsyncGenerator<Float64Array, void> {
  const ranges = (await listRanges(env, space)).filter((range) => range >= rangeOf(from) && range <= rangeOf(to));
  for (const range of ranges) {
    for (let next = from, isFull = true; isFull; ) {
      const marked = await callRange(env, space, range, (stub) => stub.marked(expression, next, size));
      const offsets = marked.filter((offset) => offset < to);
      isFull = offsets.length === size;
      next = offsets[offsets.length - 1] + 1;
      if (offsets.length > 0) yield offsets;
    }
  }
}

/** Applies the changes in order, with one call and one journal row for each Range. */
export async function changeBitmaps(
  env: Env,
  space: SpaceKey,
  changes: BitmapChange[],
  receipt?: string,
): Promise<void> {
  const parts = changes.flatMap(({ offsets, ...change }) => splitByRange(offsets).map((part) => ({ change, part })));
  const byRange = Map.groupBy(parts, ({ part }) => part.range);
  await callRanges(env, space, byRange.keys(), (stub, range) => {
    const own = (byRange.get(range) ?? []).map(({ change, part }) => ({ ...change, offsets: part.offsets }));
    return stub.change(encodeChanges(own), receipt);
  });
}

export function markOffsets(env: Env, space: SpaceKey, bitmap: string, offsets: Float64Array): Promise<void> {
  return changeBitmaps(env, space, [{ bitmaps: [bitmap], offsets }]);
}

export function unmarkOffsets(env: Env, space: SpaceKey, bitmap: string, offsets: Float64Array): Promise<void> {
  return changeBitmaps(env, space, [{ bitmaps: [bitmap], offsets, remove: true }]);
}

/** Records that each imported device was seen on its day. The earliest day wins. With `null` the device is never new. */
export function markFirstSeen(env: Env, space: SpaceKey, days: (string | null)[], offsets: Float64Array) {
  const byDay = Map.groupBy(offsets, (_, at) => days[at] ?? UNDATED);
  const changes = Array.from(byDay, ([day, own]) => ({ bitmaps: [datedBitmap(day)], offsets: new Float64Array(own) }));
  return changeBitmaps(env, space, changes);
}

/** Asks each Range about its own offsets, and puts the answers in `answers` in the order of `offsets`. */
async function askByOffset<Answers extends { [index: number]: unknown }>(
  env: Env,
  space: SpaceKey,
  offsets: Float64Array,
  answers: Answers,
  ask: (stub: RangeStub, offsets: Float64Array) => Promise<ArrayLike<Answers[number]>>,
): Promise<Answers> {
  await fanOut(splitByRange(offsets), RANGES_AT_ONCE, async (part) => {
    const own = await callRange(env, space, part.range, (stub) => ask(stub, part.offsets));
    for (let at = 0; at < own.length; at++) answers[part.positions[at]] = own[at];
  });
  return answers;
}

/** For each offset, 1 if it is assigned and not erased. */
export function areAssigned(env: Env, space: SpaceKey, offsets: Float64Array): Promise<Uint8Array> {
  return askByOffset(env, space, offsets, new Uint8Array(offsets.length), (stub, own) => stub.areAssigned(own));
}

/** For each offset, 1 if the bitmap has it, erased or not. */
export function areMarked(env: Env, space: SpaceKey, bitmap: string, offsets: Float64Array): Promise<Uint8Array> {
  return askByOffset(env, space, offsets, new Uint8Array(offsets.length), (stub, own) => stub.areMarked(bitmap, own));
}

/** For each offset, the day on which it was first seen, or `null` if it was not or has no date. */
export async function readFirstSeen(env: Env, space: SpaceKey, offsets: Float64Array): Promise<(string | null)[]> {
  const { dayGenerations } = await currentSnapshot(env, space);
  return askByOffset(env, space, offsets, Array<string | null>(offsets.length).fill(null), async (stub, own) => {
    const { days, indexes } = await stub.firstSeenDays(dayGenerations, own);
    return Array.from(indexes, (index) => days[index] ?? null);
  });
}

/** All that rests and caps need to know of one reservation in one Range, as it is carried to another space. */
export interface PastSend {
  /** The ID of its pick. Where an export has cut the send into pieces, a dot and the piece's number follow. */
  id: string;
  timeMs: number;
  restUntilMs: number;
  /** A packed bitmap of those who may have been messaged. */
  people: Uint8Array;
}

/** The ID of the pick that a send is, or is a piece of. */
export const pickIdOf = (sendId: string) => sendId.split(".")[0];

/** The sends that a Range still remembers, in pages of a few megabytes. */
export async function* pastSendPages(env: Env, space: SpaceInfo, range: number): AsyncGenerator<PastSend[], void> {
  for (let after: string | undefined = ""; after !== undefined; ) {
    const start: string = after;
    const { sends, last } = await callRange(env, space, range, (stub) => stub.pastSends(start));
    if (sends.length > 0) yield sends;
    after = last;
  }
}
