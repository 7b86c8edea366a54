import { KeyTable } from "../../structures/key-table.ts";
import {
  BACKSLASH,
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COLON,
  COMMA,
  NEWLINE,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  SPACE,
} from "../ascii.ts";
import { BACKSLASHES, Binding, PLAIN, SPAN } from "../binding.ts";
import type { ChunkText } from "../chunk-text.ts";
import type { TextField } from "../fields.ts";
import { bestFormat, type Format, namesOf } from "../format.ts";
import { type LineReader, NO_MATCH } from "./reader.ts";

/** Where Vector, Fluent Bit, Docker and syslog-ng put a line that they did not parse. */
const WRAPPER_NAMES = ["message", "log"];
/** Bounds on what is learnt, since lines can hold any names in any mix. */
const MAX_MEMBERS = 2048;
const MAX_NAME_BYTES = 256;
const MAX_BINDINGS = 1024;
const MAX_GUESS_BYTES = 64;
/** "null" as a little-endian word. */
const NULL = 0x6c6c756e;

/** A name in an object, with a guess at the text that comes between its value and the next one. */
class Member {
  next: Member | undefined;
  readonly guess = new Int32Array(MAX_GUESS_BYTES / 4);
  guessBytes = 0;

  constructor(
    /** Where its value goes among the spans, or -1 if no format reads it. */
    readonly slot: number,
    /** Set if a format reads a name inside it. */
    readonly scope: Scope | undefined,
  ) {}

  /** Whether the guess is right at `at`. It holds no newline, so this never reads far past the line. */
  guessed(view: DataView, at: number): boolean {
    const { guess, guessBytes } = this;
    const last = (guessBytes - 1) >> 2;
    for (let word = 0; word < last; word++) if (view.getInt32(at + 4 * word, true) !== guess[word]) return false;
    return view.getInt32(at + guessBytes - 4, true) === guess[last];
  }

  learn(view: DataView, start: number, end: number, next: Member): void {
    this.next = end - start <= MAX_GUESS_BYTES ? next : undefined;
    if (!this.next) return;
    this.guessBytes = end - start;
    // The last word overlaps the one before it, so that it ends where the text does.
    for (let at = start; at < end; at += 4) this.guess[(at - start) >> 2] = view.getInt32(Math.min(at, end - 4), true);
  }
}

/** The members seen in one place of the documents. */
class Scope {
  readonly opening = new Member(-1, undefined);
  readonly #names = new KeyTable();
  readonly #members: Member[] = [];
  readonly #unread = new Member(-1, undefined);
  readonly #read = new Map<string, Member>();

  /** `slots` has the names that are read here and below. A dot is either nesting or part of a name. */
  constructor(slots: [name: string, slot: number][]) {
    const prefixes = slots.flatMap(([name]) =>
      name.split(".").map((_, index, all) => all.slice(0, index + 1).join(".")),
    );
    for (const prefix of new Set(prefixes)) {
      const inner = slots.flatMap(([name, slot]): typeof slots =>
        name.startsWith(`${prefix}.`) ? [[name.slice(prefix.length + 1), slot]] : [],
      );
      const slot = slots.find(([name]) => name === prefix)?.[1] ?? -1;
      this.#read.set(prefix, new Member(slot, inner.length > 0 ? new Scope(inner) : undefined));
    }
  }

  member(text: ChunkText, start: number, end: number): Member {
    if (end - start > MAX_NAME_BYTES) return this.#unread;
    const id = this.#names.find(text.view, start, end);
    if (id >= 0) return this.#members[id];
    const read = this.#read.get(text.text(start, end).toLowerCase());
    if (this.#members.length === MAX_MEMBERS) return read ?? this.#unread;
    this.#names.intern(text.view, start, end);
    this.#members.push(read ?? new Member(-1, undefined));
    return this.#members[this.#members.length - 1];
  }
}

/**
 * Reads one JSON object a line, noting where the wanted values lie and building nothing. Lines mostly repeat their
 * names in order, so each name is first checked against a guess, and parsed only if that is wrong.
 */
export class JsonReader implements LineReader {
  readonly spans: Int32Array;
  binding!: Binding;
  readonly #slots: Map<string, number>;
  readonly #root: Scope;
  /** The line in which each slot was last filled. */
  readonly #filledIn: Float64Array;
  #line = 0;
  /** A hash of the slots that the line fills, which decide its format. */
  #shape = 0;
  #boundShape: number | undefined;
  readonly #bindings = new Map<number, Binding>();
  #escaping = PLAIN;

  constructor(
    private readonly formats: readonly Format[],
    private readonly wanted: readonly TextField[],
  ) {
    const names = new Set([...formats.flatMap(namesOf), ...WRAPPER_NAMES]);
    this.#slots = new Map([...names].map((name, slot) => [name, slot]));
    this.#root = new Scope([...this.#slots]);
    this.spans = new Int32Array(SPAN * names.size);
    this.#filledIn = new Float64Array(names.size);
  }

