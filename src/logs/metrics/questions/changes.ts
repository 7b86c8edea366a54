import { z } from "@hono/zod-openapi";
import { valueOfEstimate } from "../../../structures/sketches/estimate.ts";
import { floorTo, MINUTES, type Span } from "../buckets/rings.ts";
import { coverageOf } from "../replies.ts";
import { sumOf } from "../rows/blocks.ts";
import { type Answers, ask, type Subject } from "./asking.ts";
import { mergeRankings } from "./top.ts";

/** The baseline is this many times as long as the span, so that an incident which began a little earlier stands out too. */
const BASELINE_SPANS = 4;
/** Chance gives a key this much surprise about once in ten thousand, and there are thousands of keys. */
const MIN_SURPRISE = 7.5;
/** One cause changes many keys of a dimension, such as a scanner's paths, and they must not hide the other causes. */
const KEYS_PER_DIMENSION = 3;

const PATH_DIMENSIONS = ["path", "error_path", "server_error_path"];
const isNarrower = (a: string, b: string) =>
  PATH_DIMENSIONS.includes(b) && PATH_DIMENSIONS.indexOf(a) > PATH_DIMENSIONS.indexOf(b);

export const changesSchema = z.object({
  items: z.array(
    z.object({
      dimension: z.string(),
      key: z.string(),
      requests: z.int(),
      share: z.number().describe("The share of the span's requests that have this key"),
      baselineShare: z.number().describe("The same before the span"),
    }),
  ),
  requests: z.int(),
  baseline: z.object({ requests: z.int(), from: z.string().nullable(), to: z.string().nullable() }),
  estimated: z.boolean().describe("Whether some of the counts come from samples"),
  from: z.string().nullable(),
  to: z.string().nullable(),
});

const requestsIn = ({ parts }: Answers) =>
  sumOf(parts.map(({ requests }) => (requests ? valueOfEstimate(requests) : 0)));

/** How unlikely it is that `count` and `before` come from one rate: half the G statistic of a two-by-two table. */
function surpriseOf(count: number, total: number, before: number, totalBefore: number): number {
  const rate = (count + before) / (total + totalBefore);
  const term = (observed: number, expected: number) => (observed > 0 ? observed * Math.log(observed / expected) : 0);
  const side = (having: number, all: number) => term(having, all * rate) + term(all - having, all * (1 - rate));
  return side(count, total) + side(before, totalBefore);
}

/** The keys whose share of the requests has risen most tellingly. */
export async function findChanges(env: Env, subject: Subject, limit: number, baselineSeconds?: number) {
  const span = subject.span as Span;
  const from = floorTo(MINUTES, span.from);
  const baseline = { from: Math.max(0, from - (baselineSeconds ?? BASELINE_SPANS * (span.to - from))), to: from };
  const now = await ask(env, subject, { kind: "ranking", dimensions: "all", by: "requests" });
  const before = await ask(env, { ...subject, span: baseline }, { kind: "ranking", dimensions: "all", by: "requests" });
  const [total, totalBefore] = [now, before].map(requestsIn);
  const dimensions = new Set(now.parts.flatMap(({ rankings }) => [...(rankings?.keys() ?? [])]));
  const found = [...dimensions].flatMap((dimension) => {
    const earlier = mergeRankings(before, dimension);
    const earlierByKey = new Map(earlier.items.map((item) => [item.key, item]));
    const risen = mergeRankings(now, dimension).items.flatMap(({ key, count, lower }) => {
      const was = earlierByKey.get(key);
      // The ends of the intervals that are nearest each other, so that a sample's noise is no change.
      const most = Math.min(totalBefore, was?.upper ?? earlier.unlisted + before.unseen);
      const surprise =
        totalBefore > 0 && lower / total > most / totalBefore ? surpriseOf(lower, total, most, totalBefore) : 0;
      const item = {
        dimension,
        key,
        requests: count,
        share: count / total,
        baselineShare: (was?.count ?? 0) / totalBefore,
      };
      return surprise >= MIN_SURPRISE ? { item, surprise } : [];
    });
    return risen.sort((a, b) => b.surprise - a.surprise).slice(0, KEYS_PER_DIMENSION);
  });
  // A path that has only failed, say, is one finding, under the narrowest of its dimensions.
  const repeats = ({ item }: (typeof found)[number]) =>
    found.some(
      ({ item: other }) =>
        other.key === item.key && other.requests === item.requests && isNarrower(other.dimension, item.dimension),
    );
  return {
    items: found
      .filter((each) => !repeats(each))
      .sort((a, b) => b.surprise - a.surprise)
      .slice(0, limit)
      .map(({ item }) => item),
    requests: total,
    baseline: { requests: totalBefore, ...coverageOf(before.plan.covered) },
    estimated: now.unseen + before.unseen > 0,
    ...coverageOf(now.plan.covered),
  };
}
