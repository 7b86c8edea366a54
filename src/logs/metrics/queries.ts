// The Worker's side of a summary, a top list and a series: it asks the partitions, and merges their answers.

import { isProblem, Problem } from "../../platform/http/problem.ts";
import { notFound } from "../../platform/http/route.ts";
import { DOMAIN_WAIT_MS } from "../../platform/limits/metrics.ts";
import { logFailure } from "../../platform/log.ts";
import { withTimeout } from "../../platform/objects/timeout.ts";
import type { Histogram } from "../../structures/sketches/histogram.ts";
import { RINGS, type Span } from "./buckets/rings.ts";
import { TopLists } from "./buckets/top-lists.ts";
import { Totals } from "./buckets/totals.ts";
import { bytesSketch, DIMENSIONS, OTHER_DOMAIN } from "./dimensions.ts";
import { answer } from "./partition/answering.ts";
import { callPartitions } from "./partition/calls.ts";
import { type Answer, type Extent, joinExtents, NO_EXTENT, type Plan, planFor, type Question } from "./plans.ts";
import { coverageOf, type Figures, type Series, type Summary, spellSecond, type Top } from "./replies.ts";
import { labelsOf } from "./rows/labels.ts";
import { isPattern, Matcher, type Selection } from "./selection.ts";
import { listDomainSnapshots, openForSummary } from "./snapshots.ts";
import { isVisible } from "./visible-dimensions.ts";

const ROUNDS_TRIED = 3;

/** The domains that a route's `{domain}` stands for, and the dimensions that the token may see of them. */
export interface Subject {
  domain: string;
  selection: Selection;
  visible: string[] | undefined;
}

interface Merged {
  answers: Answer[];
  plan: Plan;
  dimensions: string[];
}

const extentOf = (answers: Answer[]) => answers.map(({ extent }) => extent).reduce(joinExtents, NO_EXTENT);

function merge({ domain, visible }: Subject, question: Question, answers: Answer[]): Merged {
  const extent = extentOf(answers);
  const hasHosts = domain === OTHER_DOMAIN || isPattern(domain);
  if (extent.domains === 0 && !hasHosts) throw notFound("domain", domain);
  const dimensions = [...DIMENSIONS, ...(hasHosts ? ["host"] : []), ...extent.dimensions];
  return {
    answers,
    plan: planFor(question, extent),
    dimensions: dimensions.filter((name) => isVisible(name, visible)),
  };
}

/** Each partition plans by its own domains at first. If that gives them different spans, all plan again by all of them. */
async function ask(env: Env, subject: Subject, question: Question): Promise<Merged> {
  const { selection } = subject;
  const { slots } = new Matcher(selection);
  const shapeOf = ({ rows, runs }: Plan) => JSON.stringify([rows, question.kind === "series" && runs[0].ring]);
  let others: Extent | undefined;
  for (let round = 0; round < ROUNDS_TRIED; round++) {
    const answers = await callPartitions(env, (stub, range) => stub.answer(range, selection, question, others), slots);
    const merged = merge(subject, question, answers);
    if (answers.every(({ plan }) => shapeOf(plan) === shapeOf(merged.plan))) return merged;
    others = extentOf(answers);
  }
  throw new Problem(503, "The oldest buckets of this span are being dropped. Try again.");
}

function durationsOf(histogram: Histogram): Figures["duration"] {
  const { count, sum } = histogram;
  const inSeconds = (micros: number | undefined) => (micros === undefined ? null : Math.round(micros) / 1e6);
  const [p50, p95, p99] = [0.5, 0.95, 0.99].map((share) => inSeconds(histogram.quantile(share)));
  return { count, mean: inSeconds(count > 0 ? sum / count : undefined), p50, p95, p99 };
}

/** The figures of the bucket that begins at `start`, over all the answers. */
function figuresAt(answers: Answer[], start: number): Figures {
  const totals = answers.reduce((sum, each) => sum.merge(each.totals.get(start)), new Totals());
  const [statuses, methods, caches]: Record<string, number>[] = [{}, {}, {}];
  for (const [labelSet, requests] of totals.byLabelSet) {
    const { status, method, cache } = labelsOf(labelSet);
    statuses[status] = (statuses[status] ?? 0) + requests;
    methods[method] = (methods[method] ?? 0) + requests;
    caches[cache] = (caches[cache] ?? 0) + requests;
  }
  const { requests, bytes, requestBytes, errors, clients } = totals;
  return {
    ...{ requests, bytes, requestBytes, errors, statuses, methods, caches },
    uniqueClients: clients.count(),
    uniqueClientsError: clients.standardError,
    duration: durationsOf(totals.duration),
    upstreamDuration: durationsOf(totals.upstreamDuration),
    estimated: totals.sampled > 0,
  };
}

