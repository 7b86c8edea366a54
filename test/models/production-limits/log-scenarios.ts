import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { gzipSync } from "node:zlib";
import {
  DAYS_KEPT,
  HOURS_KEPT,
  MAX_KEPT_BYTES,
  MINUTES_KEPT,
  SKETCH_SLOTS,
} from "../../../src/platform/limits/metrics.ts";
import { DAY_MS, GB, HOUR_MS, KB, MB, MINUTE_MS } from "../../../src/platform/units.ts";
import { inParallel } from "../../harness/load.ts";
import { LINE_WRITERS, logBatches, recordGenerator } from "../../harness/log-generator.ts";
import { parseScrape, select, sumOf } from "../../harness/scrape.ts";
import { atOnce, type Bench, counted, megabytes, patiently } from "./measure.ts";

const BLOCK_LINES = 10_000;
const DOMAIN = "site0.example.com";

/** A gzip body that inflates to about `bytes`. It repeats one block, which is quick to make and counts each time. */
function gzipBody(bytes: number, seed: number) {
  const [block] = logBatches("logpush", 1, BLOCK_LINES, { seed });
  const blocks = Math.ceil(bytes / block.length);
  const body = Buffer.concat(Array(blocks).fill(gzipSync(block)));
  return { body, lines: blocks * BLOCK_LINES, bytes: blocks * block.length };
}

export async function largeBody({ service, sized, step }: Bench) {
  const { body, lines, bytes } = gzipBody(sized(1.25 * GB), 1);
  await step(`${megabytes(body.length)} of gzip that inflates to ${megabytes(bytes)}`, async () => {
    assert.equal((await service.ok("POST", "/v1/logs", body)).accepted, lines);
  });
}

export async function eightUploads({ service, sized, step }: Bench) {
  await service.ok("PUT", "/v1/sources/kept", { retentionSeconds: 3600 });
  const bodies = Array.from({ length: 8 }, (_, seed) => gzipBody(sized(50 * MB), seed));
  await step(`Eight uploads of ${megabytes(bodies[0].bytes)} at once, with the batch log on`, () =>
    atOnce(bodies.length, async (index) => {
      const { body, lines } = bodies[index];
      assert.equal((await patiently(service, "POST", "/v1/logs?source=kept", body)).accepted, lines);
    }),
  );
}

/** Each domain has ten requests at first. Then the busy ones get more, as a CDN's do. */
export async function manyDomains({ service, sized, step }: Bench) {
  const domains = sized(100_000, 200);
  await service.ok("PUT", "/v1/settings", { domainCap: domains });
  const next = recordGenerator({ seed: 2 });
  function* tenEach() {
    for (let first = 0; first < 10 * domains; first += BLOCK_LINES) {
      const lines = Math.min(BLOCK_LINES, 10 * domains - first);
      yield Array.from({ length: lines }, (_, at) =>
        LINE_WRITERS.logpush({ ...next(), host: `site${(first + at) % domains}.example.com` }),
      ).join("\n");
    }
  }
  const post = (bodies) => inParallel(bodies, 4, (body) => patiently(service, "POST", "/v1/logs", body));
  // A scrape's text is read and dropped, since it is far larger than this process should hold.
  const read = async (path: string) => {
    const reply = await service.fetch("GET", path);
    assert.equal(reply.status, 200);
    await reply.body.pipeTo(new WritableStream());
  };
  await step(`Ten requests for each of ${counted(domains)} domains`, () => post(tenEach()));
  await step("A snapshot of them", () => service.ok("POST", "/v1/snapshots"));
  const onDisk = Number.parseInt(
    execFileSync("du", ["-sb", `${service.dataDirectory}/do/edgetally-Partition`], { encoding: "utf8" }),
    10,
  );
  console.error(`A domain of ten requests takes ${Math.round(onDisk / domains)} bytes on disk.`);
  assert.ok(onDisk < 5 * KB * domains + 4 * MB);
  const batches = sized(100);
  await step(`${batches} batches for them, beside scrapes of a tenth`, () =>
    Promise.all([
      post(logBatches("logpush", batches, BLOCK_LINES, { seed: 4, domains, zipfHosts: true })),
      inParallel([1, 2, 3], 1, (shard) => read(`/metrics?shard=${shard}/10`)),
    ]),
  );
  await step("One scrape of them all, with top lists", () => read("/metrics"));
  await step("Their list, their usage, and what has changed", async () => {
    for (const path of ["domains?window=1h", "usage", "domains/*/changes"]) await read(`/v1/${path}`);
  });
  const { total, requests } = await service.ok("GET", "/v1/domains?limit=1");
  assert.deepEqual([total, requests], [domains, 10 * domains + batches * BLOCK_LINES]);
}

