// Reads a table of subscriptions: CSV with a header, NDJSON, or one JSON list.
import { MAX_IMPORT_ROW_BYTES } from "../../platform/limits/devices.ts";
import { MB } from "../../platform/units.ts";
import { isBlank, isMissing, unescapeFormula } from "./cells.ts";
import { CsvSplitter, cellsOf, DELIMITERS } from "./csv.ts";
import { decodeText, lineSplitter } from "./reader.ts";
import { TableError } from "./table-error.ts";

/** Each field's usual names, in lower case and without punctuation. The first that a row has is used. */
const FIELD_NAMES = {
  subscription: ["subscription", "pushsubscription", "subscriptionjson"],
  endpoint: ["endpoint", "pushendpoint", "endpointurl"],
  keys: ["keys"],
  p256dh: ["p256dh", "keysp256dh", "p256dhkey", "webp256", "publickey"],
  auth: ["auth", "keysauth", "authkey", "authsecret", "authtoken", "webauth"],
  id: ["deviceid", "id"],
  publisher: ["publisher"],
  timeZone: ["timezone", "tz"],
};

/** A row in the shape of `POST /subscriptions`, not yet validated, or why it cannot be read. */
export type TableRow = { line: number } & ({ input: object } | { fault: string });
type Reader = (text: string, isLast: boolean) => Iterable<TableRow>;

const plainName = (name: string) => name.toLowerCase().replace(/[^a-z0-9]/g, "");
const parsed = (value: unknown) => (typeof value === "string" ? JSON.parse(value) : value);

/** `read` gives the row's fields by name. It and the cells that hold JSON may throw. */
function toRow(line: number, read: () => unknown): TableRow {
  try {
    const given = new Map(Object.entries(read() ?? {}).map(([name, value]) => [plainName(name), value]));
    const field = (name: keyof typeof FIELD_NAMES) => {
      const value = FIELD_NAMES[name].map((each) => given.get(each)).find((each) => each !== undefined) ?? undefined;
      if (typeof value !== "string") return value;
      return isMissing(value.trim()) ? undefined : name === "id" ? value : value.trim();
    };
    const keys = parsed(field("keys")) ?? { p256dh: field("p256dh"), auth: field("auth") };
    const subscription = parsed(field("subscription")) ?? { endpoint: field("endpoint"), keys };
    return {
      line,
      input: { subscription, id: field("id"), publisher: field("publisher"), timeZone: field("timeZone") },
    };
  } catch {
    // The parser's message would quote the keys.
    return { line, fault: "The row has JSON that cannot be read." };
  }
}

function ndjsonReader(): Reader {
  const split = lineSplitter(1);
  return function* (text, isLast) {
    const { whole, first } = split(text, isLast);
    for (const [at, line] of whole.entries()) if (!isBlank(line)) yield toRow(first + at, () => JSON.parse(line));
  };
}

/** An item's place in the list stands for its line. */
function listReader(maxBytes: number): Reader {
  let whole = "";
  return (text, isLast) => {
    whole += text;
    if (whole.length > maxBytes) {
      throw new TableError(`a JSON list may have ${maxBytes / MB} MB. Use CSV or NDJSON.`);
    }
    if (!isLast) return [];
    try {
      const document = JSON.parse(whole);
      return [document.subscriptions ?? document].flat().map((item, at) => toRow(at + 1, () => item));
    } catch {
      throw new TableError("it starts like JSON, but is not valid JSON. It may have been cut short.");
    }
  };
}

function csvReader(start: string): Reader {
  const isHeader = (cells: string[]) =>
    cells.some((cell) => [...FIELD_NAMES.endpoint, ...FIELD_NAMES.subscription].includes(plainName(cell)));
  const lines = start.slice(0, MAX_IMPORT_ROW_BYTES).split(/\r\n?|\n/, 10);
  const delimiter = DELIMITERS.find((each) => lines.some((line) => isHeader(cellsOf(line, each))));
  if (!delimiter) {
    const columns = "the columns endpoint, p256dh and auth, or a column subscription with the browser's JSON";
    throw new TableError(`it needs a header that names ${columns}.`);
  }
  const splitter = new CsvSplitter(delimiter);
  let header: string[] | undefined;
  return function* (text, isLast) {
    for (const { line, cells, quotes } of splitter.split(text, isLast)) {
      // Where files were joined, the header comes again.
      if (isHeader(cells)) header = cells;
      else if (!header || cells.every(isBlank)) continue;
      else if (quotes === "open") yield { line, fault: "A quote is not closed." };
      else if (!cells.slice(header.length).every(isBlank))
        yield { line, fault: "The row has more cells than the header." };
      else if (cells.some((cell) => cell.includes("\ufffd")) && isIdMangled(header, cells))
        yield { line, fault: NOT_UTF8 };
      else {
        const names = header;
        yield toRow(line, () => Object.fromEntries(cells.map((cell, at) => [names[at], unescapeFormula(cell)])));
      }
    }
  };
}

const NOT_UTF8 = "The ID is not UTF-8. Save the file as CSV UTF-8.";
const isIdMangled = (header: string[], cells: string[]) =>
  header.some((name, at) => FIELD_NAMES.id.includes(plainName(name)) && cells[at]?.includes("\ufffd"));

function readerFor(start: string, maxListBytes: number): Reader {
  if (start.includes("\0")) throw new TableError("it is not UTF-8 text. Save it as CSV UTF-8.");
  if (/^\s*(\[|\{\s*"subscriptions"|\{\s*[\r\n])/.test(start)) return listReader(maxListBytes);
  return /^\s*\{/.test(start) ? ndjsonReader() : csvReader(start);
}

/** Only a JSON list is held in memory whole. */
export async function* readSubscriptionTable(
  pieces: AsyncIterable<Uint8Array>,
  maxListBytes: number,
): AsyncGenerator<TableRow> {
  let read: Reader | undefined;
  for await (const { text, isLast } of decodeText(pieces)) {
    read ??= readerFor(text, maxListBytes);
    yield* read(text, isLast);
  }
}
