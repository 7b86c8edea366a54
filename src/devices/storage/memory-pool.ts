import { MINUTE_MS } from "../../platform/units.ts";

/** The runtime evicts an object without a word, so one that has been quiet this long is taken to be gone. */
const IDLE_MS = MINUTE_MS;

interface Tenant {
  readonly memoryBytes: number;
  /** Drops all that it holds. It is called from other objects' requests, so it may not touch storage. */
  release(): void;
}

/** Shares memory evenly between the shards that happen to live in one isolate. */
export class MemoryPool {
  /** By name, least recently used first. */
  readonly #tenants = new Map<string, { tenant: Tenant; usedMs: number }>();

  constructor(private readonly bytes: number) {}

  get usedBytes(): number {
    let used = 0;
    for (const { tenant } of this.#tenants.values()) used += tenant.memoryBytes;
    return used;
  }

  /** The bytes that `tenant` may hold. Others that hold more than theirs are released until there is room. */
  shareFor(name: string, tenant: Tenant, nowMs: number): number {
    this.#tenants.delete(name);
    for (const [other, { tenant: idle, usedMs }] of this.#tenants) {
      if (nowMs - usedMs < IDLE_MS) break;
      idle.release();
      this.#tenants.delete(other);
    }
    const share = Math.floor(this.bytes / (this.#tenants.size + 1));
    let excess = this.usedBytes + share - this.bytes;
    for (const { tenant: other } of this.#tenants.values()) {
      if (excess <= 0) break;
      if (other.memoryBytes <= share) continue;
      excess -= other.memoryBytes;
      other.release();
    }
    this.#tenants.set(name, { tenant, usedMs: nowMs });
    return share;
  }
}
