// `backup` and `restore` as they are installed, between two deployments. The tests build on each other.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { decodePage, encodePage, pageLength } from "../../../src/platform/backup-file/page.ts";
import { DAY_MS, HOUR_MS } from "../../../src/platform/units.ts";
import { CLI, run, scratch } from "../../harness/commands.ts";
import { serviceForFile } from "../../harness/hooks.ts";
import { mmdb } from "../../harness/mmdb.ts";
import type { Service } from "../../harness/service.ts";
import { ALL, domainReplies, fillSpace, logOf, NOON, SINK, spaceOn, spaceReplies, WEBHOOK_SECRET } from "./content.ts";

const [old, fresh] = [serviceForFile(), serviceForFile()];
const home = scratch("unused");
const SPACES = { shop: "text", app: "device", ints: "offset" } as const;
const LARGER = "300000000";
let token: string;

const wordsFor = (service: Service, line: string) => [...CLI, ...line.split(" "), "--url", service.url];
const cli = (service: Service, line: string) => run(process.execPath, wordsFor(service, line), home.options);
async function must(service: Service, line: string) {
  const { status, stdout, stderr } = await cli(service, `${line} --json`);
  expect(status, stdout + stderr + service.output.slice(-3)).toBe(0);
  return { ...JSON.parse(stdout), stderr };
}
const sendBatch = (service: Service) =>
  service.ok("POST", "/v1/logs", logOf(320, "/b"), { headers: { "idempotency-key": "b" } });
const callsOf = async (service: Service, call: string) => (await service.counts()).calls[call] ?? 0;
const bucketKeys = async (service: Service, prefix = "") =>
  (await (await service.runtime.miniflare.getR2Bucket("BUCKET")).list({ prefix })).objects.map(({ key }) => key);

/** Starts a command, and kills it and the service once a call to an object called `name` has lost its reply. */
async function killDuring(service: Service, line: string, call: string, name: string) {
  await service.setFaults([{ call: `${call} ${name}`, when: "after", retryable: false }]);
  const failures = async () => (await service.counts()).faults[`${call.split(".")[0]} after`] ?? 0;
  const before = await failures();
  const child = spawn(process.execPath, wordsFor(service, line), home.options);
  await expect.poll(failures, { timeout: 60_000 }).toBeGreaterThan(before);
  child.kill("SIGKILL");
  await once(child, "exit");
  await service.restart();
}

function pagesOf(file: Buffer): Buffer[] {
  const pieces = [file.subarray(0, file.indexOf("\n") + 1)];
  for (let at = pieces[0].length; at < file.length; at += pieces.at(-1).length) {
    pieces.push(file.subarray(at, at + pageLength(file.subarray(at))));
  }
  return pieces;
}

beforeAll(async () => {
  for (const service of [old, fresh]) await service.setClock(NOON, { frozen: true });
  for (const [name, idFormat] of Object.entries(SPACES)) await fillSpace(spaceOn(old, name, idFormat), 100_000_000);
  // An imported offset, in a second Range.
  await old.ok("POST", "/v1/spaces/shop/ids/import", "id,offset,first_seen\nimported,70000000,2026-01-01");
  await old.ok("PUT", "/v1/settings", { domainCap: 300 });
  await old.ok("PUT", "/v1/sources/edge", { space: "shop", sinks: [SINK], rules: { addresses: "hash" } });
  await old.ok("POST", "/v1/logs", logOf(320, "/a"));
  await old.callObject("PARTITION", "0", "split");
  await sendBatch(old);
  ({ token } = await old.ok("POST", "/v1/tokens", { name: "reader", scopes: ["read"], domains: ["site1.example"] }));
  await old.ok("PUT", "/v1/geo/country", mmdb({ "192.0.2.0/24": { country_code: "DE" } }, { padding: 4_500_000 }));
  await must(old, "backup all.backup");
});
afterAll(home.remove);

