import { appendBatch } from "../forwarding/batch-log.ts";
import { keepsBatches } from "../forwarding/settings.ts";
import { type Chunk, Chunker } from "../logs/chunks.ts";
import { toNdjson } from "../logs/ndjson.ts";
import type { Carried } from "../logs/parse.ts";
import { type ReadChunk, readingFor } from "../logs/reading.ts";
import { type ReadingSettings, readingSettings } from "../logs/settings.ts";
import { admit, previewAdmission } from "../metrics/admission.ts";
import { hostsOf, splitByDomain, storeShares } from "../metrics/counting.ts";
import type { Access } from "../platform/access.ts";
import { withBuffers } from "../platform/buffer-budget.ts";
import { callObject } from "../platform/call.ts";
import { digest } from "../platform/digest.ts";
import { DRY_RUN_RECORDS, REFUSALS_KEPT } from "../platform/limits/logs.ts";
import { ChunkNames } from "./chunk-names.ts";
import type { Pin } from "./pins.ts";
import { fillHosts, fillTimes, withholdForeign } from "./placing.ts";
import { type Report, Reporter } from "./report.ts";
import { markDevices } from "./sightings.ts";
import { openSource, type SourceSettings } from "./source-settings.ts";
import { keepUnread, type UnreadOrigin } from "./unread/keeping.ts";

/** A chunk's text, its columns, and its deltas or its NDJSON are all held at once. */
export const MEMORY_PER_TEXT_BYTE = 3;

export interface Upload {
  source: string;
  /** The host of records that have none. */
  domain?: string;
  /** Overrides the source's format. */
  format?: ReadingSettings["format"];
  /** The sender's name for the body, the same on every try. */
  key?: string;
  dryRun?: boolean;
  /** Set where the body is a batch that the source kept because it could not read it. */
  replays?: UnreadOrigin;
}

/** `kept` counts the rejected lines that can be replayed. */
export type IngestReport = Report & { kept?: number };

type Read = ReadChunk & { withheld: number };

function readingSettingsJson(settings: SourceSettings, format: Upload["format"]): string {
  const own = Object.entries(settings).filter(([name]) => name in readingSettings);
  return JSON.stringify({ ...Object.fromEntries(own), ...(format && { format }) });
}

/** Takes one body through its stages, a chunk at a time: read, pin, forward, count, mark devices. */
export class Pipeline {
  readonly #names: ChunkNames;
  readonly #settingsJson: string;
  #carried: Carried;

  constructor(
    private readonly env: Env,
    private readonly access: Access,
    private readonly upload: Upload,
    private readonly settings: SourceSettings,
    readonly reporter = new Reporter(),
  ) {
    this.#carried = { lines: 0, header: upload.replays?.header };
    this.#names = new ChunkNames(upload);
    this.#settingsJson = readingSettingsJson(settings, upload.format);
  }

  /** Returns how much of the chunk's text it took. */
  async take(chunk: Chunk): Promise<number> {
    const read = await (this.upload.dryRun ? this.#preview(chunk) : this.#store(chunk));
    this.#carried = read.carried;
    return read.length;
  }

  #read(chunk: Chunk, settingsJson: string): Read {
    const { domain, dryRun } = this.upload;
    const read = readingFor(settingsJson, dryRun || keepsBatches(this.settings)).read(chunk, this.#carried);
    if (domain) fillHosts(read.batch, domain);
    return { ...read, withheld: withholdForeign(read, this.access) };
  }

  async #preview(chunk: Chunk): Promise<Read> {
    const read = this.#read(chunk, this.#settingsJson);
    const { report } = this.reporter;
    fillTimes(read.batch, this.upload.replays?.arrivedMs ?? Date.now());
    const room = Math.min(read.batch.rows, DRY_RUN_RECORDS - (report.records?.length ?? 0));
    const lines = new TextDecoder().decode(toNdjson(read.batch, room)).split("\n").slice(0, -1);
    report.records = [...(report.records ?? []), ...lines.map((line) => JSON.parse(line))];
    this.reporter.add(read, await previewAdmission(this.env, hostsOf(read.batch), report.domains));
    return read;
  }

