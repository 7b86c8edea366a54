// A set, an event, a property or a day points to a generation: a number in the names of its bitmaps in every Range. An
// upload fills a new generation and then moves the pointer, so a query sees either the old members or the new ones.
import { Problem } from "../../platform/http/problem.ts";
import {
  GENERATION_HELD_MS,
  MAX_EVENTS,
  MAX_HELD_GENERATIONS,
  MAX_PROPERTIES,
  MAX_PROPERTY_VALUE_LENGTH,
  MAX_PROPERTY_VALUES,
  MAX_SETS,
  MAX_UPLOADS_AT_ONCE,
  UPLOAD_SILENCE_MS,
} from "../../platform/limits/audiences.ts";
import { type BlobStore, withPrefix } from "../../platform/storage/blob-store.ts";
import type { Days } from "../calendar.ts";
import type { ReadSnapshot } from "../range/expression.ts";
import type { DayGenerations } from "../range/layout.ts";
import type { Sweep } from "../range/sweep.ts";

const ROOT = "audiences/v1/";
const STATE = `${ROOT}state`;
/** A `Hold` is stored under this and its generation. Every day starts at generation 0, so that one goes under its day. */
const HELD = `${ROOT}held/`;
/** For each set or day, the generations that are being uploaded to replace it, oldest first. */
const UPLOADS = `${ROOT}uploads/`;
/** For each property's generation, the values that it has been given. */
const VALUES = `${ROOT}values/`;
const CAPS = { set: MAX_SETS, event: MAX_EVENTS, property: MAX_PROPERTIES };
const PLURALS = {
  set: "sets",
  event: "events",
  property: "properties",
  campaign: "campaigns",
  publisher: "publishers",
};

/** What logs set in place of a value that is too long or one too many. It does not count towards the limit. */
const OTHER_VALUE = "_other";

export interface PropertyValues {
  name: string;
  values: string[];
}

/** A day on which some devices were active, and perhaps did an event. */
export interface MarkedDay {
  day: string;
  event?: string | undefined;
}

export type Kind = keyof typeof CAPS;

/** What an upload replaces. */
export interface UploadTarget {
  kind: "set" | "day";
  name: string;
}

export interface OpenSet {
  generation: number;
  /** The generations that are being uploaded to replace it. */
  uploads: number[];
}

interface State {
  ranges: number[];
  dayGenerations: DayGenerations;
  /** The first and the last day that ever had activity. */
  days?: Days;
  /** Days on which the space turned active devices away, so that their counts are too low. */
  shortDays?: string[];
  lastGeneration: number;
  /** `oldestDay` at the last sweep. */
  sweptBefore: string;
}

export interface CatalogueEntry {
  generation: number;
  /** The first and the last day on which an event happened. */
  days?: Days;
}

/** Keeps a generation that nothing points to from being swept: an upload is filling it, or a query may still read it. */
interface Hold {
  untilMs: number;
  /** True for an upload or a download. False for a generation that has been replaced or deleted. */
  staged: boolean;
  /** The ID of the call that began its upload. */
  stagedBy?: string;
  /** When its upload last said that it is running. */
  heardMs?: number;
  /** Devices were turned away from its day while it was being uploaded. */
  short?: true;
}

/** The part of the catalogue that one query needs, at one moment. */
export interface CatalogueView {
  snapshot: ReadSnapshot;
  days?: Days;
  shortDays: string[];
  sets: Map<string, CatalogueEntry>;
  events: Map<string, CatalogueEntry>;
  /** The generation of every property. */
  properties: Map<string, number>;
}

const prefixOf = (kind: Kind) => `${ROOT}${PLURALS[kind]}/`;
const uploadsKey = ({ kind, name }: UploadTarget) => `${UPLOADS}${kind}/${name}`;

export const noSuch = (kind: keyof typeof PLURALS, name: string) =>
  new Problem(404, `There is no ${kind} ${JSON.stringify(name)} in this space. GET ${PLURALS[kind]} lists them.`);

const countValues = (values: Set<string>) => values.size - Number(values.has(OTHER_VALUE));

function widened(days: Days | undefined, more: string[]): Days {
  const all = [...more, ...(days ? [days.from, days.to] : [])].sort();
  return { from: all[0], to: all[all.length - 1] };
}

/** The names in a space, and the generation that each points to. Change it inside a transaction. */
export class Catalogue {
  readonly #blobs: BlobStore;
  readonly #nowMs: number;
  readonly #state: State;

  constructor(blobs: BlobStore, nowMs: number) {
    this.#blobs = blobs;
    this.#nowMs = nowMs;
    this.#state = blobs.getJson(STATE) ?? { ranges: [], dayGenerations: {}, lastGeneration: 0, sweptBefore: "" };
  }

