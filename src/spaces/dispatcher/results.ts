// Results over any days, by campaign, message, advertiser and publisher.
// Whole days are read from the ledgers and earnings themselves, so an invoice cannot differ from them.
import { Problem } from "../../platform/http/problem.ts";
import { KPI_DAYS_KEPT } from "../../platform/limits/campaigns.ts";
import { HOUR_MS } from "../../platform/units.ts";
import { addDays, type Days, localTime } from "../calendar.ts";
import { callRanges, listRanges } from "../range/calls.ts";
import { checkResultRows, periodKey, type ResultStep } from "../range/picks/history.ts";
import { noOutcomes } from "../range/picks/outcomes.ts";
import { enterHours } from "./accounting.ts";
import type { Income } from "./campaign-store.ts";
import { clickRateOf, isWinner } from "./click-rates.ts";
import type { Context } from "./context.ts";
import { addFigures, type Spending, spendingOf } from "./ledger.ts";
import { spanOfDay } from "./policy.ts";

export const GROUPINGS = ["campaign", "message", "advertiser", "publisher", "period"] as const;
export type Grouping = (typeof GROUPINGS)[number];

export interface ResultsRequest extends Days {
  step?: ResultStep;
  /** Left out, every table is given. */
  by?: Grouping | undefined;
}

export type Results = Awaited<ReturnType<typeof readResults>>;

/** Figures added up under their names, of which the first is the period. */
class Sums<Names extends { period: string }, Figures extends object> {
  readonly #rows = new Map<string, [Names, Figures]>();

  constructor(readonly isWanted: boolean) {}

  add(names: Names, figures: Figures): void {
    if (!this.isWanted || isZero(figures)) return;
    const key = Object.values(names).join("\0");
    const row = this.#rows.get(key);
    if (row) checkExact(addFigures(row[1], figures));
    else checkResultRows(this.#rows.set(key, [names, { ...figures }]).size);
  }

  /** In order of their names. */
  rows(label: (period: string) => string) {
    const sorted = [...this.#rows].sort(([a], [b]) => (a < b ? -1 : 1));
    const rows = sorted.map(([, [names, figures]]) => ({ ...names, ...figures, period: label(names.period) }));
    return this.isWanted ? rows : undefined;
  }
}

const isZero = (figures: object) => Object.values(figures).every((figure) => figure === 0);

function checkExact(figures: object): void {
  if (Object.values(figures).every(Number.isSafeInteger)) return;
  throw new Problem(422, "These results add up to more than can be given exactly. Ask for fewer days.");
}

type Spent = { period: string; campaign: string; advertiser: string | null; figures: Spending };

function* spendings({ store }: Context, { step, ...days }: ResultsRequest): Generator<Spent> {
  for (const [period, { campaigns }] of step === "hour" ? store.hours.during(days) : []) {
    for (const [name, figures] of campaigns) {
      const [campaign] = name.split(" ", 1);
      yield { period, campaign, advertiser: name.slice(campaign.length + 1) || null, figures };
    }
  }
  for (const [day, ledgers] of step === "hour" ? [] : store.ledgersDuring(days)) {
    const period = periodKey(step, day);
    for (const [campaign, ledger] of ledgers) {
      const remainder = spendingOf(ledger, ledger.spent, ledger.unconfirmed);
      for (const [advertiser, figures] of ledger.advertisers ?? []) {
        addFigures(remainder, figures, -1);
        yield { period, campaign, advertiser, figures };
      }
      yield { period, campaign, advertiser: null, figures: remainder };
    }
  }
}

function* incomes(
  { store }: Context,
  { step, ...days }: ResultsRequest,
): Generator<[period: string, publisher: string, Income]> {
  for (const [period, { publishers }] of step === "hour" ? store.hours.during(days) : []) {
    for (const [publisher, income] of publishers) yield [period, publisher, income];
  }
  for (const [day, earnings] of step === "hour" ? [] : store.earningsDuring(days)) {
    for (const [publisher, { sends, clicks, revenue, gross = revenue }] of earnings) {
      yield [periodKey(step, day), publisher, { sends, clicks, gross, revenue }];
    }
  }
}

/** Turns a `periodKey` into a day, the start of an hour, or the first and last days. */
function labeller({ space: { timeZone } }: Context, { from, to }: Days): (period: string) => string {
  const labels = new Map([["", `${from}/${to}`]]);
  return (period) => {
    const [day, hour] = period.split("/");
    if (hour && !labels.has(period))
      labels.set(period, localTime(spanOfDay(day, timeZone).fromMs + Number(hour) * HOUR_MS, timeZone));
    return labels.get(period) ?? day;
  };
}

async function byMessage(
  { env, space }: Context,
  { from, to, step }: ResultsRequest,
  label: (period: string) => string,
) {
  const sums = new Sums<{ period: string; campaign: string; message: string }, { sends: number; clicks: number }>(true);
  const byRange = await callRanges(env, space, await listRanges(env, space), async (stub) => {
    return await stub.countByMessage({ from, to }, step);
  });
  for (const { sends, clicks, ...names } of byRange.flat()) sums.add(names, { sends, clicks });
  const rows = (sums.rows(label) ?? []).map((row) => ({ ...row, ...clickRateOf(row) }));
  const tests = Map.groupBy(rows, ({ period, campaign }) => `${period} ${campaign}`);
  return [...tests.values()].flatMap((test) => test.map((row) => ({ ...row, winner: isWinner(row, test) })));
}

export async function readResults(context: Context, request: ResultsRequest) {
  const { from, to, step = null, by } = request;
  const { expiredDay = "" } = context.store.settings;
  if (from <= expiredDay) {
    const cause = `Results are kept for ${KPI_DAYS_KEPT} days, so those of ${expiredDay} have expired.`;
    throw new Problem(422, `${cause} Start at ${addDays(expiredDay, 1)} or later.`);
  }
  const wants = (grouping: Grouping) => by === undefined || by === grouping;
  const label = labeller(context, request);
  const messages = wants("message") ? await byMessage(context, request, label) : undefined;

  context.transaction(() => enterHours(context));
  const total = spendingOf(noOutcomes(), 0);
  const periods = new Sums<{ period: string }, Spending>(wants("period"));
  const campaigns = new Sums<Omit<Spent, "figures">, Spending>(wants("campaign"));
  const advertisers = new Sums<Pick<Spent, "period" | "advertiser">, Spending>(wants("advertiser"));
  for (const { period, campaign, advertiser, figures: stored } of spendings(context, request)) {
    const figures = addFigures(spendingOf(noOutcomes(), 0), stored);
    checkExact(addFigures(total, figures));
    periods.add({ period }, figures);
    campaigns.add({ period, campaign, advertiser }, figures);
    advertisers.add({ period, advertiser }, figures);
  }
  const publishers = new Sums<{ period: string; publisher: string }, Income>(wants("publisher"));
  for (const [period, publisher, income] of publishers.isWanted ? incomes(context, request) : []) {
    publishers.add({ period, publisher }, income);
  }
  return {
    from,
    to,
    step,
    timeZone: context.space.timeZone,
    total,
    periods: periods.rows(label),
    campaigns: campaigns.rows(label),
    messages,
    advertisers: advertisers.rows(label),
    publishers: publishers.rows(label),
  };
}
