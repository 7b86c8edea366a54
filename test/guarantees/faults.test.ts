import { expect, test } from "vitest";
import { serviceForTest } from "../harness/hooks.ts";
import { newSpace } from "../models/campaigns/space.ts";
import { runSeeds } from "../models/faults/run.ts";

test("through failing calls and a kill, nothing acknowledged is lost, counted twice or sent twice", async () => {
  expect(await runSeeds({ first: 0, seeds: 3, killEvery: 6 })).toMatchObject({ seeds: 3, kills: 1 });
});

test("someone who opts out between two tries of a claim is left out, and stays charged", async () => {
  const service = await serviceForTest();
  const space = await newSpace(service);
  await space.putSet("all", [1, 2]);
  const pricing = { per: "send", amount: 10 };
  await space.ok("PUT", "/campaigns/sale", { audience: { set: "all" }, dailyBudget: 99, pricing, messages: ["m"] });
  await space.ok("PUT", "/reservations/r", { campaign: "sale", limit: 2, restSeconds: 3600 });
  const claim = () => space.ok("POST", "/reservations/r/claim", {}, { headers: { "idempotency-key": "k" } });
  expect((await claim()).offsets.sort()).toEqual([1, 2]);
  await space.ok("POST", "/opt-outs/add", { ids: [2] });
  expect((await claim()).offsets).toEqual([1]);
  expect((await space.ok("GET", "/kpis")).campaigns[0].spent).toBe(20);
});
