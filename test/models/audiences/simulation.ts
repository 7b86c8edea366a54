// Drives the service through months of activity beside a model made of plain Sets. The model has its own calendar, from
// Intl and from walking day by day, so it shares no code with what it checks.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { DAY_MS } from "../../../src/platform/units.ts";
import { seededRandom } from "../../harness/random.ts";
import type { Service } from "../../harness/service.ts";

/** Ninety days from here take in a new year, a 53rd week and the clocks going forward. */
const START_MS = Date.parse("2026-12-20T17:00:00Z");
/** No late event or replaced day is older. */
const FIRST_DAY = "2026-11-01";
const SETTINGS = { timeZone: "America/New_York", weekStart: "sunday", capacity: 9e9 };
const EVENTS = ["buy", "share"];
const SETS = ["vip", "beta"];
/** Each property's values. Those of `build` need six binary digits. */
const PROPERTIES = { os: ["ios", "android", "web"], build: Array.from({ length: 40 }, (_, at) => `1.${at}`) };

type People = Set<number>;
const localDay = new Intl.DateTimeFormat("en-CA", { timeZone: SETTINGS.timeZone }).format;
const shift = (day: string, days: number) => new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);
const unionOf = (sets: Iterable<number>[]): People => new Set(sets.flatMap((set) => [...set]));
const keep = (people: People, test: (person: number) => boolean): People => new Set([...people].filter(test));
const spansListed = new Map<string, string[]>();
function daysFrom(from: string, to: string): string[] {
  if (!spansListed.has(from + to)) spansListed.set(from + to, from > to ? [] : [from, ...daysFrom(shift(from, 1), to)]);
  return spansListed.get(from + to);
}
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

  /** By "person property". */
  readonly #values = new Map<string, { value: string | null; day: string }>();
  today = "";

  valueFor(person: number, name: string): string | null {
    return this.#values.get(`${person} ${name}`)?.value ?? null;
  }

  /** A request's values replace any others. An imported row's do not replace those of a later day. */
  set(person: number, properties: object, day: string, isImported = false): void {
    this.assigned.add(person);
    for (const [name, value] of Object.entries(properties)) {
      const key = `${person} ${name}`;
      if (!isImported || day >= (this.#values.get(key)?.day ?? "")) this.#values.set(key, { value, day });
    }
  }

  did(person: number, day: string, event?: string): boolean {
    return this.group(day).has(person) && (!event || this.group(`${day} ${event}`).has(person));
  }

  /** The most steps that the person took in order, trying each day as the first. */
  depth(person: number, { steps, from, to, withinDays = Number.POSITIVE_INFINITY }): number {
    const days = daysFrom(this.#date(from), this.#date(to));
    const depths = days.map((start, first) => {
      let depth = 0;
      for (const day of this.did(person, start, steps[0]) ? days.slice(first, first + withinDays + 1) : []) {
        while (depth < steps.length && this.did(person, day, steps[depth])) depth++;
      }
      return depth;
    });
    return Math.max(...depths);
  }

  #date(day: string): string {
    return day === "today" ? this.today : day.endsWith("d") ? shift(this.today, Number.parseInt(day, 10)) : day;
  }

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
      const [from, to] = [audience.new.from, audience.new.to].map((day) => this.#date(day));
      people = keep(people, (person) => firstSeen.get(person) >= from && firstSeen.get(person) <= to);
    }
    if (audience.active) {
      const { from, to, event, atLeast = 1 } = audience.active;
      const counts = new Map<number, number>();
      for (const day of daysFrom(this.#date(from), this.#date(to))) {
        for (const person of keep(this.group(day), (each) => this.did(each, day, event))) {
          counts.set(person, (counts.get(person) ?? 0) + 1);
        }
      }
      people = keep(new Set(counts.keys()), (person) => counts.get(person) >= atLeast);
    }
    for (const [name, wanted] of Object.entries(audience.property ?? {})) {
      people = keep(people, (person) => [wanted].flat().includes(this.valueFor(person, name)));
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

  /** The day as it is, or counted back from today. */
  function spelled(day: string): string {
    const ago = Math.round((Date.parse(localDay(nowMs)) - Date.parse(day)) / DAY_MS);
    return pick([day, ago === 0 ? "today" : `-${ago}d`]);
  }

  /** Some of the properties, each with one of its values or of `more`. */
  const someValues = (...more: null[]) =>
    Object.fromEntries(
      Object.entries(PROPERTIES).flatMap(([name, values]) =>
        random() < 0.6 ? [[name, pick([...values, ...more])]] : [],
      ),
    );

  async function mark(people: number[], timeMs: number, event?: string) {
    const properties = someValues(null);
    await call("POST", "/activity", { ids: people.map(idOf), time: new Date(timeMs).toISOString(), event, properties });
    model.add(localDay(timeMs), people);
    if (event) model.add(`${localDay(timeMs)} ${event}`, people);
    for (const person of people) model.set(person, properties, localDay(timeMs));
  }

  async function setProperties(people: number[], properties: object) {
    await call("POST", "/properties", { ids: people.map(idOf), properties });
    for (const person of people) model.set(person, properties, localDay(nowMs));
  }

  /** Rows of the last days in no order, with some devices several times on one day. */
  async function importLateRows() {
    const people = some(1 + (born >> 5));
    const rows = [...people, ...people, ...people].map((person) => ({
      person,
      timeMs: nowMs - below(pick([2, 20]) * DAY_MS),
      event: pick([undefined, ...EVENTS]),
      properties: someValues(),
    }));
    const records = rows.map(({ person, timeMs, event, properties: { os, build } }) => ({
      id: idOf(person),
      time: pick([timeMs, new Date(timeMs).toISOString()]),
      event,
      os,
      build,
    }));
    const csv = ["id,time,event,os,build", ...records.map((record) => Object.values(record).join())];
    const table = pick([csv, records.map((record) => JSON.stringify(record))]).join("\n");
    if (rows.length === 0) return;
    for (let tries = 1 + below(2); tries > 0; tries--) {
      assert.equal((await call("POST", "/activity/import", table)).imported, rows.length);
    }
    for (const { person, timeMs, event, properties } of rows.sort((a, b) => a.timeMs - b.timeMs)) {
      model.add(localDay(timeMs), [person]);
      if (event) model.add(`${localDay(timeMs)} ${event}`, [person]);
      model.set(person, properties, localDay(timeMs), true);
    }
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
    await importLateRows();
    await setProperties(some(born >> 6), someValues(null));
    const [set, changed, day] = [pick(SETS), some(born >> 3), recentDay()];
    if (random() < 0.25) await replace(`/activity/${spelled(day)}`, day, some(pick([0, born >> 2, born >> 2])));
    if (random() < 0.2) await replace(`/sets/${set}`, set, some(born >> 1));
    const removes = random() < 0.4;
    await call("POST", `/sets/${set}/${removes ? "remove" : "add"}`, { ids: changed.map(idOf) });
    if (removes) for (const person of changed) model.group(set).delete(person);
    else model.add(set, changed);
    for (const person of some(below(2)).filter((each) => model.assigned.has(each))) {
      await call("DELETE", `/ids/${idOf(person)}`);
      model.erased.add(person);
    }
    if (random() < 0.8) return;
    const leaving = some(born >> 6);
    const known = keep(new Set(leaving), (person) => model.assigned.has(person));
    assert.equal((await call("POST", "/ids/erase", { ids: leaving.map(idOf) })).erased, known.size);
    for (const person of known) model.erased.add(person);
  }

  function randomAudience(depth: number) {
    const span = [recentDay(), recentDay()].sort();
    const [from, to] = span.map(spelled);
    const atLeast = 1 + below(Math.min(5, daysFrom(span[0], span[1]).length));
    const several = () => Array.from({ length: 1 + below(3) }, () => randomAudience(depth - 1));
    const leaves = [
      { set: pick(SETS) },
      { active: { from, to, event: pick([undefined, ...EVENTS]) } },
      { active: { from, to, event: pick([undefined, ...EVENTS]), atLeast } },
      { new: { from, to } },
      { property: { os: pick([...PROPERTIES.os, null]), ...someValues() } },
      { property: { build: [...PROPERTIES.build, null].filter(() => random() < 0.6) } },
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
    model.today = today;
    const known = new Map<string, People>();
    const members = (audience): People => {
      const key = JSON.stringify(audience);
      return known.get(key) ?? known.set(key, model.members(audience, firstSeen)).get(key);
    };
    const same = (actual, expected, what) => {
      assert.deepEqual(actual, expected, `${what} differs on ${today} with seed ${seed}`);
      compared += [expected].flat(3).length;
    };
    /** Asks a report plainly, and then within an audience and by a property. `figures` reads a reply or a group. */
    async function compare(what: string, ask, figures, expected: (chosen: (people: People) => People) => unknown[]) {
      same(
        figures(await ask({})),
        expected((people) => people),
        what,
      );
      const [audience, by] = [pick([undefined, randomAudience(1)]), pick([undefined, "os", "os", "os", "build"])];
      const within = members(audience ?? { all: true });
      const reply = await ask({ audience, by });
      const label = `${what} by ${by} in ${JSON.stringify(audience)}`;
      same(
        figures(reply),
        expected((people) => keep(people, (person) => within.has(person))),
        label,
      );
      if (!by) return;
      const groups = [...PROPERTIES[by].toSorted(), null].map((value) => {
        const group = keep(within, (person) => model.valueFor(person, by) === value);
        return [value, expected((people) => keep(group, (person) => people.has(person)))];
      });
      same(
        reply.groups.map((group) => [group.value, figures(group)]),
        groups.filter(([, counts]) => counts.flat(2).some(Boolean)),
        `The groups of ${label}`,
      );
    }
    const get = (path: string) => (more: { audience?: object; by?: string }) => {
      const audience = more.audience ? `&audience=${encodeURIComponent(JSON.stringify(more.audience))}` : "";
      return call("GET", `${path}&from=${spelled(from)}${audience}${more.by ? `&by=${more.by}` : ""}`);
    };

    for (const step of steps) {
      const periods = [periodAt(from, step)];
      while (periods.at(-1).to < today) periods.push(periodAt(periods.at(-1).to, step, 1));
      for (const rolling of [1, step === "day" ? pick([2, 7, 30]) : 2]) {
        const event = rolling === 1 ? pick([undefined, undefined, ...EVENTS]) : undefined;
        const ask = get(`/activity?step=${step}&rolling=${rolling}${event ? `&event=${event}` : ""}`);
        const spans = periods.map(({ to }) => ({ from: periodAt(to, step, 1 - rolling).from, to }));
        same(
          (await ask({})).points.map((point) => ({ from: point.from, to: point.to })),
          spans,
          `The ${step}s`,
        );
        await compare(
          `Activity by ${step}, rolling ${rolling}, of ${event},`,
          ask,
          ({ points }) => points.map((point) => [point.active, point.new]),
          (chosen) =>
            spans.map((span) => {
              const [active, fresh] = [{ active: { ...span, event } }, { new: span }];
              return [active, event ? { and: [fresh, active] } : fresh].map((each) => chosen(members(each)).size);
            }),
        );
      }
      for (const cohort of ["new", "active"]) {
        const event = pick([undefined, undefined, ...EVENTS]);
        const query = `step=${step}&cohort=${cohort}&periods=${Math.min(periods.length, 30)}`;
        await compare(
          `Retention of the ${cohort} by ${step}, of ${event},`,
          get(`/retention?${query}${event ? `&event=${event}` : ""}`),
          ({ cohorts }) => cohorts.map(({ size, retained }) => [size, retained]),
          (chosen) =>
            periods.map((period, row) => {
              const people = chosen(members({ [cohort]: period }));
              const retained = periods.slice(0, 30).map((_, column) => {
                if (row + column >= periods.length - 1) return null;
                const active = members({ active: { ...periods[row + column], event } });
                return keep(people, (person) => active.has(person)).size;
              });
              return [people.size, retained];
            }),
        );
      }
    }
    const everyone = members({ all: true });
    await compare(
      "The count",
      (more) => call("POST", "/count", { audience: { all: true }, ...JSON.parse(JSON.stringify(more)) }),
      ({ count }) => [count],
      (chosen) => [chosen(everyone).size],
    );
    for (let left = Math.ceil(audiences / 8); left > 0; left--) {
      const [first, last] = [recentDay(), pick([today, recentDay()])].sort().map(spelled);
      const events = Array.from({ length: 1 + below(4) }, () => pick(EVENTS));
      const funnel = { steps: events, from: first, to: last, withinDays: pick([undefined, 0, 1, 7]) };
      const depths = new Map([...everyone].map((person) => [person, model.depth(person, funnel)]));
      const reached = events.map((_, step) => keep(everyone, (person) => depths.get(person) > step));
      await compare(
        `The funnel ${JSON.stringify(funnel)}`,
        (more) => call("POST", "/funnel", { ...funnel, ...more }),
        ({ counts }) => counts,
        (chosen) => reached.map((people) => chosen(people).size),
      );

      const person = pick([...everyone]);
      const daysOf = (event?: string) => daysFrom(FIRST_DAY, today).filter((day) => model.did(person, day, event));
      const withAny = (entries) => Object.fromEntries(entries.filter(([, value]) => value?.length > 0));
      const profile = await call("GET", `/ids/${idOf(person)}/profile`);
      same(
        [profile.firstSeen, profile.active, profile.events, profile.properties, profile.sets],
        [
          firstSeen.get(person) ?? null,
          daysOf(),
          withAny(EVENTS.map((event) => [event, daysOf(event)])),
          withAny(Object.keys(PROPERTIES).map((name) => [name, model.valueFor(person, name)])),
          SETS.filter((set) => model.group(set).has(person)).sort(),
        ],
        `The profile of ${person}`,
      );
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
  await setProperties([born++], { os: "ios", build: "1.0" });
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
