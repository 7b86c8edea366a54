import { Problem } from "../http/problem.ts";
import { Turns } from "./mutex.ts";

const MAX_WAITING = 1000;

/** Runs work one piece at a time for each name, in the order it came. */
export class Lanes {
  readonly #lanes = new Map<string, { turns: Turns; waiting: number }>();

  async run<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    const lane = this.#lanes.get(name) ?? { turns: new Turns(), waiting: 0 };
    if (lane.waiting >= MAX_WAITING) throw new Problem(429, `Too many requests wait for ${name}. Send this one again.`);
    this.#lanes.set(name, lane);
    lane.waiting++;
    try {
      return await lane.turns.take(work);
    } finally {
      if (--lane.waiting === 0) this.#lanes.delete(name);
    }
  }
}
