// Checks a day's send log against the policy and the budgets, with none of the product's code.
import { POLICY } from "./market.ts";

/** One post to the sender. The lists hold device numbers, and `messages[i]` and `publishers[i]` belong to `handedOut[i]`. */
export interface LoggedBatch {
  timeMs: number;
  localTime: string;
  campaign: string;
  handedOut: number[];
  messages: string[];
  /** Unknown for Web Push. */
  publishers?: (string | null)[];
  failed: Set<number>;
  invalid: Set<number>;
  clicks: number;
}

export function audit(market, optedOut: Set<number>, log: LoggedBatch[], kpis) {
  const faults = new Map<string, number>();
  const check = (holds: boolean, fault: string) => holds || faults.set(fault, (faults.get(fault) ?? 0) + 1);
  const campaigns = new Map(market.campaigns.map((each) => [each.name, { ...each, sends: 0, clicks: 0 }]));
  const sites = new Map(market.publishers.map(({ name, devices }) => [name, { devices: new Set(devices), sends: 0 }]));
  const sendTimesMs = new Map<number, number[]>();
  const invalid = new Set<number>();
  const messagesGiven = new Map(market.campaigns.map(({ name }) => [name, new Map<number, string>()]));

  for (const batch of log) {
    const campaign = campaigns.get(batch.campaign);
    const isDaytime = batch.localTime >= POLICY.quietHours.to && batch.localTime < POLICY.quietHours.from;
    check(market.hasRules || isDaytime, "sent in quiet hours");
    const messageOf = messagesGiven.get(batch.campaign);
    campaign.clicks += batch.clicks;
    for (const [at, device] of batch.handedOut.entries()) {
      const earlier = sendTimesMs.get(device) ?? [];
      const within = (seconds: number) => earlier.filter((timeMs) => batch.timeMs - timeMs < seconds * 1000).length;
      const site = sites.get(batch.publishers?.[at]);
      check(within(POLICY.restSeconds) === 0, "broken rest");
      for (const { sends, windowSeconds } of POLICY.caps) check(within(windowSeconds) < sends, "broken cap");
      check(!optedOut.has(device) && !invalid.has(device), "opted out or invalid");
      check(campaign.segments.has(market.segmentOf[device]), "outside the audience");
      check(!batch.publishers || site?.devices.has(device), "not the publisher's subscriber");
      check((messageOf.get(device) ?? batch.messages[at]) === batch.messages[at], "a device's message changed");
      messageOf.set(device, batch.messages[at]);
      if (batch.invalid.has(device)) invalid.add(device);
      if (batch.invalid.has(device) || batch.failed.has(device)) continue;
      sendTimesMs.set(device, [...earlier, batch.timeMs]);
      campaign.sends++;
      if (site) site.sends++;
    }
  }

  let spent = 0;
  for (const reported of kpis.campaigns) {
    const { pricing, dailyBudget, rules, sends, clicks } = campaigns.get(reported.name);
    const budget = Math.min(dailyBudget, rules?.totalBudget ?? dailyBudget);
    const billable = pricing.per === "send" ? sends : Math.min(clicks, Math.floor(budget / pricing.amount));
    check(billable * pricing.amount <= budget, "broken budget");
    check(reported.spent === billable * pricing.amount && reported.held === 0, "a ledger differs from the log");
    spent += billable * pricing.amount;
  }
  const sendsOf = (all) => [...all].reduce((sum, { sends }) => sum + sends, 0);
  check(sendsOf(kpis.publishers) === sendsOf(campaigns.values()), "the publishers' sends differ from the log");
  for (const { name, sends } of log[0].publishers ? kpis.publishers : []) {
    check(sites.get(name).sends === sends, "earnings differ from the log");
  }
  check(
    market.hasRules || kpis.publishers.reduce((sum, { revenue }) => sum + revenue, 0) === spent,
    "revenue differs from spend",
  );
  check(kpis.reach.reached === sendTimesMs.size, "reach differs from the log");
  const unreachable = [...new Set([...optedOut, ...invalid])].filter((device) => !sendTimesMs.has(device));
  const reachable = market.segmentOf.length - unreachable.length;
  check(kpis.reach.reachable === reachable, "the reachable differ from the log");
  return { faults: Object.fromEntries(faults), spent, reached: sendTimesMs.size, reachable };
}
