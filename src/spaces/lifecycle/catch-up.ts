// A backup does not know who has opted out, been erased or been messaged since. A restore takes that from the old space.
// Both spaces have the same fingerprints, and no offset stands for two devices, so nothing is translated.
import { MB } from "../../platform/units.ts";
import { packRoaring, unpackRoaring } from "../../structures/roaring/packed.ts";
import { Roaring } from "../../structures/roaring/roaring.ts";
import {
  bindOffsets,
  eraseDevices,
  flushOutboxes,
  lookupIds,
  retireOffsets,
  reverseOffsets,
} from "../devices/dictionary.ts";
import { optOutPages } from "../devices/opt-outs.ts";
import type { SpaceInfo } from "../directory.ts";
import { areMarked, callRange, callRanges, listRanges, offsetPages, pastSendPages } from "../range/calls.ts";
import { ASSIGNED, ERASED, OPTED_OUT, SUBSCRIBED, SUPPRESSED } from "../range/layout.ts";
import { removeSubscriptions } from "../sender/calls.ts";
import { callEveryShard, callShard } from "../shard/calls.ts";
import { entriesWhere, isOptedOut, keysOf, NONE } from "../shard/entry.ts";
import { addOptOuts, liftOptOuts } from "./resharding.ts";

const PAGE_DEVICES = 10_000;
/** The most that a catch-up holds, at any size of space: three bitmaps of one Range, or one and a page of devices. */
export const CATCH_UP_BYTES = 24 * MB;

function* pagesOf(devices: Roaring): Generator<Float64Array> {
  for (let page = devices.values(0, PAGE_DEVICES); page.length > 0; ) {
    yield page;
    page = devices.values(page[page.length - 1] + 1, PAGE_DEVICES);
  }
}

/** These figures only rise. If one is lower in the old space than in its backup, an object has lost its storage. */
async function progressOf(env: Env, space: SpaceInfo, ranges: number[], sharded = space): Promise<number[]> {
  const shards = await callEveryShard(env, sharded, (stub) => stub.audit());
  const counts = await callRanges(env, space, ranges, (stub) => stub.countOffsets());
  const listed = await listRanges(env, space);
  return [...shards.map(({ logged }) => logged), ...counts.map((each) => each.assigned + each.erased), listed.length];
}

/** Brings a restored space that nobody uses yet up to date with the old one, a page at a time. */
export class CatchUp {
  /** Whether the old space has lost no storage. Only then does a missing opt-out or suppression mean that it was lifted. */
  #isWhole = false;

  constructor(
    private readonly env: Env,
    private readonly old: SpaceInfo,
    private readonly space: SpaceInfo,
    /** Where the backup's Shards are. That is `space`, unless it has been resharded. */
    private readonly loaded: SpaceInfo,
  ) {}

