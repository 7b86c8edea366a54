// Summaries and series.

import { isProblem } from "../../../platform/http/problem.ts";
import { DOMAIN_WAIT_MS } from "../../../platform/limits/metrics.ts";
import { logFailure } from "../../../platform/log.ts";
import { withTimeout } from "../../../platform/objects/timeout.ts";
import { addEstimate, intervalOf, noEstimate } from "../../../structures/sketches/estimate.ts";
import type { Histogram } from "../../../structures/sketches/histogram.ts";
import { Totals } from "../buckets/totals.ts";
import { answer } from "../partition/answering.ts";
import { coverageOf, type Figures, type Series, type Summary, spellSecond } from "../replies.ts";
import { labelsOf } from "../rows/labels.ts";
import { isPattern } from "../selection.ts";
import { listDomainSnapshots, openForSummary } from "../snapshots.ts";
import { type Answers, ask, mergeAnswers, questionOf, type Subject } from "./asking.ts";
import type { Answer } from "./plans.ts";
import { STEPS, type Step } from "./steps.ts";

export function durationsOf(histogram: Histogram): Figures["duration"] {
  const { count, sum } = histogram;
  const inSeconds = (micros: number | undefined) => (micros === undefined ? null : Math.round(micros) / 1e6);
  const [p50, p95, p99] = [0.5, 0.95, 0.99].map((share) => inSeconds(histogram.quantile(share)));
  return { count, mean: inSeconds(count > 0 ? sum / count : undefined), p50, p95, p99 };
}

/** The figures of the points that begin at `starts`, over all the partitions. */
function figuresAt({ parts, plan, unseen }: Answers, starts: number[]): Figures {
  const points = parts.flatMap((part) => starts.flatMap((start) => part.points?.get(start) ?? []));
  const totals = points.reduce((sum, point) => sum.merge(point.totals), new Totals());
  const [statuses, methods, caches]: Record<string, number>[] = [{}, {}, {}];
  for (const [labelSet, requests] of totals.byLabelSet) {
    const { status, method, cache } = labelsOf(labelSet);
    statuses[status] = (statuses[status] ?? 0) + requests;
    methods[method] = (methods[method] ?? 0) + requests;
    caches[cache] = (caches[cache] ?? 0) + requests;
  }
  const { requests, bytes, requestBytes, errors, clients } = totals;
  const estimate = points.reduce((sum, point) => addEstimate(sum, point.estimate), noEstimate());
  return {
    requests,
    ...(plan.runs ? { lower: requests, upper: requests } : intervalOf(estimate, unseen)),
    ...{ bytes, requestBytes, errors, statuses, methods, caches },
    uniqueClients: clients.count(),
    uniqueClientsError: clients.standardError,
    duration: durationsOf(totals.duration),
    upstreamDuration: durationsOf(totals.upstreamDuration),
    estimated: totals.sampled > 0 || unseen > 0,
  };
}

function summaryOf(answers: Answers): Summary {
  const { plan, extent, dimensions, derivedDimensions } = answers;
  const allTime = coverageOf(extent.span);
  return { ...figuresAt(answers, [0]), ...coverageOf(plan.covered), allTime, dimensions, derivedDimensions };
}

/** A domain's summary of all time as of its last snapshot. */
async function staleSummary(env: Env, subject: Subject): Promise<Summary | undefined> {
  const snapshots = (await listDomainSnapshots(env, subject.domain)).filter(({ partition }) => partition !== undefined);
  if (snapshots.length === 0) return undefined;
  const question = questionOf(subject, { kind: "summary" });
  const parts: Answer[] = [];
  const done = new Set<number>();
  for (const snapshot of snapshots) {
    const slots = snapshot.slots.filter((slot) => !done.has(slot) && done.add(slot));
    if (slots.length === 0) continue;
    const source = await openForSummary(env, subject.domain, { ...snapshot, slots });
    parts.push(...(await answer(source, subject.selection, [question])));
  }
  return { ...summaryOf(mergeAnswers(subject, question, parts)), stale: true, snapshotTime: snapshots[0].time };
}

export async function summarize(env: Env, subject: Subject): Promise<Summary> {
  const asking = ask(env, subject, { kind: "summary" });
  if (subject.span || subject.filter.length > 0 || isPattern(subject.domain)) return summaryOf(await asking);
  try {
    return summaryOf(await withTimeout(DOMAIN_WAIT_MS, asking));
  } catch (error) {
    if (isProblem(error) && error.status < 500) throw error;
    const stale = await staleSummary(env, subject).catch((failure) => logFailure("snapshot_not_read", failure));
    if (!stale) throw error;
    return stale;
  }
}

/** No more points than the step gives, and then the newest. */
export async function chart(env: Env, subject: Subject, asked: Step | undefined, timeZone: string): Promise<Series> {
  const answers = await ask(env, subject, { kind: "series", step: asked, timeZone });
  const { covered, step = "1d" } = answers.plan;
  const all = [...new Set(answers.parts.flatMap(({ points }) => [...(points?.keys() ?? [])]))].sort((a, b) => a - b);
  const starts = all.slice(-STEPS[step].points);
  const isCut = starts.length < all.length || answers.parts.some((part) => part.isCut);
  const points = starts.map((start) => ({ time: spellSecond(start), ...figuresAt(answers, [start]) }));
  const total = figuresAt(answers, starts);
  const coverage = coverageOf(covered && isCut ? { ...covered, from: starts[0] } : covered);
  return { step, points, total, estimated: total.estimated, ...coverage };
}
