import { beforeEach, expect, test } from "vitest";
import { MAX_EVENTS } from "../../../src/platform/limits/audiences.ts";
import { serviceForFile } from "../../harness/hooks.ts";
import { A, B, C, D, E, makeSpace } from "../space-client.ts";

const service = serviceForFile();
beforeEach(async () => {
  await service.setClock("2027-01-05T12:00:00Z");
});

const on = (day: string, event?: string) => ({ active: { from: day, to: day, event } });

test("the week that spans the new year is 2026-W53, and periods are whole", async () => {
  const space = await makeSpace(service);
  await space.mark([A], "2026-12-31T10:00:00Z");
  await space.mark([B], "2027-01-02T10:00:00Z");
  await space.mark([C], "2027-01-04T10:00:00Z");
  expect((await space.ok("GET", "/activity?from=2027-01-01&to=2027-01-04&step=week")).points).toEqual([
    { period: "2026-W53", from: "2026-12-28", to: "2027-01-03", partial: false, active: 2, new: 2 },
    { period: "2027-W01", from: "2027-01-04", to: "2027-01-10", partial: true, active: 1, new: 1 },
  ]);
  expect(await space.series("from=2026-12-31&step=month")).toEqual([
    ["2026-12", 1, 1],
    ["2027-01", 2, 2],
  ]);
  expect((await space.ok("GET", "/activity?from=2027-01-04&to=2027-01-04&rolling=3")).points).toEqual([
    { period: "2027-01-04", from: "2027-01-02", to: "2027-01-04", partial: false, active: 2, new: 2 },
  ]);
  expect((await space.series("")).length).toBe(30);
});

test("days and weeks follow the space's time zone and week start", async () => {
  const space = await makeSpace(service, { timeZone: "Asia/Kathmandu", weekStart: "sunday" });
  expect((await space.mark([A], "2027-01-02T18:14:59Z")).day).toBe("2027-01-02");
  expect((await space.mark([B], "2027-01-02T13:15:00-05:00")).day).toBe("2027-01-03");
  expect((await space.mark([C], "2027-01-03")).day).toBe("2027-01-03");
  expect(await space.series("from=2027-01-02&step=week")).toEqual([
    ["2026-W53", 1, 1],
    ["2027-W01", 2, 2],
  ]);
});

test("a day with no activity is empty on either side of an and", async () => {
  const space = await makeSpace(service);
  await space.mark([A, B], "2027-01-04T10:00:00Z");
  const [monday, tuesday] = [on("2027-01-04"), on("2027-01-05")];
  expect([await space.count({ and: [monday, tuesday] }), await space.count({ and: [tuesday, monday] })]).toEqual([
    0, 0,
  ]);
  expect(await space.count({ and: [monday, { not: tuesday }] })).toBe(2);
});

test("resolving makes nobody new, a late event moves first-seen back, and a replaced day moves it on", async () => {
  const space = await makeSpace(service);
  const newEachDay = () => space.series("from=2027-01-01&to=2027-01-03").then((points) => points.map((p) => p[2]));
  await space.ok("POST", "/ids/resolve", { ids: [A, B, C, D] });
  await space.mark([A, B], "2027-01-03");
  expect(await newEachDay()).toEqual([0, 0, 2]);
  await space.mark([A], "2027-01-01");
  expect(await newEachDay()).toEqual([1, 0, 1]);
  expect(await space.ok("PUT", "/activity/2027-01-01", `${B}\n${C}\n`)).toEqual({ count: 2, rejected: 0, errors: [] });
  expect(await newEachDay()).toEqual([2, 0, 1]);
  await space.mark([D], "2027-01-01");
  await service.restart();
  expect(await space.members({ new: { from: "2027-01-01", to: "2027-01-01" } })).toEqual([B, C, D].sort());
  expect(await space.members({ new: { from: "2027-01-02", to: "2027-01-05" } })).toEqual([A]);
  expect((await space.ok("GET", "/activity/2027-01-03")).split("\n").sort()).toEqual(["", A, B].sort());
});

