// The `ids` format: one ID to a line, or a CSV file whose header names a column of IDs.
import { CsvError, parse } from "csv-parse/sync";
import { unguard } from "../devices/migration/cells.ts";
import { MAX_ID_LINE_BYTES } from "../platform/limits/audiences.ts";
import { Problem } from "../platform/problem.ts";
import type { SpaceInfo } from "../spaces/directory.ts";

const BATCH_IDS = 50_000;
/** The header is looked for in this many lines, since a title may stand above it. */
const HEAD_LINES = 10;
const SEPARATORS = [",", ";", "\t", "|"];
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

const isBlank = (text: string) => text.trim() === "";
const notText = () => unreadable("the body is not UTF-8 text. Save it so, or add format=roaring32 or format=roaring64");

async function* splitLines(pieces: AsyncIterable<Uint8Array>): AsyncGenerator<{ lines: string[]; isLast: boolean }> {
  // workerd's TextDecoder can take a U+FEFF that follows a cut for the byte order mark, so that is removed here.
  const decoder = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true });
  let hasStarted = false;
  let rest = "";
  let count = 0;
  for await (const piece of pieces) {
    const more = decoder.decode(piece, { stream: true });
    const text = rest + (hasStarted ? more : more.replace(/^\ufeff/, ""));
    hasStarted ||= more !== "";
    if (text.includes(CUT_SHORT)) throw unreadable("the body is an export that failed. Export it again");
    if (text.includes("\0")) throw notText();
    // A carriage return at the very end may be half of a line ending.
    const lines = text.includes("\r") ? text.split(/\r\n|\n|\r(?!$)/) : text.split("\n");
    rest = lines.pop() as string;
    count += lines.length;
    if (rest.length > MAX_ID_LINE_BYTES) {
      throw unreadable(`line ${count + 1} is longer than ${MAX_ID_LINE_BYTES} bytes. Send one ID to a line`);
    }
    yield { lines, isLast: false };
  }
  yield { lines: [(rest + decoder.decode()).replace(/\r$/, "")], isLast: true };
}

function headerIn(line: string, index: number): Header | undefined {
  for (const separator of SEPARATORS) {
    const names = line.split(separator).map((name) => name.trim().replace(/^"(.*)"$/, "$1"));
    const column = names.findIndex((name) => ID_COLUMN.test(name));
    if (column >= 0) return { lines: index + 1, separator, column, names };
  }
  return undefined;
}

function findHeader(head: string[], idFormat: IdFormat): Header | undefined {
  // The other routes take JSON, and in a text space it would pass for one long ID.
  if (JSON_START.test(head[0]))
    throw unreadable("the body is JSON. Send one ID to a line, or POST it to add or activity");
  const header = head.slice(0, HEAD_LINES).map(headerIn).find(Boolean);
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

/** Takes lines in order, the first of them numbered `number`, and adds their IDs to the batch. */
type LineReader = (lines: string[], number: number, batch: IdBatch, isLast: boolean) => void;

function plainReader(idFormat: IdFormat): LineReader {
  return (lines, number, batch) => {
    for (let at = 0; at < lines.length; at++) {
      const id = idOnLine(lines[at], idFormat);
      if (id === "") continue;
      batch.ids.push(id);
      batch.lines.push(number + at);
    }
  };
}

function columnReader({ separator, column, names }: Header, idFormat: IdFormat): LineReader {
  /** The start of a record whose quoted field goes on in the next lines. */
  let unfinished: string[] = [];
  return (more, number, batch, isLast) => {
    const lines = unfinished.concat(more);
    const before = number - unfinished.length - 1;
    let finished = 0;
    unfinished = [];
    try {
      parse(lines.join("\n"), {
        delimiter: separator,
        record_delimiter: "\n",
        relax_column_count: true,
        relax_quotes: true,
        max_record_size: MAX_ID_LINE_BYTES,
        on_record(record: string[], info) {
          finished = info.lines;
          const cell = record[column] ?? "";
          const isHeader = names.every((name, at) => record[at] === name);
          if (isHeader || record[0] === CODE_FENCE || record.every(isBlank)) return null;
          // A separator that should have been quoted moves the cells after it.
          if (column > 0 && !record.slice(names.length).every(isBlank)) {
            throw unreadable(
              `line ${before + finished} has more cells than the header. Quote those with a ${separator}`,
            );
          }
          batch.ids.push(idFormat === "text" ? unguard(cell) : bare(cell, idFormat));
          batch.lines.push(before + finished);
          return null;
        },
      });
    } catch (error) {
      if (!(error instanceof CsvError)) throw error;
      if (error.code !== "CSV_QUOTE_NOT_CLOSED" || isLast) {
        throw unreadable(`the row that starts on line ${before + finished + 1} is too long, or has an unclosed quote`);
      }
      unfinished = lines.slice(finished);
    }
  };
}

export async function* readIdLines(pieces: AsyncIterable<Uint8Array>, idFormat: IdFormat): AsyncGenerator<IdBatch> {
  let read: LineReader | undefined;
  let waiting: string[] = [];
  let number = 1;
  const batch: IdBatch = { ids: [], lines: [] };
  for await (const { lines, isLast } of splitLines(pieces)) {
    // A title may be in any encoding, but a text ID that was mangled would become somebody else.
    if (idFormat === "text" && lines.some((line) => line.includes("\ufffd"))) throw notText();
    waiting = waiting.concat(lines);
    if (!read) {
      if (waiting.length < HEAD_LINES && !isLast) continue;
      const header = findHeader(waiting, idFormat);
      read = header && header.names.length > 1 ? columnReader(header, idFormat) : plainReader(idFormat);
      number += waiting.splice(0, header?.lines ?? 0).length;
    }
    read(waiting, number, batch, isLast);
    number += waiting.length;
    waiting = [];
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
