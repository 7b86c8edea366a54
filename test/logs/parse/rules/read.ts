import { z } from "@hono/zod-openapi";
import { allocateChunk } from "../../../../src/logs/parse/chunks/chunk-text.ts";
import { parserFor } from "../../../../src/logs/parse/parser.ts";
import { toNdjson } from "../../../../src/logs/parse/records/ndjson.ts";
import { parserSettings } from "../../../../src/logs/parse/settings.ts";
import { validateParserSettings } from "../../../../src/logs/parse/validation.ts";
import { validate } from "../../../../src/platform/http/route.ts";

const schema = z.strictObject(parserSettings);

/** The settings as a source would save them. Throws what saving would answer. */
export const save = (settings, saved?) => validateParserSettings(validate(schema, settings, "body"), saved);

/** Reads lines, each text or an object for JSON, under a source's settings. */
export function read(settings, lines, { withRequestIds = true, domain = undefined } = {}) {
  const text = Buffer.from(lines.map((line) => `${typeof line === "string" ? line : JSON.stringify(line)}\n`).join(""));
  const bytes = allocateChunk(text.length);
  bytes.set(text);
  const chunk = { bytes, length: text.length, scratchStart: text.length, isOverlong: false };
  const result = parserFor(JSON.stringify(save(settings)), withRequestIds).parse(chunk, { lines: 0 }, domain);
  const records = Buffer.from(toNdjson(result.batch))
    .toString()
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  return { ...result, records, reasons: result.rejections.listed.map(({ reason }) => reason) };
}

/** The records that rules make of the product's own, which here need no status. */
export const apply = (rules, records) =>
  read(
    { rules },
    records.map((record) => ({ status: 200, ...record })),
  ).records;
