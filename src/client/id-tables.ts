import { KB } from "../platform/units.ts";
import { LISTED_ERRORS } from "./logs.ts";
import { type Content, concat, countLines, cutAtLineEnds, decode, piecesOf } from "./parts.ts";
import { EdgetallyError, type Input, type Reply, type Transport, unreachable } from "./transport.ts";

const IMPORT = "POST /v1/spaces/{space}/ids/import";
const HEADER_SEARCH_LINES = 100;
const HEADER_SEARCH_BYTES = 64 * KB;
/** A line with a cell that the service takes for the name of the ID column. */
const HEADER = /^(.*[,;\t|])?[" #]*((device|user|install|installation)([\s_.-]*ids?)?|ids?|uuid)[" ]*([,;\t| ].*)?$/im;
/** As a row or a dated title has, and a header has not. */
const HAS_A_NUMBER = /\d{4}/;

type Imported = Reply<typeof IMPORT>;
export type ImportOptions = NonNullable<Input<typeof IMPORT>["query"]> & {
  partBytes?: number;
  onProgress?: (total: Imported) => void;
};

/** The header line that each later part needs, or nothing if the table goes by position. */
function headerOf(firstPart: Uint8Array): Uint8Array {
  const lines = decode(firstPart.subarray(0, HEADER_SEARCH_BYTES)).split(/\r?\n/, HEADER_SEARCH_LINES);
  const header = lines.find((line) => HEADER.test(line) && !HAS_A_NUMBER.test(line));
  return new TextEncoder().encode(header === undefined ? "" : `${header}\n`);
}

/** A part of nothing but bad rows is refused whole, though in the middle of a table they are only bad rows. */
function asBadRows(error: unknown): Imported {
  if (!(error instanceof EdgetallyError && error.message.startsWith("No row could be read"))) throw error;
  const { imported, unchanged, rejected, errors } = error.problem as Imported;
  return { imported, unchanged, rejected, errors };
}

export async function importIds(client: Transport, space: string, table: Content, options: ImportOptions) {
  const { partBytes, onProgress, ...query } = options;
  const total: Imported = { imported: 0, unchanged: 0, rejected: 0, errors: [] };
  let header: Uint8Array | undefined;
  let linesBefore = 0;
  for await (const { bytes } of cutAtLineEnds(piecesOf(table), { partBytes })) {
    const upload = header ? concat([header, bytes]) : bytes;
    const sending = client.call(IMPORT, { params: { space }, query, upload });
    const { imported, unchanged, rejected, errors, ...notes } = await (header ? sending.catch(asBadRows) : sending);
    const shift = linesBefore - (header?.length ? 1 : 0);
    const room = (query.maxErrors ?? LISTED_ERRORS) - total.errors.length;
    for (const error of errors.slice(0, room)) total.errors.push({ ...error, line: error.line + shift });
    total.imported += imported;
    total.unchanged += unchanged;
    total.rejected += rejected;
    Object.assign(total, notes);
    header ??= headerOf(bytes);
    linesBefore += countLines(bytes);
    onProgress?.(total);
  }
  return total;
}

/** The length of the whole rows that `text` starts with. A line end inside quotes does not end a row. */
function wholeRows(text: string): number {
  let length = 0;
  let offset = 0;
  for (const [index, run] of text.split('"').entries()) {
    const newline = index % 2 === 0 ? run.lastIndexOf("\n") : -1;
    if (newline >= 0) length = offset + newline + 1;
    offset += run.length + 1;
  }
  return length;
}

export async function* exportIds(client: Transport, space: string): AsyncGenerator<string> {
  let from = 0;
  let hasHeader = false;
  async function* download(): AsyncGenerator<string> {
    const response = await client.call("GET /v1/spaces/{space}/ids/export", { params: { space }, query: { from } });
    const reader = (response.body as ReadableStream).pipeThrough(new TextDecoderStream()).getReader();
    const read = () => reader.read().catch((error) => Promise.reject(unreachable(client.url, error)));
    let rest = "";
    let repeatsHeader = hasHeader;
    try {
      for (let next = await read(); !next.done; next = await read()) {
        rest += next.value;
        const length = wholeRows(rest);
        if (length === 0) continue;
        const rows = rest.slice(repeatsHeader ? rest.indexOf("\n") + 1 : 0, length);
        rest = rest.slice(length);
        [hasHeader, repeatsHeader] = [true, false];
        const lastOffset = /,(\d+),[\d-]*\n$/.exec(rows.slice(-40))?.[1];
        if (lastOffset) from = Number(lastOffset) + 1;
        if (rows) yield rows;
      }
    } finally {
      await reader.cancel().catch(() => {});
    }
    // The service ends an export that fails with a quote that it never closes.
    if (rest !== "") throw new EdgetallyError("The export broke off.", 503);
  }

  let rows: AsyncGenerator<string> | undefined;
  const nextRows = () => {
    rows ??= download();
    return rows.next().catch((error) => {
      rows = undefined;
      throw error;
    });
  };
  try {
    for (let next = await nextRows(); !next.done; next = await client.retrying(nextRows)) yield next.value;
  } finally {
    await rows?.return(undefined);
  }
}
