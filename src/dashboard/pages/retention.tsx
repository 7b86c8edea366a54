import { formatCount, formatShare } from "../../client/format.ts";
import type { Reply } from "../../client/index.ts";
import { Card, Choices, Table, When } from "../components/blocks.tsx";
import { useLoad } from "../session.ts";
import { formatDay, formatMonth, formatShortDay } from "../time.ts";

const COHORTS = 14;

export type Step = "day" | "week" | "month";
type Cohort = Reply<"GET /v1/spaces/{space}/retention">["cohorts"][number];
interface Period {
  from: string;
  to: string;
  partial: boolean;
}

export function periodLabels({ from, partial }: Period, step: Step) {
  const title = { day: formatDay(from), week: `Week of ${formatDay(from)}`, month: formatMonth(from) }[step];
  return { tick: step === "month" ? title : formatShortDay(from), title: partial ? `${title}, so far` : title };
}

/** Shaded against the `best` share in the table, since 20% is a poor day for one app and a great one for another. */
function Cell({ retained, size, best }: { retained: number | null; size: number; best: number }) {
  if (retained === null || size === 0) return <td class="heat" />;
  const share = retained / size;
  return (
    <td
      class="heat filled"
      style={{ "--heat": share / (best || 1) }}
      title={`${formatCount(retained)} of ${formatCount(size)}`}
    >
      {formatShare(share, 0)}
    </td>
  );
}

/** Over the cohorts for which that period is over, weighted by their sizes. */
function overall(cohorts: Cohort[], column: number) {
  const counted = cohorts.filter(({ retained }) => retained[column] !== null);
  return {
    retained: counted.reduce((sum, { retained }) => sum + (retained[column] ?? 0), 0),
    size: counted.reduce((sum, { size }) => sum + size, 0),
  };
}

interface Props {
  space: string;
  step: Step;
  periods: Period[];
  cohort: "new" | "active";
}

export function Retention({ space, step, periods, cohort }: Props) {
  const shown = periods.slice(-COHORTS);
  const query = { step, cohort, from: shown[0].from, to: shown[shown.length - 1].to, periods: COHORTS - 1 };
  const loaded = useLoad(
    async (client) => {
      const { cohorts } = await client.call("GET /v1/spaces/{space}/retention", { params: { space }, query });
      const shares = cohorts.flatMap(({ retained, size }) =>
        retained.slice(1).map((count) => (count ?? 0) / (size || 1)),
      );
      return { step, cohorts, best: Math.max(0, ...shares) };
    },
    [query],
  );
  const later = Array.from({ length: query.periods - 1 }, (_, index) => index + 1);
  return (
    <Card
      title="Retention"
      note={`The share of each ${step}'s ${cohort} devices that came back so many ${step}s later`}
      aside={<Choices label="Cohort" name="cohort" value={cohort} options={{ new: "New", active: "Active" }} />}
    >
      <When loaded={loaded}>
        {({ cohorts, step, best }) => (
          <div class="retention">
            <Table columns={["Cohort", ">Devices", ...later.map((count) => `+${count}`)]}>
              <tr class="overall">
                <th scope="row">All</th>
                <td />
                {later.map((column) => (
                  <Cell key={column} {...overall(cohorts, column)} best={best} />
                ))}
              </tr>
              {cohorts
                .slice(
                  Math.max(
                    0,
                    cohorts.findIndex(({ size }) => size > 0),
                  ),
                )
                .map((row) => (
                  <tr key={row.period}>
                    <th scope="row">{periodLabels(row, step).tick}</th>
                    <td class="number">{formatCount(row.size)}</td>
                    {later.map((column) => (
                      <Cell key={column} retained={row.retained[column]} size={row.size} best={best} />
                    ))}
                  </tr>
                ))}
            </Table>
          </div>
        )}
      </When>
    </Card>
  );
}
