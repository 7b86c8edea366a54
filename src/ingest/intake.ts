import { z } from "@hono/zod-openapi";
import type { Refusal } from "../logs/parse.ts";
import { REFUSALS_KEPT } from "../platform/limits/logs.ts";
import { migrate } from "../platform/migrations.ts";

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

/** What became of one chunk's lines. */
export interface Outcome {
  accepted: number;
  rejected: number;
  dropped: number;
  refusals: Refusal[];
}

/** What a source has been sent since it was first used. */
export class Intake {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "intake", LAYOUT);
    this.#sql = storage.sql;
  }

  figures(): IntakeFigures {
    const [row] = this.#sql.exec<{ json: string }>("SELECT json FROM intake WHERE name = 'figures'");
    const unused = { accepted: 0, rejected: 0, dropped: 0, duplicates: 0, lastBatchTime: null, refusals: [] };
    return row ? JSON.parse(row.json) : unused;
  }

  note({ accepted, rejected, dropped, refusals }: Outcome, isRepeat: boolean, nowMs: number): void {
    const figures = this.figures();
    const time = new Date(nowMs).toISOString();
    figures.lastBatchTime = time;
    if (isRepeat) {
      figures.duplicates += accepted;
    } else {
      figures.accepted += accepted;
      figures.rejected += rejected;
      figures.dropped += dropped;
      figures.refusals = [...refusals.map((refusal) => ({ time, ...refusal })), ...figures.refusals].slice(
        0,
        REFUSALS_KEPT,
      );
    }
    this.#sql.exec("INSERT OR REPLACE INTO intake VALUES ('figures', ?)", JSON.stringify(figures));
  }
}
