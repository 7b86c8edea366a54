import { MAX_SEGMENT_OFFSETS } from "../../platform/limits/devices.ts";
import { logFailure } from "../../platform/log.ts";
import { type SpaceInfo, splitObjectName } from "../directory.ts";
import { callSpace } from "../space/calls.ts";
import { available, isRunningLow, nextStep, receive } from "./segments.ts";
import type { ShardContext } from "./upkeep.ts";

/** How many offsets one caller needs. */
type Need = { count: number };

/** Fetches a Shard's offsets from the Space. One lease runs at a time, and it is sized for all the callers that wait. */
export class Leases {
  #running: Promise<void> | undefined;
  readonly #waiting = new Set<Need>();

  constructor(private readonly context: ShardContext) {}

  /** Waits for one lease, which may have started too early to cover `need`. Later leases cover it until `stopWaiting`. */
  waitFor(space: SpaceInfo, need: Need): Promise<void> {
    this.#waiting.add(need);
    return this.#lease(space);
  }

  stopWaiting(need: Need): void {
    this.#waiting.delete(need);
  }

  /** Starts a lease if the supply is low, so that the next caller need not wait for one. */
  fetchAhead(space: SpaceInfo): void {
    if (this.#running || !isRunningLow(this.context.store().state.supply, Date.now())) return;
    this.#lease(space).catch((error) => logFailure("lease_failed", error, { object: this.context.name }));
  }

  #lease(space: SpaceInfo): Promise<void> {
    this.#running ??= this.#fetchSegment(space).finally(() => {
      this.#running = undefined;
    });
    return this.#running;
  }

  /** The sequence number rises only when the segment is stored, so after a lost reply the same segment is asked for. */
  async #fetchSegment(space: SpaceInfo): Promise<void> {
    const { supply } = this.context.store().state;
    const shortfall = [...this.#waiting].reduce((sum, { count }) => sum + count, -available(supply));
    const size = Math.min(Math.max(shortfall, nextStep(supply, Date.now())), MAX_SEGMENT_OFFSETS);
    const { index } = splitObjectName(this.context.name);
    const sequence = supply.leases + 1;
    const [start, end] = await callSpace(this.context.env, space, (stub) =>
      stub.lease(index, sequence, size, space.capacity),
    );
    const store = this.context.store();
    // The shard was deleted or restored meanwhile.
    if (store.state.supply.leases + 1 !== sequence) return;
    receive(store.state.supply, [start, end], Date.now());
    this.context.transaction(() => store.saveState());
  }
}
