import { Buffer } from "node:buffer";
import { CHUNK_BYTES, CHUNK_LINES } from "../../../platform/limits/logs.ts";
import { MAX_LISTED_ERRORS } from "../../../platform/limits/platform.ts";
import { KB, MB, SECOND_MS } from "../../../platform/units.ts";
import { ESCAPE, HASH, NEWLINE, OPEN_BRACE, SPACE } from "../../../structures/bytes/ascii.ts";
import { keepShape } from "../../../structures/shapes.ts";
import { ChunkText } from "../chunks/chunk-text.ts";
import { type Chunk, chunkOf } from "../chunks/chunker.ts";
import { native } from "../formats/native.ts";
import { type Carried, type ParsedChunk, Rejections } from "../parsed-chunk.ts";
import type { ColumnsReader } from "../readers/columns.ts";
import { passesDeferredChecks } from "../readers/deferred-checks.ts";
import { type Binding, type LineReader, NO_MATCH } from "../readers/reader.ts";
import { ReaderSet, type Unmatched } from "../readers/reader-set.ts";
import { RecordBatch } from "../records/batch.ts";
import { unescapeBackslashes } from "../values/escapes.ts";
import type { LocalZone } from "../values/local-zone.ts";
import { removeColours } from "./colours.ts";
import { prefix, readPrefix } from "./prefixes.ts";
import { RowWriter, TextQueue } from "./row-writer.ts";
import { localOffsetMs, timeBetween, wrapperTime } from "./wrapper-times.ts";

