import { once } from "node:events";
import { request } from "node:http";
import { gzipSync } from "node:zlib";
import { HOST_CAPNP_CONNECT } from "miniflare";
import { afterAll, beforeAll, expect, test } from "vitest";
import { config } from "../../../src/cli/project.ts";
import { MAX_GEO_BYTES } from "../../../src/platform/limits/logs.ts";
import { mmdb } from "../../harness/mmdb.ts";
import { eventually } from "../../harness/programs.ts";
import { Service } from "../../harness/service.ts";

let service: Service;
beforeAll(async () => {
  // So few that objects are closed all the time.
  service = await Service.start({ cores: 2, variables: { EDGETALLY_OPEN_OBJECTS: "4" } });
});
afterAll(() => service.stop());

const lines = (count: number, fields: (index: number) => object) =>
  Array.from({ length: count }, (_, index) => JSON.stringify({ status: 200, ...fields(index) })).join("\n");
const device = (index: number) => `38400000-8cf0-41bd-b23e-${String(index).padStart(12, "0")}`;
const requests = async () => (await service.ok("GET", "/v1/domains?limit=1")).requests;

// It is first, because the front process looks for new geo files only every 30 seconds.
test("the front process reads a geo file of the largest size", async () => {
  const file = mmdb({ "192.0.2.0/24": { country_code: "DE" } }, { padding: MAX_GEO_BYTES - 2000 });
  await service.ok("PUT", "/v1/geo/country", file);
  const { records } = await service.ok("POST", "/v1/logs?dryRun=true", { status: 200, ip: "192.0.2.7" });
  expect(records).toMatchObject([{ country: "DE" }]);
});

test("logs are counted, kept for sinks and mark their devices, and a retry counts once", async () => {
  await service.ok("PUT", "/v1/spaces/app", {});
  await service.ok("PUT", "/v1/sources/web", { retentionSeconds: 3600, space: "app" });
  const body = gzipSync(lines(300, (index) => ({ host: `site${index % 3}.example`, deviceId: device(index) })));
  const post = () => service.ok("POST", "/v1/logs?source=web", body, { headers: { "idempotency-key": "first" } });
  expect(await post()).toMatchObject({ accepted: 300 });
  expect(await post()).toMatchObject({ duplicates: 300 });
  expect(await requests()).toBe(300);
  expect((await service.request("GET", `/v1/spaces/app/ids/${device(299)}`)).status).toBe(200);

  const { batches } = await service.ok("GET", "/v1/sources/web/batches");
  expect(batches).toHaveLength(1);
  // This reply is gzip already, and must not be packed again on its way through.
  const kept = await (await service.fetch("GET", `/v1/sources/web/batches/${batches[0].cursor}`)).text();
  expect(
    kept
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).status),
  ).toEqual(Array(300).fill(200));
  expect(service.output).toEqual([]);
});

test("refusals come back from either process, even before a large body has been read", async () => {
  const large = "x".repeat(3_000_000);
  for (const path of ["/v1/logs", "/v1/tokens"]) {
    expect((await service.request("POST", path, large, { token: "wrong" })).status).toBe(401);
  }
  expect((await service.request("POST", "/v1/logs?source=missing", "{}")).status).toBe(404);
  expect((await service.request("GET", "/nothing")).status).toBe(404);
});

test("the main process's socket answers neither requests nor Miniflare's well-known channel", async () => {
  const inner = await service.runtime.miniflare.unsafeGetDirectURL(config.name, "Main");
  expect(inner.hostname).toBe("127.0.0.1");
  expect((await fetch(new URL("/healthz", inner))).ok).toBe(false);
  for (const url of [inner, service.url]) {
    const status = await once(request(url, { method: "CONNECT", path: HOST_CAPNP_CONNECT }).end(), "connect").then(
      ([reply, socket]) => socket.destroy() && reply.statusCode,
      ({ code }) => code,
    );
    expect(status).not.toBe(200);
  }
});

test.each(["main", "front"])("kill -9 of the %s process ends both, and each line still counts once", async (name) => {
  const before = await requests();
  const { runtime } = service;
  const post = (index: number) =>
    service.ok(
      "POST",
      "/v1/logs",
      lines(500, () => ({ host: "site0.example" })),
      {
        headers: { "idempotency-key": `${name}-${index}` },
      },
    );
  await post(0);
  const rest = [1, 2, 3, 4, 5, 6];
  const posts = rest.map(post);
  await Promise.any(posts);
  (name === "main" ? runtime : runtime.front).workerd.kill("SIGKILL");
  const outcomes = await Promise.allSettled(posts);
  await eventually("both to end", () => runtime.workerd.signalCode && runtime.front.workerd.signalCode);
  await Promise.all([runtime.miniflare.dispose(), runtime.front.miniflare.dispose()]);

  await service.resume();
  for (const [at, index] of rest.entries()) if (outcomes[at].status === "rejected") await post(index);
  expect(await requests()).toBe(before + 7 * 500);
});
