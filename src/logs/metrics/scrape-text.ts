// The domains' series in a scrape. Each family's lines are made from the packed readings while the reply is sent.

import {
  counter,
  type Exposition,
  type Family,
  formatLabel,
  gauge,
  histogram,
} from "../../platform/http/exposition.ts";
import { VarintReader } from "../../structures/varint.ts";
import { Counters, DURATION_BOUNDS, type Durations, SUM_AT } from "./partition/counters.ts";
import { type Figures, readFigures, type ScrapeReading } from "./partition/scraping.ts";
import { labelsOf } from "./rows/labels.ts";
import { readKeys } from "./scraped-keys.ts";
import { isVisible } from "./visible-dimensions.ts";

export const UP = gauge("domain_up", "Whether the domain answered in time. If not, its other series are left out.");
const TOP = gauge("top_requests", "A lower bound on a key's requests in the last five minutes.");
const TOP_ERROR = gauge("top_requests_error", "How many more requests than that the key may have had.");

/** Gives a domain's lines of one family. `start` is the family's name, a brace and the domain's label. */
type Lines = (start: string, figures: Figures, reading: ScrapeReading) => string;

const single =
  (read: (figures: Figures, reading: ScrapeReading) => number | undefined): Lines =>
  (start, figures, reading) => {
    const value = read(figures, reading);
    return value === undefined ? "" : `${start}} ${value}\n`;
  };

const countersOf = ({ counters }: Figures) => new Counters().merge(counters);
const secondsSince = (timeMs: number) => Math.max(0, Date.now() - timeMs) / 1000;

/** What follows the domain's label, by label set. There are few of those. */
const labelTexts = new Map<number, string>();

const requestLines: Lines = (start, figures) => {
  let lines = "";
  for (const [labelSet, requests] of countersOf(figures).byLabelSet) {
    let labels = labelTexts.get(labelSet);
    if (!labels) {
      labels = `,${Object.entries(labelsOf(labelSet)).map(([name, value]) => formatLabel(name, value))}} `;
      if (labelTexts.size < 10_000) labelTexts.set(labelSet, labels);
    }
    lines += `${start}${labels}${requests}\n`;
  }
  return lines;
};

const BOUND_TEXTS = [...DURATION_BOUNDS, "+Inf"].map((bound) => `,le="${bound}"} `);

/** Many logs have no durations, and then their fourteen series are left out. */
const histogramLines =
  (durationsOf: (counters: Counters) => Durations | undefined): Lines =>
  (start, figures) => {
    const durations = durationsOf(countersOf(figures));
    if (!durations) return "";
    const [bucket, sum, total] = ["_bucket{", "_sum{", "_count{"].map((suffix) => start.replace("{", suffix));
    let [lines, count] = ["", 0];
    for (const [at, bound] of BOUND_TEXTS.entries()) {
      count += durations[at];
      lines += `${bucket}${bound}${count}\n`;
    }
    return `${lines}${sum}} ${durations[SUM_AT] / 1e6}\n${total}} ${count}\n`;
  };

const FAMILIES: [Family, Lines][] = [
  [counter("http_requests_total", "Requests logged."), requestLines],
  [
    counter("http_estimated_requests_total", "The requests that are scaled up from a sample."),
    single((figures) => countersOf(figures).sampled || undefined),
  ],
  [counter("http_response_bytes_total", "Bytes sent to clients."), single((figures) => countersOf(figures).bytes)],
  [
    counter("http_request_bytes_total", "Bytes received from clients."),
    single((figures) => countersOf(figures).requestBytes),
  ],
  [
    histogram("http_request_duration_seconds", "Time taken to serve a request."),
    histogramLines(({ duration }) => duration),
  ],
  [
    histogram("http_upstream_duration_seconds", "Time spent waiting for an upstream."),
    histogramLines(({ upstreamDuration }) => upstreamDuration),
  ],
  [
    gauge("unique_clients", "Distinct client addresses in the last five minutes."),
    single(({ uniqueClients }) => uniqueClients),
  ],
  [UP, single(() => 1)],
  [
    gauge("last_record_timestamp_seconds", "The time of the newest record."),
    single((figures) => countersOf(figures).lastSecond || undefined),
  ],
  [
    gauge("journal_entries", "The domain's writes that wait to be folded."),
    single(({ journalEntries }) => journalEntries),
  ],
  [
    gauge("stored_bytes", "About how much of its partition the domain takes."),
    single(({ storedBytes }) => storedBytes),
  ],
  [
    gauge("snapshot_age_seconds", "Time since the last snapshot. Absent before the first."),
    single((_, { snapshotMs }) => snapshotMs && secondsSince(snapshotMs)),
  ],
  [
    gauge("snapshot_lag_seconds", "Age of the oldest change that no snapshot holds, or 0."),
    single(({ isUnsaved }, { changedMs }) => (isUnsaved && changedMs ? secondsSince(changedMs) : 0)),
  ],
];

function* familyLines(family: Family, linesOf: Lines, readings: ScrapeReading[]): Generator<string> {
  for (const reading of readings) {
    const reader = new VarintReader(reading.figures);
    // A domain's name has nothing to escape.
    for (const name of reading.names) yield linesOf(`${family.name}{domain="${name}"`, readFigures(reader), reading);
  }
}

function* topLines(family: Family, readings: ScrapeReading[], visible: string[] | undefined): Generator<string> {
  for (const [name, keys] of readings.flatMap(({ top }) => [...top])) {
    let lines = "";
    for (const [dimension, key, lower, error] of readKeys(keys)) {
      if (dimension !== "server_error_path" && !isVisible(dimension, visible)) continue;
      lines += `${family.name}{domain="${name}",dimension="${dimension}",${formatLabel("key", key)}} ${family === TOP ? lower : error}\n`;
    }
    yield lines;
  }
}

export function addReadings(exposition: Exposition, readings: ScrapeReading[], visible: string[] | undefined): void {
  if (readings.every(({ names }) => names.length === 0)) return;
  for (const [family, linesOf] of FAMILIES) exposition.addLazily(family, familyLines(family, linesOf, readings));
  for (const family of [TOP, TOP_ERROR]) exposition.addLazily(family, topLines(family, readings, visible));
}
