import assert from "node:assert/strict";
import { MAX_EVENTS, MAX_MEMBERS_PAGE } from "../../../src/platform/limits/audiences.ts";
import { MAX_MESSAGES, MAX_RECIPIENTS_PER_CALL, MAX_RESERVED } from "../../../src/platform/limits/campaigns.ts";
import { DEVICE_IDS_PER_SHARD, MAX_BATCH_IDS, MAX_TEXT_ID_BYTES } from "../../../src/platform/limits/devices.ts";
import { MAX_ENDPOINT_BYTES, MAX_PUSHED_CONTENT_BYTES, PUSH_BATCH } from "../../../src/platform/limits/push.ts";
import { addDays } from "../../../src/spaces/calendar.ts";
import { RANGE_SPAN, ROW_SPAN } from "../../../src/spaces/range/layout.ts";
import { writeRoaring } from "../../../src/structures/roaring/writer.ts";
import { seededRandom } from "../../harness/random.ts";
import { randomBitmap } from "../audiences/sample.ts";
import { deviceId, idsBody, numbersFrom } from "../ids/stream.ts";
import { tableOf } from "../push/browsers.ts";
import { namesOf, newPushSpace } from "../push/space.ts";
import { startStandIn } from "../push/stand-in.ts";
import { eightUploads } from "./log-scenarios.ts";
import { atOnce, type Bench, counted, megabytes, patiently } from "./measure.ts";

const DAY_ROW = ",2026-01-01\n";

/** One shard takes it all, so its partitions grow to their largest, merge and split. */
export async function importAndMerge({ service, sized, step }: Bench) {
  const space = "/v1/spaces/imported";
  const rows = sized(1_900_000, 30_000);
  await service.ok("PUT", space, { capacity: DEVICE_IDS_PER_SHARD });
  // Multiplying by a prime scatters the offsets, as a table in the order of its IDs does.
  const lines = numbersFrom(0, rows).map((row) => `${deviceId(row)},${(row * 104_729) % rows}${DAY_ROW}`);
  const body = Buffer.from(lines.join(""));
  const tried = sized(500_000, 30_000);
  await step(`A dry run of ${counted(tried)} rows`, async () => {
    const part = lines.slice(0, tried).join("");
    assert.equal((await service.ok("POST", `${space}/ids/import?dryRun=true`, part)).imported, tried);
  });
  await step(
    `An import of ${counted(rows)} rows (${megabytes(body.length)}) into one shard, with its merges`,
    async () => {
      assert.equal((await service.ok("POST", `${space}/ids/import`, body)).imported, rows);
    },
  );
  await step("Backing that space up", () => service.ok("POST", `${space}/backups`));
}

export async function largeBatches({ service, sized, step }: Bench) {
  const size = sized(MAX_BATCH_IDS, 2000);
  await service.ok("PUT", "/v1/spaces/text", { idFormat: "text" });
  const longIds = (first: number) => numbersFrom(first, size).map((each) => `${each}`.padEnd(MAX_TEXT_ID_BYTES, "x"));
  const sendEight = (space: string, bodyOf: (first: number) => Buffer) => {
    const bodies = numbersFrom(0, 8).map((index) => bodyOf(index * size));
    return atOnce(8, async (index) => {
      assert.equal((await patiently(service, "POST", `/v1/spaces/${space}/activity`, bodies[index])).accepted, size);
    });
  };
  await step(`Eight batches of ${counted(size)} new device IDs at once`, () =>
    sendEight("default", (first) => idsBody(numbersFrom(first, size))),
  );
  await step(`Eight batches of ${counted(size)} of the longest text IDs at once`, () =>
    sendEight("text", (first) => Buffer.from(JSON.stringify({ ids: longIds(first) }))),
  );
  await step(`Eight pages of ${counted(size)} of those at once`, () =>
    atOnce(8, async () => {
      const page = await patiently(service, "POST", "/v1/spaces/text/members", {
        audience: { all: true },
        limit: size,
      });
      assert.equal(page.ids.length, size);
    }),
  );
}

