import type { ComponentChildren } from "preact";
import { formatCompact, formatCount, formatShare } from "../../client/format.ts";
import type { Client } from "../../client/index.ts";
import { Choices, curl, Empty, Notice, PageHead, Stat, When } from "../components/blocks.tsx";
import { Chart } from "../components/chart.tsx";
import { InSpace, type Space } from "../components/spaces.tsx";
import type { Route } from "../location.ts";
import { useLoad } from "../session.ts";
import { addDays, localNow } from "../time.ts";
import { periodLabels, Retention, type Step } from "./retention.tsx";

const STEPS: Record<Step, string> = { day: "Days", week: "Weeks", month: "Months" };
const SPAN_DAYS: Record<Step, number> = { day: 90, week: 182, month: 365 };
const LEAST_COLUMNS = 12;
/** How far back to look for a space's last active month. */
const SEARCHED_DAYS = 1095;

const activity = async (
  client: Client,
  space: string,
  query: { from: string; to: string; step?: Step; rolling?: number },
) => (await client.call("GET /v1/spaces/{space}/activity", { params: { space }, query })).points;

/** Ends today, unless nothing has happened for a whole span: then it ends with the last month that has data. */
async function readSpan(client: Client, { name, timeZone }: Space, step: Step) {
  const read = async (to: string) => ({
    to,
    points: await activity(client, name, { from: addDays(to, 1 - SPAN_DAYS[step]), to, step }),
  });
  const isActive = ({ active }: { active: number }) => active > 0;
  const today = localNow(timeZone).day;
  let span = await read(today);
  if (!span.points.some(isActive)) {
    const months = await activity(client, name, { from: addDays(today, -SEARCHED_DAYS), to: today, step: "month" });
    const last = months.findLast(isActive);
    if (!last) return undefined;
    span = await read(last.to);
  }
  const first = Math.min(
    span.points.findIndex((point) => point.active + point.new > 0),
    span.points.length - LEAST_COLUMNS,
  );
  return { step, to: span.to, points: span.points.slice(Math.max(0, first)) };
}

function Totals({ space: { name, timeZone } }: { space: Space }) {
  const today = localNow(timeZone).day;
  const loaded = useLoad(
    async (client) => {
      const lastDays = async (rolling: number) =>
        (await activity(client, name, { from: today, to: today, rolling }))[0];
      return Promise.all([lastDays(1), lastDays(7), lastDays(30), client.space(name).count({ all: true })]);
    },
    [name],
  );
  return (
    <When loaded={loaded}>
      {([day, week, month, all]) => (
        <dl class="stats">
          <Stat label="Active today" value={formatCount(day.active)} note={`${formatCount(day.new)} new`} />
          <Stat label="Active in 7 days" value={formatCount(week.active)} note={`${formatCount(week.new)} new`} />
          <Stat label="Active in 30 days" value={formatCount(month.active)} note={`${formatCount(month.new)} new`} />
          <Stat
            label="All devices"
            value={formatCount(all)}
            note={all > 0 ? `${formatShare(month.active / all)} active in 30 days` : undefined}
          />
        </dl>
      )}
    </When>
  );
}

function SpaceDevices({ space, picker, query }: { space: Space; picker: ComponentChildren; query: Route["query"] }) {
  const step = query.step === "week" || query.step === "month" ? query.step : "day";
  const loaded = useLoad((client) => readSpan(client, space, step).then((span) => ({ span })), [step]);
  const example = { device: "6f1c2d3e-4a5b-4c6d-8e7f-901a2b3c4d5e", text: "user-1", offset: 1 }[space.idFormat];
  return (
    <>
      <PageHead title={space.name} note={`Exact counts. Days are in ${space.timeZone}.`}>
        {picker}
        <Choices label="Period" name="step" value={step} options={STEPS} />
      </PageHead>
      <Totals space={space} />
      <When loaded={loaded}>
        {({ span }) => {
          if (!span) {
            return (
              <Empty
                title="No activity yet"
                command={curl("POST", `/v1/spaces/${space.name}/activity`, { ids: [example] })}
                hasDemo
              >
                Tell edgetally which devices were active, and their counts and retention appear here.
              </Empty>
            );
          }
          const { points } = span;
          const columns = points.map((point, index) => ({
            ...periodLabels(point, span.step),
            ordinal: points.length - 1 - index,
          }));
          const shared = {
            columns,
            tickSteps: [1, 2, 7, 14, 28],
            format: formatCount,
            formatTick: formatCompact,
            height: 220,
          };
          const note = points.at(-1)?.partial ? `The last ${span.step} is not over yet` : undefined;
          return (
            <>
              {points.some((point) => point.short) && (
                <Notice tone="bad">
                  Some of these counts are too low: the space was full or paused, and turned devices away.
                </Notice>
              )}
              <div class="grid">
                <Chart
                  {...shared}
                  title="Active devices"
                  note={note}
                  kind="lines"
                  series={[{ label: "Active", tone: "main", values: points.map(({ active }) => active) }]}
                />
                <Chart
                  {...shared}
                  title="New devices"
                  note="By the day first seen"
                  kind="bars"
                  series={[{ label: "New", tone: "second", values: points.map((point) => point.new) }]}
                />
              </div>
              <Retention
                space={space.name}
                step={span.step}
                periods={points}
                cohort={query.cohort === "active" ? "active" : "new"}
              />
            </>
          );
        }}
      </When>
    </>
  );
}

export function DevicesPage({ query }: Pick<Route, "query">) {
  return (
    <InSpace name={query.space}>
      {(space, picker) => <SpaceDevices key={space.name} {...{ space, picker, query }} />}
    </InSpace>
  );
}
