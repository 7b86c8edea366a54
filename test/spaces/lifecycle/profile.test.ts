import { expect, test } from "vitest";
import { serviceForFile } from "../../harness/hooks.ts";
import { A, B, C, D, makeSpace } from "../space-client.ts";

const service = serviceForFile();

test("a profile has all that is held about a device, and a restored space gives the same", async () => {
  await service.setClock("2027-03-10T12:00:00Z", { frozen: true });
  const space = await makeSpace(service);
  await space.ok("POST", "/ids/import", `id,first_seen\n${A},2020-05-01\n${B},`);
  await space.ok("POST", "/activity", { ids: [A], time: "-2d", event: "buy", properties: { os: "ios" } });
  await space.ok("POST", "/activity", { ids: [A], properties: { plan: "pro" } });
  await space.ok("POST", "/sets/vip/add", { ids: [A] });
  const pricing = { per: "send", amount: 1 };
  await space.ok("PUT", "/campaigns/sale", { audience: { set: "vip" }, dailyBudget: 9, pricing, messages: ["m"] });
  await space.ok("PUT", "/reservations/r", { campaign: "sale", limit: 1, restSeconds: 3600 });
  await space.ok("POST", "/reservations/r/settle", { clicked: [A] });
  await space.ok("POST", "/opt-outs/add", { ids: [A] });
  await space.ok("POST", "/suppressions/add", { ids: [B] });
  const held = {
    id: A,
    firstSeen: "2020-05-01",
    lastSeen: "2027-03-10",
    active: ["2027-03-08", "2027-03-10"],
    events: { buy: ["2027-03-08"] },
    properties: { os: "ios", plan: "pro" },
    sets: ["vip"],
    campaigns: [{ name: "sale", sends: 1, clicked: true }],
    optedOut: true,
    suppressed: false,
    restingUntil: expect.stringMatching(/^2027-03-10T13:0/),
  };
  await space.ok("POST", "/backups");
  expect(await space.ok("GET", `/ids/${A.toUpperCase()}/profile`)).toMatchObject({
    ...held,
    sends: [{ campaign: "sale", publisher: null, outcome: "clicked" }],
  });
  expect(await space.ok("GET", `/ids/${B}/profile`)).toMatchObject({ firstSeen: null, suppressed: true, sends: [] });
  expect(await space.refusal("GET", `/ids/${C}/profile`)).toMatch(/^404/);
  await service.ok("POST", "/v1/spaces/copy/restore", { from: space.name });
  expect(await service.ok("GET", `/v1/spaces/copy/ids/${A}/profile`)).toMatchObject(held);
});

test("a list is erased at once, can be sent again, and leaves no value on disk", async () => {
  await service.setClock("2027-03-10T12:00:00Z");
  const space = await makeSpace(service);
  await space.ok("POST", "/activity", { ids: [C] });
  await space.ok("POST", "/activity", { ids: [A, B], properties: { os: "ios" } });
  const ids = [A, "oops", D, B, A.toUpperCase()];
  expect(await space.ok("POST", "/ids/erase", { ids })).toMatchObject({
    erased: 2,
    unknown: 1,
    errors: [{ index: 1 }],
  });
  expect(await space.ok("POST", "/ids/erase", { ids })).toMatchObject({ erased: 0, unknown: 4, rejected: 1 });
  await service.cron();
  const left = "SELECT key FROM blobs WHERE key LIKE 'bitmaps/%/property/%' OR key LIKE 'properties/v1/pending/%'";
  expect(await service.sql("RANGE", `${space.key}/0`, left)).toEqual([]);
  expect(await space.members({ active: { from: "today", to: "today" } })).toEqual([C]);
  expect(await space.ok("GET", "/ids/audit")).toMatchObject({ assigned: 1, erased: 2 });
  await space.mark([A]);
  expect((await space.ok("GET", `/ids/${A}/profile`)).properties).toEqual({});
});
