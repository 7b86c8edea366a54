import { z } from "@hono/zod-openapi";
import { Chunker, chunkOf } from "../../../src/logs/parse/chunks/chunker.ts";
import { parserFor } from "../../../src/logs/parse/parser.ts";
import { toNdjson } from "../../../src/logs/parse/records/ndjson.ts";
import { parserSettings } from "../../../src/logs/parse/settings.ts";
import { validateParserSettings } from "../../../src/logs/parse/validation.ts";
import { validate } from "../../../src/platform/http/route.ts";
import { inPieces } from "../pieces.ts";

function recordsOf(batch) {
  const lines = new TextDecoder("utf-8", { fatal: true }).decode(toNdjson(batch)).split("\n").slice(0, -1);
  return lines.map((line) => JSON.parse(line));
}

/** Reads a body as the pipeline does, arriving `pieceBytes` at a time. */
export async function readLog(body: string | Uint8Array, settings = {}, pieceBytes = 1 << 18) {
  const chunker = await Chunker.open(inPieces(body, pieceBytes));
  const result = { records: [], errors: [], format: undefined, chunkLengths: [] };
  let carried = { lines: 0 };
  for (let chunk = await chunker.next(); chunk; chunk = await chunker.next()) {
    const read = parserFor(JSON.stringify(settings), true).parse(chunk, carried);
    result.records.push(...recordsOf(read.batch));
    result.errors.push(...read.rejections.listed);
    result.format ??= read.format;
    result.chunkLengths.push(read.length);
    carried = read.carried;
    chunker.consume(read.length);
  }
  return result;
}

const schema = z.strictObject(parserSettings);

/** The settings as a source would save them. Throws what saving would answer. */
export const save = (settings, saved?) => validateParserSettings(validate(schema, settings, "body"), saved);

/** Reads lines, each text or an object for JSON, under a source's settings. */
export function read(settings, lines, { withRequestIds = true, domain = undefined } = {}) {
  const text = Buffer.from(lines.map((line) => `${typeof line === "string" ? line : JSON.stringify(line)}\n`).join(""));
  const result = parserFor(JSON.stringify(save(settings)), withRequestIds).parse(chunkOf(text), { lines: 0 }, domain);
  return { ...result, records: recordsOf(result.batch), reasons: result.rejections.listed.map(({ reason }) => reason) };
}

/** The record of one line. */
export const readOne = (line: string | object, settings = {}) => read(settings, [line]).records[0];

export const fieldsOf = (record: object, ...fields: string[]) => fields.map((field) => record[field]);

/**
 * What rules make of records in the product's own JSON, which here need no status. The format is named, because each
 * set of rules gets a new parser, and one that knows every format is far slower to build.
 */
export const apply = (rules, records) =>
  read(
    { format: "json", rules },
    records.map((record) => ({ status: 200, ...record })),
  ).records;
