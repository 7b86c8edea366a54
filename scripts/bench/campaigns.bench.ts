// Ten million in the audience and ten million resting in ten expiry groups, scattered over 50 million offsets.
import { strict as assert } from "node:assert";
import { seconds, send } from "../../test/harness/load.ts";
import { seededRandom } from "../../test/harness/random.ts";
import { newSpace } from "../../test/models/campaigns/space.ts";
import { type BenchOptions, benchService, median, printTable } from "./bench.ts";
import { startRedisServer } from "./peers/redis.ts";

const GROUPS = 10;
const GROUP_KEYS = Array.from({ length: GROUPS }, (_, group) => `resting${group}`);
const AUDIENCES = ["first", "second"];
const COUNTS = 200;
const RESERVATIONS = 9;

const ADD_PICKED = `for first = 1, #picked, 5000 do
  redis.call('SADD', KEYS[#KEYS], unpack(picked, first, math.min(first + 4999, #picked)))
end
return picked`;
/** The whole job: it learns how many are eligible, and picks among them all. */
const RESERVE_BY_DIFFERENCE = `redis.call('SDIFFSTORE', 'eligible', unpack(KEYS))
local picked = redis.call('SPOP', 'eligible', ARGV[1])
${ADD_PICKED}`;
/** Less than the job, as fast as sets allow: it stops at the limit, and so counts neither eligible nor skipped. */
const RESERVE_BY_SCAN = `local picked, cursor, limit = {}, '0', tonumber(ARGV[1])
repeat
  local page = redis.call('SSCAN', KEYS[1], cursor, 'COUNT', 2000)
  local left = page[2]
  cursor = page[1]
  for key = 2, #KEYS do
    local resting, free = #left > 0 and redis.call('SMISMEMBER', KEYS[key], unpack(left)) or {}, {}
    for n = 1, #resting do if resting[n] == 0 then free[#free + 1] = left[n] end end
    left = free
  end
  for n = 1, math.min(#left, limit - #picked) do picked[#picked + 1] = left[n] end
until #picked == limit or cursor == '0'
${ADD_PICKED}`;

function drawMembers(span: number, random: () => number): Map<string, number[]> {
  const members = new Map([...AUDIENCES, ...GROUP_KEYS].map((name) => [name, []]));
  for (let offset = 0; offset < span; offset++) {
    for (const name of AUDIENCES) if (random() < 0.2) members.get(name).push(offset);
    members.get(GROUP_KEYS[Math.floor(random() * 5 * GROUPS)])?.push(offset);
  }
  return members;
}

/** The median time of `work` in milliseconds. */
async function medianMs(times: number, work: (round: number) => Promise<unknown>): Promise<number> {
  const taken = [];
  for (let round = 0; round < times; round++) taken.push(await seconds(() => work(round)));
  return 1000 * median(taken);
}

async function measureOurs(options: BenchOptions, members: Map<string, number[]>, limit: number) {
  const { service, seconds: profiled } = await benchService(options);
  try {
    const space = await newSpace(service);
    for (const [name, offsets] of members) await space.putSet(name, offsets);
    const reservations = `${service.url}${space.base}/reservations`;
    const reserve = async (key: string, set: string, more = {}) => {
      const body = JSON.stringify({ audience: { set }, limit, restSeconds: 3600, ...more });
      return JSON.parse(await send("PUT", `${reservations}/${key}`, body));
    };
    for (const [group, name] of GROUP_KEYS.entries()) {
      await reserve(name, name, { limit: 10_000_000, restSeconds: 3600 * (1 + group) });
    }
    const eligible = [];
    const figures = { eligible, countMs: 0, reserveMs: 0 };
    const count = async (round: number) => {
      eligible[round % 2] = (await reserve("dry?dryRun=true", AUDIENCES[round % 2])).eligible;
    };
    await profiled(async () => {
      figures.countMs = await medianMs(COUNTS, count);
    });
    await profiled(async () => {
      figures.reserveMs = await medianMs(RESERVATIONS, async (round) => {
        await reserve(`r${round}`, AUDIENCES[0]);
        const page = await send("GET", `${reservations}/r${round}/recipients?limit=${limit}`);
        assert.equal(JSON.parse(page).ids.length, limit);
      });
    });
    return figures;
  } finally {
    await service.stop();
  }
}

async function measureBitmaps(redis, members: Map<string, number[]>, span: number, eligible: number[]) {
  for (const [name, offsets] of members) {
    const bits = Buffer.alloc(Math.ceil(span / 8));
    for (const offset of offsets) bits[offset >>> 3] |= 0x80 >>> (offset & 7);
    await redis.set(name, bits);
  }
  // Counting those who rest, and subtracting from the audience's known size, spares Redis a NOT.
  const countAfter = (prepare) => async (round: number) => {
    const audience = AUDIENCES[round % 2];
    const replies = await prepare(redis.multi()).bitop("AND", "both", "union", audience).bitcount("both").exec();
    assert.equal(members.get(audience).length - replies.at(-1)[1], eligible[round % 2]);
  };
  const rebuiltMs = await medianMs(
    COUNTS,
    countAfter((calls) => calls.bitop("OR", "union", ...GROUP_KEYS)),
  );
  const keptMs = await medianMs(
    COUNTS,
    countAfter((calls) => calls),
  );
  await redis.flushall();
  return { rebuiltMs, keptMs };
}

async function measureSets(redis, members: Map<string, number[]>, limit: number) {
  const keys = [AUDIENCES[0], ...GROUP_KEYS];
  for (const name of keys) {
    const offsets = members.get(name);
    for (let first = 0; first < offsets.length; first += 50_000)
      await redis.sadd(name, offsets.slice(first, first + 50_000));
  }
  const reserveWith = (script: string) => async () => {
    assert.equal((await redis.eval(script, keys.length, keys, limit)).length, limit);
  };
  const scanMs = await medianMs(1, reserveWith(RESERVE_BY_SCAN));
  return { scanMs, differenceMs: await medianMs(1, reserveWith(RESERVE_BY_DIFFERENCE)) };
}

export async function run(options: BenchOptions): Promise<void> {
  const span = Math.round(50_000_000 * options.scale);
  const limit = Math.min(100_000, Math.round(100_000 * options.scale));
  const members = drawMembers(span, seededRandom(options.seed));
  const { eligible, countMs, reserveMs } = await measureOurs(options, members, limit);
  const { client, stop } = await startRedisServer();
  try {
    const { rebuiltMs, keptMs } = await measureBitmaps(client, members, span, eligible);
    const { scanMs, differenceMs } = await measureSets(client, members, limit);
    const row = (Work: string, ours: number, Peer: string, theirs: number, Target = "") => {
      return { Work, "edgetally, ms": ours, Peer, "Peer, ms": theirs, Ratio: ours / theirs, Target };
    };
    const reserving = `Reserve ${limit.toLocaleString("en")} and read them`;
    printTable([
      row(reserving, reserveMs, "Redis sets: SDIFFSTORE, SPOP, SADD", differenceMs, "under 0.1"),
      row(reserving, reserveMs, "Redis sets: SSCAN up to the limit, counting nothing", scanMs),
      row("Count the eligible", countMs, "Redis BITOP over the ten groups", rebuiltMs, "0.5"),
      row("Count the eligible", countMs, "Redis BITOP with their union kept", keptMs),
    ]);
    console.log("Redis keeps nothing on disk here. edgetally syncs each reservation before it replies.");
  } finally {
    await stop();
  }
}
