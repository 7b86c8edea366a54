import { BlobStore } from "../platform/blob-store.ts";
import { callObject } from "../platform/call.ts";
import { StoredObject } from "../platform/stored-object.ts";
import { Allocator, type Segment, type Totals } from "./allocator.ts";
import type { SpaceInfo } from "./directory.ts";

export function callAllocator<Reply>(
  env: Env,
  space: SpaceInfo,
  call: (stub: ReturnType<Env["SPACE"]["getByName"]>) => Promise<Reply>,
): Promise<Reply> {
  return callObject(env.SPACE, space.key, call);
}

/** The part of a Space that hands out offsets. Its keys in `blobs` start with `offsets/`. */
export class OffsetSpace extends StoredObject {
  protected readonly blobs = this.lazy(() => new BlobStore(this.ctx.storage));
  readonly #allocator = this.lazy(() => new Allocator(this.blobs()));

  async lease(shard: number, sequence: number, size: number, capacity: number): Promise<Segment> {
    return this.transaction(() => this.#allocator().lease(shard, sequence, size, capacity));
  }

  owners(risingOffsets: Float64Array): Int16Array {
    return this.#allocator().owners(risingOffsets);
  }

  offsetTotals(): Totals {
    return this.#allocator().totals;
  }

  async setAsideBelow(end: number): Promise<void> {
    this.transaction(() => this.#allocator().setAsideBelow(end));
  }

  /** Changes how new offsets are given. The floor only rises. */
  async configure({ assign, offsetFloor = 0 }: { assign?: boolean; offsetFloor?: number }): Promise<Totals> {
    await this.setAsideBelow(offsetFloor);
    const allocator = this.#allocator();
    const { totals } = allocator;
    allocator.update({ assign: assign ?? totals.assign, offsetFloor: Math.max(offsetFloor, totals.offsetFloor) });
    return totals;
  }

  /** The totals, and the number of offsets that the records of the shards' leases add up to. */
  auditLeases(shards: number): Totals & { leased: number } {
    let leased = 0;
    for (let shard = 0; shard < shards; shard++) leased += this.#allocator().lastLease(shard).total;
    return { ...this.#allocator().totals, leased };
  }
}
