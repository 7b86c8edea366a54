// A table that is too large for one request is read here, with the service's own reader, and sent as small tables that
// name their columns. So no part can be read in another way than the whole would be.
import { MAX_LISTED_ERRORS } from "../platform/limits/platform.ts";
import type { TableOptions } from "../spaces/tables/layout.ts";
import { decodeText, type Rows, readTable } from "../spaces/tables/reader.ts";
import { TableError } from "../spaces/tables/table-error.ts";
import { halveList, sendInHalves } from "./halves.ts";
import { type Content, concat, MAX_UNCUT_BYTES, PART_BYTES, piecesOf } from "./parts.ts";
import { EdgetallyError, isCompressed, isTooLargeForProxy, type Transport } from "./transport.ts";

const SIGNATURE_BYTES = 4;

export interface PartRow {
  line: number;
  /** The row as it is sent, with its line end. */
  text: string;
}

interface Outcome {
  imported: number;
  rejected: number;
  errors: { line: number; reason: string }[];
  ignoredColumns?: string[];
}

export interface PartOptions<Total> {
  partBytes?: number;
  maxErrors?: number | null;
  onProgress?: (total: Total) => void;
}

/** What the imports of IDs and of events share when they send a table in parts. */
export class TableParts<Total extends Outcome> {
  /** The first line of each part. It is set as the table is read. */
  header = "";
  #hasReadARow = false;

  constructor(
    readonly total: Total,
    private readonly options: PartOptions<Total>,
  ) {}

  /** Reads the table, and rejects the rows that cannot be trusted. `rewrite` must leave those out. */
  async *read<Row>(pieces: AsyncIterable<Uint8Array>, table: TableOptions, rewrite: (rows: Rows) => Row[]) {
    try {
      for await (const rows of readTable(decodeText(pieces), table)) {
        this.reject(Array.from(rows.faults, ([index, reason]) => ({ line: rows.lines[index], reason })));
        yield rewrite(rows);
      }
    } catch (error) {
      if (!(error instanceof TableError)) throw error;
      throw this.#refusal(
        `${this.header ? "The import stopped" : "No row could be read"}: ${error.message}`,
        error.status,
      );
    }
  }

  /** Calls `send` with one part of the rows after another. */
  async sendAll<Row extends PartRow>(
    lists: AsyncIterable<Row[]>,
    send: (rows: Row[]) => Promise<void>,
    maxRows = Number.POSITIVE_INFINITY,
  ): Promise<Total> {
    const { total } = this;
    const { partBytes = PART_BYTES, onProgress } = this.options;
    const sendPart = (rows: Row[]) =>
      sendInHalves(rows, halveList, (some) => send(some).then(() => onProgress?.(total)));
    const part: Row[] = [];
    let bytes = 0;
    for await (const list of lists) {
      for (const row of list) {
        const rowBytes = /^\p{ASCII}*$/u.test(row.text) ? row.text.length : new TextEncoder().encode(row.text).length;
        if (part.length > 0 && (this.header.length + bytes + rowBytes > partBytes || part.length === maxRows)) {
          await sendPart(part.splice(0));
          bytes = 0;
        }
        part.push(row);
        bytes += rowBytes;
      }
    }
    if (part.length > 0) await sendPart(part);
    if (this.#hasReadARow || total.rejected === 0) return total;
    const [first] = total.errors;
    throw this.#refusal(`No row could be read.${first ? ` On line ${first.line}, ${first.reason}.` : ""}`);
  }

  /** The reply to these rows as one table, with the lines of the whole table in its errors. */
  async post(rows: PartRow[], call: (upload: string) => Promise<Total>): Promise<Total> {
    let reply: Total;
    try {
      reply = await call(this.header + rows.map(({ text }) => text).join(""));
      this.#hasReadARow = true;
    } catch (error) {
      // A part of nothing but bad rows is refused whole, though in the middle of a table they are only bad rows.
      if (!(error instanceof EdgetallyError && error.status === 400 && error.problem.rejected === rows.length))
        throw error;
      reply = error.problem as unknown as Total;
    }
    return { ...reply, errors: inWholeTable(reply.errors, rows) };
  }

  reject(errors: Outcome["errors"]): void {
    this.add({ imported: 0, rejected: errors.length, errors });
  }

  add({ imported, rejected, errors }: Outcome): void {
    const { total } = this;
    total.imported += imported;
    total.rejected += rejected;
    if (errors.length === 0) return;
    const all = total.errors.concat(errors).sort((a, b) => a.line - b.line);
    total.errors = all.slice(0, this.options.maxErrors ?? MAX_LISTED_ERRORS);
  }

  #refusal(detail: string, status = 400): EdgetallyError {
    return new EdgetallyError(detail, status, { status, detail, ...(this.total as Outcome) });
  }
}

/** Turns the lines of a part into those of the whole table. A row may span lines, and the header is the first. */
function inWholeTable(errors: Outcome["errors"], rows: PartRow[]): Outcome["errors"] {
  if (errors.length === 0) return errors;
  const original = new Map<number, number>();
  let next = 2;
  for (const { line, text } of rows) {
    original.set(next, line);
    next += (text.match(/\r\n?|\n/g) as string[]).length;
  }
  return errors.map(({ line, reason }) => ({ line: original.get(line) as number, reason }));
}

export async function idFormatOf(client: Transport, space: string) {
  return (await client.call("GET /v1/spaces/{space}", { params: { space } })).idFormat;
}

/** Sends a table as it is if it is small or compressed, and otherwise in parts. */
export async function importTable<Total>(
  table: Content,
  { partBytes = PART_BYTES, onProgress }: PartOptions<Total>,
  send: { whole(upload: Uint8Array): Promise<Total>; inParts(pieces: AsyncIterable<Uint8Array>): Promise<Total> },
): Promise<Total> {
  const pieces = piecesOf(table);
  const held: Uint8Array[] = [];
  let heldBytes = 0;
  /** Whether the table ends within `limit` bytes. */
  async function endsWithin(limit: number): Promise<boolean> {
    while (heldBytes <= limit) {
      const { done, value } = await pieces.next();
      if (done) return true;
      held.push(value);
      heldBytes += value.length;
    }
    return false;
  }
  async function* all() {
    yield* held.splice(0);
    yield* pieces;
  }

  const isSmall = await endsWithin(Math.max(partBytes, SIGNATURE_BYTES));
  const canCut = !isCompressed(concat(held.slice(0, SIGNATURE_BYTES)));
  if (!isSmall && canCut) return send.inParts(all());
  if (!isSmall && !(await endsWithin(MAX_UNCUT_BYTES))) {
    throw new RangeError("This is too large for one request, and cannot be cut. Decompress it first.");
  }
  try {
    const total = await send.whole(concat(held));
    onProgress?.(total);
    return total;
  } catch (error) {
    if (canCut && isTooLargeForProxy(error)) return send.inParts(all());
    throw error;
  }
}