/** A shorter text has its lines counted first, so that a small batch does not pay for large columns. */
const SHORT_TEXT_BYTES = 512 * KB;
const MAX_HEADER_BYTES = 8 * KB;
/** A shipper's wrapper may hold a journal's time and tag, a container runtime's prefix, and then a syslog header. */
const MAX_WRAPPERS = 6;
/** Finding the nearest format is slow, so this stays the reason of all but a chunk's first such lines. */
const UNMATCHED = "in none of the source's formats, like many lines before it in its batch";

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
  /**
   * How many wrappers the last line had, or -1. At that depth `#lastReader` is tried before looking for a prefix, which is
   * safe because a built-in layout fits no line that has one.
   */
  #lastWrappers = -1;
  /** Where the current line starts, or its decoded form. */
  #lineStart = 0;
  #unmatched: Unmatched[] = [];
  #unmatchedLine = 0;
  #explained = 0;
  #firstRecord: string | undefined;
  /** Why the current line is to be rejected, if it is. */
  #reason: string | undefined;

  constructor(
    { bytes, length, scratchStart }: Chunk,
    private readonly readers: ReaderSet,
    carried: Carried,
    private readonly defersChecks: boolean,
    zone?: LocalZone,
  ) {
    this.#text = new ChunkText(bytes, scratchStart, zone);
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
      this.#lineStart = start;
      const end = this.#readLine(start, 0, false);
      if (this.#reason !== undefined) this.#reject(this.#reason);
      else if (!this.distinctive && batch.rows > rows) this.#compareWithFirst(start, end);
      start = end + 1;
    }
    this.#queue.flush();
    return start;
  }

  #reject(reason: string): void {
    const explains = reason === UNMATCHED && this.#explained++ < MAX_LISTED_ERRORS;
    this.rejections.add(
      this.line,
      explains ? this.readers.explainMismatch(this.#text, this.#unmatched, this.#columns) : reason,
    );
    this.unread.lines.push(this.line);
  }

  /** Reads a line inside this many `wrappers`. Like the other `read` methods, it returns where the line's newline is. */
  #readLine(from: number, wrappers: number, mayBeTag: boolean): number {
    const text = this.#text;
    const { bytes } = text;
    let start = text.skipBlanks(from);
    // Files that were joined have a byte order mark at each join, and syslog has one before a message.
    if (bytes[start] === 0xef && bytes[start + 1] === 0xbb && bytes[start + 2] === 0xbf)
      start = text.skipBlanks(start + 3);
    const first = bytes[start];
    if (first === NEWLINE) return start;
    if (first === HASH) return this.#readComment(start);
    if (first === ESCAPE) return this.#readWithoutColours(start, wrappers, mayBeTag);
    if (first === OPEN_BRACE) {
      const end = this.#readJson(start, wrappers);
      return end === NO_MATCH ? this.#readText(start, wrappers) : end;
    }
    if (wrappers === this.#lastWrappers) {
      const end = this.#readAsLast(start);
      if (end !== NO_MATCH) return end;
    }
    const hasPrefix = wrappers < MAX_WRAPPERS && readPrefix(text, start, this.readers.ownStarts, mayBeTag);
    return hasPrefix ? this.#readBehindPrefix(start, wrappers) : this.#readText(start, wrappers);
  }

  #readWithoutColours(start: number, wrappers: number, mayBeTag: boolean): number {
    const text = this.#text;
    const end = removeColours(text, start);
    this.#lineStart = text.start;
    this.#readLine(text.start, wrappers, mayBeTag);
    return end;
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
    const { wrappedSpan, hasWrapperTime } = json.shape;
    this.#reason = json.binding.rejection;
    if (this.#reason !== undefined || !this.#write(json)) {
      // A wrapper may have a `status` of its own, such as "info". If its line fails too, that is the reason given.
      const outerReason = json.binding.rejection === undefined ? this.#reason : undefined;
      const span = wrappers < MAX_WRAPPERS ? wrappedSpan : -1;
      if (span >= 0) this.#readWrapped(json.spans[span], json.spans[span + 1], wrappers);
      if (this.batch.rows === rows) this.#reason = outerReason ?? this.#reason;
    }
    if (hasWrapperTime && this.#lacksTime(rows)) this.batch.numbers.time[rows] = wrapperTime(text, start);
    return end;
  }

  #readWrapped(start: number, end: number, wrappers: number): void {
    const text = this.#text;
    text.start = start;
    text.end = end;
    text.decode(unescapeBackslashes);
    const decodedEnd = text.end;
    this.#reason = undefined;
    this.#lineStart = text.start;
    const lineEnd = this.#readLine(text.start, wrappers + 1, false);
    if (this.#reason === undefined && hasText(text.bytes, lineEnd, decodedEnd)) {
      this.rejections.add(this.line, "it wraps several lines, and only the first was read: send each on its own");
    }
  }

  #readBehindPrefix(start: number, wrappers: number): number {
    const text = this.#text;
    const { rows, numbers } = this.batch;
    const { timeStart, timeEnd } = prefix;
    if (prefix.isPartial) {
      this.#reason = "it is only a part of a long line, which the container runtime has split";
      return text.lineEnd(start);
    }
    const lineStart = this.#lineStart;
    const end = this.#readLine(prefix.end, wrappers + 1, prefix.mayPrecedeTag);
    if (this.#reason !== undefined) {
      // A format may begin as a prefix does, so a line that failed is tried again whole.
      this.#lineStart = lineStart;
      return this.#readText(start, wrappers);
    }
    if (this.#lacksTime(rows)) numbers.time[rows] = timeBetween(text, timeStart, timeEnd);
    else if (this.batch.rows > rows && this.#binding?.hasLocalTime && !text.zone) {
      const endMs = numbers.time[rows] + SECOND_MS * (numbers.duration[rows] || 0);
      numbers.time[rows] -= localOffsetMs(text, timeStart, timeEnd, endMs);
    }
    return end;
  }

  /** Whether a record was just written in `row`, without a time. */
  #lacksTime(row: number): boolean {
    return this.batch.rows > row && Number.isNaN(this.batch.numbers.time[row]);
  }

  #readAsLast(start: number): number {
    const last = this.#lastReader;
    const end = last ? last.read(this.#text, start, this.defersChecks) : NO_MATCH;
    if (!last || end === NO_MATCH || this.#write(last)) return end;
    this.#reason = undefined;
    return NO_MATCH;
  }

  #readText(start: number, wrappers: number): number {
    const text = this.#text;
    const { customLayouts } = this.readers;
    // A user's several layouts may fit the same line, so their order decides, and not the line before.
    const triesLast = customLayouts <= 1 && wrappers !== this.#lastWrappers;
    let reason = this.#reason === UNMATCHED ? undefined : this.#reason;
    let end = triesLast ? this.#readAsLast(start) : NO_MATCH;
    if (end !== NO_MATCH) {
      if (customLayouts === 0) this.#lastWrappers = wrappers;
      return end;
    }
    for (const reader of this.readers.textReaders(this.#columns)) {
      end = reader.read(text, start);
      if (end === NO_MATCH) continue;
      if (this.#write(reader)) {
        this.#lastReader = reader;
        if (customLayouts === 0) this.#lastWrappers = wrappers;
        this.hasDeferredChecks ||= this.defersChecks && reader.canDeferChecks === true;
        return end;
      }
      reason ??= this.#reason;
    }
    this.#reason = reason ?? UNMATCHED;
    if (this.#unmatchedLine !== this.line) [this.#unmatched, this.#unmatchedLine] = [[], this.line];
    this.#unmatched.push({ start, lineStart: this.#lineStart });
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
export function parseLines(
  chunk: Chunk,
  readers: ReaderSet,
  carried: Carried,
  zone?: LocalZone,
  defersChecks = true,
): ParsedChunk {
  const parser = new LineParser(chunk, readers, carried, defersChecks, zone);
  let { length } = chunk;
  if (chunk.isOverlong) parser.rejections.add(++parser.line, `longer than ${CHUNK_BYTES / MB} MB`);
  else length = parser.readLines(length);
  const { batch, rejections, unread, format, distinctive, line, header } = parser;
  if (parser.hasDeferredChecks && !passesDeferredChecks(batch)) return parseLines(chunk, readers, carried, zone, false);
  return { batch, rejections, dropped: 0, unread, length, format, distinctive, carried: { lines: line, header } };
}

// After one line, a parser holds an instance of each class that is made for every chunk.
const specimenChunk = chunkOf(Buffer.from('{"status":0}\n'));
const specimen = new LineParser(specimenChunk, new ReaderSet([native], []), { lines: 0 }, true);
specimen.readLines(1);
keepShape(specimen);
