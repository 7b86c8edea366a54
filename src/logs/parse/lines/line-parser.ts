import { CHUNK_BYTES, CHUNK_LINES } from "../../../platform/limits/logs.ts";
import { KB, MB } from "../../../platform/units.ts";
import { ESCAPE, HASH, NEWLINE, OPEN_BRACE, SPACE } from "../../../structures/bytes/ascii.ts";
import { keepShape } from "../../../structures/shapes.ts";
import { ChunkText } from "../chunks/chunk-text.ts";
import type { Chunk } from "../chunks/chunker.ts";
import { own } from "../formats/own.ts";
import { type Carried, type ParsedChunk, Rejections } from "../parsed-chunk.ts";
import type { Binding, RowWriter } from "../readers/binding.ts";
import { ColumnsReader } from "../readers/columns.ts";
import { presumptionsHold } from "../readers/deferred-checks.ts";
import { type LineReader, NO_MATCH } from "../readers/reader.ts";
import { Grammar } from "../readers/reader-set.ts";
import { RecordBatch } from "../records/batch.ts";
import { clean } from "../records/clean.ts";
import { unescapeBackslashes } from "../values/escapes.ts";
import { TextQueue } from "./text-queue.ts";
import { timeBetween, wrapperTime } from "./wrapper-time.ts";
import { LESS_THAN, type Prefix, readSyslogPrefix, readTimePrefix, startsWithTime } from "./wrappers.ts";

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

class ChunkParser {
  readonly batch: RecordBatch;
  readonly rejections = new Rejections();
  readonly unread: ParsedChunk["unread"] = { lines: [], headers: [] };
  format: string | undefined;
  distinctive = false;
  hasPresumed = false;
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
  #fault: string | undefined;

