import type { Access } from "../../platform/auth/access.ts";
import { digest } from "../../platform/digest.ts";
import type { RequestMemory } from "../../platform/http/request-memory.ts";
import { DRY_RUN_RECORDS, REFUSALS_KEPT } from "../../platform/limits/logs.ts";
import { logFailure } from "../../platform/log.ts";
import { callObject } from "../../platform/objects/call.ts";
import type { Receipt } from "../../platform/storage/receipts.ts";
import { type EncodedChunk, encodeChunk, previewDomains, storeChunk } from "../metrics/counting.ts";
import { listPartitions } from "../metrics/partition/calls.ts";
import type { SlotRange } from "../metrics/slots.ts";
import { type Chunk, Chunker } from "../parse/chunks/chunker.ts";
import { type Carried, type ParsedChunk, Rejections } from "../parse/parsed-chunk.ts";
import { parserFor } from "../parse/parser.ts";
import { toNdjson } from "../parse/records/ndjson.ts";
import { NO_GEO } from "../parse/rules/step.ts";
import { type ParserSettings, parserSettings } from "../parse/settings.ts";
import { appendBatch, type PackedBatch, packBatch } from "../source/batch-log/calls.ts";
import { keepsBatches } from "../source/forwarding/settings.ts";
import type { Attempt } from "../source/retries/attempts.ts";
import type { ChunkContext } from "../source/retries/idempotency-records.ts";
import { type ChunkOutcome, NO_LINES } from "../source/retries/intake-counters.ts";
import { openSource, type SourceSettings } from "../source/settings.ts";
import type { Unstored } from "../source/source.ts";
import { keepUnread, type UnreadOrigin } from "../source/unread/calls.ts";
import { ChunkNames } from "./chunk-names.ts";
import { countWithoutHost, fillTimes, withholdForeign } from "./defaults.ts";
import { markDevices } from "./device-activity.ts";
import { openGeo } from "./geo/files.ts";
import type { Reporter } from "./report.ts";

/** A chunk's text, its columns, and its deltas or its NDJSON are all held at once. */
export const MEMORY_PER_TEXT_BYTE = 3;
/** When a request fails, the Source is told to expect a retry of at most this many of its chunks that are not repeatable. */
const MAX_UNREPEATABLE_CHUNKS = 1000;

export interface Upload {
  source: string;
  /** The host of records that have none. */
  domain?: string;
  /** Overrides the source's format. */
  format?: ParserSettings["format"];
  /** Overrides the source's zone. */
  timeZone?: string;
  /** The sender's name for the body, the same on every try. */
  key?: string;
  dryRun?: boolean;
  /** For a dry run: settings to try in place of the source's. */
  settings?: SourceSettings;
  /** Set where the body is a batch that the source kept because it could not read it. */
  replays?: UnreadOrigin;
}

/** `withheld` counts the records that were rejected because the token may not write to their hosts. */
type Read = ParsedChunk & { withheld: number };

interface Encoded {
  read: Read;
  packed: PackedBatch | undefined;
  encoded: EncodedChunk;
}

interface BegunChunk extends Encoded {
  context: ChunkContext;
  attempt: Attempt;
  receipt: Receipt;
  isRetry: boolean;
  wasUnread: boolean;
}

function parserSettingsJson(
  settings: SourceSettings,
  { format, replays, timeZone = replays?.timeZone }: Upload,
): string {
  const own = Object.entries(settings).filter(([name]) => name in parserSettings);
  return JSON.stringify({ ...Object.fromEntries(own), ...(format && { format }), ...(timeZone && { timeZone }) });
}

/** Takes one body through its stages, a chunk at a time: read, begin an attempt, forward, count, mark devices. */
export class Pipeline {
  readonly #names: ChunkNames;
  readonly #settingsJson: string;
  #carried: Carried;
  #geo = NO_GEO;
  /** The cached settings may predate the source's first sink, so the Source's reply to each attempt corrects this. */
  #forwards: boolean;
  /** The attempt whose records are not stored yet. The Source has counted its lines, and must subtract them if it fails. */
  #unstored: Unstored | undefined;
  readonly #unrepeatable: Attempt[] = [];

  constructor(
    private readonly env: Env,
    private readonly access: Access,
    private readonly upload: Upload,
    private readonly settings: SourceSettings,
    private readonly reporter: Reporter,
  ) {
    this.#carried = { lines: 0, header: upload.replays?.header };
    this.#forwards = keepsBatches(settings);
    this.#names = new ChunkNames(upload);
    this.#settingsJson = parserSettingsJson(settings, upload);
  }

