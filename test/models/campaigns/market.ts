// A made-up push platform, from a seed: its devices, publishers and campaigns, and the most that they could spend.
import { zipf } from "../../harness/random.ts";

export const POLICY = {
  restSeconds: 3 * 3600,
  caps: [{ sends: 3, windowSeconds: 86_400 }],
  quietHours: { from: "22:00", to: "08:00" },
};
const SENDS_A_DAY = 3;
/** Each device has one value of each trait. A segment is one combination of them. */
export const TRAITS = { region: 8, platform: 2, interest: 10 };
const SEGMENTS = Object.values(TRAITS).reduce((all, values) => all * values);
/** What the campaigns with ordinary budgets want together, as a share of all the sends that the policy allows. */
const ORDINARY_DEMAND = 0.55;
const MEAN_PRICE = 1000;

export function traitsOf(segment: number) {
  return { region: segment % 8, platform: (segment >> 3) % 2, interest: segment >> 4 };
}

export function makeMarket(sizes: { devices: number; publishers: number; campaigns: number }, random: () => number) {
  const between = (low: number, high: number) => low + random() * (high - low);
  const segmentOf = Uint8Array.from({ length: sizes.devices }, () => random() * SEGMENTS);

  const site = zipf(sizes.publishers, 0.8, random);
  const subscribers = Array.from({ length: sizes.publishers }, (): number[] => []);
  for (let device = 0; device < sizes.devices; device++) {
    for (const each of new Set(random() < 0.2 ? [site(), site()] : [site()])) subscribers[each].push(device);
  }
  // A site expects somewhat less than the price of one send a day to each of its subscribers.
  const publishers = subscribers.map((devices, n) => {
    return { name: `site${n}`, devices, dailyCapacity: Math.round(devices.length * MEAN_PRICE * between(0.5, 1.1)) };
  });

  const campaigns = Array.from({ length: sizes.campaigns }, (_, n) => {
    const isOversized = n % 5 === 4;
    const breadth = isOversized ? between(0.2, 0.5) : between(0.4, 1);
    const some = (values: number) => {
      const all = Array.from({ length: values }, (_, value) => value);
      const chosen = all.filter(() => random() < breadth);
      return chosen.length > 0 ? chosen : [Math.floor(random() * values)];
    };
    const targets = Object.entries(TRAITS).map(([trait, values]) => ({ trait, values: some(values) }));
    const segments = Array.from({ length: SEGMENTS }, (_, segment) => segment).filter((segment) =>
      targets.every(({ trait, values }) => values.includes(traitsOf(segment)[trait])),
    );
    const perSend = Math.round(MEAN_PRICE * between(0.7, 1.3));
    const clickRate = n % 7 === 3 ? between(0.03, 0.1) : 0;
    return {
      name: `campaign${n}`,
      isOversized,
      segments: new Set(segments),
      audience: { and: targets.map(({ trait, values }) => ({ or: values.map((value) => ({ set: trait + value })) })) },
      pricing: clickRate ? { per: "click", amount: Math.round(perSend / clickRate) } : { per: "send", amount: perSend },
      clickRate,
      perSend,
      weight: segments.length * between(0.3, 1.7),
      dailyBudget: 0,
    };
  });
  const totalWeight = campaigns.reduce((sum, { weight, isOversized }) => sum + (isOversized ? 0 : weight), 0);
  for (const campaign of campaigns) {
    const share = campaign.isOversized
      ? (between(10, 100) * campaign.segments.size) / SEGMENTS
      : (ORDINARY_DEMAND * campaign.weight) / totalWeight;
    campaign.dailyBudget = Math.round(share * sizes.devices * SENDS_A_DAY * campaign.perSend);
  }
  return { segmentOf, publishers, campaigns };
}

/**
 * The most that any schedule could spend, with hindsight and no fairness: a maximum flow from the budgets to the
 * segments' sends, in which the best-paying campaign goes first.
 */
export function mostSpendable({ segmentOf, campaigns }, isReachable: (device: number) => boolean): number {
  const room = new Float64Array(SEGMENTS);
  for (const [device, segment] of segmentOf.entries()) if (isReachable(device)) room[segment] += SENDS_A_DAY;
  const sends = campaigns.map(() => new Float64Array(SEGMENTS));

  /** Finds room for up to `wanted` sends of a campaign, if need be by moving other campaigns' sends elsewhere. */
  function place(campaign: number, wanted: number, visited: Set<number>): number {
    visited.add(campaign);
    const { segments } = campaigns[campaign];
    for (const segment of segments) {
      const placed = Math.min(wanted, room[segment]);
      if (placed === 0) continue;
      room[segment] -= placed;
      sends[campaign][segment] += placed;
      return placed;
    }
    for (const segment of segments) {
      for (const [other, own] of sends.entries()) {
        const moved = own[segment] > 0 && !visited.has(other) && place(other, Math.min(wanted, own[segment]), visited);
        if (!moved) continue;
        own[segment] -= moved;
        sends[campaign][segment] += moved;
        return moved;
      }
    }
    return 0;
  }

  let total = 0;
  for (const [n, { dailyBudget, perSend }] of [...campaigns.entries()].sort((a, b) => b[1].perSend - a[1].perSend)) {
    for (let wanted = Math.floor(dailyBudget / perSend), placed = 1; wanted > 0 && placed > 0; wanted -= placed) {
      placed = place(n, wanted, new Set());
      total += placed * perSend;
    }
  }
  return total;
}
