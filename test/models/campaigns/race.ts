import { strict as assert } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { RANGE_SPAN } from "../../../src/spaces/range/layout.ts";
import { eventually } from "../../harness/programs.ts";
import { seededRandom } from "../../harness/random.ts";
import type { Service } from "../../harness/service.ts";
import { newSpace } from "./space.ts";

const RANGES = [0, 1, 2, 64, 130];
const CLIENTS = 6;
const PRICE = 700;
/** Delays widen the moments between an object's write and its caller's, which is where a kill does most harm. */
const FAULTS = [
  { call: "RANGE.(pick|settlePick) ", when: "after", chance: 0.15, delayMs: 15 },
  { call: "RANGE.(pick|settlePick) ", when: "delay", chance: 0.3, delayMs: 15 },
];

/** A zone in which it is about noon, so that no budget renews during the run. */
function zoneAtNoon(): string {
  const hoursWest = new Date().getUTCHours() - 12;
  return `Etc/GMT${hoursWest < 0 ? "" : "+"}${hoursWest}`;
}

/**
 * Clients reserve, claim and settle at once while workerd is killed, and some walk away from a request that failed.
 * `recover` runs once they stop, and may hurry the alarm that finishes what they left. Throws if anything is amiss.
 */
export async function raceReservations(service: Service, { kills, seed, recover = async (_space: string) => {} }) {
  const random = seededRandom(seed);
  const space = await newSpace(service, { capacity: 9_000_000_000, timeZone: zoneAtNoon() });
  // Few people in each Range, so that reservations spill from one to the next as they run out.
  const people = RANGES.flatMap((range, n) =>
    Array.from({ length: 60 * kills * (n + 1) }, (_, at) => range * RANGE_SPAN + at * 37),
  );
  await space.putSet("everyone", people);
  await space.ok("PUT", "/policy", { restSeconds: 86_400 });
  const budgets = { tight: PRICE * 40 * kills, loose: PRICE * people.length };
  // This one's limit is its total budget, and it has the rules that keep state of their own.
  budgets.ruled = budgets.tight;
  const rules = { ruled: { dailyBudget: budgets.loose, totalBudget: budgets.ruled, maxPerDevice: 1, holdout: 0.2 } };
  await space.ok("PUT", "/publishers/site", { audience: { set: "everyone" }, dailyCapacity: 1, revenueShare: 0.5 });
  for (const [name, dailyBudget] of Object.entries(budgets)) {
    const pricing = { per: "send", amount: PRICE };
    await space.ok("PUT", `/campaigns/${name}`, {
      audience: { set: "everyone" },
      dailyBudget,
      pricing,
      messages: ["m", "n"],
      advertiser: name,
      ...rules[name],
    });
  }

  const tried = new Map<string, { campaign: string; claimed: number[]; reportedFailed: number[] }>();
  let interrupted = 0;
  let isRacing = true;
  /** The reply, or undefined if the client gave up. */
  async function insist(method: string, path: string, body?: object, headers?: object) {
    for (;;) {
      const reply = await space.request(method, path, body, { headers }).catch(() => undefined);
      if (reply?.status === 200) return reply.body;
      if (reply?.body.reason === "cancelled") return undefined;
      assert.ok(!reply || reply.status === 503, `${method} ${path} gave ${JSON.stringify(reply?.body)}`);
      interrupted++;
      await eventually("the service", () => service.ok("GET", "/healthz"));
      if (random() < 0.3) return undefined;
    }
  }
  async function client() {
    while (isRacing) {
      const key = `r${tried.size}`;
      const own = {
        campaign: ["tight", "ruled", "loose", "loose"][Math.floor(4 * random())],
        claimed: [],
        reportedFailed: [],
      };
      tried.set(key, own);
      const path = `/reservations/${key}`;
      const limit = 1 + Math.floor(random() * 120);
      if (!(await insist("PUT", path, { campaign: own.campaign, publisher: "site", limit }))) continue;
      for (let part = 0, remaining = 1; remaining > 0; part++) {
        // A cancellation races with the claim, which it may refuse.
        const [batch] = await Promise.all([
          insist("POST", `${path}/claim`, { limit: 50 }, { "idempotency-key": `${part}` }),
          random() < 0.15 && insist("DELETE", path),
        ]);
        if (!batch) break;
        const failed = batch.offsets.filter(() => random() < 0.2);
        own.claimed.push(...batch.offsets);
        own.reportedFailed.push(...failed);
        await insist("POST", `${path}/settle`, {
          failed,
          sent: batch.offsets.filter((each) => !failed.includes(each)),
        });
        remaining = batch.remaining;
      }
    }
  }
  async function killer() {
    for (let kill = 0; kill < kills && isRacing; kill++) {
      await service.setFaults(FAULTS, seed + kill);
      const goal = tried.size + 4 + random() * 12;
      while (isRacing && tried.size < goal) await sleep(3);
      await sleep(random() * 20);
      await service.restart();
    }
  }
  const stopping = (work: () => Promise<void>) => work().finally(() => (isRacing = false));
  const ends = await Promise.allSettled([killer, ...Array(CLIENTS).fill(client)].map(stopping));
  for (const end of ends) if (end.status === "rejected") throw end.reason;
  await recover(space.name);

  const totals = await eventually("the ledgers to agree with the Ranges", () => verify(space, tried, budgets), 100_000);
  return { reservations: tried.size, interrupted, ...totals };
}

