// A month of five million devices' events: importing them beside resolving their IDs, and reports beside DuckDB.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DAY_MS } from "../../src/platform/units.ts";
import { inParallel, seconds, send } from "../../test/harness/load.ts";
import { EVENT_DAYS, eventsCsv, eventsOn } from "../../test/models/audiences/events.ts";
import { CLIENTS } from "../../test/models/ids/load.ts";
import { idsBody } from "../../test/models/ids/stream.ts";
import { type BenchOptions, benchService, median, printTable } from "./bench.ts";

const REQUEST_ROWS = 50_000;
const WITHIN_DAYS = 7;
const ROUNDS = 7;

const row = (measure: string, ours: number, peer: string, theirs: number, ratio: number, target: string) => ({
  measure,
  edgetally: ours,
  peer,
  "peer's": theirs,
  "times as fast": ratio,
  target,
});

export async function run(options: BenchOptions): Promise<void> {
  const { seed } = options;
  const devices = Math.ceil(5e6 * options.scale);
  const directory = mkdtempSync(join(tmpdir(), "edgetally-bench-"));
  const file = join(directory, "events.csv");
  const { service, seconds: timed } = await benchService(options);
  // The same IDs are resolved in another process, so that the two share no memory.
  const resolver = await benchService({ profile: false });
  try {
    const [url, resolverUrl] = [service, resolver.service].map((each) => `${each.url}/v1/spaces/default`);
    const post = (to: string, bodies: Buffer[]) => inParallel(bodies, CLIENTS, (body) => send("POST", to, body));
    const firstMs = (Math.floor(Date.now() / DAY_MS) - EVENT_DAYS) * DAY_MS;
    const [from, to] = [0, EVENT_DAYS - 1].map((day) => new Date(firstMs + day * DAY_MS).toISOString().slice(0, 10));
    const funnel = (more = {}) => JSON.stringify({ steps: ["open", "view", "buy"], from, to, ...more });
    const queries = {
      retention: () => send("GET", `${url}/retention?from=${from}&to=${to}&periods=${EVENT_DAYS}&by=platform`),
      funnel: () => send("POST", `${url}/funnel`, funnel()),
      funnelWithin: () => send("POST", `${url}/funnel`, funnel({ withinDays: WITHIN_DAYS })),
    };

    const total = { rows: 0, importing: 0, resolving: 0 };
    for (let day = 0; day < EVENT_DAYS; day++) {
      const events = eventsOn(day, devices, seed);
      const starts = Array.from({ length: Math.ceil(events.length / REQUEST_ROWS) }, (_, at) => at * REQUEST_ROWS);
      const tables = starts.map((at) => eventsCsv(events, at, at + REQUEST_ROWS, firstMs + day * DAY_MS, seed));
      const numbers = events.map(({ device }) => device);
      const lists = starts.map((at) => idsBody(numbers.slice(at, at + REQUEST_ROWS), seed));
      const isLast = day === EVENT_DAYS - 1;
      total.rows += events.length;
      total.resolving += await seconds(() => post(`${resolverUrl}/ids/resolve`, lists));
      total.importing += await (isLast ? timed : seconds)(async () => {
        await post(`${url}/activity/import`, tables);
        // The first report does all the work that the import has left for later.
        if (isLast) await queries.retention();
      });
      appendFileSync(
        file,
        events.map(({ device, event, platform }) => `${device},${day},${event},${platform}\n`).join(""),
      );
    }
    await resolver.service.stop();

    const ours = Object.fromEntries(Object.keys(queries).map((name) => [name, { reply: undefined, seconds: [] }]));
    await timed(async () => {
      for (let round = 0; round < ROUNDS; round++) {
        for (const [name, result] of Object.entries(ours)) {
          result.seconds.push(await seconds(async () => (result.reply = JSON.parse(String(await queries[name]())))));
        }
      }
    });
    const peerArguments = [join(import.meta.dirname, "peers", "events.py"), file, EVENT_DAYS, WITHIN_DAYS, ROUNDS];
    const duck = JSON.parse(execFileSync("python", peerArguments.map(String), { encoding: "utf8" }));

    const cohorts = ours.retention.reply.groups.flatMap(({ value, cohorts }) =>
      cohorts.map(({ retained }, day) => [value, day, ...retained.map((count) => count ?? 0)].join()),
    );
    assert.deepEqual(cohorts.sort(), duck.retention.rows.map(String).sort());
    for (const name of ["funnel", "funnelWithin"]) assert.deepEqual(ours[name].reply.counts, duck[name].rows[0]);

    const besideDuckDb = (measure: string, name: string) => {
      const [ms, duckMs] = [ours, duck].map((side) => 1000 * median(side[name].seconds));
      return row(`${measure} (ms)`, ms, "DuckDB", duckMs, duckMs / ms, "5");
    };
    const [importing, resolving] = [total.importing, total.resolving].map((taken) => total.rows / 1000 / taken);
    console.log(`${total.rows.toLocaleString("en")} events of ${devices.toLocaleString("en")} devices\n`);
    printTable([
      besideDuckDb("30-day retention by a property of ten values", "retention"),
      besideDuckDb("three-step funnel", "funnel"),
      besideDuckDb(`the same within ${WITHIN_DAYS} days`, "funnelWithin"),
      row("import events (thousand/s)", importing, "resolving their IDs", resolving, importing / resolving, "0.5"),
    ]);
  } finally {
    await Promise.all([service.stop(), resolver.service.stop()]);
    rmSync(directory, { recursive: true, force: true });
  }
}
