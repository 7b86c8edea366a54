// Lets a scrape and the cron trigger pass over a space or a source that nothing has used since they last came.
//
// Before a request replies or an alarm ends, the Registry holds a **period of use** that covers that moment, for each
// space and source that it used. What is read after such a period has ended stays true until another begins.
import { AsyncLocalStorage } from "node:async_hooks";
import { digest } from "../digest.ts";
import { IDLE_RESULT_AGE_MS, LONGEST_USE_MS, MAX_IDLE_RESULT_BYTES } from "../limits/platform.ts";
import { logFailure } from "../log.ts";
import { callRegistry, RegistrySection } from "../registry/sections.ts";
import { MINUTE_MS, SECOND_MS } from "../units.ts";
import { fanOutWithTimeout } from "./timeout.ts";
import { letOthersRun } from "./yielding.ts";

const SHORTEST_USE_MS = SECOND_MS;
/** Use that comes again within this time gets a period twice as long, so steady use seldom writes to the Registry. */
const STEADY_GAP_MS = 2 * MINUTE_MS;
/** How far apart two machines' clocks may be, and two periods that were begun at once. */
const SLACK_MS = SECOND_MS;
const NO_CAP = Number.MAX_SAFE_INTEGER;
const MAX_REMEMBERED_KEYS = 5000;

interface Period {
  fromMs: number;
  untilMs: number;
}

interface Kept<Result> extends Period {
  /** The end of the period of use that it was read after, or 0 if there had been none. */
  idleSinceMs: number;
  result: Result;
}

const uses = new RegistrySection<Period>("uses");
const everyKept: RegistrySection<Period>[] = [];
const usedNow = new AsyncLocalStorage<Set<string>>();
const keys = new Map<string, string>();

const covers = (period: Period | undefined, timeMs: number) =>
  period !== undefined && period.fromMs - SLACK_MS <= timeMs && timeMs <= period.untilMs;

/** A hash, because an entry may outlast its space or source, whose name must not be left behind. */
function keyOf(name: string): string {
  if (keys.size > MAX_REMEMBERED_KEYS) keys.clear();
  const key = keys.get(name) ?? digest(name).slice(0, 16);
  keys.set(name, key);
  return key;
}

/** Says that the running request or alarm may change the objects of the space or source `name`. */
export function noteUse(name: string): void {
  usedNow.getStore()?.add(name);
}

async function recordUse(env: Env, key: string): Promise<void> {
  const nowMs = Date.now();
  if (covers((await uses.all(env)).get(key), nowMs)) return;
  const last = (await uses.all(env, 0)).get(key);
  if (covers(last, nowMs)) return;
  const doubledMs = last && nowMs < last.untilMs + STEADY_GAP_MS ? 2 * (last.untilMs - last.fromMs) : SHORTEST_USE_MS;
  const fromMs = Date.now();
  await uses.put(env, key, { fromMs, untilMs: fromMs + Math.min(doubledMs, LONGEST_USE_MS) }, NO_CAP);
}

/** Runs a request or an alarm. It fails if its uses cannot be recorded, or else no backup would take its writes. */
export async function recordingUses<Result>(env: Env, work: () => Promise<Result>): Promise<Result> {
  const names = new Set<string>();
  try {
    return await usedNow.run(names, work);
  } finally {
    for (const name of names) await recordUse(env, keyOf(name));
  }
}

/** What was read, and until when the clock alone cannot change it. */
export type Reading<Result> = { result: Result; untilMs?: number };

interface IdleReader<Result> {
  has(name: string): boolean;
  /** The kept result, or else that of `read`, which is told since when `name` has been idle, if it is. */
  get(name: string, read: (idleSinceMs?: number) => Promise<Reading<Result>>): Promise<Result>;
}

interface Scraper<Item, Result> {
  nameOf(item: Item): string;
  read(item: Item, idleSinceMs?: number): Promise<Reading<Result>>;
  onFailure(item: Item, error: unknown): void;
  use(item: Item, result: Result | undefined): void;
}

