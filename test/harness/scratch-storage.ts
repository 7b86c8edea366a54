import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";

/** Runs `use` with the real, empty storage of a new Durable Object. For `*.workerd.test.ts` files. */
export function withStorage<T>(use: (storage: DurableObjectStorage) => T | Promise<T>): Promise<T> {
  return runInDurableObject(env.SCRATCH.get(env.SCRATCH.newUniqueId()), (_, state) => use(state.storage));
}
