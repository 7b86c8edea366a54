import { expect, test } from "vitest";
import { RECENT_SNAPSHOTS_KEPT, REGISTRY_CACHE_MS } from "../../../src/platform/limits/platform.ts";
import { serviceForFile } from "../../harness/hooks.ts";
import { deviceIds } from "../../models/ids/stream.ts";
import { A, B, C, makeSpace, spaceClient, untilCalled } from "../space-client.ts";

const service = serviceForFile();

const TWO_SHARDS = { capacity: 250_000_000 };

async function restore(name: string, body: object) {
  return spaceClient(service, { name, key: (await service.ok("POST", `/v1/spaces/${name}/restore`, body)).key });
}

async function keysInR2(spaceKey: string): Promise<string[]> {
  const { objects } = await (await service.runtime.miniflare.getR2Bucket("BUCKET")).list();
  return objects.map(({ key }) => key).filter((key) => key.includes(spaceKey));
}

test("settings are fixed, `default` always exists, and a token sees only its spaces", async () => {
  expect((await service.ok("GET", "/v1/spaces")).spaces).toMatchObject([{ name: "default", capacity: 5e8 }]);
  const made = await service.ok("PUT", "/v1/spaces/Default", { timeZone: "europe/berlin", weekStart: "Sunday" });
  expect(made).toMatchObject({ name: "default", timeZone: "Europe/Berlin", weekStart: "sunday", shards: 4 });
  expect(JSON.stringify(made)).not.toContain("secret");
  expect(await service.ok("PUT", "/v1/spaces/default", { timeZone: "Europe/Berlin" })).toEqual(made);
  expect((await service.request("PUT", "/v1/spaces/default", { idFormat: "text" })).status).toBe(409);
  expect((await service.request("PUT", "/v1/spaces/x", { timeZone: "Mars" })).body.detail).toContain("timeZone");
  await service.ok("DELETE", "/v1/spaces/default");
  expect((await service.ok("GET", "/v1/spaces/default")).timeZone).toBe("UTC");

  const { token } = await service.ok("POST", "/v1/tokens", { name: "app", scopes: ["devices"], spaces: ["mine"] });
  await service.ok("PUT", "/v1/spaces/mine", {}, { token });
  expect((await service.ok("GET", "/v1/spaces", undefined, { token })).spaces).toMatchObject([{ name: "mine" }]);
  expect((await service.request("PUT", `/v1/spaces/default/ids/${A}`, undefined, { token })).status).toBe(404);
  expect((await service.request("DELETE", "/v1/spaces/mine", undefined, { token })).status).toBe(403);
  for (const name of ["mine", "default"]) await service.ok("DELETE", `/v1/spaces/${name}`);
});

test.each(["leased", "imported"])("an erased device's %s offset is gone for good, and so is its ID", async (kind) => {
  const space = await makeSpace(service, TWO_SHARDS);
  if (kind === "imported") await space.import(`${A},0\n${B},1`);
  const [offset, other] = (await space.resolve([A, B])).offsets;
  await service.setFaults([{ call: "SHARD.erase ", when: "before", times: 1, retryable: false }]);
  expect((await space.request("DELETE", `/ids/${A}`)).status).toBe(503);
  for (let tries = 0; tries < 2; tries++) await space.erase(A);
  expect([await space.lookup([A, B]), await space.reverse([offset, other])]).toEqual([
    [null, other],
    [null, B],
  ]);
  expect(await space.export()).toBe(`id,offset,first_seen\n${B},${other},\n`);
  expect(await space.audit()).toMatchObject({ assigned: 1, erased: 1 });
  const rows = await Promise.all(
    [0, 1].map((n) => service.sql("SHARD", `${space.key}/${n}`, "SELECT hex(bytes) FROM names")),
  );
  expect([A, B].map((id) => JSON.stringify(rows).toLowerCase().includes(id.slice(1)))).toEqual([false, true]);
  expect((await space.import(`${A},${offset}\n${C},${offset}`)).rejected).toBe(2);
  expect((await space.resolve([A])).offsets).toEqual([2]);
});

