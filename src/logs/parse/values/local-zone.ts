import { tzOffset } from "@date-fns/tz";
import { DAY_MS, MINUTE_MS } from "../../../platform/units.ts";

/** Clocks are changed only at a quarter of an hour. */
const PERIOD_MS = 15 * MINUTE_MS;
const MAX_REMEMBERED = 1024;

/** The zone of times that name none. Asking for an offset is slow, so each period's is remembered. */
export class LocalZone {
  readonly #offsets = new Map<number, number>();

  constructor(private readonly name: string) {}

  /** `clockMs` is the local time, read as if it were UTC. A zero time means "none", and stays so. */
  toUtc(clockMs: number): number {
    if (!(clockMs > 0)) return clockMs;
    const period = Math.floor(clockMs / PERIOD_MS);
    return clockMs - (this.#offsets.get(period) ?? this.#remember(period));
  }

  /**
   * When clocks go back, an hour comes twice, and the later one is taken. That is right for a live log in both, because
   * a time in the future becomes the time of arrival.
   */
  #remember(period: number): number {
    const offsetAt = (timeMs: number) => MINUTE_MS * tzOffset(this.name, new Date(timeMs));
    const clockMs = period * PERIOD_MS;
    const later = offsetAt(clockMs + DAY_MS);
    const offsetMs = offsetAt(clockMs - later) === later ? later : offsetAt(clockMs - DAY_MS);
    if (this.#offsets.size >= MAX_REMEMBERED) this.#offsets.clear();
    this.#offsets.set(period, offsetMs);
    return offsetMs;
  }
}
