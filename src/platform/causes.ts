// Groups refused lines by what is wrong with them. The service and the dashboard must group alike, so both import this file.
import { CAUSES_KEPT } from "./limits/logs.ts";

/** Lines that were refused for the same cause. `line` and `reason` are those of one of them. */
export interface Cause {
  line: number;
  reason: string;
  count: number;
}

export const withoutValue = (reason: string) => reason.replace(/ is ".*", which/s, "");

/** A reason without what differs from line to line: the value that it quotes, its column, its host and its number. */
export const causeOf = (reason: string) =>
  withoutValue(reason).replace(/^Firehose record \d+: |at column \d+, |(?<=may not write to) ".*"$/g, "");

/** Counts lines by cause, for the first causes that it meets. */
export class CauseTally {
  readonly #byCause = new Map<string, Cause>();
  /** Bad lines come in runs, and finding a reason's cause costs more than refusing its line. */
  #lastReason: string | undefined;
  #last: Cause | undefined;

  add(line: number, reason: string): void {
    if (reason !== this.#lastReason) {
      const cause = causeOf(reason);
      if (!this.#byCause.has(cause) && this.#byCause.size < CAUSES_KEPT)
        this.#byCause.set(cause, { line, reason, count: 0 });
      this.#lastReason = reason;
      this.#last = this.#byCause.get(cause);
    }
    if (this.#last) this.#last.count++;
  }

  get all(): Cause[] {
    return [...this.#byCause.values()];
  }
}