  async #store(chunk: Chunk): Promise<Read> {
    const { env, access, settings, reporter } = this;
    const { source, domain, replays } = this.upload;
    let read = this.#read(chunk, this.#settingsJson);
    const { name, isRepeatable } = replays ? { name: replays.name, isRepeatable: true } : this.#names.next(chunk, read);
    const hosts = hostsOf(read.batch);
    const admitted = await admit(env, hosts);
    const withheld = read.withheld > 0 && admitted.length === hosts.length;
    const proposed: Pin = { arrivedMs: Date.now(), settings: this.#settingsJson, admitted, withheld };
    const { batch, refusals, dropped } = read;
    const outcome = {
      accepted: batch.rows,
      // Replayed lines were counted as rejected when they came.
      rejected: replays ? 0 : refusals.count,
      dropped,
      refusals: refusals.listed.slice(0, replays ? 0 : REFUSALS_KEPT),
    };
    // A chunk with no records is not pinned, so that it can be sent again once the settings are right.
    const offered = isRepeatable && batch.rows > 0 ? proposed : undefined;
    const { earlier, wasUnread } = await callObject(env.SOURCE, source, async (stub) =>
      stub.pin(name, offered, outcome),
    );
    const pin = earlier ?? proposed;
    if (pin.settings !== this.#settingsJson) read = this.#read(chunk, pin.settings);
    const receipt = { name: earlier || offered ? name : crypto.randomUUID(), firstTriedMs: pin.arrivedMs };
    const arrivedMs = replays?.arrivedMs ?? pin.arrivedMs;
    fillTimes(read.batch, arrivedMs);

    // The log comes first: it is the one stage that may refuse for lack of room, and then nothing has been counted.
    if (keepsBatches(settings)) {
      // A token that may write more of the same chunk sends on a different batch.
      const id = read.withheld > 0 ? `${receipt.name}-${read.withheld}` : receipt.name;
      await appendBatch(env, source, {
        id,
        ndjson: toNdjson(read.batch),
        records: read.batch.rows,
        arrivedMs: pin.arrivedMs,
      });
    }
    const shares = splitByDomain(read.batch, pin.admitted);
    const repeated = await storeShares(env, shares, receipt);
    const devicesRefused = await markDevices(env, access, settings.space ?? "default", read.batch);

    // A chunk with no records is kept under its own name, so that it counts once if it is both sent again and replayed.
    const staysUnread = read.batch.rows === 0 && read.unread.lines.length > 0;
    if (read.unread.lines.length > 0) {
      const { header } = this.#carried;
      const origin = { name: staysUnread ? name : digest(receipt.name, "unread"), arrivedMs, header, domain };
      const lines = { chunk, linesBefore: this.#carried.lines, read };
      const kept = await keepUnread(env, source, { ...origin, grant: access.grant }, lines);
      const report: IngestReport = reporter.report;
      if (kept > 0) report.kept = (report.kept ?? 0) + kept;
    }
    if (wasUnread && !staysUnread) await callObject(env.SOURCE, source, (stub) => stub.settleUnread(name));

    reporter.add(
      read,
      shares.map(({ domain }) => domain),
    );
    // On a first try, a repeat is only a call of our own whose reply was lost.
    if (earlier) reporter.report.duplicates += repeated;
    if (devicesRefused > 0) reporter.report.devicesRefused = (reporter.report.devicesRefused ?? 0) + devicesRefused;
    return read;
  }
}

/** Counts and forwards a body of log lines. When it returns, all that it accepted is stored. */
export async function ingestLogs(
  env: Env,
  access: Access,
  upload: Upload,
  body: AsyncGenerator<Uint8Array>,
): Promise<IngestReport> {
  try {
    const pipeline = new Pipeline(env, access, upload, await openSource(env, upload.source));
    const chunker = await Chunker.open(body);
    await withBuffers(MEMORY_PER_TEXT_BYTE * chunker.capacity, async (renew) => {
      for (let chunk = await chunker.next(); chunk; chunk = await chunker.next()) {
        chunker.consume(await pipeline.take(chunk));
        renew();
      }
    });
    return pipeline.reporter.report;
  } finally {
    await body.return(undefined);
  }
}
