import { MAX_LISTED_ERRORS } from "../platform/limits/platform.ts";
import { KB } from "../platform/units.ts";
import type { Schemas } from "./api.ts";
import { halveList, sendInHalves } from "./halves.ts";
import { canCut, concat, decode, halveAtLineEnd, NEWLINE, type Part } from "./parts.ts";
import { EdgetallyError, type Input, isTooLargeForProxy, type Reply, type Transport } from "./transport.ts";

const LOGS = "POST /v1/logs";
const DRY_RUN = "POST /v1/sources/{source}/dry-run";
/** A line this long that a proxy refuses is reported as bad. For a shorter one, the proxy's limit is reported. */
const OVERLONG_LINE_BYTES = 64 * KB;
const HASH = 0x23;
const FIELDS_HEADER = /^#\s*fields:/i;

export type LogQuery = NonNullable<Input<typeof LOGS>["query"]>;
export type LogTotal = Reply<typeof LOGS>;

export type SourceSettings = Input<typeof DRY_RUN>["body"]["settings"];

export interface SendOptions<Sent extends Part = Part> extends LogQuery {
  /** Settings to try in place of the source's. With them, the call is always a dry run. */
  settings?: SourceSettings;
  /** Requests under way at once. Default 2, so that one travels while the other is counted. */
  parallel?: number;
  /** Parts that end at or before this offset were sent earlier. */
  skipBytes?: number;
  /** Sets this log apart from another with the same content, so that both count. */
  keyPrefix?: string;
  /** Called for each part in order, once it and all before it are stored. */
  onSent?: (part: Sent, total: LogTotal) => void;
  /** Called with an offset before a part is cut there, because a proxy has refused it as too large. */
  onCut?: (offset: number) => void;
  /** Whether to go on when no line of the first part can be read, as following a live file requires. */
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
  for (const count of [
    "accepted",
    "rejected",
    "duplicates",
    "dropped",
    "devicesRefused",
    "kept",
    "withoutHost",
  ] as const) {
    if (reply[count]) total[count] = (total[count] ?? 0) + reply[count];
  }
  for (const error of reply.errors.slice(0, MAX_LISTED_ERRORS - total.errors.length)) {
    total.errors.push({ ...error, line: error.line + linesBefore });
  }
  total.domains = [...new Set([...total.domains, ...reply.domains])];
  total.format ??= reply.format;
  total.records ??= reply.records;
  if (reply.from && !(total.from && total.from < reply.from)) total.from = reply.from;
  if (reply.to && !(total.to && total.to > reply.to)) total.to = reply.to;
}

/** Where in a log a part starts: after how many lines, and under which W3C header. */
interface Position {
  lines: number;
  header?: Uint8Array;
}

/** The position that follows `bytes`, which start at `position`. */
function positionAfter({ lines, header }: Position, bytes: Uint8Array): Position {
  for (let start = 0, end = bytes.indexOf(NEWLINE) + 1; end > 0; end = bytes.indexOf(NEWLINE, start) + 1) {
    // The first line may start with a byte order mark, which decoding drops.
    if ((bytes[start] === HASH || start === 0) && FIELDS_HEADER.test(decode(bytes.subarray(start, start + 32)))) {
      header = Uint8Array.from(bytes.subarray(start, end));
    }
    lines++;
    start = end;
  }
  return { lines, header };
}

/** The service refuses a body whole if it can read none of its lines. */
export const isAllBad = (error: unknown): error is EdgetallyError =>
  error instanceof EdgetallyError && error.status === 400 && Boolean(error.problem.rejected);

const isOverlongLine = (part: Part) =>
  part.bytes.length > OVERLONG_LINE_BYTES && canCut(part.bytes) && !halveAtLineEnd(part);

