import { expect, test } from "vitest";
import { EVERYONE, perSend, useService } from "./fixture.ts";

const world = useService();
const webhook = { url: "http://127.0.0.1/never-called", batchSize: 7 };

test("a paused campaign stays paused until it is told otherwise", async () => {
  const space = await world.space([1]);
  const put = async (more) => (await space.ok("PUT", "/campaigns/c", perSend(5000, more))).paused;
  expect([await put({}), await put({ paused: true }), await put({ dailyBudget: 9000 })]).toEqual([false, true, true]);
  expect((await space.ok("PATCH", "/campaigns/c", { dailyBudget: 7000 })).paused).toBe(true);
  expect((await space.tryReserve("r", { campaign: "c" })).body.reason).toBe("paused");
  expect([await put({ paused: false }), await put({})]).toEqual([false, false]);
});

test("PUT takes what GET gave, and PATCH changes only the fields that it names", async () => {
  const space = await world.space([1], {
    policy: { caps: [{ sends: 2, windowSeconds: 60 }], quietHours: { from: "22:00", to: "08:00" } },
  });
  await space.ok("PUT", "/campaigns/c", perSend(5000, { paused: true, restSeconds: 60, webhook }));
  await space.ok("PUT", "/publishers/p", { audience: EVERYONE, dailyCapacity: 5 });
  const changes = {
    "/policy": { restSeconds: 5, caps: [], quietHours: null },
    "/publishers/p": { audience: { all: true }, dailyCapacity: 6 },
    "/campaigns/c": {
      audience: { all: true },
      dailyBudget: 1,
      pricing: { per: "click", amount: 2 },
      messages: [{ id: "z", weight: 3 }],
      restSeconds: 9,
      webhook: null,
    },
  };
  for (const [path, fields] of Object.entries(changes)) {
    let shown = await space.ok("GET", path);
    for (const method of ["PUT", "PATCH"]) expect(await space.ok(method, path, shown)).toEqual(shown);
    for (const [field, value] of Object.entries(fields)) {
      shown = { ...shown, [field]: value };
      expect([await space.ok("PATCH", path, { [field]: value }), await space.ok("GET", path)]).toEqual([shown, shown]);
    }
  }
  expect(await space.ok("PATCH", "/campaigns/c", { restSeconds: null })).not.toHaveProperty("restSeconds");
  expect((await space.ok("PATCH", "/campaigns/c", { webhook })).secret).toMatch(/^whsec_/);
  const replaced = await space.ok("PUT", "/campaigns/c", perSend(1));
  expect(replaced).toMatchObject({ webhook: null, paused: true });
});

test("a budget that PATCH lowers holds from the next reservation", async () => {
  const space = await world.space([1, 2, 3, 4]);
  await space.ok("PUT", "/campaigns/c", perSend(9000));
  await space.reserve("first", { campaign: "c", limit: 1 });
  await space.ok("PATCH", "/campaigns/c", { dailyBudget: 2000 });
  expect(await space.reserve("second", { campaign: "c" })).toMatchObject({ count: 1, limitedBy: "budget" });
});

test.each([
  ["campaigns/c", { name: "other" }, 400, "cannot be changed"],
  ["campaigns/c", { budget: 1 }, 400, '"budget"'],
  ["campaigns/c", { pricing: { amount: 1 } }, 400, "pricing.per"],
  ["campaigns/c", { dailyBudget: 1, audience: { set: "typo" } }, 404, "typo"],
  ["campaigns/none", { paused: true }, 404, "no campaign"],
  ["publishers/none", { dailyCapacity: 1 }, 404, "no publisher"],
  ["policy", { caps: null }, 400, "caps"],
])("PATCH /%s %j is refused with its cause, and changes nothing", async (path, body, status, cause) => {
  const space = await world.space([1]);
  const before = await space.ok("PUT", "/campaigns/c", perSend(5000));
  const refusal = await space.request("PATCH", `/${path}`, body);
  expect([refusal.status, refusal.body.detail]).toEqual([status, expect.stringContaining(cause)]);
  expect(await space.ok("GET", "/campaigns/c")).toEqual(before);
});

test("a field that is left out is said to be required, and a wrong one is not", async () => {
  const space = await world.space([1]);
  const detail = async (body) => (await space.request("PUT", "/publishers/p", body)).body.detail;
  expect(await detail({})).toMatch(/audience: it is required.*dailyCapacity: it is required \(give whole millionths/);
  expect(await detail({ audience: EVERYONE, dailyCapacity: 0.5 })).toMatch(/dailyCapacity: give whole millionths/);
});
