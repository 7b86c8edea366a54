// Which of the eligible are picked, and for which publisher.
import { Roaring } from "../../structures/roaring.ts";
import { sliceByRank } from "./bitmap-tools.ts";
import type { DeviceCounts } from "./device-counts.ts";

/** After this many groups of equally preferred people, the remainder is picked without preference. */
const MAX_TIERS = 8;
/** Demand outranks any count of sends. */
const DEMAND_RANK = 2 ** 32;

/** Candidates in one row of a Range. They are built only if the pick gets that far. */
interface Pool {
  row: number;
  size: number;
  people(): Roaring;
}

type Chunk = [row: number, people: Roaring];

/** The candidates in offset order, from the one that is `start` of the way through them round to the one before. */
function* rotated(pools: readonly Pool[], start: number): Generator<Chunk> {
  const filled = pools.filter(({ size }) => size > 0);
  if (filled.length === 0) return;
  let rank = Math.floor(start * filled.reduce((sum, { size }) => sum + size, 0));
  let first = 0;
  for (; rank >= filled[first].size; first++) rank -= filled[first].size;
  const people = filled[first].people();
  yield [filled[first].row, sliceByRank(people, rank)];
  for (const pool of [...filled.slice(first + 1), ...filled.slice(0, first)]) yield [pool.row, pool.people()];
  yield [filled[first].row, sliceByRank(people, 0, rank)];
}

/** Up to `quota` candidates. With `start` uniform in [0, 1), each has the same chance. */
export function pickEvenly(pools: readonly Pool[], quota: number, start: number): Roaring {
  const picked = new Roaring();
  let wanted = quota;
  for (const [, people] of rotated(pools, start)) {
    const taken = sliceByRank(people, 0, wanted);
    picked.or(taken);
    wanted -= taken.size;
    if (wanted === 0) break;
  }
  return picked;
}

interface Preferences {
  sendsToday(row: number): DeviceCounts;
  /** For each device, how many of the campaigns that are short of people want it. */
  demand(row: number): DeviceCounts;
  /** The neediest first. Each is offered `sends` before any gets more. */
  publishers: { name: string; sends: number; subscribers(row: number): Roaring }[];
}

/** The best of the candidates that are left: those wanted by the fewest, and among them the least messaged today. */
function bestTier(left: readonly Chunk[], { sendsToday, demand }: Preferences): Chunk[] {
  const ranked = left.flatMap(([row, people]) => {
    if (people.size === 0) return [];
    const spare = demand(row).fewest(people);
    const { count, devices } = sendsToday(row).fewest(spare.devices);
    return { row, devices, rank: spare.count * DEMAND_RANK + count };
  });
  const best = Math.min(...ranked.map(({ rank }) => rank));
  return ranked.filter(({ rank }) => rank === best).map(({ row, devices }) => [row, devices]);
}

/** Up to `quota` candidates by preference, under the publisher that each earns for, or under null for none. */
export function pickByPreference(pools: readonly Pool[], quota: number, start: number, preferences: Preferences) {
  const shares = new Map<string | null, Roaring>();
  const left = new Map(pools.filter(({ size }) => size > 0).map((pool) => [pool.row, pool.people()]));
  const offers = preferences.publishers.map((publisher) => ({ ...publisher }));
  let wanted = quota;

  /** Moves up to `limit` of a publisher's subscribers from the chunks to its share, and says how many. */
  const give = (chunks: Chunk[], limit: number, publisher?: Preferences["publishers"][number]) => {
    let given = 0;
    for (const [row, people] of chunks) {
      if (given === limit || wanted === 0) break;
      if (people.size === 0) continue;
      const subscribers = publisher?.subscribers(row);
      if (subscribers?.andSize(people) === 0) continue;
      const taken = sliceByRank(subscribers?.and(people) ?? people, 0, Math.min(wanted, limit - given)).compact();
      people.andNot(taken);
      left.get(row)?.andNot(taken);
      const name = publisher?.name ?? null;
      shares.set(name, (shares.get(name) ?? new Roaring()).or(taken).compact());
      given += taken.size;
      wanted -= taken.size;
    }
    return given;
  };

  for (let tier = 1; tier <= MAX_TIERS && wanted > 0; tier++) {
    const best = tier < MAX_TIERS ? bestTier([...left], preferences) : [...left];
    const tierPools = best.map(([row, people]) => ({ row, size: people.size, people: () => people.clone() }));
    const chunks = [...rotated(tierPools, start)];
    const mayHaveMore = offers.filter((offer) => {
      offer.sends -= give(chunks, offer.sends, offer);
      return offer.sends === 0;
    });
    for (const publisher of [...mayHaveMore, undefined]) give(chunks, wanted, publisher);
  }
  return shares;
}
