import { crc32 } from "node:zlib";
import { SCRAPED_KEYS, SCRAPED_TOP_LISTS } from "../../platform/limits/metrics.ts";
import type { TopLists } from "./buckets/top-lists.ts";

/** The share of a dimension that a key must be sure to have before it gets a series. */
const EARNING_SHARE = 0.01;
/** A key that has a series counts this many times over, against that share and against challengers. */
const HOLDER_ADVANTAGE = 2;

/** A key that has a series. `error` is how many more requests than `lower` it may have had. */
type ScrapedKey = [dimension: string, key: string, lower: number, error: number];

/** A scrape holds every domain's keys at once, so they are one text, which takes a fraction of the memory. */
export const readKeys = (packed: string): ScrapedKey[] => JSON.parse(packed);

/**
 * Hashes of the keys that each domain had in its last scrape, least recently scraped first. A scrape writes nothing,
 * so they live in the isolate, which outlasts an idle object. Losing them only ends some series early.
 */
const holders = new Map<string, number[]>();

const hashOf = (dimension: string, key: string) => crc32(`${dimension} ${key}`) | 0;

/** The keys worth a series, for `readKeys`. Prometheus keeps departed series in memory, so they should come and go rarely. */
export function earnedKeys(domain: string, { sketches }: TopLists): string {
  const held = holders.get(domain) ?? [];
  const holding: number[] = [];
  const earned: ScrapedKey[] = [];
  for (const [dimension, sketch] of sketches) {
    const needed = sketch.total * EARNING_SHARE;
    const candidates = sketch.top(HOLDER_ADVANTAGE * SCRAPED_KEYS, needed / HOLDER_ADVANTAGE).map((item) => {
      const hash = hashOf(dimension, item.key);
      return { item, hash, standing: item.lower * (held.includes(hash) ? HOLDER_ADVANTAGE : 1) };
    });
    const winners = candidates.filter(({ standing }) => standing >= needed).sort((a, b) => b.standing - a.standing);
    for (const { item, hash } of winners.slice(0, SCRAPED_KEYS)) {
      holding.push(hash);
      earned.push([dimension, item.key, item.lower, item.upper - item.lower]);
    }
  }
  holders.delete(domain);
  if (holding.length > 0) holders.set(domain, holding);
  if (holders.size > 2 * SCRAPED_TOP_LISTS) holders.delete(holders.keys().next().value as string);
  return JSON.stringify(earned);
}
