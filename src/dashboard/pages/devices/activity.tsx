import { formatCompact, formatCount, formatShare } from "../../../client/format.ts";
import type { Client } from "../../../client/index.ts";
import { valueLabel } from "../../audiences/describe.ts";
import { Card, Meter, Notice, Numbers, Table, When } from "../../components/blocks.tsx";
import { Chart } from "../../components/chart.tsx";
import { go, hrefWith } from "../../location.ts";
import { useLoad } from "../../session.ts";
import { GROUP_TONES, GroupName, largestFirst, ShortNotice } from "./groups.tsx";
import { periodLabels } from "./periods.ts";
import { queryOf, type Scope, within } from "./scope.ts";
import { Totals } from "./totals.tsx";

async function readActivity(client: Client, scope: Scope) {
  const { space, event, audience, by } = scope;
  const params = { space };
  const { points, groups = [] } = await client.call("GET /v1/spaces/{space}/activity", {
    params,
    query: queryOf(scope),
  });
  // A device may be active in many periods, so a group's size cannot be added up from its points.
  const active = { from: points[0].from, to: points[points.length - 1].to, event };
  const body = { audience: within(audience, { active }), by };
  const whole = by ? await client.call("POST /v1/spaces/{space}/count", { params, body }) : undefined;
  const sizes = new Map(whole?.groups?.map(({ value, count }) => [value, count]));
  const sized = groups.map((group) => ({ ...group, size: sizes.get(group.value) ?? 0 }));
  return { scope, points, groups: largestFirst(sized, ({ size }) => size), total: whole?.count ?? 0 };
}
type Report = Awaited<ReturnType<typeof readActivity>>;

function seriesOf({ points, groups }: Report, field: "active" | "new") {
  const valuesOf = (own: Report["points"]) => own.map((point) => point[field]);
  if (groups.length === 0) {
    const series = { active: { label: "Active", tone: "main" }, new: { label: "New", tone: "second" } } as const;
    return [{ ...series[field], values: valuesOf(points) }];
  }
  const largest = groups.slice(0, GROUP_TONES.length).map((group, index) => ({
    label: valueLabel(group.value),
    tone: GROUP_TONES[index],
    values: valuesOf(group.points),
  }));
  const others = valuesOf(points).map((all, at) => largest.reduce((left, { values }) => left - values[at], all));
  return groups.length > largest.length
    ? [...largest, { label: "All others", tone: "quiet" as const, values: others }]
    : largest;
}

function Charts({ report }: { report: Report }) {
  const { points, scope } = report;
  const { step, today, event } = scope;
  const shared = {
    columns: points.map((point, index) => ({
      ...periodLabels(point, step, today),
      ordinal: points.length - 1 - index,
    })),
    tickSteps: [1, 2, 7, 14, 28],
    format: formatCount,
    formatTick: formatCompact,
    height: 240,
    onPick(first: number, last: number) {
      const [from, to] = [points[first].from, points[last].to];
      go({ from, to: from <= today && today < to ? today : to, step: first === last ? "day" : step });
    },
  };
  return (
    <div class="grid">
      <Chart
        {...shared}
        title={event ? `Devices that did ${event}` : "Active devices"}
        note={points.at(-1)?.partial ? `The last ${step} is not over yet` : `In each ${step}`}
        kind="lines"
        series={seriesOf(report, "active")}
      />
      <Chart
        {...shared}
        title="New devices"
        note={event ? `Those that did it in their first ${step}` : "By the day first seen"}
        kind="bars"
        series={seriesOf(report, "new")}
      />
    </div>
  );
}

const Breakdown = ({ report: { scope, groups, total } }: { report: Report }) => (
  <Card title={`By ${scope.by}`} note="Each device counts once, under the value that it has now">
    <Table columns={["Value", "", ">Devices", ">Share", ">New"]}>
      {groups.map(({ value, size, points }, index) => (
        <tr key={value}>
          <GroupName scope={scope} value={value} />
          <td class="wide">
            <Meter share={size / total} tone={GROUP_TONES[index] ?? "quiet"} />
          </td>
          <Numbers
            cells={[
              formatCount(size),
              formatShare(size / (total || 1)),
              formatCount(points.reduce((sum, point) => sum + point.new, 0)),
            ]}
          />
        </tr>
      ))}
    </Table>
  </Card>
);

export function Activity({ scope }: { scope: Scope }) {
  const loaded = useLoad((client) => readActivity(client, scope), [scope]);
  return (
    <>
      <Totals scope={scope} />
      <When loaded={loaded}>
        {(report) => (
          <>
            <ShortNotice counts={report.points} />
            {report.points.some((point) => point.active + point.new > 0) ? (
              <Charts report={report} />
            ) : (
              <Notice tone="quiet">
                No such device was active on these days.{" "}
                <a class="link" href={hrefWith({ from: undefined, to: undefined })}>
                  Go to the latest activity
                </a>
              </Notice>
            )}
            {report.groups.length > 0 && <Breakdown report={report} />}
          </>
        )}
      </When>
    </>
  );
}
