// The rows that a question is about. Where a domain has kept every row of the span, they are those rows. Otherwise the
// rows in its History are represented by its buckets' samples.

import { Problem } from "../../../platform/http/problem.ts";
import { SAMPLE_ROWS } from "../../../platform/limits/metrics.ts";
import { type History, wholeRing } from "../buckets/history.ts";
import { ALL_TIME, ceilTo, DAYS, MINUTES, planSpan, type Run, type Span } from "../buckets/rings.ts";
import { readSample } from "../buckets/sample.ts";
import { OTHER_DOMAIN } from "../dimensions.ts";
import type { Filter } from "../questions/filter.ts";
import type { Measure } from "../questions/plans.ts";
import { RowFilter } from "../questions/row-filter.ts";
import { spellSecond } from "../replies.ts";
import { type Decoded, rowNumbers } from "../rows/blocks.ts";
import { Columns } from "../rows/columns.ts";
import type { Rows } from "../rows/rows.ts";
import type { Entry } from "./directory.ts";
import { overlaps, type Scan } from "./scan.ts";

export interface Matched {
  rows: Rows;
  columns: Columns;
  /** The rows that are in the span and pass the filter. */
  chosen: Int32Array;
}

/** What each row adds to a top list before its weight: one request, its bytes, or its microseconds. */
export function measuresOf(rows: Rows, by: Measure): Float64Array {
  if (by === "requests") return new Float64Array(rows.count).fill(1);
  return by === "bytes" ? rows.bytes : rows.duration.map((stored) => Math.max(0, stored - 1));
}

/** Whether a domain has let go of some rows in a span. */
export const lacksRows = ({ traits }: Entry, span: Span | undefined) =>
  traits.dropped !== undefined && overlaps(traits.dropped, span);

/** The fewest buckets whose samples cover a span. Their rows have times, so they may cover more. */
function sampledRuns({ extent }: History, span: Span | undefined): Run[] {
  if (!extent || !span || span.from < extent.completeFrom[DAYS]) return [wholeRing(ALL_TIME)];
  const runsOf = (to: number) => planSpan({ from: span.from, to }, extent.completeFrom).runs;
  return runsOf(span.to > extent.newestMinute ? ceilTo(DAYS, span.to) : span.to);
}

/** Which rows a question is about. Questions that agree on this can share a reader. */
export interface RowChoice {
  filter: Filter;
  span: Span | undefined;
  /** The dimensions that the domains' sources have added. */
  extras: string[];
  /**
   * What is read for the rows that are in a History: nothing, since its `buckets` answer; only its `kept` rows; its
   * `samples`, since the kept rows are too many; or the `best` that the domain has for the span.
   */
  history: "buckets" | "kept" | "samples" | "best";
}

/** Reads some rows, and keeps track of what its samples may have missed. */
export class RowReader {
  /** For each measure that a question asks for, see `Answer.unseen`. */
  readonly unseen = new Map<Measure, number>();
  readonly #filter: RowFilter;

  constructor(private readonly choice: RowChoice) {
    this.#filter = new RowFilter(choice.filter, choice.extras);
  }

  async *read(scan: Scan): AsyncGenerator<Matched> {
    const { span, history } = this.choice;
    if (history === "buckets" || history === "kept") return yield* this.#wholeRows(scan, () => history === "kept");
    const isSampled = (entry: Entry) =>
      entry.traits.hasHistory && overlaps(entry, span) && (lacksRows(entry, span) || !this.#readsKept(entry));
    for (const entry of scan.entries.filter(isSampled)) yield* this.#samples(scan, entry);
    yield* this.#wholeRows(scan, (entry) => !isSampled(entry));
  }

  /** Only whole rows, the kept ones among them where `withKept` says so. The span may shrink meanwhile. */
  async *#wholeRows(scan: Scan, withKept: (entry: Entry) => boolean): AsyncGenerator<Matched> {
    for await (const decoded of scan.rows(this.choice.span, scan.entries, withKept)) {
      const { rows, parts } = decoded;
      // Rows from a sampled source stand for others too.
      const standIns =
        rows.hasSampled && this.unseen.size > 0
          ? Array.from(rowNumbers(rows, parts, this.choice.span)).filter((row) => rows.sampled[row])
          : [];
      yield* this.#match(scan, decoded, standIns);
    }
  }

  /** Kept rows are all that a domain has for a time without samples. */
  #readsKept({ traits }: Entry): boolean {
    return (
      this.choice.history === "best" || (traits.unsampled !== undefined && overlaps(traits.unsampled, this.choice.span))
    );
  }

  async *#samples(scan: Scan, entry: Entry): AsyncGenerator<Matched> {
    const { unsampled } = entry.traits;
    if (unsampled && overlaps(unsampled, this.choice.span)) {
      const from = spellSecond(ceilTo(MINUTES, unsampled.newest + 1));
      throw new Problem(
        400,
        `${entry.name} has no rows or samples from before ${from}, and this query needs them. Add from=${from}, or a window that begins later.`,
        { needsRows: true },
      );
    }
    const history = scan.history(entry) as History;
    for (const [, key] of history.keys("sample", sampledRuns(history, this.choice.span))) {
      const encoded = scan.group.blobs.get(key);
      if (!encoded) continue;
      const { standIns, ...decoded } = readSample(encoded, entry, (status) => this.#filter.wantsStatus(status));
      // Only `_other` has its hosts in its samples.
      if (entry.name !== OTHER_DOMAIN) for (const part of decoded.parts) part.host = entry.name;
      yield* this.#match(scan, decoded, standIns);
      await scan.worked(SAMPLE_ROWS);
    }
  }

  async *#match(scan: Scan, decoded: Decoded<Entry>, standIns: number[]): AsyncGenerator<Matched> {
    const { rows, parts } = decoded;
    for (const [by, largest] of standIns.length > 0 ? this.unseen : []) {
      const measures = measuresOf(rows, by);
      this.unseen.set(
        by,
        standIns.reduce((most, row) => Math.max(most, rows.weight[row] * measures[row]), largest),
      );
    }
    const columns = new Columns(decoded, this.choice.extras);
    const chosen = this.#filter.apply(columns, rowNumbers(rows, parts, this.choice.span));
    if (chosen.length > 0) yield { rows, columns, chosen };
    await scan.worked(columns.work);
  }
}
