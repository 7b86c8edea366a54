import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { readRoaring } from "../../../src/structures/roaring/reader.ts";
import { Roaring } from "../../../src/structures/roaring/roaring.ts";
import { writeRoaring } from "../../../src/structures/roaring/writer.ts";
import { serviceForFile } from "../../harness/hooks.ts";
import { A, B, C, D, E, makeSpace } from "../space-client.ts";

const service = serviceForFile();

const WIDE = { idFormat: "offset", capacity: 9e9 };
const roaring = (values: number[], width = 64) => writeRoaring(Roaring.of(values), width);
const storedSets = async (space, range = 0) =>
  (await service.sql("RANGE", `${space.key}/${range}`, "SELECT key FROM blobs WHERE key LIKE '%/set/%'")).length;

test("sets change by ID and by offset, and combine", async () => {
  const space = await makeSpace(service);
  const { offsets } = await space.ok("POST", "/ids/resolve", { ids: [A, B, C, D] });
  expect(await space.ok("POST", "/sets/x/add", { offsets: [offsets[0], offsets[1], 400_000_000, 5e8] })).toMatchObject({
    accepted: 2,
    errors: [
      { index: 2, reason: expect.stringContaining("not assigned") },
      { index: 3, reason: expect.stringContaining("capacity") },
    ],
  });
  await space.ok("POST", "/sets/y/add", { ids: [B, C, D] });
  await space.ok("POST", "/sets/y/remove", { ids: [D, E] });
  const [x, y] = [{ set: "x" }, { set: "y" }];
  for (const [audience, ids] of [
    [{ and: [x, y] }, [B]],
    [{ or: [x, y] }, [A, B, C]],
    [{ and: [{ not: y }, x] }, [A]],
    [{ not: { or: [x, y] } }, [D]],
    [{ not: { not: x } }, [A, B]],
    [{ or: [{ not: x }, { and: [{ all: true }, y] }] }, [B, C, D]],
    [{ all: true }, [A, B, C, D]],
  ]) {
    expect([await space.count(audience), await space.members(audience)]).toEqual([ids.length, ids.sort()]);
  }
  await space.ok("DELETE", "/sets/x");
  expect(await space.ok("GET", "/sets")).toEqual({ sets: [{ name: "y" }] });
  await space.ok("POST", "/sets/x/add", { ids: [D] });
  expect(await space.members(x)).toEqual([D]);
});

test("only allowEmpty makes an empty set, so a mistaken upload cannot give an exclusion that excludes nobody", async () => {
  const space = await makeSpace(service);
  await space.ok("POST", "/sets/banned/add", { ids: ["nonsense"] });
  expect(await space.refusal("PUT", "/sets/banned", "id\n\n")).toMatch(/^422 .*allowEmpty=true/);
  expect(await space.refusal("PUT", "/sets/banned?format=roaring32", roaring([], 32))).toMatch(/^422 .*allowEmpty/);
  expect(await space.refusal("POST", "/sets/banned/remove", { ids: [A] })).toMatch(/^404/);
  expect(await space.refusal("POST", "/count", { audience: { not: { set: "banned" } } })).toMatch(
    /^404 .*no set "banned"/,
  );
  await space.ok("PUT", "/sets/banned?allowEmpty=true", "");
  expect([await space.count({ set: "banned" }), await space.ok("GET", "/sets/banned")]).toEqual([0, ""]);
  expect(await space.bytes("/sets/banned?format=roaring32")).toEqual(roaring([], 32));
});

test("offsets past 2^32 are paged one at a time, in order", async () => {
  const space = await makeSpace(service, WIDE);
  await space.ok("POST", "/sets/far/add", { offsets: [8589934598, 6, 4294967302] });
  const pages = [];
  let cursor = null;
  do {
    const page = await space.ok("POST", "/members", { audience: { set: "far" }, limit: 1, cursor });
    pages.push([...page.offsets, ...page.ids]);
    cursor = page.cursor;
  } while (cursor !== null);
  expect(pages).toEqual([
    [6, "6"],
    [4294967302, "4294967302"],
    [8589934598, "8589934598"],
  ]);
  expect(await space.count({ all: true })).toBe(3);
  expect(await space.refusal("GET", "/sets/far?format=roaring32")).toMatch(/^422 .*Use roaring64/);
});

