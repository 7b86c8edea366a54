import type { ComponentChildren } from "preact";
import { formatBytes, formatCompact, formatCount, formatSeconds, formatShare } from "../../client/format.ts";
import type { Reply } from "../../client/index.ts";
import { DAY_MS } from "../../platform/units.ts";
import { Stat, type Tone } from "../components/blocks.tsx";
import { Chart } from "../components/chart.tsx";
import { go } from "../location.ts";
import { formatClock, formatDay, formatMoment, formatShortDay } from "../time.ts";
import { STEP_MS } from "../windows.ts";

type Summary = Reply<"GET /v1/domains/{domain}/summary">;
type Series = Reply<"GET /v1/domains/{domain}/series">;
type Figures = Omit<Series["points"][number], "time">;

const LEAST_COLUMNS = 20;
/** Without this limit, one record with a wrong date would squeeze all the others into a thin line. */
const MOST_COLUMNS = 1200;
const UNITS: Record<string, { name: string; tickSteps: number[] }> = {
  "1m": { name: "minute", tickSteps: [1, 2, 5, 10, 15, 30, 60] },
  "1h": { name: "hour", tickSteps: [1, 2, 3, 6, 12, 24] },
  "1d": { name: "day", tickSteps: [1, 2, 7, 14, 28] },
};
const CLASSES: { label: string; tone: Tone; least: number; below: number }[] = [
  { label: "2xx", tone: "main", least: 200, below: 300 },
  { label: "3xx", tone: "second", least: 300, below: 400 },
  { label: "4xx", tone: "warn", least: 400, below: 500 },
  { label: "5xx", tone: "bad", least: 500, below: Number.POSITIVE_INFINITY },
  { label: "Other", tone: "quiet", least: 0, below: 200 },
];
const [, , CLIENT_ERRORS, SERVER_ERRORS, OTHER_STATUSES] = CLASSES;
const FROM_CACHE = ["hit", "stale", "updating", "revalidated"];

const inClass = ({ statuses }: Figures, { least, below }: (typeof CLASSES)[number]) =>
  Object.entries(statuses).reduce(
    (sum, [status, count]) => (Number(status) >= least && Number(status) < below ? sum + count : sum),
    0,
  );

/** Among the requests whose log says what the cache did. */
function cacheHitShare({ requests, caches }: Figures): number | null {
  const known = requests - (caches.none ?? 0);
  return known > 0 ? FROM_CACHE.reduce((sum, outcome) => sum + (caches[outcome] ?? 0), 0) / known : null;
}

const orNothing = (value: number | null, format: (value: number) => string) =>
  value === null ? undefined : format(value);
const roundShare = (share: number) => `${Number((100 * share).toFixed(2))}%`;
const tidy = (count: number) => (count < 1e7 ? formatCount(count) : formatCompact(count));

export function TrafficStats({ summary }: { summary: Summary }) {
  const { requests, errors, bytes, duration, uniqueClients, uniqueClientsError } = summary;
  const hits = cacheHitShare(summary);
  const seconds =
    summary.from && summary.to ? (Math.min(Date.now(), Date.parse(summary.to)) - Date.parse(summary.from)) / 1000 : 0;
  const perMinute = (60 * requests) / Math.max(60, seconds);
  return (
    <dl class="stats">
      <Stat label="Requests" value={tidy(requests)} note={`${formatCompact(perMinute)} a minute`} />
      <Stat
        label="Errors"
        value={orNothing(requests > 0 ? errors / requests : null, formatShare)}
        note={`${tidy(inClass(summary, SERVER_ERRORS))} were 5xx`}
      />
      <Stat
        label="Bytes sent"
        value={formatBytes(bytes)}
        note={requests > 0 ? `${formatBytes(Math.round(bytes / requests))} a request` : undefined}
      />
      <Stat
        label="Cache hits"
        value={orNothing(hits, formatShare)}
        note={hits === null ? "Not in the log" : `${tidy(summary.caches.miss ?? 0)} misses`}
      />
      <Stat
        label="Latency, p95"
        value={orNothing(duration.p95, formatSeconds)}
        note={duration.p50 === null ? "Not in the log" : `median ${formatSeconds(duration.p50)}`}
      />
      <Stat
        label="Clients"
        value={tidy(uniqueClients)}
        note={uniqueClientsError > 0 ? `±${formatShare(uniqueClientsError)} standard error` : "distinct addresses"}
      />
    </dl>
  );
}

