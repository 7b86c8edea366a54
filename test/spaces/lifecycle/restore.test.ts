// Who may be messaged after a restore, and after a move by export and import.
import { describe, expect, test } from "vitest";
import { Client } from "../../../src/client/index.ts";
import { DAY_MS, HOUR_MS } from "../../../src/platform/units.ts";
import { seededRandom } from "../../harness/random.ts";
import { ADMIN_TOKEN } from "../../harness/service.ts";
import { NOON, perSend, upTo, useService } from "../campaigns/fixture.ts";
import { spaceClient } from "../space-client.ts";

const world = useService();
const ALL = { all: true };
let made = 0;

function spaceAt(name: string) {
  const client = spaceClient(world.service, { name });
  const { ok } = client;
  const space = {
    ...client,
    post: (route: string, ids: unknown[]) => ok("POST", route, { ids }),
    offsetsOf: async (ids: unknown[]) => (await client.resolve(ids)).offsets,
    /** Reserves and claims whoever is eligible among `ids`, or among everyone. */
    async send(ids?: unknown[], request = {}) {
      const key = `send-${++made}`;
      if (ids) await space.post(`/sets/${key}/add`, ids);
      await ok("PUT", `/reservations/${key}`, { audience: ids ? { set: key } : ALL, limit: 100_000, ...request });
      return { key, ids: (await ok("POST", `/reservations/${key}/claim`, { limit: 100_000 })).ids.sort() };
    },
    eligibility: async () => {
      const { eligible, skipped } = await ok("PUT", "/reservations/dry?dryRun=true", { audience: ALL, limit: 1 });
      return { eligible, ...skipped };
    },
    async audit() {
      const audit = await client.audit();
      expect(await client.count()).toBe(audit.assigned);
      return audit;
    },
  };
  return space;
}

async function makeSpace(settings = {}, policy = {}) {
  const space = spaceAt(`space-${++made}`);
  await space.ok("PUT", "", { idFormat: "text", capacity: 100_000_000, ...settings });
  await space.ok("PUT", "/policy", { restSeconds: 3600, ...policy });
  return space;
}

async function startSpace(ids: unknown[], settings = {}, policy = {}) {
  await world.at(NOON);
  const space = await makeSpace(settings, policy);
  await space.resolve(ids);
  return space;
}

async function restore(old, options = {}) {
  const space = spaceAt(`restored-${++made}`);
  return { ...space, reply: await space.ok("POST", "/restore", { from: old.name, ...options }) };
}

async function grow(old, settings = {}) {
  const space = await makeSpace({ capacity: 150_000_000, ...settings }, await old.ok("GET", "/policy"));
  const table = await old.ok("GET", "/ids/export");
  expect(await space.ok("POST", "/ids/import", table)).toMatchObject({ unchanged: 0, rejected: 0, errors: [] });
  return { ...space, table };
}

