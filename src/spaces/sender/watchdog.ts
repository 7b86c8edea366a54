import { SECOND_MS } from "../../platform/units.ts";

/** A timeout for requests that are made one after another. A timer for each would cost a twentieth of a message's time. */
export class Watchdog {
  #controller = new AbortController();
  #waitedMs = 0;
  readonly #timer: ReturnType<typeof setInterval>;

  constructor(timeoutMs: number) {
    this.#timer = setInterval(() => {
      this.#waitedMs += SECOND_MS;
      if (this.#waitedMs > timeoutMs) this.#controller.abort();
    }, SECOND_MS);
  }

  /** Starts the wait again, and gives the signal for the next request. */
  restart(): AbortSignal {
    this.#waitedMs = 0;
    if (this.#controller.signal.aborted) this.#controller = new AbortController();
    return this.#controller.signal;
  }

  /** A timer that is left running keeps the object awake and billed. */
  stop(): void {
    clearInterval(this.#timer);
  }
}
