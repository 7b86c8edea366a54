import type { ComponentChildren } from "preact";
import { formatCount, formatShare, plural } from "../../client/format.ts";
import type { Reply, Schemas } from "../../client/index.ts";
import {
  Badge,
  Card,
  curl,
  Empty,
  Meter,
  Notice,
  Numbers,
  PageHead,
  Stat,
  Table,
  When,
} from "../components/blocks.tsx";
import { InSpace, type Space } from "../components/spaces.tsx";
import { go, type Route } from "../location.ts";
import { paceStatus, shareOfDay } from "../pacing.ts";
import { useLoad } from "../session.ts";
import { formatDay, localNow } from "../time.ts";

type Kpis = Schemas["Kpis"];
type Campaign = Kpis["campaigns"][number];
type Pacer = Reply<"GET /v1/spaces/{space}/campaigns/{name}">["pacer"];

const EXAMPLE = {
  audience: { all: true },
  dailyBudget: 50_000_000,
  pricing: { per: "send", amount: 2000 },
  messages: ["hello"],
};
const FILTERS = { optedOut: "Opted out", suppressed: "Suppressed", capped: "Capped", resting: "Resting" } as const;
/** A publisher's bar ends a little beyond its target. */
const MULTIPLE_ROOM = 1.25;

const amounts = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const money = (millionths: number) => amounts.format(millionths / 1e6);
const times = (multiple: number) => `${Number(multiple.toFixed(2))}×`;

interface KpiProps {
  label: string;
  value: number | null;
  target: number;
  /** The value at the end of the bar. */
  full?: number;
  format?: (value: number) => string;
  note: string;
  dayShare: number;
}

function Kpi({ label, value, target, full = 1, format = formatShare, note, dayShare }: KpiProps) {
  const { tone, label: verdict } = paceStatus(value, target, dayShare);
  return (
    <Stat label={label} value={value === null ? undefined : format(value)} note={note}>
      <span class="against">
        target {format(target).replace(".0", "")} <Badge tone={tone}>{verdict}</Badge>
      </span>
      <Meter share={(value ?? 0) / full} mark={target / full} />
    </Stat>
  );
}

function Headline({ kpis: { spend, reach, publishers }, dayShare }: { kpis: Kpis; dayShare: number }) {
  const sum = (field: "revenue" | "dailyCapacity") => publishers.reduce((total, each) => total + each[field], 0);
  const target = publishers[0]?.target ?? 2;
  const met = publishers.filter(({ multiple }) => (multiple ?? 0) >= target).length;
  return (
    <dl class="stats kpis">
      <Kpi
        label="Budget spent"
        value={spend.share}
        target={spend.target}
        dayShare={dayShare}
        note={`${money(spend.spent)} of the ${money(spend.spendable)} that audiences can absorb`}
      />
      <Kpi
        label="Devices reached"
        value={reach.share}
        target={reach.target}
        dayShare={dayShare}
        note={`${formatCount(reach.reached)} of ${plural(reach.reachable, "reachable device")}`}
      />
      <Kpi
        label="Publisher revenue to capacity"
        value={sum("dailyCapacity") > 0 ? sum("revenue") / sum("dailyCapacity") : null}
        {...{ target, dayShare, full: target * MULTIPLE_ROOM, format: times }}
        note={`${met} of ${plural(publishers.length, "publisher")} at target`}
      />
    </dl>
  );
}

/** A waterfall chart: each filter's bar starts where the one before it ended. */
function Funnel({ funnel }: { funnel: NonNullable<Campaign["funnel"]> }) {
  let left = funnel.audience;
  const steps = [
    { label: "Audience", count: funnel.audience, start: 0, tone: "main", sign: "" },
    ...Object.entries(FILTERS).map(([filter, label]) => {
      const count = funnel[filter as keyof typeof FILTERS];
      left -= count;
      return { label, count, start: left, tone: "warn", sign: count > 0 ? "−" : "" };
    }),
    { label: "Eligible now", count: funnel.eligible, start: 0, tone: "second", sign: "" },
  ];
  const width = (count: number) => `${(100 * count) / (funnel.audience || 1)}%`;
  return (
    <ol class="funnel" aria-label="Filter funnel">
      {steps.map(({ label, count, start, tone, sign }) => (
        <li key={label}>
          <span>{label}</span>
          <span>{count > 0 && <i class={tone} style={{ marginLeft: width(start), width: width(count) }} />}</span>
          <span class="number">{sign + formatCount(count)}</span>
        </li>
      ))}
    </ol>
  );
}