/** Sends a log's parts, each under a key of its own. Errors name lines of the whole log. */
export async function sendParts<Sent extends Part>(
  client: Transport,
  parts: AsyncIterable<Sent>,
  {
    parallel = 2,
    skipBytes = 0,
    keyPrefix = "",
    onSent,
    onCut,
    keepGoing,
    signal,
    settings,
    ...query
  }: SendOptions<Sent>,
): Promise<LogTotal> {
  const total = emptyTotal();

  function call(upload: Uint8Array, { dryRun, idempotencyKey }: { dryRun?: boolean; idempotencyKey?: string }) {
    if (!settings) return client.call(LOGS, { query: { ...query, dryRun }, upload, idempotencyKey, signal });
    const { source = "default", domain, format, timeZone } = query;
    return client.call(DRY_RUN, {
      params: { source },
      body: { settings, lines: decode(upload), domain, format, timeZone },
      signal,
    });
  }

  function halve(part: Part): Part[] | undefined {
    const halves = halveAtLineEnd(part);
    if (halves) onCut?.(halves[0].end);
    return halves;
  }

  async function post(whole: Part, position: Position): Promise<LogTotal> {
    const sum = emptyTotal();
    let refusal: EdgetallyError | undefined;
    await sendInHalves(whole, halve, async ({ bytes, start, end }) => {
      const { header, lines } = position;
      const upload = header ? concat([header, bytes]) : bytes;
      // The service recognises a retry by the key and the content together, so the offset is enough of a key.
      const reply = await call(upload, { dryRun: query.dryRun, idempotencyKey: `${keyPrefix}part-at-${start}` }).catch(
        (error) => {
          // The proxy will never pass this line, and it must not hold up those behind it.
          if (isTooLargeForProxy(error) && isOverlongLine({ bytes, start, end })) {
            refusal ??= error;
            return { ...emptyTotal(), rejected: 1, errors: [{ line: header ? 2 : 1, reason: error.message }] };
          }
          if (!isAllBad(error)) throw error;
          refusal ??= error;
          return error.problem as LogTotal;
        },
      );
      addToTotal(sum, reply, lines - (header ? 1 : 0));
      if (end < whole.end) position = positionAfter(position, bytes);
    });
    // Only a first part with no good line means that this is not a log. Later ones are just refused lines.
    if (refusal && sum.accepted + sum.dropped === 0 && whole.start === 0 && !keepGoing) throw refusal;
    return sum;
  }

  /** Whether `line` counts when it is sent. Nothing is stored. */
  async function counts(line: Uint8Array, { header }: Position): Promise<boolean> {
    const upload = header ? concat([header, line]) : line;
    return call(upload, { dryRun: true }).then(
      ({ accepted }) => accepted > 0,
      (error) => (isAllBad(error) ? false : Promise.reject(error)),
    );
  }

  /** An unfinished last line that an earlier run sent. The log has grown since, and the next part has its end. */
  let half: { bytes: Uint8Array; wasCounted?: boolean } | undefined;

  /** Drops the end of that line from `part` if its start was counted, and otherwise puts the start back before it. */
  async function joinHalfLine(part: Part, position: Position): Promise<Part> {
    if (!half) return part;
    half.wasCounted ||= await counts(half.bytes, position);
    const lineEnd = part.bytes.indexOf(NEWLINE);
    const rest = part.bytes.subarray(lineEnd < 0 ? part.bytes.length : lineEnd);
    const bytes = half.wasCounted ? rest : concat([half.bytes, part.bytes]);
    return { bytes, start: part.end - bytes.length, end: part.end };
  }

  function noteHalfLine({ bytes }: Part): void {
    const start = bytes.lastIndexOf(NEWLINE) + 1;
    if (start === 0 && half) half.bytes = concat([half.bytes, bytes]);
    else half = start < bytes.length ? { bytes: bytes.subarray(start) } : undefined;
  }

  const underWay: Promise<void>[] = [];
  let position: Position = { lines: 0 };
  for await (const part of parts) {
    if (part.end > skipBytes) {
      const stored = Promise.all([post(await joinHalfLine(part, position), position), underWay.at(-1)]).then(
        ([reply]) => {
          addToTotal(total, reply);
          onSent?.(part, total);
        },
      );
      // A failure is thrown where it is awaited, which may be after the next read.
      stored.catch(() => {});
      underWay.push(stored);
    }
    position = positionAfter(position, part.bytes);
    noteHalfLine(part);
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
    // The timer waits for the request under way. Otherwise a slow service would queue small batches without a bound.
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
    const post = (some: string[]) =>
      this.client.call(LOGS, { query, upload: some.join("\n") }).then(
        (reply) => addToTotal(this.total, reply),
        (error) => (isTooLargeForProxy(error) && some.length > 1 ? Promise.reject(error) : onError(error, some)),
      );
    const send = () => sendInHalves(lines, halveList, post);
    this.#sending = this.#sending.then(send, send);
    return this.#sending;
  }
}
