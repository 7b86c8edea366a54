import { formatCompact, formatCount } from "../../../client/format.ts";
import type { Schemas } from "../../../client/index.ts";
import { DAY_MS, HOUR_MS } from "../../../platform/units.ts";
import { Chart } from "../../components/chart.tsx";
import { go } from "../../location.ts";
import { addDays, formatClock, formatDay, formatMoment, formatShortDay, fromLocal } from "../../time.ts";

type Series = Pick<Schemas["Results"], "from" | "to" | "step" | "timeZone"> & {
  rows: { period: string; sends: number; clicks: number }[];
};

/** Every day or hour of the span, since a period in which nothing happened has no row. */
function columnsOf({ from, to, step, timeZone }: Series) {
  const length = (Date.parse(to) - Date.parse(from)) / DAY_MS + 1;
  const days = Array.from({ length }, (_, at) => addDays(from, at));
  if (step === "day")
    return days.map((day, ordinal) => ({
      day,
      timeMs: Date.parse(day),
      tick: formatShortDay(day),
      title: formatDay(day),
      ordinal,
    }));
  return days.flatMap((day, at) => {
    const startMs = fromLocal(day, timeZone);
    const hours = Math.ceil((fromLocal(addDays(day, 1), timeZone) - startMs) / HOUR_MS);
    return Array.from({ length: hours }, (_, hour) => {
      const timeMs = startMs + hour * HOUR_MS;
      const tick = hour === 0 && length > 1 ? formatShortDay(day) : formatClock(timeMs, timeZone);
      // The 25th hour of a day on which the clocks go back gets no tick.
      return { day, timeMs, tick, title: formatMoment(timeMs, timeZone), ordinal: 24 * at + Math.min(hour, 23.5) };
    });
  });
}

export function ResultCharts({ series }: { series: Series }) {
  const columns = columnsOf(series);
  function valuesOf(field: "sends" | "clicks") {
    const sums = new Map<number, number>();
    for (const row of series.rows)
      sums.set(Date.parse(row.period), (sums.get(Date.parse(row.period)) ?? 0) + row[field]);
    return columns.map(({ timeMs }) => sums.get(timeMs) ?? 0);
  }
  const shared = {
    ...{ columns, format: formatCount, formatTick: formatCompact, height: 200 },
    tickSteps: series.step === "hour" ? [3, 6, 12, 24, 48, 168] : [1, 2, 7, 14, 28],
    onPick:
      series.from === series.to && series.step === "hour"
        ? undefined
        : (first: number, last: number) => go({ from: columns[first].day, to: columns[last].day, step: undefined }),
  };
  return (
    <div class="grid">
      <Chart
        {...shared}
        kind="bars"
        title={`Sends by ${series.step}`}
        note="When they were reserved"
        series={[{ label: "Sends", tone: "main", values: valuesOf("sends") }]}
      />
      <Chart
        {...shared}
        kind="bars"
        title={`Clicks by ${series.step}`}
        note={`In the ${series.step} of their send`}
        series={[{ label: "Clicks", tone: "second", values: valuesOf("clicks") }]}
      />
    </div>
  );
}
