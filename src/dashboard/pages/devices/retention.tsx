import type { ComponentChildren } from "preact";
import { formatCount, formatShare, formatShareTick, plural } from "../../../client/format.ts";
import type { Client, Reply } from "../../../client/index.ts";
import { MAX_RETENTION_CELLS } from "../../../platform/limits/audiences.ts";
import { valueLabel } from "../../audiences/describe.ts";
import { Card, Choices, Notice, Table, When } from "../../components/blocks.tsx";
import { Chart } from "../../components/chart.tsx";
import type { Route } from "../../location.ts";
import { useLoad } from "../../session.ts";
import { addDays, formatDay } from "../../time.ts";
import { GROUP_TONES, GroupName, largestFirst, ShortNotice } from "./groups.tsx";
import { periodLabels } from "./periods.ts";
import { queryOf, type Scope } from "./scope.ts";

const LENGTHS = [7, 14, 30, 60, 90, 180, 365];
const USUAL_LENGTH = 30;
const ROWS_IN_VIEW = 17;
const SHORTEST_PERIOD_DAYS = { day: 1, week: 7, month: 28 };

type Cohort = Reply<"GET /v1/spaces/{space}/retention">["cohorts"][number];
/** How many came back, of how many. */
type Cell = { retained: number; size: number };

/** For each later period: the cohorts for which it is over, added up. */
function rowOf(cohorts: Cohort[], length: number) {
  const cells = Array.from({ length }, (_, index): Cell => {
    const counted = cohorts.filter(({ retained }) => retained[index + 1] !== null);
    return {
      retained: counted.reduce((sum, { retained }) => sum + (retained[index + 1] ?? 0), 0),
      size: counted.reduce((sum, { size }) => sum + size, 0),
    };
  });
  return { size: cohorts.reduce((sum, { size }) => sum + size, 0), cells };
}
type Row = ReturnType<typeof rowOf>;

const shareOf = ({ retained, size }: Cell) => (size > 0 ? retained / size : null);

async function readRetention(client: Client, scope: Scope, cohort: "new" | "active", wanted: number) {
  const { space, step, from, to } = scope;
  // A table has a limit on its cells. The earliest cohorts are kept, since only they reach the later periods.
  const fitting = Math.floor(MAX_RETENTION_CELLS / (wanted + 1));
  const last = [to, addDays(from, (fitting - 1) * SHORTEST_PERIOD_DAYS[step])].sort()[0];
  const query = { ...queryOf(scope), to: last, cohort, periods: wanted + 1 };
  const { cohorts, groups = [] } = await client.call("GET /v1/spaces/{space}/retention", { params: { space }, query });
  const length = 1 + rowOf(cohorts, wanted).cells.findLastIndex(({ size }) => size > 0);
  const byGroup = groups.map((group) => ({ value: group.value, ...rowOf(group.cohorts, length) }));
  return {
    ...{ scope, cohort, cohorts, length, all: rowOf(cohorts, length) },
    groups: largestFirst(byGroup, ({ size }) => size),
    cutAt: cohorts[cohorts.length - 1].to < to ? cohorts[cohorts.length - 1].to : undefined,
  };
}
type Report = Awaited<ReturnType<typeof readRetention>>;

function Curve({ report: { scope, all, groups } }: { report: Report }) {
  const named = groups.slice(0, GROUP_TONES.length).map((row) => ({ ...row, label: valueLabel(row.value) }));
  const rows = named.length > 0 ? named : [{ ...all, label: "Came back" }];
  return (
    <Chart
      title="Retention curve"
      note={groups.length > named.length ? `The ${named.length} largest groups` : "All cohorts together"}
      kind="lines"
      columns={all.cells.map((_, at) => ({
        ...{ tick: `+${at + 1}`, ordinal: at + 1 },
        title: `${plural(at + 1, scope.step)} later`,
      }))}
      tickSteps={[1, 2, 5, 10, 30]}
      series={rows.map(({ label, cells }, index) => ({ label, tone: GROUP_TONES[index], values: cells.map(shareOf) }))}
      format={formatShare}
      formatTick={formatShareTick}
      leastStep={0.01}
    />
  );
}

