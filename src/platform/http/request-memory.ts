import { MAX_REQUEST_MEMORY_BYTES, MEMORY_WAIT_MS } from "../limits/platform.ts";
import { ALLOCATION_TTL_MS, type Allocation, isolateMemory } from "../memory.ts";
import { KB } from "../units.ts";
import { Problem } from "./problem.ts";

/** This much of a body is read first, to learn whether it is small. */
export const HEAD_BYTES = 512 * KB;
/** A body this short is not counted: it takes no more memory than its connection does. */
const TINY_BODY_BYTES = 16 * KB;
/** A request that needs less than this never waits. */
const SMALL_BYTES = 256 * KB;
const POLL_MS = 5;

/** One request's part of the isolate's memory. It only grows, and is released when the route's handler returns. */
export class RequestMemory {
  readonly #head: Allocation;
  readonly #rest: Allocation;
  #renewal: ReturnType<typeof setInterval> | undefined;

  constructor(tokenId: string) {
    this.#head = { tokenId, bytes: 0, renewedMs: 0 };
    this.#rest = { ...this.#head };
  }

  /** Waits for the room to read the head of a body, which the first call of `hold` gives back. */
  async holdHead({ body, headers }: Request): Promise<void> {
    const bytes = Math.min(Number(headers.get("content-length") ?? HEAD_BYTES), HEAD_BYTES);
    if (body && bytes > TINY_BODY_BYTES)
      await this.#waitFor(() => isolateMemory.allocateHead(this.#head, bytes, Date.now()));
  }

  /**
   * Waits until the request may hold `bytes` in all, or throws 429. One that will ask for more later must give the most
   * that it may come to as `peakBytes`.
   */
  async hold(bytes: number, peakBytes = bytes): Promise<void> {
    const peak = Math.min(peakBytes, MAX_REQUEST_MEMORY_BYTES);
    const wanted = Math.min(bytes, peak);
    if (peak >= SMALL_BYTES && wanted > this.#rest.bytes) {
      await this.#waitFor(() => isolateMemory.allocate(this.#rest, wanted, peak, Date.now()));
    }
    isolateMemory.release(this.#head, Date.now());
  }

  release(): void {
    if (this.#renewal === undefined) return;
    clearInterval(this.#renewal);
    for (const allocation of [this.#head, this.#rest]) isolateMemory.release(allocation, Date.now());
  }

  async #waitFor(tryAllocate: () => boolean): Promise<void> {
    // Polling, because one request may not safely wait on a promise that belongs to another.
    for (let waitedMs = 0; !tryAllocate(); waitedMs += POLL_MS) {
      if (waitedMs >= MEMORY_WAIT_MS)
        throw new Problem(429, "Too many large requests are under way. Send this one again.");
      await scheduler.wait(POLL_MS);
    }
    // A timer ends with its request, so the allocations of a request that the runtime drops soon expire.
    this.#renewal ??= setInterval(() => {
      this.#head.renewedMs = this.#rest.renewedMs = Date.now();
    }, ALLOCATION_TTL_MS / 8);
  }
}
