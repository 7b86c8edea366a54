import type { Chunk } from "./chunks.ts";
import { TEXT_FIELDS } from "./fields.ts";
import { FORMATS, FORMATS_BY_NAME } from "./formats/all.ts";
import { Grammar } from "./grammar.ts";
import { type Carried, type ParsedChunk, parseChunk } from "./parse.ts";
import type { ReadingSettings } from "./settings.ts";

const MAX_CACHED_READINGS = 16;

export interface ReadChunk extends ParsedChunk {
  /** Records that a rule left out on purpose. */
  dropped: number;
}

/** A source's settings, made ready to turn chunks into records. */
class Reading {
  readonly #grammar: Grammar;

  constructor({ format }: ReadingSettings, withRequestIds: boolean) {
    // Every request ID is different, so they are costly to hold, and counting does not need them.
    const wanted = TEXT_FIELDS.filter((field) => withRequestIds || field !== "requestId");
    this.#grammar = new Grammar(FORMATS_BY_NAME.get(format ?? "") ?? FORMATS, wanted);
  }

  /** The same arguments always give the same records, which is what lets a retry count once. */
  read(chunk: Chunk, carried: Carried): ReadChunk {
    return { ...parseChunk(chunk, this.#grammar, carried), dropped: 0 };
  }
}

const readings = new Map<string, Reading>();

/** The reading for settings given as JSON, the form in which a chunk pins them. */
export function readingFor(settingsJson: string, withRequestIds: boolean): Reading {
  const key = `${withRequestIds} ${settingsJson}`;
  const reading = readings.get(key) ?? new Reading(JSON.parse(settingsJson), withRequestIds);
  // A Map keeps the order of insertion, so the first entry is the one used longest ago.
  readings.delete(key);
  readings.set(key, reading);
  if (readings.size > MAX_CACHED_READINGS) readings.delete(readings.keys().next().value as string);
  return reading;
}
