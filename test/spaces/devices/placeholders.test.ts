import { readFileSync, rmSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { unpack } from "../../guarantees/frozen-data/archive.ts";
import { Service } from "../../harness/service.ts";
import { makeSpace, spaceClient } from "../space-client.ts";

/** Release 0.2.0 wrote the archive. Its text space `old` has these IDs, all in the set `banned`. */
const STORED = [" ", "1.23457E+17", "u-1", "undefined"];
const MISSING = ["undefined", "null", "[object Object]", "None", "NaN", "00000000-0000-0000-0000-000000000000", " "];
const MORE = ["NULL", "(null)", "<nil>", "nan", "#N/A", "\\N", " null ", "00:00:00:00:00:00", "9.91214e+15", "1E+17"];
const TEXT = { idFormat: "text", capacity: 1e6 };

let service: Service;
beforeAll(async () => {
  const { directory } = unpack(readFileSync(new URL("placeholders-0.2.0.br", import.meta.url)));
  service = await Service.start({ dataDirectory: directory });
});
afterAll(async () => {
  await service.stop();
  rmSync(service.dataDirectory, { recursive: true });
});

test("every route that takes IDs refuses placeholders and rounded numbers, and keeps the rest", async () => {
  const space = await makeSpace(service, TEXT);
  const ids = ["u-1", ...MISSING, ...MORE, null, ""];
  for (const route of ["ids/resolve", "ids/lookup", "activity", "sets/s/add", "sets/s/remove", "opt-outs/add"]) {
    const { rejected, errors } = await space.ok("POST", `/${route}`, { ids });
    expect([route, rejected, errors[0]]).toEqual([
      route,
      ids.length - 1,
      { index: 1, reason: expect.stringContaining("placeholder") },
    ]);
  }
  const list = ["id", "u-1", ...MISSING.slice(0, -1)].join("\n");
  expect(await space.ok("PUT", "/sets/s", list)).toMatchObject({ count: 1, rejected: 6 });
  expect(await space.ok("POST", "/ids/import", list)).toMatchObject({ unchanged: 1, rejected: 6 });
  expect(await space.refusal("POST", "/ids/import", "id,offset\nnull,500")).toMatch(/^400 .*placeholder/);
  expect(await space.refusal("PUT", "/ids/undefined")).toMatch(/^400 .*placeholder/);
  await service.ok("PUT", "/v1/sources/app", { space: space.name });
  const line = { host: "app.example", status: 200, deviceId: "undefined" };
  expect(await service.ok("POST", "/v1/logs?source=app", line)).toMatchObject({ accepted: 1, devicesRefused: 1 });
  expect(await space.members({ all: true })).toEqual(["u-1"]);
});

test("IDs that only resemble placeholders are taken", async () => {
  const space = await makeSpace(service, TEXT);
  const ids = ["0", "Nan", "Nil", "nullable", "none-1", "1e17", "12e+45", "+49", "100"];
  expect(await space.ok("POST", "/ids/resolve", { ids })).toMatchObject({ created: ids.length, rejected: 0 });
});

test("placeholders that 0.2.0 stored move to another space with their opt-outs, if the import allows them", async () => {
  const [old, space] = [spaceClient(service, { name: "old" }), await makeSpace(service, TEXT)];
  await old.ok("POST", "/opt-outs/add", { ids: ["undefined"] });
  const table = await old.ok("GET", "/ids/export");
  await old.ok("POST", "/opt-outs/remove", { ids: ["undefined"] });
  const refused = await (await makeSpace(service, TEXT)).ok("POST", "/ids/import", table);
  expect(refused.errors.map(({ reason }) => reason)).toEqual(
    Array(3).fill(expect.stringContaining("allowPlaceholders=true")),
  );

  expect(await space.ok("POST", "/ids/import?allowPlaceholders=true", table)).toMatchObject({
    imported: 4,
    rejected: 0,
  });
  expect(await space.ok("GET", "/ids/export")).toBe(table);
  await space.ok("PUT", "/sets/banned", await old.bytes("/sets/banned"));
  expect(await space.members({ set: "banned" })).toEqual(STORED);
  expect(await space.refusal("POST", "/ids/import?allowPlaceholders=true", "id\nnull")).toMatch(/^400 .*placeholder/);
});

test("placeholders that 0.2.0 stored are exported, uploaded again, opted out and erased, and then refused", async () => {
  const space = spaceClient(service, { name: "old" });
  await space.ok("PUT", "/sets/copy", await space.bytes("/sets/banned"));
  expect(await space.members({ set: "copy" })).toEqual(STORED);
  const table = await space.ok("GET", "/ids/export");
  expect(await space.ok("POST", "/ids/import?dryRun=true", table)).toMatchObject({ unchanged: 4, rejected: 0 });

  const odd = STORED.filter((id) => id !== "u-1");
  expect(await space.ok("POST", "/opt-outs/add", { ids: odd })).toMatchObject({ rejected: 0 });
  const reservation = await space.ok("PUT", "/reservations/r", { audience: { all: true }, limit: 10, restSeconds: 60 });
  expect(reservation).toMatchObject({ count: 1, skipped: { optedOut: 3 } });

  for (const id of odd) await space.ok("DELETE", `/ids/${encodeURIComponent(id)}`);
  expect(await space.ok("POST", "/ids/resolve", { ids: odd })).toMatchObject({ created: 0, rejected: 3 });
  expect(await space.members({ all: true })).toEqual(["u-1"]);
});
