// Chooses which of the eligible are picked, and which publisher each earns for.
import { Roaring } from "../../../structures/roaring/roaring.ts";
import { sample, splitSample } from "../../../structures/roaring/sampling.ts";
import { DeviceCounts } from "./device-counts.ts";

/** A tier is a group of equally preferred devices. The last one is everyone who is left, which bounds the work. */
const MAX_TIERS = 8;
/** One more campaign that wants a device counts for more than any number of sends to it. */
const DEMAND_RANK = 2 ** 32;
/** A device whose send failed has no rest and no sends today, so it would be picked first again and again. It ranks last. */
const FAILING_RANK = 2 ** 48;

type Row = [row: number, devices: Roaring];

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
  failing(row: number): Roaring;
  sendsToday(row: number): DeviceCounts;
  /** For each device, how many of the campaigns that are short of devices want it. */
  demand(row: number): DeviceCounts;
  /** The furthest from its target first. Each is offered `sends` before any gets more. */
  publishers: { name: string; sends: number; subscribers(row: number): Roaring }[];
}

/** The best of the candidates that are left: those that are not failing, then the least wanted, then the least messaged today. */
function bestTier(left: readonly Row[], { failing, sendsToday, demand }: Preferences): Row[] {
  const ranked = left.flatMap(([row, devices]) => {
    if (devices.size === 0) return [];
    const working = new DeviceCounts([failing(row)]).fewest(devices);
    const leastWanted = demand(row).fewest(working.devices);
    const leastSent = sendsToday(row).fewest(leastWanted.devices);
    const rank = working.count * FAILING_RANK + leastWanted.count * DEMAND_RANK + leastSent.count;
    return { row, devices: leastSent.devices, rank };
  });
  const best = Math.min(...ranked.map(({ rank }) => rank));
  return ranked.filter(({ rank }) => rank === best).map(({ row, devices }) => [row, devices]);
}

/**
 * Picks up to `quota` candidates by preference, and at random among equals. They are returned by the publisher that
 * each earns for, or under null for none. It changes the candidates' bitmaps.
 */
export function pickByPreference(candidates: readonly Row[], quota: number, preferences: Preferences) {
  const shares = new Map<string | null, Roaring>();
  const left = new Map(candidates);
  const offers = preferences.publishers.map((publisher) => ({ ...publisher }));
  let wanted = quota;

  /** Moves up to `limit` of a publisher's subscribers from the rows to its share, and says how many. */
  const give = (rows: Row[], limit: number, publisher?: Preferences["publishers"][number]) => {
    if (limit === 0 || wanted === 0) return 0;
    const pools = rows.map(([row, devices]): Pool => {
      const subscribers = devices.size > 0 ? publisher?.subscribers(row) : undefined;
      return {
        size: subscribers?.andSize(devices) ?? devices.size,
        sample: (count) => {
          const taken = sample(subscribers?.and(devices) ?? devices, count);
          devices.andNot(taken);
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
    const rows = tier < MAX_TIERS ? bestTier([...left], preferences) : [...left];
    // Each publisher gets its offer, then those that filled theirs get more, and then come devices with no publisher.
    const mayHaveMore = offers.filter((offer) => {
      offer.sends -= give(rows, offer.sends, offer);
      return offer.sends === 0;
    });
    for (const publisher of [...mayHaveMore, undefined]) give(rows, wanted, publisher);
  }
  return shares;
}
