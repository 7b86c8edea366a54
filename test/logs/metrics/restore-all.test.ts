import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MINUTE_MS } from "../../../src/platform/units.ts";
import { domainReplies, logOf, NOON } from "../../cli/backup-file/content.ts";
import { serviceForFile } from "../../harness/hooks.ts";
import { parseScrape, sumOf } from "../../harness/scrape.ts";

const service = serviceForFile();
const restore = (body = {}) => service.request("POST", "/v1/snapshots/restore", body);
const atMinute = (minute: number) => service.setClock(NOON + minute * MINUTE_MS, { frozen: true });
let replies: object;

test("every domain comes back from R2 alone, that of a partition with no snapshot of its own too", async () => {
  await atMinute(0);
  expect((await restore()).status).toBe(404);
  await service.ok("PUT", "/v1/settings", { domainCap: 500 });
  await service.ok("POST", "/v1/logs", logOf(600, "/a"));
  await service.callObject("PARTITION", "0", "split");
  await service.ok("POST", "/v1/logs", logOf(600, "/b"));
  await service.ok("POST", "/v1/snapshots");
  await atMinute(1);
  await service.callObject("PARTITION", "0", "split");
  await service.callObject("PARTITION", "0", "snapshot", { from: 0, to: 64 });
  replies = await domainReplies(service);

  await service.kill();
  for (const name of readdirSync(service.dataDirectory).filter((each) => each !== "r2")) {
    rmSync(join(service.dataDirectory, name), { recursive: true });
  }
  await service.resume();
  await service.setFaults([{ call: "PARTITION.replaceDomains 128", when: "before", retryable: false, times: 1 }]);
  expect((await restore()).status).toBe(503);
  const { body } = await restore();
  expect([body.domains, body.snapshots.map(({ partition }) => partition)]).toEqual([500, [0, 0, 128]]);
  expect(await domainReplies(service)).toEqual(replies);
});

test("domains that are there are replaced only on request, and their counters do not fall", async () => {
  await atMinute(10);
  await service.ok("POST", "/v1/logs", logOf(50, "/later"));
  await service.ok("POST", "/v1/snapshots");
  const counted = async () =>
    sumOf(parseScrape(await service.ok("GET", "/metrics")), "http_requests_total", { domain: "site1.example" });
  const before = new Date(NOON + 5 * MINUTE_MS).toISOString();
  expect([(await restore()).status, (await restore({ overwrite: true })).status]).toEqual([409, 400]);
  expect([await counted(), (await restore({ before, overwrite: true })).status, await counted()]).toEqual([3, 200, 3]);
  await atMinute(1);
  expect(await domainReplies(service)).toEqual(replies);
});

test("a damaged snapshot leaves its partition as it was", async () => {
  const bucket = await service.runtime.miniflare.getR2Bucket("BUCKET");
  for (const { key } of (await bucket.list({ prefix: "snapshots/partitions/0/packs/" })).objects)
    await bucket.put(key, "x");
  await atMinute(1);
  expect((await restore({ before: "2030-01-01T00:00:00Z", overwrite: true })).status).toBe(422);
  expect(await domainReplies(service)).toEqual(replies);
});
