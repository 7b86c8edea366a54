import {
  BACKSLASH,
  byteTable,
  COLON,
  COMMA,
  isBlank,
  NEWLINE,
  QUOTE,
  RETURN,
  SEMICOLON,
  SLASH,
  SPACE,
} from "../../../structures/bytes/ascii.ts";
import { scanTo, startsWith } from "../../../structures/bytes/scan.ts";
import type { ChunkText } from "../chunks/chunk-text.ts";
import type { Format, Framing, Layout } from "../formats/format.ts";
import type { TextField } from "../records/fields.ts";
import { ADDRESS, type Expected, isAsExpected, kindOf, type ValueTest } from "../values/kinds.ts";
import { UNREADABLE } from "../values/numbers.ts";
import { deferrableStarts } from "./deferred-checks.ts";
import { BACKSLASHES, Binding, type LineReader, type Misfit, NO_MATCH, PLAIN, SPAN } from "./reader.ts";

/** Variables that hold spaces even where they stand without quotes or brackets. */
const SPACES_WITHIN = new Map(Object.entries({ time_local: 1, request: 2 }));

const LAST_ASCII = 0x7f;
/** An integer of four bytes may not be a small integer in V8, and would be boxed. */
const MAX_WORD_BYTES = 3;

/** Where a variable's value ends. By default that is at its delimiter: the first byte of the pattern's text behind it. */
export interface Extent {
  /** How many delimiters the value always holds, as a time holds a space. */
  delimitersWithin?: number;
  /** Whether the value continues past a delimiter that the rest of that text does not follow. */
  runsOn?: boolean;
  /** The value takes every word until the line has this many spaces left. With 0, it runs to the pattern's final text. */
  spacesAfter?: number;
  /** A path follows with nothing in between. */
  endsAtSlash?: boolean;
}

/** A user's layout. It need not be told apart from others, so it is read more leniently than a built-in one. */
export interface CustomLayout extends Layout {
  extents: Extent[];
  /** Whether its lines may begin as a prefix does: with an RFC 3339 time, or with a word and a bar. */
  mayStartWithTime: boolean;
  mayStartWithBar: boolean;
}

export const isCustom = (layout: Layout): layout is CustomLayout => "extents" in layout;

/** A variable of a pattern, with the text on both sides of it. */
interface Variable extends Required<Extent> {
  name: string;
  framing: Framing | undefined;
  before: Uint8Array;
  /** V8 reads this faster than the length of the array. */
  beforeLength: number;
  after: Uint8Array;
  /** The byte at which to look for `after`. */
  delimiter: number;
  /** `after` is a lone comma or semicolon. One with a space behind it is then part of the value. */
  isPunctuation: boolean;
  /** `after` as an integer and its mask, for the fast path in `read`. Where that does not apply they never match. */
  afterMask: number;
  afterWord: number;
}

/** A pattern's variables, and the texts before, between and behind them. */
export function splitPattern(pattern: string): { names: string[]; literals: string[] } {
  const pieces = pattern.split(/\$(\w+|\{\w+\})/);
  return {
    names: pieces.filter((_, index) => index % 2 === 1).map((name) => name.replace(/[{}]/g, "").toLowerCase()),
    literals: pieces.filter((_, index) => index % 2 === 0),
  };
}

/** Whether the space at `at` lies inside a list, as nginx writes one: `a, b : c`. */
function isInsideList(bytes: Uint8Array, at: number): boolean {
  if (bytes[at - 1] === COMMA) return true;
  return (bytes[at + 1] === COLON && bytes[at + 2] === SPACE) || (bytes[at - 1] === COLON && bytes[at - 2] === SPACE);
}

/** Counts the spaces that separate values, from `start` to the end of the line. */
function spacesFrom(text: ChunkText, start: number): number {
  const { bytes } = text;
  let end = text.lineEnd(start);
  while (end > start && isBlank(bytes[end - 1])) end--;
  let spaces = 0;
  for (let at = start; at < end; at++) if (bytes[at] === SPACE && !isInsideList(bytes, at)) spaces++;
  return spaces;
}

