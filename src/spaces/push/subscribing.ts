// Finds the device that each subscription belongs to, and stores it there. Every step can be run again after a failure.
import { createHmac, timingSafeEqual } from "node:crypto";
import { Problem } from "../../platform/http/problem.ts";
import { writeProperties } from "../audiences/properties.ts";
import { lookupIds, resolveIds } from "../devices/dictionary.ts";
import type { SpaceInfo } from "../directory.ts";
import { changeBitmaps } from "../range/calls.ts";
import { SUPPRESSED, subscribedBitmap } from "../range/layout.ts";
import {
  findEndpoints,
  hashEndpoint,
  indexEndpoints,
  markSubscribed,
  readSubscriptions,
  removeSubscriptions,
  writeSubscriptions,
} from "../sender/calls.ts";
import { originOf } from "../sender/push-service.ts";
import { isPushService, type PushSettings } from "../sender/settings.ts";
import type { Subscription } from "../sender/subscription-store.ts";
import { NONE } from "../shard/entry.ts";
import type { BrowserSubscription, Subscriber } from "./schemas.ts";

/** A page must prove that a subscription is its own. An import never replaces a device's endpoint with another. */
export type Caller = "page" | "token" | "import";

/** A subscriber on its way to being stored. */
interface Row extends Subscriber {
  hash: number;
  /** Where the index leads for its endpoint. That may be out of date. */
  indexed: number;
  /** Its device, once that is known. */
  offset: number;
  /** What the device has now. */
  stored?: Subscription | undefined;
  refusal?: Problem;
}

/** Only the browser and this service know `auth`. The push service, and whoever sees an endpoint, do not. */
export const isOwn = (given: { auth: Uint8Array }, stored: Subscription) => timingSafeEqual(given.auth, stored.auth);

export const NOT_OWN = "This endpoint is subscribed with other keys. Unsubscribe in the browser, and subscribe again.";

/**
 * For each endpoint: its hash, the offset that the index has for it, and the subscription at that offset. The subscription
 * is left out unless its endpoint is that one or `renewedAs`.
 */
export async function findSubscriptions(env: Env, space: SpaceInfo, endpoints: string[], renewedAs?: string) {
  const hashes = endpoints.map((endpoint) => hashEndpoint(space, endpoint));
  const offsets = await findEndpoints(env, space, hashes);
  return (await readSubscriptions(env, space, offsets)).map((stored, at) => {
    const isFound = stored && [endpoints[at], renewedAs].includes(stored.endpoint);
    return { hash: hashes[at], indexed: offsets[at], stored: isFound ? stored : undefined };
  });
}

/** A repeat gets the same ID, and so the same opt-out, even after an erasure. Nobody can work it out without `auth`. */
function newId({ secret }: SpaceInfo, { endpoint, auth }: BrowserSubscription): string {
  return createHmac("sha256", secret).update(`device ${endpoint} `).update(auth).digest("hex").slice(0, 32);
}

const isAccepted = (row: Row) => !row.refusal;
const offsetsOf = (devices: { offset: number }[]) => Float64Array.from(devices, ({ offset }) => offset);

/** Gives each row the device that has its endpoint, or the one whose subscription it renews. */
async function findDevices(env: Env, space: SpaceInfo, subscribers: Subscriber[], caller: Caller): Promise<Row[]> {
  const endpoints = subscribers.map(({ subscription }) => subscription.endpoint);
  const rows = (await findSubscriptions(env, space, endpoints)).map((found, at): Row => {
    const row: Row = { ...subscribers[at], ...found, offset: found.stored ? found.indexed : NONE };
    if (caller === "page" && row.stored && !isOwn(row.subscription, row.stored))
      row.refusal = new Problem(403, NOT_OWN);
    return row;
  });
  for (const row of rows) {
    if (!row.replaces || row.stored) continue;
    // A renewal that was cut short has stored the new subscription, and only the old endpoint leads to it.
    const { replaces, subscription } = row;
    const [{ indexed, stored }] = await findSubscriptions(env, space, [replaces.endpoint], subscription.endpoint);
    if (!stored) continue;
    const proof = stored.endpoint === replaces.endpoint ? replaces : subscription;
    if (caller !== "page" || isOwn(proof, stored)) Object.assign(row, { offset: indexed, stored });
  }
  const named = rows.filter((row) => row.id !== undefined && row.offset !== NONE);
  const ids = named.map(({ id }) => id);
  const { offsets } = await lookupIds(env, space, ids);
  for (const row of named.filter(({ offset }, at) => offset !== offsets[at])) {
    row.refusal = new Problem(
      409,
      "This endpoint belongs to another device. Leave out the id, or unsubscribe it first.",
    );
  }
  return rows;
}

