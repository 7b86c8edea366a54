import { readFileSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { fillWithDemo } from "../../src/cli/demo/demo.ts";
import { projectFile } from "../../src/cli/project.ts";
import { Client } from "../../src/client/index.ts";
import { MAX_SHARD_BYTES } from "../../src/platform/limits/devices.ts";
import { mustRun, scratch } from "../harness/commands.ts";
import { serviceForTest } from "../harness/hooks.ts";
import { ADMIN_TOKEN } from "../harness/service.ts";

const read = (path) => readFileSync(projectFile(path), "utf8");
const matches = (text: string, pattern: RegExp) => [...new Set(text.match(pattern))].sort();

test("each alert has a case and an entry in the manual, and fires only when it should", async () => {
  const alertsIn = (path) => matches(read(path), /Edgetally[A-Z]\w+/g);
  expect(alertsIn("test/interop/alerts.test.yml")).toEqual(alertsIn("ops/alerts.yml"));
  expect(alertsIn("docs/operations.md")).toEqual(alertsIn("ops/alerts.yml"));
  expect(await mustRun("promtool", ["test", "rules", projectFile("test/interop/alerts.test.yml")])).toMatch("SUCCESS");
});

test("every Grafana query is PromQL", async () => {
  const home = scratch();
  onTestFinished(home.remove);
  const rules = JSON.parse(read("ops/grafana.json"))
    .panels.flatMap(({ targets = [] }) => targets)
    .map(({ expr }, index) => ({ record: `panel${index}`, expr: expr.replaceAll("$__rate_interval", "5m") }));
  writeFileSync(home.path("rules.yml"), JSON.stringify({ groups: [{ name: "grafana", rules }] }));
  expect(await mustRun("promtool", ["check", "rules", home.path("rules.yml")])).toMatch(`${rules.length} rules found`);
});

test("the alerts and the Grafana dashboard name only metrics that a scrape has", async () => {
  const service = await serviceForTest();
  const { space } = await fillWithDemo(new Client({ url: service.url, token: ADMIN_TOKEN }));
  const campaign = {
    audience: { set: "gamers" },
    dailyBudget: 1,
    pricing: { per: "send", amount: 1 },
    messages: ["a"],
  };
  await service.ok("PUT", `/v1/spaces/${space}/campaigns/paced`, { ...campaign, webhook: `${service.url}/healthz` });
  await service.ok("POST", "/v1/tokens", { name: "ending", scopes: ["read"], expiresAt: "2999-01-01T00:00:00Z" });
  const { storedBytes } = await service.ok("GET", `/v1/spaces/${space}/ids/audit`);
  const used = matches(read("ops/alerts.yml") + read("ops/grafana.json"), /edgetally_\w+/g);
  const scrape = await service.ok("GET", "/metrics");
  expect((Number(/storage_used_ratio\{.*"shard"\} (.*)/.exec(scrape)[1]) * MAX_SHARD_BYTES) / storedBytes).toBeCloseTo(
    1,
    0,
  );
  const scraped = matches(scrape, /^edgetally_\w+/gm);
  expect(used.filter((name) => !scraped.includes(name))).toEqual([]);
});
