import { z } from "@hono/zod-openapi";
import { type Cause, causeOf } from "../../../platform/causes.ts";
import { CAUSES_KEPT, REFUSALS_KEPT } from "../../../platform/limits/logs.ts";
import { migrate } from "../../../platform/storage/migrations.ts";
import type { Rejection } from "../../parse/parsed-chunk.ts";

const LAYOUT = ["CREATE TABLE intake (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID"];

const refusalSchema = z.object({ time: z.string(), line: z.int(), reason: z.string() });

export const intakeSchema = z.object({
  accepted: z.int().describe("Records taken, not counting repeats"),
  rejected: z.int().describe("Lines refused"),
  dropped: z.int().describe("Records that a rule left out"),
  duplicates: z.int().describe("Records that were sent again"),
  lastBatchTime: z.string().nullable(),
  refusals: z.array(refusalSchema).describe("The newest first"),
  causes: z
    .array(refusalSchema.extend({ count: z.int() }))
    .describe(
      "The refused lines by cause, each with a line of its newest batch. Lines leave when they are replayed or discarded",
    ),
});

export type Intake = z.output<typeof intakeSchema>;

const RESULTS = ["accepted", "rejected", "dropped"] as const;

export type LineCounts = Record<(typeof RESULTS)[number], number>;

export const NO_LINES: LineCounts = { accepted: 0, rejected: 0, dropped: 0 };

/** What became of one chunk's lines. */
export interface ChunkOutcome extends LineCounts {
  refusals: Rejection[];
  causes: Cause[];
}

/** Adds up the counts of each cause, which keeps its first entry's other fields and its place. */
function merged(entries: Intake["causes"]): Intake["causes"] {
  return Array.from(Map.groupBy(entries, ({ reason }) => causeOf(reason)).values(), (alike) => ({
    ...alike[0],
    count: alike.reduce((sum, { count }) => sum + count, 0),
  }));
}

function addCauses(intake: Intake, causes: Cause[], time: string): void {
  const newest = causes.map((cause) => ({ time, ...cause }));
  intake.causes = merged([...newest, ...intake.causes]).slice(0, CAUSES_KEPT);
}

function removeCauses(intake: Intake, causes: Cause[]): void {
  const removed = causes.map((cause) => ({ time: "", ...cause, count: -cause.count }));
  intake.causes = merged([...intake.causes, ...removed]).filter(({ count }) => count > 0);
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
    const intake: Intake = row
      ? JSON.parse(row.json)
      : { ...NO_LINES, duplicates: 0, lastBatchTime: null, refusals: [] };
    // Release 0.2.0 stored no causes.
    intake.causes ??= merged(intake.refusals.map((refusal) => ({ ...refusal, count: 1 })));
    return intake;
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
      if (counted.rejected === 0) addCauses(intake, outcome.causes, time);
    }
    this.#save({ ...intake, duplicates: intake.duplicates + duplicates, lastBatchTime: time });
    return now;
  }

  subtract(counted: LineCounts, causes: Cause[], arrivedMs: number): void {
    const intake = this.read();
    for (const result of RESULTS) intake[result] = Math.max(0, intake[result] - counted[result]);
    if (counted.rejected > 0) {
      intake.refusals = intake.refusals.filter(({ time }) => Date.parse(time) !== arrivedMs);
      removeCauses(intake, causes);
    }
    this.#save(intake);
  }

  /** For lines that a replay has refused again. They stay counted as rejected once. */
  addCauses(causes: Cause[], arrivedMs: number): void {
    const intake = this.read();
    addCauses(intake, causes, new Date(arrivedMs).toISOString());
    this.#save(intake);
  }

  /** For lines that have been dealt with, or without `causes` for all. They stay counted as rejected. */
  clearCauses(causes?: Cause[]): void {
    const intake = this.read();
    removeCauses(intake, causes ?? intake.causes);
    const left = new Set(intake.causes.map(({ reason }) => causeOf(reason)));
    this.#save({ ...intake, refusals: intake.refusals.filter(({ reason }) => left.has(causeOf(reason))) });
  }

  reset(): void {
    this.#sql.exec("DELETE FROM intake");
  }

  #save(intake: Intake): void {
    this.#sql.exec("INSERT OR REPLACE INTO intake VALUES ('figures', ?)", JSON.stringify(intake));
  }
}