  read(text: ChunkText, start: number): number {
    this.#line++;
    this.#shape = 0;
    const after = this.#object(text, this.#root, start);
    if (after === NO_MATCH) return NO_MATCH;
    let end = text.skipBlanks(after);
    // Lines cut out of an array keep their commas.
    if (text.bytes[end] === COMMA) end = text.skipBlanks(end + 1);
    if (text.bytes[end] !== NEWLINE) return NO_MATCH;
    if (this.#shape !== this.#boundShape) this.#bind();
    return end;
  }

  /** The span of a log line that the object just read wraps, or -1. */
  wrappedSpan(): number {
    return SPAN * (WRAPPER_NAMES.map((name) => this.#slotOf(name)).find((slot) => slot >= 0) ?? -1);
  }

  #slotOf(name: string): number {
    const slot = this.#slots.get(name) ?? -1;
    return this.#filledIn[slot] === this.#line ? slot : -1;
  }

  #bind(): void {
    let binding = this.#bindings.get(this.#shape);
    if (!binding) {
      const format = bestFormat(this.formats, (name) => this.#slotOf(name) >= 0);
      binding = new Binding(format.name, format, this.wanted, (name) => this.#slotOf(name));
      if (this.#bindings.size === MAX_BINDINGS) this.#bindings.clear();
      this.#bindings.set(this.#shape, binding);
    }
    this.binding = binding;
    this.#boundShape = this.#shape;
  }

  /** Each of these takes the position of a value's first byte and returns the one after its last, or NO_MATCH. */
  #object(text: ChunkText, scope: Scope, start: number): number {
    const { bytes, view } = text;
    let member = scope.opening;
    for (let at = start; at !== NO_MATCH; at = this.#value(text, member, at)) {
      if (member.next !== undefined && member.guessed(view, at)) {
        at += member.guessBytes;
        member = member.next;
        continue;
      }
      const isFirst = member === scope.opening;
      const mark = text.skipBlanks(at);
      if (!isFirst && bytes[mark] === CLOSE_BRACE) return mark + 1;
      if (bytes[mark] !== (isFirst ? OPEN_BRACE : COMMA)) return NO_MATCH;
      const name = text.skipBlanks(mark + 1);
      if (isFirst && bytes[name] === CLOSE_BRACE) return name + 1;
      const afterName = bytes[name] === QUOTE ? this.#string(text, name) : NO_MATCH;
      const colon = afterName === NO_MATCH ? name : text.skipBlanks(afterName);
      if (afterName === NO_MATCH || bytes[colon] !== COLON) return NO_MATCH;
      const next = scope.member(text, name + 1, afterName - 1);
      member.learn(view, at, colon + 1, next);
      member = next;
      at = colon + 1;
    }
    return NO_MATCH;
  }

  #value(text: ChunkText, member: Member, from: number): number {
    const { bytes } = text;
    const start = bytes[from] > SPACE ? from : text.skipBlanks(from);
    const first = bytes[start];
    if (first === QUOTE) {
      const end = this.#string(text, start);
      if (member.slot >= 0) this.#fill(member.slot, start + 1, end - 1, this.#escaping);
      return end;
    }
    if (first === OPEN_BRACE)
      return member.scope ? this.#object(text, member.scope, start) : this.#skipNested(text, start);
    if (first === OPEN_BRACKET) {
      // Headers are logged as lists of one.
      const inner = text.skipBlanks(start + 1);
      if (member.slot >= 0 && bytes[inner] === QUOTE) this.#value(text, member, inner);
      return this.#skipNested(text, start);
    }
    let end = start;
    for (let byte = first; byte > SPACE && byte !== COMMA && byte !== CLOSE_BRACE; ) byte = bytes[++end];
    if (end === start) return NO_MATCH;
    if (member.slot >= 0 && text.view.getInt32(start, true) !== NULL) this.#fill(member.slot, start, end, PLAIN);
    return end;
  }

  #string(text: ChunkText, start: number): number {
    const { bytes } = text;
    this.#escaping = PLAIN;
    for (let at = text.scanTo(QUOTE, start + 1); ; at = text.scanTo(QUOTE, at + 2)) {
      if (bytes[at] === QUOTE) return at + 1;
      if (bytes[at] !== BACKSLASH || bytes[at + 1] === NEWLINE) return NO_MATCH;
      this.#escaping = BACKSLASHES;
    }
  }

  #skipNested(text: ChunkText, start: number): number {
    const { bytes } = text;
    for (let at = start, depth = 0; at !== NO_MATCH && bytes[at] !== NEWLINE; ) {
      const byte = bytes[at];
      if (byte === OPEN_BRACE || byte === OPEN_BRACKET) depth++;
      else if ((byte === CLOSE_BRACE || byte === CLOSE_BRACKET) && --depth === 0) return at + 1;
      at = byte === QUOTE ? this.#string(text, at) : at + 1;
    }
    return NO_MATCH;
  }

  #fill(slot: number, start: number, end: number, escaping: number): void {
    const { spans } = this;
    spans[SPAN * slot] = start;
    spans[SPAN * slot + 1] = end;
    spans[SPAN * slot + 2] = escaping;
    this.#filledIn[slot] = this.#line;
    const spread = Math.imul(slot + 1, 0x9e3779b1);
    const mixed = Math.imul(spread ^ (spread >>> 15), 0x85ebca6b);
    // A sum ignores order, and 30 bits stay a small integer in V8.
    this.#shape = (this.#shape + (mixed ^ (mixed >>> 13))) & 0x3fffffff;
  }
}