  /** Returns how much of the chunk's text it took. */
  async take(chunk: Chunk): Promise<number> {
    this.#geo = await openGeo(this.env);
    const read = await (this.upload.dryRun ? this.#preview(chunk) : this.#store(chunk));
    this.#carried = read.carried;
    return read.length;
  }

  /** Adds the records that the body's envelope refused, which no chunk holds, to the source's figures. */
  async countRejections({ count, listed, causes }: Rejections): Promise<void> {
    if (count === 0 || this.upload.dryRun) return;
    const { id: chunk } = this.#names.of(new TextEncoder().encode(JSON.stringify({ count, listed })));
    const attempt = { id: crypto.randomUUID(), chunk, isRepeatable: true, arrivedMs: Date.now() };
    const outcome = { ...NO_LINES, rejected: count, refusals: listed.slice(0, REFUSALS_KEPT), causes: causes.all };
    await callObject(this.env.SOURCE, this.upload.source, async (stub) =>
      stub.beginAttempt(attempt, undefined, outcome, false),
    );
  }

  /** Tells the Source that the request has failed. If it cannot be told, the retry puts its figures right. */
  async abandon(): Promise<void> {
    const [unstored, unrepeatable] = [this.#unstored, this.#unrepeatable];
    if (!unstored && unrepeatable.length === 0) return;
    const { source } = this.upload;
    await callObject(this.env.SOURCE, source, async (stub) => stub.abandon(unstored, unrepeatable)).catch((error) =>
      logFailure("failure_not_noted", error, { source }),
    );
  }

  #read(chunk: Chunk, settingsJson: string): Read {
    const { domain, dryRun } = this.upload;
    const read = parserFor(settingsJson, dryRun || this.#forwards).parse(chunk, this.#carried, domain, this.#geo);
    if (dryRun) this.reporter.count("withoutHost", countWithoutHost(read.batch));
    return { ...read, withheld: withholdForeign(read, this.access) };
  }

  async #preview(chunk: Chunk): Promise<Read> {
    const read = this.#read(chunk, this.#settingsJson);
    const { report } = this.reporter;
    fillTimes(read.batch, this.upload.replays?.arrivedMs ?? Date.now());
    const room = Math.min(read.batch.rows, DRY_RUN_RECORDS - (report.records?.length ?? 0));
    const lines = new TextDecoder().decode(toNdjson(read.batch, room)).split("\n").slice(0, -1);
    report.records = [...(report.records ?? []), ...lines.map((line) => JSON.parse(line))];
    this.reporter.add(read, await previewDomains(this.env, read.batch, report.domains));
    return read;
  }

  async #store(chunk: Chunk): Promise<Read> {
    const { env, reporter } = this;
    const begun = await this.#begin(chunk);
    const { read, context, attempt, receipt, packed, encoded, isRetry } = begun;
    const { batch } = read;

    // The log comes first: it is the one stage that may refuse for lack of room, and then nothing has been counted.
    if (packed) {
      // Another token may be allowed more of this chunk's records. Its batch must not be taken for a repeat of this one.
      const id = read.withheld > 0 ? `${receipt.name}-${read.withheld}` : receipt.name;
      await appendBatch(env, this.upload.source, { id, ...packed, records: batch.rows, arrivedMs: context.arrivedMs });
    }
    const { duplicates, domains } = await storeChunk(env, encoded, { receipt, isRetry, isPartial: read.withheld > 0 });
    this.#unstored = undefined;
    reporter.count("duplicates", duplicates);
    if (isRetry) {
      const outcome = this.#outcomeOf(read);
      await callObject(env.SOURCE, this.upload.source, async (stub) => stub.finishRetry(attempt, outcome, duplicates));
    }
    reporter.count("devicesRefused", await markDevices(env, this.access, this.settings.space ?? "default", batch));
    await this.#keepUnread(chunk, begun);

    reporter.add(read, domains);
    return read;
  }

