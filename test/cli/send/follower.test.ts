import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { afterAll, expect, test, vi } from "vitest";
import { Follower } from "../../../src/cli/send/follower.ts";
import { Sender } from "../../../src/cli/send/sender.ts";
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

/** A log, its writer and its rotation, with a follower whose service can be out of reach. */
class Scene {
  /** The model: the size of each response that was logged, which is different for each line. */
  written: number[] = [];
  losses: string[] = [];
  /** The service either gets no request, or stores it and is not heard. */
  outage: "before" | "after" | undefined;
  isStalled = false;
  #stop: (() => Promise<void>) | undefined;
  readonly file: string;

  constructor(readonly domain: string) {
    fs.mkdirSync(home.path(domain));
    this.file = home.path(domain, "access.log");
    fs.writeFileSync(this.file, "");
  }

  lines(count: number): string {
    return Array.from({ length: count }, () => {
      const bytes = 1 + this.written.length ** 2;
      this.written.push(bytes);
      return `192.0.2.7 - - [01/Mar/2026:10:00:00 +0000] "GET /${bytes} HTTP/1.1" 200 ${bytes} "-" "-"\n`;
    }).join("");
  }

  append(count: number, file = this.file): void {
    fs.appendFileSync(file, this.lines(count));
  }

  /** As logrotate numbers its files. */
  rotate(how: "rename" | "copy", to = `${this.file}.1`): void {
    const stem = to.replace(/1$/, "");
    for (let number = stem === to ? 0 : 60; number > 0; number--) {
      for (const end of ["", ".gz"]) {
        if (fs.existsSync(stem + number + end)) fs.renameSync(stem + number + end, stem + (number + 1) + end);
      }
    }
    (how === "rename" ? fs.renameSync : fs.copyFileSync)(this.file, to);
    fs.writeFileSync(this.file, "");
  }

  /** Whoever looks in between finds half of the compressed file. */
  async gzip(file: string): Promise<void> {
    if (!fs.existsSync(file)) return;
    const packed = gzipSync(fs.readFileSync(file));
    fs.writeFileSync(`${file}.gz`, packed.subarray(0, packed.length >> 1));
    await sleep(1);
    fs.writeFileSync(`${file}.gz`, packed);
    fs.rmSync(file);
  }

  start(): void {
    if (this.#stop) return;
    const stop = new AbortController();
    const stall = async (when: string) => {
      for (; this.outage === when; this.isStalled = true) await sleep(2, undefined, { signal: stop.signal });
      this.isStalled = false;
    };
    const client = new Client({
      url: logs.service.url,
      token: ADMIN_TOKEN,
      async fetch(url, init) {
        await stall("before");
        const response = await fetch(url, init);
        await stall("after");
        return response;
      },
    });
    const { domain } = this;
    const { signal } = stop;
    const sender = new Sender(client, { query: { domain }, destination: domain, parallel: 1, follow: true, signal });
    const running = new Follower(sender, this.file, { pollMs: POLL_MS, onLoss: (text) => this.losses.push(text) })
      .run()
      .catch((error) => signal.aborted || this.losses.push(error.stack));
    this.#stop = async () => {
      stop.abort();
      await running;
    };
  }

  async stop(): Promise<void> {
    await this.#stop?.();
    this.#stop = undefined;
  }

  /** Starts an outage, and waits until the follower is caught in it with one more line. */
  async breakOff(when: "before" | "after"): Promise<void> {
    this.outage = when;
    this.append(1);
    await eventually("a stall", () => this.isStalled);
  }

  async agrees(): Promise<void> {
    this.outage = undefined;
    this.start();
    const right = { requests: this.written.length, bytes: this.written.reduce((sum, bytes) => sum + bytes, 0) };
    const hasAll = async () => (await logs.get(this.domain)).requests >= right.requests;
    await eventually("every line", hasAll, 15_000).catch(() => {});
    await sleep(20 * POLL_MS);
    expect(await logs.get(this.domain)).toMatchObject(right);
  }

  async ends(losses: unknown[] = []): Promise<void> {
    await this.agrees().finally(() => this.stop());
    expect(this.losses).toEqual(losses);
  }
}

async function following(domain: string, before?: (scene: Scene) => unknown): Promise<Scene> {
  const scene = new Scene(domain);
  await before?.(scene);
  scene.append(1);
  await scene.agrees();
  return scene;
}

const SEEDS = Array.from({ length: Number(process.env.FOLLOW_SEEDS ?? 4) }, (_, index) => index + 1);

