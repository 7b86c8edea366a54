// Drives the service through months of activity beside a model made of plain Sets. The model has its own calendar, from
// Intl and from walking day by day, so it shares no code with what it checks.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { seededRandom } from "../../harness/random.ts";
import type { Service } from "../../harness/service.ts";

const DAY_MS = 86_400_000;
/** Ninety days from here take in a new year, a 53rd week and the clocks going forward. */
const START_MS = Date.parse("2026-12-20T17:00:00Z");
const SETTINGS = { timeZone: "America/New_York", weekStart: "sunday", capacity: 9e9 };
const EVENTS = ["buy", "share"];
const SETS = ["vip", "beta"];

type People = Set<number>;
const localDay = new Intl.DateTimeFormat("en-CA", { timeZone: SETTINGS.timeZone }).format;
const shift = (day: string, days: number) => new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);
const unionOf = (sets: Iterable<number>[]): People => new Set(sets.flatMap((set) => [...set]));
const keep = (people: People, test: (person: number) => boolean): People => new Set([...people].filter(test));
const startsPeriod = {
  day: () => true,
  week: (day) => new Date(day).getUTCDay() === 0,
  month: (day) => day.endsWith("-01"),
};

/** The period `count` after the one that holds `day`, or before it. */
function periodAt(day: string, step: string, count = 0) {
  let from = day;
  while (!startsPeriod[step](from)) from = shift(from, -1);
  let to = from;
  while (!startsPeriod[step](shift(to, 1))) to = shift(to, 1);
  return count === 0
    ? { from, to }
    : periodAt(count > 0 ? shift(to, 1) : shift(from, -1), step, count - Math.sign(count));
}

class Model {
  readonly assigned: People = new Set();
  readonly erased: People = new Set();
  /** By "day", "day event" or set name. */
  readonly #groups = new Map<string, People>();