describe("a restored space", () => {
  test("hands out nobody who has opted out, been erased or begun a rest since the backup", async () => {
    const old = await startSpace(["ann", "bob", "cy", "di"]);
    await old.ok("POST", "/backups");
    await old.send(["ann", "bob", "cy"], { restSeconds: 86_400 });
    await old.post("/opt-outs/add", ["ann"]);
    await old.erase("bob");

    const copy = await restore(old);
    expect(copy.reply).toMatchObject({ held: false, unknown: [], backup: { time: new Date(NOON).toISOString() } });
    expect((await copy.send()).ids).toEqual(["di"]);
    expect([await copy.lookup(["bob"]), await copy.audit()]).toMatchObject([[null], { assigned: 3, erased: 1 }]);
    await world.at(NOON + DAY_MS - 1);
    expect((await copy.send(["cy"])).ids).toEqual([]);
    await world.at(NOON + DAY_MS);
    expect((await copy.send()).ids).toEqual(["cy", "di"]);
  });

  test("keeps the rests of a reservation that nobody has claimed yet, since the old space may still hand it out", async () => {
    const old = await startSpace([]);
    await old.post("/activity", ["ann", "bob", "cy"]);
    await old.ok("POST", "/backups");
    await old.ok("PUT", "/reservations/all", { audience: ALL, limit: 9, restSeconds: 86_400 });
    await old.post("/opt-outs/add", ["ann"]);
    await old.erase("bob");

    const copy = await restore(old);
    expect(await copy.eligibility()).toMatchObject({ eligible: 0, optedOut: 1, resting: 1 });
    expect((await copy.send()).ids).toEqual([]);
    await world.at(NOON + DAY_MS);
    expect((await copy.send()).ids).toEqual(["cy"]);
  });

  test("knows the devices that came after the backup, and opt-outs that have no device", async () => {
    // Enough that the shards hold offsets in advance, which the later devices then get.
    const old = await startSpace(upTo(400).map((n) => `early-${n}`));
    await old.resolve(["returns", "erased-out", "opts-in"]);
    await old.post("/opt-outs/add", ["opts-in"]);
    await old.ok("POST", "/backups");
    await old.post("/opt-outs/add", ["erased-out", "late-out", "never-seen"]);
    await old.post("/opt-outs/remove", ["opts-in"]);
    for (const id of ["returns", "erased-out"]) await old.erase(id);
    const barred = ["returns", "late-rests", "late-invalid"];
    const offsets = await old.offsetsOf([...barred, "late-erased", "late-out", "late-free"]);
    await old.ok("POST", `/reservations/${(await old.send(barred)).key}/settle`, { invalid: ["late-invalid"] });
    await old.erase("late-erased");

    const copy = await restore(old);
    expect(await copy.lookup([...barred, "late-free"])).toEqual([...offsets.slice(0, 3), null]);
    expect(await copy.audit()).toMatchObject({ assigned: 404, erased: 3 });
    expect((await copy.ok("POST", "/ids/import", `id,offset\nother,${offsets[3]}`)).rejected).toBe(1);
    const everyone = [...barred, "erased-out", "late-out", "never-seen", "late-free", "opts-in"];
    expect((await copy.send(everyone)).ids).toEqual(["late-free", "opts-in"]);
    await world.at(NOON + HOUR_MS);
    expect((await copy.send(barred)).ids).toEqual(["late-rests", "returns"]);
  });

  test("keeps to the caps and the budget that the old space has now", async () => {
    const old = await startSpace(upTo(10), { idFormat: "offset" });
    await old.ok("PUT", "/campaigns/c", perSend(9000, { audience: ALL }));
    await old.ok("POST", "/backups");
    await old.ok("PUT", "/policy", { restSeconds: 60, caps: [{ sends: 2, windowSeconds: 86_400 }] });
    for (const [hour, ids] of [upTo(4), upTo(3)].entries()) {
      await old.send(ids, { campaign: "c" });
      await world.at(NOON + (hour + 1) * HOUR_MS);
    }
    await old.ok("PUT", "/campaigns/c", perSend(50_000, { audience: ALL }));

    const copy = await restore(old);
    expect(await copy.eligibility()).toMatchObject({ eligible: 7, capped: 3 });
    expect(await copy.ok("GET", "/kpis")).toMatchObject({
      spend: { budget: 9000, spent: 7000 },
      reach: { reached: 4 },
    });
    expect((await copy.ok("GET", "/campaigns/c")).paused).toBe(true);
    await copy.ok("PATCH", "/campaigns/c", { paused: false });
    expect((await copy.send(undefined, { campaign: "c" })).ids).toHaveLength(2);
  });

  test("has no webhook secrets and no reservations", async () => {
    const old = await startSpace(["ann"]);
    const webhook = "https://sender.example/never-called";
    const { secret } = await old.ok("PUT", "/campaigns/c", perSend(9000, { audience: ALL, paused: true, webhook }));
    const { key } = await old.send();
    await old.ok("POST", "/backups");
    const copy = await restore(old);
    const stored = "SELECT cast(bytes AS TEXT) FROM blobs UNION SELECT secret FROM secrets";
    expect(JSON.stringify(await world.service.sql("DISPATCHER", copy.reply.key, stored))).not.toContain(secret);
    expect((await copy.request("POST", `/reservations/${key}/claim`, {})).status).toBe(404);
  });

  const LOSSES = {
    "is left unread by backupOnly": async () => ({ backupOnly: true }),
    "was deleted, and its backups were not": async (old, key) => {
      await world.service.setFaults([{ call: "DISPATCHER.destroy", when: "before", retryable: false }]);
      await old.request("DELETE", "");
      await world.service.setFaults([]);
      return { from: key };
    },
    "has lost a shard": (_, key) => world.service.callObject("SHARD", `${key}/0`, "wipe"),
    "has lost a Range": (_, key) => world.service.callObject("RANGE", `${key}/0`, "wipe"),
  };
  test.each(Object.keys(LOSSES))("is on hold until the hold is lifted, if the old space %s", async (loss) => {
    const old = await startSpace(["ann", "bob", "cy"], { capacity: 1000 });
    await old.post("/opt-outs/add", ["ann"]);
    await old.post("/suppressions/add", ["bob"]);
    await old.ok("POST", "/backups");
    const copy = await restore(old, await LOSSES[loss](old, await world.keyOf(old.name)));
    expect(copy.reply).toMatchObject({
      held: true,
      unknown: ["optOuts", "erasures", "suppressions", "rests", "spend"],
    });
    expect(copy.reply.warning).toMatch(/opted out.* ended at 2027-01-04T12:00.*restore-hold.*until 2027-01-04T13:00/);

    await world.at(NOON + 100 * DAY_MS);
    const refused = await copy.request("PUT", "/reservations/r", { audience: ALL, limit: 9 });
    expect(refused.body).toMatchObject({ status: 409, reason: "restore" });
    await copy.ok("POST", "/backups");
    expect((await restore(copy)).reply.held).toBe(true);
    await copy.ok("DELETE", "/restore-hold");
    expect((await copy.send()).ids).toEqual(["cy"]);
  });

  test("keeps no property of a device that was erased since, where the offset is the ID", async () => {
    const old = await startSpace([], { idFormat: "offset" });
    await old.ok("POST", "/activity", { ids: [7], properties: { plan: "pro" } });
    await old.ok("POST", "/backups");
    await old.erase(7);
    const copy = await restore(old);
    expect(await copy.ok("POST", "/count", { by: "plan" })).toEqual({ count: 0, groups: [] });
    const left = "SELECT key FROM blobs WHERE key LIKE 'bitmaps/%/property/%'";
    expect(await world.service.sql("RANGE", `${copy.reply.key}/0`, left)).toEqual([]);
  });

  test("has finished an erasure that its backup caught halfway", async () => {
    const old = await startSpace([]);
    await old.ok("POST", "/ids/import", "id,offset\nann,7");
    await world.service.setFaults([{ call: "SHARD.erase ", when: "before", times: 1, retryable: false }]);
    expect((await old.request("DELETE", "/ids/ann")).status).toBe(503);
    await old.ok("POST", "/backups");
    await old.erase("ann");
    await old.send(["ann"]);
    const copy = await restore(old);
    expect([await copy.lookup(["ann"]), (await copy.send()).ids]).toEqual([await old.lookup(["ann"]), []]);
  });
});