test("backups that fail part-way, however many, leave the last whole one as it was", async () => {
  const space = await makeSpace(service, { capacity: 1000 });
  const { offsets } = await space.resolve([A]);
  await space.ok("POST", "/backups");
  await service.setFaults([{ call: "BUCKET.put .*/backups/", when: "before" }]);
  for (const id of deviceIds(10, RECENT_SNAPSHOTS_KEPT + 1)) {
    await space.resolve([id]);
    expect((await space.request("POST", "/backups")).status).toBe(503);
  }
  await service.setFaults([]);
  const restored = await restore("outlasting", { from: space.key });
  expect(await restored.lookup([A])).toEqual(offsets);
});

test("a restored space has every mapping of its backup, and repeats no offset given out since", async () => {
  const space = await makeSpace(service, TWO_SHARDS);
  await space.import(`${A},5,2026-01-02\n${B},6`);
  const ids = [A, ...deviceIds(10, 60_000)];
  const { offsets } = await space.resolve(ids);
  await space.erase(B);
  const { id: backup } = await space.ok("POST", "/backups");
  const exported = await space.export();
  const later = (await space.resolve(deviceIds(100_000, 30_000))).offsets;
  await space.ok("POST", "/backups");

  const copy = await restore("copy", { from: space.name, backup });
  await service.restart();
  expect((await copy.lookup([...ids, B])).join()).toBe([...offsets, null].join());
  expect((await copy.export()) === exported).toBe(true);
  const fresh = (await copy.resolve(deviceIds(100_000, 100))).offsets;
  expect(Math.min(...fresh)).toBeGreaterThan(Math.max(...later));
  expect(await copy.reverse(fresh)).toEqual(deviceIds(100_000, 100));
  expect(await copy.audit()).toMatchObject({ assigned: ids.length + 100, erased: 1 });
  expect((await copy.request("POST", "/restore", { from: space.name })).status).toBe(409);
  for (const each of [space, copy]) await each.ok("DELETE", "");
});

test("IDs that arrive or are erased between the backups of the Ranges and the Shards are so once restored", async () => {
  const space = await makeSpace(service, TWO_SHARDS);
  const erased = "00000000-0000-4000-8000-00000000e7a5";
  await space.resolve([A, erased]);
  await service.setFaults([{ call: "SHARD.backup", when: "delay", delayMs: 1000 }]);
  const { reply: backingUp } = await untilCalled(service, "SHARD.backup", () => space.ok("POST", "/backups"));
  await space.resolve([B, C]);
  await space.ok("DELETE", `/ids/${erased}`);
  await space.count();
  await backingUp;
  const copy = await restore("late", { from: space.key, backupOnly: true });
  const known = (await copy.lookup([A, B, C])).filter((offset) => offset !== null);
  expect([await copy.count(), (await copy.audit()).assigned]).toEqual([known.length, known.length]);
});

test("sets, activity and opt-outs are restored with the IDs, in an offset space too", async () => {
  for (const [idFormat, ids] of Object.entries({ device: [A, B, C], offset: [5, 2 ** 26, 7] })) {
    const space = await makeSpace(service, { ...TWO_SHARDS, idFormat });
    await space.ok("POST", "/activity", { ids: ids.slice(0, 2), time: new Date().toISOString() });
    await space.ok("POST", "/sets/buyers/add", { ids: ids.slice(1, 2) });
    await space.ok("POST", "/opt-outs/add", { ids: ids.slice(2) });
    await space.ok("POST", "/backups");
    const copy = await restore(`whole-${idFormat}`, { from: space.name });
    expect(await copy.export()).toBe(await space.export());
    expect((await copy.ok("POST", "/members", { audience: { set: "buyers" } })).ids).toEqual([String(ids[1])]);
    const [offset] = (await copy.resolve(ids.slice(2))).offsets;
    expect((await service.callObject("RANGE", `${copy.key}/0`, "areMarked", "optedOut", [offset]))[0]).toBe(1);
  }
});