async function verify(space, tried, budgets) {
  const holder = new Map<number, string>();
  const messaged = new Set<number>();
  const live = { tight: 0, loose: 0, ruled: 0 };
  let unknown = 0;
  for (const [key, { campaign, claimed, reportedFailed }] of tried) {
    assert.equal(new Set(claimed).size, claimed.length, `${key} handed someone out twice`);
    for (const device of claimed.filter((each) => !reportedFailed.includes(each))) {
      assert.ok(!messaged.has(device), `${device} was messaged twice`);
      messaged.add(device);
    }
    const { status, body } = await space.request("GET", `/reservations/${key}`);
    if (status === 404) continue;
    assert.equal(status, 200);
    // A cancelled reservation lists nobody. It keeps those who were claimed, even by a claim whose reply was lost.
    const kept = body.cancelled
      ? claimed.filter((each) => !reportedFailed.includes(each))
      : (await space.recipients(key)).offsets;
    if (body.cancelled) {
      const others = body.outcomes.reserved - body.outcomes.failed - kept.length;
      assert.ok(others >= 0 && others <= body.claimed - kept.length, `${key} gave back the wrong number`);
      live[campaign] += others;
      unknown += others;
    }
    for (const device of kept) {
      assert.equal(holder.get(device), undefined, `${device} is in ${key} and in another reservation`);
      holder.set(device, key);
      live[campaign]++;
    }
  }
  assert.ok(
    [...messaged].every((device) => holder.has(device)),
    "someone who was messaged is not resting",
  );
  const count = async (audience) => (await space.ok("POST", "/count", { audience })).count;
  const names = Object.keys(budgets);
  for (const { name, spent, held, funnel } of (await space.ok("GET", "/kpis")).campaigns) {
    assert.deepEqual(
      {
        spent,
        held,
        resting: name === "ruled" ? await count({ or: names.map((received) => ({ received })) }) : funnel.resting,
      },
      { spent: live[name] * PRICE, held: 0, resting: holder.size + unknown },
    );
    assert.ok(spent <= budgets[name], `${name} is over its budget`);
    assert.equal(await count({ received: name }), live[name]);
  }
  assert.equal(await count({ and: [{ received: "ruled" }, { holdout: "ruled" }] }), 0);
  assert.equal((await space.ok("GET", "/campaigns/ruled")).totalSpent, live.ruled * PRICE);
  for (const step of ["hour", "day"]) {
    const results = await space.ok("GET", `/kpis?step=${step}`);
    const sum = (table: string, figure: string, isWanted = (_) => true) =>
      results[table].filter(isWanted).reduce((all, row) => all + row[figure], 0);
    for (const name of names) {
      assert.equal(
        sum("advertisers", "spent", (row) => row.advertiser === name),
        live[name] * PRICE,
      );
      assert.equal(
        sum("messages", "sends", (row) => row.campaign === name),
        live[name],
      );
    }
    assert.equal(sum("publishers", "revenue"), ((holder.size + unknown) * PRICE) / 2);
  }
  return { messaged: messaged.size, resting: holder.size };
}
