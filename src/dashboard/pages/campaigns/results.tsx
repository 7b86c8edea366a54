// What campaigns sent and spent over any days.
import { formatCount } from "../../../client/format.ts";
import type { Client, ResultsQuery } from "../../../client/index.ts";
import { MAX_HOURLY_RESULT_DAYS } from "../../../platform/limits/campaigns.ts";
import { Notice, Stat, When } from "../../components/blocks.tsx";
import { DaySpan, type Days, isDay, lastDays } from "../../components/day-span.tsx";
import type { Space } from "../../components/spaces.tsx";
import { saveCsv } from "../../download.ts";
import { ActionButton } from "../../forms/action.tsx";
import { SelectField } from "../../forms/fields.tsx";
import { NameField } from "../../forms/name-field.tsx";
import { go, type Route, useDefaultsInAddress } from "../../location.ts";
import { useLoad, useSession } from "../../session.ts";
import { todayIn } from "../../time.ts";
import { formatMoney } from "./money.ts";
import { ResultCharts } from "./result-charts.tsx";
import { ByAdvertiser, ByCampaign, ByMessage, ByPublisher, formatRate } from "./result-tables.tsx";

const USUAL_DAYS = 7;
const STEPS = { hour: "Hour", day: "Day" };

async function readResults(client: Client, name: string, days: Days, step: "hour" | "day", campaign?: string) {
  const space = client.space(name);
  const [whole, series] = await Promise.all([
    space.results(days),
    space.results({ ...days, step, by: campaign ? "campaign" : "period" }),
  ]);
  const own = <Row extends { campaign: string }>(rows: Row[] = []) =>
    rows.filter((row) => !campaign || row.campaign === campaign);
  return {
    campaign,
    names: (whole.campaigns ?? []).map((row) => row.campaign),
    campaigns: own(whole.campaigns),
    messages: own(whole.messages),
    advertisers: campaign ? [] : (whole.advertisers ?? []),
    publishers: campaign ? [] : (whole.publishers ?? []),
    series: { ...series, rows: series.periods ?? own(series.campaigns) },
  };
}
type Report = Awaited<ReturnType<typeof readResults>>;

function Totals({ campaigns }: Pick<Report, "campaigns">) {
  const sum = (field: "sends" | "clicks" | "spent" | "failed" | "invalid" | "unconfirmed") =>
    campaigns.reduce((total, row) => total + row[field], 0);
  const unconfirmed =
    sum("unconfirmed") > 0 ? `${formatCount(sum("unconfirmed"))} not confirmed by a push service` : undefined;
  return (
    <dl class="stats">
      <Stat label="Sends" value={formatCount(sum("sends"))} note={unconfirmed} />
      <Stat
        label="Clicks"
        value={formatCount(sum("clicks"))}
        note={`Click rate ${formatRate({ sends: sum("sends"), clicks: sum("clicks") })}`}
      />
      <Stat label="Spent" value={formatMoney(sum("spent"))} />
      <Stat
        label="Refunded sends"
        value={formatCount(sum("failed") + sum("invalid"))}
        note={`${formatCount(sum("failed"))} failed, ${formatCount(sum("invalid"))} invalid`}
      />
    </dl>
  );
}

function Figures({ space, report }: { space: string; report: Report }) {
  const { client } = useSession();
  const { campaign, campaigns, messages, advertisers, publishers, series } = report;
  const { from, to } = series;
  if (campaigns.length + publishers.length === 0) return <Notice tone="quiet">Nothing was sent on these days.</Notice>;
  // The service's CSV has every campaign, so it is not offered beside the figures of one.
  const csv = (by: ResultsQuery["by"]) =>
    !campaign && (
      <ActionButton
        label="CSV"
        subject={`by ${by}`}
        kind="small"
        action={async () =>
          saveCsv(`${by}s-${from}-${to}.csv`, [await client.space(space).resultsCsv({ from, to, by })])
        }
      />
    );
  return (
    <>
      <Totals campaigns={campaigns} />
      <ResultCharts series={series} />
      {!campaign && campaigns.length > 0 && <ByCampaign rows={campaigns} aside={csv("campaign")} />}
      {messages.length > 0 && <ByMessage rows={messages} aside={csv("message")} />}
      {advertisers.some((row) => row.advertiser) && <ByAdvertiser rows={advertisers} aside={csv("advertiser")} />}
      {publishers.length > 0 && <ByPublisher rows={publishers} aside={csv("publisher")} />}
    </>
  );
}

export function Results({ space, query }: { space: Space; query: Route["query"] }) {
  const today = todayIn(space.timeZone);
  const to = query.to && isDay(query.to) && query.to < today ? query.to : today;
  const from = query.from && isDay(query.from) ? query.from : lastDays(USUAL_DAYS, to).from;
  useDefaultsInAddress({ from, to });
  const isWithin = (count: number) => from >= lastDays(count, to).from;
  const hasHours = isWithin(MAX_HOURLY_RESULT_DAYS);
  const step = (query.step ? query.step === "hour" && hasHours : isWithin(USUAL_DAYS)) ? "hour" : "day";
  const { campaign } = query;
  const params = { space: space.name };
  const loaded = useLoad(
    (client) => readResults(client, space.name, { from, to }, step, campaign),
    [params, from, to, step, campaign],
  );
  const existing = useLoad((client) => client.call("GET /v1/spaces/{space}/campaigns", { params }), [params], false);
  const names = new Set([...(existing.data?.campaigns ?? []).map(({ name }) => name), ...(loaded.data?.names ?? [])]);
  return (
    <>
      <section class="card" aria-label="Filters">
        <div class="filter-row">
          <DaySpan {...{ from, to, today }} lengths={[1, 7, 30, 90, 365]} />
          <SelectField
            label="Period"
            options={hasHours ? STEPS : { day: STEPS.day }}
            value={step}
            onChange={(step) => go({ step })}
          />
          <NameField
            label="Campaign"
            names={[...names].sort()}
            none="All"
            value={campaign ?? ""}
            onChange={(campaign) => go({ campaign })}
          />
        </div>
      </section>
      <When loaded={loaded}>{(report) => <Figures space={space.name} report={report} />}</When>
    </>
  );
}