describe("a space that is grown by export and import", () => {
  test.each(["text", "offset"])("is on hold if the old one was, with %s IDs", async (idFormat) => {
    const old = await startSpace(["7"], { idFormat });
    await old.ok("POST", "/backups");
    const held = await restore(old, { backupOnly: true });
    const larger = await grow(held, { idFormat });
    const refused = await larger.request("PUT", "/reservations/r", { audience: ALL, limit: 9 });
    expect(refused.body).toMatchObject({ status: 409, reason: "restore" });
    expect(await larger.ok("POST", "/ids/import", larger.table)).toMatchObject({ imported: 0, rejected: 0 });
    await larger.ok("DELETE", "/restore-hold");
    await larger.ok("POST", "/ids/import?dryRun=true", larger.table);
    expect(await larger.ok("GET", "/ids/export")).not.toContain("restore_hold");
    expect((await larger.send()).ids).toEqual(["7"]);
  });

  test("rests people from their claim, and not from their reservation", async () => {
    const old = await startSpace(["ann"]);
    await old.ok("PUT", "/reservations/r", { audience: ALL, limit: 9 });
    await world.at(NOON + HOUR_MS / 2);
    await old.ok("POST", "/reservations/r/claim", {});
    const larger = await grow(old);
    await world.at(NOON + 1.5 * HOUR_MS - 1);
    expect(await larger.eligibility()).toMatchObject({ resting: 1 });
  });

  test("keeps its opt-outs, suppressions, erased offsets, floor and rests", async () => {
    const old = await startSpace([]);
    await old.ok("PATCH", "", { offsetFloor: 50 });
    for (const id of ["ann", "bob", "cy", "di", "ed", "last"]) await old.resolve([id]);
    await old.post("/opt-outs/add", ["ann", "bob"]);
    await old.post("/suppressions/add", ["bob", "cy"]);
    await old.send(["di"]);
    await old.erase("last");
    await old.post("/opt-outs/add", ["unseen"]);

    const larger = await grow(old);
    expect(await larger.ok("GET", "/opt-outs")).toEqual({
      ids: ["ann", "bob"],
      offsets: [50, 51],
      hashed: 1,
      cursor: null,
    });
    expect(await larger.ok("GET", "/suppressions")).toEqual({ ids: ["bob", "cy"], offsets: [51, 52], cursor: null });
    expect(await larger.audit()).toMatchObject({ assigned: 5, erased: 1, highWater: 56 });
    expect((await larger.ok("GET", "/ids/export")).match(/^.*erased$/gm)).toEqual([",55,,erased"]);
    expect((await larger.ok("GET", "")).offsetFloor).toBe(50);
    expect((await larger.send()).ids).toEqual(["ed"]);
    expect(await larger.offsetsOf(["new"])).toEqual([56]);
    expect((await larger.ok("POST", "/ids/import", "id,offset\nother,55")).errors[0].reason).toContain("erased");
    for (const space of [larger, old]) {
      expect(await space.ok("POST", "/ids/import", larger.table)).toMatchObject({ imported: 0, rejected: 0 });
    }
    await world.at(NOON + HOUR_MS);
    expect((await larger.send()).ids).toEqual(["di", "ed", "new"]);
  });

  test.each(["text", "device"])(
    "gives no new %s ID an erased highest offset, though it has no floor",
    async (idFormat) => {
      const [ann, bob, cy, newcomer] = ["1a", "2b", "3c", "4d"].map((pair) => pair.repeat(16));
      const old = await startSpace([], { idFormat });
      await old.ok("POST", "/ids/import", `id,offset\n${ann},0\n${bob},1\n${cy},2`);
      await old.post("/opt-outs/add", [ann, bob]);
      await old.erase(cy);
      const larger = await grow(old, { idFormat });
      expect((await larger.ok("GET", "/opt-outs")).ids).toEqual([ann, bob]);
      expect(await larger.offsetsOf([newcomer])).toEqual([3]);
      expect((await larger.send()).ids).toEqual([newcomer]);
    },
  );

  test("keeps opt-outs that have no ID, through a deletion, a second move and a restore", async () => {
    const hashed = ["erased", "half-erased", "unseen", "imported-later", "came-first", "opts-in"];
    const old = await startSpace(["erased", "half-erased"]);
    await old.post("/opt-outs/add", hashed);
    await old.erase("erased");
    await world.service.setFaults([{ call: "SHARD.erase ", when: "before", times: 1, retryable: false }]);
    await old.request("DELETE", "/ids/half-erased");
    const table = await old.ok("GET", "/ids/export");
    expect(table).not.toMatch(/^[^,\n]+,\d/m);
    await old.ok("DELETE", "");

    const second = await makeSpace({ capacity: 250_000_000 });
    await second.ok("PATCH", "", { offsetFloor: 10 });
    await second.resolve(["came-first"]);
    expect(await second.ok("POST", "/ids/import?dryRun=true", table)).toMatchObject({ imported: 8, rejected: 0 });
    expect(await second.ok("GET", "/opt-outs")).toMatchObject({ ids: [], hashed: 0 });
    await second.ok("POST", "/backups");
    expect(await second.ok("POST", "/ids/import", table)).toMatchObject({ imported: 8, rejected: 0 });
    await second.post("/opt-outs/remove", ["opts-in"]);

    for (const space of [await grow(second), await restore(second), second]) {
      await space.ok("POST", "/ids/import", "id,offset\nimported-later,5");
      expect((await space.send([...hashed, "other"])).ids).toEqual(["opts-in", "other"]);
      await space.audit();
    }
  });

  test("has the fourth column only if there is something to carry, and can be uploaded as a set", async () => {
    const old = await startSpace([]);
    await old.ok("POST", "/ids/import", "id,offset\nann,0\nbob,1");
    const plain = "id,offset,first_seen\nann,0,\nbob,1,\n";
    expect(await old.ok("GET", "/ids/export")).toBe(plain);
    await old.post("/opt-outs/add", ["unseen"]);
    expect(await old.ok("GET", "/ids/export?full=false")).toBe(plain);
    await old.erase("bob");
    const table = await old.ok("GET", "/ids/export");
    expect(table).toMatch(/^id,offset,first_seen,edgetally_state\n,,,opt_out_hash:\S+\nann,0,,\n,1,,erased\n$/);
    await old.ok("PUT", "/sets/exported", table);
    expect(await old.ok("GET", "/sets/exported")).toBe("ann\n");
  });

  test("can be imported into its own restored copy, which has the same secret", async () => {
    const old = await startSpace(["ann"]);
    await old.ok("POST", "/backups");
    const copy = await restore(old);
    const [offset] = await copy.offsetsOf(["bob"]);
    await old.post("/opt-outs/add", ["bob"]);
    await copy.ok("POST", "/ids/import", await old.ok("GET", "/ids/export"));
    expect([await copy.lookup(["bob"]), (await copy.send()).ids]).toEqual([[offset], ["ann"]]);
  });

  test.each([0.5, 1.25])(
    "rests people from a later claim, if it is brought up to date after %s hours",
    async (hours) => {
      const old = await startSpace(["ann"], {}, { caps: [{ sends: 1, windowSeconds: 4000 }] });
      await old.ok("PUT", "/reservations/r", { audience: ALL, limit: 9 });
      const larger = await grow(old);
      await world.at(NOON + HOUR_MS / 2);
      await old.ok("POST", "/reservations/r/claim", {});
      await world.at(NOON + hours * HOUR_MS);
      await larger.eligibility();
      await larger.ok("POST", "/ids/import", await old.ok("GET", "/ids/export"));
      for (const later of [1.49, 1.55, 1.7]) {
        await world.at(NOON + later * HOUR_MS);
        expect(await larger.eligibility()).toEqual(await old.eligibility());
      }
      expect((await larger.send()).ids).toEqual(["ann"]);
    },
  );

  test("lets the longer of two rests stand", async () => {
    const [first, second] = [
      await startSpace([1, 2], { idFormat: "offset" }),
      await startSpace([1, 2], { idFormat: "offset" }),
    ];
    await first.send([1, 2], { restSeconds: 7200 });
    const { key } = await second.send([1, 2]);
    await second.ok("POST", "/ids/import", await first.ok("GET", "/ids/export"));
    await second.ok("POST", `/reservations/${key}/settle`, { failed: [1] });
    for (const [hours, eligible] of [0, 0, 2].entries()) {
      await world.at(NOON + hours * HOUR_MS);
      expect((await second.eligibility()).eligible).toBe(eligible);
    }
  });

  test("rejects a state that it cannot honour, with its row", async () => {
    const old = await startSpace([]);
    await old.post("/opt-outs/add", ["unseen"]);
    const [header, hash] = (await old.ok("GET", "/ids/export")).split("\n");
    const rows = {
      "ann,1,,Opted_Out": undefined,
      "bob,2,,opt-out": "is not known",
      "cy,3,,erased": "without an ID",
      ",4,,suppressed": "needs an ID",
      ",1,,erased": "belongs to another ID",
      [`,,,send:${"a".repeat(16)}.0:1:2:AAAA`]: "damaged",
      [hash.replace(/:[\w-]{43}:/, `:${"a".repeat(43)}:`)]: "another deployment",
    };
    const space = await makeSpace();
    await space.ok("POST", "/ids/import", "id,offset\nann,1");
    const { errors } = await space.ok("POST", "/ids/import", [header, ...Object.keys(rows)].join("\n"));
    expect(errors.map(({ reason }) => reason)).toEqual(
      Object.values(rows)
        .filter(Boolean)
        .map((text) => expect.stringContaining(text)),
    );
    expect([await space.lookup(["ann", "bob", "cy"]), (await space.send()).ids]).toEqual([[1, null, null], []]);
    const devices = await makeSpace({ idFormat: "device" });
    expect((await devices.ok("POST", "/ids/import", `${header}\n${hash}`)).errors[0].reason).toContain("idFormat");
  });

  test("moves through the client in many pages, though the download breaks off", async () => {
    const ids = upTo(30_000).map((n) => `user-${n}`);
    const old = await startSpace([]);
    await old.ok("POST", "/ids/import", `id,offset\n${ids.map((id, n) => `${id},${n * 3001}`).join("\n")}`);
    await old.post("/opt-outs/add", [...ids.slice(0, 2500), ...upTo(21_000).map((n) => `unseen-${n}`)]);
    await old.ok("PUT", "/reservations/r", { audience: ALL, limit: 20_000 });
    const larger = await makeSpace({ capacity: 150_000_000 });
    const client = new Client({ url: world.service.url, token: ADMIN_TOKEN });
    // The download breaks off among the sends, and again among the devices.
    const breaks = ["RANGE.pastSends .*/1", "RANGE.firstSeenDays .*/1"];
    await world.service.setFaults(breaks.map((call) => ({ call, when: "before", times: 1, retryable: false })));
    let table = "";
    for await (const rows of client.space(old.name).exportIds()) table += rows;
    expect(table.match(/^user-/gm)).toHaveLength(ids.length);
    expect(await client.space(larger.name).importIds(table)).toMatchObject({ rejected: 0 });
    expect(await larger.eligibility()).toMatchObject({ eligible: 7500, optedOut: 2500, resting: 20_000 });
    const listed = { ids: [], hashed: 0 };
    for await (const page of client.space(larger.name).optOuts(1000)) {
      listed.ids.push(...page.ids);
      listed.hashed += page.hashed;
    }
    expect(listed).toEqual({ ids: ids.slice(0, 2500), hashed: 21_000 });
  });
});

