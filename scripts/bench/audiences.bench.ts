// Ten million of 50 million, minus ten sets of a million, beside Redis; and marking devices beside resolving them.

import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { DAY_MS } from "../../src/platform/units.ts";
import type { Roaring } from "../../src/structures/roaring/roaring.ts";
import { writeRoaring } from "../../src/structures/roaring/writer.ts";
import { inParallel, seconds, send } from "../../test/harness/load.ts";
import { seededRandom } from "../../test/harness/random.ts";
import { randomBitmap } from "../../test/models/audiences/sample.ts";
import { BATCH_IDS, CLIENTS, drawnBatches, freshBatches, resolveAll } from "../../test/models/ids/load.ts";
import { idsBody } from "../../test/models/ids/stream.ts";
import { type BenchOptions, benchService, median, printTable } from "./bench.ts";
import { startRedisServer } from "./peers/redis.ts";

/** Groups of an audience and ten sets. Together they are more than twice what the service caches. */
const GROUPS = 5;
const EXCLUDED = 10;
const WARM_UP_ROUNDS = GROUPS;
const MARKING_ROUNDS = 3;

/**
 * The names of an audience and its exclusions. No two rounds exclude the same ten sets, so the service can keep no union
 * of them, and no set comes twice in four rounds.
 */
function operands(round: number): string[] {
  const [group, shifted] = [round % GROUPS, (round + Math.floor(round / GROUPS)) % GROUPS];
  const excluded = Array.from({ length: EXCLUDED }, (_, at) => `excluded-${at === 0 ? shifted : group}-${at}`);
  return [`audience-${shifted}`, ...excluded];
}

function directoryBytes(directory: string): number {
  const files = readdirSync(directory, { recursive: true }).map((file) => statSync(join(directory, file)));
  return files.reduce((sum, file) => sum + (file.isFile() ? file.size : 0), 0);
}

function asRedisBitmap(bitmap: Roaring, span: number): Buffer {
  const bytes = Buffer.alloc(Math.ceil(span / 8));
  for (const offset of bitmap.values()) bytes[offset >>> 3] |= 128 >>> (offset & 7);
  return bytes;
}

/** Redis is told the audience's size, which spares it a NOT. */
async function countWithBitop(client, [audience, ...excluded]: string[], audienceSize: number): Promise<number> {
  const replies = await client
    .pipeline()
    .bitop("OR", "result", ...excluded)
    .bitop("AND", "result", "result", audience)
    .bitcount("result")
    .exec();
  return audienceSize - replies.at(-1)[1];
}

/** Redis sets take seconds and a gigabyte, so they get one group and one round. */
async function measureSets({ client, usedBytes }, bitmaps: Map<string, Roaring>, names: string[]) {
  await client.flushall("SYNC");
  const before = await usedBytes();
  for (const name of names) {
    const members = bitmaps.get(name).values();
    const starts = Array.from({ length: Math.ceil(members.length / BATCH_IDS) }, (_, batch) => batch * BATCH_IDS);
    await inParallel(starts, 2, (start) => client.sadd(name, Array.from(members.subarray(start, start + BATCH_IDS))));
  }
  const bytes = (await usedBytes()) - before;
  let count = 0;
  const taken = await seconds(async () => {
    count = await client.sdiffstore("result", ...names);
  });
  return { bytes, count, ms: 1000 * taken };
}

