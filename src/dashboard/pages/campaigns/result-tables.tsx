import type { ComponentChildren } from "preact";
import { formatCount, formatShare, printable } from "../../../client/format.ts";
import type { Schemas } from "../../../client/index.ts";
import { Badge, Card, Numbers, percentOf, Table } from "../../components/blocks.tsx";
import { hrefWith } from "../../location.ts";
import { moneyFormat } from "./money.ts";

type Tables = Required<Pick<Schemas["Results"], "campaigns" | "messages" | "advertisers" | "publishers">>;
type Props<Name extends keyof Tables> = { rows: Tables[Name]; aside?: ComponentChildren };

export const formatRate = ({ sends, clicks }: { sends: number; clicks: number }) =>
  sends > 0 ? formatShare(clicks / sends, 2) : "–";

const countsOf = (row: { sends: number; clicks: number }) => [
  formatCount(row.sends),
  formatCount(row.clicks),
  formatRate(row),
];
const COUNTS = [">Sends", ">Clicks", ">Click rate"];

export function ByMessage({ rows, aside }: Props<"messages">) {
  const most = Math.max(...rows.map(({ high }) => high));
  const isOfOne = rows.every(({ campaign }) => campaign === rows[0].campaign);
  return (
    <Card
      title="By message"
      note="A message wins when its interval lies above those of its campaign's others"
      aside={aside}
    >
      <Table columns={["Message", "95% interval of the click rate", ...COUNTS]}>
        {rows.map((row) => (
          <tr key={`${row.campaign} ${row.message}`}>
            <th scope="row" class="group-name">
              {!isOfOne && <span class="note">{row.campaign} / </span>}
              {printable(row.message)} {row.winner && <Badge tone="good">Winner</Badge>}
            </th>
            <td class="wide">
              <div class="standing">
                <span class={`meter ${row.winner ? "good" : "main"}`} aria-hidden="true">
                  <i style={{ marginLeft: percentOf(row.low / most), width: percentOf((row.high - row.low) / most) }} />
                </span>
                <span class="note number">
                  {formatShare(row.low, 2)} to {formatShare(row.high, 2)}
                </span>
              </div>
            </td>
            <Numbers cells={countsOf(row)} />
          </tr>
        ))}
      </Table>
    </Card>
  );
}

export function ByCampaign({ rows, aside }: Props<"campaigns">) {
  const money = moneyFormat(rows.map(({ spent }) => spent));
  return (
    <Card title="By campaign" aside={aside}>
      <Table columns={["Campaign", "Advertiser", ...COUNTS, ">Failed or invalid", ">Spent"]}>
        {rows.map((row) => (
          <tr key={`${row.campaign} ${row.advertiser}`}>
            <th scope="row">
              <a class="link" href={hrefWith({ campaign: row.campaign })}>
                {row.campaign}
              </a>
            </th>
            <td class="group-name">{printable(row.advertiser ?? "–")}</td>
            <Numbers cells={[...countsOf(row), formatCount(row.failed + row.invalid), money(row.spent)]} />
          </tr>
        ))}
      </Table>
    </Card>
  );
}

export function ByAdvertiser({ rows, aside }: Props<"advertisers">) {
  const money = moneyFormat(rows.map(({ spent }) => spent));
  return (
    <Card title="By advertiser" aside={aside}>
      <Table columns={["Advertiser", ...COUNTS, ">Spent"]}>
        {rows.map((row) => (
          <tr key={row.advertiser}>
            <th scope="row" class="group-name">
              {printable(row.advertiser ?? "(none)")}
            </th>
            <Numbers cells={[...countsOf(row), money(row.spent)]} />
          </tr>
        ))}
      </Table>
    </Card>
  );
}

export function ByPublisher({ rows, aside }: Props<"publishers">) {
  const money = moneyFormat(rows.flatMap(({ gross, revenue }) => [gross, revenue]));
  return (
    <Card title="By publisher" aside={aside}>
      <Table columns={["Publisher", ...COUNTS, ">Charged", ">Its share"]}>
        {rows.map((row) => (
          <tr key={row.publisher}>
            <th scope="row">{row.publisher}</th>
            <Numbers cells={[...countsOf(row), money(row.gross), money(row.revenue)]} />
          </tr>
        ))}
      </Table>
    </Card>
  );
}
