import type { Access } from "../../platform/auth/access.ts";
import { counter, type Exposition, type Family, gauge } from "../../platform/http/exposition.ts";
import { logFailure } from "../../platform/log.ts";
import { callObject } from "../../platform/objects/call.ts";
import { IdleResults, type Reading } from "../../platform/objects/idle.ts";
import { SECOND_MS } from "../../platform/units.ts";
import { keepsBatches } from "../source/forwarding/settings.ts";
import type { SinkStatus, Status } from "../source/forwarding/status.ts";
import type { Intake } from "../source/retries/intake-counters.ts";
import { allSources, idleName } from "../source/settings.ts";

/** The wait ends before the ten seconds that Prometheus gives a scrape by default. */
const FAN_OUT = { width: 32, waitMs: 9 * SECOND_MS };

type Metric<Of> = [family: Family, read: (of: Of) => number];

const unixSeconds = (time?: string | null) => (time ? Date.parse(time) / SECOND_MS : 0);

const LINES = counter(
  "ingest_lines_total",
  "Log lines received, by what became of them: accepted, rejected, dropped or duplicate.",
);
const LAST_BATCH = gauge("ingest_last_batch_timestamp_seconds", "When the source last received a batch.");
const SOURCE_UP = gauge("source_up", "Whether the source's batch log answered this scrape.");

const BATCH_LOG_METRICS: Metric<Status>[] = [
  [gauge("source_kept_bytes", "NDJSON in the batch log."), ({ kept }) => kept.bytes],
  [gauge("source_backlog_bytes", "NDJSON that waits for the slowest sink."), ({ backlog }) => backlog.bytes],
  [gauge("source_backlog_limit_bytes", "The backlog at which ingest answers 429."), (status) => status.maxBacklogBytes],
];

const SINK_METRICS: Metric<SinkStatus>[] = [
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

function addIntake(exposition: Exposition, source: string, intake: Figures["intake"]): void {
  const { accepted, rejected, dropped, duplicates, lastBatchTime } = intake;
  for (const [result, lines] of Object.entries({ accepted, rejected, dropped, duplicate: duplicates })) {
    exposition.add(LINES, { source, result }, lines);
  }
  if (lastBatchTime) exposition.add(LAST_BATCH, { source }, unixSeconds(lastBatchTime));
}

function addStatus(exposition: Exposition, source: string, status: Status): void {
  for (const [family, read] of BATCH_LOG_METRICS) exposition.add(family, { source }, read(status));
  for (const sink of status.sinks.filter(({ state }) => state !== "removed")) {
    for (const [family, read] of SINK_METRICS) exposition.add(family, { source, sink: sink.name }, read(sink));
  }
}

type Figures = { intake: Omit<Intake, "refusals" | "causes">; status?: Status };

const idleFigures = new IdleResults<Figures>("source");

async function readSource(env: Env, source: string): Promise<Reading<Figures>> {
  const { intake, status } = await callObject(env.SOURCE, source, (stub) => stub.scrape());
  const { refusals: _refusals, causes: _causes, ...counts } = intake;
  // A backlog grows older by itself, and shrinks in the background.
  return { result: { intake: counts, status }, untilMs: status?.backlog.batches ? 0 : undefined };
}

/** Adds every source that answers in time. If some do not, it then throws, so that the scrape says it is incomplete. */
export async function scrapeSources(exposition: Exposition, env: Env, access: Access): Promise<void> {
  if (!access.seesEveryDomain) return;
  const sources = await allSources(env);
  const missing: string[] = [];
  await idleFigures.scrape(env, [...sources], FAN_OUT, {
    nameOf: ([source]) => idleName(source),
    read: ([source]) => readSource(env, source),
    onFailure: ([source], error) => logFailure("source_scrape_failed", error, { source }),
    use([source, settings], figures) {
      if (keepsBatches(settings)) exposition.add(SOURCE_UP, { source }, figures ? 1 : 0);
      if (!figures) return void missing.push(source);
      addIntake(exposition, source, figures.intake);
      if (figures.status) addStatus(exposition, source, figures.status);
    },
  });
  if (missing.length > 0) throw new Error(`These sources did not answer: ${missing.join(", ")}`);
}