test("an event is counted on its own, loses the devices that a replaced day lacks, and is unknown once deleted", async () => {
  const space = await makeSpace(service);
  await space.mark([A, B], "2027-01-02", "constructor");
  await space.mark([C], "2027-01-02");
  expect(await space.series("from=2027-01-02&to=2027-01-02&event=constructor")).toEqual([["2027-01-02", 2, 2]]);
  expect(await space.count(on("2027-01-02"))).toBe(3);
  await space.ok("PUT", "/activity/2027-01-02", `${B}\n${C}`);
  expect(await space.members(on("2027-01-02", "constructor"))).toEqual([B]);
  expect(await space.ok("GET", "/events")).toEqual({
    events: [{ name: "constructor", from: "2027-01-02", to: "2027-01-02" }],
  });
  await space.ok("DELETE", "/events/constructor");
  expect(await space.refusal("POST", "/count", { audience: { not: on("2027-01-02", "constructor") } })).toMatch(
    /^404 .*no event "constructor"/,
  );
  await space.mark([D], "2027-01-03", "constructor");
  expect(await space.count(on("2027-01-02", "constructor"))).toBe(0);
});

test("retention starts with the cohort's own period, and is null for a period that is not over", async () => {
  const space = await makeSpace(service);
  await space.mark([A, B], "2027-01-02");
  await space.mark([A, C], "2027-01-03");
  await space.mark([B, C], "2027-01-04", "buy");
  await space.mark([A, D]);
  const table = async (query) =>
    (await space.ok("GET", `/retention?from=2027-01-02&periods=4&${query}`)).cohorts.map((c) => [c.size, c.retained]);
  expect(await table("")).toEqual([
    [2, [2, 1, 1, null]],
    [1, [1, 1, null, null]],
    [0, [0, null, null, null]],
    [1, [null, null, null, null]],
  ]);
  expect(await table("to=2027-01-03&cohort=active&event=buy")).toEqual([
    [2, [0, 0, 1, null]],
    [2, [0, 1, null, null]],
  ]);
});

test("an erased device leaves every count, past ones too", async () => {
  const space = await makeSpace(service);
  await space.mark([A, B], "2027-01-02", "buy");
  await space.ok("POST", "/sets/vip/add", { ids: [A, B] });
  const { offset } = await space.ok("GET", `/ids/${A}`);
  await space.ok("DELETE", `/ids/${A}`);
  expect(await space.series("from=2027-01-02&to=2027-01-02")).toEqual([["2027-01-02", 1, 1]]);
  expect((await space.ok("GET", "/retention?from=2027-01-02&periods=1")).cohorts[0]).toMatchObject({
    size: 1,
    retained: [1],
  });
  for (const audience of [{ all: true }, { set: "vip" }, on("2027-01-02", "buy"), { not: on("2027-01-03") }]) {
    expect([await space.count(audience), await space.members(audience)]).toEqual([1, [B]]);
  }
  expect((await space.ok("POST", "/activity", { offsets: [offset] })).rejected).toBe(1);
});

test("bad IDs are listed and the rest are marked", async () => {
  const space = await makeSpace(service);
  expect(await space.mark([A, "nonsense", "0".repeat(32), A])).toMatchObject({
    day: "2027-01-05",
    accepted: 2,
    created: 1,
    rejected: 2,
    errors: [{ index: 1 }, { index: 2 }],
  });
  await space.mark(["nonsense"], undefined, "junk");
  expect(await space.ok("GET", "/events")).toEqual({ events: [] });
});

test.each([
  ["POST", "/activity", { ids: [A], time: "2027-01-13T00:00:00Z" }, /^422 .*7 days ahead/],
  ["POST", "/activity", { ids: [A], time: "1970-01-21T00:00:00Z" }, /^422 .*kept for 1100 days/],
  ["POST", "/activity", { ids: [A], time: "2027-01-02 10:00" }, /^400 .*RFC 3339/],
  ["POST", "/activity", { ids: [A], offsets: [0] }, /^400 .*either ids or offsets/],
  ["PUT", "/activity/2027-02-30", A, /^400 .*a day that exists/],
  ["PUT", "/activity/2027-01-02", "", /^422 .*allowEmpty/],
  ["GET", "/activity?from=2027-01-03&to=2027-01-02&step=month", undefined, /^400 .*is after/],
  ["GET", "/activity?from=2020-01-01", undefined, /^422 .*at most 1200/],
  ["GET", "/activity?rolling=0", undefined, /^400 .*rolling/],
  ["GET", "/retention?from=2026-01-01&periods=100", undefined, /^422 .*10000 cells/],
])("%s %s %j is refused with its cause", async (method, path, body, cause) => {
  const space = await makeSpace(service);
  expect(await space.refusal(method, path, body)).toMatch(cause);
  expect(await space.count({ all: true })).toBe(0);
});

