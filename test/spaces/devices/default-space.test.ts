import { expect, test } from "vitest";
import { useService } from "../campaigns/fixture.ts";

const DEFAULT = "/v1/spaces/default";
const ID = "3f2504e04f8911d39a0c0305e82c3301";
const audience = { all: true };
const world = useService();

test("only a write fixes the settings of the default space", async () => {
  const { service } = world;
  const { paths } = await service.ok("GET", "/openapi.json");
  const values = { space: "default", id: ID, day: new Date().toISOString().slice(0, 10) };
  const addingNothing = Object.entries(paths)
    .filter(([path]) => path.startsWith("/v1/spaces/{space}"))
    .flatMap(([path, methods]) =>
      ["get", "delete"]
        .filter((method) => method in methods)
        .map((method) => [method.toUpperCase(), path.replace(/\{(\w+)\}/g, (_, name) => values[name] ?? "thing")]),
    );
  expect(addingNothing.length).toBeGreaterThan(20);
  const statuses = {};
  for (const [method, path, body] of [
    ...addingNothing,
    ["POST", `${DEFAULT}/count`, { audience }],
    ["POST", `${DEFAULT}/members`, { audience }],
    ["POST", `${DEFAULT}/members/export`, { audience }],
    ["POST", `${DEFAULT}/ids/lookup`, { ids: [ID] }],
    ["POST", `${DEFAULT}/ids/reverse`, { offsets: [0] }],
    ["POST", `${DEFAULT}/ids/import?dryRun=true`, `id\n${ID}`],
    ["PUT", `${DEFAULT}/reservations/r?dryRun=true`, { audience, limit: 1, restSeconds: 60 }],
    ["POST", `${DEFAULT}/reservations/r/claim`, {}],
    ["POST", `${DEFAULT}/reservations/r/settle`, { sent: [ID] }],
    ["POST", "/v1/spaces/copy/restore", { from: "default" }],
    ["PUT", "/v1/sources/edge", { space: "default" }],
    ["GET", "/metrics"],
  ]) {
    const { status } = await service.request(method, path, body);
    statuses[`${method} ${path.replace(DEFAULT, "")}`] = status;
    expect([200, 204, 404], `${method} ${path}`).toContain(status);
    expect((await service.ok("GET", DEFAULT)).key, `${method} ${path}`).toBe("default~unused");
  }
  const reads = ["policy", "campaigns", "publishers", "kpis", "opt-outs", "suppressions", "ids/export", "backups"];
  expect(statuses).toMatchObject({
    ...Object.fromEntries(reads.map((route) => [`GET /${route}`, 200])),
    "POST /ids/import?dryRun=true": 200,
    "PUT /reservations/r?dryRun=true": 200,
    "POST /reservations/r/claim": 404,
    "POST /v1/spaces/copy/restore": 404,
  });
  expect(await service.ok("PUT", DEFAULT, { timeZone: "Asia/Tokyo" })).toMatchObject({ timeZone: "Asia/Tokyo" });

  await service.ok("DELETE", DEFAULT);
  await service.ok("POST", `${DEFAULT}/activity`, { ids: [ID] });
  expect((await service.request("PUT", DEFAULT, { timeZone: "Asia/Tokyo" })).status).toBe(409);
  expect((await service.ok("POST", `${DEFAULT}/count`, { audience })).count).toBe(1);
});