/** Gives the other rows the device that they name, or a new one. */
async function addDevices(env: Env, space: SpaceInfo, rows: Row[], caller: Caller): Promise<void> {
  const unnamed = 'A space whose idFormat is "offset" cannot make up an ID. Subscribe with a token, and give an id.';
  for (const row of rows)
    if (space.idFormat === "offset" && row.id === undefined) row.refusal = new Problem(400, unnamed);
  const fresh = rows.filter(isAccepted);
  if (fresh.length === 0) return;
  const ids = fresh.map(({ id, subscription }) => id ?? newId(space, subscription));
  const { offsets, errors } = await resolveIds(env, space, ids);
  const hint = caller === "import" ? " If the IDs are only the rows' numbers, pass ignoreIds=true." : "";
  for (const { index, reason } of errors)
    fresh[index].refusal = new Problem(400, `The ID is refused: it is ${reason}.${hint}`);
  const stored = await readSubscriptions(env, space, [...offsets]);
  const taken = new Set<number>();
  for (const [at, row] of fresh.entries()) {
    Object.assign(row, { offset: offsets[at], stored: stored[at] });
    const hasOther = taken.has(row.offset) || (row.stored && row.stored.endpoint !== row.subscription.endpoint);
    if (hasOther && row.id === undefined) row.refusal ??= new Problem(409, "This subscription has been renewed since.");
    if (hasOther && caller === "import") {
      row.refusal ??= new Problem(
        409,
        "This ID has another subscription. Give each browser an ID of its own, or none.",
      );
    }
    taken.add(row.offset);
  }
}

/** The subscription and its entry in the index go last, so a repeat that finds them knows that the rest was done. */
async function store(env: Env, space: SpaceInfo, rows: Row[]): Promise<void> {
  const devices = rows.map((row) => {
    const subscription = { ...row.subscription, publisher: row.publisher ?? row.stored?.publisher ?? "" };
    return { row, offset: row.offset, subscription };
  });
  const renewed = rows.filter(({ stored, subscription }) => stored?.endpoint !== subscription.endpoint);
  const moved = devices.filter(
    ({ row, subscription }) => row.stored?.publisher && row.stored.publisher !== subscription.publisher,
  );
  const removal = (bitmap: string, own: Row[]) => ({ bitmaps: [bitmap], offsets: offsetsOf(own), remove: true });
  await changeBitmaps(env, space, [
    removal(SUPPRESSED, renewed),
    ...moved.map(({ row }) => removal(subscribedBitmap(row.stored?.publisher as string), [row])),
  ]);
  await markSubscribed(env, space, devices);
  await setTimeZones(env, space, rows);
  const changed = devices.filter(({ row: { stored }, subscription }) => !stored || !isSame(stored, subscription));
  await writeSubscriptions(
    env,
    space,
    changed.map(({ offset, subscription }) => ({ offset, subscription })),
  );

  const unindexed = rows.filter(({ indexed, offset }) => indexed !== offset);
  const changes = unindexed.map(({ hash, indexed, offset }) => ({ hash, expected: indexed, offset }));
  const replaced = renewed.flatMap(({ stored, offset }) =>
    stored ? { hash: hashEndpoint(space, stored.endpoint), expected: offset, offset: NONE } : [],
  );
  const isIndexed = await indexEndpoints(env, space, changes);
  await indexEndpoints(env, space, replaced);
  // Another request has given the same endpoint to another device meanwhile, and the browser must not be sent to twice.
  const lost = unindexed.filter((_, at) => !isIndexed[at]);
  for (const row of lost) row.refusal = new Problem(409, "This endpoint has just been given to another device.");
  if (lost.length > 0) await removeSubscriptions(env, space, offsetsOf(lost));
}

function isSame(a: Subscription, b: Subscription): boolean {
  return a.endpoint === b.endpoint && a.publisher === b.publisher && isOwn(a, b) && timingSafeEqual(a.p256dh, b.p256dh);
}

/** A space that has no room for the property still takes the subscriptions. */
async function setTimeZones(env: Env, space: SpaceInfo, rows: Row[]): Promise<void> {
  const values = [...new Set(rows.flatMap(({ timeZone }) => timeZone ?? []))];
  if (values.length === 0) return;
  const indexes = rows.map(({ timeZone }) => 1 + values.indexOf(timeZone as string));
  await writeProperties(env, space, offsetsOf(rows), [{ name: "timeZone", values, indexes }], { lenient: true });
}

/** Stores subscriptions whose endpoints all differ. Gives each one's offset, or why it was refused. */
export async function subscribe(
  env: Env,
  space: SpaceInfo,
  settings: PushSettings,
  subscribers: Subscriber[],
  caller: Caller,
): Promise<(number | Problem)[]> {
  const rows = await findDevices(env, space, subscribers, caller);
  for (const row of rows) {
    const origin = originOf(row.subscription.endpoint);
    if (isPushService(settings, origin)) continue;
    row.refusal = new Problem(400, `${origin} is not a known push service. The admin can add it to endpointOrigins.`);
  }
  const withoutDevice = rows.filter((row) => isAccepted(row) && row.offset === NONE);
  await addDevices(env, space, withoutDevice, caller);
  await store(env, space, rows.filter(isAccepted));
  return rows.map(({ offset, refusal }) => refusal ?? offset);
}