describe("a backup file of a deployment", () => {
  test("is private, whole under its name, and not overwritten by a slip", async () => {
    expect(statSync(home.path("all.backup")).mode & 0o777).toBe(0o600);
    expect(["partial", "partial.lock"].filter((end) => existsSync(home.path(`all.backup.${end}`)))).toEqual([]);
    expect((await bucketKeys(old)).filter((key) => key.includes("pinned"))).toEqual([]);
    expect(await cli(fresh, "backup all.backup")).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/exists.*--overwrite/),
    });
    expect((await cli(old, "backup typo --space shoop")).stderr).toContain('no space "shoop"');
    expect(existsSync(home.path("typo.partial"))).toBe(false);
  });

  test("is refused if it is damaged in any way, before the service is asked anything", async () => {
    const whole = readFileSync(home.path("all.backup"));
    const pages = pagesOf(whole);
    const flipped = (at: number) => Buffer.from(whole).fill(whole[at] ^ 1, at, at + 1);
    const cases: [Uint8Array, string][] = [
      [whole.subarray(0, whole.length - 1), "is cut off"],
      [Buffer.concat(pages.slice(0, -1)), "is cut off"],
      [Buffer.concat(pages.toSpliced(4, 1)), "is damaged"],
      [Buffer.concat([whole, pages[3]]), "is damaged"],
      [flipped(100), "is damaged at its start"],
      [flipped(whole.length - 3), "is damaged"],
      [gzipSync(whole), "Unpack it"],
      [Buffer.from(whole.toString("latin1").replaceAll("\n", "\r\n"), "latin1"), "line ends"],
      [Buffer.from("id,offset\nann,0\n"), "was not written by"],
      [Buffer.concat([Buffer.from("edgetally backup 2\n"), ...pages.slice(1)]), "newer edgetally"],
    ];
    const before = await fresh.counts();
    for (const [bytes, message] of cases) {
      writeFileSync(home.path("bad.backup"), bytes);
      const { status, stderr } = await cli(fresh, "restore bad.backup");
      expect([status, stderr]).toEqual([1, expect.stringContaining(message)]);
    }
    expect(await fresh.counts()).toEqual(before);

    const newer = encodePage({ ...decodePage(pages[1]).head, release: "10.0.0" });
    writeFileSync(home.path("bad.backup"), Buffer.concat(pages.with(1, newer)));
    expect((await cli(fresh, "restore bad.backup")).stderr).toContain("from edgetally 10.0.0");
  });

  test("gives the same replies in another deployment, through faults and kills", async () => {
    await must(fresh, "restore all.backup --dry-run");
    expect([await bucketKeys(fresh), (await fresh.ok("GET", "/v1/tokens")).tokens]).toEqual([[], []]);

    const line = "restore all.backup --no-hold";
    await killDuring(fresh, line, "SHARD.restorePage", "shop~.*/1");
    expect((await fresh.request("GET", "/v1/spaces/shop")).status).toBe(404);
    await killDuring(fresh, line, "PARTITION.replaceDomains", "128");
    await fresh.setFaults([
      { call: "SOURCE.configureForwarding", when: "after", times: 1, retryable: false },
      { call: ".", when: "after", chance: 0.2 },
    ]);
    expect((await must(fresh, line)).stderr).toContain("Going on");
    await fresh.setFaults([]);

    for (const [name, idFormat] of Object.entries(SPACES)) {
      const [was, is] = [old, fresh].map((service) => spaceOn(service, name, idFormat));
      expect(await spaceReplies(is)).toEqual(await spaceReplies(was));
      for (const route of ["", "/ids/audit"]) {
        const own = { key: undefined, storedBytes: undefined };
        expect({ ...(await is.ok("GET", route)), ...own }).toEqual({ ...(await was.ok("GET", route)), ...own });
      }
    }
    expect(await domainReplies(fresh)).toEqual(await domainReplies(old));
    for (const path of ["/v1/settings", "/v1/geo", "/v1/tokens", "/v1/sources/edge"]) {
      expect(await fresh.ok("GET", path)).toEqual(await old.ok("GET", path));
    }
    expect(await bucketKeys(fresh, "restores/")).toEqual([]);
  });

  test("brings its secrets, and its memory of which logs were counted", async () => {
    await fresh.ok("GET", "/v1/domains/site1.example/summary", undefined, { token });
    expect((await fresh.callObject("SOURCE", "edge", "backupPage", "")).forwarding.sinks).toMatchObject([SINK]);
    const { key } = await fresh.ok("GET", "/v1/spaces/shop");
    expect(await fresh.sql("DISPATCHER", key, "SELECT secret FROM secrets")).toEqual([{ secret: WEBHOOK_SECRET }]);
    const tryLine = async (service: Service) =>
      (await service.ok("POST", "/v1/logs?source=edge&dryRun=true", { host: "a", status: 200, ip: "192.0.2.7" }))
        .records;
    expect(await tryLine(fresh)).toEqual(await tryLine(old));
    expect(await tryLine(fresh)).toMatchObject([{ country: "DE" }]);
    expect(JSON.stringify(await tryLine(fresh))).toMatch(/"ip":"(?!192\.0\.2\.7)/);
    await fresh.setClock(NOON + 1000, { frozen: true });
    expect((await sendBatch(fresh)).duplicates).toBe(960);
    await fresh.setClock(NOON, { frozen: true });
  });

  test("overwrites nothing unless it is told to, and never a space", async () => {
    await fresh.ok("POST", "/v1/logs", logOf(5, "/later"));
    const before = await domainReplies(fresh);
    const { status, stderr } = await cli(fresh, "restore all.backup");
    expect(status).toBe(1);
    for (const words of ["space shop exists", "source edge exists", "--skip settings,geo,domains,sources,tokens"]) {
      expect(stderr).toContain(words);
    }
    expect((await cli(fresh, "restore all.backup --overwrite")).stderr).toContain("never overwritten");
    expect(await domainReplies(fresh)).toEqual(before);
    await must(fresh, "restore all.backup --overwrite --skip spaces");
    expect(await domainReplies(fresh)).toEqual(await domainReplies(old));
  });
});

