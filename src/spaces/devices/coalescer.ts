import { SECOND_MS } from "../../platform/units.ts";
import type { SpaceInfo } from "../directory.ts";
import type { Resolution } from "./integer-ids.ts";

const GATHER_MS = 1;
/** With more waits, all the callers of a busy isolate would join one group, and it would idle until that is answered. */
const MAX_WAITS = 2;
const MAX_GATHERED_IDS = 1000;
/** The runtime may cancel the first request of a group, and its calls with it. After this long the others ask alone. */
const FOLLOWER_TIMEOUT_MS = 2 * SECOND_MS;

type Ask = (env: Env, space: SpaceInfo, ids: string[]) => Promise<Resolution>;

interface Group {
  ids: string[];
  answer: Promise<Resolution>;
}

/** Lets the single-ID requests that reach an isolate together share one call to each shard. */
export class Coalescer {
  /** By the space's key: the group that can still be joined. */
  readonly #open = new Map<string, Group>();

  constructor(private readonly askAll: Ask) {}

  /** The ID's offset or -1, and the reason if it was refused. */
  async ask(env: Env, space: SpaceInfo, id: string): Promise<{ offset: number; reason?: string }> {
    const open = this.#open.get(space.key);
    const joins = open !== undefined && open.ids.length < MAX_GATHERED_IDS;
    const group = joins ? open : this.#lead(env, space);
    const index = group.ids.push(id) - 1;
    const resolution = await (joins ? this.#follow(space, group) : group.answer);
    if (!resolution) return answerAt(await this.askAll(env, space, [id]), 0);
    return answerAt(resolution, index);
  }

  #lead(env: Env, space: SpaceInfo): Group {
    const ids: string[] = [];
    const gather = async () => {
      // The group stays open while others keep joining. A request that comes alone waits once.
      for (let waits = 0, size = 1; waits < MAX_WAITS; waits++, size = ids.length) {
        await scheduler.wait(GATHER_MS);
        if (ids.length === size) break;
      }
      this.#close(space, group);
      return this.askAll(env, space, ids);
    };
    const group: Group = { ids, answer: gather() };
    this.#open.set(space.key, group);
    return group;
  }

  /** Without the timer, the runtime would cancel this request as hung, since it has no call of its own under way. */
  #follow(space: SpaceInfo, group: Group): Promise<Resolution | undefined> {
    const { promise, resolve, reject } = Promise.withResolvers<Resolution | undefined>();
    const timer = setTimeout(() => {
      this.#close(space, group);
      resolve(undefined);
    }, FOLLOWER_TIMEOUT_MS);
    group.answer.then(resolve, reject);
    return promise.finally(() => clearTimeout(timer));
  }

  #close(space: SpaceInfo, group: Group): void {
    if (this.#open.get(space.key) === group) this.#open.delete(space.key);
  }
}

function answerAt({ offsets, errors }: Resolution, index: number) {
  return { offset: offsets[index], reason: errors.find((error) => error.index === index)?.reason };
}
