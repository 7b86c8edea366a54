import type { Access } from "../../platform/auth/access.ts";
import { counter, type Exposition, type Family, gauge, histogram } from "../../platform/http/exposition.ts";
import { OTHER_DOMAIN } from "./dimensions.ts";
import { labelsOf } from "./labels.ts";
import { askEach, type Chosen } from "./reach.ts";
import { type Buckets, DURATION_BOUNDS, type ScrapeReading } from "./scrape-reading.ts";
import { readSettings } from "./settings.ts";
import { isVisible, visibleDimensions } from "./visible-dimensions.ts";

const REQUESTS = counter("http_requests_total", "Requests logged.");
const SAMPLED = counter("http_estimated_requests_total", "The requests that are scaled up from a sample.");
const RESPONSE_BYTES = counter("http_response_bytes_total", "Bytes sent to clients.");
const REQUEST_BYTES = counter("http_request_bytes_total", "Bytes received from clients.");
const DURATION = histogram("http_request_duration_seconds", "Time taken to serve a request.");
const UPSTREAM = histogram("http_upstream_duration_seconds", "Time spent waiting for an upstream.");
const TOP = gauge("top_requests", "A lower bound on a key's requests in the last five minutes.");
const TOP_ERROR = gauge("top_requests_error", "How many more requests than that the key may have had.");
const CLIENTS = gauge("unique_clients", "Distinct client addresses in the last five minutes.");
const UP = gauge("domain_up", "Whether the domain answered in time. If not, its other series are left out.");
const BEHIND = gauge("domain_behind", "Present if the newest batches may be missing. A later scrape has them.");
const LAST_RECORD = gauge("last_record_timestamp_seconds", "The time of the newest record.");
const JOURNAL = gauge("journal_entries", "Writes that were waiting to be folded when this scrape came.");
const STORED = gauge("stored_bytes", "The size of the domain's database.");
const SNAPSHOT_AGE = gauge("snapshot_age_seconds", "Time since the last snapshot. Absent before the first.");
const SNAPSHOT_LAG = gauge("snapshot_lag_seconds", "Age of the oldest change that no snapshot holds, or 0.");

function addHistogram(exposition: Exposition, family: Family, domain: string, { counts, count, sumSeconds }: Buckets) {
  // Many logs have no durations, and a histogram is fourteen series.
  if (count === 0) return;
  for (const [index, bound] of DURATION_BOUNDS.entries()) {
    exposition.add(family, { domain, le: String(bound) }, counts[index], "_bucket");
  }
  exposition.add(family, { domain, le: "+Inf" }, count, "_bucket");
  exposition.add(family, { domain }, sumSeconds, "_sum");
  exposition.add(family, { domain }, count, "_count");
}

function addDomain(exposition: Exposition, domain: string, reading: ScrapeReading): void {
  const add = (to: Family, value: number, labels = {}) => exposition.add(to, { domain, ...labels }, value);
  const secondsSince = (timeMs: number) => Math.max(0, Date.now() - timeMs) / 1000;
  for (const { labelSet, requests } of reading.requests) add(REQUESTS, requests, labelsOf(labelSet));
  if (reading.sampled > 0) add(SAMPLED, reading.sampled);
  add(RESPONSE_BYTES, reading.bytes);
  add(REQUEST_BYTES, reading.requestBytes);
  addHistogram(exposition, DURATION, domain, reading.duration);
  addHistogram(exposition, UPSTREAM, domain, reading.upstreamDuration);
  for (const { dimension, keys } of reading.top) {
    for (const { key, lower, upper } of keys) {
      add(TOP, lower, { dimension, key });
      add(TOP_ERROR, upper - lower, { dimension, key });
    }
  }
  add(CLIENTS, reading.uniqueClients);
  if (reading.lastSecond > 0) add(LAST_RECORD, reading.lastSecond);
  add(JOURNAL, reading.journalEntries);
  add(STORED, reading.storedBytes);
  if (reading.snapshotMs) add(SNAPSHOT_AGE, secondsSince(reading.snapshotMs));
  add(SNAPSHOT_LAG, reading.changedMs ? secondsSince(reading.changedMs) : 0);
}

/** A domain that does not answer has no series but `domain_up`: older values of its counters would read as a reset. */
export async function scrapeDomains(exposition: Exposition, env: Env, access: Access, domains: Chosen): Promise<void> {
  const { addressLabels } = await readSettings(env);
  const visible = await visibleDimensions(env, access);
  await askEach(
    env,
    domains,
    (stub) => stub.scrape(addressLabels),
    (domain, reading, isBehind) => {
      if (domain === OTHER_DOMAIN && reading?.requests.length === 0) return;
      exposition.add(UP, { domain }, reading ? 1 : 0);
      if (isBehind) exposition.add(BEHIND, { domain }, 1);
      if (!reading) return;
      const top = reading.top.filter(({ dimension }) => isVisible(dimension, visible));
      addDomain(exposition, domain, { ...reading, top });
    },
  );
}
