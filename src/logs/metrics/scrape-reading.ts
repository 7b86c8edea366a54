import type { Histogram } from "../../structures/sketches/histogram.ts";
import type { Bounded } from "../../structures/sketches/space-saving.ts";
import { ADDRESS_DIMENSIONS, isBytesSketch } from "./dimensions.ts";
import type { DomainStore } from "./domain-store.ts";
import { earnedKeys } from "./scraped-keys.ts";

/** Prometheus's usual bounds, in seconds. Each has at most two significant digits, so its count is exact. */
export const DURATION_BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];
const GAUGE_WINDOW_SECONDS = 300;

export interface Buckets {
  /** For each of DURATION_BOUNDS. */
  counts: number[];
  count: number;
  sumSeconds: number;
}

/** What a Domain tells a scrape. */
export interface ScrapeReading {
  requests: { labelSet: number; requests: number }[];
  bytes: number;
  requestBytes: number;
  sampled: number;
  duration: Buckets;
  upstreamDuration: Buckets;
  lastSecond: number;
  uniqueClients: number;
  top: { dimension: string; keys: Bounded[] }[];
  journalEntries: number;
  storedBytes: number;
  snapshotMs: number | undefined;
  changedMs: number | undefined;
}

function bucketsOf(histogram: Histogram): Buckets {
  const counts = histogram.countsUpTo(DURATION_BOUNDS.map((seconds) => Math.round(seconds * 1e6)));
  return { counts, count: histogram.count, sumSeconds: histogram.sum / 1e6 };
}

export function readForScrape(store: DomainStore, nowMs: number, withAddresses: boolean): ScrapeReading {
  const journalEntries = store.journal.depth().entries;
  const history = store.history();
  const second = Math.floor(nowMs / 1000);
  const { runs } = history.plan({ from: second - GAUGE_WINDOW_SECONDS, to: second + 1 });
  const wanted = (name: string) => !isBytesSketch(name) && (withAddresses || !ADDRESS_DIMENSIONS.includes(name));

  const held = store.mark("scrapedKeys") ?? "[]";
  const holders = new Map<string, string[]>(JSON.parse(held));
  const top = Array.from(history.topLists(runs, wanted).sketches, ([dimension, sketch]) => ({
    dimension,
    keys: earnedKeys(sketch, holders.get(dimension) ?? []),
  }));
  const holding = JSON.stringify(
    top.map(({ dimension, keys }) => [dimension, keys.map(({ key }) => key).sort()]).sort(),
  );
  if (holding !== held) store.setMark("scrapedKeys", holding);

  const { byLabelSet, bytes, requestBytes, sampled, lastSecond, duration, upstreamDuration } = store.counters();
  return {
    requests: Array.from(byLabelSet, ([labelSet, requests]) => ({ labelSet, requests })),
    bytes,
    requestBytes,
    sampled,
    duration: bucketsOf(duration),
    upstreamDuration: bucketsOf(upstreamDuration),
    lastSecond,
    uniqueClients: history.totals(runs).clients.count(),
    top,
    journalEntries,
    storedBytes: store.storedBytes,
    snapshotMs: store.mark("snapshotMs"),
    changedMs: store.mark("changedMs"),
  };
}
