// Which of the eligible are picked, and for which publisher.
import { Roaring } from "../../../structures/roaring/roaring.ts";
import { sample, splitSample } from "../../../structures/roaring/sampling.ts";
import type { DeviceCounts } from "./device-counts.ts";

/** After this many groups of equally preferred people, the remainder is picked without preference. */
const MAX_TIERS = 8;
/** Demand outranks any count of sends. */
const DEMAND_RANK = 2 ** 32;

type Chunk = [row: number, people: Roaring];

/** Candidates in one row of a Range. They are counted first, and read only if the sample takes some of them. */
interface Pool {
  size: number;
  sample(count: number): Roaring;
}

/** A uniform random sample of up to `quota` of all the pools' candidates. */
export function pickEvenly(pools: readonly Pool[], quota: number): Roaring {
  const counts = splitSample(
    pools.map(({ size }) => size),
    quota,
  );
  return Roaring.union(pools.flatMap((pool, at) => (counts[at] > 0 ? pool.sample(counts[at]) : [])));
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

/**
 * Up to `quota` candidates by preference, and at random among equals, under the publisher that each earns for, or under
 * null for none. It changes the candidates' bitmaps.
 */
export function pickByPreference(candidates: readonly Chunk[], quota: number, preferences: Preferences) {
  const shares = new Map<string | null, Roaring>();
  const left = new Map(candidates);
  const offers = preferences.publishers.map((publisher) => ({ ...publisher }));
  let wanted = quota;

  /** Moves up to `limit` of a publisher's subscribers from the chunks to its share, and says how many. */
  const give = (chunks: Chunk[], limit: number, publisher?: Preferences["publishers"][number]) => {
    if (limit === 0 || wanted === 0) return 0;
    const pools = chunks.map(([row, people]): Pool => {
      const subscribers = people.size > 0 ? publisher?.subscribers(row) : undefined;
      return {
        size: subscribers?.andSize(people) ?? people.size,
        sample: (count) => {
          const taken = sample(subscribers?.and(people) ?? people, count);
          people.andNot(taken);
          left.get(row)?.andNot(taken);
          return taken;
        },
      };
    });
    const given = pickEvenly(pools, Math.min(wanted, limit));
    const name = publisher?.name ?? null;
    if (given.size > 0) shares.set(name, (shares.get(name) ?? new Roaring()).or(given).compact());
    wanted -= given.size;
    return given.size;
  };

  for (let tier = 1; tier <= MAX_TIERS && wanted > 0; tier++) {
    const chunks = tier < MAX_TIERS ? bestTier([...left], preferences) : [...left];
    const mayHaveMore = offers.filter((offer) => {
      offer.sends -= give(chunks, offer.sends, offer);
      return offer.sends === 0;
    });
    for (const publisher of [...mayHaveMore, undefined]) give(chunks, wanted, publisher);
  }
  return shares;
}
