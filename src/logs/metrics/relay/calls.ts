import { crc32 } from "node:zlib";
import { Problem } from "../../../platform/http/problem.ts";
import { logFailure } from "../../../platform/log.ts";
import { callObject } from "../../../platform/objects/call.ts";
import { withTimeout } from "../../../platform/objects/timeout.ts";
import type { Receipt } from "../../../platform/storage/journal.ts";
import { type Addressed, packSacks } from "./parcels.ts";

/** Every read asks each of them, so they are few. They hold data, so a later release may add names but not drop one. */
const RELAYS = ["0", "1", "2", "3"];

const relayOf = (source: string) => RELAYS[crc32(source) % RELAYS.length];

/** Leaves a chunk's deltas with the source's Relay, and says whether that has certainly stored them. */
export function relay(env: Env, source: string, shares: Addressed[], receipt: Required<Receipt>): Promise<boolean> {
  const sacks = packSacks(shares);
  return callObject(env.RELAY, relayOf(source), (stub) => stub.hold(sacks, receipt)).catch((error) => {
    logFailure("deltas_not_relayed", error, { source });
    return false;
  });
}

/** Has the source's Relay hand over all that it holds, if it can be reached. */
export async function emptyRelay(env: Env, source: string): Promise<void> {
  await callObject(env.RELAY, relayOf(source), (stub) => stub.deliver()).catch((error) => {
    logFailure("relay_not_reached", error, { source });
  });
}

/** Has the Relays hand over what waits for `domains`, or for all. Returns a test of whether a Domain may still lack some. */
export const catchUp = (env: Env, domains?: string[], waitMs?: number) => askRelays(env, RELAYS, domains, waitMs);

/** `catchUp` for the cron trigger, which must not be a Relay's first caller. */
export function catchUpMade(env: Env, isMade: (name: string) => boolean) {
  const made = RELAYS.filter((name) => isMade(`relay/${name}`));
  return askRelays(env, made);
}

async function askRelays(
  env: Env,
  relays: string[],
  domains?: string[],
  waitMs?: number,
): Promise<(domain: string) => boolean> {
  const asking = Promise.all(relays.map((name) => callObject(env.RELAY, name, (stub) => stub.deliver(domains))));
  try {
    const behind = new Set((await (waitMs ? withTimeout(waitMs, asking) : asking)).flat());
    return (domain) => behind.has(domain);
  } catch (error) {
    logFailure("relay_not_reached", error);
    return () => true;
  }
}

export const unreachable = (domain: string) => new Problem(503, `${domain} cannot be reached just now. Try again.`);

/** `catchUp` for one domain, which must succeed. */
export async function catchUpOrFail(env: Env, domain: string): Promise<void> {
  if ((await catchUp(env, [domain]))(domain)) throw unreachable(domain);
}

export async function discardRelayed(env: Env, domain: string): Promise<void> {
  await Promise.all(RELAYS.map((name) => callObject(env.RELAY, name, (stub) => stub.discard(domain))));
}