test("a bitmap of several megabytes, over rows and Ranges, comes back byte for byte", async () => {
  const space = await makeSpace(service, WIDE);
  const spread = (from, length, stride) => Float64Array.from({ length }, (_, at) => from + at * stride);
  const bitmap = new Roaring()
    .add(spread(5, 2_000_000, 15))
    .add(spread(2 ** 26 - 70_000, 140_000, 1))
    .add(spread(2 ** 32 - 9000, 300, 61));
  const bytes = writeRoaring(bitmap, 64);
  expect((await space.ok("PUT", "/sets/big?format=roaring64", gzipSync(bytes))).count).toBe(2_140_300);
  expect(Buffer.from(await space.bytes("/sets/big?format=roaring64")).equals(bytes)).toBe(true);
  expect(await storedSets(space, 1)).toBe(1);
  const all = await service.fetch("POST", `${space.base}/members/export?format=roaring64`, { audience: { all: true } });
  expect(readRoaring(new Uint8Array(await all.arrayBuffer()), 64).equals(bitmap)).toBe(true);
});

test("a set of more IDs than one batch or page is exported as it was uploaded", async () => {
  const space = await makeSpace(service, { idFormat: "offset" });
  const text = Array.from({ length: 100_001 }, (_, at) => `${at * 700}\n`).join("");
  expect((await space.ok("PUT", "/sets/long", text)).count).toBe(100_001);
  expect((await space.ok("GET", "/sets/long")) === text).toBe(true);
});

test("text IDs survive export and import, whatever they hold", async () => {
  const space = await makeSpace(service, { idFormat: "text" });
  const ids = ["id", "a,b", " padded ", '"quoted"', "two\nlines", "\ufeffbom", "nul\0", "é"];
  await space.ok("POST", "/sets/odd/add", { ids });
  await space.ok("PUT", "/sets/copy", await space.bytes("/sets/odd"));
  expect(await space.members({ set: "copy" })).toEqual(ids.sort());
});

test("a refused upload names its cause, and leaves the set and the storage as they were", async () => {
  const space = await makeSpace(service);
  await space.ok("PUT", "/sets/s", `${A}\n${B}\n`);
  const { offset } = await space.ok("GET", `/ids/${A}`);
  for (const [query, body, cause] of [
    ["", `${C}\n\n${D.slice(2)}\n`, /^400 .*line 3 is not a device ID/],
    ["", roaring([offset]), /^400 .*format=roaring/],
    ["", gzipSync(`${C}\n`).subarray(0, 30), /^400 .*cut short/],
    ["format=roaring64", roaring([offset]).subarray(0, 25), /^400 .*not roaring64.*cut short/],
    ["format=roaring64", roaring([offset], 32), /^400 .*not roaring64/],
    ["format=roaring32", "", /^400 .*cut short/],
    ["format=roaring64", roaring([offset, 2 ** 48]), /^422 .*281474976710656 is not below .* 500000000/],
    ["format=roaring32", roaring([offset, 9_999_999], 32), /^422 .*9999999 is not assigned/],
  ]) {
    expect(await space.refusal("PUT", `/sets/s?${query}`, body)).toMatch(cause);
  }
  expect([await space.members({ set: "s" }), await storedSets(space)]).toEqual([[A, B].sort(), 1]);
  expect(await space.ok("PUT", "/sets/s", `${"0".repeat(32)}\n${C}`)).toMatchObject({
    count: 1,
    errors: [{ line: 1 }],
  });
  expect(await space.ok("PUT", "/sets/s?skipInvalid=true", `${D}\nx`)).toMatchObject({
    count: 1,
    errors: [{ line: 2 }],
  });
});

test("a paused space takes no new offsets from a bitmap", async () => {
  const space = await makeSpace(service, WIDE);
  await space.ok("PUT", "/sets/s?format=roaring64", roaring([1, 2]));
  await space.ok("PATCH", "", { assign: false });
  expect(await space.refusal("PUT", "/sets/s?format=roaring64", roaring([2, 3]))).toMatch(/^422 .*3 is not assigned/);
  expect((await space.ok("PUT", "/sets/s?format=roaring64", roaring([2]))).count).toBe(1);
});