/** `scanTo` for any byte. */
function scan(text: ChunkText, delimiter: number, start: number): number {
  if (delimiter <= LAST_ASCII) return scanTo(text.view, delimiter, start);
  const { bytes } = text;
  let at = start;
  while (bytes[at] !== delimiter && bytes[at] !== BACKSLASH && bytes[at] !== NEWLINE) at++;
  return at;
}

/** The quote that closes the value at `start`: the first or the last one before white space, or else -1. */
function closingQuote(text: ChunkText, start: number, isLast: boolean): number {
  const { bytes } = text;
  if (bytes[start] !== QUOTE) return -1;
  let closing = -1;
  for (let at = start; isLast || closing < 0; ) {
    at = text.findEither(QUOTE, NEWLINE, at + 1, bytes.length);
    if (bytes[at] !== QUOTE) break;
    if (bytes[at + 1] <= SPACE) closing = at;
  }
  return closing;
}

function mayEndAtFirstDelimiter({ after, delimiter, isPunctuation, ...extent }: Variable): boolean {
  if (after.length > MAX_WORD_BYTES || after[0] !== delimiter || delimiter > LAST_ASCII) return false;
  const isPlain = extent.delimitersWithin === 0 && extent.spacesAfter === 0 && !extent.endsAtSlash && !extent.framing;
  return isPlain && delimiter !== NEWLINE && !isPunctuation;
}

/** The layouts that continue a pattern. Each reads from the end of the pattern's last value. */
class Continuations {
  readonly #longer: { reader: LayoutReader; nextBytes: Uint8Array; minBytes: number }[];
  /** How far behind the last value the longer layouts' own text begins. */
  readonly #nextAt: number;

  constructor(format: Format, pattern: string, others: readonly Layout[]) {
    const finalText = splitPattern(pattern).literals.at(-1) ?? "";
    this.#nextAt = finalText.length + 1;
    this.#longer = others.flatMap(({ continues, kinds, pattern: whole }) => {
      if (continues?.pattern !== pattern) return [];
      const rest = whole.slice(pattern.length - finalText.length);
      const { names, literals } = splitPattern(rest);
      const reader = new LayoutReader(format, { pattern: rest, kinds }, []);
      // The last text may be cut off, and so a layout's shortest line lacks it.
      return {
        reader,
        nextBytes: byteTable(continues.next),
        minBytes: literals.slice(0, names.length).join("").length,
      };
    });
  }

  /** Most lines are ruled out by one byte or by their length. */
  fit(text: ChunkText, at: number, lineEnd: number): boolean {
    const next = text.bytes[at + this.#nextAt];
    const longer = this.#longer;
    for (let index = 0; index < longer.length; index++) {
      const { reader, nextBytes, minBytes } = longer[index];
      if (nextBytes[next] === 1 && lineEnd - at >= minBytes && reader.read(text, at) !== NO_MATCH) return true;
    }
    return false;
  }
}

const quoted = (literal: Uint8Array) => `\`${new TextDecoder().decode(literal).replaceAll("\t", "\\t")}\``;
const spelt = (literal: Uint8Array) => (literal.length === 1 && literal[0] === SPACE ? "a space" : quoted(literal));

/**
 * Reads lines that follow an nginx `log_format` pattern, without backtracking. Text behind the pattern is ignored, unless
 * it makes the line fit a longer layout among `others`. A line then fits only one, whichever is tried first.
 */
export class LayoutReader implements LineReader {
  readonly spans: Int32Array;
  binding: Binding;
  readonly #variables: Variable[];
  readonly #requiredCount: number;
  readonly #escapes: boolean;
  readonly canDeferChecks: boolean;
  readonly #checks: { span: number; expected: Expected; deferrable: Uint8Array | undefined }[];
  readonly #behindWhole: Continuations;
  readonly #behindRequired: Continuations;
  readonly #whole: Binding;
  readonly #withoutOptional: Binding;

