// The parser's entry. A body is cut into chunks (chunks/), each line is unwrapped (lines/) and split into values
// (readers/, as formats/ declares), the values are converted (values/) and held as columns (records/), and the source's
// rules change them (rules/).

import { withoutValue } from "../../platform/causes.ts";
import type { Chunk } from "./chunks/chunker.ts";
import { formatSettingsOf, formatsFor } from "./formats/selection.ts";
import { parseLines } from "./lines/line-parser.ts";
import type { Carried, ParsedChunk } from "./parsed-chunk.ts";
import { ReaderSet } from "./readers/reader-set.ts";
import { cleanValues } from "./records/clean.ts";
import { TEXT_FIELDS, type TextField } from "./records/fields.ts";
import { fillHosts } from "./records/hosts.ts";
import { dropSubrequests } from "./records/subrequests.ts";
import { planRules } from "./rules/plan.ts";
import { hidesAddresses } from "./rules/settings.ts";
import { NO_GEO, type Step } from "./rules/step.ts";
import type { ParserSettings } from "./settings.ts";
import { LocalZone } from "./values/local-zone.ts";

const MAX_CACHED = 16;

function cached<Value>(cache: Map<string, Value>, key: string, make: () => Value): Value {
  const value = cache.get(key) ?? make();
  // A Map keeps the order of insertion, so the first entry is the one used longest ago.
  cache.delete(key);
  cache.set(key, value);
  if (cache.size > MAX_CACHED) cache.delete(cache.keys().next().value as string);
  return value;
}

/** Readers for every format take about 9 ms to make, and the rest of a parser 0.3 ms. So parsers share them. */
const readerSets = new Map<string, ReaderSet>();

/** Turns chunks into records under one source's settings. */
class Parser {
  readonly #readers: ReaderSet;
  readonly #steps: Step[];
  readonly #zone: LocalZone | undefined;
  /** The columns of the result. Any other is read only for a rule. */
  readonly #kept: Set<TextField>;

  constructor(
    private readonly settings: ParserSettings,
    withRequestIds: boolean,
  ) {
    const { steps, reads, writes } = planRules(settings.rules ?? {});
    // Every request ID is different, so they are costly to hold, and counting does not need them.
    const wanted = TEXT_FIELDS.filter((field) => withRequestIds || field !== "requestId");
    const read = [...new Set([...wanted, ...reads, "subrequest" as const])];
    const isChosen = (settings.format ?? settings.logFormat) !== undefined;
    const key = JSON.stringify([formatSettingsOf(settings), read]);
    this.#readers = cached(readerSets, key, () => new ReaderSet(formatsFor(settings), read, isChosen));
    this.#steps = [dropSubrequests, ...steps];
    this.#zone = settings.timeZone ? new LocalZone(settings.timeZone) : undefined;
    this.#kept = new Set([...wanted, ...writes]);
  }

  /**
   * `domain` is the host of records that have none. The same arguments always give the same records, which is what
   * lets a retry count once.
   */
  parse(chunk: Chunk, carried: Carried, domain?: string, geo = NO_GEO): ParsedChunk {
    const { fields, rules } = this.settings;
    const parsed = parseLines(chunk, this.#readers, carried, this.#zone);
    const { batch, rejections } = parsed;
    const { rows } = batch;
    cleanValues(batch);
    // Taking a log for Varnish's is a guess, which must not overrule a sender who names both the format and the domain.
    fillHosts(batch, fields?.host === undefined && !(domain && this.#readers.isChosen), domain);
    for (const step of this.#steps) step(batch, geo);
    for (const field of batch.text.keys()) if (!this.#kept.has(field)) batch.text.delete(field);
    // Reasons are stored. If a line's values are shifted, the one that its reason quotes may be an address.
    if (hidesAddresses(rules))
      for (const each of [...rejections.listed, ...rejections.causes.all]) each.reason = withoutValue(each.reason);
    return { ...parsed, dropped: rows - batch.rows };
  }
}

const parsers = new Map<string, Parser>();

/** A cached parser. The settings are JSON, because that is how they are stored for a chunk's retry. */
export function parserFor(settingsJson: string, withRequestIds: boolean): Parser {
  return cached(
    parsers,
    `${withRequestIds} ${settingsJson}`,
    () => new Parser(JSON.parse(settingsJson), withRequestIds),
  );
}