/** One kind of result, kept as JSON in the Registry. When its shape changes, give it another `kind`. */
export class IdleResults<Result> {
  readonly #section: string;
  readonly #kept: RegistrySection<Kept<Result>>;

  constructor(kind: string) {
    this.#section = `idle/${kind}`;
    this.#kept = new RegistrySection(this.#section);
    everyKept.push(this.#kept);
  }

  /** Runs `work`, and then saves what it has read of idle spaces or sources, in one call. */
  async use(env: Env, work: (reader: IdleReader<Result>) => Promise<unknown>): Promise<void> {
    const fromMs = Date.now();
    const [periods, kept] = await Promise.all([uses.all(env, 0), this.#kept.all(env)]);
    const fresh: [string, string][] = [];
    const usedUntilMs = (key: string) => periods.get(key)?.untilMs ?? 0;
    const find = (key: string) => {
      const found = kept.get(key);
      return found?.idleSinceMs === usedUntilMs(key) && fromMs < found.untilMs && covers(found, fromMs)
        ? found
        : undefined;
    };
    const reader: IdleReader<Result> = {
      has: (name) => find(keyOf(name)) !== undefined,
      async get(name, read) {
        const key = keyOf(name);
        const found = find(key);
        if (found) return found.result;
        // Otherwise a local service would read hundreds of spaces before it took another request.
        await letOthersRun();
        const idleSinceMs = usedUntilMs(key);
        if (fromMs <= idleSinceMs + SLACK_MS) return (await read()).result;
        const { result, untilMs: changesMs = Number.POSITIVE_INFINITY } = await read(idleSinceMs);
        // A crash between a write and the record of its use would leave this stale, so it expires.
        // The ages are random, so that one scrape does not have to read everything again.
        const untilMs = Math.min(changesMs, fromMs + Math.ceil(IDLE_RESULT_AGE_MS * (1 - Math.random() / 2)));
        const json = JSON.stringify({ fromMs, untilMs, idleSinceMs, result });
        if (untilMs > fromMs && json.length <= MAX_IDLE_RESULT_BYTES) fresh.push([key, json]);
        return result;
      },
    };
    // This reading must not count as a use, or nothing would ever be idle.
    await usedNow.run(new Set(), () => work(reader));
    if (fresh.length === 0) return;
    await callRegistry(env, (registry) => registry.write(this.#section, fresh, NO_CAP, true))
      .then(() => this.#kept.all(env, 0))
      .catch((error) => logFailure("idle_results_not_saved", error));
  }

  /** Passes each item's figures to `use`, or undefined if they are late or cannot be read. */
  async scrape<Item>(env: Env, items: Item[], pace: { width: number; waitMs: number }, scraper: Scraper<Item, Result>) {
    if (items.length === 0) return;
    const { nameOf, read, onFailure, use } = scraper;
    await this.use(env, ({ has, get }) =>
      fanOutWithTimeout<Item, Result | undefined>(
        // Kept figures go first, so that they never wait behind a slow object.
        [...items.filter((item) => has(nameOf(item))), ...items.filter((item) => !has(nameOf(item)))],
        pace,
        (item) => get(nameOf(item), (sinceMs) => read(item, sinceMs)).catch((error) => void onFailure(item, error)),
        use,
      ),
    );
  }
}

/** Deletes what is kept of a space or a source that has been deleted. */
export async function forgetIdle(env: Env, name: string): Promise<void> {
  for (const kept of everyKept) if ((await kept.all(env, 0)).has(keyOf(name))) await kept.delete(env, keyOf(name));
}

/** Deletes the entries that ended long ago. By then every result that was read before a period began has ended too. */
export async function pruneIdle(env: Env): Promise<void> {
  for (const section of [uses, ...everyKept]) {
    for (const key of (await section.all(env, 0)).keys()) {
      // A period may have begun while others were being deleted.
      const entry = (await section.all(env)).get(key);
      if (entry && entry.untilMs < Date.now() - 2 * IDLE_RESULT_AGE_MS) await section.delete(env, key);
    }
  }
}