test("one event more than a space may have is refused, and known events are still marked", async () => {
  const space = await makeSpace(service, { idFormat: "offset" });
  for (let event = 0; event < MAX_EVENTS; event++) await space.mark([1], undefined, `e${event}`);
  expect(await space.refusal("POST", "/activity", { ids: [2], event: "more" })).toMatch(
    RegExp(`^422 .*${MAX_EVENTS} events`),
  );
  expect((await space.mark([2], undefined, "e7")).accepted).toBe(1);
});

test("marking appends one row, and a read folds many marks into one write of the day", async () => {
  const space = await makeSpace(service, { idFormat: "offset" });
  const scattered = (step) => Array.from({ length: 1000 }, (_, at) => at * 60_000 + step);
  for (let step = 0; step < 20; step++) await space.ok("POST", "/ids/resolve", { ids: scattered(step) });
  await space.mark([0]);
  await space.count({ all: true });
  const written = async () => (await service.counts()).rowsWritten;
  const before = await written();
  for (let step = 0; step < 20; step++) await space.mark(scattered(step));
  expect(await written()).toMatchObject({ SPACE: before.SPACE, RANGE: before.RANGE + 20 });
  expect(await space.count(on("2027-01-05"))).toBe(20_000);
  // The journal's 20 rows are deleted, and each of the day's 15 rows is written with its index entry.
  expect((await written()).RANGE - before.RANGE - 20).toBeLessThan(20 + 2 * 15 + 5);
});

test("a count fails whole when a Range cannot be reached, and the scrape says so", async () => {
  const space = await makeSpace(service, { idFormat: "offset", timeZone: "Pacific/Kiritimati" }, "scraped");
  await space.mark([1], "2027-01-05");
  await space.mark([1, 2, 2 ** 27]);
  const { token } = await service.ok("POST", "/v1/tokens", { name: "p", scopes: ["metrics"], spaces: ["scraped"] });
  const scrape = async () =>
    (await service.ok("GET", "/metrics", undefined, { token })).match(/^edgetally_(activ|new_).*/gm);
  expect(await scrape()).toEqual([
    'edgetally_active_devices{space="scraped"} 3',
    'edgetally_activity_short{space="scraped"} 0',
    'edgetally_activity_up{space="scraped"} 1',
    'edgetally_new_devices{space="scraped"} 2',
  ]);
  await service.setFaults([{ call: "RANGE.(count|report).*/2$", when: "before" }]);
  expect(await space.refusal("GET", "/activity")).toMatch(/^503/);
  expect(await space.refusal("POST", "/count", { audience: { all: true } })).toMatch(/^503/);
  expect(await scrape()).toEqual(['edgetally_activity_up{space="scraped"} 0']);
});

test("expired days are dropped and refused, and their devices never become new again", async () => {
  const space = await makeSpace(service);
  const [kept, replaced] = [D, E];
  await space.mark([A, kept], "2027-01-02", "buy");
  await space.mark([replaced], "2027-01-03");
  await space.ok("PUT", "/activity/2027-01-03", B);
  expect(await space.count({ active: { from: "2000-01-01", to: "2099-01-01" } })).toBe(3);
  await service.setClock("2030-02-01T12:00:00Z");
  await service.cron();
  const keys = await service.sql("RANGE", `${space.key}/0`, "SELECT key FROM blobs");
  expect(keys.filter(({ key }) => /\/(day|event)\//.test(key))).toEqual([]);
  await space.mark([A, B, replaced]);
  await space.ok("PUT", "/activity/2029-01-01", C);
  expect(await space.members({ new: { from: "2030-02-01", to: "2030-02-01" } })).toEqual([replaced]);
  expect(await space.members({ new: { from: "2027-01-01", to: "2027-12-31" } })).toEqual([A, B, kept].sort());
  expect(await space.refusal("GET", "/activity?from=2027-01-02&to=2027-01-02")).toMatch(/^422 .*has expired/);
});