export async function fullDomain({ service, sized, step }: Bench) {
  const nowMs = Date.now();
  const rings = [
    [sized(DAYS_KEPT, 3), DAY_MS],
    [sized(HOURS_KEPT), HOUR_MS],
    [sized(MINUTES_KEPT), MINUTE_MS],
  ];
  let requests = 0;
  for (const [buckets, bucketMs] of rings) {
    const [stepMs, startMs] = [bucketMs / (SKETCH_SLOTS + 100), nowMs - buckets * bucketMs];
    const options = { seed: buckets, domains: 1, allDifferent: true, startMs, stepMs };
    const batches = Math.ceil(buckets / 10);
    for (const body of logBatches("json", batches, Math.floor((nowMs - startMs) / stepMs / batches), options)) {
      requests += (await service.ok("POST", "/v1/logs", body)).accepted;
    }
  }
  const path = `/v1/domains/${DOMAIN}`;
  await step(`Merging the top lists of ${rings[0][0] - 1} days`, async () => {
    for (const dimension of ["path", "user_agent", "ip_path"]) {
      const { items } = await service.ok("GET", `${path}/top/${dimension}?window=${rings[0][0] - 1}d&limit=100`);
      assert.equal(items.length, 100);
    }
  });
  const [stored] = select(parseScrape(await service.ok("GET", `${path}/metrics`)), "stored_bytes");
  await step(`A snapshot of a full domain (${megabytes(stored.value)})`, () => service.ok("POST", "/v1/snapshots"));
  await step("Restoring it", () => service.ok("POST", `${path}/restore`));
  assert.equal((await service.ok("GET", `${path}/summary`)).requests, requests);
}

/** The first fifth fills the sketches. The rest, over the same minutes, must add nothing but kept rows, within their budget. */
export async function flood({ service, sized, step, liveBytes }: Bench) {
  const batches = sized(1000, 15);
  const options = { seed: 3, domains: 1, allDifferent: true, stepMs: 0 };
  const bodies = logBatches("combined", batches, BLOCK_LINES, options);
  const marks = [];
  const send = async (count: number) => {
    const some = function* () {
      for (let sent = 0; sent < count; sent++) yield bodies.next().value;
    };
    await inParallel(some(), 2, (body) => service.ok("POST", `/v1/logs?domain=${DOMAIN}`, body));
    const scrape = parseScrape(await service.ok("GET", "/metrics"));
    marks.push({ requests: sumOf(scrape, "http_requests_total"), stored: sumOf(scrape, "stored_bytes") });
  };
  const early = Math.max(10, Math.round(batches / 5));
  await step(`The first ${counted(early * BLOCK_LINES)} lines that all differ`, () => send(early));
  const liveEarly = await liveBytes();
  await step(`The rest of ${counted(batches * BLOCK_LINES)}`, () => send(batches - early));
  const [first, last] = marks;
  const liveLate = await liveBytes();
  const ask = (question: string) => service.ok("GET", `/v1/domains/${DOMAIN}/${question}?method=GET`);
  await step("Three filtered top lists of them at once, and what has changed", () =>
    Promise.all(["top/user_agent", "top/ip_path", "top/referer", "changes"].map(ask)),
  );
  const same = gzipSync(`{"host":"${DOMAIN}","status":200,"path":"/"}\n`.repeat(sized(4_000_000)));
  await step(`${counted(sized(4_000_000))} lines that are all the same`, async () => {
    await service.ok("POST", "/v1/logs", same);
    await service.ok("GET", "/metrics");
  });
  const figures = `memory ${[liveEarly, liveLate].map(megabytes).join(" to ")}, storage ${[first, last].map(({ stored }) => `${Math.round(stored / KB)} KB`).join(" to ")}`;
  console.error(`Over the flood: ${figures}.`);
  assert.equal(last.requests, batches * BLOCK_LINES);
  assert.ok(liveLate < liveEarly + 16 * MB && last.stored < MAX_KEPT_BYTES + 16 * MB, figures);
}