function CampaignCard({ campaign, pacer, dayShare }: { campaign: Campaign; pacer?: Pacer; dayShare: number }) {
  const { name, budget, spendable, spent, held, share, target, funnel, outcomes } = campaign;
  const halted =
    pacer?.state === "failing"
      ? ({ tone: "bad", label: "Failing" } as const)
      : pacer?.state === "paused" && ({ tone: "quiet", label: "Paused" } as const);
  const { tone, label } = halted || paceStatus(share, target, dayShare);
  const notes = [
    dayShare < 1 && `The mark is an even pace, ${formatShare(dayShare, 0)} by now.`,
    held > 0 && `${money(held)} is held.`,
  ];
  return (
    <Card
      title={name}
      note={`Budget ${money(budget)}${pacer?.state === "manual" ? ", sent by your own reservations" : ""}`}
      aside={<Badge tone={tone}>{label}</Badge>}
    >
      {pacer?.detail && <Notice tone={pacer.state === "failing" ? "bad" : "quiet"}>{pacer.detail}</Notice>}
      <div class="pace">
        <p>
          <strong>{money(spent)}</strong> of {money(spendable)}
          {spendable < budget && " that the audience can absorb"}
        </p>
        <Meter share={share ?? 0} mark={dayShare < 1 ? dayShare : target} />
        <p class="note">{notes.filter(Boolean).join(" ")}</p>
      </div>
      {funnel ? <Funnel funnel={funnel} /> : <p class="note">The audience could not be counted.</p>}
      <dl class="outcomes">
        {Object.entries(outcomes).map(([outcome, count]) => (
          <div key={outcome}>
            <dt>{outcome}</dt>
            <dd>{formatCount(count)}</dd>
          </div>
        ))}
      </dl>
    </Card>
  );
}

function Publishers({ publishers }: Pick<Kpis, "publishers">) {
  const furthestFirst = publishers.toSorted(
    (a, b) => (a.multiple ?? Number.MAX_VALUE) - (b.multiple ?? Number.MAX_VALUE),
  );
  return (
    <Card title="Publishers" note="The furthest from their target first">
      <Table columns={["Publisher", "Against the target", ">Multiple", ">Revenue", ">Capacity", ">Sends", ">Clicks"]}>
        {furthestFirst.map(({ name, multiple, target, revenue, dailyCapacity, sends, clicks }) => (
          <tr key={name}>
            <th scope="row">{name}</th>
            <td class="wide">
              <Meter share={(multiple ?? 0) / target / MULTIPLE_ROOM} mark={1 / MULTIPLE_ROOM} />
            </td>
            <Numbers
              cells={[
                multiple === null ? "–" : times(multiple),
                money(revenue),
                money(dailyCapacity),
                formatCount(sends),
                formatCount(clicks),
              ]}
            />
          </tr>
        ))}
      </Table>
    </Card>
  );
}

function SpaceCampaigns({ space, picker, day }: { space: Space; picker: ComponentChildren; day?: string }) {
  const now = localNow(space.timeZone);
  const params = { space: space.name };
  const loaded = useLoad(
    (client) =>
      Promise.all([
        client.space(params.space).kpis(day),
        client.call("GET /v1/spaces/{space}/campaigns", { params }),
        client.call("GET /v1/spaces/{space}/policy", { params }),
      ]),
    [day],
  );
  return (
    <>
      <PageHead
        title={space.name}
        note={
          loaded.data && `${formatDay(loaded.data[0].day)} in ${space.timeZone}. Money is in your currency's units.`
        }
      >
        {picker}
        <input
          type="date"
          aria-label="Day"
          value={day ?? now.day}
          max={now.day}
          onChange={({ currentTarget }) => go({ day: currentTarget.value })}
        />
      </PageHead>
      <When loaded={loaded}>
        {([kpis, { campaigns }, { quietHours }]) => {
          const isToday = kpis.day >= now.day;
          const dayShare = isToday ? shareOfDay(now.clock, quietHours) : 1;
          if (kpis.campaigns.length + kpis.publishers.length + kpis.reach.reached === 0) {
            return campaigns.length > 0 ? (
              <Notice tone="quiet">Nothing was sent on this day.</Notice>
            ) : (
              <Empty
                title="No campaigns yet"
                command={curl("PUT", `/v1/spaces/${space.name}/campaigns/welcome`, EXAMPLE)}
                hasDemo
              >
                A campaign has an audience, a daily budget and a price. Its pacing and its funnel appear here.
              </Empty>
            );
          }
          const pacerOf = (name: string) => (isToday ? campaigns.find((each) => each.name === name)?.pacer : undefined);
          return (
            <>
              <Headline kpis={kpis} dayShare={dayShare} />
              <div class="grid thirds">
                {kpis.campaigns.map((campaign) => (
                  <CampaignCard
                    key={campaign.name}
                    campaign={campaign}
                    pacer={pacerOf(campaign.name)}
                    dayShare={dayShare}
                  />
                ))}
              </div>
              {kpis.publishers.length > 0 && <Publishers publishers={kpis.publishers} />}
            </>
          );
        }}
      </When>
    </>
  );
}

export function CampaignsPage({ query }: Pick<Route, "query">) {
  return (
    <InSpace name={query.space}>
      {(space, picker) => <SpaceCampaigns key={space.name} {...{ space, picker }} day={query.day} />}
    </InSpace>
  );
}
