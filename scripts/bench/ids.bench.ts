// The same streams of IDs against edgetally, Redis and PostgreSQL, one system at a time. Every write is synced.

import { packDeviceIds, unpackReply } from "../../src/spaces/tables/device-ids.ts";
import { inParallel, seconds, send } from "../../test/harness/load.ts";
import { Service } from "../../test/harness/service.ts";
import { CLIENTS, drawnBatches, freshBatches, resolveAll } from "../../test/models/ids/load.ts";
import { deviceId, deviceStream } from "../../test/models/ids/stream.ts";
import { type BenchOptions, benchService, printTable } from "./bench.ts";
import { type Peer, startPostgres, startRedis } from "./peers/id-tables.ts";
import { requestRate } from "./wrk.ts";

const MIX = { known: 0.14, fresh: 0.06 };
const SPACE = "/v1/spaces/default";
/** More than wrk can send in a second, so that its list of requests is never used twice. */
const SINGLES_A_SECOND = 40_000;

interface Work {
  name: string;
  batches: number[][];
  peer: "Redis" | "PostgreSQL";
  target?: number;
  asJson?: boolean;
}

function plan(stored: number, seed: number): Work[] {
  const cold = drawnBatches(deviceStream({ stored, known: 1, fresh: 0 }, seed), stored / 10);
  const fresh = [...freshBatches(stored, stored / 5)];
  const mixed = (round: number) =>
    drawnBatches(deviceStream({ stored, ...MIX, firstFresh: 2 * round * stored }, seed + 2 * round - 1), stored / 2.5);
  return [
    { name: "Known but cold", batches: cold, peer: "PostgreSQL", target: 1 },
    { name: "All new", batches: fresh, peer: "PostgreSQL", target: 2 },
    { name: "14% known, 6% new, 80% repeats", batches: mixed(1), peer: "Redis", target: 2 },
    { name: "That mix, as JSON", batches: mixed(2), peer: "Redis", asJson: true },
  ];
}

const rate = ({ batches }: Work, taken: number) => batches.reduce((sum, batch) => sum + batch.length, 0) / taken;

async function measurePeer(start: () => Promise<Peer>, stored: number, works: Work[], seed: number) {
  const peer = await start();
  const idsOf = (numbers: number[]) => numbers.map((number) => deviceId(number, seed));
  try {
    await inParallel(freshBatches(0, stored), CLIENTS, (numbers) => peer.load(idsOf(numbers)));
    await peer.settle();
    const rates = [];
    for (const work of works) {
      const batches = work.batches.map(idsOf);
      const resolve = async (ids: string[]) => {
        if ((await peer.resolve(ids)).includes(null)) throw new Error("A peer left an ID without an offset.");
      };
      rates.push(rate(work, await seconds(() => inParallel(batches, CLIENTS, resolve))));
    }
    return { rates, ...(await peer.size()) };
  } finally {
    await peer.stop();
  }
}

async function resolveJson(url: string, ids: string[]) {
  return JSON.parse(String(await send("POST", `${url}${SPACE}/ids/resolve`, JSON.stringify({ ids }))));
}

/** What the typed client sends for a long list of device IDs. */
async function resolvePacked(url: string, ids: string[]) {
  const reply = await send("POST", `${url}${SPACE}/ids/resolve/packed`, packDeviceIds(ids));
  return unpackReply(new Uint8Array(reply).buffer, ids.length);
}

async function measureOurs(options: BenchOptions, stored: number, works: Work[]) {
  const { seed, scale } = options;
  const { service, seconds } = await benchService(options);
  const audit = () => service.ok("GET", `${SPACE}/ids/audit`);
  // Counting everyone makes the shards feed the bitmaps, so that this work falls inside the time too.
  const settle = () => service.ok("POST", `${SPACE}/count`, { audience: { all: true } });
  try {
    await resolveAll(service.url + SPACE, freshBatches(0, stored), seed);
    await settle();
    const rates = [];
    for (const work of works) {
      // As the peers' clients do, ours starts from strings and encodes them inside the time.
      const batches = work.batches.map((numbers) => numbers.map((number) => deviceId(number, seed)));
      const resolve = async (ids: string[]) => {
        const { rejected } = await (work.asJson ? resolveJson : resolvePacked)(service.url, ids);
        if (rejected > 0) throw new Error("An ID was refused.");
      };
      rates.push(rate(work, await seconds(() => inParallel(batches, CLIENTS, resolve).then(settle))));
    }
    const { assigned, storedBytes } = await audit();

    const wrkSeconds = Math.ceil(5 * Math.min(scale, 1));
    const next = deviceStream({ stored, ...MIX, firstFresh: 3 * stored }, seed + 2);
    const paths = Array.from({ length: wrkSeconds * SINGLES_A_SECOND }, () => `${SPACE}/ids/${deviceId(next(), seed)}`);
    const singles = { empty: await requestRate(service.url, "GET", ["/healthz"], wrkSeconds), ids: 0 };
    await seconds(async () => {
      singles.ids = await requestRate(service.url, "PUT", paths, wrkSeconds);
    });
    return { rates, ids: assigned, bytes: storedBytes, singles };
  } finally {
    await service.stop();
  }
}

/** Counted apart, because counting takes the harness. It covers every object, merging and the bitmaps included. */
async function idsPerRowWritten(stored: number, seed: number): Promise<number> {
  const service = await Service.start();
  try {
    await resolveAll(service.url + SPACE, freshBatches(0, stored), seed);
    await service.runAlarms(Date.now() + 120_000);
    return stored / Object.values((await service.counts()).rowsWritten).reduce((sum, rows) => sum + rows, 0);
  } finally {
    await service.stop();
  }
}

export async function run(options: BenchOptions): Promise<void> {
  const stored = Math.ceil(500 * options.scale) * 10_000;
  const works = plan(stored, options.seed);
  const ours = await measureOurs(options, stored, works);
  if (options.profile) return;
  const peers = {
    Redis: await measurePeer(startRedis, stored, works, options.seed),
    PostgreSQL: await measurePeer(startPostgres, stored, works, options.seed),
  };
  if (Object.values(peers).some(({ ids }) => ids !== ours.ids)) throw new Error("The systems hold different IDs.");

  console.log(
    `IDs a second with ${stored.toLocaleString("en")} stored, in batches of 10,000 from ${CLIENTS} clients\n`,
  );
  printTable(
    works.map(({ name, peer, target }, index) => ({
      Work: name,
      edgetally: ours.rates[index],
      Redis: peers.Redis.rates[index],
      PostgreSQL: peers.PostgreSQL.rates[index],
      Target: target ? `${target}x ${peer}` : "",
      Ratio: ours.rates[index] / peers[peer].rates[index],
    })),
  );
  const { empty, ids } = ours.singles;
  printTable([
    {
      Work: "One ID a request, that mix, 100 connections",
      "Requests/s": ids,
      "Empty route": empty,
      Target: "0.5x",
      Ratio: ids / empty,
    },
  ]);
  printTable([
    {
      Measure: "Bytes an ID (edgetally: disk, both directions; Redis: memory, one; PostgreSQL: disk, one)",
      edgetally: ours.bytes / ours.ids,
      Redis: peers.Redis.bytes / ours.ids,
      PostgreSQL: peers.PostgreSQL.bytes / ours.ids,
      Target: "at most 40",
    },
    { Measure: "New IDs a row written", edgetally: await idsPerRowWritten(stored, options.seed), Target: "over 20" },
  ]);
}