const summaryOf = ({ answers, plan, dimensions }: Merged): Summary => ({
  ...figuresAt(answers, 0),
  ...coverageOf(plan.covered),
  dimensions,
});

/** A domain's summary of all time as of its last snapshot. */
async function staleSummary(env: Env, subject: Subject): Promise<Summary | undefined> {
  const snapshots = (await listDomainSnapshots(env, subject.domain)).filter(({ partition }) => partition !== undefined);
  if (snapshots.length === 0) return undefined;
  const question: Question = { kind: "summary", span: undefined };
  const answers: Answer[] = [];
  const done = new Set<number>();
  for (const snapshot of snapshots) {
    const slots = snapshot.slots.filter((slot) => !done.has(slot) && done.add(slot));
    if (slots.length === 0) continue;
    answers.push(
      await answer(
        await openForSummary(env, subject.domain, { ...snapshot, slots }),
        new Matcher(subject.selection),
        question,
      ),
    );
  }
  return { ...summaryOf(merge(subject, question, answers)), stale: true, snapshotTime: snapshots[0].time };
}

export async function summarize(env: Env, subject: Subject, span: Span | undefined): Promise<Summary> {
  const asking = ask(env, subject, { kind: "summary", span });
  if (span || isPattern(subject.domain)) return summaryOf(await asking);
  try {
    return summaryOf(await withTimeout(DOMAIN_WAIT_MS, asking));
  } catch (error) {
    if (isProblem(error) && error.status < 500) throw error;
    const stale = await staleSummary(env, subject).catch((failure) => logFailure("snapshot_not_read", failure));
    if (!stale) throw error;
    return stale;
  }
}

export interface TopQuery {
  dimension: string;
  by: "requests" | "bytes";
  limit: number;
  /** Narrows the paths to those that one address fetched. */
  ip?: string;
}

export async function rank(
  env: Env,
  subject: Subject,
  span: Span | undefined,
  { dimension, by, limit, ip }: TopQuery,
): Promise<Top> {
  const name = ip !== undefined ? "ip_path" : by === "bytes" ? bytesSketch(dimension) : dimension;
  const { answers, plan, dimensions } = await ask(env, subject, {
    kind: "top",
    span,
    sketches: ip === undefined ? [name] : [name, "ip"],
  });
  if (!dimensions.includes(dimension)) {
    throw new Problem(400, `There is no dimension ${dimension} here. Choose from: ${dimensions.join(", ")}.`);
  }
  const { sketches } = answers.reduce((merged, { topLists }) => merged.merge(topLists), new TopLists());
  const sketch = sketches.get(name);
  const estimated = answers.some(({ hasSamples }) => hasSamples);
  const common = { maxError: sketch?.unlisted ?? 0, estimated, ...coverageOf(plan.covered) };
  if (ip === undefined) return { total: sketch?.total ?? 0, items: sketch?.top(limit) ?? [], ...common };

  const pairs = (sketch?.top() ?? []).filter(({ key }) => key.startsWith(`${ip} `));
  // Both sketches give a lower bound on the address's requests.
  const listed = pairs.reduce((sum, { lower }) => sum + lower, 0);
  const counted = sketches
    .get("ip")
    ?.top()
    .find(({ key }) => key === ip);
  const items = pairs.slice(0, limit).map((pair) => ({ ...pair, key: pair.key.slice(ip.length + 1) }));
  return { total: Math.max(listed, counted?.lower ?? 0), items, ...common };
}

/** No more points than the step's ring keeps, and then the newest. */
export async function chart(
  env: Env,
  subject: Subject,
  span: Span | undefined,
  step: string | undefined,
): Promise<Series> {
  const { answers, plan } = await ask(env, subject, { kind: "series", span, step });
  const ring = RINGS[plan.runs[0].ring];
  const all = [...new Set(answers.flatMap(({ totals }) => [...totals.keys()]))].sort((a, b) => a - b);
  const starts = all.slice(-ring.kept);
  const isCut = starts.length < all.length || answers.some((each) => each.isCut);
  const covered = plan.covered && isCut ? { ...plan.covered, from: starts[0] } : plan.covered;
  const points = starts.map((start) => ({ time: spellSecond(start), ...figuresAt(answers, start) }));
  return { step: ring.step, points, ...coverageOf(covered) };
}
