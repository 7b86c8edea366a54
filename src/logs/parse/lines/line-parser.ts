import { Buffer } from "node:buffer";
import { CHUNK_BYTES, CHUNK_LINES } from "../../../platform/limits/logs.ts";
import { KB, MB } from "../../../platform/units.ts";
import { ESCAPE, HASH, NEWLINE, OPEN_BRACE, SPACE } from "../../../structures/bytes/ascii.ts";
import { keepShape } from "../../../structures/shapes.ts";
import { ChunkText } from "../chunks/chunk-text.ts";
import { type Chunk, chunkOf } from "../chunks/chunker.ts";
import { native } from "../formats/native.ts";
import { type Carried, type ParsedChunk, Rejections } from "../parsed-chunk.ts";
import type { ColumnsReader } from "../readers/columns.ts";
import { passesDeferredChecks } from "../readers/deferred-checks.ts";
import { type Binding, type LineReader, NO_MATCH } from "../readers/reader.ts";
import { ReaderSet } from "../readers/reader-set.ts";
import { RecordBatch } from "../records/batch.ts";
import { unescapeBackslashes } from "../values/escapes.ts";
import { RowWriter, TextQueue } from "./row-writer.ts";
import { type Prefix, readPrefix, timeBetween, wrapperTime } from "./wrappers.ts";

/** A shorter text has its lines counted first, so that a small batch does not pay for large columns. */
const SHORT_TEXT_BYTES = 512 * KB;
const MAX_HEADER_BYTES = 8 * KB;
/** A shipper's wrapper may hold a container runtime's, which holds a syslog message. */
const MAX_WRAPPERS = 3;

function hasText(bytes: Uint8Array, start: number, end: number): boolean {
  for (let at = start; at < end; at++) if (bytes[at] > SPACE) return true;
  return false;
}

function countLines(text: ChunkText, length: number): number {
  let lines = 0;
  for (let start = 0; start < length && lines < CHUNK_LINES; start = text.lineEnd(start) + 1) lines++;
  return lines;
}

/** Turns each line of a chunk into a row or a rejection. */
class LineParser {
  readonly batch: RecordBatch;
  readonly rejections = new Rejections();
  readonly unread: ParsedChunk["unread"] = { lines: [], headers: [] };
  format: string | undefined;
  distinctive = false;
  hasDeferredChecks = false;
  line: number;
  header: string | undefined;
  readonly #text: ChunkText;
  readonly #queue: TextQueue;
  readonly #writers = new Map<Binding, RowWriter>();
  #binding: Binding | undefined;
  #writer: RowWriter | undefined;
  #columns: ColumnsReader | undefined;
  /** The text reader that read the last line, and is tried first. */
  #lastReader: LineReader | undefined;
  #firstRecord: string | undefined;
  /** Why the current line is to be rejected, if it is. */
  #reason: string | undefined;

  constructor(
    { bytes, length, scratchStart }: Chunk,
    private readonly readers: ReaderSet,
    carried: Carried,
    private readonly defersChecks: boolean,
  ) {
    this.#text = new ChunkText(bytes, scratchStart);
    this.batch = new RecordBatch(length < SHORT_TEXT_BYTES ? countLines(this.#text, length) : CHUNK_LINES);
    this.#queue = new TextQueue(this.batch, this.#text, readers.wanted.length);
    this.line = carried.lines;
    if (carried.header !== undefined) this.#useHeader(carried.header);
  }

  /** Reads at most CHUNK_LINES lines, and returns the position behind the last. */
  readLines(length: number): number {
    const { batch } = this;
    const lastLine = this.line + CHUNK_LINES;
    let start = 0;
    while (start < length && this.line < lastLine) {
      const { rows } = batch;
      batch.lines[rows] = ++this.line;
      this.#queue.makeRoom();
      this.#reason = undefined;
      const end = this.#readLine(start, 0);
      if (this.#reason !== undefined) this.#reject(this.#reason);
      else if (!this.distinctive && batch.rows > rows) this.#compareWithFirst(start, end);
      start = end + 1;
    }
    this.#queue.flush();
    return start;
  }

  #reject(reason: string): void {
    this.rejections.add(this.line, reason);
    this.unread.lines.push(this.line);
  }

  /** Reads a line inside this many `wrappers`. Like the other `read` methods, it returns where the line's newline is. */
  #readLine(from: number, wrappers: number): number {
    const text = this.#text;
    const { bytes } = text;
    let start = text.skipBlanks(from);
    // Files that were joined have a byte order mark at each join, and syslog has one before a message.
    if (bytes[start] === 0xef && bytes[start + 1] === 0xbb && bytes[start + 2] === 0xbf)
      start = text.skipBlanks(start + 3);
    const first = bytes[start];
    if (first === NEWLINE) return start;
    if (first === HASH) return this.#readComment(start);
    if (first === ESCAPE) {
      this.#reason = "it begins with a terminal's colour code: save the log without colours";
      return text.lineEnd(start);
    }
    if (first === OPEN_BRACE) {
      const end = this.#readJson(start, wrappers);
      if (end !== NO_MATCH) return end;
    } else if (wrappers < MAX_WRAPPERS) {
      // A user's own layout or columns may begin with a time, which is then no prefix.
      const prefix = readPrefix(text, start, !this.readers.hasCustomLayout && !this.#columns);
      if (prefix) return this.#readBehind(prefix, start, wrappers);
    }
    return this.#readText(start);
  }

  #readComment(start: number): number {
    const end = this.#text.lineEnd(start);
    const header = /^#\s*fields:(.*)/i.exec(this.#text.text(start, Math.min(end, start + MAX_HEADER_BYTES)))?.[1];
    if (header === undefined) return end;
    this.#useHeader(header);
    this.unread.headers.push(this.line);
    return end;
  }

  #useHeader(header: string): void {
    this.header = header;
    this.#columns = this.readers.columnsFor(header);
    this.#lastReader = this.#columns;
  }