  registerRange(range: number): void {
    const { ranges } = this.#state;
    if (!ranges.includes(range)) this.#update({ ranges: [...ranges, range].sort((a, b) => a - b) });
  }

  view(sets: string[], events: string[]): CatalogueView {
    const { ranges, dayGenerations, days, shortDays = [] } = this.#state;
    return {
      snapshot: { ranges, dayGenerations, expiresMs: this.#nowMs + GENERATION_HELD_MS },
      days,
      shortDays,
      sets: new Map(sets.map((name) => [name, this.#existing("set", name)])),
      events: new Map(events.map((name) => [name, this.#existing("event", name)])),
      properties: new Map(this.list("property").map(({ name, generation }) => [name, generation])),
    };
  }

  list(kind: Kind): (CatalogueEntry & { name: string })[] {
    return this.#entries<CatalogueEntry>(prefixOf(kind)).map(([name, entry]) => ({ name, ...entry }));
  }

  /** Every value that a property has been given. One that does not exist has none. */
  valuesOf(property: string): string[] {
    const entry = this.#entry("property", property);
    return (entry && this.#blobs.getJson(VALUES + entry.generation)) ?? [];
  }

  /** Throws unless the space has room for all these events, and for these properties with their values. */
  checkRoomFor(events: string[], properties: PropertyValues[]): void {
    const overflowing = properties.flatMap(({ name, values }) =>
      countValues(new Set([...this.valuesOf(name), ...values])) > MAX_PROPERTY_VALUES ? name : [],
    );
    if (overflowing.length > 0) {
      const detail = `A property may have ${MAX_PROPERTY_VALUES} different values, and ${overflowing.join(" and ")} would have more.`;
      throw new Problem(422, detail, { properties: overflowing });
    }
    for (const [kind, names] of [
      ["event", events],
      ["property", properties.map(({ name }) => name)],
    ] as const) {
      const count = names.length > 0 ? new Set([...this.list(kind).map(({ name }) => name), ...names]).size : 0;
      if (count <= CAPS[kind]) continue;
      throw new Problem(422, `A space may have ${CAPS[kind]} ${PLURALS[kind]}, and this one would have ${count}.`);
    }
  }

  /**
   * Notes that the properties have these values, making those that are new. Returns each one's generation, and the values
   * to set. Where there is no room it throws. If it is `lenient`, it gives `OTHER_VALUE` or no generation instead.
   */
  openProperties(properties: PropertyValues[], lenient: boolean): { generation?: number; values: string[] }[] {
    if (!lenient) this.checkRoomFor([], properties);
    return properties.map(({ name, values: wanted }) => {
      const entry = this.#entry("property", name);
      if (!entry && this.list("property").length >= MAX_PROPERTIES) return { values: [] };
      const { generation } = entry ?? this.#create("property", name);
      const known = new Set(this.valuesOf(name));
      const sizeBefore = known.size;
      const values = wanted.map((value) => {
        const fits = countValues(known) < MAX_PROPERTY_VALUES && value.length <= MAX_PROPERTY_VALUE_LENGTH;
        const kept = fits || known.has(value) || !lenient ? value : OTHER_VALUE;
        known.add(kept);
        return kept;
      });
      if (known.size > sizeBefore) this.#blobs.putJson(VALUES + generation, [...known]);
      return { generation, values };
    });
  }

  /** Notes that these days have activity, and that the events happened on them. Returns where to mark them. */
  openDays(marks: MarkedDay[]) {
    const daysOf = (some: MarkedDay[]) => [...new Set(some.map(({ day }) => day))];
    const eventGenerations = new Map<string | undefined, number>();
    for (const [event, own] of Map.groupBy(marks, (mark) => mark.event)) {
      if (event === undefined) continue;
      const entry = this.#entry("event", event) ?? this.#create("event", event);
      this.#put(prefixOf("event") + event, { ...entry, days: widened(entry.days, daysOf(own)) });
      eventGenerations.set(event, entry.generation);
    }
    const days = daysOf(marks);
    this.#update({ days: widened(this.#state.days, days) });
    const replaced = days.filter((day) => day in this.#state.dayGenerations);
    const dayGenerations = Object.fromEntries(replaced.map((day) => [day, this.#state.dayGenerations[day]]));
    const uploads = Object.fromEntries(days.map((name) => [name, this.#uploads(uploadsKey({ kind: "day", name }))]));
    return { dayGenerations, eventGenerations, uploads };
  }

  noteShortDays(days: string[]): void {
    this.#update({ shortDays: [...new Set([...(this.#state.shortDays ?? []), ...days])].sort() });
    for (const generation of days.flatMap((name) => this.#uploads(uploadsKey({ kind: "day", name })))) {
      this.#noteOnStaged(generation, { short: true });
    }
  }

  openSet(name: string, mayCreate: boolean): OpenSet {
    const { generation } = mayCreate
      ? (this.#entry("set", name) ?? this.#create("set", name))
      : this.#existing("set", name);
    return { generation, uploads: this.#uploads(uploadsKey({ kind: "set", name })) };
  }

  /**
   * Makes and holds a generation that nothing points to yet. From now on, writes to `target` go to it too.
   * A call that is repeated under one `id` gets the same generation, since a new one would lack the writes in between.
   */
  stage(id: string, target?: UploadTarget): number {
    const uploads = target ? this.#uploads(uploadsKey(target)) : [];
    const earlier = uploads.find((each) => this.#blobs.getJson<Hold>(HELD + each)?.stagedBy === id);
    if (earlier !== undefined) return earlier;
    if (this.#blobs.keys(withPrefix(HELD)).length >= MAX_HELD_GENERATIONS) {
      throw new Problem(429, `${MAX_HELD_GENERATIONS} replaced sets and days are still held. Replace them less often.`);
    }
    const generation = this.#nextGeneration();
    this.#hold(generation, true);
    if (target) {
      this.#noteOnStaged(generation, { stagedBy: id });
      // An upload that died stays listed until it expires. The oldest is dropped, so that dead ones block no new one.
      this.#setUploads(uploadsKey(target), [...uploads, generation].slice(-MAX_UPLOADS_AT_ONCE));
    }
    return generation;
  }

  noteUploadRunning(generation: number): void {
    this.#noteOnStaged(generation, { heardMs: this.#nowMs });
  }

  /** Cancels a set's uploads that have not reported for a while. One that was only slow then fails at its commit. */
  cancelSilentUploads(name: string): void {
    const key = uploadsKey({ kind: "set", name });
    const isRunning = (generation: number) => {
      const { untilMs, heardMs = untilMs - GENERATION_HELD_MS } = this.#blobs.getJson(HELD + generation) as Hold;
      return this.#nowMs - heardMs < UPLOAD_SILENCE_MS;
    };
    this.#setUploads(key, this.#uploads(key).filter(isRunning));
  }

  unstage(generation: number): void {
    if (this.#blobs.getJson<Hold>(HELD + generation)?.staged) this.#blobs.delete(HELD + generation);
  }

  /** Points the target at an uploaded generation. Uploads of it that began earlier can then no longer be committed. */
  commit(target: UploadTarget, generation: number): void {
    const { kind, name } = target;
    const old = kind === "set" ? this.#entry("set", name)?.generation : this.#state.dayGenerations[name];
    const isShort = this.#blobs.getJson<Hold>(HELD + generation)?.short;
    if (old === generation || !this.#takeStaged(target, generation)) return;
    if (kind === "day") {
      const { dayGenerations, days } = this.#state;
      const shortDays = this.#state.shortDays?.filter((day) => isShort || day !== name);
      this.#hold(old ?? name);
      this.#update({
        dayGenerations: { ...dayGenerations, [name]: generation },
        days: widened(days, [name]),
        shortDays,
      });
      return;
    }
    if (old === undefined) this.#checkRoom("set");
    else this.#hold(old);
    this.#put(prefixOf("set") + name, { generation });
  }

  delete(kind: Kind, name: string): void {
    if (kind === "set") this.#setUploads(uploadsKey({ kind, name }), []);
    const entry = this.#entry(kind, name);
    if (!entry) return;
    this.#hold(entry.generation);
    this.#blobs.delete(prefixOf(kind) + name);
    if (kind === "property") this.#blobs.delete(VALUES + entry.generation);
  }

  /** Says what the Ranges must keep. It returns undefined unless a day has passed or a hold has ended since the last sweep. */
  dueSweep(oldestDay: string): { ranges: number[]; sweep: Sweep } | undefined {
    const { ranges, dayGenerations, lastGeneration, sweptBefore } = this.#state;
    const holds = this.#entries<Hold>(HELD);
    const held = holds.filter(([, { untilMs }]) => untilMs > this.#nowMs).map(([name]) => name);
    if (ranges.length + holds.length === 0 || (sweptBefore === oldestDay && held.length === holds.length))
      return undefined;
    const named = [...this.list("set"), ...this.list("event"), ...this.list("property")].map(
      ({ generation }) => generation,
    );
    const generations = [...named, ...held.map(Number).filter(Number.isInteger)];
    const heldFirstVersions = held.filter((name) => name.includes("-"));
    return { ranges, sweep: { oldestDay, dayGenerations, generations, heldFirstVersions, lastGeneration } };
  }

  /** Forgets what every Range has dropped. The catalogue must have been opened with the time of `dueSweep`. */
  noteSwept(oldestDay: string): void {
    for (const [name, { untilMs }] of this.#entries<Hold>(HELD)) {
      if (untilMs <= this.#nowMs) this.#blobs.delete(HELD + name);
    }
    for (const key of this.#blobs.keys(withPrefix(UPLOADS))) this.#setUploads(key, this.#uploads(key));
    const kept = Object.entries(this.#state.dayGenerations).filter(([day]) => day >= oldestDay);
    const shortDays = this.#state.shortDays?.filter((day) => day >= oldestDay);
    this.#update({ dayGenerations: Object.fromEntries(kept), shortDays, sweptBefore: oldestDay });
  }

  /** Ends a generation's staging, or throws 409. Returns false if an earlier call, whose reply was lost, committed it. */
  #takeStaged(target: UploadTarget, generation: number): boolean {
    const hold = this.#blobs.getJson<Hold>(HELD + generation);
    if (hold && !hold.staged) return false;
    if (!hold || hold.untilMs <= this.#nowMs) {
      throw new Problem(409, "The upload took too long, and nothing was replaced. Send it compressed or as Roaring.");
    }
    const uploads = this.#uploads(uploadsKey(target));
    if (!uploads.includes(generation)) {
      const detail = `Nothing was replaced: a later upload, deletion or removal has overtaken this upload of the ${target.kind}.`;
      throw new Problem(409, `${detail} Send it again if it should stand.`);
    }
    this.#setUploads(uploadsKey(target), uploads.slice(uploads.indexOf(generation) + 1));
    this.#blobs.delete(HELD + generation);
    return true;
  }

  /** Those of the listed uploads that have neither failed nor expired. */
  #uploads(key: string): number[] {
    return (this.#blobs.getJson<number[]>(key) ?? []).filter(
      (generation) => (this.#blobs.getJson<Hold>(HELD + generation)?.untilMs ?? 0) > this.#nowMs,
    );
  }

  #noteOnStaged(generation: number, fields: Partial<Hold>): void {
    const hold = this.#blobs.getJson<Hold>(HELD + generation);
    if (hold?.staged) this.#put(HELD + generation, { ...hold, ...fields });
  }

  #setUploads(key: string, generations: number[]): void {
    if (generations.length > 0) this.#put(key, generations);
    else this.#blobs.delete(key);
  }

  #hold(name: number | string, staged = false): void {
    this.#put(HELD + name, { untilMs: this.#nowMs + GENERATION_HELD_MS, staged });
  }

  /** Generations follow the clock, so that a restored space does not reuse one that a Range's later backup holds. */
  #nextGeneration(): number {
    this.#update({ lastGeneration: Math.max(this.#state.lastGeneration + 1, this.#nowMs) });
    return this.#state.lastGeneration;
  }

  #entry(kind: Kind, name: string): CatalogueEntry | undefined {
    return this.#blobs.getJson(prefixOf(kind) + name);
  }

  #existing(kind: Kind, name: string): CatalogueEntry {
    const entry = this.#entry(kind, name);
    if (entry) return entry;
    throw noSuch(kind, name);
  }

  #checkRoom(kind: Kind): void {
    if (this.#blobs.keys(withPrefix(prefixOf(kind))).length < CAPS[kind]) return;
    throw new Problem(422, `This space has ${CAPS[kind]} ${PLURALS[kind]}, which is the limit. Delete one first.`);
  }

  #create(kind: Kind, name: string): CatalogueEntry {
    this.#checkRoom(kind);
    const entry = { generation: this.#nextGeneration() };
    this.#put(prefixOf(kind) + name, entry);
    return entry;
  }

  #entries<Value>(prefix: string): [name: string, Value][] {
    return Array.from(this.#blobs.entries(withPrefix(prefix)), ([key, bytes]) => [
      key.slice(prefix.length),
      JSON.parse(new TextDecoder().decode(bytes)),
    ]);
  }

  #update(fields: Partial<State>): void {
    const before = JSON.stringify(this.#state);
    if (JSON.stringify(Object.assign(this.#state, fields)) !== before) this.#blobs.putJson(STATE, this.#state);
  }

  /** It compares first, because most calls change nothing and reading a row costs a thousandth of writing one. */
  #put(key: string, value: CatalogueEntry | Hold | number[]): void {
    if (JSON.stringify(this.#blobs.getJson(key)) !== JSON.stringify(value)) this.#blobs.putJson(key, value);
  }
}
