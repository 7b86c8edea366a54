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

export type Intake = z.output<typeof intakeSchema>;

const RESULTS = ["accepted", "rejected", "dropped"] as const;

export type LineCounts = Record<(typeof RESULTS)[number], number>;

export const NO_LINES: LineCounts = { accepted: 0, rejected: 0, dropped: 0 };

/** What became of one chunk's lines. */
export interface ChunkOutcome extends LineCounts {
  refusals: Rejection[];
}

/** Counts the lines that a source has received since it was created, for `/intake` and the scrape. */
export class IntakeCounters {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "intake", LAYOUT);
    this.#sql = storage.sql;
  }

  read(): Intake {
    const [row] = this.#sql.exec<{ json: string }>("SELECT json FROM intake WHERE name = 'figures'");
    const unused = { ...NO_LINES, duplicates: 0, lastBatchTime: null, refusals: [] };
    return row ? JSON.parse(row.json) : unused;
  }

  /** Adds those of a chunk's lines that earlier attempts have not `counted`, and returns the chunk's new counts. */
  add(outcome: ChunkOutcome, counted: LineCounts, duplicates: number, arrivedMs: number): LineCounts {
    const intake = this.read();
    const time = new Date(arrivedMs).toISOString();
    const now = { ...NO_LINES };
    for (const result of RESULTS) {
      now[result] = Math.max(counted[result], outcome[result]);
      intake[result] += now[result] - counted[result];
    }
    if (now.rejected > counted.rejected) {
      intake.refusals = [...outcome.refusals.map((refusal) => ({ time, ...refusal })), ...intake.refusals];
      intake.refusals.splice(REFUSALS_KEPT);
    }
    this.#save({ ...intake, duplicates: intake.duplicates + duplicates, lastBatchTime: time });
    return now;
  }

  subtract(counted: LineCounts, arrivedMs: number): void {
    const intake = this.read();
    for (const result of RESULTS) intake[result] = Math.max(0, intake[result] - counted[result]);
    if (counted.rejected > 0) intake.refusals = intake.refusals.filter(({ time }) => Date.parse(time) !== arrivedMs);
    this.#save(intake);
  }

  reset(): void {
    this.#sql.exec("DELETE FROM intake");
  }

  #save(intake: Intake): void {
    this.#sql.exec("INSERT OR REPLACE INTO intake VALUES ('figures', ?)", JSON.stringify(intake));
  }
}
