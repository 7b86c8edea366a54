import { formatShare } from "../client/format.ts";
import type { ResultsQuery, Schemas } from "../client/index.ts";
import { inUnits } from "../platform/units.ts";
import { type ConnectionOptions, connect } from "./connection.ts";
import { heading, printCsv, report, say, table } from "./output.ts";

type Options = ConnectionOptions & { space: string };
type Results = Schemas["Results"];

const counts = ({ sends, clicks }: { sends: number; clicks: number }) => [String(sends), String(clicks)];

function describeResults({ from, to, step, timeZone, total, ...tables }: Results): void {
  const { sends, clicks, spent, unconfirmed } = total;
  say(
    `From ${from} to ${to} (${timeZone}), campaigns had ${sends} sends and ${clicks} clicks, and spent ${inUnits(spent)}.`,
  );
  if (unconfirmed > 0) say(`No push service confirmed ${unconfirmed} of those sends, so they may not have arrived.`);
  function show<Row extends { period: string }>(
    title: string,
    rows: Row[] | undefined,
    numbers: string[],
    names: string[],
    cells: (row: Row) => string[],
  ) {
    if (!rows?.length) return;
    heading(title);
    const header = [...numbers, ...names, step ? "PERIOD" : ""];
    table([header, ...rows.map((row) => [...cells(row), step ? row.period : ""])], numbers.length);
  }
  const spending = ["SENDS", "CLICKS", "SPENT"];
  show("All campaigns", step ? tables.periods : [], spending, [], (row) => [...counts(row), inUnits(row.spent)]);
  show("Campaigns", tables.campaigns, spending, ["CAMPAIGN", "ADVERTISER"], (row) => {
    return [...counts(row), inUnits(row.spent), row.campaign, row.advertiser ?? "-"];
  });
  show("Messages", tables.messages, ["SENDS", "CLICKS", "RATE", "95% INTERVAL"], ["CAMPAIGN", "MESSAGE", ""], (row) => {
    const [rate, low, high] = [row.clickRate ?? 0, row.low, row.high].map((share) => formatShare(share, 2));
    return [...counts(row), rate, `${low} to ${high}`, row.campaign, row.message, row.winner ? "wins" : ""];
  });
  show("Advertisers", tables.advertisers, spending, ["ADVERTISER"], (row) => {
    return [...counts(row), inUnits(row.spent), row.advertiser ?? "-"];
  });
  show("Publishers", tables.publishers, ["SENDS", "CLICKS", "GROSS", "REVENUE"], ["PUBLISHER"], (row) => {
    return [...counts(row), inUnits(row.gross), inUnits(row.revenue), row.publisher];
  });
}

export async function showResults(options: Options & ResultsQuery & { csv?: boolean }): Promise<void> {
  const { from, to, step, by, csv } = options;
  const space = connect(options).space(options.space);
  if (!csv) return report(options, await space.results({ from, to, step, by }), describeResults);
  printCsv(await space.resultsCsv({ from, to, step, by }));
}

export async function listReservations(options: Options & { campaign?: string; limit: number }): Promise<void> {
  const { campaign, limit } = options;
  const found = [];
  for await (const page of connect(options).space(options.space).reservations({ campaign, limit })) {
    if (found.push(...page.reservations) >= limit) break;
  }
  report(options, { reservations: found.slice(0, limit) }, ({ reservations }) => {
    if (reservations.length === 0) return say("There are no reservations.");
    const rows = reservations.map(({ outcomes, created, campaign, key, cancelled, push }) => {
      const { reserved, sent, failed, invalid, clicked } = outcomes;
      return [
        ...[reserved, sent, failed, invalid, clicked].map(String),
        created,
        campaign ?? "-",
        key,
        cancelled
          ? "cancelled"
          : [push?.state === "sending" && "Still sending.", push?.detail].filter(Boolean).join(" "),
      ];
    });
    table([["RESERVED", "SENT", "FAILED", "INVALID", "CLICKED", "CREATED", "CAMPAIGN", "KEY", ""], ...rows], 5);
  });
}

export async function cancelReservation(key: string, options: Options): Promise<void> {
  report(
    options,
    await connect(options).space(options.space).cancel(key),
    ({ outcomes: { reserved, failed, invalid } }) => {
      say(`Cancelled ${key}. Of its ${reserved} recipients, ${failed + invalid} are refunded.`);
    },
  );
}
