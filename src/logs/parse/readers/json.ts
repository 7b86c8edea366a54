import {
  CLOSE_BRACE,
  COLON,
  COMMA,
  NEWLINE,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  SPACE,
} from "../../../structures/bytes/ascii.ts";
import { nestedEnd, stringEnd } from "../../../structures/bytes/json.ts";
import { Literal } from "../../../structures/bytes/literal.ts";
import { scanTo, scanToken } from "../../../structures/bytes/scan.ts";
import { KeyTable } from "../../../structures/key-table.ts";
import type { ChunkText } from "../chunks/chunk-text.ts";
import { bestFormat, conditionNamesOf, type Format, namesOf } from "../formats/format.ts";
import type { TextField } from "../records/fields.ts";
import { BACKSLASHES, Binding, type LineReader, NO_MATCH, PLAIN, SPAN } from "./reader.ts";

/** Where Vector, Fluent Bit, Docker, syslog-ng, the journal and Cloud Logging put a line that they did not parse. */
const WRAPPER_NAMES = ["message", "log", "textpayload"];
/** Where they note when they saw it. */
export const WRAPPER_TIME_NAMES = ["timestamp", "@timestamp", "time", "date", "__realtime_timestamp"];
/** Lines can hold any names in any mix, so what is remembered about them is bounded. */
const MAX_MEMBERS = 2048;
const MAX_NAME_BYTES = 256;
const MAX_SHAPES = 1024;
const MAX_GUESS_BYTES = 64;
/** "null" as a little-endian word. */
const NULL = 0x6c6c756e;
/** With this many bits, the sum of two hashes is still a small integer in V8. */
const HASH_MASK = 0x1fffffff;

/** A name in an object, with a guess at the text that comes between its value and the next one. */
class Member {
  next: Member | undefined;
  readonly guess = new Literal();
  /** What it adds to the hash of the slots that a line fills. */
  readonly hash: number;

  constructor(
    /** Where its value goes among the spans, or -1 if no format reads it. */
    readonly slot: number,
    /** Set if a format reads a name inside it. */
    readonly scope: Scope | undefined,
  ) {
    const spread = Math.imul(slot + 1, 0x9e3779b1);
    const mixed = Math.imul(spread ^ (spread >>> 15), 0x85ebca6b);
    this.hash = (mixed ^ (mixed >>> 13)) & HASH_MASK;
  }

  learn(view: DataView, start: number, end: number, next: Member): void {
    this.next = end - start <= MAX_GUESS_BYTES ? next : undefined;
    if (this.next) this.guess.copy(view, start, end);
  }
}

/** The members that have been seen in the outermost object, or in the object under one name. */
class Scope {
  /** Stands before the first member, so that the first name can be guessed too. */
  readonly opening = new Member(-1, undefined);
  readonly #names = new KeyTable();
  readonly #members: Member[] = [];
  readonly #ignored = new Member(-1, undefined);
  readonly #wanted = new Map<string, Member>();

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
      this.#wanted.set(prefix, new Member(slot, inner.length > 0 ? new Scope(inner) : undefined));
    }
  }

  member(text: ChunkText, start: number, end: number): Member {
    if (end - start > MAX_NAME_BYTES) return this.#ignored;
    const id = this.#names.find(text.view, start, end);
    if (id >= 0) return this.#members[id];
    const read = this.#wanted.get(text.text(start, end).toLowerCase());
    if (this.#members.length === MAX_MEMBERS) return read ?? this.#ignored;
    this.#names.intern(text.view, start, end);
    this.#members.push(read ?? new Member(-1, undefined));
    return this.#members[this.#members.length - 1];
  }
}

/** What follows from the names that an object has. */
interface Shape {
  binding: Binding;
  /** The span of a log line that it wraps, or -1. */
  wrappedSpan: number;
  hasWrapperTime: boolean;
}

/**
 * Reads one JSON object a line, noting where the wanted values lie and building nothing. Lines mostly repeat their
 * names in order, so each name is first checked against a guess, and parsed only if that is wrong.
 */
export class JsonReader implements LineReader {
  readonly spans: Int32Array;
  binding!: Binding;
  /** That of the object just read. */
  shape!: Shape;
  readonly #slots: Map<string, number>;
  readonly #root: Scope;
  /** The line in which each slot was last filled. */
  readonly #filledIn: Float64Array;
  #line = 0;
  /** A hash of the slots that the line fills, which decide its format. */
  #slotsHash = 0;
  #boundHash: number | undefined;
  readonly #shapes = new Map<number, Shape>();
  #named: Member | undefined;

  constructor(
    private readonly formats: readonly Format[],
    private readonly wanted: readonly TextField[],
  ) {
    const names = new Set([
      ...formats.flatMap(namesOf),
      ...formats.flatMap(conditionNamesOf),
      ...WRAPPER_NAMES,
      ...WRAPPER_TIME_NAMES,
    ]);
    this.#slots = new Map([...names].map((name, slot) => [name, slot]));
    this.#root = new Scope([...this.#slots]);
    this.spans = new Int32Array(SPAN * names.size);
    this.#filledIn = new Float64Array(names.size);
  }

