import { z } from "@hono/zod-openapi";
import { MAX_LISTED_ERRORS } from "../../platform/limits/platform.ts";
import { spellTime } from "../metrics/replies.ts";
import type { ParsedChunk, Rejections } from "../parse/parsed-chunk.ts";
import type { RecordBatch } from "../parse/records/batch.ts";
import { recordSchema } from "../parse/records/fields.ts";

export const reportSchema = z.object({
  accepted: z.int().describe("Records that are now counted, those counted by an earlier try included"),
  rejected: z.int(),
  duplicates: z.int().describe("How many of the accepted records an earlier try had counted"),
  dropped: z.int().describe("Records that a rule left out"),
  errors: z.array(z.object({ line: z.int(), reason: z.string() })).describe("The first of the rejected lines"),
  format: z.string().nullable().describe("The format of the first record"),
  domains: z.array(z.string()),
  from: z.string().nullable().describe("The earliest record's time"),
  to: z.string().nullable().describe("The latest record's time"),
  devicesRefused: z
    .int()
    .optional()
    .describe("Records counted without marking their device: its ID or day is bad, or the token may not see the space"),
  kept: z.int().optional().describe("How many of the rejected lines the source keeps for a replay"),
  withoutHost: z.int().optional().describe("In a dry run, the records that name no host and were given no `domain`"),
  truncated: z.boolean().optional().describe("Set where the lists were cut to the size that Fluent Bit can read"),
  records: z.array(recordSchema).optional().describe("In a dry run, the first records"),
});

export type Report = z.output<typeof reportSchema>;

/** Adds up what became of a body's chunks. */
export class Reporter {
  readonly report: Report = {
    accepted: 0,
    rejected: 0,
    duplicates: 0,
    dropped: 0,
    errors: [],
    format: null,
    domains: [],
    from: null,
    to: null,
  };
  #fromMs = Number.POSITIVE_INFINITY;
  #toMs = 0;

  add({ batch, rejections, dropped, format }: ParsedChunk, domains: string[]): void {
    const { report } = this;
    report.accepted += batch.rows;
    this.addRejections(rejections);
    report.dropped += dropped;
    report.format ??= format ?? null;
    report.domains = [...new Set(report.domains.concat(domains))].sort();
    if (batch.rows > 0) this.#widen(batch);
  }

  addRejections({ count, listed }: Rejections): void {
    const { report } = this;
    report.rejected += count;
    report.errors = [...report.errors, ...listed].sort((a, b) => a.line - b.line).slice(0, MAX_LISTED_ERRORS);
  }

  count(what: "duplicates" | "devicesRefused" | "kept" | "withoutHost", lines: number): void {
    if (lines > 0) this.report[what] = (this.report[what] ?? 0) + lines;
  }

  #widen({ rows, numbers: { time } }: RecordBatch): void {
    let fromMs = this.#fromMs;
    let toMs = this.#toMs;
    for (let row = 0; row < rows; row++) {
      fromMs = Math.min(fromMs, time[row]);
      toMs = Math.max(toMs, time[row]);
    }
    [this.#fromMs, this.#toMs] = [fromMs, toMs];
    [this.report.from, this.report.to] = [fromMs, toMs].map(spellTime);
  }
}
