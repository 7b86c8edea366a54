import { expect, onTestFinished, test } from "vitest";
import { scratch } from "../harness/commands.ts";
import { serviceForTest } from "../harness/hooks.ts";
import { ndjson } from "../harness/log-service.ts";

const lines = (path: string, ...hosts: string[]) => ndjson(hosts.map((host) => ({ host, path })));

test("the cron trigger makes no object, and still backs up those that hold something", async () => {
  const service = await serviceForTest();
  const objects = async () => (await service.counts()).objects;
  async function expectCronToMakeNone() {
    const before = await objects();
    await service.cron();
    expect(await objects()).toEqual(before);
    await service.runAlarms(Date.now() + 10_000);
  }
  await service.request("GET", "/healthz");
  await service.cron();
  expect(await objects()).toEqual([]);

  await service.ok("GET", "/v1/tokens");
  await expectCronToMakeNone();
  await service.ok("PUT", "/v1/spaces/untouched", { capacity: 1_000_000_000 });
  await service.ok("PUT", "/v1/sources/untouched", { space: "default" });
  await expectCronToMakeNone();
  expect((await service.ok("GET", "/v1/spaces/untouched/backups")).backups).toHaveLength(1);

  for (const path of ["/1", "/2"]) await service.ok("POST", "/v1/logs", lines(path, "a.example", "b.example", "?"));
  await expectCronToMakeNone();
  const summaries = await service.runtime.miniflare.getKVNamespace("SUMMARIES");
  const saved = async () => (await summaries.get("v1/partitions/0", "json"))?.lines.map((line) => line.slice(0, 2));
  await expect.poll(saved).toEqual(
    expect.arrayContaining([
      ["a.example", 2],
      ["_other", 2],
    ]),
  );
  expect(service.output).toEqual([]);

  await service.setFaults([{ call: "^SOURCE.beginAttempt", when: "before", retryable: false }]);
  expect((await service.request("POST", "/v1/logs", lines("/1", "never-written.example"))).status).toBe(503);
  await expectCronToMakeNone();
});

test.each([
  ["with a record of its first use", false],
  ["from a release that kept no record", true],
])("a deployment %s refuses to work in another jurisdiction, and loses nothing", async (_, isOld) => {
  const { directory: dataDirectory, remove } = scratch();
  onTestFinished(remove);
  const first = await serviceForTest({ dataDirectory });
  await first.ok("POST", "/v1/logs", lines("/1", "a.example"));
  if (isOld) await (await first.runtime.miniflare.getKVNamespace("SUMMARIES")).delete("v1/deployment");
  await first.kill();

  const moved = await serviceForTest({ dataDirectory, variables: { EDGETALLY_JURISDICTION: "eu" } });
  await moved.cron();
  expect(await moved.request("POST", "/v1/logs", lines("/2", "a.example"), { token: "any" })).toMatchObject({
    status: 503,
    body: { detail: expect.stringMatching(/in no jurisdiction, but EDGETALLY_JURISDICTION is eu. Remove it/) },
  });
  expect((await moved.counts()).placements).not.toContain("eu -");
  await moved.kill();

  await first.resume();
  expect((await first.ok("GET", "/v1/domains/a.example/summary")).requests).toBe(1);
});

test("every object is called in the jurisdiction and with the hint, and neither can be left out later", async () => {
  const variables = { EDGETALLY_JURISDICTION: "eu", EDGETALLY_LOCATION_HINT: "weur" };
  const service = await serviceForTest({ variables });
  await service.ok("POST", "/v1/logs", ndjson([{ host: "a.example", path: "/" }]));
  await service.ok("POST", "/v1/spaces/default/ids/resolve", { ids: [crypto.randomUUID()] });
  await service.cron();
  const { calls, placements } = await service.counts();
  // The one call outside it asks whether an older release has left data there.
  expect([placements, calls["REGISTRY.isEmpty"]]).toEqual([["- -", "eu weur"], 1]);

  variables.EDGETALLY_JURISDICTION = "";
  await service.restart();
  expect((await service.request("GET", "/v1/domains")).body.detail).toMatch(/Set it to eu again/);
});
