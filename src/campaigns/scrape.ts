// Today's KPIs as gauges. They start again at the space's midnight, and a refund lowers them.
import type { Access } from "../platform/access.ts";
import { fanOut } from "../platform/call.ts";
import { type Exposition, type Family, gauge } from "../platform/exposition.ts";
import { logFailure } from "../platform/log.ts";
import { listSpaces } from "../spaces/directory.ts";
import { callDispatcher } from "./calls.ts";
import type { Kpis } from "./replies.ts";

const SPACES_AT_ONCE = 8;
const MILLIONTHS = 1_000_000;

const UP = gauge("campaigns_up", "Whether the space's campaign figures could be read.");
const DEVICES = gauge("reach_devices", "Devices in the space.");
const REACHED = gauge("reach_reached_devices", "Devices messaged today.");
const CAMPAIGN_MONEY = {
  budget: gauge("campaign_budget", "Today's budget, in the currency."),
  spendable: gauge("campaign_spendable", "The part of today's budget that the audience could absorb, in the currency."),
  spent: gauge("campaign_spent", "Spent today, in the currency."),
};
const FUNNEL = gauge("campaign_funnel_devices", "The audience, those each filter removes, and those left eligible.");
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
  exposition.add(REACHED, { space }, reach.reached);
  for (const each of campaigns) {
    const labels = { space, campaign: each.name };
    addMoney(CAMPAIGN_MONEY, labels, each);
    for (const [stage, count] of Object.entries(each.funnel ?? {})) exposition.add(FUNNEL, { ...labels, stage }, count);
    for (const [outcome, count] of Object.entries(each.outcomes))
      exposition.add(OUTCOMES, { ...labels, outcome }, count);
  }
  for (const each of publishers) addMoney(PUBLISHER_MONEY, { space, publisher: each.name }, each);
}

export async function collectKpis(exposition: Exposition, env: Env, access: Access): Promise<void> {
  const visible = (await listSpaces(env)).filter(({ name }) => access.seesSpace(name));
  await fanOut(visible, SPACES_AT_ONCE, async (space) => {
    const labels = { space: space.name };
    try {
      const figures = await callDispatcher(env, space, async (stub) => await stub.scrape(space));
      if (!figures) return;
      addKpis(exposition, space.name, figures.kpis);
      for (const [campaign, failing] of figures.failing)
        exposition.add(FAILING, { ...labels, campaign }, Number(failing));
      exposition.add(UP, labels, 1);
    } catch (error) {
      logFailure("campaigns_scrape_failed", error, labels);
      exposition.add(UP, labels, 0);
    }
  });
}