async function compareCounting(options: BenchOptions) {
  const [span, large, small] = [50e6, 10e6, 1e6].map((size) => Math.ceil(size * options.scale));
  const random = seededRandom(options.seed);
  const { service, seconds: timed } = await benchService(options);
  const redis = await startRedisServer();
  try {
    const url = `${service.url}/v1/spaces/bench`;
    const put = (name, bitmap) => send("PUT", `${url}/sets/${name}?format=roaring32`, writeRoaring(bitmap, 32));
    const count = async ([set, ...excluded]: string[]) => {
      const audience = { and: [{ set }, { not: { or: excluded.map((name) => ({ set: name })) } }] };
      return JSON.parse(String(await send("POST", `${url}/count`, JSON.stringify({ audience })))).count;
    };
    await send("PUT", url, JSON.stringify({ idFormat: "offset" }));
    const emptyBytes = directoryBytes(service.dataDirectory);
    const bitmaps = new Map<string, Roaring>();
    for (const name of Array.from({ length: GROUPS }, (_, round) => operands(round)).flat()) {
      bitmaps.set(name, randomBitmap(name.startsWith("audience") ? large : small, span, random));
      await put(name, bitmaps.get(name));
      await redis.client.set(name, asRedisBitmap(bitmaps.get(name), span));
    }
    // The files whole: SQLite's pages and log, and the bitmap of who is assigned, are counted too.
    const storedBytes = (directoryBytes(service.dataDirectory) - emptyBytes) / GROUPS;

    async function sideBySide(rounds: string[][]) {
      const times = { ours: [], bitop: [] };
      await timed(async () => {
        for (const names of rounds) {
          const counts = [];
          times.ours.push(await seconds(async () => counts.push(await count(names))));
          times.bitop.push(await seconds(async () => counts.push(await countWithBitop(redis.client, names, large))));
          assert.equal(counts[0], counts[1]);
        }
      });
      return [times.ours, times.bitop].map((all) => 1000 * median(all.slice(WARM_UP_ROUNDS)));
    }
    const rounds = Array.from({ length: GROUPS * GROUPS }, (_, round) => operands(round));
    const [freshMs, freshBitopMs] = await sideBySide(rounds);
    const [repeatedMs, repeatedBitopMs] = await sideBySide(rounds.map(() => rounds[0]));
    const [keptMs, keptBitopMs] = await sideBySide(rounds.map(([audience]) => [audience, ...rounds[0].slice(1)]));
    const sets = await measureSets(redis, bitmaps, rounds[0]);
    assert.equal(sets.count, await count(rounds[0]));
    return [
      row("count, other sets each time (ms)", freshMs, "Redis BITOP", freshBitopMs, "at most 3"),
      row("count, other audiences less the same sets (ms)", keptMs, "Redis BITOP", keptBitopMs, ""),
      row("count, the same sets again (ms)", repeatedMs, "Redis BITOP", repeatedBitopMs, ""),
      row("count, other sets each time (ms)", freshMs, "Redis SDIFFSTORE", sets.ms, "at most 0.01"),
      row("eleven sets, stored (MB)", storedBytes / 1e6, "Redis sets", sets.bytes / 1e6, "under 0.02"),
    ];
  } finally {
    await Promise.all([service.stop(), redis.stop()]);
  }
}

async function compareMarking(options: BenchOptions) {
  const { scale, seed } = options;
  const [stored, drawn] = [2e6, 1e6].map((size) => Math.ceil((size * scale) / BATCH_IDS) * BATCH_IDS);
  const random = seededRandom(seed);
  const { service, seconds: timed } = await benchService(options);
  try {
    const url = `${service.url}/v1/spaces/default`;
    await resolveAll(url, freshBatches(0, stored), seed);
    const rates = { resolving: [], marking: [] };
    for (let round = 0; round < MARKING_ROUNDS; round++) {
      const [toResolve, toMark] = [0, 1].map(() => drawnBatches(() => Math.floor(random() * stored), drawn));
      const post = (path: string, bodies: Buffer[]) =>
        inParallel(bodies, CLIENTS, (body) => send("POST", url + path, body));
      const day = new Date(Date.now() - round * DAY_MS).toISOString().slice(0, 10);
      const resolveBodies = toResolve.map((numbers) => idsBody(numbers, seed));
      const markBodies = toMark.map((numbers) =>
        Buffer.concat([Buffer.from(`{"time":"${day}",`), idsBody(numbers, seed).subarray(1)]),
      );
      rates.resolving.push(drawn / (await seconds(() => post("/ids/resolve", resolveBodies))));
      let counted: Buffer;
      // The count folds the journal, so none of the marking's work is left for later.
      const taken = await timed(async () => {
        await post("/activity", markBodies);
        counted = await send("POST", `${url}/count`, JSON.stringify({ audience: { active: { from: day, to: day } } }));
      });
      rates.marking.push(drawn / taken);
      assert.equal(JSON.parse(String(counted)).count, new Set(toMark.flat()).size);
    }
    const [marking, resolving] = [rates.marking, rates.resolving].map((all) => median(all) / 1000);
    return row("mark known devices (thousand/s)", marking, "resolving them", resolving, "at least 0.5");
  } finally {
    await service.stop();
  }
}

function row(measure: string, ours: number, peer: string, theirs: number, target: string) {
  return { measure, edgetally: ours, peer, "peer's": theirs, ratio: ours / theirs, target };
}

export async function run(options: BenchOptions): Promise<void> {
  printTable([...(await compareCounting(options)), await compareMarking(options)]);
}
