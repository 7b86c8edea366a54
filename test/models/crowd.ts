// Many tiny spaces and sources, made and written to while Prometheus scrapes, and then left idle.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { MAX_SPACES } from "../../src/platform/limits/devices.ts";
import { MAX_SOURCES } from "../../src/platform/limits/forwarding.ts";
import { fanOut } from "../../src/platform/objects/call.ts";
import { eventually } from "../harness/programs.ts";
import { parseScrape, select, sumOf } from "../harness/scrape.ts";
import type { Service } from "../harness/service.ts";

const WRITERS = 8;

/** The calls that `work` makes to the objects of spaces and sources, by method. */
export async function callsDuring(service: Service, work: () => Promise<unknown>): Promise<Record<string, number>> {
  const before = (await service.counts()).calls;
  await work();
  const calls = Object.entries<number>((await service.counts()).calls)
    .map(([method, count]): [string, number] => [method, count - (before[method] ?? 0)])
    .filter(([method, count]) => count > 0 && /^(SPACE|SHARD|RANGE|DISPATCHER|SOURCE)\./.test(method));
  return Object.fromEntries(calls);
}

/** `sources` includes `default`. It throws if a request fails or a figure is wrong. */
export async function runCrowd(service: Service, { spaces, sources, scrapeMs, log = (_: string) => {} }) {
  const tally = { scrapes: 0, partialScrapes: 0 };
  /** On a busy machine, workerd may close several idle connections before this process notices. */
  const ok = (method: string, path: string, body?: unknown, tries = 10) =>
    service
      .ok(method, path, body)
      .catch((error) => (error.cause?.code && tries > 0 ? ok(method, path, body, tries - 1) : Promise.reject(error)));
  const failures = () => service.output.filter((line) => !line.includes("These sources did not answer"));
  const scrape = async () => parseScrape(await ok("GET", "/metrics"));
  let isWriting = true;
  async function scrapeThroughout() {
    for (; isWriting; await sleep(scrapeMs)) {
      const samples = await scrape();
      const isLate = ({ name, value }) => /_up$/.test(name) && value === 0;
      tally.scrapes++;
      if (samples.some(isLate) || select(samples, "scrape_failed_parts").length > 0) tally.partialScrapes++;
    }
  }

  const each = (count: number, work: (index: number) => Promise<unknown>) => fanOut(Array(count).keys(), WRITERS, work);
  const mark = (index: number, id: string) => ok("POST", `/v1/spaces/s${index}/activity`, { ids: [id] });
  const sourceName = (index: number) => (index === 0 ? "default" : `s${index}`);
  const send = (index: number, path: string) =>
    ok("POST", `/v1/logs?source=${sourceName(index)}`, { host: "a.example", path, status: 200 });

  async function write() {
    await each(spaces, async (index) => {
      await ok("PUT", `/v1/spaces/s${index}`, { idFormat: "text", capacity: 1000 });
      await mark(index, "ann");
    });
    await each(sources, async (index) => {
      await ok("PUT", `/v1/sources/${sourceName(index)}`, { sinks: [{ name: "all", type: "r2" }] });
      await send(index, "/first");
    });
    if (spaces === MAX_SPACES) assert.equal((await service.request("PUT", "/v1/spaces/extra")).status, 409);
    if (sources === MAX_SOURCES) assert.equal((await service.request("PUT", "/v1/sources/extra", {})).status, 409);
    await log(`Made ${spaces} spaces and ${sources} sources. Writing to each again, beside the cron trigger.`);
    await Promise.all([
      service.cron(),
      each(spaces, (index) => mark(index, "bob")),
      each(sources, (index) => send(index, "/second")),
    ]);
  }

  await Promise.all([scrapeThroughout(), write().finally(() => (isWriting = false))]);

  async function checkFigures() {
    const samples = await scrape();
    assert.deepEqual(
      ["activity_up", "active_devices", "source_up", "sink_delivered_records_total"].map((name) =>
        sumOf(samples, name),
      ),
      [spaces, 2 * spaces, sources, 2 * sources],
    );
    assert.equal(sumOf(samples, "ingest_lines_total", { result: "accepted" }), 2 * sources);
  }

  await log("Waiting for all of them to be idle.");
  // The clock passes the last period of use twice, since the alarms that are due begin others.
  for (const minutes of [6, 12]) {
    await service.setClock(Date.now() + minutes * 60_000, { frozen: true });
    await service.runAlarms();
  }
  await service.setClock(Date.now() + 20 * 60_000, { frozen: true });
  await eventually("a whole scrape", () => checkFigures().then(() => true), 600_000);
  await service.cron();
  assert.deepEqual(failures(), []);
  await service.restart();
  assert.deepEqual(await callsDuring(service, () => checkFigures().then(() => service.cron())), {});
  await each(spaces, async (index) => assert.ok((await ok("GET", `/v1/spaces/s${index}/backups`)).backups.length > 0));
  assert.deepEqual(failures(), []);
  return tally;
}
