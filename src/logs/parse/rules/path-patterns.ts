import { SLASH } from "../../../structures/bytes/ascii.ts";
import { startsWith } from "../readers/layout.ts";

/** `:name` at the start of a segment, or `*` anywhere in one. */
const WILDCARD = /(?<=\/):[A-Za-z_]\w*|\*/;
const encoder = new TextEncoder();

/** Why a pattern cannot do what its author meant, if that is so. */
export function patternFault(pattern: string): string | undefined {
  if (!/^[/*]/.test(pattern)) return "begin it with / or *, as in /image/:id/*";
  if (/[?#]/.test(pattern)) return "paths are matched without their query: leave out ? and #";
  if (/[\\{}]|\(.*[+*|].*\)|\[.*\][+*]|\/\.[*+]|\$$/.test(pattern)) {
    return "it is not a regular expression or a template: write :name for one segment, and * for the rest";
  }
  if (pattern.split("/").some((segment) => `/${segment}`.split(WILDCARD).length > 2)) {
    return "use one :name or * in a segment";
  }
  return undefined;
}

interface Wildcard {
  /** What its segment ends with. */
  suffix: Uint8Array;
  /** The text from the slash behind its segment to the next wildcard. */
  next: Uint8Array;
  /** A `*` in the last segment takes the rest of the path, slashes and all. */
  takesRest: boolean;
  minBytes: number;
}

/** A wildcard ends at the next slash or with the path. There is never a choice, so a match is one pass. */
export class PathPattern {
  readonly #head: Uint8Array;
  readonly #wildcards: Wildcard[];

  constructor(pattern: string) {
    const [head, ...literals] = pattern.split(WILDCARD);
    const marks = pattern.match(new RegExp(WILDCARD, "g")) ?? [];
    this.#head = encoder.encode(head);
    this.#wildcards = literals.map((literal, index) => {
      const [suffix] = literal.split("/", 1);
      const isStar = marks[index] === "*";
      return {
        suffix: encoder.encode(suffix),
        next: encoder.encode(literal.slice(suffix.length)),
        takesRest: isStar && suffix === literal,
        minBytes: isStar ? 0 : 1,
      };
    });
  }

  matches(bytes: Uint8Array, start: number, end: number): boolean {
    let at = start + this.#head.length;
    if (at > end || !startsWith(bytes, start, this.#head)) return false;
    for (const { suffix, next, takesRest, minBytes } of this.#wildcards) {
      let stop = takesRest ? end : at;
      while (stop < end && bytes[stop] !== SLASH) stop++;
      if (stop - suffix.length - at < minBytes || !startsWith(bytes, stop - suffix.length, suffix)) return false;
      at = stop + next.length;
      if (at > end || !startsWith(bytes, stop, next)) return false;
    }
    return at === end;
  }
}