describe("a space from a backup file", () => {
  test.each(Object.entries(SPACES))(
    "%s grows, through faults, and hands out only those whom it may",
    async (name, idFormat) => {
      const line = `restore all.backup --space ${name} --as ${name}2 --capacity ${LARGER}`;
      if (name === "shop") await killDuring(fresh, line, "SHARD.bind", "shop2~");
      await fresh.setFaults([{ call: ".", when: "after", chance: 0.03 }]);
      expect((await must(fresh, line)).items).toMatchObject([{ name: `${name}2`, capacity: 3e8, held: true }]);
      await fresh.setFaults([]);
      const [was, is] = [spaceOn(old, name, idFormat), spaceOn(fresh, `${name}2`, idFormat)];
      expect((await is.ok("GET", "")).shards).toBe({ text: 6, device: 3, offset: 0 }[idFormat]);
      await expect(is.send("held")).rejects.toThrow('"reason":"restore"');
      await is.ok("DELETE", "/restore-hold");
      expect(await spaceReplies(is)).toEqual(await spaceReplies(was));

      // An erased device and an unseen one come, and both had opted out.
      await is.post("/activity", 9);
      await is.post("/activity", 900, 902);
      const allowed = [...is.ids(21, 30), ...is.ids(50, 200), ...is.ids(901), ...(name === "shop" ? ["imported"] : [])];
      expect(await is.send("all")).toEqual(allowed.map(String).sort());
      const audit = await is.ok("GET", "/ids/audit");
      expect(audit.assigned + audit.leased + audit.erased + audit.gaps).toBe(audit.highWater);
      await is.erase(60);
      await is.post("/opt-outs/remove", 900);
      expect([(await is.post("/ids/lookup", 60)).offsets, await is.send("back")]).toEqual([
        [null],
        is.ids(900).map(String),
      ]);
    },
  );

  test.each(["", ` --capacity ${LARGER}`])("catches up with the old space in its own deployment%s", async (more) => {
    const was = spaceOn(old, `live${more.length}`);
    await fillSpace(was, 100_000_000);
    await was.post("/opt-outs/add", 901);
    await must(old, `backup ${was.name} --space ${was.name}`);
    await was.post("/opt-outs/add", 50, 60);
    await was.post("/opt-outs/add", 902);
    await was.post("/opt-outs/remove", 0, 3);
    await was.post("/opt-outs/remove", 901);
    await was.erase(60);
    await was.post("/sets/late/add", 198, 202);
    await was.send("late", { audience: { set: "late" } });

    const { items } = await must(old, `restore ${was.name} --space ${was.name}-copy${more}`);
    expect(items).toMatchObject([{ held: false, caughtUp: true }]);
    const is = spaceOn(old, `${was.name}-copy`);
    for (const space of [was, is]) await space.post("/activity", 900, 904);
    const people = await was.send("all");
    expect([await is.send("all"), people.length]).toEqual([people, 3 + 9 + 137 + 2]);
  });

  test("that was full takes more once it has grown, and cannot shrink", async () => {
    const [was, is] = [old, fresh].map((service) => spaceOn(service, "full"));
    await was.ok("PUT", "", { idFormat: "text", capacity: 5 });
    expect((await was.post("/ids/resolve", 0, 8)).created).toBe(5);
    await was.post("/ids/resolve", 0, 8);
    await must(old, "backup full --space full");
    expect((await cli(fresh, "restore full --capacity 4")).stderr).toContain("can only grow, from 5");
    await must(fresh, "restore full --capacity 8");
    expect((await is.post("/ids/resolve", 0, 8)).offsets).toEqual([0, 1, 2, 3, 4, 5, 6, 7]);
  });

  test("is read from one backup through a kill, while the space changes and its old backups are pruned", async () => {
    const [was, is] = [old, fresh].map((service) => spaceOn(service, "busy"));
    await was.ok("PUT", "", { idFormat: "text", capacity: 1_000_000 });
    // Enough for several pages from one Shard.
    const ids = Array.from({ length: 45_000 }, (_, n) => String(n).padStart(128, "x"));
    await was.ok("POST", "/sets/first/add", { ids });
    const table = await was.ok("GET", "/ids/export");
    await killDuring(old, "backup busy --space busy", "BUCKET.get", "shards/busy~.*/packs/.*-2");
    expect([existsSync(home.path("busy")), statSync(home.path("busy.partial")).mode & 0o777]).toEqual([false, 0o600]);
    expect(statSync(home.path("busy.partial")).size).toBeGreaterThan(4e6);
    for (let round = 0; round < 9; round++) {
      await was.post("/sets/later/add", round);
      await was.ok("POST", "/backups");
    }
    const reads = await callsOf(old, "SHARD.backup");
    expect((await must(old, "backup busy --space busy")).stderr).toContain("Going on");
    expect(await callsOf(old, "SHARD.backup")).toBe(reads);
    await must(fresh, `restore busy --capacity ${LARGER} --no-hold`);
    expect((await is.ok("GET", "/ids/export")) === table).toBe(true);
    expect((await is.ok("POST", "/count", { audience: ALL })).count).toBe(ids.length);
  });

  test("is restored anew if it was deleted after a restore that lost its last reply", async () => {
    await killDuring(fresh, "restore full --space twice", "DISPATCHER.isHeld", "twice~");
    await fresh.ok("DELETE", "/v1/spaces/twice");
    expect((await cli(fresh, "restore full --space twice")).stderr).toContain("was deleted before its restore ended");
    await must(fresh, "restore full --space twice");
    expect((await fresh.ok("GET", "/v1/spaces/twice/ids/audit")).assigned).toBe(5);
  });

  test("leaves nothing behind if its restore is given up", async () => {
    await killDuring(fresh, "restore all.backup --space shop --as never", "SHARD.restorePage", "never~");
    const left = () =>
      fresh.sql("REGISTRY", "registry", "SELECT name FROM entries WHERE section IN ('restores', 'space-leftovers')");
    const { name: key } = (await left()).find(({ name }) => name.startsWith("never~"));
    const blobs = () => fresh.sql("RANGE", `${key}/0`, "SELECT name FROM sqlite_master WHERE name = 'blobs'");
    expect(await blobs()).toHaveLength(1);
    await fresh.setClock(NOON + DAY_MS + 3 * HOUR_MS, { frozen: true });
    await fresh.cron();
    expect([await left(), await blobs()]).toEqual([[], []]);
  });
});
