// Ten, a thousand and a hundred thousand domains: ingest beside the Go exporter, and then scrapes and snapshots.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { inParallel, seconds, send } from "../../test/harness/load.ts";
import { logBatches } from "../../test/harness/log-generator.ts";
import { freePort, startProgram } from "../../test/harness/programs.ts";
import { type BenchOptions, benchService, median, printTable } from "./bench.ts";
import { BATCH_LINES, backgroundSeconds, CONNECTIONS, cpuSecondsOf, ingestion } from "./ingest.ts";

/** After one that is not timed. Each round then does the folding that the one before it left, and leaves as much. */
const ROUNDS = 3;
const WORKS = [
  { name: "10 domains", domains: 10, target: 2 },
  { name: "1,000 domains", domains: 1000, target: 2 },
  { name: "1,000 new domains in each round", domains: 1000, target: 2, areNew: true },
  { name: "100,000 domains", domains: 100_000, target: 1.5 },
];

const ONE_LINE = JSON.stringify({ host: "site1.example.com", status: 200 });

/** The longest that one-line posts take while `work` runs, and how long that took, in milliseconds. */
async function postsDuring(url: string, work: () => Promise<unknown>) {
  let [isDone, longest] = [false, 0];
  const working = seconds(work).finally(() => {
    isDone = true;
  });
  while (!isDone) {
    longest = Math.max(longest, await seconds(() => send("POST", `${url}/v1/logs`, ONE_LINE)));
    await sleep(5);
  }
  return [1000 * longest, 1000 * (await working)];
}

async function timeReads(url: string, domains: number, batches: Buffer[]) {
  const get = (path: string, headers = {}) => seconds(() => send("GET", url + path, undefined, headers));
  const usual = async (path: string) => 1000 * median([await get(path), await get(path), await get(path)]);
  const row = { Domains: domains };
  if (domains <= 1000) row["Scrape, ms"] = await usual("/metrics");
  else {
    const shards = [];
    for (let shard = 1; shard <= 10; shard++) shards.push(await get(`/metrics?shard=${shard}/10&top=false`));
    row["Slowest of ten shards, ms"] = 1000 * Math.max(...shards);
  }
  row["List, ms"] = await usual("/v1/domains?limit=100");
  const scrape = domains <= 1000 ? "/metrics" : "/metrics?shard=1/2";
  row["A post during a scrape, of"] = (await postsDuring(url, () => send("GET", url + scrape)))
    .map(Math.round)
    .join(" of ");
  row["During a snapshot, of"] = (await postsDuring(url, () => send("POST", `${url}/v1/snapshots`)))
    .map(Math.round)
    .join(" of ");

  // The tenth busiest domain has about as many requests among ten as among many.
  const { token } = JSON.parse(
    await send(
      "POST",
      `${url}/v1/tokens`,
      JSON.stringify({ name: "c", scopes: ["metrics"], domains: ["site9.example.com"] }),
    ),
  );
  let isDone = false;
  const ingesting = inParallel(batches, CONNECTIONS, (batch) =>
    send("POST", `${url}/v1/logs`, batch, { "idempotency-key": "again" }),
  ).finally(() => {
    isDone = true;
  });
  const scrapes = [];
  while (!isDone) scrapes.push(await get("/metrics", { authorization: `Bearer ${token}` }));
  await ingesting;
  return { ...row, "One customer's scrape during ingest, ms": 1000 * median(scrapes) };
}

export async function run(options: BenchOptions) {
  const directory = mkdtempSync(join(tmpdir(), "edgetally-bench-"));
  const program = join(directory, "exporter");
  execFileSync("go", ["build", "-o", program, join(import.meta.dirname, "peers/exporter.go")], {
    env: { ...process.env, CGO_ENABLED: "0" },
  });
  const count = Math.ceil(100 * options.scale);
  const lines = count * BATCH_LINES;
  const [ingests, reads] = [[], []];
  for (const { name, domains, target, areNew } of WORKS) {
    const port = await freePort();
    const exporter = await startProgram(program, [String(port)], { port });
    const ours = [await benchService(options), ...(options.profile ? [] : [await benchService(options, 2)])];
    try {
      for (const { service } of ours)
        await send("PUT", `${service.url}/v1/settings`, JSON.stringify({ domainCap: 1_000_000 }));
      const [one, two, theirs] = [0, 1, 2].map(() => ({ seconds: 0, cpu: 0 }));
      async function time(sums: typeof one, pids: number[], timed: () => Promise<number>) {
        const before = cpuSecondsOf(pids);
        sums.seconds += await timed();
        sums.cpu += cpuSecondsOf(pids) - before;
      }
      let batches: Buffer[];
      for (let round = 0; round <= ROUNDS; round++) {
        const shape = {
          seed: options.seed + round,
          domains,
          zipfHosts: true,
          hostPrefix: areNew ? `new${round}-` : undefined,
        };
        batches = [...logBatches("logpush", count, BATCH_LINES, shape)];
        for (const [at, { service, seconds: profiled }] of ours.entries()) {
          const work = await ingestion(service.url, batches, lines);
          const timed = async () =>
            (await (round > 0 ? profiled : seconds)(work)) + (await backgroundSeconds(service.pids));
          await time([one, two][at], service.pids, timed);
        }
        const post = (batch: Buffer) => send("POST", `http://127.0.0.1:${port}/`, batch);
        if (!options.profile)
          await time(theirs, [exporter.child.pid], () => seconds(() => inParallel(batches, CONNECTIONS, post)));
        if (round === 0) for (const sums of [one, two, theirs]) Object.assign(sums, { seconds: 0, cpu: 0 });
      }
      const millions = (ROUNDS * lines) / 1e6;
      ingests.push({
        Logpush: name,
        "Go exporter, thousand lines/s": (1000 * millions) / theirs.seconds,
        "edgetally on one core": (1000 * millions) / one.seconds,
        Ratio: theirs.seconds / one.seconds,
        "With --cores 2": (1000 * millions) / two.seconds,
        "Its ratio": theirs.seconds / two.seconds,
        Target: target,
        "CPU s a million lines, one core": one.cpu / millions,
        "Two cores": two.cpu / millions,
        "The exporter's": theirs.cpu / millions,
      });
      if (!areNew) reads.push(await timeReads(ours[0].service.url, domains, batches));
    } finally {
      await Promise.all([exporter.stop(), ...ours.map(({ service }) => service.stop())]);
    }
  }
  rmSync(directory, { recursive: true });
  printTable(ingests);
  printTable(reads);
}
