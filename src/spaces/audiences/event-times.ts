import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from "../../platform/units.ts";
import { COLON, DOT, ZERO } from "../../structures/bytes/ascii.ts";
import { keepShape } from "../../structures/shapes.ts";
import { dayNumber, resolveDay } from "../calendar.ts";
import { type DateOrder, readDate, timeOfDayMs } from "../tables/dates.ts";
import { DayFinder, type KeptDays } from "./activity-days.ts";

const CELLS_REMEMBERED = 10_000;
const DATE_END = "2027-01-02T".length;
const SECONDS_END = "2027-01-02T10:00:00".length;
const NOT_DIGITS = 100;

function twoDigits(text: string, at: number): number {
  const tens = text.charCodeAt(at) - ZERO;
  const ones = text.charCodeAt(at + 1) - ZERO;
  return tens >>> 0 <= 9 && ones >>> 0 <= 9 ? 10 * tens + ones : NOT_DIGITS;
}

/** Reads the times of an imported table. Each row has another, so the usual form is read without a pattern. */
export class EventTimes {
  /** Of the cell that was read last: its day in the space, as `dayNumber` gives it, and its time, for ordering. */
  day = 0;
  timeMs = Number.NaN;
  readonly #finder: DayFinder;
  /** The `dayNumber` of each start of a cell, such as `2027-01-02T`, and the last of those. */
  readonly #dates = new Map<string, number>();
  #date = "1970-01-01T";
  #dateDay = 0;
  /** By their text, the cells that name a day and no time. */
  readonly #days = new Map<string, number>();
  /** What followed the seconds in the last cell, and by how much that zone is ahead of UTC. */
  #zone = "";
  #zoneMs = Number.NaN;

  constructor(
    private readonly kept: KeptDays,
    timeZone: string,
    private readonly order?: DateOrder,
  ) {
    this.#finder = new DayFinder(kept, timeZone);
  }

  /** Sets `day` and `timeMs` from a cell, or returns why it cannot. A time without a zone is taken as the space's own. */
  read(text: string, start: number, end: number): string | undefined {
    if (end - start >= SECONDS_END && this.#readIso(text, start, end)) return undefined;
    const cell = text.slice(start, end).trim();
    const known = this.#days.get(cell);
    if (known !== undefined) return this.#setDay(known, 0);
    const date = readDate(resolveDay(cell, this.kept.today), this.order);
    if (typeof date === "object") return date.reason;
    if (typeof date === "number") return this.#setInstant(date);
    const sinceMidnightMs = timeOfDayMs(cell);
    if (sinceMidnightMs !== undefined) return this.#setDay(dayNumber(date), sinceMidnightMs);
    if (this.#days.size < CELLS_REMEMBERED) this.#days.set(structuredClone(cell), dayNumber(date));
    return this.#setDay(dayNumber(date), 0);
  }

  #setDay(day: number, sinceMidnightMs: number): undefined {
    this.day = day;
    this.timeMs = day * DAY_MS + sinceMidnightMs;
  }

  #setInstant(timeMs: number): undefined {
    this.day = this.#finder.dayAt(timeMs);
    this.timeMs = timeMs;
  }

  #readIso(text: string, start: number, end: number): boolean {
    if (!text.startsWith(this.#date, start) && !this.#learnDate(text.slice(start, start + DATE_END))) return false;
    const hours = twoDigits(text, start + 11);
    const minutes = twoDigits(text, start + 14);
    const seconds = twoDigits(text, start + 17);
    if (hours > 23 || minutes > 59 || seconds > 59) return false;
    if (text.charCodeAt(start + 13) !== COLON || text.charCodeAt(start + 16) !== COLON) return false;
    let ms = hours * HOUR_MS + minutes * MINUTE_MS + seconds * SECOND_MS;
    let at = start + SECONDS_END;
    if (at < end && text.charCodeAt(at) === DOT) {
      for (let weight = 100; ++at < end; weight = (weight / 10) | 0) {
        const digit = text.charCodeAt(at) - ZERO;
        if (digit >>> 0 > 9) break;
        ms += weight * digit;
      }
    }
    if (at === end) {
      this.#setDay(this.#dateDay, ms);
      return true;
    }
    if (end - at !== this.#zone.length || !text.startsWith(this.#zone, at)) this.#learnZone(text.slice(at, end));
    if (Number.isNaN(this.#zoneMs)) return false;
    this.#setInstant(this.#dateDay * DAY_MS + ms - this.#zoneMs);
    return true;
  }

  #learnDate(date: string): boolean {
    let day = this.#dates.get(date);
    if (day === undefined) {
      const read = /^\d{4}-\d\d-\d\d[T ]$/.test(date) && readDate(date.slice(0, -1));
      if (typeof read !== "string") return false;
      day = dayNumber(read);
      if (this.#dates.size < CELLS_REMEMBERED) this.#dates.set(date, day);
    }
    this.#date = date;
    this.#dateDay = day;
    return true;
  }

  #learnZone(zone: string): void {
    const epochMs = zone.startsWith(".") ? undefined : readDate(`1970-01-01T00:00:00${zone}`);
    this.#zone = zone;
    this.#zoneMs = typeof epochMs === "number" ? -epochMs : Number.NaN;
  }
}

keepShape(new EventTimes({ today: "1970-01-01", from: "1970-01-01", to: "1970-01-01" }, "UTC"));
