import { SLASH } from "../../../structures/bytes/ascii.ts";
import { startsWith } from "../../../structures/bytes/scan.ts";
import { writeWithoutIds } from "./path-ids.ts";
import { internScratch, perValue, remapIds, type Step } from "./step.ts";

/** `:name` at the start of a segment, or `*` anywhere in one. */
const WILDCARD = /(?<=\/):[A-Za-z_]\w*|\*/;
const encoder = new TextEncoder();

/** What is wrong with a pattern, if anything. */
export function patternError(pattern: string): string | undefined {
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
class PathPattern {
  readonly #head: Uint8Array;
  readonly #wildcards: Wildcard[];

  constructor(pattern: string) {
    const [head, ...literals] = pattern.split(WILDCARD);
    const wildcards = pattern.match(new RegExp(WILDCARD, "g")) ?? [];
    this.#head = encoder.encode(head);
    this.#wildcards = literals.map((literal, index) => {
      const [suffix] = literal.split("/", 1);
      const isStar = wildcards[index] === "*";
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

/** Replaces each path by the name of the first pattern that it matches, or else, with `groupIds`, hides its IDs. */
export function groupPaths(paths: (string | { match: string; as: string })[], groupIds = false): Step {
  const patterns = paths.map((path) => new PathPattern(typeof path === "string" ? path : path.match));
  const names = paths.map((path) => (typeof path === "string" ? path : path.as));
  return ({ text, rows }) => {
    const column = text.get("path");
    if (!column) return;
    const { values, ids } = column;
    const nameIds = new Int32Array(names.length);
    const groups = perValue(column, rows, (start, end, id) => {
      const { bytes } = values;
      for (let index = 0; index < patterns.length; index++) {
        if (!patterns[index].matches(bytes, start, end)) continue;
        nameIds[index] ||= values.internText(names[index]);
        return nameIds[index];
      }
      const length = groupIds ? writeWithoutIds(bytes, start, end) : 0;
      return length > 0 ? internScratch(values, length) : id;
    });
    remapIds(ids, ids, rows, groups);
  };
}