  constructor(
    format: Format,
    layout: Layout & Partial<CustomLayout>,
    wanted: readonly TextField[],
    others: readonly Layout[] = [],
  ) {
    const { pattern, optional, kinds = {}, extents = [], escapes = true, framing } = layout;
    this.#escapes = escapes;
    const { names, literals } = splitPattern(pattern + (optional?.pattern ?? ""));
    const encoded = literals.map((literal) => new TextEncoder().encode(literal));
    this.#requiredCount = splitPattern(pattern).names.length;
    const lastShared = splitPattern(layout.continues?.pattern ?? "").names.length - 1;
    this.#variables = names.map((name, index) => {
      const extent = extents[index] ?? {};
      // If the path is missing, the value before it must end at the path's delimiter.
      const after = encoded[extent.endsAtSlash ? index + 2 : index + 1];
      const delimiter = extent.spacesAfter === 0 ? NEWLINE : (after[0] ?? SPACE);
      const spacesWithin = delimiter === SPACE && !framing?.[name] ? SPACES_WITHIN.get(name) : 0;
      const variable = {
        name,
        framing: framing?.[name],
        before: encoded[index],
        beforeLength: encoded[index].length,
        after,
        delimiter,
        isPunctuation: after.length === 1 && (delimiter === COMMA || delimiter === SEMICOLON),
        delimitersWithin: extent.delimitersWithin ?? spacesWithin ?? 0,
        runsOn: extent.runsOn ?? (delimiter !== SPACE || name === "remote_user"),
        spacesAfter: extent.spacesAfter ?? 0,
        endsAtSlash: extent.endsAtSlash ?? false,
        afterMask: 0,
        afterWord: 1,
      };
      if (mayEndAtFirstDelimiter(variable)) {
        variable.afterMask = 256 ** after.length - 1;
        variable.afterWord = after.reduceRight((word, byte) => (word << 8) | byte, 0);
      }
      // A value that is last in the shorter layout must end at the same place in this one.
      if (index === lastShared) variable.after = after.subarray(0, 1);
      return variable;
    });
    this.spans = new Int32Array(SPAN * names.length);
    this.#checks = names.flatMap((name, index) =>
      Object.hasOwn(kinds, name)
        ? [{ span: SPAN * index, expected: kinds[name], deferrable: deferrableStarts(format, name, kinds[name]) }]
        : [],
    );
    this.canDeferChecks = this.#checks.some(({ deferrable }) => deferrable);
    this.#behindWhole = new Continuations(format, pattern + (optional?.pattern ?? ""), others);
    this.#behindRequired = new Continuations(format, pattern, optional ? others : []);
    const required = names.slice(0, this.#requiredCount);
    this.#whole = new Binding(format.name, format, wanted, (name) => names.indexOf(name));
    this.#withoutOptional = new Binding(optional?.nameWithout ?? format.name, format, wanted, (name) =>
      required.indexOf(name),
    );
    this.binding = this.#whole;
  }

  read(text: ChunkText, start: number, defersChecks = false): number {
    const { bytes, view } = text;
    const { spans } = this;
    const variables = this.#variables;
    let at = start;
    let count = 0;
    for (let isAtNext = false; count < variables.length; count++) {
      const variable = variables[count];
      if (!isAtNext && !startsWith(bytes, at, variable.before)) break;
      const valueStart = at + variable.beforeLength;
      // Nearly every value ends at its first delimiter. `#value` would find the same, at the cost of a call.
      at = variable.afterMask === 0 ? valueStart : scanTo(view, variable.delimiter, valueStart);
      isAtNext =
        (view.getInt32(at, true) & variable.afterMask) === variable.afterWord &&
        (variable.runsOn || !isInsideList(bytes, at));
      if (isAtNext) {
        spans[SPAN * count] = valueStart;
        spans[SPAN * count + 1] = at;
        spans[SPAN * count + 2] = PLAIN;
      } else at = this.#value(text, count, valueStart, at);
    }
    if (count < this.#requiredCount) return NO_MATCH;
    const checks = this.#checks;
    for (let index = 0; index < checks.length; index++) {
      const { span, expected, deferrable } = checks[index];
      if (defersChecks && deferrable !== undefined && deferrable[bytes[spans[span]]] === 1) continue;
      if (!isAsExpected(expected, text, spans[span], spans[span + 1])) return NO_MATCH;
    }
    // One quoted value alone could be the referer or the agent, so optional values are read only all together.
    this.binding = count < variables.length ? this.#withoutOptional : this.#whole;
    if (bytes[at] !== NEWLINE && bytes[at + 1] === NEWLINE) return at + 1;
    const end = text.lineEnd(at);
    if (count === variables.length) return this.#behindWhole.fit(text, at, end) ? NO_MATCH : end;
    return count === this.#requiredCount && this.#behindRequired.fit(text, at, end) ? NO_MATCH : end;
  }

  misfit(text: ChunkText, start: number): Misfit {
    const { bytes } = text;
    let evidence = 0;
    let at = start;
    const stop = (place: number, problem: string) => ({
      format: this.#whole.format,
      at: place,
      problem,
      evidence,
      endsEarly: bytes[at] === NEWLINE,
    });
    for (const [index, { name, before, after }] of this.#variables.slice(0, this.#requiredCount).entries()) {
      if (!startsWith(bytes, at, before)) return stop(at, `${spelt(before)} should come before $${name}`);
      evidence += before.filter((byte) => !isBlank(byte)).length;
      at = this.#value(text, index, at + before.length, at + before.length);
      const [from, to] = this.spans.subarray(SPAN * index);
      if (bytes[at] === NEWLINE && index + 1 < this.#requiredCount)
        return stop(from, `$${name} is not followed by ${spelt(after)}`);
      const check = this.#checks.find(({ span }) => span === SPAN * index);
      if (check && !isAsExpected(check.expected, text, from, to))
        return stop(from, (check.expected as ValueTest).problem ?? `the value does not look like $${name}`);
      if (check) evidence += kindOf(text, from, to) & ADDRESS ? 2 : 1;
      const number = this.#whole.numbers.find(({ span }) => span === SPAN * index);
      if (!number || to === from || text.text(from, to) === "-") continue;
      [text.start, text.end] = [from, to];
      const value = number.read(text);
      if (value === UNREADABLE) return stop(from, `$${name} is not ${number.expected.split(":")[0]}`);
      if (value >= 0) evidence++;
    }
    return stop(at, "more follows");
  }

  /** Finds the end of the value at `given`, which is not before `searchFrom`, and notes its span. */
  #value(text: ChunkText, index: number, given: number, searchFrom: number): number {
    const { bytes } = text;
    const variable = this.#variables[index];
    const { framing } = variable;
    if (framing !== undefined && framing !== "padded") {
      const closing = closingQuote(text, given, framing === "lastQuoted");
      if (closing > given) {
        this.#note(index, given + 1, closing, PLAIN);
        return closing + 1;
      }
    }
    const start = framing === "padded" ? text.skipBlanks(given) : given;
    const { delimiter } = variable;
    let escaping = PLAIN;
    let delimitersLeft =
      variable.spacesAfter > 0 ? spacesFrom(text, start) - variable.spacesAfter : variable.delimitersWithin;
    let end = scan(text, delimiter, Math.max(start, searchFrom));
    for (; bytes[end] !== NEWLINE; end = scan(text, delimiter, end + 1)) {
      if (bytes[end] !== delimiter) {
        if (!this.#escapes) continue;
        escaping = BACKSLASHES;
        if (bytes[end + 1] === QUOTE || bytes[end + 1] === BACKSLASH) end++;
      } else if (!variable.runsOn) {
        if (!isInsideList(bytes, end) && delimitersLeft-- <= 0) break;
      } else if (delimitersLeft-- <= 0 && !(variable.isPunctuation && bytes[end + 1] === SPACE)) {
        if (startsWith(bytes, end, variable.after) || bytes[end + 1] === NEWLINE || bytes[end + 1] === RETURN) break;
      }
    }
    if (variable.endsAtSlash) end = text.findEither(SLASH, SLASH, start, end);
    // A line that was cut off ends its last value.
    let valueEnd = end;
    if (bytes[end] === NEWLINE) {
      while (valueEnd > start && isBlank(bytes[valueEnd - 1])) valueEnd--;
      const finalText = valueEnd - variable.after.length;
      if (delimiter === NEWLINE && finalText >= start && startsWith(bytes, finalText, variable.after))
        valueEnd = finalText;
    }
    this.#note(index, start, valueEnd, escaping);
    return end;
  }

  #note(index: number, start: number, end: number, escaping: number): void {
    const { spans } = this;
    spans[SPAN * index] = start;
    spans[SPAN * index + 1] = end;
    spans[SPAN * index + 2] = escaping;
  }
}
