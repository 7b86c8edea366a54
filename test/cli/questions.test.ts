import { writeFileSync } from "node:fs";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { newsIn } from "../../src/cli/questions/tail.ts";
import { Client } from "../../src/client/index.ts";
import { run, scratch } from "../harness/commands.ts";
import { useLogService } from "../harness/log-service.ts";
import { mmdb } from "../harness/mmdb.ts";
import { eventually, startProgram } from "../harness/programs.ts";
import { ADMIN_TOKEN } from "../harness/service.ts";
import { QUICK_CLI } from "./short-waits.ts";

const logs = useLogService();
const home = scratch();
afterAll(home.remove);

const argsOf = (text: string) => [...QUICK_CLI, ...text.split(" "), "--url", logs.service.url, "--token", ADMIN_TOKEN];
const cli = async (text: string, input?: string) => {
  const { stdout, stderr } = await run(process.execPath, argsOf(text), { ...home.options, input });
  return stdout + stderr;
};

test("a source's own dimension is a filter, and the client goes through pages", async () => {
  await logs.service.ok("PUT", "/v1/sources/plans", { rules: { dimensions: { plan: "plan" } } });
  const records = ["free", "free", "free", "paid"].map((plan, at) => ({ plan, path: `/${at}`, host: "a.example" }));
  await logs.send([...records, { host: "b.example" }], "source=plans");
  const { items } = JSON.parse(await cli("top a.example path --where plan=free --path !/0 --path !/1 --json"));
  expect(items).toMatchObject([{ key: "/2", count: 1 }]);
  const client = new Client({ url: logs.service.url, token: ADMIN_TOKEN });
  const found = [];
  for await (const { path } of client.records("a.example", { limit: 2 }, { plan: "free" })) found.push(path);
  for await (const { name } of client.domains({ limit: 1 })) found.push(name);
  expect(found.sort()).toEqual(["/0", "/1", "/2", "a.example", "b.example"]);
});

test("an estimate is shown as one", async () => {
  await logs.service.ok("PUT", "/v1/sources/tenth", { rules: { sampleRate: 0.1 } });
  await logs.send([{ path: "/sampled" }], "source=tenth&domain=sampled.example");
  expect(await cli("top sampled.example path")).toMatch(/~10 .*\/sampled\n.*Estimated from a sample/);
});

test("send gives its zone to times that have none, and usage follows its own", async () => {
  const line = JSON.stringify({ time: "2026-12-01 00:30:00", status: 200, bytes: 7 });
  expect(await cli("send --domain zone.example --time-zone Europe/Berlin", line)).toMatch("from 2026-11-30T23:30:00");
  expect(await cli("usage --month 2026-12 --time-zone Europe/Berlin --csv")).toMatch("\nzone.example,1,7,0,false\n");
});

test("geo sets a file, and names the cause if it cannot", async () => {
  writeFileSync(home.path("country.mmdb"), mmdb({ "192.0.2.0/24": { country_code: "DE" } }));
  expect(await cli("geo country country.mmdb")).toMatch(/country +Test +2027-01-01.*\n +asn +no file/);
  expect(await cli("geo asn country.mmdb")).toMatch("It is a file for country");
});

test("tail prints each record that arrives, even one that equals an earlier one", async () => {
  // Records of the same second have no order.
  const record = { time: Date.now() - 2000, path: "/again", status: 500 };
  const send = (key: string, records: object[]) =>
    logs.send(records, "domain=tail.example", { headers: { "idempotency-key": key } });
  await send("first", [record]);
  const tail = await startProgram(process.execPath, argsOf("tail tail.example --status 5xx"), home.options);
  onTestFinished(() => tail.stop());
  await eventually("the first record", () => tail.output().includes("/again"));
  await send("second", [record, { path: "/fine" }, { path: "/last", status: 503 }]);
  await eventually("the last record", () => tail.output().includes("/last"));
  expect(tail.output().match(/\/[a-z]+/g)).toEqual(["/again", "/again", "/last"]);
});

test("tail sees a gap only where a full page does not reach back to the last", () => {
  const page = (cursor: string | null, ...times: string[]) => ({
    cursor,
    records: times.map((time) => ({ time, status: 200 })),
  });
  const last = page("more", "3", "2", "1");
  const gaps = [page("more", "6", "5", "4"), page("more", "4", "3", "2"), page(null, "5", "4"), last];
  expect(gaps.map((each) => newsIn(each, last).hasGap)).toEqual([true, false, false, false]);
});
