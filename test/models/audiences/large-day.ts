import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { MB } from "../../../src/platform/units.ts";
import { addDays } from "../../../src/spaces/calendar.ts";
import { CONTAINER_SPAN, valuesOf } from "../../../src/structures/roaring/container.ts";
import { RoaringReader } from "../../../src/structures/roaring/reader.ts";
import { Roaring } from "../../../src/structures/roaring/roaring.ts";
import { joinBytes, RoaringWriter } from "../../../src/structures/roaring/writer.ts";
import { inspect } from "../../harness/inspector.ts";
import { seconds } from "../../harness/load.ts";
import { freePort } from "../../harness/programs.ts";
import { seededRandom } from "../../harness/random.ts";
import { ADMIN_TOKEN, Service } from "../../harness/service.ts";
import { containerSizes, randomContainer } from "./sample.ts";

const SPACE = "/v1/spaces/large";
const BATCH = 100_000;

/** The day in the portable format, made as it is sent. `onContainer` sees each container go by. */
function* dayPieces(active: number, offsets: number, onContainer) {
  const random = seededRandom(1);
  const outlines = containerSizes(active, offsets)
    .map((size, key) => ({
      start: key * CONTAINER_SPAN,
      size,
      isRun: false,
      bytes: Math.min(2 * size, CONTAINER_SPAN / 8),
    }))
    .filter(({ size }) => size > 0);
  const writer = new RoaringWriter(outlines, 64);
  yield writer.header;
  for (let start = 0; start < outlines.length; start += 64) {
    const row = outlines
      .slice(start, start + 64)
      .map(({ start, size }) => randomContainer(start / CONTAINER_SPAN, size, offsets, random));
    row.forEach(onContainer);
    yield joinBytes(writer.write(new Roaring(row)));
  }
}

async function put(url: string, pieces: Iterable<Uint8Array>) {
  const sending = request(url, { method: "PUT", headers: { authorization: `Bearer ${ADMIN_TOKEN}` } });
  Readable.from(pieces).pipe(sending);
  return JSON.parse(await text((await once(sending, "response"))[0]));
}

/**
 * Loads one day of `active` devices among `offsets`, marks some of them and some newcomers on the next day, and checks
 * every count. Returns each step's time, sampling included, and memory. Locally the Worker and all the objects share one isolate, so its
 * memory bounds that of each.
 */
