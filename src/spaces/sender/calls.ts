// Calls to the Senders of a space.
import { createHmac } from "node:crypto";
import { SENDERS_PER_SPACE } from "../../platform/limits/push.ts";
import { callObject, fanOut } from "../../platform/objects/call.ts";
import { noteUse } from "../../platform/objects/idle.ts";
import type { SpaceInfo } from "../directory.ts";
import { changeBitmaps } from "../range/calls.ts";
import { SUBSCRIBED, subscribedBitmap } from "../range/layout.ts";
import { NONE } from "../shard/entry.ts";
import { findPushSettings } from "./settings.ts";
import { type IndexChange, type Subscription, senderOfHash, senderOfOffset } from "./subscription-store.ts";

export const EVERY_SENDER = [...Array(SENDERS_PER_SPACE).keys()];

type SenderStub = ReturnType<Env["SENDER"]["getByName"]>;

export const senderName = (space: SpaceInfo, sender: number) => `${space.key}/${sender}`;

export function callSenders<Reply>(
  env: Env,
  space: SpaceInfo,
  senders: Iterable<number>,
  call: (stub: SenderStub, sender: number) => Promise<Reply>,
): Promise<Reply[]> {
  noteUse(space.key);
  return fanOut(senders, SENDERS_PER_SPACE, (sender) =>
    callObject(env.SENDER, senderName(space, sender), (stub) => call(stub, sender)),
  );
}

/** The Senders that exist. */
export async function listSenders(env: Env, space: SpaceInfo): Promise<number[]> {
  return (await findPushSettings(env, space)) ? EVERY_SENDER : [];
}

/** Gives each Sender its own items, and returns the answers in the order of the items. An item of `NONE` gets none. */
async function askSenders<Item, Answer>(
  env: Env,
  space: SpaceInfo,
  items: Item[],
  senderOf: (item: Item) => number,
  ask: (stub: SenderStub, own: Item[]) => Promise<Answer[] | undefined>,
): Promise<(Answer | undefined)[]> {
  const bySender = Map.groupBy(items.keys(), (at) => (items[at] === NONE ? NONE : senderOf(items[at])));
  bySender.delete(NONE);
  const answers = Array<Answer | undefined>(items.length).fill(undefined);
  await callSenders(env, space, bySender.keys(), async (stub, sender) => {
    const positions = bySender.get(sender) as number[];
    const own = positions.map((at) => items[at]);
    for (const [n, answer] of ((await ask(stub, own)) ?? []).entries()) answers[positions[n]] = answer;
  });
  return answers;
}

/** 53 bits of an HMAC. A collision does no harm, because the endpoint at the offset that it leads to is then compared. */
export function hashEndpoint({ secret }: SpaceInfo, endpoint: string): number {
  const hash = createHmac("sha256", secret).update(`endpoint ${endpoint}`).digest();
  return (hash.readUInt32BE(0) >>> 11) * 2 ** 32 + hash.readUInt32BE(4);
}

export function readSubscriptions(env: Env, space: SpaceInfo, offsets: number[]) {
  return askSenders<number, Subscription | undefined>(env, space, offsets, senderOfOffset, (stub, own) =>
    stub.read(own),
  );
}

export async function writeSubscriptions(
  env: Env,
  space: SpaceInfo,
  changes: { offset: number; subscription: Subscription }[],
): Promise<void> {
  const senderOf = ({ offset }: { offset: number }) => senderOfOffset(offset);
  await askSenders(env, space, changes, senderOf, async (stub, own) => void (await stub.write(own)));
}

export async function findEndpoints(env: Env, space: SpaceInfo, hashes: number[]): Promise<number[]> {
  return (await askSenders(env, space, hashes, senderOfHash, async (stub, own) => await stub.find(own))) as number[];
}

export function indexEndpoints(env: Env, space: SpaceInfo, changes: IndexChange[]) {
  const senderOf = ({ hash }: IndexChange) => senderOfHash(hash);
  return askSenders(env, space, changes, senderOf, async (stub, own) => await stub.index(own));
}

/** Puts devices in the audiences of the subscribed, or takes them out. */
export function markSubscribed(
  env: Env,
  space: SpaceInfo,
  devices: { offset: number; subscription: Subscription }[],
  remove = false,
): Promise<void> {
  const changes = Array.from(
    Map.groupBy(devices, ({ subscription }) => subscription.publisher),
    ([publisher, own]) => ({
      bitmaps: publisher ? [SUBSCRIBED, subscribedBitmap(publisher)] : [SUBSCRIBED],
      offsets: Float64Array.from(own, ({ offset }) => offset),
      remove,
    }),
  );
  return changeBitmaps(env, space, changes);
}

/**
 * Removes these devices' subscriptions, and returns how many had one. The audiences are changed first, because only the
 * subscription says which publisher's audience its device is in, and a repeat after a failure still needs that.
 */
export async function removeSubscriptions(env: Env, space: SpaceInfo, offsets: Float64Array): Promise<number> {
  if (!(await findPushSettings(env, space))) return 0;
  const wanted = [...new Set(offsets)];
  const found = (await readSubscriptions(env, space, wanted)).flatMap((subscription, at) =>
    subscription ? { offset: wanted[at], subscription } : [],
  );
  await markSubscribed(env, space, found, true);
  const removed = found.map(({ offset }) => offset);
  await askSenders(env, space, removed, senderOfOffset, async (stub, own) => void (await stub.remove(own)));
  const unindexed = found.map(({ offset, subscription }) => {
    return { hash: hashEndpoint(space, subscription.endpoint), expected: offset, offset: NONE };
  });
  await indexEndpoints(env, space, unindexed);
  return found.length;
}