  group(name: string): People {
    if (!this.#groups.has(name)) this.#groups.set(name, new Set());
    return this.#groups.get(name);
  }

  add(name: string, people: number[]): void {
    for (const person of people) for (const set of [this.group(name), this.assigned]) set.add(person);
  }

  /** Remembers nothing between calls, except within one check. */
  firstSeen(): Map<number, string> {
    const days = [...this.#groups.keys()]
      .filter((name) => /^[\d-]+$/.test(name))
      .sort()
      .reverse();
    return new Map(days.flatMap((day) => [...this.group(day)].map((person): [number, string] => [person, day])));
  }

  members(audience, firstSeen: Map<number, string>): People {
    const of = (term) => this.members(term, firstSeen);
    let people = this.assigned;
    if (audience.set) people = this.group(audience.set);
    if (audience.or) people = unionOf(audience.or.map(of));
    for (const set of audience.and?.map(of) ?? []) people = keep(people, (person) => set.has(person));
    for (const set of audience.not ? [of(audience.not)] : []) people = keep(people, (person) => !set.has(person));
    if (audience.new) {
      people = keep(
        people,
        (person) => firstSeen.get(person) >= audience.new.from && firstSeen.get(person) <= audience.new.to,
      );
    }
    if (audience.active) {
      const { from, to, event } = audience.active;
      const days = [];
      for (let day = from; day <= to; day = shift(day, 1)) days.push(day);
      people = unionOf(
        days.map((day) => keep(this.group(day), (each) => !event || this.group(`${day} ${event}`).has(each))),
      );
    }
    return keep(people, (person) => !this.erased.has(person));
  }
}

interface Options {
  seed: number;
  days: number;
  /** About how many there are by the end. */
  devices: number;
  idFormat: "device" | "offset";
}

/** Throws at the first count that differs from the model's. Returns how many it compared. */
export async function simulate(service: Service, { seed, days, devices, idFormat }: Options): Promise<number> {
  const random = seededRandom(seed);
  const below = (limit: number) => Math.floor(random() * limit);
  const pick = (choices) => choices[below(choices.length)];
  const base = `/v1/spaces/simulated-${idFormat}-${seed}`;
  const call = (method, path, body?) => service.ok(method, base + path, body);
  const model = new Model();
  // Offsets crowd round the edges of a container, a row, a Range and 2^32.
  const edges = [2 ** 16, 2 ** 22, 2 ** 26, 2 ** 32].map((edge) => edge - Math.min(2 ** 16, devices >> 4));
  const idOf = (person: number) =>
    idFormat === "offset"
      ? String(edges[person % 4] + (person >> 2))
      : createHash("md5").update(`${person}`).digest("hex");
  let compared = 0;
  let nowMs = START_MS;
  let born = 0;
  const some = (count: number) =>
    Array.from({ length: count }, () => below(born)).filter((each) => !model.erased.has(each));
  const recentDay = () => localDay(nowMs - below(40) * DAY_MS);

  async function mark(people: number[], timeMs: number, event?: string) {
    await call("POST", "/activity", { ids: people.map(idOf), time: new Date(timeMs).toISOString(), event });
    model.add(localDay(timeMs), people);
    if (event) model.add(`${localDay(timeMs)} ${event}`, people);
  }

  async function replace(path: string, name: string, people: number[]) {
    await call("PUT", `${path}?allowEmpty=true`, people.map(idOf).join("\n"));
    model.group(name).clear();
    model.add(name, people);
  }

  async function liveOneDay() {
    born += Math.ceil(devices / days);
    for (const event of [undefined, ...EVENTS]) await mark(some(1 + (born >> 3)), nowMs - below(DAY_MS), event);
    await mark(some(born >> 5), nowMs - below(30 * DAY_MS), pick([undefined, ...EVENTS]));
    const [set, changed, day] = [pick(SETS), some(born >> 3), recentDay()];
    if (random() < 0.25) await replace(`/activity/${day}`, day, some(pick([0, born >> 2, born >> 2])));
    if (random() < 0.2) await replace(`/sets/${set}`, set, some(born >> 1));
    const removes = random() < 0.4;
    await call("POST", `/sets/${set}/${removes ? "remove" : "add"}`, { ids: changed.map(idOf) });
    if (removes) for (const person of changed) model.group(set).delete(person);
    else model.add(set, changed);
    for (const person of some(below(2)).filter((each) => model.assigned.has(each))) {
      await call("DELETE", `/ids/${idOf(person)}`);
      model.erased.add(person);
    }
  }

  function randomAudience(depth: number) {
    const [from, to] = [recentDay(), recentDay()].sort();
    const several = () => Array.from({ length: 1 + below(3) }, () => randomAudience(depth - 1));
    const leaves = [
      { set: pick(SETS) },
      { active: { from, to, event: pick([undefined, ...EVENTS]) } },
      { new: { from, to } },
      { all: true },
    ];
    if (depth === 0) return pick(leaves);
    return pick([
      () => pick(leaves),
      () => ({ and: several() }),
      () => ({ or: several() }),
      () => ({ not: randomAudience(depth - 1) }),
    ])();
  }

  async function check(from: string, steps: string[], audiences: number) {
    const [today, firstSeen] = [localDay(nowMs), model.firstSeen()];
    const known = new Map<string, People>();
    const members = (audience): People => {
      const key = JSON.stringify(audience);
      return known.get(key) ?? known.set(key, model.members(audience, firstSeen)).get(key);
    };
    const same = (actual, expected, what) => {
      assert.deepEqual(actual, expected, `${what} differs on ${today} with seed ${seed}`);
      compared += [expected].flat(3).length;
    };
    for (const step of steps) {
      const periods = [periodAt(from, step)];
      while (periods.at(-1).to < today) periods.push(periodAt(periods.at(-1).to, step, 1));
      for (const rolling of [1, step === "day" ? pick([2, 7, 30]) : 2]) {
        const { points } = await call("GET", `/activity?from=${from}&step=${step}&rolling=${rolling}`);
        const spans = periods.map(({ to }) => ({ from: periodAt(to, step, 1 - rolling).from, to }));
        same(
          points.map((point) => ({ from: point.from, to: point.to })),
          spans,
          `The ${step}s`,
        );
        const counts = spans.map((span) => [members({ active: span }).size, members({ new: span }).size]);
        same(
          points.map((point) => [point.active, point.new]),
          counts,
          `Activity by ${step}, rolling ${rolling},`,
        );
      }
      for (const cohort of ["new", "active"]) {
        const { cohorts } = await call(
          "GET",
          `/retention?from=${from}&step=${step}&cohort=${cohort}&periods=${Math.min(periods.length, 30)}`,
        );
        const table = periods.map((period, row) => {
          const people = members({ [cohort]: period });
          const retained = periods.slice(0, 30).map((_, column) => {
            if (row + column >= periods.length - 1) return null;
            const active = members({ active: periods[row + column] });
            return keep(people, (person) => active.has(person)).size;
          });
          return [people.size, retained];
        });
        same(
          cohorts.map(({ size, retained }) => [size, retained]),
          table,
          `Retention of the ${cohort} by ${step}`,
        );
      }
    }
    for (let left = audiences; left > 0; left--) {
      const audience = randomAudience(3);
      same((await call("POST", "/count", { audience })).count, members(audience).size, JSON.stringify(audience));
      if (left > 1) continue;
      const ids = [];
      for (let cursor: string | null | undefined; cursor !== null; ) {
        const page = await call("POST", "/members", { audience, cursor, limit: 1 + (born >> 2) });
        ids.push(...page.ids);
        cursor = page.cursor;
      }
      same(
        ids.sort().join(),
        [...members(audience)].map(idOf).sort().join(),
        `The members of ${JSON.stringify(audience)}`,
      );
    }
  }

  await service.setClock(nowMs);
  await service.ok("PUT", base, { ...SETTINGS, idFormat, capacity: idFormat === "offset" ? SETTINGS.capacity : 1e8 });
  for (const set of SETS) await replace(`/sets/${set}`, set, []);
  for (let day = 1; day <= days; day++) {
    nowMs += DAY_MS;
    await service.setClock(nowMs);
    await liveOneDay();
    if (day % 10 === 0) await service.cron();
    if (day % 40 === 0) await service.restart();
    if (day % 3 === 0) await check(shift(localDay(nowMs), -5), ["day"], 2);
  }
  await check(shift(localDay(START_MS), -31), ["day", "week", "month"], 40);
  return compared;
}
