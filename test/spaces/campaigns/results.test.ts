import { expect, test } from "vitest";
import { Client } from "../../../src/client/index.ts";
import { clickRateOf } from "../../../src/spaces/dispatcher/click-rates.ts";
import { ADMIN_TOKEN } from "../../harness/service.ts";
import { EVERYONE, perSend, upTo, useService } from "./fixture.ts";

const world = useService();

// The examples of Newcombe, "Two-sided confidence intervals for the single proportion" (1998), by the score method.
test.each([
  [81, 263, 0.2553, 0.3662],
  [15, 148, 0.0624, 0.1605],
  [0, 20, 0, 0.1611],
  [1, 29, 0.0061, 0.1718],
])("%i clicks in %i sends give a rate from %d to %d", (clicks, sends, low, high) => {
  expect(clickRateOf({ sends, clicks })).toMatchObject({ low: expect.closeTo(low, 4), high: expect.closeTo(high, 4) });
});

test("an A/B test has a winner only once the intervals part", async () => {
  const space = await world.space(upTo(2000));
  await space.ok("PUT", "/campaigns/sale", perSend(10 ** 9, { messages: ["a", "b"] }));
  await space.reserve("r", { campaign: "sale" });
  const { offsets, messages } = await space.recipients("r");
  const winnersAfter = async (clicks) => {
    const first = (id: string) => offsets.filter((_, at) => messages[at] === id).slice(0, clicks[id]);
    await space.settle("r", { clicked: [...first("a"), ...first("b")] });
    return (await space.ok("GET", "/kpis?by=message")).messages.filter(({ winner }) => winner);
  };
  expect(await winnersAfter({ a: 20, b: 25 })).toEqual([]);
  expect(await winnersAfter({ a: 20, b: 60 })).toMatchObject([{ message: "b", clicks: 60 }]);
});

test("CSV keeps text as text and money exact, and tells apart the two hours that the clocks repeat", async () => {
  const space = await world.space(upTo(9), { timeZone: "America/New_York" });
  const pricing = { per: "send", amount: 111_111_111_111_111 };
  await space.ok("PUT", "/campaigns/sale", perSend(10 ** 15, { pricing, advertiser: '=SUM(A1), "Café"' }));
  await space.ok("PUT", "/publishers/news", { audience: EVERYONE, dailyCapacity: 1, revenueShare: 0.7 });
  for (const [hour, limit] of [
    [5, 1],
    [6, 8],
  ]) {
    await world.at(`2027-11-07T0${hour}:30:00Z`);
    await space.reserve(`r${hour}`, { campaign: "sale", publisher: "news", limit });
  }
  const client = new Client({ url: world.service.url, token: ADMIN_TOKEN }).space(space.name);
  expect(await client.resultsCsv({ from: "2027-11-01", by: "advertiser" })).toBe(
    `period,advertiser,sends,clicks,failed,invalid,spent,unconfirmed\n2027-11-01/2027-11-07,"'=SUM(A1), ""Café""",9,0,0,0,999999999.999999,0\n`,
  );
  expect((await client.resultsCsv({ step: "hour", by: "publisher" })).split("\n")).toEqual([
    "period,publisher,sends,clicks,gross,revenue",
    "2027-11-07T01:00:00-04:00,news,1,0,111111111.111111,77777777.777777",
    "2027-11-07T01:00:00-05:00,news,8,0,888888888.888888,622222222.222222",
    "",
  ]);
  expect((await client.results({ from: "-7d", to: "-1d" })).total.sends).toBe(0);
});

test.each([
  ["from=2027-01-05&to=2027-01-04", "Swap them"],
  ["from=2026-01-01&step=hour", "31 days at most"],
  ["day=2027-01-04&from=2027-01-01", "either day, or from and to"],
])("%s is refused", async (query, detail) => {
  const space = await world.space([0]);
  expect((await space.request("GET", `/kpis?${query}`)).body.detail).toContain(detail);
});
