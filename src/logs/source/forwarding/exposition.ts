import { counter, type Exposition, type Family, gauge } from "../../../platform/http/exposition.ts";
import { logFailure } from "../../../platform/log.ts";
import { callObject, fanOut } from "../../../platform/objects/call.ts";
import { withTimeout } from "../../../platform/objects/timeout.ts";
import { SECOND_MS } from "../../../platform/units.ts";
import type { Forwarding } from "./forwarding-source.ts";
import type { SinkStatus, Status } from "./status.ts";

const SOURCES_AT_ONCE = 32;
/** Well inside the ten seconds that Prometheus gives a scrape by default. */
const SCRAPE_DEADLINE_MS = 5 * SECOND_MS;

type Reading<Of> = [family: Family, read: (of: Of) => number];

const unixSeconds = (time?: string | null) => (time ? Date.parse(time) / SECOND_MS : 0);

const SOURCE_UP = gauge("source_up", "Whether the source's batch log answered this scrape.");

const SOURCE_READINGS: Reading<Status>[] = [
  [gauge("source_kept_bytes", "NDJSON in the batch log."), ({ kept }) => kept.bytes],
  [gauge("source_backlog_bytes", "NDJSON that waits for the slowest sink."), ({ backlog }) => backlog.bytes],
  [gauge("source_backlog_limit_bytes", "The backlog at which ingest answers 429."), (status) => status.maxBacklogBytes],
];

const SINK_READINGS: Reading<SinkStatus>[] = [
  [gauge("sink_up", "0 while the sink's last try has failed."), ({ state }) => Number(state !== "failing")],
  [gauge("sink_lag_seconds", "Age of the oldest batch that waits for the sink."), ({ lag }) => lag.seconds],
  [gauge("sink_lag_records", "Records that wait for the sink, before its filter."), ({ lag }) => lag.records],
  [gauge("sink_lag_bytes", "NDJSON that waits for the sink, before its filter."), ({ lag }) => lag.bytes],
  [counter("sink_delivered_records_total", "Records that the sink took."), (sink) => sink.deliveredRecords],
  [counter("sink_lost_records_total", "Records deleted from R2 before delivery."), (sink) => sink.lostRecords],
  [counter("sink_failures_total", "Tries that failed."), (sink) => sink.failures],
  [
    gauge("sink_last_error_timestamp_seconds", "When the sink last failed, or 0. The API has the message."),
    ({ lastError }) => unixSeconds(lastError?.time),
  ],
];

export function describeForwarding(env: Env, source: string): Promise<Forwarding> {
  return callObject(env.SOURCE, source, async (stub) => (await stub.describeForwarding()) as Forwarding);
}

/** Adds the lag of these sources' sinks to a scrape. A source that does not answer in time has only `source_up`. */
export async function exposeForwarding(exposition: Exposition, env: Env, sources: string[]): Promise<void> {
  const deadlineMs = Date.now() + SCRAPE_DEADLINE_MS;
  await fanOut(sources, SOURCES_AT_ONCE, async (source) => {
    const forwarding = await withTimeout(deadlineMs - Date.now(), describeForwarding(env, source)).catch((error) =>
      logFailure("source_scrape_failed", error, { source }),
    );
    exposition.add(SOURCE_UP, { source }, forwarding ? 1 : 0);
    if (!forwarding) return;
    for (const [family, read] of SOURCE_READINGS) exposition.add(family, { source }, read(forwarding.status));
    for (const sink of forwarding.status.sinks.filter(({ state }) => state !== "removed")) {
      for (const [family, read] of SINK_READINGS) exposition.add(family, { source, sink: sink.name }, read(sink));
    }
  });
}
