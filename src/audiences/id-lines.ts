// The `ids` format: one ID to a line, or a CSV file whose header names a column of IDs.
import { CsvSplitter, cellsOf, DELIMITERS, decodeText } from "../devices/csv.ts";
import { unguard } from "../devices/migration/cells.ts";
import { MAX_ID_LINE_BYTES } from "../platform/limits/audiences.ts";
import { Problem } from "../platform/problem.ts";
import type { SpaceInfo } from "../spaces/directory.ts";

const BATCH_IDS = 50_000;
/** The header is looked for in this many lines, since a title may stand above it. */
const HEAD_LINES = 10;
const ID_COLUMN = /^((device|user|install|installation)[ _-]?)?(ids?|uuids?)$|^devices?$/i;
const PADDING = /^[\s"',;|]+|(?<![\s"',;|])[\s"',;|]+$/g;
const JSON_START = /^[[{]\s*($|["\]])/;
const CODE_FENCE = "```";
const AWKWARD = /^["[{\ufeff]|^\s+$|[\p{Cc}\ufffd]/u;

/** Ends an export that failed after it had begun. */
export const CUT_SHORT = "\0 This export failed here and is incomplete. Export it again.\n";

type IdFormat = SpaceInfo["idFormat"];

interface IdBatch {
  ids: string[];
  /** The line on which each ID stands, from 1. */
  lines: number[];
}

interface Header {
  /** The lines up to and including the header. */
  lines: number;
  separator: string;
  column: number;
  names: string[];
}

const unreadable = (cause: string) => new Problem(400, `Nothing was replaced: ${cause}.`);
const tooLong = (line: number) =>
  unreadable(`line ${line} is longer than ${MAX_ID_LINE_BYTES} bytes. Send one ID to a line`);

const isBlank = (text: string) => text.trim() === "";

function checkText(text: string, idFormat: IdFormat): void {
  if (text.includes(CUT_SHORT)) throw unreadable("the body is an export that failed. Export it again");
  // A title may be in any encoding, but a text ID that was mangled would become somebody else.
  if (text.includes("\0") || (idFormat === "text" && text.includes("\ufffd"))) {
    throw unreadable("the body is not UTF-8 text. Save it so, or add format=roaring32 or format=roaring64");
  }
}

function headerIn(line: string, index: number): Header | undefined {
  if (line.length > MAX_ID_LINE_BYTES) return undefined;
  for (const separator of DELIMITERS) {
    const names = cellsOf(line, separator).map((name) => name.trim().replace(/^"(.*)"$/, "$1"));
    const column = names.findIndex((name) => ID_COLUMN.test(name));
    if (column >= 0) return { lines: index + 1, separator, column, names };
  }
  return undefined;
}

function findHeader(head: string[], idFormat: IdFormat): Header | undefined {
  // The other routes take JSON, and in a text space it would pass for one long ID.
  if (JSON_START.test(head[0]))
    throw unreadable("the body is JSON. Send one ID to a line, or POST it to add or activity");
  const header = head.map(headerIn).find(Boolean);
  const above = head.slice(0, (header?.lines ?? 1) - 1).filter((line) => !isBlank(line));
  // Any text is an ID there, so a title cannot be told from one.
  if (idFormat === "text" && header?.names.length === 1 && above.length > 0) {
    throw unreadable(`line ${header.lines} may be a header or an ID. Make the first line the header \`id\``);
  }
  return header;
}

/** A device ID or an integer, without what spreadsheets and data frames put round it. */
function bare(text: string, idFormat: IdFormat): string {
  const id = text.replace(PADDING, "");
  return idFormat === "offset" && id.endsWith(".0") ? id.slice(0, -2) : id;
}

/** A `text` ID is taken as it is, unless it is in double quotes. */
function idOnLine(line: string, idFormat: IdFormat): string {
  if (idFormat !== "text") {
    const id = bare(line, idFormat);
    // Where files were joined, the header comes again.
    return id.length < 20 && (ID_COLUMN.test(id) || id === CODE_FENCE) ? "" : id;
  }
  if (isBlank(line)) return "";
  if (line.length < 2 || !line.startsWith('"') || !line.endsWith('"')) return line;
  try {
    return JSON.parse(line);
  } catch {
    return line.slice(1, -1).replaceAll('""', '"');
  }
}

/** Takes the text below the header, a piece at a time, and gives the IDs that each piece completes. */
type Reader = (text: string, isLast: boolean) => IdBatch;

function plainReader(firstLine: number, idFormat: IdFormat): Reader {
  let line = firstLine;
  let rest = "";
  return (piece, isLast) => {
    const text = rest + piece + (isLast ? "\n" : "");
    // A carriage return at the very end may be half of a line ending.
    const lines = text.includes("\r") ? text.split(/\r\n|\n|\r(?!$)/) : text.split("\n");
    rest = lines.pop() as string;
    const found: IdBatch = { ids: [], lines: [] };
    for (let at = 0; at < lines.length; at++, line++) {
      if (lines[at].length > MAX_ID_LINE_BYTES) throw tooLong(line);
      const id = idOnLine(lines[at], idFormat);
      if (id === "") continue;
      found.ids.push(id);
      found.lines.push(line);
    }
    if (rest.length > MAX_ID_LINE_BYTES + 1) throw tooLong(line);
    return found;
  };
}

function columnReader({ lines, separator, column, names }: Header, idFormat: IdFormat): Reader {
  const options = { maxRowLength: MAX_ID_LINE_BYTES, maxQuotedLength: MAX_ID_LINE_BYTES, firstLine: lines + 1 };
  const splitter = new CsvSplitter(separator, options);
  return (text, isLast) => {
    const found: IdBatch = { ids: [], lines: [] };
    for (const { line, cells, quotes } of splitter.split(text, isLast)) {
      if (quotes === "open") throw unreadable(`the row that starts on line ${line} has an unclosed quote`);
      const isHeader = names.every((name, at) => cells[at]?.trim() === name);
      if (isHeader || cells[0] === CODE_FENCE || cells.every(isBlank)) continue;
      // A separator that should have been quoted moves the cells after it.
      if (column > 0 && !cells.slice(names.length).every(isBlank)) {
        throw unreadable(`line ${line} has more cells than the header. Quote those with a ${separator}`);
      }
      const cell = cells[column] ?? "";
      found.ids.push(idFormat === "text" ? unguard(cell) : bare(cell, idFormat));
      found.lines.push(line);
    }
    return found;
  };
}

/** The reader for a file that starts like this, and the text below its header. */
function openReader(start: string, idFormat: IdFormat): [Reader, string] {
  const header = findHeader(start.split(/\r\n|\n|\r/, HEAD_LINES), idFormat);
  const skipped = header?.lines ?? 0;
  const below = start.replace(RegExp(`^(?:[^\r\n]*(?:\r\n|\n|\r|$)){${skipped}}`), "");
  const isTable = header && header.names.length > 1;
  return [isTable ? columnReader(header, idFormat) : plainReader(skipped + 1, idFormat), below];
}

export async function* readIdLines(pieces: AsyncIterable<Uint8Array>, idFormat: IdFormat): AsyncGenerator<IdBatch> {
  let read: Reader | undefined;
  let batch: IdBatch = { ids: [], lines: [] };
  for await (let { text, isLast } of decodeText(pieces, HEAD_LINES * MAX_ID_LINE_BYTES)) {
    checkText(text, idFormat);
    if (!read) [read, text] = openReader(text, idFormat);
    const found = read(text, isLast);
    batch = { ids: batch.ids.concat(found.ids), lines: batch.lines.concat(found.lines) };
    while (batch.ids.length >= (isLast ? 1 : BATCH_IDS)) {
      yield { ids: batch.ids.splice(0, BATCH_IDS), lines: batch.lines.splice(0, BATCH_IDS) };
    }
  }
}

/** Lines that `readIdLines` reads back as the same IDs. One that would not survive as it is becomes a JSON string. */
export function writeIdLines(ids: string[], startsFile: boolean): string {
  const lines = ids.map((id) => (AWKWARD.test(id) ? JSON.stringify(id).replaceAll("\ufffd", "\\ufffd") : id));
  if (startsFile && lines.slice(0, HEAD_LINES).some(headerIn)) lines.unshift("id");
  return lines.map((line) => `${line}\n`).join("");
}