export async function loadLargeDay({ active, offsets, marked }: { active: number; offsets: number; marked: number }) {
  const inspectorPort = await freePort();
  const service = await Service.start({ inspectorPort });
  const inspector = await inspect(inspectorPort);
  const steps = [];
  async function step(name: string, work: () => Promise<unknown>) {
    let taken = 0;
    const { samples, liveBytes, withGarbageBytes } = await inspector.peakMemory(async () => {
      taken = await seconds(work);
    });
    steps.push({
      step: name,
      seconds: taken,
      samples,
      "peak MB": liveBytes / MB,
      "with garbage": withGarbageBytes / MB,
    });
  }

  try {
    // workerd answers the inspector only while it waits for something, so memory is sampled between calls to Ranges.
    await service.setFaults([{ call: "RANGE", when: "delay", delayMs: 2 }]);
    await service.ok("PUT", SPACE, { idFormat: "offset", capacity: offsets + marked });
    const [first, second] = [-2, -1].map((days) => addDays(new Date().toISOString().slice(0, 10), days));
    const drawn: number[] = [];
    const each = Math.ceil((marked / 2) * (CONTAINER_SPAN / offsets));
    await step(`replace a day with ${active.toLocaleString("en")} devices`, async () => {
      const pieces = dayPieces(active, offsets, (held) => {
        for (const value of valuesOf(held).subarray(0, each)) drawn.push(held.key * CONTAINER_SPAN + value);
      });
      const reply = await put(`${service.url}${SPACE}/activity/${first}?format=roaring64`, pieces);
      assert.deepEqual(reply, { count: active, rejected: 0, errors: [] });
    });

    const [back, newcomers] = [Math.min(drawn.length, marked / 2), marked / 2];
    const ids = [...drawn.slice(0, back), ...Array.from({ length: newcomers }, (_, index) => offsets + index)];
    const batches = Math.ceil(ids.length / BATCH);
    await step(`mark ${ids.length.toLocaleString("en")} on the next day, scattered`, async () => {
      for (let batch = 0; batch < batches; batch++) {
        await service.ok("POST", `${SPACE}/activity`, {
          ids: ids.filter((_, at) => at % batches === batch),
          time: second,
          event: "open",
          properties: { batch },
        });
      }
    });

    const on = (day: string) => ({ active: { from: day, to: day } });
    const count = async (audience) => (await service.ok("POST", `${SPACE}/count`, { audience })).count;
    await step("count the day", async () => assert.equal(await count(on(first)), active));
    await step("count those who did not come back", async () => {
      assert.equal(await count({ and: [on(first), { not: on(second) }] }), active - back);
    });
    await step("active and new on both days", async () => {
      const { points } = await service.ok("GET", `${SPACE}/activity?from=${first}&to=${second}`);
      assert.deepEqual(
        points.map((point) => [point.active, point.new]),
        [
          [active, active],
          [ids.length, newcomers],
        ],
      );
    });
    await step("retention", async () => {
      const { cohorts } = await service.ok("GET", `${SPACE}/retention?from=${first}&to=${first}&periods=2`);
      assert.deepEqual(cohorts[0].retained, [active, back]);
    });

    // Each batch has given its devices a value of its own.
    const sizes = (count: number) =>
      Array.from({ length: batches }, (_, batch) => [String(batch), Math.ceil((count - batch) / batches)]);
    const sameGroups = (groups, figure, expected) =>
      assert.deepEqual(new Map(groups.map((group) => [group.value, figure(group)])), new Map(expected));
    await step(`import an event for those ${ids.length.toLocaleString("en")}, with a property`, async () => {
      for (let start = 0; start < ids.length; start += 2 * BATCH) {
        const rows = ids.slice(start, start + 2 * BATCH).map((id) => `${id},today,buy,c${id % 250}\n`);
        await service.ok("POST", `${SPACE}/activity/import`, `id,time,event,country\n${rows.join("")}`);
      }
    });
    await step("count the day by a property", async () => {
      const { groups } = await service.ok("POST", `${SPACE}/count`, { audience: on(first), by: "batch" });
      sameGroups(groups, (group) => group.count, [...sizes(back), [null, active - back]]);
    });
    await step("count those active on two days, with one of some values", async () => {
      const often = { active: { from: "-2d", to: "-1d", atLeast: 2 } };
      const inSome = { property: { country: ["c1", "c7", "c249"] } };
      const expected = ids.slice(0, back).filter((id) => [1, 7, 249].includes(id % 250));
      assert.equal(await count({ and: [often, inSome] }), expected.length);
    });
    await step("retention by a property of 250 values, within an audience", async () => {
      const query = `from=-30d&to=${first}&by=country&audience=${JSON.stringify({ not: { property: { country: null } } })}`;
      const { cohorts, groups } = await service.ok("GET", `${SPACE}/retention?${query}`);
      assert.deepEqual(cohorts.at(-1).retained.slice(0, 2), [back, back]);
      assert.equal(groups.length, 250);
    });
    await step("a funnel within a day, by a property", async () => {
      const funnel = { steps: ["open", "buy", "buy"], from: first, to: "today", withinDays: 1, by: "batch" };
      const { groups } = await service.ok("POST", `${SPACE}/funnel`, funnel);
      sameGroups(groups, (group) => group.counts[2], sizes(ids.length));
    });
    await step("a device's profile", async () => {
      assert.equal((await service.ok("GET", `${SPACE}/ids/${ids[0]}/profile`)).active.length, 3);
    });
    await step("export the day", async () => {
      const reader = new RoaringReader(64);
      let size = 0;
      for await (const piece of (await service.fetch("GET", `${SPACE}/activity/${first}?format=roaring64`)).body) {
        for (const held of reader.push(piece)) size += held.size;
      }
      reader.end();
      assert.equal(size, active);
    });
    await step("erase some of them", async () => {
      const leaving = ids.filter((_, at) => at % 200 === 0);
      await service.ok("POST", `${SPACE}/ids/erase`, { ids: leaving });
      assert.equal(await count({ not: { property: { batch: null } } }), ids.length - leaving.length);
    });
    return steps;
  } finally {
    inspector.close();
    await service.stop();
  }
}