/** One whole Range with random members, which is the most that a bitmap can take. */
export async function queryAndReserve({ service, sized, step }: Bench, dayCount = sized(30, 3)) {
  const ok = (method: string, path: string, body?: unknown) => service.ok(method, `/v1/spaces/dense${path}`, body);
  const span = sized(RANGE_SPAN);
  const members = Math.floor(span / 6);
  const today = new Date().toISOString().slice(0, 10);
  const days = numbersFrom(0, dayCount).map((back) => addDays(today, -1 - back));
  const random = seededRandom(4);
  const bodies = numbersFrom(0, 3).map(() => writeRoaring(randomBitmap(members, span, random), 64));
  await ok("PUT", "", { idFormat: "offset" });
  await step(`Uploading ${days.length} days of ${counted(members)} devices`, async () => {
    for (const [at, day] of days.entries()) await ok("PUT", `/activity/${day}?format=roaring64`, bodies[at % 3]);
  });
  const lately = (back: number) => ({ from: addDays(today, -back), to: today });
  const audience = {
    and: [{ active: lately(1099) }, { or: [1097, 1098, 1099].map((back) => ({ new: lately(back) })) }],
  };
  await step("A count and a page of an audience of 4,397 bitmaps", async () => {
    const { count } = await ok("POST", "/count", { audience });
    assert.equal(count, (await ok("POST", "/count", { audience: { all: true } })).count);
    const { offsets } = await ok("POST", "/members", { audience, limit: MAX_MEMBERS_PAGE });
    assert.equal(offsets.length, Math.min(count, MAX_MEMBERS_PAGE));
  });
  await step("Retention and rolling counts over those days", async () => {
    assert.equal((await ok("GET", `/retention?from=${days.at(-1)}&cohort=active`)).cohorts[0].size, members);
    await ok("GET", "/activity?rolling=30");
  });
  const caps = [1, 2, 7, 30].map((window) => ({ sends: 3 * window, windowSeconds: window * 86_400 }));
  await ok("PUT", "/policy", { restSeconds: 3600, caps });
  const limit = sized(MAX_RESERVED);
  await step(`Two reservations of ${counted(limit)} under four caps`, async () => {
    for (const key of ["first", "second"]) {
      assert.equal((await ok("PUT", `/reservations/${key}`, { audience, limit })).count, limit);
    }
  });
  await step("The largest claim, settling it, and the KPIs", async () => {
    const { ids } = await ok("POST", "/reservations/second/claim", { limit: MAX_RECIPIENTS_PER_CALL });
    assert.equal(ids.length, Math.min(limit, MAX_RECIPIENTS_PER_CALL));
    await ok("POST", "/reservations/second/settle", { failed: ids });
    assert.equal((await ok("GET", "/kpis")).reach.reached, 2 * limit - ids.length);
  });
}

/** A small table can give a Range a bitmap for every day and event. Its backups must not list them all in memory. */
export async function manyBitmaps({ service, sized, step }: Bench) {
  const ok = (method: string, path: string, body?: unknown) => service.ok(method, `/v1/spaces/${path}`, body);
  const count = sized(400_000, 25_000);
  const eventOf = (row: number) => Math.floor(row / 1000) % MAX_EVENTS;
  const idOf = (row: number) => Math.floor(row / 1000 / MAX_EVENTS) * ROW_SPAN + (row % 5000);
  const rows = numbersFrom(0, count).map((row) => `${idOf(row)},-${row % 1000}d,event-${eventOf(row)}\n`);
  await ok("PUT", "history", { idFormat: "offset" });
  await step(`An import of ${counted(count)} events, each in a bitmap of its own`, async () => {
    assert.equal((await ok("POST", "history/activity/import", `id,time,event\n${rows.join("")}`)).imported, count);
  });
  await step("Backing those up twice, and restoring them", async () => {
    for (const id of [1, 2]) {
      await ok("POST", "history/activity", { ids: [id] });
      await ok("POST", "history/backups");
    }
    await ok("POST", "copy/restore", { from: "history" });
    const asked = "activity?from=-999d&event=event-7";
    assert.deepEqual(await ok("GET", `copy/${asked}`), await ok("GET", `history/${asked}`));
  });
}

/** The longest endpoints and contents, with as many batches under way as the Dispatcher allows. */
export async function webPush({ service, sized, step }: Bench) {
  const standIn = await startStandIn();
  standIn.keeps = false;
  try {
    const space = await newPushSpace(service, [standIn.origin]);
    const ids = namesOf("u", 4 * sized(PUSH_BATCH, 50));
    const pathBytes = MAX_ENDPOINT_BYTES - standIn.origin.length - 1;
    const table = tableOf(ids.map((id) => ({ id, ...standIn.subscription(id.padEnd(pathBytes, "x")) })));
    await step(
      `An import of ${counted(ids.length)} of the longest subscriptions (${megabytes(table.length)})`,
      async () => {
        assert.equal((await space.ok("POST", "/subscriptions/import", table)).accepted, ids.length);
      },
    );
    const content = { title: "Sale", body: "x".repeat(MAX_PUSHED_CONTENT_BYTES - 100), url: "https://shop.example/" };
    await space.ok("PATCH", "/campaigns/sale", { messages: namesOf("m", MAX_MESSAGES).map((id) => ({ id, content })) });
    await step("Sending the largest messages to them, as four reservations at once", async () => {
      await atOnce(4, async (n) => {
        assert.equal((await space.send(`r${n}`, { limit: ids.length / 4 })).outcomes.sent, ids.length / 4);
      });
    });
    await step("Backing them up, and erasing them", async () => {
      await space.ok("POST", "/backups");
      assert.equal((await space.ok("POST", "/ids/erase", { ids })).erased, ids.length);
    });
  } finally {
    await standIn.stop();
  }
}

/** Production may put shards, Ranges and uploads in one isolate too, each with its caches full. */
export async function together(bench: Bench) {
  const unmeasured = { ...bench, step: (_: string, work: () => Promise<void>) => work() };
  const { service, sized } = bench;
  for (let batch = 0; batch < sized(20); batch++) {
    await service.ok(
      "POST",
      "/v1/spaces/default/ids/resolve",
      idsBody(numbersFrom(batch * MAX_BATCH_IDS, MAX_BATCH_IDS)),
    );
  }
  await queryAndReserve(unmeasured, 5);
  await eightUploads({ ...bench, step: (name, work) => bench.step(`${name}, beside full shards and Ranges`, work) });
}
