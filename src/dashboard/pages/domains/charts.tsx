import {
  formatBytes,
  formatCompact,
  formatCount,
  formatSeconds,
  formatShare,
  formatShareTick,
} from "../../../client/format.ts";
import { DAY_MS, HOUR_MS } from "../../../platform/units.ts";
import type { Tone } from "../../components/blocks.tsx";
import { Chart } from "../../components/chart.tsx";
import { go } from "../../location.ts";
import { formatClock, formatDay, formatMoment, formatShortDay } from "../../time.ts";
import { cacheHitShare, type Figures, inClass, OTHER_STATUSES, type Series, STATUS_TONES } from "./figures.ts";
import { parseTerm } from "./filter.ts";
import { hrefToggling, type Scope, type Summary } from "./scope.ts";
import { STEP_MS, spellTime, stepStart } from "./windows.ts";

const LEAST_COLUMNS = 20;
/** Without this limit, one record with a wrong date would squeeze all the others into a thin line. */
const MOST_COLUMNS = 1200;
const UNITS: Record<string, { name: string; tickSteps: number[] }> = {
  "1m": { name: "minute", tickSteps: [1, 2, 5, 10, 15, 30, 60] },
  "1h": { name: "hour", tickSteps: [1, 2, 3, 6, 12, 24] },
  "1d": { name: "day", tickSteps: [1, 2, 7, 14, 28] },
};

interface Props {
  summary: Summary;
  layout: ReturnType<typeof layoutOf>;
}

/** The start of every bucket in the span, with data or without. The view of all time may be padded with empty ones. */
function bucketTimes({ from, to, step }: Series, { window, zone }: Scope): number[] {
  if (!from || !to) return [];
  const buckets = Math.round((Date.parse(to) - Date.parse(from)) / STEP_MS[step]);
  const length = Math.min(MOST_COLUMNS, window === "all" && step === "1m" ? Math.max(LEAST_COLUMNS, buckets) : buckets);
  return Array.from({ length }, (_, index) => stepStart(Date.parse(to), STEP_MS[step], zone, index - length));
}

/** What all the charts have in common, and the functions that make their series. */
export function layoutOf(scope: Scope, series: Series) {
  const { zone } = scope;
  const stepMs = STEP_MS[series.step];
  const times = bucketTimes(series, scope);
  const points = new Map(series.points.map((point) => [Date.parse(point.time), point]));
  // Counting from a midnight puts the ticks on round local times.
  const midnightMs = stepStart(times[0] ?? 0, DAY_MS, zone);
  const columns = times.map((timeMs) => {
    const clock = formatClock(timeMs, zone);
    const steps = (timeMs - midnightMs) / stepMs;
    // In some zones the hours begin at half past.
    const beginsDay = stepMs === DAY_MS || (stepMs === HOUR_MS ? clock < "01:00" : clock === "00:00");
    return {
      tick: beginsDay ? formatShortDay(timeMs, zone) : clock,
      title: (stepMs === DAY_MS ? formatDay : formatMoment)(timeMs, zone),
      ordinal: stepMs === DAY_MS ? Math.round(steps) : Math.floor(steps),
    };
  });
  const narrow = (first: number, last: number) =>
    go({ from: spellTime(times[first]), to: spellTime(stepStart(times[last], stepMs, zone, 1)) });
  const line = (label: string, tone: Tone, read: (figures: Figures) => number | null, empty: number | null = null) => ({
    ...{ label, tone },
    values: times.map((timeMs) => points.get(timeMs)).map((point) => (point ? read(point) : empty)),
  });
  const statusLine = (name: string, read: (figures: Figures) => number, empty?: number) => ({
    ...line(name, STATUS_TONES[name], read, empty),
    href: name === OTHER_STATUSES ? undefined : hrefToggling(scope, parseTerm("status", name)),
  });
  const { name: unit, tickSteps } = UNITS[series.step];
  const shared = { columns, tickSteps, isEstimate: series.estimated, onPick: times.length > 1 ? narrow : undefined };
  return { shared, unit, line, statusLine };
}

export function RequestsChart({ summary, layout: { shared, unit, statusLine } }: Props) {
  const classes = Object.keys(STATUS_TONES).filter((name) => name !== OTHER_STATUSES || inClass(summary, name) > 0);
  return (
    <Chart
      {...{ ...shared, format: formatCount, formatTick: formatCompact, height: 200 }}
      title="Requests"
      note={`Each ${unit}, by status${shared.isEstimate ? ", estimated from a sample" : ""}`}
      kind="bars"
      series={classes.map((name) => ({
        ...statusLine(name, (point) => inClass(point, name), 0),
        total: `${summary.estimated ? "~" : ""}${formatCount(inClass(summary, name))}`,
      }))}
    />
  );
}

export function SmallCharts({ summary, layout: { shared, line, statusLine } }: Props) {
  const small = { ...shared, height: 150 };
  const shares = { ...small, format: formatShare, formatTick: formatShareTick, leastStep: 0.001 };
  return (
    <div class="grid halves">
      <Chart
        {...shares}
        title="Error rate"
        kind="lines"
        series={["4xx", "5xx"].map((name) => statusLine(name, (point) => inClass(point, name) / point.requests))}
      />
      {summary.duration.count > 0 && (
        <Chart
          {...{ ...small, format: formatSeconds, leastStep: 0.001 }}
          title="Latency"
          kind="lines"
          series={[
            line("p95", "main", ({ duration }) => duration.p95),
            line("p99", "quiet", ({ duration }) => duration.p99),
            line("median", "second", ({ duration }) => duration.p50),
          ]}
        />
      )}
      {summary.bytes > 0 && (
        <Chart
          {...small}
          title="Bytes sent"
          kind="bars"
          format={formatBytes}
          series={[line("Bytes", "main", ({ bytes }) => bytes, 0)]}
        />
      )}
      {cacheHitShare(summary) !== null && (
        <Chart {...shares} title="Cache hits" kind="lines" series={[line("Hits", "second", cacheHitShare)]} />
      )}
    </div>
  );
}
