import { z } from "@hono/zod-openapi";
import { REFUSALS_KEPT } from "../../../platform/limits/logs.ts";
import { migrate } from "../../../platform/storage/migrations.ts";
import type { Rejection } from "../../parse/parsed-chunk.ts";

const LAYOUT = ["CREATE TABLE intake (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID"];

export const intakeSchema = z.object({
  accepted: z.int().describe("Records taken, not counting repeats"),
  rejected: z.int().describe("Lines refused"),
  dropped: z.int().describe("Records that a rule left out"),
  duplicates: z.int().describe("Records that were sent again"),
  lastBatchTime: z.string().nullable(),
  refusals: z.array(z.object({ time: z.string(), line: z.int(), reason: z.string() })).describe("The newest first"),
});

export type IntakeFigures = z.output<typeof intakeSchema>;

const RESULTS = ["accepted", "rejected", "dropped"] as const;

export type LineCounts = Record<(typeof RESULTS)[number], number>;

export const NO_LINES: LineCounts = { accepted: 0, rejected: 0, dropped: 0 };

/** What became of one chunk's lines. */
export interface ChunkOutcome extends LineCounts {
  refusals: Rejection[];
}

/** What a source has been sent since it was made. */
export class IntakeCounters {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "intake", LAYOUT);
    this.#sql = storage.sql;
  }

  figures(): IntakeFigures {
    const [row] = this.#sql.exec<{ json: string }>("SELECT json FROM intake WHERE name = 'figures'");
    const unused = { ...NO_LINES, duplicates: 0, lastBatchTime: null, refusals: [] };
    return row ? JSON.parse(row.json) : unused;
  }

  /** Adds what a chunk has beyond the lines that earlier tries `counted`, and returns all that is now counted of it. */
  add(outcome: ChunkOutcome, counted: LineCounts, duplicates: number, arrivedMs: number): LineCounts {
    const figures = this.figures();
    const time = new Date(arrivedMs).toISOString();
    const now = { ...NO_LINES };
    for (const result of RESULTS) {
      now[result] = Math.max(counted[result], outcome[result]);
      figures[result] += now[result] - counted[result];
    }
    if (now.rejected > counted.rejected) {
      figures.refusals = [...outcome.refusals.map((refusal) => ({ time, ...refusal })), ...figures.refusals];
      figures.refusals.splice(REFUSALS_KEPT);
    }
    this.#save({ ...figures, duplicates: figures.duplicates + duplicates, lastBatchTime: time });
    return now;
  }

  subtract(counted: LineCounts, arrivedMs: number): void {
    const figures = this.figures();
    for (const result of RESULTS) figures[result] = Math.max(0, figures[result] - counted[result]);
    if (counted.rejected > 0) figures.refusals = figures.refusals.filter(({ time }) => Date.parse(time) !== arrivedMs);
    this.#save(figures);
  }

  reset(): void {
    this.#sql.exec("DELETE FROM intake");
  }

  #save(figures: IntakeFigures): void {
    this.#sql.exec("INSERT OR REPLACE INTO intake VALUES ('figures', ?)", JSON.stringify(figures));
  }
}
