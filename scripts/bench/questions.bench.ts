// Filtered questions: over kept rows beside DuckDB, among other domains' rows, and over a month of samples.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DAY_MS, HOUR_MS } from "../../src/platform/units.ts";
import { seconds, send } from "../../test/harness/load.ts";
import { logBatches } from "../../test/harness/log-generator.ts";
import { type BenchOptions, benchService, median, printTable } from "./bench.ts";
import { BATCH_LINES, ingestion } from "./ingest.ts";

const FILTERS = {
  "status=5xx": "status >= 500",
  "method=POST": "method = 'POST'",
  "user_agent=*Android*": "userAgent LIKE '%Android%'",
};

export async function run(options: BenchOptions) {
  const { service, seconds: timed } = await benchService(options);
  const directory = mkdtempSync(join(tmpdir(), "edgetally-bench-"));
  let { seed } = options;
  async function fill(millions: number, spanMs: number, endMs: number, shape: object) {
    const count = Math.ceil(100 * millions * options.scale);
    const lines = count * BATCH_LINES;
    const batches = [
      ...logBatches("json", count, BATCH_LINES, {
        seed: seed++,
        startMs: endMs - spanMs,
        stepMs: spanMs / lines,
        ...shape,
      }),
    ];
    await (await ingestion(service.url, batches, lines))();
    return batches;
  }
  const ask = async (path: string) => JSON.parse(await send("GET", `${service.url}/v1/${path}`));
  async function usualMs(path: string): Promise<number> {
    const taken = [];
    await timed(async () => {
      for (let round = 0; round < 5; round++) taken.push(await seconds(() => ask(path)));
    });
    return 1000 * median(taken);
  }
  try {
    const one = "domains/site0.example.com";
    const file = join(directory, "records.ndjson");
    writeFileSync(file, Buffer.concat(await fill(1, HOUR_MS, Date.now(), { domains: 1 })));
    const filtered = [];
    for (const [filter, condition] of Object.entries(FILTERS)) {
      const path = `${one}/top/path?${filter}`;
      const ms = await usualMs(path);
      const peer = [join(import.meta.dirname, "peers/filtered_top.py"), file, condition];
      const [overFile, overTable, most] = execFileSync("python", peer, { encoding: "utf8" }).split(" ").map(Number);
      const { items, estimated } = await ask(path);
      if (estimated || items[0].lower !== most)
        throw new Error(`DuckDB counts ${most} for ${filter}, and we ${items[0].lower}.`);
      filtered.push({
        "Top paths where": filter,
        ms,
        "DuckDB over NDJSON": 1000 * overFile,
        Ratio: (1000 * overFile) / ms,
        Target: 5,
        "DuckDB's own table": 1000 * overTable,
      });
    }
    printTable(filtered);

    const rows = [];
    const time = async (what: string, path: string) => rows.push({ Question: what, ms: await usualMs(path) });
    for (const path of [
      "summary?status=5xx",
      "series?status=5xx",
      "top/network",
      "top/bot",
      "top/path?by=duration",
      "top/path?ip=10.0.0.0/8",
      "changes",
      "records",
      "records?status=5xx",
    ]) {
      await time(path, `${one}/${path}`);
    }
    await send("PUT", `${service.url}/v1/settings`, JSON.stringify({ domainCap: 100_000 }));
    await fill(2, HOUR_MS, Date.now(), { domains: 20_000, zipfHosts: true, hostPrefix: "other" });
    await time("top/path?status=5xx, among two million rows of 20,000 other domains", `${one}/top/path?status=5xx`);
    await time("top/host?status=5xx over all of them", "domains/*/top/host?status=5xx");
    await time("usage of all of them", "usage");

    // More than a domain keeps, so that the month is read from samples. The last hour has 50 requests a second.
    const month = { domains: 1, hostPrefix: "month" };
    await fill(2.4, 30 * DAY_MS, Date.now() - HOUR_MS, month);
    await fill(0.18, HOUR_MS, Date.now(), month);
    for (const window of ["1h", "30d"])
      await time(
        `top/path?status=5xx over ${window}`,
        `domains/month0.example.com/top/path?status=5xx&window=${window}`,
      );
    printTable(rows);
  } finally {
    await service.stop();
    rmSync(directory, { recursive: true });
  }
}
