import { REGISTRY_CACHE_MS } from "../limits/platform.ts";
import { callObject } from "../objects/call.ts";
import type { Allotment, Registry } from "./registry.ts";

export const REGISTRY_NAME = "registry";

export const callRegistry = <Reply>(env: Env, call: (registry: DurableObjectStub<Registry>) => Promise<Reply>) =>
  callObject(env.REGISTRY, REGISTRY_NAME, call);

/**
 * One kind of entry in the Registry, cached whole in each isolate. Values are stored as JSON; a value's shape is a
 * stored format, so new fields are optional. A value keeps its identity until the section changes.
 */
export class RegistrySection<Value> {
  #entries: ReadonlyMap<string, Value> = new Map();
  #revision = -1;
  #readAtMs = Number.NEGATIVE_INFINITY;

  constructor(private readonly section: string) {}

  /** Every entry, as of at most `maxAgeMs` ago. With 0 it asks the Registry, which is cheap if nothing changed. */
  async all(env: Env, maxAgeMs = REGISTRY_CACHE_MS): Promise<ReadonlyMap<string, Value>> {
    const nowMs = Date.now();
    if (maxAgeMs > 0 && nowMs - this.#readAtMs < maxAgeMs) return this.#entries;
    const { revision, json } = await callRegistry(env, (registry) => registry.read(this.section, this.#revision));
    // Replies to concurrent reads may arrive out of order.
    if (json !== null && revision > this.#revision) {
      this.#entries = new Map(JSON.parse(json));
      this.#revision = revision;
    }
    this.#readAtMs = nowMs;
    return this.#entries;
  }

  /** One entry. A miss is checked again, since another isolate may have just written it. */
  async get(env: Env, name: string, missMaxAgeMs = 0): Promise<Value | undefined> {
    return (await this.all(env)).get(name) ?? (await this.all(env, missMaxAgeMs)).get(name);
  }

  /** Creates or replaces an entry. False if it is new and the section holds `cap` entries already. */
  async put(env: Env, name: string, value: Value, cap: number): Promise<boolean> {
    return (await this.#write(env, [[name, value]], cap, true)).has(name);
  }

  /** As `put` for many entries. Returns the section as it then stands. */
  putAll(env: Env, entries: [string, Value][], cap: number): Promise<ReadonlyMap<string, Value>> {
    return this.#write(env, entries, cap, true);
  }

  /** Adds, in order, those entries that are absent and fit under `cap`. Returns the section as it then stands. */
  addMissing(env: Env, entries: [string, Value][], cap: number): Promise<ReadonlyMap<string, Value>> {
    return this.#write(env, entries, cap, false);
  }

  /** See `Registry.allot`. */
  allot(env: Env, name: string, allotment: Allotment): Promise<number> {
    return callRegistry(env, (registry) => registry.allot(this.section, name, allotment));
  }

  /** See `Registry.seal`. */
  seal(env: Env): Promise<string[]> {
    return callRegistry(env, (registry) => registry.seal(this.section));
  }

  /** Without a name, it deletes every entry. */
  async delete(env: Env, name?: string): Promise<void> {
    await callRegistry(env, (registry) => registry.remove(this.section, name));
    await this.all(env, 0);
  }

  async #write(env: Env, entries: [string, Value][], cap: number, replace: boolean) {
    const rows = entries.map(([name, value]): [string, string] => [name, JSON.stringify(value)]);
    await callRegistry(env, (registry) => registry.write(this.section, rows, cap, replace));
    return this.all(env, 0);
  }
}