test("a query sees one whole version of a set that is being replaced, through faults", async () => {
  const space = await makeSpace(service, WIDE);
  const version = (size) =>
    roaring([0, 1, 2].flatMap((range) => Array.from({ length: size }, (_, at) => range * 2 ** 26 + at)));
  await space.ok("PUT", "/sets/s?format=roaring64", version(1));
  await service.setFaults([
    { call: "RANGE.load|SPACE.(stage|commit)", when: "after", chance: 0.3, times: 2 },
    { call: "RANGE.(count|load)", when: "delay", delayMs: 15, chance: 0.5 },
  ]);
  const counts = new Set();
  let replacing = true;
  const reading = (async () => {
    while (replacing) counts.add(await space.count({ set: "s" }));
  })();
  for (const size of [10, 100, 1, 10, 100]) await space.ok("PUT", "/sets/s?format=roaring64", version(size));
  replacing = false;
  await reading;
  expect([...counts].filter((count) => ![3, 30, 300].includes(count))).toEqual([]);
  await service.setFaults([{ call: "RANGE.load .*/2$", when: "before" }]);
  expect(await space.refusal("PUT", "/sets/s?format=roaring64", version(10))).toMatch(/^503/);
  await service.restart();
  expect(await space.count({ set: "s" })).toBe(300);
});

test("with an idempotency key, a write that is sent again does not undo a later one", async () => {
  const space = await makeSpace(service);
  const add = () => space.ok("POST", "/sets/s/add", { ids: [A, B] }, { headers: { "idempotency-key": "k" } });
  await add();
  await space.ok("POST", "/sets/s/remove", { ids: [A] });
  await add();
  expect(await space.members({ set: "s" })).toEqual([B]);
});

test("audiences that are malformed or too large are refused with their cause", async () => {
  const space = await makeSpace(service);
  await space.mark([A]);
  const deep = `${'{"not":'.repeat(3000)}{"all":true}${"}".repeat(3000)}`;
  expect(await space.refusal("POST", "/count", `{"audience":${deep}}`)).toMatch(/^400 .*nest 16 deep/);
  for (const [audience, cause] of [
    [undefined, /^400 .*audience/],
    [{}, /exactly one of/],
    [{ set: "a", all: true }, /exactly one of/],
    [{ or: [{ sett: "a" }] }, /audience.or\[0\].*"sett"/],
    [{ and: [] }, /at least one/],
    [{ all: false }, /^400 .*audience.all/],
    [{ active: { from: "2027-01-03", to: "2027-01-02" } }, /from must not be after to/],
    [{ or: Array(256).fill({ all: true }) }, /256 terms/],
    [{ or: Array(5).fill({ new: { from: "2000-01-01", to: "2099-01-01" } }) }, /^422 .*5000 sets, days and values/],
  ]) {
    expect(await space.refusal("POST", "/count", { audience })).toMatch(cause);
  }
  expect((await service.ok("GET", "/openapi.json")).components.schemas.Audience.properties).toHaveProperty("not");
});

test("a read token gets counts, but no IDs and no other space", async () => {
  const [space, other] = [await makeSpace(service), await makeSpace(service)];
  await space.ok("POST", "/sets/s/add", { ids: [A] });
  const { token } = await service.ok("POST", "/v1/tokens", { name: "r", scopes: ["read"], spaces: [space.name] });
  const status = async (method, path, body?) => (await service.request(method, path, body, { token })).status;
  const body = { audience: { all: true } };
  expect([
    await status("POST", `${space.base}/count`, body),
    await status("POST", `${space.base}/members`, body),
    await status("GET", `${space.base}/sets/s`),
    await status("PUT", `${space.base}/sets/s`, B),
    await status("POST", `${other.base}/count`, body),
  ]).toEqual([200, 403, 403, 403, 404]);
});

test("replaced and deleted versions are swept once no query can be reading them", async () => {
  const space = await makeSpace(service, WIDE);
  for (const [name, text] of [
    ["s", "1"],
    ["s", "2\n3"],
    ["gone", "4"],
  ])
    await space.ok("PUT", `/sets/${name}`, text);
  const { key } = space;
  const { snapshot } = await service.callObject("SPACE", key, "viewCatalogue");
  await space.ok("DELETE", "/sets/gone");
  await service.cron();
  expect(await storedSets(space)).toBe(3);
  await service.setClock(Date.now() + 3 * 3600_000);
  await service.cron();
  expect([await storedSets(space), await space.members({ set: "s" })]).toEqual([1, ["2", "3"]]);
  await expect(
    service.callObject("RANGE", `${key}/0`, "count", { ...snapshot, expression: "assigned" }),
  ).rejects.toThrow("took so long");
});

test("an upload that is refused late says how many devices it has left behind", async () => {
  const space = await makeSpace(service, { idFormat: "offset" });
  const list = `${[...Array(50_010).keys()].join("\n")}\noops`;
  expect(await space.refusal("PUT", "/sets/s", list)).toMatch(
    /^400 .*line 50011.* 50010 new IDs .* keep their offsets/,
  );
  expect(await space.count({ all: true })).toBe(50_010);
});