  #readJson(start: number, wrappers: number): number {
    const text = this.#text;
    const { json } = this.readers;
    const end = json.read(text, start);
    if (end === NO_MATCH) return NO_MATCH;
    const { rows } = this.batch;
    this.#reason = json.binding.rejection;
    if (this.#reason !== undefined || !this.#write(json)) {
      // A wrapper may have a `status` of its own, such as "info". If its line fails too, that is the reason given.
      const outerReason = json.binding.rejection === undefined ? this.#reason : undefined;
      const span = wrappers < MAX_WRAPPERS ? json.wrappedSpan() : -1;
      if (span >= 0) this.#readWrapped(json.spans[span], json.spans[span + 1], wrappers);
      if (this.batch.rows === rows) this.#reason = outerReason ?? this.#reason;
    }
    if (this.#lacksTime(rows)) this.batch.numbers.time[rows] = wrapperTime(text, start);
    return end;
  }

  #readWrapped(start: number, end: number, wrappers: number): void {
    const text = this.#text;
    text.start = start;
    text.end = end;
    text.decode(unescapeBackslashes);
    const decodedEnd = text.end;
    this.#reason = undefined;
    const lineEnd = this.#readLine(text.start, wrappers + 1);
    if (this.#reason === undefined && hasText(text.bytes, lineEnd, decodedEnd)) {
      this.rejections.add(this.line, "it wraps several lines, and only the first was read: send each on its own");
    }
  }

  #readBehind(prefix: Prefix, start: number, wrappers: number): number {
    const { rows } = this.batch;
    const end = this.#readLine(prefix.end, wrappers + 1);
    if (this.#lacksTime(rows))
      this.batch.numbers.time[rows] = timeBetween(this.#text, prefix.timeStart, prefix.timeEnd);
    // A source's own format may include the prefix, so a line that failed is tried again whole.
    return this.#reason === undefined ? end : this.#readText(start);
  }

  /** Whether a record was just written in `row`, without a time. */
  #lacksTime(row: number): boolean {
    return this.batch.rows > row && Number.isNaN(this.batch.numbers.time[row]);
  }

  #readText(start: number): number {
    const text = this.#text;
    const last = this.#lastReader;
    let end = last ? last.read(text, start, this.defersChecks) : NO_MATCH;
    if (last && end !== NO_MATCH && this.#write(last)) return end;
    for (const reader of this.readers.textReaders(this.#columns)) {
      const earlierReason = this.#reason;
      end = reader === last ? NO_MATCH : reader.read(text, start);
      if (end === NO_MATCH) continue;
      if (this.#write(reader)) {
        this.#lastReader = reader;
        this.hasDeferredChecks ||= this.defersChecks && reader.canDeferChecks === true;
        return end;
      }
      this.#reason = earlierReason ?? this.#reason;
    }
    this.#reason ??= this.readers.explainMismatch(text, start, this.#columns);
    return text.lineEnd(start);
  }

  /** Writes the line that a reader has matched. If that fails, it sets the reason. */
  #write({ binding, spans }: LineReader): boolean {
    if (binding !== this.#binding) {
      this.#binding = binding;
      this.#writer = this.#writers.get(binding);
      if (!this.#writer && binding.rejection === undefined) {
        this.#writer = new RowWriter(this.batch, this.#text, this.#queue, spans, binding);
        this.#writers.set(binding, this.#writer);
      }
    }
    this.#reason = this.#writer ? this.#writer.write() : binding.rejection;
    if (this.#reason !== undefined) return false;
    this.format ??= binding.format;
    this.distinctive ||= this.#writer?.hasRequestId() === true;
    return true;
  }

  #compareWithFirst(start: number, end: number): void {
    // A byte order mark or a carriage return does not make a line different.
    const record = this.#text.text(start, end).trim();
    this.#firstRecord ??= record;
    this.distinctive = record !== this.#firstRecord;
  }
}

/** The records of a chunk, as they were logged. The result depends only on the arguments. */
export function parseLines(chunk: Chunk, readers: ReaderSet, carried: Carried, defersChecks = true): ParsedChunk {
  const parser = new LineParser(chunk, readers, carried, defersChecks);
  let { length } = chunk;
  if (chunk.isOverlong) parser.rejections.add(++parser.line, `longer than ${CHUNK_BYTES / MB} MB`);
  else length = parser.readLines(length);
  const { batch, rejections, unread, format, distinctive, line, header } = parser;
  if (parser.hasDeferredChecks && !passesDeferredChecks(batch)) return parseLines(chunk, readers, carried, false);
  return { batch, rejections, dropped: 0, unread, length, format, distinctive, carried: { lines: line, header } };
}

// After one line, a parser holds an instance of each class that is made for every chunk.
const specimenChunk = chunkOf(Buffer.from('{"status":0}\n'));
const specimen = new LineParser(specimenChunk, new ReaderSet([native], []), { lines: 0 }, true);
specimen.readLines(1);
keepShape(specimen);