  /**
   * Parses the chunk and begins an attempt in the Source. A retry is parsed again with the settings of its first attempt.
   * If the chunk starts with an earlier chunk, only that part is taken, as a retry, and the rest becomes the next chunk.
   */
  async #begin(chunk: Chunk, findsPrefixes = !this.upload.replays): Promise<BegunChunk> {
    const { source, replays } = this.upload;
    const read = this.#read(chunk, this.#settingsJson);
    const named = replays
      ? { id: { name: replays.name, key: replays.key ?? replays.name }, content: replays.name }
      : this.#names.of(chunk.bytes.subarray(0, read.length));
    const isRepeatable = replays !== undefined || this.#names.isRepeatable(read);
    const ranges = await listPartitions(this.env);
    const attempt: Attempt = { id: crypto.randomUUID(), chunk: named.id, isRepeatable, arrivedMs: Date.now() };
    const proposed: ChunkContext = { arrivedMs: attempt.arrivedMs, settings: this.#settingsJson };
    const [offered, outcome] = [read.batch.rows > 0 ? proposed : undefined, this.#outcomeOf(read)];
    // Encoding before the Source answers is quicker, because the columns are still in the processor's cache. A retry does it again.
    let encoded = this.#encode(read, proposed, ranges);
    this.#unstored = { ...attempt, causes: outcome.causes };
    if (!isRepeatable && this.#unrepeatable.length < MAX_UNREPEATABLE_CHUNKS) this.#unrepeatable.push(attempt);
    const begin = (finds: boolean) =>
      callObject(this.env.SOURCE, source, (stub) => stub.beginAttempt(attempt, offered, outcome, finds));
    let begun = await begin(findsPrefixes);
    while ("prefixes" in begun) {
      const length = this.#names.prefixLength(chunk, begun.prefixes);
      if (length !== undefined) return this.#begin({ ...chunk, length }, false);
      begun = await begin(false);
    }
    this.#names.advance(named);

    const { earlier, wasUnread, forwards } = begun;
    const context = earlier ?? proposed;
    if (earlier || forwards !== this.#forwards) {
      this.#forwards = forwards;
      encoded = this.#encode(this.#read(chunk, context.settings), context, ranges);
    }
    const receipt = { name: begun.receipt, firstTriedMs: context.arrivedMs };
    return { ...encoded, context, attempt, receipt, isRetry: earlier !== undefined, wasUnread };
  }

  #outcomeOf({ batch, rejections, dropped }: Read): ChunkOutcome {
    // Replayed lines were counted as rejected when they came.
    const { count, listed, causes } = this.upload.replays ? new Rejections() : rejections;
    return {
      accepted: batch.rows,
      rejected: count,
      dropped,
      refusals: listed.slice(0, REFUSALS_KEPT),
      causes: causes.all,
    };
  }

  #encode(read: Read, { arrivedMs }: ChunkContext, ranges: SlotRange[]): Encoded {
    fillTimes(read.batch, this.upload.replays?.arrivedMs ?? arrivedMs);
    // Sinks get whole values, and encoding cuts them to the length of a key.
    const packed = this.#forwards ? packBatch(toNdjson(read.batch)) : undefined;
    return { read, packed, encoded: encodeChunk(read.batch, ranges) };
  }

  async #keepUnread(chunk: Chunk, { read, context, attempt, receipt, wasUnread }: BegunChunk): Promise<void> {
    const { name, key } = attempt.chunk;
    const { source, domain, replays, timeZone = replays?.timeZone } = this.upload;
    const { header, lines: linesBefore } = this.#carried;
    // A chunk with no records is kept under its own name, so that it counts once if it is both sent again and replayed.
    const staysUnread = read.batch.rows === 0 && read.unread.lines.length > 0;
    if (read.unread.lines.length > 0) {
      const arrivedMs = replays?.arrivedMs ?? context.arrivedMs;
      const origin = {
        ...(staysUnread ? { name, key } : { name: digest(receipt.name, "unread") }),
        arrivedMs,
        header,
        domain,
        timeZone,
        grant: this.access.grant,
      };
      const kept = await keepUnread(this.env, source, origin, { chunk, linesBefore, read }, wasUnread);
      this.reporter.count("kept", kept);
    }
    if (wasUnread && !staysUnread) await callObject(this.env.SOURCE, source, (stub) => stub.markReplayed(name));
  }
}

/** A body's lines, and the records that its envelope has refused by the time that they end. */
interface Opened {
  lines: AsyncGenerator<Uint8Array>;
  rejections: Rejections;
}

/** Counts and forwards a body of log lines. When it returns, all that it accepted is stored. */
export async function ingestLogs(
  env: Env,
  access: Access,
  memory: RequestMemory,
  upload: Upload,
  { lines, rejections }: Opened,
  reporter: Reporter,
): Promise<void> {
  let pipeline: Pipeline | undefined;
  try {
    const settings = upload.settings ?? (await openSource(env, upload.source));
    pipeline = new Pipeline(env, access, upload, settings, reporter);
    const chunker = await Chunker.open(lines);
    const hold = (bytes: number) => memory.hold(bytes, MEMORY_PER_TEXT_BYTE * chunker.capacity);
    for (let chunk = await chunker.next(hold); chunk; chunk = await chunker.next(hold)) {
      await hold(chunker.capacity + (MEMORY_PER_TEXT_BYTE - 1) * chunk.length);
      chunker.consume(await pipeline.take(chunk));
    }
    await pipeline.countRejections(rejections);
    reporter.addRejections(rejections);
  } catch (error) {
    await pipeline?.abandon();
    throw error;
  } finally {
    await lines.return(undefined);
  }
}
