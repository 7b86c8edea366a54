// Log ingestion against the programs that it replaces.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { seconds } from "../../test/harness/load.ts";
import { logBatches } from "../../test/harness/log-generator.ts";
import { type BenchOptions, benchService, median, printTable } from "./bench.ts";
import { BATCH_LINES, backgroundSeconds, ingestion } from "./ingest.ts";

const ROUNDS = 5;
const peerFile = (name: string) => join(import.meta.dirname, "peers", name);
const output = (command: string, ...args: string[]) =>
  execFileSync(command, args, { encoding: "utf8", maxBuffer: 2 ** 29, stdio: ["ignore", "pipe", "ignore"] });

function check(peer: string, read: number, lines: number): void {
  if (read !== lines) throw new Error(`${peer} read ${read} lines, not ${lines}.`);
}

export async function run(options: BenchOptions) {
  const directory = mkdtempSync(join(tmpdir(), "edgetally-bench-"));
  const file = join(directory, "access.log");
  const ours = await benchService(options);

  /** Each gives the seconds that it took. They read a file, so they have no HTTP to serve, and they store nothing. */
  const peers = {
    DuckDB(lines: number) {
      const [read, taken] = output("python", peerFile("top_k.py"), file).split(" ").map(Number);
      check("DuckDB", read, lines);
      return taken;
    },
    async mtail(lines: number) {
      let scrape = "";
      const taken = await seconds(() => {
        scrape = output(
          "mtail",
          "--progs",
          peerFile("access.mtail"),
          "--logs",
          file,
          "--one_shot",
          "--one_shot_format=prometheus",
          "--logtostderr",
        );
      });
      check(
        "mtail",
        [...scrape.matchAll(/^requests\{.*\} (\S+)/gm)].reduce((sum, [, count]) => sum + Number(count), 0),
        lines,
      );
      return taken;
    },
    async GoAccess(lines: number) {
      const report = join(directory, "report.json");
      const taken = await seconds(() =>
        output("goaccess", file, "--log-format=VCOMBINED", "--no-global-config", "-o", report),
      );
      check("GoAccess", JSON.parse(readFileSync(report, "utf8")).general.valid_requests, lines);
      return taken;
    },
  };
  const works = [
    { format: "logpush", batchCount: 100, targets: { DuckDB: "ceiling" }, peerRounds: ROUNDS },
    { format: "vhost-combined", batchCount: 50, targets: { mtail: "10x", GoAccess: "10x" }, peerRounds: 1 },
  ];

  try {
    const rows = [];
    for (const { format, batchCount, targets, peerRounds } of works) {
      const count = Math.ceil(batchCount * options.scale);
      const lines = count * BATCH_LINES;
      const taken = Object.fromEntries(["edgetally", ...Object.keys(targets)].map((name) => [name, []]));
      let lineBytes = 0;
      for (let round = 0; round < ROUNDS; round++) {
        const batches = [...logBatches(format, count, BATCH_LINES, { seed: options.seed + round })];
        lineBytes = batches[0].length / BATCH_LINES;
        const posting = await ours.seconds(await ingestion(ours.service.url, batches, lines));
        taken.edgetally.push(posting + (await backgroundSeconds(ours.service.pids)));
        if (round >= peerRounds || options.profile) continue;
        writeFileSync(file, Buffer.concat(batches), { flush: true });
        for (const name in targets) taken[name].push(await peers[name](lines));
      }
      const rate = (name: string) => lines / 1000 / median(taken[name]);
      for (const [peer, target] of Object.entries(targets)) {
        const figures = {
          "edgetally, thousand lines/s": rate("edgetally"),
          Peer: peer,
          "Its thousand lines/s": rate(peer),
        };
        rows.push({
          Log: `${format}, ${Math.round(lineBytes)} B a line`,
          ...figures,
          Ratio: rate("edgetally") / rate(peer),
          Target: target,
        });
      }
    }
    printTable(rows);
  } finally {
    await ours.service.stop();
    rmSync(directory, { recursive: true });
  }
}
