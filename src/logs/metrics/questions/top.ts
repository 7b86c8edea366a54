// Top lists. Sketches answer where they can, since their bounds are hard and they are quickest. Rows answer the rest.

import { isProblem } from "../../../platform/http/problem.ts";
import { addEstimate, intervalOf, noEstimate, valueOfEstimate } from "../../../structures/sketches/estimate.ts";
import { Histogram } from "../../../structures/sketches/histogram.ts";
import type { Bounded } from "../../../structures/sketches/space-saving.ts";
import { VarintReader } from "../../../structures/varint.ts";
import { cleanAddress } from "../../parse/records/clean.ts";
import { TopLists } from "../buckets/top-lists.ts";
import { BYTES_DIMENSIONS, bytesSketch, DERIVED_DIMENSIONS } from "../dimensions.ts";
import { coverageOf, type Top } from "../replies.ts";
import { sumOf } from "../rows/blocks.ts";
import { type Answers, ask, type Subject } from "./asking.ts";
import { durationsOf, summarize } from "./figures.ts";
import { exactKeyOf } from "./filter.ts";
import type { Measure, Ranking } from "./plans.ts";

export interface TopQuery {
  dimension: string;
  by: Measure;
  limit: number;
}

const LABEL_COUNTS = new Map([
  ["status", "statuses"],
  ["method", "methods"],
  ["cache", "caches"],
] as const);

const withCount = (item: Bounded) => ({ ...item, count: item.lower });
const byCount = (a: Top["items"][number], b: Top["items"][number]) => b.count - a.count || (a.key < b.key ? -1 : 1);

async function readSketches(env: Env, subject: Subject, dimension: string, sketches: string[]) {
  const { parts, plan } = await ask(env, { ...subject, filter: [] }, { kind: "sketches", sketches }, [dimension]);
  const lists = parts.reduce((merged, { topLists }) => merged.merge(topLists), new TopLists()).sketches;
  const [sketch, second] = sketches.map((name) => lists.get(name));
  const estimated = parts.some(({ isScaled }) => isScaled);
  return { sketch, second, common: { maxError: sketch?.unlisted ?? 0, estimated, ...coverageOf(plan.covered) } };
}

async function fromSketch(env: Env, subject: Subject, { dimension, by, limit }: TopQuery): Promise<Top> {
  const { sketch, common } = await readSketches(env, subject, dimension, [
    by === "bytes" ? bytesSketch(dimension) : dimension,
  ]);
  return { total: sketch?.total ?? 0, items: sketch?.top(limit).map(withCount) ?? [], ...common };
}

/** What one address fetched, from the sketch of pairs. Both sketches give a lower bound on its requests. */
async function pathsOfAddress(env: Env, subject: Subject, ip: string, limit: number): Promise<Top> {
  const { sketch, second, common } = await readSketches(env, subject, "path", ["ip_path", "ip"]);
  const pairs = (sketch?.top() ?? []).filter(({ key }) => key.startsWith(`${ip} `));
  const total = Math.max(
    sumOf(pairs.map(({ lower }) => lower)),
    second?.top().find(({ key }) => key === ip)?.lower ?? 0,
  );
  const items = pairs.slice(0, limit).map((pair) => withCount({ ...pair, key: pair.key.slice(ip.length + 1) }));
  return { total, items, ...common };
}

/** One dimension's keys over all the partitions, heaviest first. A key that one does not list may have its `unlisted` there. */
export function mergeRankings({ parts, unseen }: Answers, dimension: string) {
  const rankings = parts.flatMap((part): Ranking | [] => part.rankings?.get(dimension) ?? []);
  const unlisted = sumOf(rankings.map((ranking) => ranking.unlisted));
  const byKey = Map.groupBy(
    rankings.flatMap((ranking) => ranking.items.map((item) => ({ ...item, unlisted: ranking.unlisted }))),
    ({ key }) => key,
  );
  const items = Array.from(byKey, ([key, its]) => {
    const estimate = its.reduce((sum, item) => addEstimate(sum, item.estimate), noEstimate());
    const { lower, upper } = intervalOf(estimate, unseen);
    const missed = unlisted + sumOf(its.map((item) => item.missed - item.unlisted));
    return { key, lower, upper: upper + Math.ceil(missed), count: valueOfEstimate(estimate) };
  });
  const total = sumOf(rankings.map((ranking) => valueOfEstimate(ranking.total)));
  return { items: items.sort(byCount), total, unlisted };
}

async function fromRows(env: Env, subject: Subject, { dimension, by, limit }: TopQuery): Promise<Top> {
  const answers = await ask(env, subject, { kind: "ranking", dimensions: [dimension], by }, [dimension]);
  const { total, unlisted, ...ranking } = mergeRankings(answers, dimension);
  const items = ranking.items.slice(0, limit);
  const ofAbsent = unlisted + intervalOf(noEstimate(), answers.unseen).upper;
  const maxError = Math.ceil(Math.max(ofAbsent, ...items.map(({ lower, upper }) => upper - lower)));
  const common = { estimated: answers.unseen > 0, ...coverageOf(answers.plan.covered) };
  if (by !== "duration") return { total, items, maxError, ...common };

  const { parts } = await ask(env, subject, { kind: "durations", dimension, keys: items.map(({ key }) => key) });
  const readers = parts.map(({ durations = new Uint8Array() }) => new VarintReader(durations));
  const timed = items.map(({ key, lower, upper, count }) => {
    const histogram = new Histogram();
    for (const reader of readers) histogram.read(reader);
    return { key, lower: lower / 1e6, upper: upper / 1e6, count: count / 1e6, duration: durationsOf(histogram) };
  });
  return { total: total / 1e6, items: timed, maxError: maxError / 1e6, ...common };
}

/** The address, if the query is 0.2.0's "what did this address fetch". */
function soleAddress({ filter }: Subject, { dimension, by }: TopQuery): string | undefined {
  const [term] = filter;
  const isAlone = filter.length === 1 && term.dimension === "ip" && term.any.length === 1 && term.none.length === 0;
  if (!isAlone || dimension !== "path" || by !== "requests") return undefined;
  const [value] = term.any;
  return exactKeyOf(value) ?? (/^[^*/]+$/.test(value) ? cleanAddress(value) : undefined);
}

export async function rank(env: Env, subject: Subject, query: TopQuery): Promise<Top> {
  const { dimension, by, limit } = query;
  const address = soleAddress(subject, query);
  if (address !== undefined) {
    const exact = await fromRows(env, subject, query).catch((error) => {
      if (!isProblem(error) || !error.extra.needsRows) throw error;
    });
    return exact && !exact.estimated ? exact : pathsOfAddress(env, subject, address, limit);
  }
  const hasSketch = by === "requests" || (by === "bytes" && BYTES_DIMENSIONS.includes(dimension));
  if (subject.filter.length > 0 || !hasSketch) return fromRows(env, subject, query);
  if (!DERIVED_DIMENSIONS.includes(dimension)) return fromSketch(env, subject, query);

  const summary = await summarize(env, subject);
  // A source may have a dimension of its own by this name.
  if (summary.dimensions.includes(dimension)) return fromSketch(env, subject, query);
  const counts = LABEL_COUNTS.get(dimension as "status");
  if (!counts || summary.stale) return fromRows(env, subject, query);
  const items = Object.entries(summary[counts]).map(([key, count]) => withCount({ key, lower: count, upper: count }));
  const { requests: total, estimated, from, to } = summary;
  return { total, items: items.sort(byCount).slice(0, limit), maxError: 0, estimated, from, to };
}
