import {
  BACKSLASH,
  COLON,
  COMMA,
  isBlank,
  isDigit,
  NEWLINE,
  QUOTE,
  RETURN,
  SLASH,
  SPACE,
} from "../../../structures/bytes/ascii.ts";
import { type ChunkText, scanTo } from "../chunks/chunk-text.ts";
import type { Format, Layout } from "../formats/format.ts";
import type { TextField } from "../records/fields.ts";
import { KIND, kindOf } from "../values/kinds.ts";
import { BACKSLASHES, Binding, PLAIN, SPAN } from "./binding.ts";
import { presumableStarts } from "./deferred-checks.ts";
import { type LineReader, NO_MATCH } from "./reader.ts";

/** Variables that hold spaces even where they stand without quotes or brackets. */
const SPACES_WITHIN: Record<string, number> = { time_local: 1, request: 2 };

const SEMICOLON = 0x3b;
const LAST_ASCII = 0x7f;
/** A word of more bytes is no small integer in V8. */
const MAX_WORD_BYTES = 3;

/** How far a variable's value reaches, where that is not simply to the first byte of the text behind it: its stop. */
export interface Extent {
  /** The stops that the value always holds. */
  stopsWithin?: number;
  /** Whether it runs on past a stop that is not followed by the rest of that text. */
  runsOn?: boolean;
  /** It takes every word until the line has this many spaces left. With 0, all but the layout's last words. */
  spacesAfter?: number;
  /** A path follows with nothing in between. */
  endsAtSlash?: boolean;
}

/** A user's layout. No other has to be told from it, so it can be read more generously than a built-in one. */
export interface CustomLayout extends Layout {
  extents: Extent[];
  escapes: boolean;
}

/** A variable, and the text that comes before it. */
interface Part extends Required<Extent> {
  before: Uint8Array;
  /** The text that ends it: the next part's `before`, or the layout's last words. */
  after: Uint8Array;
  /** The byte at which to look for that text. */
  stop: number;
  /** The stop is a lone comma or semicolon, and one with a space behind it belongs to the value. */
  isPunctuation: boolean;
  /** `after` as a masked word, where it is short and ends the value if it stands at the first stop. Or else 0 and 1. */
  afterMask: number;
  afterWord: number;
}

/** The variables of a pattern, and the text around them: one more of those than of variables. */
export function splitPattern(pattern: string): { names: string[]; literals: string[] } {
  const pieces = pattern.split(/\$(\w+|\{\w+\})/);
  return {
    names: pieces.filter((_, index) => index % 2 === 1).map((name) => name.replace(/[{}]/g, "").toLowerCase()),
    literals: pieces.filter((_, index) => index % 2 === 0),
  };
}

export function startsWith(bytes: Uint8Array, at: number, literal: Uint8Array): boolean {
  for (let index = 0; index < literal.length; index++) if (bytes[at + index] !== literal[index]) return false;
  return true;
}

/** Whether the space at `at` lies inside a list, as nginx writes one: `a, b : c`. */
function isInsideList(bytes: Uint8Array, at: number): boolean {
  if (bytes[at - 1] === COMMA) return true;
  return (bytes[at + 1] === COLON && bytes[at + 2] === SPACE) || (bytes[at - 1] === COLON && bytes[at - 2] === SPACE);
}

/** The spaces that part values, from `start` to the end of the line. */
function spacesFrom(text: ChunkText, start: number): number {
  const { bytes } = text;
  let end = text.lineEnd(start);
  while (end > start && isBlank(bytes[end - 1])) end--;
  let spaces = 0;
  for (let at = start; at < end; at++) if (bytes[at] === SPACE && !isInsideList(bytes, at)) spaces++;
  return spaces;
}

/** `scanTo` for any byte. */
function scan(text: ChunkText, stop: number, start: number): number {
  if (stop <= LAST_ASCII) return scanTo(text.view, stop, start);
  const { bytes } = text;
  let at = start;
  while (bytes[at] !== stop && bytes[at] !== BACKSLASH && bytes[at] !== NEWLINE) at++;
  return at;
}

function mayEndAtFirstStop({ after, stop, isPunctuation, stopsWithin, spacesAfter, endsAtSlash }: Part): boolean {
  const isShort = after.length <= MAX_WORD_BYTES && after[0] === stop && stop <= LAST_ASCII && stop !== NEWLINE;
  return isShort && !isPunctuation && stopsWithin === 0 && spacesAfter === 0 && !endsAtSlash;
}

/** What each layout that continues this one has behind the last value that they share. */
function restsOf({ pattern, optional }: Layout, others: readonly Layout[]): Layout[] {
  const whole = pattern + (optional?.pattern ?? "");
  const lastValueEnd = whole.length - (splitPattern(whole).literals.at(-1) ?? "").length;
  return others
    .filter(({ continues }) => continues === whole)
    .map((longer) => ({ pattern: longer.pattern.slice(lastValueEnd), kinds: longer.kinds }));
}

/**
 * Reads lines that follow an nginx `log_format` pattern, never going back. Text behind it is ignored, unless it is what
 * one of the `others` goes on with: that way a line fits one layout, whichever is tried first.
 */
