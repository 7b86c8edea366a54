// One day's spend, reach and revenue against their targets.
import { curl, Empty, Notice, When } from "../../components/blocks.tsx";
import { DateInput } from "../../components/date-input.tsx";
import { isDay } from "../../components/day-span.tsx";
import type { Space } from "../../components/spaces.tsx";
import { go, hrefWith, useDefaultsInAddress } from "../../location.ts";
import { useLoad } from "../../session.ts";
import { formatDay, todayIn } from "../../time.ts";
import { CampaignCard } from "./campaign-card.tsx";
import { useMayEdit } from "./editing.ts";
import { Headline } from "./headline.tsx";
import { hrefOf } from "./links.ts";
import { Publishers } from "./publishers.tsx";

const EXAMPLE = {
  audience: { all: true },
  dailyBudget: 50_000_000,
  pricing: { per: "send", amount: 2000 },
  messages: ["hello"],
};

export function Day({ space, day: wanted }: { space: Space; day?: string }) {
  const today = todayIn(space.timeZone);
  const day = wanted ?? today;
  useDefaultsInAddress({ day });
  const mayEdit = useMayEdit();
  const params = { space: space.name };
  const loaded = useLoad(
    (client) =>
      Promise.all([client.space(space.name).kpis(day), client.call("GET /v1/spaces/{space}/campaigns", { params })]),
    [params, day],
  );
  return (
    <>
      <div class="day-bar">
        <DateInput
          label="Day"
          value={isDay(day) ? day : (loaded.data?.[0].day ?? today)}
          max={today}
          onChange={(day) => go({ day })}
        />
        {day !== today && (
          <a class="link" href={hrefWith({ day: today })}>
            Go to today
          </a>
        )}
        {mayEdit && (
          <a class="link-button primary" href={hrefOf("edit")}>
            New campaign
          </a>
        )}
      </div>
      <When loaded={loaded}>
        {([kpis, { campaigns }]) => {
          const isToday = kpis.day >= today;
          const settingsOf = (name: string) => (isToday ? campaigns.find((each) => each.name === name) : undefined);
          const isBlank = kpis.campaigns.length + kpis.publishers.length + kpis.reach.reached === 0;
          if (isBlank && (campaigns.length > 0 || !isToday))
            return <Notice tone="quiet">Nothing was sent on {formatDay(kpis.day)}.</Notice>;
          // A paused campaign keeps its place, or another's button would move under the pointer.
          const isOver = ({ stopped }: { stopped?: string }) => Number(stopped === "ended" || stopped === "deleted");
          const sorted = kpis.campaigns.toSorted((a, b) => isOver(a) - isOver(b));
          return (
            <>
              {isBlank ? (
                <Empty
                  title="No campaigns yet"
                  command={curl("PUT", `/v1/spaces/${space.name}/campaigns/welcome`, EXAMPLE)}
                  hasDemo
                >
                  A campaign has an audience, a daily budget and a price. A program can make one too:
                </Empty>
              ) : (
                <Headline kpis={kpis} />
              )}
              <div class="grid thirds campaigns">
                {sorted.map((figures) => (
                  <CampaignCard key={figures.name} {...{ space, kpis, figures }} campaign={settingsOf(figures.name)} />
                ))}
              </div>
              <Publishers kpis={kpis} />
            </>
          );
        }}
      </When>
    </>
  );
}