  read(text: ChunkText, start: number): number {
    this.#line++;
    this.#slotsHash = 0;
    const after = this.#object(text, this.#root, start);
    if (after === NO_MATCH) return NO_MATCH;
    let end = text.skipBlanks(after);
    // Lines cut out of an array keep their commas.
    if (text.bytes[end] === COMMA) end = text.skipBlanks(end + 1);
    if (text.bytes[end] !== NEWLINE) return NO_MATCH;
    if (this.#slotsHash !== this.#boundHash) this.#bind();
    return end;
  }

  #slotOf(name: string): number {
    const slot = this.#slots.get(name) ?? -1;
    return this.#filledIn[slot] === this.#line ? slot : -1;
  }

  #bind(): void {
    let shape = this.#shapes.get(this.#slotsHash);
    if (!shape) {
      const has = (name: string) => this.#slotOf(name) >= 0;
      const format = bestFormat(this.formats, has);
      shape = {
        binding: new Binding(format.name, format, this.wanted, (name) => this.#slotOf(name)),
        wrappedSpan: SPAN * this.#slotOf(WRAPPER_NAMES.find(has) ?? WRAPPER_NAMES[0]),
        hasWrapperTime: WRAPPER_TIME_NAMES.some(has),
      };
      if (this.#shapes.size === MAX_SHAPES) this.#shapes.clear();
      this.#shapes.set(this.#slotsHash, shape);
    }
    this.shape = shape;
    this.binding = shape.binding;
    this.#boundHash = this.#slotsHash;
  }

  /**
   * Reads the object at `start`, and returns the position behind it or NO_MATCH. Guessed names, plain strings and
   * numbers are read without leaving this loop, because a call would cost as much as reading them.
   */
  #object(text: ChunkText, scope: Scope, start: number): number {
    const { view } = text;
    const { spans } = this;
    const filledIn = this.#filledIn;
    let member = scope.opening;
    for (let at = start; at >= 0; ) {
      if (member.next !== undefined && member.guess.isAt(view, at)) {
        at += member.guess.length;
        member = member.next;
      } else {
        at = this.#name(text, scope, member, at);
        if (at === NO_MATCH || this.#named === undefined) return at;
        member = this.#named;
      }
      let first = view.getUint8(at);
      if (first <= SPACE) {
        at = text.skipBlanks(at);
        first = view.getUint8(at);
      }
      let valueStart = at;
      let valueEnd: number;
      let escaping = PLAIN;
      if (first === QUOTE || first === OPEN_BRACKET) {
        if (first === OPEN_BRACKET) {
          // Headers are logged as lists of one.
          valueStart = text.skipBlanks(at + 1);
          at = nestedEnd(view, at);
          if (view.getUint8(valueStart) !== QUOTE) continue;
        }
        valueEnd = scanTo(view, QUOTE, ++valueStart);
        if (view.getUint8(valueEnd) !== QUOTE) {
          escaping = BACKSLASHES;
          valueEnd = stringEnd(view, valueEnd);
          if (view.getUint8(valueEnd) !== QUOTE) return NO_MATCH;
        }
        if (first === QUOTE) at = valueEnd + 1;
      } else if (first === OPEN_BRACE) {
        at = member.scope ? this.#object(text, member.scope, at) : nestedEnd(view, at);
        continue;
      } else {
        at = valueEnd = scanToken(view, COMMA, CLOSE_BRACE, at);
        if (valueEnd === valueStart) return NO_MATCH;
        if (view.getInt32(valueStart, true) === NULL) continue;
      }
      const { slot } = member;
      if (slot < 0) continue;
      spans[SPAN * slot] = valueStart;
      spans[SPAN * slot + 1] = valueEnd;
      spans[SPAN * slot + 2] = escaping;
      filledIn[slot] = this.#line;
      // The hashes are added, so the order of the members does not matter.
      this.#slotsHash = (this.#slotsHash + member.hash) & HASH_MASK;
    }
    return NO_MATCH;
  }

  /** Reads from the end of `before`'s value to the next colon, and sets `#named`. At the object's end it unsets it. */
  #name(text: ChunkText, scope: Scope, before: Member, at: number): number {
    const { bytes, view } = text;
    this.#named = undefined;
    const isFirst = before === scope.opening;
    const separator = text.skipBlanks(at);
    if (!isFirst && bytes[separator] === CLOSE_BRACE) return separator + 1;
    if (bytes[separator] !== (isFirst ? OPEN_BRACE : COMMA)) return NO_MATCH;
    const name = text.skipBlanks(separator + 1);
    if (isFirst && bytes[name] === CLOSE_BRACE) return name + 1;
    if (bytes[name] !== QUOTE) return NO_MATCH;
    const nameEnd = stringEnd(view, name + 1);
    const colon = text.skipBlanks(nameEnd + 1);
    if (bytes[nameEnd] !== QUOTE || bytes[colon] !== COLON) return NO_MATCH;
    this.#named = scope.member(text, name + 1, nameEnd);
    before.learn(view, at, colon + 1, this.#named);
    return colon + 1;
  }
}
