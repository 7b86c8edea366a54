// Ingest with one thing varied at a time, questions over more than a year, and scrapes of a busy service.
import { deflateSync, gzipSync } from "node:zlib";
import { DAY_MS } from "../../src/platform/units.ts";
import { seconds, send } from "../../test/harness/load.ts";
import { LINE_WRITERS, logBatches } from "../../test/harness/log-generator.ts";
import { asnFile } from "../../test/harness/mmdb.ts";
import { type BenchOptions, benchService, median, printTable } from "./bench.ts";
import { BATCH_LINES, backgroundSeconds, ingestion } from "./ingest.ts";

const WRAPPINGS = {
  gzip: (batch: Buffer) => gzipSync(batch, { level: 1 }),
  deflate: (batch: Buffer) => deflateSync(batch, { level: 1 }),
  "a JSON array": (batch: Buffer) => Buffer.from(`[${batch.toString().trim().replaceAll("\n", ",")}]`),
  "wrapped in message": (batch: Buffer) =>
    Buffer.from(
      batch
        .toString()
        .trim()
        .split("\n")
        .map((message) => JSON.stringify({ message }))
        .join("\n"),
    ),
};

export async function run(options: BenchOptions) {
  const { service, seconds: timed } = await benchService(options);
  let { seed } = options;
  const ingests = [];
  const reads = [];

  async function ingest(
    work: string,
    { format = "logpush", lines = BATCH_LINES, count = 20, wrap = (batch) => batch, ...shape },
  ) {
    const batchCount = Math.ceil(count * options.scale);
    const batches = Array.from(logBatches(format, batchCount, lines, { seed: seed++, ...shape }), (batch) =>
      wrap(batch),
    );
    const taken =
      (await timed(await ingestion(service.url, batches, batchCount * lines))) +
      (await backgroundSeconds(service.pids));
    ingests.push({
      Ingest: work,
      "Thousand lines/s": (batchCount * lines) / 1000 / taken,
      "Requests/s": batchCount / taken,
    });
  }

  async function read(what: string, path: string, rounds = 5, method = "GET") {
    const taken = [];
    for (let round = 0; round < rounds; round++) taken.push(await seconds(() => send(method, service.url + path)));
    reads.push({ Request: what, ms: 1000 * median(taken) });
  }

  try {
    await ingest("first batches after a start", {});
    for (const format in LINE_WRITERS) await ingest(format, { format });
    for (const [name, wrap] of Object.entries(WRAPPINGS)) await ingest(`logpush, ${name}`, { wrap });
    await ingest("batches of 1", { lines: 1, count: 2000 });
    await ingest("batches of 100", { lines: 100, count: 3000 });
    await ingest("batches of 100,000", { lines: 100_000, count: 3 });
    await ingest("one domain", { domains: 1 });
    await ingest("every key different", { allDifferent: true });
    await read("scrape, 10 busy domains", "/metrics");

    await send("PUT", `${service.url}/v1/geo/asn`, asnFile(65_536));
    await ingest("combined, with a geo file", { format: "combined" });
    await send("DELETE", `${service.url}/v1/geo/asn`);

    await send("DELETE", `${service.url}/v1/domains/site0.example.com`);
    const yearMs = 400 * DAY_MS;
    await ingest("an old file spanning 400 days", {
      domains: 1,
      count: 100,
      startMs: Date.now() - yearMs,
      stepMs: yearMs / 1e6 / options.scale,
    });
    for (const query of ["summary", "top/path", "series"]) {
      for (const window of ["1h", "7d", "390d"])
        await read(`${query}, ${window}`, `/v1/domains/site0.example.com/${query}?window=${window}`);
    }

    await ingest("1,000 new domains", { domains: 1000, count: 2 });
    await ingest("1,000 domains", { domains: 1000, count: 10 });
    await read("scrape, 1,000 domains", "/metrics", 3);
    const batches = [...logBatches("logpush", Math.ceil(60 * options.scale), BATCH_LINES, { seed })];
    const ingesting = (await ingestion(service.url, batches, batches.length * BATCH_LINES))();
    await Promise.all([ingesting, read("scrape, 1,000 domains, during ingest", "/metrics", 1)]);
    await Promise.all([
      read("snapshot, 1,000 domains", "/v1/snapshots", 1, "POST"),
      read("scrape, 1,000 domains, during a snapshot", "/metrics", 1),
    ]);
  } finally {
    printTable(ingests);
    printTable(reads);
    await service.stop();
  }
}
