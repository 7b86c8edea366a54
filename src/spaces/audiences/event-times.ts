import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from "../../platform/units.ts";
import { keepShape } from "../../structures/shapes.ts";
import { dayNumber, resolveDay } from "../calendar.ts";
import { type DateOrder, readDate } from "../tables/dates.ts";
import { DayFinder, type KeptDays } from "./activity-days.ts";

const CELLS_REMEMBERED = 10_000;
const SECONDS_END = "2027-01-02T10:00:00".length;
const [DASH, COLON, DOT, SPACE, LETTER_T, ZERO] = Array.from("-:. T0", (each) => each.charCodeAt(0));
/** Sums with this are negative. */
const NOT_DIGITS = -1e8;

function twoDigits(text: string, at: number): number {
  const tens = text.charCodeAt(at) - ZERO;
  const ones = text.charCodeAt(at + 1) - ZERO;
  return tens >>> 0 <= 9 && ones >>> 0 <= 9 ? 10 * tens + ones : NOT_DIGITS;
}

/** Reads the times of an imported table. Each row has another, so the usual form is read without a pattern. */
export class EventTimes {
  /** Of the cell that was read last: its day in the space, as `dayNumber` gives it, and its time, for ordering. */
  day = 0;
  timeMs = 0;
  readonly #finder: DayFinder;
  /** By a date's digits, its `dayNumber`, or NaN if there is no such date. */
  readonly #dates = new Map<number, number>();
  /** By their text, the cells that name a day and no instant. */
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

  /** Sets `day` and `timeMs`, or returns why it cannot. A time without a zone is taken as the space's own. */
  read(cell: string): string | undefined {
    if (cell.length >= SECONDS_END && this.#readIso(cell)) return undefined;
    const known = this.#days.get(cell);
    if (known !== undefined) return this.#setDay(known, 0);
    const date = readDate(resolveDay(cell, this.kept.today), this.order);
    if (typeof date === "object") return date.reason;
    if (typeof date === "number") return this.#setInstant(date);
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

  #readIso(cell: string): boolean {
    const between = cell.charCodeAt(10);
    if (cell.charCodeAt(4) !== DASH || cell.charCodeAt(7) !== DASH || (between !== LETTER_T && between !== SPACE)) {
      return false;
    }
    const digits =
      ((twoDigits(cell, 0) * 100 + twoDigits(cell, 2)) * 100 + twoDigits(cell, 5)) * 100 + twoDigits(cell, 8);
    const hours = twoDigits(cell, 11);
    const minutes = twoDigits(cell, 14);
    const seconds = twoDigits(cell, 17);
    if (digits < 0 || hours >>> 0 > 23 || minutes >>> 0 > 59 || seconds >>> 0 > 59) return false;
    if (cell.charCodeAt(13) !== COLON || cell.charCodeAt(16) !== COLON) return false;
    let ms = hours * HOUR_MS + minutes * MINUTE_MS + seconds * SECOND_MS;
    let end = SECONDS_END;
    if (end < cell.length && cell.charCodeAt(end) === DOT) {
      for (
        let weight = 100;
        ++end < cell.length && (cell.charCodeAt(end) - ZERO) >>> 0 <= 9;
        weight = (weight / 10) | 0
      ) {
        ms += weight * (cell.charCodeAt(end) - ZERO);
      }
    }
    const day = this.#dates.get(digits) ?? this.#learnDate(digits, cell);
    if (Number.isNaN(day)) return false;
    if (end === cell.length) {
      this.#setDay(day, ms);
      return true;
    }
    if (cell.length - end !== this.#zone.length || !cell.endsWith(this.#zone)) this.#learnZone(cell.slice(end));
    if (Number.isNaN(this.#zoneMs)) return false;
    this.#setInstant(day * DAY_MS + ms - this.#zoneMs);
    return true;
  }

  #learnDate(digits: number, cell: string): number {
    const date = readDate(cell.slice(0, 10));
    const day = typeof date === "string" ? dayNumber(date) : Number.NaN;
    if (this.#dates.size < CELLS_REMEMBERED) this.#dates.set(digits, day);
    return day;
  }

  #learnZone(zone: string): void {
    const epochMs = zone.startsWith(".") ? undefined : readDate(`1970-01-01T00:00:00${zone}`);
    this.#zone = zone;
    this.#zoneMs = typeof epochMs === "number" ? -epochMs : Number.NaN;
  }
}

keepShape(new EventTimes({ today: "1970-01-01", from: "1970-01-01", to: "1970-01-01" }, "UTC"));
