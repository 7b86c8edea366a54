import type { BlobStore } from "../../platform/storage/blob-store.ts";
import type { Roaring } from "../../structures/roaring/roaring.ts";
import type { BitmapStore } from "./bitmap-store.ts";
import { ALL_ROWS, type DayGenerations, datedBitmap, dayBitmap } from "./layout.ts";

const STATE_KEY = "first-seen/v1";
const NEW = "new/";
/** The union of the `new/` bitmaps. */
const SEEN = "seen";

interface State {
  /** The generations from which the `new/` bitmaps were derived. */
  generations: DayGenerations;
  /** For each row, the earliest day whose activity has changed since it was derived. */
  staleFrom: Record<number, string>;
  expiredBefore: string;
}

const dayIn = (name: string) => name.split("/")[1];

/**
 * Who is new on each day: those seen on it and on no earlier day. That is derived, never edited. A write only notes
 * the earliest day that it touched and the next read derives again from there, so late events, imports and replaced
 * days all come out right by one rule. Change it inside a transaction.
 */
export class FirstSeen {
  readonly #blobs: BlobStore;
  readonly #bitmaps: BitmapStore;
  readonly #state: State;

  constructor(blobs: BlobStore, bitmaps: BitmapStore) {
    this.#blobs = blobs;
    this.#bitmaps = bitmaps;
    this.#state = blobs.getJson(STATE_KEY) ?? { generations: {}, staleFrom: {}, expiredBefore: "" };
  }

  noteChange(bitmap: string, rows: number[]): void {
    if (/^(day|dated)\//.test(bitmap) && this.#markStale(dayIn(bitmap), rows)) this.#save();
  }

  /** Brings a row up to date with its activity, in these generations. */
  refresh(row: number, generations: DayGenerations): void {
    this.#adoptGenerations(generations);
    this.#derive(row);
  }

  /** After `refresh`: each day from `from` to `to` on which somebody in the row was new, with who it was. */
  *days(row: number, from: string, to: string): Generator<[day: string, Roaring]> {
    for (const name of this.#bitmaps.names(NEW, row, from, to)) yield [dayIn(name), this.#bitmaps.read(name, row)];
  }

  /** Keeps who was new on the days before `oldestDay`, so that their activity can be dropped. */
  expireDaysBefore(oldestDay: string, generations: DayGenerations): void {
    this.#adoptGenerations(generations);
    for (const row of this.#bitmaps.rows()) {
      const expiring = this.#bitmaps.names("day/", row, "", oldestDay).map(dayIn);
      for (const day of new Set(expiring.filter((each) => each < oldestDay))) {
        this.refresh(row, generations);
        for (const [, fresh] of this.days(row, day, day)) {
          this.#bitmaps.write(datedBitmap(day), row, fresh.or(this.#bitmaps.read(datedBitmap(day), row)));
        }
      }
    }
    this.#state.expiredBefore = oldestDay;
    this.#save();
  }

  #save(): void {
    this.#blobs.putJson(STATE_KEY, this.#state);
  }

  #markStale(day: string, rows: number[]): boolean {
    const { staleFrom } = this.#state;
    const fresher = rows.filter((row) => !(row in staleFrom) || day < staleFrom[row]);
    for (const row of fresher) staleFrom[row] = day;
    return fresher.length > 0;
  }

  #adoptGenerations(generations: DayGenerations): void {
    const state = this.#state;
    if (generations === state.generations) return;
    const [earliest] = Object.keys({ ...state.generations, ...generations })
      .filter((day) => day >= state.expiredBefore && state.generations[day] !== generations[day])
      .sort();
    state.generations = generations;
    if (earliest === undefined) return;
    this.#markStale(earliest, ALL_ROWS);
    this.#save();
  }

  #derive(row: number): void {
    const { staleFrom, generations } = this.#state;
    if (!(row in staleFrom)) return;
    const bitmaps = this.#bitmaps;
    const [stale, ...sources] = [NEW, "day/", "dated/"].map((prefix) => bitmaps.names(prefix, row, staleFrom[row]));
    const seen = bitmaps.read(SEEN, row);
    for (const name of stale) seen.andNot(bitmaps.read(name, row));
    for (const day of new Set([...stale, ...sources.flat()].map(dayIn).sort())) {
      const fresh = bitmaps.read(dayBitmap(day, generations), row);
      fresh.or(bitmaps.read(datedBitmap(day), row)).andNot(seen);
      bitmaps.write(NEW + day, row, fresh);
      seen.or(fresh);
    }
    bitmaps.write(SEEN, row, seen);
    delete staleFrom[row];
    this.#save();
  }
}