function Grid({ report, showsCounts }: { report: Report; showsCounts: boolean }) {
  const { scope, cohorts, groups, all, length } = report;
  const name = (text: string) => <th scope="row">{text}</th>;
  const parts: (Row & { name: ComponentChildren })[] = scope.by
    ? groups.map((row) => ({ ...row, name: <GroupName scope={scope} value={row.value} /> }))
    : cohorts
        .filter(({ size }) => size > 0)
        .map((each) => ({ ...rowOf([each], length), name: name(periodLabels(each, scope.step, scope.today).tick) }));
  // Shaded against the best share, since 20% is a poor day for one app and a great one for another.
  const best = parts.flatMap(({ cells }) => cells).reduce((most, cell) => Math.max(most, shareOf(cell) ?? 0), 0);
  return (
    <div class="retention">
      <Table isMatrix columns={[scope.by ?? "Cohort", ">Devices", ...all.cells.map((_, at) => `+${at + 1}`)]}>
        {[{ ...all, name: name("All") }, ...parts].map((row, index) => (
          <tr key={index} class={index === 0 ? "overall" : undefined}>
            {row.name}
            <td class="number">{formatCount(row.size)}</td>
            {row.cells.map(({ retained, size }, at) =>
              size === 0 ? (
                <td key={at} class="heat" />
              ) : (
                <td key={at} class="heat filled" style={{ "--heat": retained / size / (best || 1) }}>
                  {showsCounts ? formatCount(retained) : formatShare(retained / size, 0)}
                  {showsCounts && size !== row.size && <small> of {formatCount(size)}</small>}
                </td>
              ),
            )}
          </tr>
        ))}
      </Table>
      {parts.length > ROWS_IN_VIEW && <p class="note">Scroll the table for all {formatCount(parts.length)} rows.</p>}
    </div>
  );
}

export function Retention({ scope, query }: { scope: Scope; query: Route["query"] }) {
  const cohort = query.cohort === "active" ? "active" : "new";
  const cells = query.cells === "counts" ? "counts" : "shares";
  const wanted = LENGTHS.find((each) => String(each) === query.periods) ?? USUAL_LENGTH;
  const loaded = useLoad((client) => readRetention(client, scope, cohort, wanted), [scope, cohort, wanted]);
  const lengths = Object.fromEntries(LENGTHS.map((each) => [each, `+${each}`]));
  return (
    <>
      <div class="controls">
        <Choices
          label="Cohort"
          name="cohort"
          value={cohort}
          options={{ new: "New devices", active: "Active devices" }}
        />
        <Choices label="Periods to follow" name="periods" value={String(wanted)} options={lengths} />
      </div>
      <When loaded={loaded}>
        {(report) => {
          const { step, event } = report.scope;
          if (report.all.size === 0) return <Notice tone="quiet">These days have no {report.cohort} devices.</Notice>;
          return (
            <>
              <ShortNotice counts={report.cohorts} />
              {report.cutAt && (
                <Notice tone="warn">
                  The cohorts stop at {formatDay(report.cutAt)}, because a table has at most{" "}
                  {formatCount(MAX_RETENTION_CELLS)} cells. Follow fewer periods, or choose longer ones.
                </Notice>
              )}
              {report.length > 0 ? (
                <Curve report={report} />
              ) : (
                <Notice tone="quiet">No later {step} is over yet.</Notice>
              )}
              <Card
                title="Retention"
                note={`Each ${step}'s ${report.cohort} devices that ${event ? `did ${event}` : "came back"} so many ${step}s later`}
                aside={
                  <Choices label="Cells" name="cells" value={cells} options={{ shares: "Shares", counts: "Counts" }} />
                }
              >
                <Grid report={report} showsCounts={cells === "counts"} />
              </Card>
            </>
          );
        }}
      </When>
    </>
  );
}