test("a backup that is not kept is refused by its ID", async () => {
  const space = spaceAt("one-backup");
  await space.ok("PUT", "", { capacity: 1000 });
  await space.ok("POST", "/backups");
  const { status, body } = await spaceAt("never").request("POST", "/restore", { from: "one-backup", backup: "abc" });
  expect([status, body.detail]).toEqual([404, expect.stringContaining("no backup abc of one-backup")]);
});

test("a suppression needs a device, and can be lifted", async () => {
  const space = await startSpace(["ann", "bob"]);
  const reply = await space.post("/suppressions/add", ["ann", "nobody", "", "bob"]);
  expect(reply).toMatchObject({ accepted: 2, errors: [{ index: 1 }, { index: 2, reason: "empty" }] });
  await space.post("/suppressions/remove", ["bob"]);
  expect([(await space.ok("GET", "/suppressions")).ids, (await space.send()).ids]).toEqual([["ann"], ["bob"]]);
  expect((await space.request("GET", "/opt-outs?cursor=x")).status).toBe(400);
});

test.each(["text", "offset"])(
  "%s IDs are eligible after a restore or a move as a plain model says",
  async (idFormat) => {
    const random = seededRandom(idFormat.length);
    const ids = upTo(40).map((n) => (idFormat === "text" ? `id-${n}` : String(n * 2_400_000)));
    const old = await startSpace([], { idFormat }, { caps: [{ sends: 2, windowSeconds: 6 * 3600 }] });
    const [optedOut, suppressed, gone] = [new Set(), new Set(), new Set()];
    const sends = new Map(ids.map((id) => [id, []]));
    let nowMs = NOON;
    const isEligible = (id: string) =>
      ![optedOut, suppressed, gone].some((barred) => barred.has(id)) &&
      sends.get(id).every((timeMs) => timeMs <= nowMs - HOUR_MS) &&
      sends.get(id).filter((timeMs) => timeMs > nowMs - 6 * HOUR_MS).length < 2;
    const toggle = (route: string, members: Set<unknown>) => async (some: string[]) => {
      const verb = random() < 0.6 ? "add" : "remove";
      if (members === suppressed) await old.resolve(some);
      await old.post(`/${route}/${verb}`, some);
      for (const id of some) members[verb === "add" ? "add" : "delete"](id);
    };
    const send = async (some: string[]) => {
      for (const id of (await old.send([...some, ...ids.filter(() => random() < 0.1)])).ids) sends.get(id).push(nowMs);
    };
    const erase = async ([id]: string[]) => {
      await old.resolve([id]);
      await old.erase(id);
      suppressed.delete(id);
      sends.set(id, []);
      if (idFormat === "offset") gone.add(id);
    };
    const actions = [toggle("opt-outs", optedOut), toggle("suppressions", suppressed), send, erase];
    for (let step = 0; step < 30; step++) {
      if (step === 9) await old.ok("POST", "/backups");
      nowMs += Math.floor(random() * 0.3 * HOUR_MS);
      await world.at(nowMs);
      await actions[Math.floor(random() * actions.length)](upTo(3).map(() => ids[Math.floor(random() * ids.length)]));
    }

    // Calls lose their replies, and the first tries fail outright at some step.
    const copy = spaceAt(`modelled-${idFormat}`);
    for (const call of ["RANGE.addPastSends", "DISPATCHER.reopen"]) {
      await world.service.setFaults([{ call, when: "after", retryable: false }]);
      expect((await copy.request("POST", "/restore", { from: old.name })).status).toBe(503);
      expect((await copy.request("GET", "")).status).toBe(404);
    }
    const repeated = "erase eraseClaims retire claim bind copyOptOuts addPastSends replaceBitmap catchUp reopen".split(
      " ",
    );
    await world.service.setFaults(repeated.map((call) => ({ call: `\\.${call} `, when: "after", times: 1 })));
    await copy.ok("POST", "/restore", { from: old.name });
    await world.service.setFaults([]);

    const expected = ids.filter(isEligible).sort();
    expect(expected.length).toBeGreaterThan(5);
    expect(expected.length).toBeLessThan(35);
    for (const space of [copy, await grow(old, { idFormat })]) {
      expect((await space.send(ids)).ids).toEqual(expected);
      expect((await space.audit()).erased).toBe((await old.audit()).erased);
    }
  },
);
