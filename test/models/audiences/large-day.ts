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
    await step("export the day", async () => {
      const reader = new RoaringReader(64);
      let size = 0;
      for await (const piece of (await service.fetch("GET", `${SPACE}/activity/${first}?format=roaring64`)).body) {
        for (const held of reader.push(piece)) size += held.size;
      }
      reader.end();
      assert.equal(size, active);
    });
    return steps;
  } finally {
    inspector.close();
    await service.stop();
  }
}
