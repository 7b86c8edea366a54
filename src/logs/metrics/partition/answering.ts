import { Problem } from "../../../platform/http/problem.ts";
import { MAX_EXACT_ROWS, MAX_QUERY_ROWS } from "../../../platform/limits/metrics.ts";
import { wholeRing } from "../buckets/history.ts";
import { ALL_TIME } from "../buckets/rings.ts";
import { COMPARED_DIMENSIONS, DIMENSION_FIELDS } from "../dimensions.ts";
import {
  type Answer,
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
import { lacksRows, RowReader } from "./matching.ts";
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

/** Also counts the rows in the question's span, so that too large a question is refused before any is read. */
async function readExtent(scanAll: ScanAll, { span, kind }: Question) {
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
  if (rows > MAX_QUERY_ROWS && kind !== "records") throw tooMuchToRead();
  return { extent, readsKept: keptRows <= MAX_EXACT_ROWS };
}

function accumulatorFor(
  question: Question,
  plan: Plan,
  extras: string[],
  readsKept: boolean,
): [Accumulator, RowReader?] {
  const readerOf = (span = plan.rows) =>
    new RowReader(question, span, extras, readsKept, "by" in question ? question.by : undefined);
  switch (question.kind) {
    case "summary": {
      const reader = readerOf();
      return [pointsAccumulator(plan, reader), reader];
    }
    case "series": {
      const [reader, step] = [readerOf(), plan.step ?? "1d"];
      return [pointsAccumulator(plan, reader, pointStarts(step, question.timeZone), STEPS[step].points), reader];
    }
    case "sketches":
      return [sketchesAccumulator(plan, question.sketches)];
    case "ranking": {
      const dimensions =
        question.dimensions === "all" ? [...new Set([...COMPARED_DIMENSIONS, ...extras])] : question.dimensions;
      const reader = readerOf();
      return [rankingAccumulator(reader, dimensions, question.by), reader];
    }
    case "durations":
      return [durationsAccumulator(readerOf(), question.dimension, question.keys)];
    case "records": {
      const { from, to } = plan.rows ?? wholeRing(ALL_TIME);
      const span = { from, to: Math.min(to, (question.from?.second ?? to) + 1) };
      const dimensions = [...new Set([...DIMENSION_FIELDS.keys(), ...extras])].filter((name) =>
        isVisible(name, question.visible),
      );
      return [recordsAccumulator(readerOf(span), span, dimensions, question)];
    }
  }
}

/** Whether a fold has dropped a bucket of the plan since the plan was made. */
function isOutdated({ runs = [] }: Plan, scan: Scan): boolean {
  return scan.entries.some((entry) => {
    const completeFrom = scan.history(entry)?.extent?.completeFrom;
    return completeFrom && runs.some(({ ring, from, to }) => from < to && from < completeFrom[ring]);
  });
}

/** Answers for the selected domains together. `others` is what the other partitions that are asked hold. */
export async function answer(
  source: Readable,
  selection: Selection,
  question: Question,
  others = NO_EXTENT,
): Promise<Answer> {
  const matcher = new Matcher(selection, true);
  // The slots are fixed now, so that a split between two passes is noticed and does not leave half of them out.
  const slots = matcher.slots.filter((slot) => holds(source.range, slot));
  const scanAll: ScanAll = (visit) => scanGroups(source, matcher, visit, slots);
  for (let tried = 0; tried < PLANS_TRIED; tried++) {
    const { extent, readsKept } = await readExtent(scanAll, question);
    const all = joinExtents(extent, others);
    const [plan, extras] = [planFor(question, all), extrasOf(question, all)];
    const [accumulator, reader] = accumulatorFor(question, plan, extras, readsKept);
    let isCurrent = true;
    await scanAll(async (scan) => {
      isCurrent &&= !isOutdated(plan, scan);
      if (isCurrent) await accumulator.add(scan);
    });
    if (isCurrent)
      return { extent, plan, extras, unseen: plan.runs ? 0 : (reader?.unseen ?? 0), ...accumulator.finish() };
  }
  throw new Problem(503, "The oldest buckets of this span are being dropped. Try again.");
}
