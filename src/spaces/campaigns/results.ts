// Results as `GET /kpis` gives them: their schema, and each table as CSV.
import { z } from "@hono/zod-openapi";
import { inUnits } from "../../platform/units.ts";
import type { Grouping, Results } from "../dispatcher/results.ts";
import { toCell } from "../tables/cells.ts";

const period = z.string().describe("A day, the start of an hour, or without a step the first and last days");
const advertiser = z.string().nullable();
const counts = { sends: z.int().describe("The reserved, less the failed and the invalid"), clicks: z.int() };
const unconfirmed = z.int().describe("Those of the sends by Web Push that no push service said it took");
const spending = { ...counts, failed: z.int(), invalid: z.int(), spent: z.int(), unconfirmed };

/** The fields of each table's rows, which in this order are also its columns. */
const TABLES = {
  period: { period, ...spending },
  campaign: { period, campaign: z.string(), advertiser, ...spending },
  message: {
    period,
    campaign: z.string(),
    message: z.string(),
    ...counts,
    clickRate: z.number().nullable(),
    low: z.number().describe("With `high`, the 95% interval of the click rate"),
    high: z.number(),
    winner: z.boolean().describe("Whether its interval lies above those of the campaign's other messages"),
  },
  advertiser: { period, advertiser, ...spending },
  publisher: {
    period,
    publisher: z.string(),
    ...counts,
    gross: z.int().describe("What its sends were charged"),
    revenue: z.int().describe("Its share of that"),
  },
};
const MONEY_COLUMNS = ["spent", "gross", "revenue"];

const table = <Fields extends z.ZodRawShape>(fields: Fields) => z.array(z.object(fields)).optional();

export const resultsSchema = z
  .object({
    from: z.string(),
    to: z.string(),
    step: z.enum(["hour", "day"]).nullable(),
    timeZone: z.string(),
    total: z.object(spending),
    periods: table(TABLES.period),
    campaigns: table(TABLES.campaign),
    messages: table(TABLES.message),
    advertisers: table(TABLES.advertiser),
    publishers: table(TABLES.publisher),
  })
  .meta({ id: "Results" });

function cellOf(column: string, value: unknown): string {
  if (typeof value === "string") return toCell(value);
  if (typeof value !== "number") return String(value ?? "");
  if (MONEY_COLUMNS.includes(column)) return inUnits(value);
  return Number.isInteger(value) ? String(value) : value.toFixed(6);
}

export function resultsAsCsv(results: Results, by: Grouping): Response {
  const columns = Object.keys(TABLES[by]);
  const rows = (results[`${by}s`] ?? []) as Record<string, unknown>[];
  const lines = [columns, ...rows.map((row) => columns.map((column) => cellOf(column, row[column])))];
  const headers = {
    "content-type": "text/csv; charset=utf-8",
    "content-disposition": `attachment; filename="${by}s-${results.from}-${results.to}.csv"`,
  };
  return new Response(lines.map((cells) => `${cells.join(",")}\n`).join(""), { headers });
}
