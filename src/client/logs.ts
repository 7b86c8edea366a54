import type { Schemas } from "./api.ts";
import { concat, NEWLINE, type Part } from "./parts.ts";
import { EdgetallyError, type Input, type Reply, type Transport } from "./transport.ts";

const LOGS = "POST /v1/logs";
export const LISTED_ERRORS = 100;
const HASH = 0x23;
const FIELDS_HEADER = /^#\s*fields:/i;

export type LogQuery = NonNullable<Input<typeof LOGS>["query"]>;
export type LogTotal = Reply<typeof LOGS>;

export interface SendOptions<Sent extends Part = Part> extends LogQuery {
  /** Requests under way at once. Default 2, so that one travels while the other is counted. */
  parallel?: number;
  /** Parts that end at or before this offset were sent earlier. */
  skipBytes?: number;
  /** Called for each part in order, once it and all before it are stored. */
  onSent?: (part: Sent, total: LogTotal) => void;
  /** Whether to go on when no line of the first part can be read, as one who follows a live file must. */
  keepGoing?: boolean;
  signal?: AbortSignal;
}

export const emptyTotal = (): LogTotal => ({
  accepted: 0,
  rejected: 0,
  duplicates: 0,
  dropped: 0,
  errors: [],
  domains: [],
  format: null,
  from: null,
  to: null,
});

export function addToTotal(total: LogTotal, reply: LogTotal, linesBefore = 0): void {
  for (const count of ["accepted", "rejected", "duplicates", "dropped", "devicesRefused"] as const) {
    if (reply[count]) total[count] = (total[count] ?? 0) + reply[count];
  }
  for (const error of reply.errors.slice(0, LISTED_ERRORS - total.errors.length)) {
    total.errors.push({ ...error, line: error.line + linesBefore });
  }
  total.domains = [...new Set([...total.domains, ...reply.domains])];
  total.format ??= reply.format;
  total.records ??= reply.records;
  if (reply.from && !(total.from && total.from < reply.from)) total.from = reply.from;
  if (reply.to && !(total.to && total.to > reply.to)) total.to = reply.to;
}

/** How many lines a part has, and its last W3C `#Fields` header. */
function survey(bytes: Uint8Array): { lines: number; header?: Uint8Array } {
  let lines = 0;
  let header: Uint8Array | undefined;
  for (let start = 0, end = bytes.indexOf(NEWLINE) + 1; end > 0; end = bytes.indexOf(NEWLINE, start) + 1) {
    // The first line may start with a byte order mark, which decoding drops.
    if (
      (bytes[start] === HASH || start === 0) &&
      FIELDS_HEADER.test(new TextDecoder().decode(bytes.subarray(start, start + 32)))
    ) {
      header = Uint8Array.from(bytes.subarray(start, end));
    }
    lines++;
    start = end;
  }
  return { lines, header };
}

/** Sends a log's parts, each under a key of its own. Errors name lines of the whole log. */
export async function sendParts<Sent extends Part>(
  client: Transport,
  parts: AsyncIterable<Sent>,
  { parallel = 2, skipBytes = 0, onSent, keepGoing, signal, ...query }: SendOptions<Sent>,
): Promise<LogTotal> {
  const total = emptyTotal();

  async function post(part: Part, header: Uint8Array | undefined): Promise<LogTotal> {
    const upload = header ? concat([header, part.bytes]) : part.bytes;
    // The service names what it counts by the key and the content together, so the place is enough.
    const idempotencyKey = `part-at-${part.start}`;
    try {
      return await client.call(LOGS, { query, upload, idempotencyKey, signal });
    } catch (error) {
      // A part of nothing but bad lines is refused whole, though in the middle of a log they are only bad lines.
      const isAllBad = error instanceof EdgetallyError && error.status === 400 && error.problem.rejected;
      if (isAllBad && (keepGoing || part.start > 0)) return error.problem as LogTotal;
      throw error;
    }
  }

  const underWay: Promise<void>[] = [];
  let header: Uint8Array | undefined;
  let lines = 0;
  for await (const part of parts) {
    if (part.end > skipBytes) {
      const linesBefore = lines - (header ? 1 : 0);
      const stored = Promise.all([post(part, header), underWay.at(-1)]).then(([reply]) => {
        addToTotal(total, reply, linesBefore);
        onSent?.(part, total);
      });
      // A failure is thrown where it is awaited, which may be after the next read.
      stored.catch(() => {});
      underWay.push(stored);
    }
    const found = survey(part.bytes);
    lines += found.lines;
    header = found.header ?? header;
    // The first part goes alone: if it is refused, this is no log.
    if (underWay.length >= parallel || part.start === 0) await underWay.shift();
  }
  await Promise.all(underWay);
  return total;
}

export interface BatchOptions extends Omit<LogQuery, "dryRun"> {
  /** Records in one request. Default 5,000. */
  maxRecords?: number;
  /** How long a record waits for others. Default one second. */
  maxDelayMs?: number;
  /** Gets each batch that could not be sent, for all its retries. Default `console.error`. */
  onError?: (error: unknown, lines: string[]) => void;
}

/** Gathers single records into requests. */
export class LogBatcher {
  readonly total = emptyTotal();
  #lines: string[] = [];
  #timer: ReturnType<typeof setTimeout> | undefined;
  #sending: Promise<void> = Promise.resolve();

  constructor(
    private readonly client: Transport,
    private readonly options: BatchOptions,
  ) {}

  /** Takes a record or a raw line. Awaiting it bounds memory: it waits only when a batch is full. */
  async add(record: Schemas["Record"] | string): Promise<void> {
    const { maxRecords = 5000, maxDelayMs = 1000 } = this.options;
    this.#lines.push(typeof record === "string" ? record : JSON.stringify({ time: new Date(), ...record }));
    if (this.#lines.length >= maxRecords) await this.flush();
    // Records gather behind a request that is slow. Batches made by the clock would queue up without a bound.
    else this.#timer ??= setTimeout(() => this.#sending.finally(() => this.flush()), maxDelayMs);
  }

  /** Resolves once everything added so far is stored, or was given to `onError`. */
  flush(): Promise<void> {
    const {
      maxRecords: _records,
      maxDelayMs: _delay,
      onError = (error) => console.error(error),
      ...query
    } = this.options;
    const lines = this.#lines;
    clearTimeout(this.#timer);
    [this.#lines, this.#timer] = [[], undefined];
    if (lines.length === 0) return this.#sending;
    const send = () =>
      this.client.call(LOGS, { query, upload: lines.join("\n") }).then(
        (reply) => addToTotal(this.total, reply),
        (error) => onError(error, lines),
      );
    this.#sending = this.#sending.then(send, send);
    return this.#sending;
  }
}
