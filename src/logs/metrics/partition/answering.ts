import { Problem } from "../../../platform/http/problem.ts";
import { MAX_COMPARED_ROWS, MAX_EXACT_ROWS, MAX_QUERY_ROWS } from "../../../platform/limits/metrics.ts";
import { wholeRing } from "../buckets/history.ts";
import { ALL_TIME, type Span } from "../buckets/rings.ts";
import { COMPARED_DIMENSIONS, DIMENSION_FIELDS } from "../dimensions.ts";
import {
  type Answer,
  bucketsDropped,
  type Extent,
  extrasOf,
  joinExtents,
  NO_EXTENT,
  type Plan,
  planFor,
  type Question,
} from "../questions/plans.ts";
import { pointStarts, STEPS } from "../questions/steps.ts";
import { Matcher, type Selection } from "../selection.ts";
import { holds } from "../slots.ts";
import { isVisible } from "../visible-dimensions.ts";
import {
  type Accumulator,
  durationsAccumulator,
  pointsAccumulator,
  rankingAccumulator,
  sketchesAccumulator,
} from "./accumulators.ts";
import { type Entry, spanOfEntry } from "./directory.ts";
import { lacksRows, type RowChoice, RowReader } from "./matching.ts";
import { recordsAccumulator } from "./records.ts";
import { type Readable, type Scan, scanGroups, tooMuchToRead } from "./scan.ts";

const PLANS_TRIED = 3;

type ScanAll = (visit: (scan: Scan) => void | Promise<void>) => Promise<void>;

export function extentOf(scan: Scan, entry: Entry): Extent {
  const completeFrom = scan.history(entry)?.extent?.completeFrom ?? NO_EXTENT.completeFrom;
  return {
    domains: 1,
    span: spanOfEntry(entry),
    completeFrom,
    dimensions: entry.traits.dimensions ?? NO_EXTENT.dimensions,
  };
}

/** Also counts the rows in a span, so that too large a question is refused before any is read. */
async function readExtent(scanAll: ScanAll, span: Span | undefined) {
  let [extent, rows, keptRows] = [NO_EXTENT, 0, 0];
  await scanAll((scan) => {
    scan.group.count(scan.pending, false);
    for (const entry of scan.entries) {
      if (entry.traits.legacy === "import") throw new Problem(503, `${entry.name} is being migrated. Try again.`);
      extent = joinExtents(extent, extentOf(scan, entry));
      for (const segment of scan.ownSegments(entry, span, !lacksRows(entry, span))) {
        if (segment.number > (entry.traits.kept?.through ?? 0)) rows += segment.rows;
        else keptRows += segment.rows;
      }
    }
  });
  return { extent, rows, keptRows };
}

function rowChoiceOf(question: Question, plan: Plan, extras: string[], keptRows: number): RowChoice {
  const { filter } = question;
  if (question.kind === "records") {
    const { from, to } = plan.rows ?? wholeRing(ALL_TIME);
    return { filter, span: { from, to: Math.min(to, (question.from?.second ?? to) + 1) }, extras, history: "kept" };
  }
  const isOfAll = question.kind === "ranking" && question.dimensions === "all";
  const areTooMany = keptRows > (isOfAll ? MAX_COMPARED_ROWS : MAX_EXACT_ROWS);
  return { filter, span: plan.rows, extras, history: plan.runs ? "buckets" : areTooMany ? "samples" : "best" };
}

function accumulatorFor(question: Question, plan: Plan, { span, extras }: RowChoice): Accumulator {
  switch (question.kind) {
    case "summary":
      return pointsAccumulator(plan);
    case "series": {
      const step = plan.step ?? "1d";
      return pointsAccumulator(plan, pointStarts(step, question.timeZone), STEPS[step].points);
    }
    case "sketches":
      return sketchesAccumulator(question.sketches);
    case "ranking": {
      const { dimensions, by } = question;
      return rankingAccumulator(
        dimensions === "all" ? [...new Set([...COMPARED_DIMENSIONS, ...extras])] : dimensions,
        by,
      );
    }
    case "durations":
      return durationsAccumulator(question.dimension, question.keys);
    case "records": {
      const dimensions = [...new Set([...DIMENSION_FIELDS.keys(), ...extras])];
      return recordsAccumulator(
        span as Span,
        dimensions.filter((name) => isVisible(name, question.visible)),
        question,
      );
    }
  }
}

/** A question that is being answered. `readers` are those of the others so far, by their choice of rows. */
function begin(question: Question, all: Extent, keptRows: number, readers: Map<string, RowReader>) {
  const [plan, extras] = [planFor(question, all), extrasOf(question, all)];
  const choice = rowChoiceOf(question, plan, extras, keptRows);
  const reader = readers.get(JSON.stringify(choice)) ?? new RowReader(choice);
  readers.set(JSON.stringify(choice), reader);
  const by = "by" in question ? question.by : "requests";
  if (choice.history === "samples" || choice.history === "best") reader.unseen.set(by, 0);
  return { plan, extras, reader, by, accumulator: accumulatorFor(question, plan, choice) };
}

type Begun = ReturnType<typeof begin>;

async function addGroup(scan: Scan, begun: Begun[]): Promise<void> {
  for (const [reader, sharers] of Map.groupBy(begun, (each) => each.reader)) {
    for await (const matched of reader.read(scan)) for (const { accumulator } of sharers) accumulator.addRows(matched);
  }
  for (const entry of scan.entries.filter(({ traits }) => traits.hasHistory)) {
    for (const { plan, accumulator } of begun) if (plan.runs) await accumulator.addBuckets?.(scan, entry, plan.runs);
  }
}

/** Whether a fold has dropped a bucket of the plan since the plan was made. */
function isOutdated({ runs = [] }: Plan, scan: Scan): boolean {
  return scan.entries.some((entry) => {
    const completeFrom = scan.history(entry)?.extent?.completeFrom;
    return completeFrom && runs.some(({ ring, from, to }) => from < to && from < completeFrom[ring]);
  });
}

/**
 * Answers questions about one span in one pass, for the selected domains together. A question for records must come alone.
 * `others` is what the other partitions that are asked hold.
 */
export async function answer(
  source: Readable,
  selection: Selection,
  questions: Question[],
  others = NO_EXTENT,
): Promise<Answer[]> {
  const matcher = new Matcher(selection, true);
  // The slots are fixed now, so that a split between two passes is noticed and does not leave half of them out.
  const slots = matcher.slots.filter((slot) => holds(source.range, slot));
  const scanAll: ScanAll = (visit) => scanGroups(source, matcher, visit, slots);
  for (let tried = 0; tried < PLANS_TRIED; tried++) {
    const { extent, rows, keptRows } = await readExtent(scanAll, questions[0].span);
    if (rows > MAX_QUERY_ROWS && questions[0].kind !== "records") throw tooMuchToRead();
    const readers = new Map<string, RowReader>();
    const begun = questions.map((question) => begin(question, joinExtents(extent, others), keptRows, readers));
    let isCurrent = true;
    await scanAll(async (scan) => {
      isCurrent &&= !begun.some(({ plan }) => isOutdated(plan, scan));
      if (isCurrent) await addGroup(scan, begun);
    });
    if (!isCurrent) continue;
    return begun.map(({ plan, extras, reader, by, accumulator }) => {
      return { extent, plan, extras, unseen: reader.unseen.get(by) ?? 0, ...accumulator.finish() };
    });
  }
  throw bucketsDropped();
}
