// Reading a space's opt-outs from its shards, which also hold those that have no offset.
import type { SpaceInfo } from "../directory.ts";
import { callEveryShard, callShard } from "../shard/calls.ts";
import { entriesWhere, indexesWhere, isOptedOut, keysOf, NONE, numberOf } from "../shard/entry.ts";
import { INHERITED, switchInherited } from "../shard/inherited.ts";

/** Each list of keys is sorted. */
export interface OptOutPage {
  /** The opt-outs that were hashed under this space's secret. */
  own: Uint32Array;
  /** Those of `own` that have no offset. */
  unassigned: Uint32Array;
  inherited: { secret: string; keys: Uint32Array }[];
  /** The first word of the keys that come next, if any do. */
  next: number | undefined;
}

export async function readOptOuts(env: Env, space: SpaceInfo, shard: number, from: number): Promise<OptOutPage> {
  const { entries, next, secrets } = await callShard(env, space, shard, (stub) => stub.optedOut(from));
  const keysWhere = (test: (number: number) => boolean) =>
    keysOf(entriesWhere(entries, (at) => test(numberOf(entries, at))));
  return {
    own: keysWhere((number) => number < INHERITED),
    unassigned: keysWhere((number) => number === NONE),
    inherited: secrets.map((secret, index) => ({ secret, keys: keysWhere((number) => number === INHERITED + index) })),
    next,
  };
}

export async function* optOutPages(env: Env, space: SpaceInfo, shard: number): AsyncGenerator<OptOutPage, void> {
  for (let from: number | undefined = 0; from !== undefined; ) {
    const page: OptOutPage = await readOptOuts(env, space, shard, from);
    yield page;
    from = page.next;
  }
}

/** The indexes of the keys that are opted out. A fingerprint does not tell its shard, so all are asked. */
export async function findOptedOut(env: Env, space: SpaceInfo, keys: Uint32Array): Promise<Set<number>> {
  const byShard = await callEveryShard(env, space, async (stub) => {
    const entries = await stub.entries(keys);
    return indexesWhere(entries, (at) => isOptedOut(entries, at));
  });
  return new Set(byShard.flat());
}

/** A page's opt-outs that are only a hash. Every shard has the inherited ones, so only shard 0 reports them. */
export const hashedIn = (space: SpaceInfo, shard: number, { unassigned, inherited }: OptOutPage) => [
  { secret: space.secret, keys: unassigned },
  ...(shard === 0 ? inherited : []).map(({ secret, keys }) => ({ secret, keys: switchInherited(keys.slice()) })),
];
