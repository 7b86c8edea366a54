import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { ndjson, useLogService } from "../harness/log-service.ts";

const logs = useLogService();

/** The kinds of file in the data directory that hold `text`, such as "do/edgetally-Relay". */
function holders(text: string): string[] {
  const { stdout } = spawnSync("grep", ["-rlaF", text], { cwd: logs.service.dataDirectory, encoding: "utf8" });
  return [...new Set(stdout.match(/^[^/]+\/[^/]+/gm))].sort();
}

test("what a deleted domain, source and space held leaves the disk, and the rest stays", async () => {
  const { service } = logs;
  const hosts = ["gone.example", "a.example", "b.example"];
  const batch = (round: number, some = hosts) => ndjson(some.map((host) => ({ host, path: `/${host}/path-${round}` })));
  const sink = { name: "s", type: "http", url: service.url, paused: true, headers: { key: "gone-secret" } };
  // The Registry grows by many pages and shrinks again, and these take turns with entries that stay.
  const filter = (word: string, count: number) => ({
    drop: { path: Array.from({ length: count }, (_, n) => `/${word}/${n}`) },
  });
  for (const count of [1000, 300, 1]) {
    await service.ok("PUT", "/v1/sources/gone-source", { sinks: [sink], rules: filter("gone-filter", count) });
    await service.ok("PUT", `/v1/sources/kept-${count}`, { rules: filter("kept", 20) });
  }
  await service.ok("PUT", "/v1/spaces/gone-space", { idFormat: "text", capacity: 1000 });
  await service.ok("POST", "/v1/spaces/gone-space/ids/resolve", { ids: ["gone-device"] });
  await service.ok("POST", "/v1/spaces/gone-space/sets/gone-set/add", { ids: ["gone-device"] });
  await service.ok("POST", "/v1/spaces/gone-space/backups");
  for (const round of [1, 2]) await logs.send(batch(round), "source=gone-source");
  await service.ok("POST", "/v1/snapshots");
  await logs.send(batch(3), "source=gone-source");
  const contents = ["/gone.example/path", "gone-secret", "gone-filter", "gone-device", "gone-set"];
  expect(contents.filter((text) => holders(text).length === 0)).toEqual([]);

  for (const path of ["domains/gone.example", "sources/gone-source", "spaces/gone-space"]) {
    await service.ok("DELETE", `/v1/${path}`);
  }
  // The Registry's write-ahead log goes when workerd closes the idle object, ten seconds later.
  const left = () => contents.flatMap((text) => holders(text).map((holder) => `${text} in ${holder}`));
  await expect.poll(left, { timeout: 30_000, interval: 1000 }).toEqual([]);
  const indexes = ["kv/miniflare-KVNamespaceObject", "r2/miniflare-R2BucketObject"];
  for (const name of ["gone.example", "gone-source"]) expect(indexes).toEqual(expect.arrayContaining(holders(name)));
  const bucket = await service.runtime.miniflare.getR2Bucket("BUCKET");
  expect((await bucket.list()).objects.filter(({ key }) => key.includes("gone"))).toEqual([]);

  await service.restart();
  const { domains } = await service.ok("GET", "/v1/domains");
  expect(domains.map(({ name }) => name)).toEqual(["a.example", "b.example"]);
  await logs.send(batch(4, ["a.example", "b.example", "?"]));
  expect((await logs.get("a.example")).requests).toBe(4);
  expect(service.output).toEqual([]);
});

test("a failed request leaves no device ID in the service's log", async () => {
  const { service } = logs;
  await service.ok("PUT", "/v1/spaces/app", { idFormat: "text", capacity: 1000 });
  await service.setFaults([{ call: "^SHARD", when: "before", retryable: false }]);
  expect((await service.request("GET", "/v1/spaces/app/ids/some-device")).status).toBe(503);
  await expect.poll(() => service.output.join()).toContain('"path":"/v1/spaces/app/ids/{id}"');
  expect(service.output.join()).not.toContain("some-device");
});
