// Where audiences meet the rest of the service: logs, imports and backups.
import { beforeEach, expect, test } from "vitest";
import { serviceForFile } from "../../harness/hooks.ts";
import { ndjson } from "../../harness/log-service.ts";
import { A, B, C, D, makeSpace, spaceClient } from "../space-client.ts";

const service = serviceForFile();
beforeEach(async () => {
  await service.setClock("2027-01-05T12:00:00Z");
});

const logLines = (...records) => ndjson(records.map(([deviceId, time]) => ({ host: "app.example", deviceId, time })));

test("a log record marks its device active on the record's day, in its source's space", async () => {
  const space = await makeSpace(service, { timeZone: "Asia/Tokyo" });
  await service.ok("PUT", "/v1/sources/app", { space: space.name });
  const lines = logLines(
    [A, "2027-01-03T14:59:59Z"],
    [A.toUpperCase(), "2027-01-03T15:00:00Z"],
    [B, "2027-01-03T15:00:01Z"],
    [B, "2027-01-03T16:00:00Z"],
    ["nonsense", "2027-01-03T15:00:00Z"],
    [C, "2015-01-01T00:00:00Z"],
  );
  for (const _ of ["sent", "sent again"]) {
    expect(await service.ok("POST", "/v1/logs?source=app", lines)).toMatchObject({ accepted: 6, devicesRefused: 2 });
    expect(await space.series("from=2027-01-03&to=2027-01-04")).toEqual([
      ["2027-01-03", 1, 1],
      ["2027-01-04", 2, 1],
    ]);
  }
  expect(await space.count({ all: true })).toBe(2);

  await service.ok("POST", "/v1/logs", logLines([D, "2027-01-05T11:00:00Z"]));
  expect(await service.ok("GET", "/metrics")).toContain('edgetally_active_devices{space="default"} 1\n');
});

test("an import's date makes a device new then, and one imported without a date is never new", async () => {
  const space = await makeSpace(service);
  await space.mark([A, B, C, D], "2027-01-03");
  await space.ok("POST", "/ids/import", `id,first_seen\n${A},2019-06-01\n${B},\n${C},2027-01-04\n`);
  expect(await space.members({ new: { from: "2019-06-01", to: "2019-06-01" } })).toEqual([A]);
  expect(await space.members({ new: { from: "2020-01-01", to: "2027-01-05" } })).toEqual([C, D].sort());
  await space.ok("PUT", "/activity/2027-01-03", B);
  expect(await space.series("from=2027-01-03&to=2027-01-04")).toEqual([
    ["2027-01-03", 1, 0],
    ["2027-01-04", 0, 1],
  ]);
  const exported = await space.ok("GET", "/ids/export");
  const firstSeen = (id) => RegExp(`${id},\\d+,(.*)`).exec(exported)[1];
  expect([A, B, C, D].map(firstSeen)).toEqual(["2019-06-01", "", "2027-01-04", ""]);
  expect((await space.ok("PUT", "/sets/everyone", exported)).count).toBe(4);
});

test("a backup holds days, events, sets and erasures as they were, and the restored space goes on", async () => {
  const space = await makeSpace(service, { idFormat: "offset", capacity: 9e9 });
  const far = 2 ** 33;
  await space.mark([1, 2, 3, far], "2027-01-02", "buy");
  await space.ok("PUT", "/activity/2027-01-03", `2\n4\n${far}`);
  await space.ok("PUT", "/sets/vip", `1\n3\n${far}`);
  await space.ok("DELETE", "/ids/3");
  await space.mark([5], "2027-01-03");
  await space.ok("POST", "/backups");
  await space.ok("PUT", "/sets/vip", "7");
  await space.mark([8], "2027-01-01");

  const copy = spaceClient(service, await service.ok("POST", "/v1/spaces/copy/restore", { from: space.name }));
  await space.ok("DELETE", "");
  expect(await copy.series("from=2027-01-01&to=2027-01-03")).toEqual([
    ["2027-01-01", 0, 0],
    ["2027-01-02", 3, 3],
    ["2027-01-03", 4, 2],
  ]);
  const bought = { active: { from: "2027-01-02", to: "2027-01-02", event: "buy" } };
  expect(await copy.members({ and: [{ set: "vip" }, bought] })).toEqual(["1", String(far)]);
  await copy.mark([4], "2027-01-01");
  await copy.ok("PUT", "/sets/next", "9");
  await service.cron();
  expect((await copy.series("from=2027-01-01&to=2027-01-03")).map((point) => point[2])).toEqual([1, 3, 1]);
  expect([await copy.members({ set: "next" }), await copy.count({ set: "vip" })]).toEqual([["9"], 2]);
});

test.each([
  ["ids", "RANGE.members .*/1$"],
  ["roaring64", "RANGE.copiedRow .*/1$"],
])("an export of %s that fails midway cannot pass for a whole one", async (format, call) => {
  const space = await makeSpace(service, { idFormat: "offset" });
  await space.ok("PUT", "/sets/s", [...Array(100_001).keys(), 2 ** 26].join("\n"));
  await service.setFaults([{ call, when: "before" }]);
  const bytes = await space.bytes(`/sets/s?format=${format}`);
  await service.setFaults([]);
  expect(await space.refusal("PUT", `/sets/t?format=${format}&skipInvalid=true`, bytes)).toMatch(
    /^400 .*(export that failed|cut short)/,
  );
});
