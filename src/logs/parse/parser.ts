import type { Chunk } from "./chunks/chunker.ts";
import { dropSubrequests } from "./formats/logpush.ts";
import { formatsFor } from "./formats/selection.ts";
import { parseChunk } from "./lines/line-parser.ts";
import type { Carried, ParsedChunk } from "./parsed-chunk.ts";
import { Grammar } from "./readers/reader-set.ts";
import { TEXT_FIELDS, type TextField } from "./records/fields.ts";
import { fillHosts, splitUrls } from "./records/hosts.ts";
import { planRules } from "./rules/plan.ts";
import type { Step } from "./rules/step.ts";
import type { ParserSettings } from "./settings.ts";

const MAX_CACHED_READINGS = 16;

/** A source's settings, made ready to turn chunks into records. */
class Reading {
  readonly #grammar: Grammar;
  readonly #steps: Step[];
  /** The columns that leave here. Others are read only for the rules' sake. */
  readonly #kept: Set<TextField>;
  readonly #hidesAddresses: boolean;
  readonly #mapsHost: boolean;

  constructor(settings: ParserSettings, withRequestIds: boolean) {
    const { rules = {} } = settings;
    const { steps, reads, writes } = planRules(rules);
    // Every request ID is different, so they are costly to hold, and counting does not need them.
    const wanted = TEXT_FIELDS.filter((field) => withRequestIds || field !== "requestId");
    this.#grammar = new Grammar(formatsFor(settings), [...new Set([...wanted, ...reads, "subrequest" as const])]);
    this.#steps = [dropSubrequests, ...steps];
    this.#mapsHost = settings.fields?.host !== undefined;
    this.#kept = new Set([...wanted, ...writes]);
    this.#hidesAddresses = (rules.addresses ?? "keep") !== "keep";
  }

  /**
   * `domain` is the host of records that have none. The same arguments always give the same records, which is what
   * lets a retry count once.
   */
  parse(chunk: Chunk, carried: Carried, domain?: string): ParsedChunk {
    const parsed = parseChunk(chunk, this.#grammar, carried);
    const { batch, rejections } = parsed;
    const { rows } = batch;
    splitUrls(batch, !this.#mapsHost);
    if (domain) fillHosts(batch, domain);
    for (const step of this.#steps) step(batch);
    for (const field of batch.text.keys()) if (!this.#kept.has(field)) batch.text.delete(field);
    // Reasons are stored, and the value that one quotes from a line that is out of step may be an address.
    if (this.#hidesAddresses)
      for (const each of rejections.listed) each.reason = each.reason.replace(/ is ".*", which/, "");
    return { ...parsed, dropped: rows - batch.rows };
  }
}

const readings = new Map<string, Reading>();

/** The reading for settings given as JSON, the form in which a chunk pins them. */
export function parserFor(settingsJson: string, withRequestIds: boolean): Reading {
  const key = `${withRequestIds} ${settingsJson}`;
  const reading = readings.get(key) ?? new Reading(JSON.parse(settingsJson), withRequestIds);
  // A Map keeps the order of insertion, so the first entry is the one used longest ago.
  readings.delete(key);
  readings.set(key, reading);
  if (readings.size > MAX_CACHED_READINGS) readings.delete(readings.keys().next().value as string);
  return reading;
}
