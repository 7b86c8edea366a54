// npx tsx scripts/checks/cost.ts
// Counts what Cloudflare would bill for an hour of logs, after half an hour that fills the first segments, and prices a month of it for the docs.
// A quiet domain is first sketched after 18 hours, so one of those is also followed for a whole month.

import { HOUR_MS, MB } from "../../src/platform/units.ts";
import { logBatches } from "../../test/harness/log-generator.ts";
import { Service } from "../../test/harness/service.ts";
import { median, printTable } from "../bench/bench.ts";
import { dollarsFor, PRICES } from "./cost/prices.ts";

const BATCH_SECONDS = 30;
const BATCHES = 120;
const BATCHES_PER_CRON = 30;
const PERIODS_IN_MONTH = (30 * 86_400) / (BATCH_SECONDS * BATCHES);
const PLAN_DOLLARS = 5;
/** Time cannot be counted here, so these two are assumed. */
const CPU_MS_PER_LINE = 0.005;
const OBJECT_GB_SECONDS_PER_CALL = 0.128 * 0.02;

const sumOf = (counts: Record<string, number>, pattern: RegExp) =>
  Object.entries(counts).reduce((sum, [name, count]) => (pattern.test(name) ? sum + count : sum), 0);

/** After seconds of other work, workerd closes a kept connection without reading the request on it. */
const despiteIdleClose = (request) => request().catch(request);

/** A shipper posts every 30 seconds, Prometheus scrapes every minute, and the cron trigger fires every 15 minutes. */
async function usage(domains: number, linesPerSecond: number, zipfHosts: boolean) {
  const service = await Service.start();
  try {
    let nowMs = Date.parse("2027-01-04T10:50:00Z");
    await service.setClock(nowMs, { frozen: true });
    const options = {
      seed: 1,
      domains,
      zipfHosts,
      startMs: nowMs - BATCH_SECONDS * 1000,
      stepMs: 1000 / linesPerSecond,
    };
    const batches = logBatches("vhost-combined", 1.5 * BATCHES, linesPerSecond * BATCH_SECONDS, options);
    async function period(batchCount: number) {
      let alarms = 0;
      for (let batch = 0; batch < batchCount; batch++) {
        const body = batches.next().value;
        await despiteIdleClose(() => service.ok("POST", "/v1/logs", body));
        if (batch % 2 === 1) await despiteIdleClose(() => service.ok("GET", "/metrics"));
        if (batch % BATCHES_PER_CRON === 15) await service.cron();
        nowMs += BATCH_SECONDS * 1000;
        alarms += await despiteIdleClose(() => service.runAlarms(nowMs));
      }
      return { alarms, ...(await despiteIdleClose(() => service.counts())) };
    }
    const before = await period(BATCHES / 2);
    const after = await period(BATCHES);
    const used = (kind: string, pattern: RegExp) => sumOf(after[kind], pattern) - sumOf(before[kind], pattern);
    const objectRequests = used("calls", /^(?!BUCKET|SUMMARIES)/) + after.alarms;
    const workerRequests = 1.5 * BATCHES + BATCHES / BATCHES_PER_CRON;
    return {
      "Worker requests": workerRequests,
      "Worker CPU, ms (assumed)": CPU_MS_PER_LINE * linesPerSecond * BATCH_SECONDS * BATCHES,
      "Object requests": objectRequests,
      "Object duration, GB-s (assumed)": OBJECT_GB_SECONDS_PER_CALL * objectRequests,
      "Rows written": used("rowsWritten", /./),
      "KV writes": used("calls", /^SUMMARIES\.(put|delete|list)/),
      "R2 writes and lists": used("calls", /^BUCKET\.(put|list)/),
      // Each invocation, of the Worker or of an object, writes one event besides the lines that it logs.
      "Workers Logs events": workerRequests + objectRequests + service.output.length,
    };
  } finally {
    await service.stop();
  }
}

/** What sketching adds to a month of one domain with a request a second, and what the domain then stores. */
async function quietMonth() {
  const service = await Service.start();
  try {
    let nowMs = Date.parse("2027-01-04T00:00:00Z");
    const [written, stored] = [[], []];
    for (const body of logBatches("vhost-combined", 30 * 24, 3600, {
      seed: 1,
      domains: 1,
      startMs: nowMs,
      stepMs: 1000,
    })) {
      nowMs += HOUR_MS;
      await service.setClock(nowMs, { frozen: true });
      await service.ok("POST", "/v1/logs", body);
      await service.cron();
      await service.runAlarms(nowMs);
      written.push((await service.counts()).rowsWritten.PARTITION);
      stored.push(await service.callObject("PARTITION", "0", "databaseBytes"));
    }
    const hourly = written.map((rows, hour) => rows - (written[hour - 1] ?? 0));
    return {
      // An hour without sketching is in the other run's figures already.
      rows: written.at(-1) - hourly.length * median(hourly),
      meanBytes: stored.reduce((sum, bytes) => sum + bytes) / stored.length,
      lastBytes: stored.at(-1),
    };
  } finally {
    await service.stop();
  }
}

const quiet = await quietMonth();
const [mean, last] = [quiet.meanBytes, quiet.lastBytes].map((bytes) => Math.round(bytes / MB));
console.log(
  `A quiet domain's sketches write ${quiet.rows} rows a month. It stores ${mean} MB on average, and ${last} MB at the end.`,
);
const rows = [...Object.keys(PRICES), "Total, with the plan's $5"].map((item) => ({ "A month of": item }));
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 2 });
for (const [domains, linesPerSecond, zipfHosts = false] of [
  [1, 10],
  [10, 200],
  [1000, 1000],
  [1000, 1000, true],
]) {
  const used = await usage(domains, linesPerSecond, zipfHosts);
  const column = `${domains} domain${domains > 1 ? "s" : ""}${zipfHosts ? " (Zipf)" : ""}, ${linesPerSecond} lines/s`;
  let total = PLAN_DOLLARS;
  for (const [index, item] of Object.keys(PRICES).entries()) {
    const sketching = item === "Rows written" && linesPerSecond === domains ? domains * quiet.rows : 0;
    const monthly = used[item] * PERIODS_IN_MONTH + sketching;
    const dollars = dollarsFor(item, monthly);
    rows[index][column] = short.format(monthly) + (dollars > 0 ? ` ($${dollars.toFixed(2)})` : "");
    total += dollars;
  }
  rows.at(-1)[column] = `$${total.toFixed(0)}`;
}
printTable(rows);