test("the cron trigger uploads only what changed, and a damaged backup makes no space", async () => {
  const space = await makeSpace(service, TWO_SHARDS);
  await space.resolve(deviceIds(0, 100));
  // The cron trigger passes over a space that nothing has used since its last run.
  const useAndRunCron = () => space.lookup([A]).then(() => service.cron());
  // The first backup makes the Range. The first run then sweeps it, which leaves the second something to upload.
  await space.ok("POST", "/backups");
  await useAndRunCron();
  await useAndRunCron();
  const backups = async () => (await space.ok("GET", "/backups")).backups.length;
  const kept = await backups();
  const first = await keysInR2(space.key);
  await useAndRunCron();
  expect(await keysInR2(space.key)).toEqual(first);
  await space.erase(A);
  await service.cron();
  const shardsUploaded = (await keysInR2(space.key)).filter(
    (key) => /^shards.*packs/.test(key) && !first.includes(key),
  );
  expect([shardsUploaded.length, await backups()]).toEqual([1, kept + 1]);

  await (await service.runtime.miniflare.getR2Bucket("BUCKET")).put(shardsUploaded[0], "damaged");
  expect((await service.request("POST", "/v1/spaces/broken/restore", { from: space.name })).status).toBe(422);
  expect((await service.request("GET", "/v1/spaces/broken")).status).toBe(404);
});

test("deleting a space clears its objects and backups, by the next cron run if it is interrupted", async () => {
  const space = await makeSpace(service, TWO_SHARDS);
  await space.resolve(deviceIds(0, 100));
  await space.ok("POST", "/backups");
  await service.setFaults([{ call: "SHARD.destroy", when: "before", times: 1, retryable: false }]);
  expect((await space.request("DELETE", "")).status).toBe(503);
  expect((await space.request("GET", "")).status).toBe(404);
  await service.setClock(Date.now() + 120_000);
  await service.cron();
  expect(await keysInR2(space.key)).toEqual([]);
  for (const [binding, name] of [
    ["SHARD", "/0"],
    ["SHARD", "/1"],
    ["RANGE", "/0"],
    ["SPACE", ""],
  ]) {
    const tables = "SELECT name FROM sqlite_master WHERE name IN ('names', 'blobs')";
    expect(await service.sql(binding, space.key + name, tables)).toEqual([]);
  }
  await space.ok("PUT", "");
  expect(await space.lookup([A])).toEqual([null]);
});

test("an isolate that still knows a deleted space cannot write to it, and the refusal leaves nothing behind", async () => {
  await service.setClock(Date.now(), { frozen: true });
  const space = await makeSpace(service, TWO_SHARDS);
  await space.ok("POST", "/sets/buyers/add", { ids: [A] });
  const { json } = await service.callObject("REGISTRY", "registry", "read", "spaces", -1);
  const entry = new Map(JSON.parse(json)).get(space.name);
  await space.ok("DELETE", "");
  // With its entry put back, this isolate knows the space as one with an old cache does.
  await service.callObject("REGISTRY", "registry", "write", "spaces", [[space.name, JSON.stringify(entry)]], 999, true);
  const writes = {
    "POST opt-outs/add": { ids: [A] },
    "POST ids/resolve": { ids: [B] },
    "POST sets/buyers/add": { offsets: [0] },
    "PUT policy": { restSeconds: 60 },
  };
  for (const [route, body] of Object.entries(writes)) {
    const [method, path] = route.split(" ");
    await service.runAlarms();
    const reply = await space.request(method, `/${path}`, body);
    expect(reply.body, route).toMatchObject({ status: 503, detail: expect.stringContaining("deleted") });
  }
  await service.runAlarms(Date.now() + REGISTRY_CACHE_MS);
  for (const [binding, name] of Object.entries({ SHARD: "/0", RANGE: "/0", SPACE: "", DISPATCHER: "" })) {
    expect(await service.sql(binding, space.key + name, "SELECT name FROM sqlite_master")).toEqual([]);
  }
});

test("a backup has the catalogue as it stood, though a refused write and a deletion come while it uploads", async () => {
  const space = await makeSpace(service, TWO_SHARDS);
  await space.ok("POST", "/backups");
  await space.ok("POST", "/sets/buyers/add", { ids: [A] });
  // The last manifest is read after the freeze and before the parts.
  await service.setFaults([
    { call: `BUCKET.get spaces/${space.key}/catalogue/`, when: "delay", delayMs: 1000, times: 1 },
  ]);
  const { reply: backingUp } = await untilCalled(service, "SPACE.backup", () => space.ok("POST", "/backups"));
  expect((await space.request("POST", "/sets/absent/remove", { ids: [A] })).status).toBe(404);
  await space.ok("DELETE", "/sets/buyers");
  await backingUp;
  const copy = await restore("frozen", { from: space.name });
  expect((await copy.ok("POST", "/members", { audience: { set: "buyers" } })).ids).toEqual([A]);
});