  constructor(
    { bytes, length, scratchStart }: Chunk,
    private readonly grammar: Grammar,
    carried: Carried,
    private readonly presumes: boolean,
  ) {
    this.#text = new ChunkText(bytes, scratchStart);
    this.batch = new RecordBatch(length < SHORT_TEXT_BYTES ? countLines(this.#text, length) : CHUNK_LINES);
    this.#queue = new TextQueue(this.batch, this.#text, grammar.wanted.length);
    this.line = carried.lines;
    if (carried.header !== undefined) this.#useHeader(carried.header);
  }

  /** Returns where it stopped. */
  readLines(length: number): number {
    const { batch } = this;
    const lastLine = this.line + CHUNK_LINES;
    let start = 0;
    while (start < length && this.line < lastLine) {
      const { rows } = batch;
      batch.lines[rows] = ++this.line;
      this.#queue.makeRoom();
      this.#fault = undefined;
      const end = this.#readLine(start, 0);
      if (this.#fault !== undefined) this.#refuse(this.#fault);
      else if (!this.distinctive && batch.rows > rows) this.#compareWithFirst(start, end);
      start = end + 1;
    }
    this.#queue.flush();
    return start;
  }

  #refuse(fault: string): void {
    this.rejections.add(this.line, fault);
    this.unread.lines.push(this.line);
  }

  /** Returns where the line's newline is. */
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
      this.#fault = "it begins with a terminal's colour code: save the log without colours";
      return text.lineEnd(start);
    }
    if (first === OPEN_BRACE) {
      const end = this.#readJson(start, wrappers);
      if (end !== NO_MATCH) return end;
    } else if (wrappers < MAX_WRAPPERS) {
      if (first === LESS_THAN) return this.#readBehind(readSyslogPrefix(text, start), start, wrappers);
      // A user's own layout or columns may well begin with a time.
      if (startsWithTime(bytes, start) && !this.grammar.hasCustomLayout && !this.#columns)
        return this.#readBehind(readTimePrefix(text, start), start, wrappers);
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
    this.#columns = this.grammar.underHeader(header);
    this.#lastReader = this.#columns;
  }

  #readJson(start: number, wrappers: number): number {
    const text = this.#text;
    const { json } = this.grammar;
    const end = json.read(text, start);
    if (end === NO_MATCH) return NO_MATCH;
    const { rows } = this.batch;
    const ownFault = json.binding.fault === undefined && !this.#write(json) ? this.#fault : undefined;
    if (this.batch.rows === rows) {
      const span = wrappers < MAX_WRAPPERS ? json.wrappedSpan() : -1;
      this.#fault = span < 0 ? json.binding.fault : undefined;
      if (span >= 0) {
        text.start = json.spans[span];
        text.end = json.spans[span + 1];
        text.decode(unescapeBackslashes);
        const wrappedEnd = text.end;
        const lineEnd = this.#readLine(text.start, wrappers + 1);
        if (this.#fault === undefined && hasText(text.bytes, lineEnd, wrappedEnd)) {
          this.rejections.add(this.line, "it wraps several lines, and only the first was read: send each on its own");
        }
      }
      // A wrapper may have a `status` of its own, such as "info".
      if (this.batch.rows === rows) this.#fault = ownFault ?? this.#fault;
    }
    if (this.#lacksTime(rows)) this.batch.numbers.time[rows] = wrapperTime(text, start);
    return end;
  }

  #readBehind(prefix: Prefix | undefined, start: number, wrappers: number): number {
    if (!prefix) return this.#readText(start);
    const { rows } = this.batch;
    const end = this.#readLine(prefix.end, wrappers + 1);
    if (this.#lacksTime(rows))
      this.batch.numbers.time[rows] = timeBetween(this.#text, prefix.timeStart, prefix.timeEnd);
    // A source's own format may spell the prefix out.
    return this.#fault === undefined ? end : this.#readText(start);
  }

  /** Whether a record was just written in `row`, without a time. */
  #lacksTime(row: number): boolean {
    return this.batch.rows > row && Number.isNaN(this.batch.numbers.time[row]);
  }

  #readText(start: number): number {
    const text = this.#text;
    const last = this.#lastReader;
    let end = last ? last.read(text, start, this.presumes) : NO_MATCH;
    if (last && end !== NO_MATCH && this.#write(last)) return end;
    // Under a header, only its columns are right, however many values a line has.
    const others = this.grammar.textReaders.filter((reader) => !this.#columns || !(reader instanceof ColumnsReader));
    const readers: LineReader[] = this.#columns ? [this.#columns, ...others] : others;
    for (const reader of readers) {
      const earlierFault = this.#fault;
      end = reader === last ? NO_MATCH : reader.read(text, start);
      if (end === NO_MATCH) continue;
      if (this.#write(reader)) {
        this.#lastReader = reader;
        this.hasPresumed ||= this.presumes && reader.mayPresume === true;
        return end;
      }
      this.#fault = earlierFault ?? this.#fault;
    }
    this.#fault ??= this.#whyUnread(start);
    return text.lineEnd(start);
  }

  #whyUnread(start: number): string {
    const { formats } = this.grammar;
    if (this.#text.bytes[start] === OPEN_BRACE) return "not valid JSON: the line may be cut short";
    if (this.#columns) return `not the ${this.#columns.count} values that the #Fields header names`;
    if (formats.length === 1) return `not in the format ${formats[0].name}`;
    return "not in a known log format: send UTF-8 text, and give a source your own logFormat";
  }

  #write({ binding, spans }: LineReader): boolean {
    if (binding !== this.#binding) {
      this.#binding = binding;
      this.#writer = this.#writers.get(binding);
      if (!this.#writer && binding.fault === undefined) {
        this.#writer = binding.writerFor(this.batch, this.#text, this.#queue, spans);
        this.#writers.set(binding, this.#writer);
      }
    }
    this.#fault = this.#writer ? this.#writer.write() : binding.fault;
    if (this.#fault !== undefined) return false;
    this.format ??= binding.format;
    this.distinctive ||= binding.hasRequestId(this.#text, spans);
    return true;
  }

  #compareWithFirst(start: number, end: number): void {
    // A byte order mark or a carriage return does not make a line different.
    const record = this.#text.text(start, end).trim();
    this.#firstRecord ??= record;
    this.distinctive = record !== this.#firstRecord;
  }
}

/** Reads the records of a chunk. The result depends on nothing but the arguments. */
export function parseChunk(chunk: Chunk, grammar: Grammar, carried: Carried, presumes = true): ParsedChunk {
  const parser = new ChunkParser(chunk, grammar, carried, presumes);
  let { length } = chunk;
  if (chunk.isOverlong) parser.rejections.add(++parser.line, `longer than ${CHUNK_BYTES / MB} MB`);
  else length = parser.readLines(length);
  const { batch, rejections, unread, format, distinctive, line, header } = parser;
  if (parser.hasPresumed && !presumptionsHold(batch)) return parseChunk(chunk, grammar, carried, false);
  clean(batch);
  return { batch, rejections, dropped: 0, unread, length, format, distinctive, carried: { lines: line, header } };
}

const NO_TEXT = { bytes: new Uint8Array(), length: 0, scratchStart: 0, isOverlong: false };
keepShape(new ChunkParser(NO_TEXT, new Grammar([own], []), { lines: 0 }, true));
