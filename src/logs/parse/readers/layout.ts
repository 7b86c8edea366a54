import {
  BACKSLASH,
  COLON,
  COMMA,
  isBlank,
  isDigit,
  NEWLINE,
  QUOTE,
  RETURN,
  SEMICOLON,
  SLASH,
  SPACE,
} from "../../../structures/bytes/ascii.ts";
import { scanTo, startsWith } from "../../../structures/bytes/scan.ts";
import type { ChunkText } from "../chunks/chunk-text.ts";
import type { Format, Layout } from "../formats/format.ts";
import type { TextField } from "../records/fields.ts";
import { KIND, kindOf } from "../values/kinds.ts";
import { deferrableStarts } from "./deferred-checks.ts";
import { BACKSLASHES, Binding, type LineReader, NO_MATCH, PLAIN, SPAN } from "./reader.ts";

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
  escapes: boolean;
}

/** A variable of a pattern, with the text on both sides of it. */
interface Variable extends Required<Extent> {
  before: Uint8Array;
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

function mayEndAtFirstDelimiter({ after, delimiter, isPunctuation, ...extent }: Variable): boolean {
  if (after.length > MAX_WORD_BYTES || after[0] !== delimiter || delimiter > LAST_ASCII) return false;
  const isPlain = extent.delimitersWithin === 0 && extent.spacesAfter === 0 && !extent.endsAtSlash;
  return isPlain && delimiter !== NEWLINE && !isPunctuation;
}

/** For each layout that continues this one, the part of its pattern behind the last value that they share. */
function continuationsOf({ pattern, optional }: Layout, others: readonly Layout[]): Layout[] {
  const whole = pattern + (optional?.pattern ?? "");
  const lastValueEnd = whole.length - (splitPattern(whole).literals.at(-1) ?? "").length;
  return others
    .filter(({ continues }) => continues === whole)
    .map((longer) => ({ pattern: longer.pattern.slice(lastValueEnd), kinds: longer.kinds }));
}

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
  readonly #checks: { span: number; kinds: number; deferrable: Uint8Array | undefined }[];
  /** If a continuation begins with a number, testing the byte at `digitAt` rules it out for most lines. */
  readonly #continuations: { reader: LayoutReader; digitAt: number }[];
  readonly #whole: Binding;
  readonly #withoutOptional: Binding;

  constructor(
    format: Format,
    layout: Layout & Partial<CustomLayout>,
    wanted: readonly TextField[],
    others: readonly Layout[] = [],
  ) {
    const { pattern, optional, kinds = {}, extents = [], escapes = true } = layout;
    this.#escapes = escapes;
    const { names, literals } = splitPattern(pattern + (optional?.pattern ?? ""));
    const encoded = literals.map((literal) => new TextEncoder().encode(literal));
    this.#requiredCount = splitPattern(pattern).names.length;
    const lastShared = splitPattern(layout.continues ?? "").names.length - 1;
    this.#variables = names.map((name, index) => {
      const extent = extents[index] ?? {};
      // If the path is missing, the value before it must end at the path's delimiter.
      const after = encoded[extent.endsAtSlash ? index + 2 : index + 1];
      const delimiter = extent.spacesAfter === 0 ? NEWLINE : (after[0] ?? SPACE);
      const spacesWithin = delimiter === SPACE ? SPACES_WITHIN.get(name) : 0;
      const variable = {
        before: encoded[index],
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
        ? [{ span: SPAN * index, kinds: kinds[name], deferrable: deferrableStarts(format, name, kinds[name]) }]
        : [],
    );
    this.canDeferChecks = this.#checks.some(({ deferrable }) => deferrable);
    this.#continuations = continuationsOf(layout, others).map((rest) => {
      const { names, literals } = splitPattern(rest.pattern);
      const digitAt = rest.kinds?.[names[0]] === KIND.number ? literals[0].length : -1;
      return { reader: new LayoutReader(format, rest, []), digitAt };
    });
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
      const valueStart = at + variable.before.length;
      // Nearly every value ends at its first delimiter. `#value` would find the same, at the cost of a call.
      at = variable.afterMask === 0 ? valueStart : scanTo(view, variable.delimiter, valueStart);
      isAtNext =
        (view.getInt32(at, true) & variable.afterMask) === variable.afterWord &&
        (variable.runsOn || !isInsideList(bytes, at));
      if (isAtNext) {
        spans[SPAN * count] = valueStart;
        spans[SPAN * count + 1] = at;
        spans[SPAN * count + 2] = PLAIN;
      } else at = this.#value(text, count, valueStart);
    }
    if (count < this.#requiredCount) return NO_MATCH;
    const checks = this.#checks;
    for (let index = 0; index < checks.length; index++) {
      const { span, kinds, deferrable } = checks[index];
      if (defersChecks && deferrable !== undefined && deferrable[bytes[spans[span]]] === 1) continue;
      if ((kindOf(text, spans[span], spans[span + 1]) & kinds) === 0) return NO_MATCH;
    }
    // One quoted value alone could be the referer or the agent, so optional values are read only all together.
    this.binding = count < variables.length ? this.#withoutOptional : this.#whole;
    if (bytes[at] !== NEWLINE && bytes[at + 1] === NEWLINE) return at + 1;
    return count === variables.length && this.#fitsLongerLayout(text, at) ? NO_MATCH : text.lineEnd(at);
  }

  #fitsLongerLayout(text: ChunkText, at: number): boolean {
    const continuations = this.#continuations;
    for (let index = 0; index < continuations.length; index++) {
      const { reader, digitAt } = continuations[index];
      if ((digitAt < 0 || isDigit(text.bytes[at + digitAt])) && reader.read(text, at) !== NO_MATCH) return true;
    }
    return false;
  }

  #value(text: ChunkText, index: number, start: number): number {
    const { bytes } = text;
    const variable = this.#variables[index];
    const { delimiter } = variable;
    let escaping = PLAIN;
    let delimitersLeft =
      variable.spacesAfter > 0 ? spacesFrom(text, start) - variable.spacesAfter : variable.delimitersWithin;
    let end = scan(text, delimiter, start);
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
    const { spans } = this;
    spans[SPAN * index] = start;
    spans[SPAN * index + 1] = valueEnd;
    spans[SPAN * index + 2] = escaping;
    return end;
  }
}
