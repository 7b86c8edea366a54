import { BACKSLASH, COLON, COMMA, isBlank, NEWLINE, QUOTE, RETURN, SPACE } from "../ascii.ts";
import { BACKSLASHES, Binding, PLAIN, SPAN } from "../binding.ts";
import type { ChunkText } from "../chunk-text.ts";
import type { TextField } from "../fields.ts";
import type { Format, Layout } from "../format.ts";
import { type LineReader, NO_MATCH } from "./reader.ts";

/** Variables that hold spaces even where they stand without quotes or brackets. */
const SPACES_WITHIN: Record<string, number> = { time_local: 1, request: 2 };

/** A variable, and the text that comes before it. */
interface Part {
  before: Uint8Array;
  /** The text that ends it: the next part's `before`, or the layout's last words. */
  after: Uint8Array;
  /** The byte at which to look for that text. */
  stop: number;
  spacesWithin: number;
  /** Whether it runs on past a `stop` that is not followed by the rest of `after`. */
  runsOn: boolean;
}

/** The variables of a pattern, and the text around them: one more of those than of variables. */
export function splitPattern(pattern: string): { names: string[]; literals: string[] } {
  const pieces = pattern.split(/\$(\w+|\{\w+\})/);
  return {
    names: pieces.filter((_, index) => index % 2 === 1).map((name) => name.replace(/[{}]/g, "").toLowerCase()),
    literals: pieces.filter((_, index) => index % 2 === 0),
  };
}

function startsWith(bytes: Uint8Array, at: number, literal: Uint8Array): boolean {
  for (let index = 0; index < literal.length; index++) if (bytes[at + index] !== literal[index]) return false;
  return true;
}

/** Whether the space at `at` lies inside a list, as nginx writes one: `a, b : c`. */
function isInsideList(bytes: Uint8Array, at: number): boolean {
  if (bytes[at - 1] === COMMA) return true;
  return (bytes[at + 1] === COLON && bytes[at + 2] === SPACE) || (bytes[at - 1] === COLON && bytes[at - 2] === SPACE);
}

/** Reads lines that follow an nginx `log_format` pattern, in one pass and never going back. Text behind it is ignored. */
export class LayoutReader implements LineReader {
  readonly spans: Int32Array;
  binding: Binding;
  readonly #parts: Part[];
  readonly #requiredCount: number;
  readonly #whole: Binding;
  readonly #withoutOptional: Binding;

  constructor(format: Format, { pattern, optional }: Layout, wanted: readonly TextField[]) {
    const { names, literals } = splitPattern(pattern + (optional?.pattern ?? ""));
    const encoded = literals.map((literal) => new TextEncoder().encode(literal));
    this.#requiredCount = splitPattern(pattern).names.length;
    this.#parts = names.map((name, index) => {
      const stop = encoded[index + 1][0] ?? SPACE;
      return {
        before: encoded[index],
        after: encoded[index + 1],
        stop,
        spacesWithin: stop === SPACE && Object.hasOwn(SPACES_WITHIN, name) ? SPACES_WITHIN[name] : 0,
        runsOn: stop !== SPACE || name === "remote_user",
      };
    });
    this.spans = new Int32Array(SPAN * names.length);
    const required = names.slice(0, this.#requiredCount);
    this.#whole = new Binding(format.name, format, wanted, (name) => names.indexOf(name));
    this.#withoutOptional = new Binding(optional?.nameWithout ?? format.name, format, wanted, (name) =>
      required.indexOf(name),
    );
    this.binding = this.#whole;
  }

  read(text: ChunkText, start: number): number {
    const { bytes } = text;
    const parts = this.#parts;
    let at = start;
    let count = 0;
    for (; count < parts.length && startsWith(bytes, at, parts[count].before); count++) {
      at = this.#value(text, count, at + parts[count].before.length);
    }
    if (count < this.#requiredCount) return NO_MATCH;
    this.binding = count === this.#requiredCount && count < parts.length ? this.#withoutOptional : this.#whole;
    if (count < parts.length) this.spans.fill(0, SPAN * count);
    return text.lineEnd(at);
  }

  #value(text: ChunkText, index: number, start: number): number {
    const { bytes } = text;
    const { after, stop, runsOn, spacesWithin } = this.#parts[index];
    let escaping = PLAIN;
    let spacesLeft = spacesWithin;
    let end = text.scanTo(stop, start);
    for (; bytes[end] !== NEWLINE; end = text.scanTo(stop, end + 1)) {
      if (bytes[end] !== stop) {
        escaping = BACKSLASHES;
        if (bytes[end + 1] === QUOTE || bytes[end + 1] === BACKSLASH) end++;
      } else if (runsOn) {
        if (startsWith(bytes, end, after) || bytes[end + 1] === NEWLINE || bytes[end + 1] === RETURN) break;
      } else if (spacesLeft-- <= 0 && !isInsideList(bytes, end)) break;
    }
    // A line that was cut off ends its last value.
    let valueEnd = end;
    if (bytes[end] === NEWLINE) while (valueEnd > start && isBlank(bytes[valueEnd - 1])) valueEnd--;
    const { spans } = this;
    spans[SPAN * index] = start;
    spans[SPAN * index + 1] = valueEnd;
    spans[SPAN * index + 2] = escaping;
    return end;
  }
}
