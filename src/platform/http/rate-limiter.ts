import { MINUTE_MS, SECOND_MS } from "../units.ts";
import { Problem } from "./problem.ts";

/** Past this many keys in one minute, the oldest is forgotten. */
const KEYS_KEPT = 10_000;

/** Counts requests by key, in memory, for a minute at a time. */
export class RateLimiter {
  readonly #counts = new Map<string, number>();
  #endMs = 0;

  constructor(private readonly perMinute: number) {}

  /** Counts a request, and says whether it is within the limit. */
  allows(key: string): boolean {
    if (Date.now() >= this.#endMs) {
      this.#counts.clear();
      this.#endMs = Date.now() + MINUTE_MS;
    }
    const count = (this.#counts.get(key) ?? 0) + 1;
    this.#counts.set(key, count);
    if (this.#counts.size > KEYS_KEPT) this.#counts.delete(this.#counts.keys().next().value as string);
    return count <= this.perMinute;
  }

  /** As `allows`, but throws 429. `whose` ends the message's first sentence. */
  check(key: string, whose: string): void {
    if (this.allows(key)) return;
    const retryAfterSeconds = Math.ceil((this.#endMs - Date.now()) / SECOND_MS);
    const detail = `There were over ${this.perMinute} requests in a minute ${whose}. Try again later.`;
    throw new Problem(429, detail, { retryAfterSeconds });
  }
}
