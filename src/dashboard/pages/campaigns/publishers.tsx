import { formatCount, plural, printable } from "../../../client/format.ts";
import { Badge, Card, Meter, Numbers, Table } from "../../components/blocks.tsx";
import { useMayEdit } from "./editing.ts";
import { hrefOf } from "./links.ts";
import { formatMoney, moneyFormat } from "./money.ts";
import { formatMultiple, type Kpis, MULTIPLE_ROOM, paceStatus, type Status } from "./pacing.ts";

type Figures = Kpis["publishers"][number];

function standingOf(figures: Figures, elapsed: number | null): Status & { cause?: string } {
  const { deleted, problem, multiple, target, sends, clicks, revenue, dailyCapacity } = figures;
  if (deleted) return { tone: "quiet", label: "Deleted" };
  if (problem) return { tone: "bad", label: "Failing", cause: `Its audience cannot be read. ${printable(problem)}` };
  const status = paceStatus(multiple, target, elapsed);
  if (status.tone === "good" || status.tone === "quiet") return status;
  if (sends === 0) return { ...status, cause: "Nothing was sent through it." };
  if (revenue === 0)
    return { ...status, cause: `${plural(sends, "send")} and ${plural(clicks, "click")} earned it nothing.` };
  const needed = Math.ceil((sends * target * dailyCapacity) / revenue);
  return {
    ...status,
    cause: `At ${formatMoney(Math.round(revenue / sends))} a send, its target takes ${plural(needed, "send")}.`,
  };
}

export function Publishers({ kpis: { publishers, elapsed } }: { kpis: Kpis }) {
  const furthestFirst = publishers.toSorted(
    (a, b) => (a.multiple ?? Number.MAX_VALUE) - (b.multiple ?? Number.MAX_VALUE),
  );
  const money = moneyFormat(publishers.flatMap((each) => [each.revenue, each.dailyCapacity]));
  const adder = useMayEdit() && (
    <a class="link-button" href={hrefOf("publisher")}>
      New publisher
    </a>
  );
  if (publishers.length === 0)
    return (
      <Card
        title="Publishers"
        note="A publisher is a site whose subscribers you send to. There are none."
        aside={adder}
      />
    );
  return (
    <Card
      title="Publishers"
      note="The furthest from their target first. Choose one for its install snippet."
      aside={adder}
    >
      <Table columns={["Publisher", "Against the target", ">Multiple", ">Revenue", ">Capacity", ">Sends", ">Clicks"]}>
        {furthestFirst.map((figures) => {
          const { name, deleted, multiple, target, revenue, dailyCapacity, sends, clicks } = figures;
          const { tone, label, cause } = standingOf(figures, elapsed);
          return (
            <tr key={name}>
              <th scope="row">
                {deleted ? (
                  name
                ) : (
                  <a class="link" href={hrefOf("publisher", { publisher: name })}>
                    {name}
                  </a>
                )}
              </th>
              <td class="wide">
                <div class="standing">
                  <Meter share={(multiple ?? 0) / target / MULTIPLE_ROOM} mark={1 / MULTIPLE_ROOM} />
                  <Badge tone={tone}>{label}</Badge>
                  {cause && <p class="note">{cause}</p>}
                </div>
              </td>
              <Numbers
                cells={[
                  multiple === null ? "–" : formatMultiple(multiple),
                  money(revenue),
                  money(dailyCapacity),
                  formatCount(sends),
                  formatCount(clicks),
                ]}
              />
            </tr>
          );
        })}
      </Table>
    </Card>
  );
}
