import { Problem } from "../../../platform/http/problem.ts";
import { SKETCH_SLOTS } from "../../../platform/limits/metrics.ts";
import { SpaceSaving } from "../../../structures/sketches/space-saving.ts";
import { viewOf } from "../../../structures/varint.ts";
import { ALL_TIME, floorTo, RINGS } from "../buckets/rings.ts";
import { Tally } from "../buckets/tally.ts";
import { TopLists } from "../buckets/top-lists.ts";
import { Totals } from "../buckets/totals.ts";
import { columnsOf, OTHER_DOMAIN } from "../dimensions.ts";
import { type Answer, type Extent, joinExtents, NO_EXTENT, type Plan, planFor, type Question } from "../plans.ts";
import { addHostColumn, rowNumbers } from "../rows/blocks.ts";
import type { Matcher } from "../selection.ts";
import { type Entry, spanOfEntry } from "./directory.ts";
import { type Readable, type Scan, scanGroups } from "./scan.ts";

const PLANS_TRIED = 3;

export function extentOf(scan: Scan, entry: Entry): Extent {
  const completeFrom = scan.history(entry)?.extent?.completeFrom ?? NO_EXTENT.completeFrom;
  return {
    domains: 1,
    span: spanOfEntry(entry),
    completeFrom,
    dimensions: entry.traits.dimensions ?? NO_EXTENT.dimensions,
  };
}

async function readExtent(source: Readable, matcher: Matcher): Promise<Extent> {
  let extent = NO_EXTENT;
  await scanGroups(source, matcher, (scan) => {
    scan.group.count(scan.pending, false);
    for (const entry of scan.entries) {
      if (entry.traits.legacy === "import") throw new Problem(503, `${entry.name} is being migrated. Try again.`);
      extent = joinExtents(extent, extentOf(scan, entry));
    }
  });
  return extent;
}

interface Accumulator {
  add(scan: Scan): Promise<void>;
  finish(): Partial<Answer>;
}

/** Totals for the newest buckets of a ring. A summary is the one bucket of all time. */
function totalsAccumulator({ rows: span, runs }: Plan, ring: number): Accumulator {
  const points = new Map<number, Totals>();
  let [floor, isCut] = [0, false];
  /** Undefined for a bucket that is older than all those kept. */
  function pointAt(start: number): Totals | undefined {
    if (start < floor) return undefined;
    if (!points.has(start)) points.set(start, new Totals());
    if (points.size > RINGS[ring].kept) {
      const oldest = Math.min(...points.keys());
      points.delete(oldest);
      [floor, isCut] = [oldest + 1, true];
    }
    return points.get(start);
  }
  return {
    async add(scan) {
      for await (const { rows, parts } of scan.rows(span, (dimension) => dimension === "ip")) {
        const tally = new Tally(rows, () => false);
        const chosen = rowNumbers(rows, parts, span);
        const buckets =
          ring === ALL_TIME
            ? [[0, chosen] as const]
            : [...Map.groupBy(chosen, (row) => floorTo(ring, rows.second[row]))];
        for (const [start, its] of buckets.sort(([a], [b]) => b - a)) {
          const totals = pointAt(start);
          if (totals) tally.addTotals(Int32Array.from(its), totals);
        }
      }
      for (const entry of scan.entries.filter(({ traits }) => traits.hasHistory)) {
        await scan.buckets(entry, "totals", runs, (encoded, start) => pointAt(floorTo(ring, start))?.merge(encoded));
      }
    },
    finish: () => ({ totals: new Map(Array.from(points, ([start, totals]) => [start, totals.encode()])), isCut }),
  };
}

function topAccumulator({ rows: span, runs }: Plan, sketches: string[]): Accumulator {
  const topLists = new TopLists();
  const wanted = (name: string) => sketches.includes(name);
  const columns = sketches.flatMap(columnsOf);
  let hasSamples = false;
  async function addHistory(scan: Scan, entry: Entry): Promise<void> {
    await scan.buckets(entry, "tops", runs, (encoded) => topLists.merge(encoded, wanted));
    // Only `_other` has a sketch of hosts. Any other domain is its one host.
    const isHost = wanted("host") && entry.name !== OTHER_DOMAIN;
    if (!isHost && !scan.history(entry)?.extent?.hasSamples) return;
    const totals = new Totals();
    await scan.buckets(entry, "totals", runs, (encoded) => totals.merge(encoded));
    hasSamples ||= totals.sampled > 0;
    if (!isHost || totals.requests === 0) return;
    const [sketch, key] = [new SpaceSaving(SKETCH_SLOTS), new TextEncoder().encode(entry.name)];
    sketch.add(viewOf(key), 0, key.length, totals.requests);
    topLists.add("host", sketch);
  }
  return {
    async add(scan) {
      for (const entry of scan.entries) if (entry.traits.hasHistory) await addHistory(scan, entry);
      for await (const decoded of scan.rows(span, (dimension) => columns.includes(dimension))) {
        const { rows, parts } = decoded;
        if (wanted("host")) addHostColumn(decoded);
        const chosen = rowNumbers(rows, parts, span);
        hasSamples ||= rows.sampled.includes(1) && chosen.some((row) => rows.sampled[row] > 0);
        new Tally(rows, wanted).addTopLists(chosen, topLists, SKETCH_SLOTS);
      }
    },
    finish: () => ({ topLists: topLists.encode(false), hasSamples }),
  };
}

/** Whether a fold has dropped a bucket of the plan since the plan was made. */
function isOutdated({ runs }: Plan, scan: Scan): boolean {
  return scan.entries.some((entry) => {
    const completeFrom = scan.history(entry)?.extent?.completeFrom;
    return completeFrom && runs.some(({ ring, from, to }) => from < to && from < completeFrom[ring]);
  });
}

/** Answers for the selected domains together. `others` is what the other partitions that are asked hold. */
export async function answer(
  source: Readable,
  matcher: Matcher,
  question: Question,
  others = NO_EXTENT,
): Promise<Answer> {
  for (let tried = 0; tried < PLANS_TRIED; tried++) {
    const extent = await readExtent(source, matcher);
    const plan = planFor(question, joinExtents(extent, others));
    const accumulator =
      question.kind === "top"
        ? topAccumulator(plan, question.sketches)
        : totalsAccumulator(plan, question.kind === "series" ? plan.runs[0].ring : ALL_TIME);
    let holds = true;
    await scanGroups(source, matcher, async (scan) => {
      holds &&= !isOutdated(plan, scan);
      if (holds) await accumulator.add(scan);
    });
    if (holds) return { extent, plan, totals: new Map(), isCut: false, hasSamples: false, ...accumulator.finish() };
  }
  throw new Problem(503, "The oldest buckets of this span are being dropped. Try again.");
}