export class LayoutReader implements LineReader {
  readonly spans: Int32Array;
  binding: Binding;
  readonly #parts: Part[];
  readonly #requiredCount: number;
  readonly #escapes: boolean;
  readonly mayPresume: boolean;
  readonly #checks: { span: number; kinds: number; presumable: Uint8Array | undefined }[];
  /** Where a rest begins with a number, a look at `digitAt` spares most lines with further values a second reading. */
  readonly #rests: { reader: LayoutReader; digitAt: number }[];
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
    this.#parts = names.map((name, index) => {
      const extent = extents[index] ?? {};
      // Where the path is missing, the value must still end where the path would have.
      const after = encoded[extent.endsAtSlash ? index + 2 : index + 1];
      const stop = extent.spacesAfter === 0 ? NEWLINE : (after[0] ?? SPACE);
      const part = {
        before: encoded[index],
        after,
        stop,
        isPunctuation: after.length === 1 && (stop === COMMA || stop === SEMICOLON),
        stopsWithin:
          extent.stopsWithin ?? (stop === SPACE && Object.hasOwn(SPACES_WITHIN, name) ? SPACES_WITHIN[name] : 0),
        runsOn: extent.runsOn ?? (stop !== SPACE || name === "remote_user"),
        spacesAfter: extent.spacesAfter ?? 0,
        endsAtSlash: extent.endsAtSlash ?? false,
        afterMask: 0,
        afterWord: 1,
      };
      if (mayEndAtFirstStop(part)) {
        part.afterMask = 256 ** after.length - 1;
        part.afterWord = after.reduceRight((word, byte) => (word << 8) | byte, 0);
      }
      // The last value of the layout that this one continues ends where it does there.
      if (index === lastShared) part.after = after.subarray(0, 1);
      return part;
    });
    this.spans = new Int32Array(SPAN * names.length);
    this.#checks = names.flatMap((name, index) =>
      Object.hasOwn(kinds, name)
        ? [{ span: SPAN * index, kinds: kinds[name], presumable: presumableStarts(format, name, kinds[name]) }]
        : [],
    );
    this.mayPresume = this.#checks.some(({ presumable }) => presumable);
    this.#rests = restsOf(layout, others).map((rest) => {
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

  read(text: ChunkText, start: number, presumes = false): number {
    const { bytes, view } = text;
    const { spans } = this;
    const parts = this.#parts;
    let at = start;
    let count = 0;
    for (let isAtNext = false; count < parts.length; count++) {
      const part = parts[count];
      if (!isAtNext && !startsWith(bytes, at, part.before)) break;
      const valueStart = at + part.before.length;
      // Nearly every value ends at its first stop. `#value` would find the same, at the cost of a call.
      at = part.afterMask === 0 ? valueStart : scanTo(view, part.stop, valueStart);
      isAtNext =
        (view.getInt32(at, true) & part.afterMask) === part.afterWord && (part.runsOn || !isInsideList(bytes, at));
      if (isAtNext) {
        spans[SPAN * count] = valueStart;
        spans[SPAN * count + 1] = at;
        spans[SPAN * count + 2] = PLAIN;
      } else at = this.#value(text, count, valueStart);
    }
    if (count < this.#requiredCount) return NO_MATCH;
    const checks = this.#checks;
    for (let index = 0; index < checks.length; index++) {
      const { span, kinds, presumable } = checks[index];
      if (presumes && presumable !== undefined && presumable[bytes[spans[span]]] === 1) continue;
      if ((kindOf(text, spans[span], spans[span + 1]) & kinds) === 0) return NO_MATCH;
    }
    // One quoted value alone could be the referer or the agent, so optional values are read only all together.
    this.binding = count < parts.length ? this.#withoutOptional : this.#whole;
    if (bytes[at] !== NEWLINE && bytes[at + 1] === NEWLINE) return at + 1;
    return count === parts.length && this.#goesOn(text, at) ? NO_MATCH : text.lineEnd(at);
  }

  #goesOn(text: ChunkText, at: number): boolean {
    const rests = this.#rests;
    for (let index = 0; index < rests.length; index++) {
      const { reader, digitAt } = rests[index];
      if ((digitAt < 0 || isDigit(text.bytes[at + digitAt])) && reader.read(text, at) !== NO_MATCH) return true;
    }
    return false;
  }

  #value(text: ChunkText, index: number, start: number): number {
    const { bytes } = text;
    const part = this.#parts[index];
    const { stop } = part;
    let escaping = PLAIN;
    let stopsLeft = part.spacesAfter > 0 ? spacesFrom(text, start) - part.spacesAfter : part.stopsWithin;
    let end = scan(text, stop, start);
    for (; bytes[end] !== NEWLINE; end = scan(text, stop, end + 1)) {
      if (bytes[end] !== stop) {
        if (!this.#escapes) continue;
        escaping = BACKSLASHES;
        if (bytes[end + 1] === QUOTE || bytes[end + 1] === BACKSLASH) end++;
      } else if (!part.runsOn) {
        if (!isInsideList(bytes, end) && stopsLeft-- <= 0) break;
      } else if (stopsLeft-- <= 0 && !(part.isPunctuation && bytes[end + 1] === SPACE)) {
        if (startsWith(bytes, end, part.after) || bytes[end + 1] === NEWLINE || bytes[end + 1] === RETURN) break;
      }
    }
    if (part.endsAtSlash) end = text.findEither(SLASH, SLASH, start, end);
    // A line that was cut off ends its last value.
    let valueEnd = end;
    if (bytes[end] === NEWLINE) {
      while (valueEnd > start && isBlank(bytes[valueEnd - 1])) valueEnd--;
      const lastWords = valueEnd - part.after.length;
      if (stop === NEWLINE && lastWords >= start && startsWith(bytes, lastWords, part.after)) valueEnd = lastWords;
    }
    const { spans } = this;
    spans[SPAN * index] = start;
    spans[SPAN * index + 1] = valueEnd;
    spans[SPAN * index + 2] = escaping;
    return end;
  }
}