  /** Says whether the old space was whole. If not, what it still had has been taken. */
  async run(): Promise<boolean> {
    const { env, old, space } = this;
    await flushOutboxes(env, old);
    const ranges = await listRanges(env, space);
    const [before, now] = [await progressOf(env, space, ranges, this.loaded), await progressOf(env, old, ranges)];
    this.#isWhole = before.every((figure, index) => now[index] >= figure);

    await this.#copyErasures();
    if (this.#isWhole) for (const range of ranges) await this.#copyUnsubscribes(range);
    for (const range of await listRanges(env, old)) await this.#copyRange(range);
    if (space.shards === old.shards) {
      for (let shard = 0; shard < space.shards; shard++) await this.#copyOptOuts(shard);
    } else {
      if (this.#isWhole) await liftOptOuts(env, old, space);
      await addOptOuts(env, old, space);
    }
    await flushOutboxes(env, space);
    return this.#isWhole;
  }

  /** Offsets that the backup already calls erased are erased again, since it may have caught an erasure halfway. */
  async #copyErasures(): Promise<void> {
    const { env, old, space } = this;
    for await (const offsets of offsetPages(env, old, ERASED, { size: PAGE_DEVICES })) {
      const inBackup = await areMarked(env, space, ASSIGNED, offsets);
      await eraseDevices(env, space, await reverseOffsets(env, space, offsets), offsets);
      const later = offsets.filter((_, index) => !inBackup[index]);
      if (space.shards > 0) await retireOffsets(env, space, later);
    }
  }

  async #copyUnsubscribes(range: number): Promise<void> {
    const gone = await this.#readBitmap(this.space, range, SUBSCRIBED);
    if (gone.size > 0) gone.andNot(await this.#readBitmap(this.old, range, SUBSCRIBED));
    for (const page of pagesOf(gone)) await removeSubscriptions(this.env, this.space, page);
  }

  async #copyRange(range: number): Promise<void> {
    const { env, old, space } = this;
    await this.#copyHistory(range);
    const barred = await this.#copyBitmap(range, SUPPRESSED);
    for await (const sends of pastSendPages(env, old, range)) {
      await callRange(env, space, range, (stub) => stub.addPastSends(sends));
      for (const { people } of sends) barred.or(unpackRoaring(people));
    }
    if (space.shards === 0) {
      await this.#copyBitmap(range, OPTED_OUT);
      return;
    }
    for (const bitmap of [ASSIGNED, ERASED]) barred.andNot(await this.#readBitmap(space, range, bitmap));
    for (const page of pagesOf(barred)) await this.#addDevices(page);
  }

  /** Who has received and clicked each campaign, which its `maxPerDevice` depends on. */
  async #copyHistory(range: number): Promise<void> {
    for (let after = ""; ; ) {
      const parts = await callRange(this.env, this.old, range, (stub) => stub.historyPage(after));
      if (parts.length === 0) return;
      await callRange(this.env, this.space, range, (stub) => stub.copyHistory(parts, this.#isWhole));
      after = parts[parts.length - 1].key;
    }
  }

  async #readBitmap(space: SpaceInfo, range: number, bitmap: string): Promise<Roaring> {
    return unpackRoaring(await callRange(this.env, space, range, (stub) => stub.readBitmap(bitmap)));
  }

  async #copyBitmap(range: number, bitmap: string): Promise<Roaring> {
    const kept = this.#isWhole ? new Roaring() : await this.#readBitmap(this.space, range, bitmap);
    const members = kept.or(await this.#readBitmap(this.old, range, bitmap));
    const encoded = packRoaring(members);
    await callRange(this.env, this.space, range, (stub) => stub.replaceBitmap(bitmap, encoded));
    return members;
  }

  /** Adds devices that came after the backup. They keep their offsets, because rests and suppressions go by offset. */
  async #addDevices(offsets: Float64Array): Promise<void> {
    const { env, old, space } = this;
    const ids = await reverseOffsets(env, old, offsets);
    // An ID that has another offset here was erased and came back, and the backup caught the erasure halfway.
    const { offsets: earlier } = await lookupIds(env, space, ids);
    await eraseDevices(
      env,
      space,
      ids.map((id, index) => (earlier[index] === NONE ? null : id)),
      earlier,
    );
    await bindOffsets(env, space, ids, offsets);
  }

  /** Opt-outs go by fingerprint, which covers IDs that were erased, came after the backup or were never seen. */
  async #copyOptOuts(shard: number): Promise<void> {
    const { env, old, space } = this;
    const copy = (keys: Uint32Array, optedOut: boolean) =>
      callShard(env, space, shard, (stub) => stub.copyOptOuts(space, keys, optedOut));
    for await (const { own, inherited } of this.#isWhole ? optOutPages(env, space, shard) : []) {
      for (const keys of [own, ...inherited.map(({ keys }) => keys)]) {
        const current = await callShard(env, old, shard, (stub) => stub.entries(keys));
        await copy(keysOf(entriesWhere(current, (at) => !isOptedOut(current, at))), false);
      }
    }
    for await (const { own, inherited } of optOutPages(env, old, shard)) {
      await copy(own, true);
      for (const { secret, keys } of inherited) {
        await callShard(env, space, shard, (stub) => stub.inherit(space, secret, keys, false));
      }
    }
  }
}
