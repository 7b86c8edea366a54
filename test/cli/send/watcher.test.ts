import * as fs from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { Selection } from "../../../src/cli/send/selection.ts";
import { Sender } from "../../../src/cli/send/sender.ts";
import { Watcher } from "../../../src/cli/send/watcher.ts";
import { Client } from "../../../src/client/index.ts";
import { scratch } from "../../harness/commands.ts";
import { useLogService } from "../../harness/log-service.ts";
import { eventually } from "../../harness/programs.ts";
import { seededRandom } from "../../harness/random.ts";
import { ADMIN_TOKEN } from "../../harness/service.ts";

const POLL_MS = 5;
const logs = useLogService();
const home = scratch();
vi.stubEnv("XDG_STATE_HOME", home.path(".state"));
afterAll(() => home.remove());

/** A directory of logs, and a watcher of some `patterns` in it. Each line has a size of its own, so none can stand for another. */
function directory(domain: string, patterns: string[], idleAfterMs = 60_000) {
  const path = (name: string) => home.path(domain, name);
  fs.mkdirSync(path(""));
  const right = { requests: 0, bytes: 0 };
  const losses = [];
  let made = 0;
  let stop: (() => Promise<void>) | undefined;
  const scene = {
    path,
    isDown: false,
    append(name: string, count = 1, { counts = true } = {}) {
      fs.mkdirSync(dirname(path(name)), { recursive: true });
      for (let line = 0; line < count; line++) {
        const bytes = (++made) ** 2;
        fs.appendFileSync(
          path(name),
          `192.0.2.7 - - [01/Mar/2026:10:00:00 +0000] "GET /${made} HTTP/1.1" 200 ${bytes}\n`,
        );
        if (counts) Object.assign(right, { requests: right.requests + 1, bytes: right.bytes + bytes });
      }
    },
    move(from: string, to: string, how: "rename" | "copy" = "rename") {
      if (!fs.existsSync(path(from))) return;
      (how === "rename" ? fs.renameSync : fs.copyFileSync)(path(from), path(to));
      if (how === "copy") fs.truncateSync(path(from));
    },
    gzip(name: string) {
      if (!fs.existsSync(path(name))) return;
      fs.writeFileSync(path(`${name}.gz`), gzipSync(fs.readFileSync(path(name))));
      fs.rmSync(path(name));
    },
    async start() {
      if (stop) return;
      const control = new AbortController();
      const { signal } = control;
      async function send(url, init) {
        while (scene.isDown) await sleep(2, undefined, { signal });
        return fetch(url, init);
      }
      const client = new Client({ url: logs.service.url, token: ADMIN_TOKEN, fetch: send });
      const sender = new Sender(client, { query: { domain }, destination: domain, parallel: 1, follow: true, signal });
      const options = { pollMs: POLL_MS, idleAfterMs, onLoss: (text) => losses.push(text) };
      const watcher = new Watcher(new Selection(patterns.map(path)), domain, options);
      await watcher.begin();
      const running = watcher.run(sender).catch((error) => signal.aborted || losses.push(error.stack));
      stop = async () => {
        control.abort();
        await running;
        await watcher.settled();
      };
    },
    async stop() {
      await stop?.();
      stop = undefined;
    },
    async agrees() {
      scene.isDown = false;
      await scene.start();
      await eventually("every line", async () => (await logs.get(domain)).requests >= right.requests, 15_000).catch(
        () => {},
      );
      await sleep(40 * POLL_MS);
      expect([await logs.get(domain), losses]).toMatchObject([right, []]);
    },
  };
  onTestFinished(scene.stop);
  return scene;
}

const SEEDS = Array.from({ length: Number(process.env.FOLLOW_SEEDS ?? 3) }, (_, index) => index + 1);

