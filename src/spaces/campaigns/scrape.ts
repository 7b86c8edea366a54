// Today's KPIs as gauges. They start again at the space's midnight, and a refund lowers them.
import type { Access } from "../../platform/auth/access.ts";
import { type Exposition, type Family, gauge } from "../../platform/http/exposition.ts";
import { SCRAPED_COUNTS_AGE_MS } from "../../platform/limits/campaigns.ts";
import { IdleResults, type Reading } from "../../platform/objects/idle.ts";
import { type SpaceInfo, scrapeSpaces } from "../directory.ts";
import { callDispatcher } from "../dispatcher/calls.ts";
import type { Kpis } from "../dispatcher/kpis.ts";
import { spanOfDay } from "../dispatcher/policy.ts";

const MILLIONTHS = 1_000_000;

const UP = gauge("campaigns_up", "Whether the space's campaign figures could be read in time.");
const DEVICES = gauge("reach_devices", "Devices in the space.");
const REACHABLE = gauge("reach_reachable_devices", "Devices that may be messaged, or were today.");
const REACHED = gauge("reach_reached_devices", "Devices messaged today.");
const CAMPAIGN_MONEY = {
  budget: gauge("campaign_budget", "Today's budget, in the currency."),
  spendable: gauge("campaign_spendable", "The part of today's budget that the audience could absorb, in the currency."),
  spent: gauge("campaign_spent", "Spent today, in the currency."),
};
const ELIGIBILITY = gauge(
  "campaign_funnel_devices",
  "The audience, those each filter removes, and those left eligible.",
);
const OUTCOMES = gauge("campaign_recipients", "Today's recipients, by what became of them.");
const FAILING = gauge("campaign_failing", "Whether the pacer's last turn for the campaign failed.");
const PUBLISHER_MONEY = {
  dailyCapacity: gauge("publisher_capacity", "What the publisher is expected to earn in a day, in the currency."),
  revenue: gauge("publisher_revenue", "Earned today, in the currency."),
};

function addKpis(exposition: Exposition, space: string, { reach, campaigns, publishers }: Kpis): void {
  const addMoney = <Field extends string>(
    families: Record<Field, Family>,
    labels: Record<string, string>,
    amounts: Record<NoInfer<Field>, number>,
  ) => {
    for (const field in families) exposition.add(families[field], labels, amounts[field] / MILLIONTHS);
  };
  exposition.add(DEVICES, { space }, reach.devices);
  exposition.add(REACHABLE, { space }, reach.reachable);
  exposition.add(REACHED, { space }, reach.reached);
  for (const each of campaigns) {
    const labels = { space, campaign: each.name };
    addMoney(CAMPAIGN_MONEY, labels, each);
    for (const [stage, count] of Object.entries(each.funnel ?? {}))
      exposition.add(ELIGIBILITY, { ...labels, stage }, count);
    for (const [outcome, count] of Object.entries(each.outcomes))
      exposition.add(OUTCOMES, { ...labels, outcome }, count);
  }
  for (const each of publishers) addMoney(PUBLISHER_MONEY, { space, publisher: each.name }, each);
}

/** It is null for a space that has never sent. */
type Figures = { kpis: Kpis; failing: [campaign: string, isFailing: boolean][] } | null;

const idleFigures = new IdleResults<Figures>("campaigns");

async function readFigures(env: Env, space: SpaceInfo, idleSinceMs = 0): Promise<Reading<Figures>> {
  const figures = await callDispatcher(env, space, async (stub) => await stub.scrape(space));
  if (!figures) return { result: null };
  const { kpis, failing } = figures;
  const countedMs = Date.parse(kpis.surveyed as string);
  // A campaign's funnel changes with the clock, and the Dispatcher's counts may be older than the last write.
  const needsRecount = kpis.campaigns.length > 0 || countedMs <= idleSinceMs;
  const dayEndMs = spanOfDay(kpis.day, space.timeZone).toMs;
  const untilMs = needsRecount ? Math.min(countedMs + SCRAPED_COUNTS_AGE_MS, dayEndMs) : dayEndMs;
  return { result: { kpis, failing: [...failing] }, untilMs };
}

export async function collectKpis(exposition: Exposition, env: Env, access: Access): Promise<void> {
  const read = (space: SpaceInfo, idleSinceMs?: number) => readFigures(env, space, idleSinceMs);
  await scrapeSpaces(env, access, idleFigures, "campaigns_scrape_failed", read, ({ name: space }, figures) => {
    if (figures === null) return;
    exposition.add(UP, { space }, figures ? 1 : 0);
    if (!figures) return;
    addKpis(exposition, space, figures.kpis);
    for (const [campaign, failing] of figures.failing) exposition.add(FAILING, { space, campaign }, Number(failing));
  });
}
