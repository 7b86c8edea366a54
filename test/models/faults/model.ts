import assert from "node:assert/strict";
import { DAY_MS, HOUR_MS } from "../../../src/platform/units.ts";
import { parseScrape, sumOf } from "../../harness/scrape.ts";
import type { Service } from "../../harness/service.ts";
import { PushModel } from "./push.ts";

export const SPACE = "/v1/spaces/app";
export const DOMAINS = ["a.example", "b.example", "c.example", "d.example"];
/** These come with the frozen data of 0.2.0, so a stretch of seeds begins with their migration. */
export const OLD_DOMAINS = ["site0.example.com", "site1.example.com"];
export const PRICE = 700;

export interface LogRecord {
  requestId: string;
  time: string;
  host: string;
  path: string;
  status: number;
  bytes: number;
  deviceId?: string;
}

const sorted = (values: Iterable<string>) => [...values].sort();
const linesOf = (text: string) => text.split("\n").filter(Boolean);

/** What the service has acknowledged, in plain collections and with none of the product's code. */
export class Model {
  readonly batches: LogRecord[][] = [];
  /** The requests that each of OLD_DOMAINS had in 0.2.0. */
  readonly oldRequests = new Map<string, number>();
  /** Records sent at least once, acknowledged or not. */
  recordsTried = 0;
  /** Every ID that must have an offset, with the offset once a reply has shown it. */
  readonly offsets = new Map<string, number | undefined>();
  readonly retiredOffsets = new Set<number>();
  readonly erased = new Set<string>();
  readonly readers = new Set<string>();
  readonly optedOut = new Set<string>();
  readonly optOutsTried = new Set<string>();
  /** Handed out in a reply that was lost, and opted out before it was asked for again. */
  possiblyMessaged = 0;
  /** Handed to a sender, and not reported as failed. */
  readonly messaged = new Set<string>();
  /** Resting for a campaign other than `sale`. */
  readonly reservedByOthers = new Set<string>();
  readonly push = new PushModel();
  /** Names the space's objects. */
  spaceKey = "";

  /** The space's zone, in which it is about noon, so that no budget renews during a run. */
  readonly hoursWest = new Date().getUTCHours() - 12;
  readonly days = [3, 2, 1].map((back) => this.dayOf(Date.now() - back * DAY_MS));
  readonly active = new Map(this.days.map((day) => [day, new Set<string>()]));
  /** Imported with this `first_seen`. */
  readonly dated = new Map(this.days.map((day) => [day, new Set<string>()]));

  dayOf(time: number | string): string {
    return new Date(new Date(time).getTime() - this.hoursWest * HOUR_MS).toISOString().slice(0, 10);
  }

  noonMs(day: string): number {
    return Date.parse(day) + (12 + this.hoursWest) * HOUR_MS;
  }

  assigned(ids: string[], offsets?: number[]): void {
    for (const [at, id] of ids.entries()) {
      const known = this.offsets.get(id);
      if (offsets) assert.equal(offsets[at], known ?? offsets[at] ?? "an offset", `The offset of ${id} changed`);
      this.offsets.set(id, offsets?.[at] ?? known);
    }
  }

  marked(ids: string[], day: string): void {
    this.assigned(ids);
    for (const id of ids) this.active.get(day).add(id);
  }

  async checkLogs(service: Service): Promise<void> {
    const scrape = parseScrape(await service.ok("GET", "/metrics"));
    for (const [domain, before] of this.oldRequests) {
      const requests = before + this.batches.flat().filter(({ host }) => host === domain).length;
      const summary = await service.ok("GET", `/v1/domains/${domain}/summary`);
      assert.deepEqual([summary.requests, sumOf(scrape, "http_requests_total", { domain })], [requests, requests]);
    }
    for (const domain of DOMAINS) {
      const records = this.batches.flat().filter(({ host }) => host === domain);
      const paths = {};
      for (const { path } of records) paths[path] = (paths[path] ?? 0) + 1;
      const { requests, bytes } = await service.ok("GET", `/v1/domains/${domain}/summary`);
      const { items } = await service.ok("GET", `/v1/domains/${domain}/top/path?limit=100`);
      assert.deepEqual(
        {
          requests,
          bytes,
          scraped: sumOf(scrape, "http_requests_total", { domain }),
          paths: Object.fromEntries(items.map(({ key, lower }) => [key, lower])),
        },
        {
          requests: records.length,
          bytes: records.reduce((sum, record) => sum + record.bytes, 0),
          scraped: records.length,
          paths,
        },
      );
    }
  }

  async checkBatchLog(service: Service): Promise<void> {
    const logged: string[] = [];
    for (const { url } of (await service.ok("GET", "/v1/sources/faults/batches?limit=1000")).batches) {
      const text = await service.ok("GET", url);
      logged.push(...linesOf(text).map((line) => JSON.parse(line).requestId));
    }
    assert.deepEqual(sorted(logged), sorted(this.batches.flat().map(({ requestId }) => requestId)));
  }

  /** `space` may be a restored copy. Returns the audit. */
  async checkDevices(service: Service, space = SPACE) {
    const rows = linesOf(await service.ok("GET", `${space}/ids/export?full=false`)).slice(1);
    const [ids, offsets] = [0, 1].map((column) => rows.map((row) => row.split(",")[column]));
    assert.deepEqual(sorted(ids), sorted(this.offsets.keys()));
    this.assigned(ids, offsets.map(Number));
    const audit = await service.ok("GET", `${space}/ids/audit`);
    const given = new Set([...offsets.map(Number), ...this.retiredOffsets]);
    assert.equal(given.size, ids.length + this.retiredOffsets.size, "An offset was given twice");
    assert.deepEqual([audit.assigned, audit.erased], [ids.length, this.retiredOffsets.size]);
    assert.equal(audit.assigned + audit.leased + audit.erased + audit.gaps, audit.highWater);
    assert.equal((await service.ok("POST", `${space}/count`, { audience: { all: true } })).count, ids.length);

    const { points } = await service.ok("GET", `${space}/activity?from=${this.days[0]}&to=${this.days.at(-1)}`);
    const seen = new Set<string>();
    const expected = [...this.active].map(([day, active]) => {
      const before = seen.size;
      for (const id of [...active, ...this.dated.get(day)]) seen.add(id);
      return [active.size, seen.size - before];
    });
    assert.deepEqual(
      points.map((point) => [point.active, point.new]),
      expected,
    );
    assert.deepEqual(sorted(linesOf(await service.ok("GET", `${space}/sets/readers`))), sorted(this.readers));
    return audit;
  }

  async checkMoney(service: Service): Promise<void> {
    const { campaigns, reach } = await service.ok("GET", `${SPACE}/kpis`);
    const { spent, held } = campaigns.find(({ name }) => name === "sale");
    const size = this.messaged.size + this.possiblyMessaged;
    const reached = size + this.reservedByOthers.size;
    assert.deepEqual({ spent, held, reached: reach.reached }, { spent: size * PRICE, held: 0, reached });
  }
}