test.each(SEEDS)("each line counts once through random rotations, outages and restarts: seed %i", async (seed) => {
  const random = seededRandom(seed);
  const oneOf = <Item>(...items: Item[]) => items[Math.floor(random() * items.length)];
  const scene = await following(`seed-${seed}.example`);
  const append = () => scene.append(oneOf(1, 2, 30));
  const actions = [
    ...[append, append, append],
    () => scene.rotate("rename"),
    () => scene.rotate("copy"),
    () => scene.gzip(`${scene.file}.${oneOf(1, 2)}`),
    async () => {
      const line = scene.lines(1);
      const middle = 1 + Math.floor(random() * (line.length - 1));
      fs.appendFileSync(scene.file, line.slice(0, middle));
      await sleep(2 * POLL_MS);
      fs.appendFileSync(scene.file, line.slice(middle));
    },
    async () => {
      // The server is slow to open the new file.
      scene.rotate("rename");
      await sleep(2 * POLL_MS);
      scene.append(2, `${scene.file}.1`);
    },
    async () => {
      // The copy is looked at before the truncation.
      append();
      fs.copyFileSync(scene.file, `${scene.file}-20260301-${scene.written.length}`);
      await sleep(3 * POLL_MS);
      fs.writeFileSync(scene.file, "");
    },
    () => {
      scene.outage = oneOf("before", "after", undefined, undefined);
    },
    () => oneOf(scene.stop, scene.start, scene.start).call(scene),
    () => scene.stop().then(() => scene.start()),
  ];
  for (let step = 0; step < 80; step++) {
    await oneOf<() => unknown>(...actions)();
    await sleep(oneOf(0, 1, 4) * POLL_MS);
  }
  await scene.ends();
});

test("lines that are copied and truncated away during an outage arrive after it", async () => {
  const scene = await following("outage.example");
  scene.outage = "before";
  scene.append(10);
  scene.rotate("copy");
  scene.append(1);
  await eventually("a stall", () => scene.isStalled);
  await scene.ends();
  expect((await logs.get("outage.example")).requests).toBe(12);
});

test("a copy that is read before the log itself is not reported missing when the log is truncated", async () => {
  const scene = await following("early-copy.example");
  await scene.stop();
  scene.rotate("rename");
  scene.append(2);
  fs.copyFileSync(scene.file, `${scene.file}-20260301`);
  await scene.agrees();
  fs.writeFileSync(scene.file, "");
  scene.append(1);
  await scene.ends();
});

test("files from before the following began are left alone, and so are other logs", async () => {
  const other = '{"status":200,"bytes":7}\n';
  const scene = await following("earlier.example", (scene) => {
    fs.writeFileSync(`${scene.file}.1`, other);
  });
  await scene.breakOff("before");
  for (const name of ["error.log.1", "access-2.log", "access2.log.1"])
    fs.writeFileSync(join(scene.file, "..", name), other + name);
  scene.rotate("copy");
  await scene.gzip(`${scene.file}.2`);
  scene.append(1);
  await scene.ends();
});

test.each([
  ["another directory", (number) => `old/access.log.${number}`],
  ["another name", (number) => `access.${number}.log`],
])("files that are rotated to %s are found by their content", async (name, nameOf) => {
  const scene = await following(`named-${name.length}.example`);
  fs.mkdirSync(join(scene.file, "../old"));
  await scene.stop();
  for (const number of [7, 8, 9]) {
    scene.append(2);
    scene.rotate("copy", join(scene.file, "..", nameOf(number)));
    await scene.gzip(join(scene.file, "..", nameOf(number)));
  }
  scene.append(1);
  await scene.ends();
});

test("a truncation with no copy is reported, and the new lines count though they read like the old", async () => {
  const scene = await following("no-copy.example");
  const first = fs.readFileSync(scene.file);
  scene.append(2);
  await scene.agrees();
  fs.writeFileSync(scene.file, first + scene.lines(1));
  scene.written.push(scene.written[0]);
  await scene.ends([expect.stringMatching(/access\.log was rotated, and there is no plain, gzip or zstd copy/)]);
});

test("a file that is deleted in an outage is read to its end, and the one that may have followed is reported", async () => {
  const scene = await following("deleted.example");
  await scene.breakOff("after");
  scene.append(3);
  fs.rmSync(scene.file);
  scene.append(1);
  await sleep(10 * POLL_MS);
  await scene.ends([expect.stringMatching(/may be missing/)]);
});

test("a damaged rotated file is reported", async () => {
  const scene = await following("damaged.example");
  fs.writeFileSync(`${scene.file}.1.gz`, gzipSync("x".repeat(500)).subarray(0, 15));
  await eventually("a report", () => scene.losses.length > 0);
  scene.append(1);
  await scene.ends([expect.stringMatching(/access\.log\.1\.gz is cut short.*may be missing/)]);
});

test("a writer that does not append leaves a hole after each truncation, and its lines still count once", async () => {
  const scene = await following("hole.example");
  const writer = fs.openSync(scene.file, "r+");
  let offset = fs.statSync(scene.file).size;
  for (const holeBytes of [0, 3_000_000]) {
    scene.rotate("copy");
    offset += holeBytes;
    for (const count of [2, 1]) {
      offset += fs.writeSync(writer, scene.lines(count), offset);
      await scene.agrees();
    }
  }
  fs.closeSync(writer);
  await scene.gzip(`${scene.file}.1`);
  await scene.ends();
});
