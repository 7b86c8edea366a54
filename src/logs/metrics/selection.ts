import type { Access } from "../../platform/auth/access.ts";
import { matchesAny } from "../../platform/auth/access.ts";
import { OTHER_DOMAIN } from "./dimensions.ts";
import { EVERY_SLOT, holds, SLOTS, type SlotRange, slotOf, slotsIn } from "./slots.ts";

/** With more patterns than this, searching a directory's text for each takes longer than parsing it. */
const MAX_SEARCHED_PATTERNS = 8;

/** The domains that a read is about. */
export interface Selection {
  /** Names, `*.example.com` or `*`. */
  patterns: string[];
  /** Only the domains in these slots. `_other` is in many slots, and belongs to the shard that has the first. */
  shard?: SlotRange;
  /** Only the domains whose names hold this text. */
  search?: string;
}

export const isPattern = (name: string) => name.startsWith("*");

/** The domains that match `pattern` and that the token may see. */
export function select(access: Access, pattern = "*"): Selection {
  const narrower = (own: string) => (matchesAny([pattern], own) ? own : matchesAny([own], pattern) ? pattern : []);
  return { patterns: [...new Set(access.grant.domains.flatMap(narrower))] };
}

/** A shard is a range of slots, so that it reads only its own part of each partition. It is counted from 1. */
export function slotsOfShard({ index, count }: { index: number; count: number }): SlotRange | undefined {
  const [from, to] = [index - 1, index].map((edge) => Math.floor((SLOTS * edge) / count));
  return count > 1 ? { from, to } : undefined;
}

/** Names and `*.example.com` patterns, matched in a time that does not grow with their number. */
export class PatternSet {
  readonly #patterns: Set<string>;
  readonly hasWildcards: boolean;

  constructor(patterns: Iterable<string>) {
    this.#patterns = new Set(patterns);
    this.hasWildcards = [...this.#patterns].some(isPattern);
  }

  namesExactly(host: string): boolean {
    return this.#patterns.has(host);
  }

  /** The narrowest wildcard that matches. */
  wildcardOf(host: string): string | undefined {
    if (!this.hasWildcards) return undefined;
    for (let dot = host.indexOf("."); dot >= 0; dot = host.indexOf(".", dot + 1)) {
      if (this.#patterns.has(`*${host.slice(dot)}`)) return `*${host.slice(dot)}`;
    }
    return this.#patterns.has("*") ? "*" : undefined;
  }

  has(host: string): boolean {
    return this.#patterns.has("*") || this.namesExactly(host) || this.wildcardOf(host) !== undefined;
  }
}

export class Matcher {
  /** The slots that may hold a selected domain. */
  readonly slots: number[];
  /** See `Reading.combines`. */
  readonly combines: boolean;
  readonly #patterns: PatternSet;
  readonly #shard: SlotRange;

  /** `isTotal` says that the read is of the domains' sum, and not of each. */
  constructor(
    private readonly selection: Selection,
    isTotal = false,
  ) {
    this.combines = isTotal && selection.patterns.includes("*") && !selection.shard && !selection.search;
    this.#patterns = new PatternSet(selection.patterns);
    this.#shard = selection.shard ?? EVERY_SLOT;
    const named = this.#patterns.hasWildcards ? undefined : new Set(selection.patterns.map(slotOf));
    const hasOther = this.has(OTHER_DOMAIN);
    this.slots = slotsIn(EVERY_SLOT).filter(
      (slot) => hasOther || (holds(this.#shard, slot) && (named?.has(slot) ?? true)),
    );
  }

  has(name: string): boolean {
    const { shard, search } = this.selection;
    if (shard && !holds(shard, name === OTHER_DOMAIN ? 0 : slotOf(name))) return false;
    return this.#patterns.has(name) && (!search || name.includes(search));
  }

  /** See `Reading.mayBeIn`. */
  mayBeIn(slot: number, text: string): boolean {
    const { patterns, search = "" } = this.selection;
    if (!holds(this.#shard, slot)) return text.includes(`"${OTHER_DOMAIN}"`);
    if (!text.includes(search)) return false;
    return patterns.length > MAX_SEARCHED_PATTERNS || patterns.some((each) => text.includes(each.replace("*", "")));
  }
}
