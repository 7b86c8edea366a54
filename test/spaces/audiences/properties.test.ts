import { expect, test } from "vitest";
import { MAX_PROPERTIES } from "../../../src/platform/limits/audiences.ts";
import { DAY_MS } from "../../../src/platform/units.ts";
import { serviceForFile } from "../../harness/hooks.ts";
import { A, B, C, D, makeSpace } from "../space-client.ts";

const NOW_MS = Date.parse("2027-03-10T12:00:00Z");
const service = serviceForFile();

async function newSpace(settings = {}) {
  await service.setClock(NOW_MS);
  const space = await makeSpace(service, settings);
  return {
    ...space,
    set: (ids, properties, more = {}) => space.ok("POST", "/activity", { ids, properties, ...more }),
    groups: async (by, audience?) =>
      (await space.ok("POST", "/count", { by, audience })).groups.map(({ value, count }) => [value, count]),
  };
}

test("a device has the last value set, and a count by it has every device once", async () => {
  const space = await newSpace();
  await space.set([A, B, C], { platform: "ios", build: 7, paid: true });
  await space.set([B], { platform: "android" }, { time: "-3d" });
  await space.set([C], { platform: null });
  await space.ok("POST", "/properties", { ids: [D], properties: { platform: "web", build: "7" } });
  expect(await space.groups("platform")).toEqual([
    ["android", 1],
    ["ios", 1],
    ["web", 1],
    [null, 1],
  ]);
  expect(await space.groups("platform", { active: { from: "-7d", to: "-1d" } })).toEqual([["android", 1]]);
  expect(await space.members({ property: { platform: ["web", "tv", null] } })).toEqual([C, D].sort());
  expect(await space.members({ property: { build: 7, paid: "true", platform: "ios" } })).toEqual([A]);
  expect(await space.count({ not: { property: { platform: "ios" } } })).toBe(3);
  expect(await space.count({ active: { from: "today", to: "today" } })).toBe(3);
  expect((await space.ok("GET", "/properties")).properties).toContainEqual({
    name: "platform",
    values: ["android", "ios", "web"],
  });
});

test("a device that has only a property is counted at once", async () => {
  const space = await newSpace();
  await space.ok("POST", "/properties", { ids: [A], properties: { constructor: "__proto__" } });
  expect(await space.count({ property: { constructor: "__proto__" } })).toBe(1);
});

test("a retry with its idempotency key does not undo a later value", async () => {
  const space = await newSpace();
  const keyed = { headers: { "idempotency-key": "first" } };
  await space.ok("POST", "/activity", { ids: [A], properties: { plan: "free" } }, keyed);
  await space.set([A], { plan: "pro" });
  await space.ok("POST", "/activity", { ids: [A], properties: { plan: "free" } }, keyed);
  expect(await space.groups("plan")).toEqual([["pro", 1]]);
});

test("relative days are worked out at each use, in the space's time zone", async () => {
  const space = await newSpace({ timeZone: "Pacific/Auckland" });
  expect((await space.mark([A], "-1d")).day).toBe("2027-03-10");
  await space.ok("PUT", "/activity/today", `${A}\n${B}`);
  const audience = { active: { from: "-1d", to: "today", atLeast: 2 } };
  const campaign = { audience, dailyBudget: 9, pricing: { per: "send", amount: 1 }, messages: ["m"], restSeconds: 60 };
  expect((await space.ok("PUT", "/campaigns/c", campaign)).audience).toEqual(audience);
  const eligible = async () =>
    (await space.ok("PUT", "/reservations/r?dryRun=true", { campaign: "c", limit: 9 })).count;
  expect(await eligible()).toBe(1);
  expect(await space.series("from=-1d&to=today")).toEqual([
    ["2027-03-10", 1, 1],
    ["2027-03-11", 2, 1],
  ]);
  expect((await space.ok("GET", "/kpis?day=-1d")).day).toBe("2027-03-10");
  await service.setClock(NOW_MS + DAY_MS);
  expect(await eligible()).toBe(0);
  expect(await space.count({ new: { from: "today", to: "2027-03-10" } })).toBe(0);
});

test("mistakes are refused with their cause", async () => {
  const space = await newSpace();
  await space.set([A], { plan: "pro" }, { event: "buy" });
  const count = (audience) => space.refusal("POST", "/count", { audience });
  expect(await count({ property: { plam: "pro" } })).toMatch(/^404 There is no property "plam"/);
  expect(await count({ property: {} })).toMatch(/^400 .*name a property/);
  expect(await count({ property: { plan: { is: "pro" } } })).toMatch(/^400 .*a list of values/);
  expect(await count({ active: { from: "7d", to: "today" } })).toMatch(/^400 .*such as -7d/);
  expect(await count({ active: { from: "today", to: "-7d" } })).toMatch(/^400 .*from must not be after to$/);
  expect(await count({ active: { from: "-1d", to: "today", atLeast: 3 } })).toMatch(/^400 .*atLeast counts days/);
  expect(await space.refusal("POST", "/count", {})).toMatch(/^400 .*audience/);
  expect(await space.refusal("GET", "/activity?audience=beta")).toMatch(/^400 .*use JSON/);
  expect(await space.refusal("GET", "/retention?by=plam")).toMatch(/^404/);
  const funnel = (body) => space.refusal("POST", "/funnel", { steps: ["buy"], from: "-7d", to: "today", ...body });
  expect(await funnel({ steps: ["buy", "pay"] })).toMatch(/^404 There is no event "pay"/);
  expect(await funnel({ to: "-8d" })).toMatch(/^400 from .* is after to/);
  expect(await space.refusal("POST", "/activity", { ids: [B], properties: { "app version": 1 } })).toMatch(
    /^400 .*name a property with/,
  );
});

test("a write past a limit sets nothing and marks nobody, and a deleted property makes room", async () => {
  const space = await newSpace({ idFormat: "offset" });
  const many = Object.fromEntries(Array.from({ length: MAX_PROPERTIES }, (_, at) => [`p${at}`, "old"]));
  await space.set([1], many);
  const more = { ids: [1, 2], properties: { p0: "new", another: "x" } };
  expect(await space.refusal("POST", "/activity", more)).toMatch(`422 A space may have ${MAX_PROPERTIES} properties`);
  expect(await space.groups("p0", { active: { from: "today", to: "today" } })).toEqual([["old", 1]]);
  await space.ok("DELETE", "/properties/p0");
  await space.set([2], { p0: "new" });
  await service.setClock(NOW_MS + DAY_MS);
  await service.cron();
  expect(await space.groups("p0")).toEqual([
    ["new", 1],
    [null, 1],
  ]);
  expect(await space.groups("p1")).toEqual([
    ["old", 1],
    [null, 1],
  ]);
});
