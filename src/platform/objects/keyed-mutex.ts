import { Mutex } from "async-mutex";
import { Problem } from "../http/problem.ts";

const MAX_WAITING = 1000;

/** A mutex for each key. It is dropped when nobody holds it, so the keys may be unbounded. */
export class KeyedMutex {
  readonly #entries = new Map<string, { mutex: Mutex; waiting: number }>();

  /** The key appears in the 429 that too long a queue gives, so it should read like "the campaign sale". */
  async run<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
    const entry = this.#entries.get(key) ?? { mutex: new Mutex(), waiting: 0 };
    if (entry.waiting >= MAX_WAITING) throw new Problem(429, `Too many requests wait for ${key}. Send this one again.`);
    this.#entries.set(key, entry);
    entry.waiting++;
    try {
      return await entry.mutex.runExclusive(work);
    } finally {
      if (--entry.waiting === 0) this.#entries.delete(key);
    }
  }
}