test.each(SEEDS)(
  "each line counts once while logs appear, rotate and fall idle, through outages and restarts: seed %i",
  async (seed) => {
    const random = seededRandom(seed);
    const oneOf = <Item>(...items: Item[]) => items[Math.floor(random() * items.length)];
    const scene = directory(`seed-${seed}.example`, [["", "*.log", "*.log*"][seed % 3]], oneOf(30, 60_000));
    await scene.start();
    function rotate(log: string) {
      for (let number = 30; number > 0; number--) {
        for (const end of ["", ".gz"]) scene.move(`${log}.${number}${end}`, `${log}.${number + 1}${end}`);
      }
      scene.move(log, `${log}.1`, oneOf("rename", "copy"));
    }
    const append = (log: string) => scene.append(log, oneOf(1, 2, 20));
    const actions = [
      ...[append, append, append, rotate, rotate],
      (log) => scene.gzip(`${log}.${oneOf(1, 2)}`),
      () => Object.assign(scene, { isDown: oneOf(true, false) }),
      () => oneOf(scene.stop, scene.start, scene.start)(),
    ];
    for (let step = 0; step < 70; step++) {
      await oneOf<(log: string) => unknown>(...actions)(oneOf("a.log", "b.log", `new${step >> 4}.log`));
      await sleep(oneOf(0, 1, 4) * POLL_MS);
    }
    await scene.agrees();
  },
);

test("a pattern leaves alone the rotated files that it does not match, unless they come later", async () => {
  const scene = directory("later.example", ["*/*.log"]);
  scene.append("a/access.log.1", 3, { counts: false });
  scene.append("a/access.log");
  await scene.agrees();
  await scene.stop();
  scene.append("b/access.log", 2);
  scene.move("b/access.log", "b/access.log.1");
  scene.gzip("b/access.log.1");
  scene.append("b/other.txt", 1, { counts: false });
  await scene.agrees();
});

test("a directory's files each count once, whatever their copies and links are called, and other files not at all", async () => {
  const scene = directory("copies.example", [""]);
  const before = (await logs.service.ok("GET", "/v1/sources/default/intake")).rejected;
  scene.append("old.log.3", 2);
  scene.gzip("old.log.3");
  scene.append("access.log", 2);
  scene.append(".hidden.log", 1, { counts: false });
  scene.append("below/access.log", 1, { counts: false });
  fs.symlinkSync("access.log", scene.path("current"));
  fs.writeFileSync(scene.path("error.log"), "2026/03/01 10:00:00 [error] 7#7: open() failed\n");
  fs.writeFileSync(scene.path("wtmp"), Buffer.from([7, 0, 0, 0, 200, 10, 0, 255]));
  await scene.agrees();
  fs.copyFileSync(scene.path("access.log"), scene.path("backup"));
  await scene.agrees();
  scene.append("access.log");
  await scene.agrees();
  for (const how of ["copy", "rename", "copy"] as const) {
    scene.append("access.log");
    scene.move("access.1.log", "access.2.log");
    scene.move("access.log", "access.1.log", how);
    scene.append("access.log");
    await scene.agrees();
  }
  expect((await logs.service.ok("GET", "/v1/sources/default/intake")).rejected).toBe(before);
});

test("files that are named by date are followed while they grow, get their last line sent, and are then closed", async () => {
  const scene = directory("dated.example", ["access*"], 150);
  for (const name of ["access-2026-03-01.log", "access.log.20260302"]) {
    scene.append(name, 2);
    await scene.agrees();
    scene.append(name, 1);
    fs.truncateSync(scene.path(name), fs.statSync(scene.path(name)).size - 1);
    await scene.agrees();
  }
  scene.gzip("access-2026-03-01.log");
  fs.appendFileSync(scene.path("access.log.20260302"), "\n");
  scene.append("access.log.20260302");
  await scene.agrees();
  if (process.platform !== "linux") return;
  const opened = () =>
    fs
      .readdirSync("/proc/self/fd")
      .filter(
        (fd) =>
          fs.existsSync(`/proc/self/fd/${fd}`) && fs.readlinkSync(`/proc/self/fd/${fd}`).includes("dated.example"),
      );
  await expect.poll(opened).toEqual([]);
});

test("a file named by date that was written and compressed while nothing watched is sent", async () => {
  const scene = directory("packed.example", ["*.log"]);
  scene.append("access-2026-02-28.log", 1, { counts: false });
  scene.gzip("access-2026-02-28.log");
  scene.append("access-2026-03-01.log");
  await scene.agrees();
  await scene.stop();
  for (const day of ["01", "02"]) {
    scene.append(`access-2026-03-${day}.log`);
    scene.gzip(`access-2026-03-${day}.log`);
  }
  scene.append("access-2026-03-03.log");
  await scene.agrees();
});