/** The start of every bucket in the span, with data or without. The view of all time may be padded with empty ones. */
function bucketTimes({ from, to, step }: Series, isAllTime: boolean): number[] {
  if (!from || !to) return [];
  const buckets = (Date.parse(to) - Date.parse(from)) / STEP_MS[step];
  const length = Math.min(MOST_COLUMNS, isAllTime && step === "1m" ? Math.max(LEAST_COLUMNS, buckets) : buckets);
  return Array.from({ length }, (_, index) => Date.parse(to) - (length - index) * STEP_MS[step]);
}

interface ChartsProps {
  summary: Summary;
  series: Series;
  isAllTime: boolean;
  /** Goes between the requests and the smaller charts. */
  children: ComponentChildren;
}

export function TrafficCharts({ summary, series, isAllTime, children }: ChartsProps) {
  const stepMs = STEP_MS[series.step];
  const { name, tickSteps } = UNITS[series.step];
  const times = bucketTimes(series, isAllTime);
  const points = new Map(series.points.map((point) => [Date.parse(point.time), point]));
  const columns = times.map((timeMs) => ({
    tick: timeMs % DAY_MS === 0 ? formatShortDay(timeMs) : formatClock(timeMs),
    title: stepMs === DAY_MS ? formatDay(timeMs) : formatMoment(timeMs),
    ordinal: timeMs / stepMs,
  }));
  const line = (label: string, tone: Tone, read: (figures: Figures) => number | null, empty: number | null = null) => ({
    ...{ label, tone },
    values: times.map((timeMs) => points.get(timeMs)).map((point) => (point ? read(point) : empty)),
  });
  const zoom = (index: number) => {
    const [from, to] = [times[index], times[index] + stepMs].map((timeMs) => new Date(timeMs).toISOString());
    if (points.has(times[index])) go({ from, to, window: undefined });
  };
  const shared = { columns, tickSteps, onPick: times.length > 1 ? zoom : undefined };
  const shares = { ...shared, format: formatShare, formatTick: roundShare, leastStep: 0.001, height: 150 };
  const classes = CLASSES.filter((each) => each !== OTHER_STATUSES || inClass(summary, each) > 0);
  return (
    <>
      <Chart
        {...{ ...shared, format: formatCount, formatTick: formatCompact, height: 220 }}
        title="Requests"
        note={`Each ${name}, by status`}
        kind="bars"
        series={classes.map((each) => line(each.label, each.tone, (point) => inClass(point, each), 0))}
      />
      {children}
      <div class="grid">
        <Chart
          {...shares}
          title="Error rate"
          kind="lines"
          series={[CLIENT_ERRORS, SERVER_ERRORS].map((each) =>
            line(each.label, each.tone, (point) => inClass(point, each) / point.requests),
          )}
        />
        {summary.duration.count > 0 && (
          <Chart
            {...{ ...shared, format: formatSeconds, leastStep: 0.001, height: 150 }}
            title="Latency"
            kind="lines"
            series={[
              line("p95", "main", ({ duration }) => duration.p95),
              line("p99", "quiet", ({ duration }) => duration.p99),
              line("median", "second", ({ duration }) => duration.p50),
            ]}
          />
        )}
        <Chart
          {...shared}
          title="Bytes sent"
          kind="bars"
          format={formatBytes}
          height={150}
          series={[line("Bytes", "main", ({ bytes }) => bytes, 0)]}
        />
        {cacheHitShare(summary) !== null && (
          <Chart {...shares} title="Cache hits" kind="lines" series={[line("Hits", "second", cacheHitShare)]} />
        )}
      </div>
    </>
  );
}
