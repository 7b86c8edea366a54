import { expect, test } from "vitest";
import { CHUNK_BYTES, MAX_GEO_BYTES } from "../../src/platform/limits/logs.ts";
import * as limits from "../../src/platform/limits/platform.ts";
import { SHARD_MEMORY_BYTES } from "../../src/platform/limits/platform.ts";
import { ALLOCATION_TTL_MS, MemoryBudget } from "../../src/platform/memory.ts";
import { KB, MB, MINUTE_MS } from "../../src/platform/units.ts";
import { seededRandom } from "../harness/random.ts";

const newAllocation = (tokenId: string) => ({ tokenId, bytes: 0, renewedMs: 0 });
/** A shard that uses all that it is given. */
const newShard = () => ({
  memoryBytes: 0,
  fit(shareBytes: number) {
    this.memoryBytes = shareBytes;
  },
  release() {
    this.memoryBytes = 0;
  },
});
const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);

test.each([1, 2, 3])(
  "requests, shards and a cache stay within the budget, and a request can always go on (%i)",
  (seed) => {
    const random = seededRandom(seed);
    const pick = (items) => items[Math.floor(random() * items.length)];
    const budget = new MemoryBudget();
    const shards = Array.from({ length: 12 }, newShard);
    let cachedBytes = 0;
    budget.addCache(() => {
      cachedBytes = Math.min(cachedBytes, budget.spareBytes);
    });
    const newRequest = () => ({
      allocation: newAllocation(pick(["a", "b", "c"])),
      peak: Math.ceil(random() * limits.MAX_REQUEST_MEMORY_BYTES),
    });
    const requests = Array.from({ length: 20 }, newRequest);
    const heldBy = (tokens: string) =>
      sum(requests.map(({ allocation }) => (tokens.includes(allocation.tokenId) ? allocation.bytes : 0)));
    for (let step = 0; step < 2000; step++) {
      // Every request is asked in turn, and at least one must be able to grow or finish.
      const first = Math.floor(random() * requests.length);
      const moved = requests.some((_, turn) => {
        const at = (first + turn) % requests.length;
        const { allocation, peak } = requests[at];
        if (allocation.bytes < peak)
          return budget.allocate(allocation, Math.min(peak, allocation.bytes + 3 * MB), peak, step);
        budget.release(allocation, step);
        requests[at] = newRequest();
        return true;
      });
      expect(moved).toBe(true);
      const shard = Math.floor(random() * Math.min(1 + step / 100, shards.length));
      if (random() < 0.5) budget.fitShard(`shard ${shard}`, shards[shard], step);
      if (random() < 0.1) cachedBytes = budget.spareBytes;
      const shardBytes = sum(shards.map(({ memoryBytes }) => memoryBytes));
      expect(limits.BODY_HEADS_BYTES + heldBy("abc") + shardBytes + cachedBytes).toBeLessThanOrEqual(
        limits.ISOLATE_MEMORY_BYTES,
      );
      expect(Math.max(...[..."abc"].map(heldBy))).toBeLessThanOrEqual(limits.REQUEST_MEMORY_PER_TOKEN_BYTES);
    }
  },
);

test("a token that takes all it can leaves another enough for the head of a body and a full chunk of logs", () => {
  const budget = new MemoryBudget();
  while (budget.allocate(newAllocation("greedy"), MB, MB, 0));
  for (const token of ["greedy", "greedy too"]) while (budget.allocateHead(newAllocation(token), 512 * KB, 0));
  expect(budget.allocateHead(newAllocation("other"), 512 * KB, 0)).toBe(true);
  expect(budget.allocate(newAllocation("other"), 3 * CHUNK_BYTES, 3 * CHUNK_BYTES, 0)).toBe(true);
});

test("an allocation that is not renewed expires", () => {
  const budget = new MemoryBudget();
  const allocateAt = (nowMs: number) => budget.allocate(newAllocation("a"), 30 * MB, 30 * MB, nowMs);
  expect([0, ALLOCATION_TTL_MS, ALLOCATION_TTL_MS + 1].map(allocateAt)).toEqual([true, false, true]);
});

test("shards have all their memory except for a minute after requests needed it, and idle ones are dropped", () => {
  const budget = new MemoryBudget();
  const [shard, idle] = [newShard(), newShard()];
  const shareAt = (nowMs: number) => {
    budget.fitShard("shard", shard, nowMs);
    return shard.memoryBytes;
  };
  const allocation = newAllocation("a");
  budget.allocate(allocation, 24 * MB, 32 * MB, 0);
  expect(shareAt(0)).toBe(SHARD_MEMORY_BYTES);
  budget.allocate(allocation, 32 * MB, 32 * MB, 0);
  budget.release(allocation, 0);
  expect(shareAt(1)).toBe(40 * MB);
  budget.fitShard("idle", idle, 2);
  expect([shareAt(2 + MINUTE_MS), idle.memoryBytes]).toEqual([SHARD_MEMORY_BYTES, 0]);
});

test("what is reserved comes out of shards, caches and requests, and the largest request still fits", () => {
  const [budget, shard] = [new MemoryBudget(), newShard()];
  const leftBytes = limits.ISOLATE_MEMORY_BYTES - limits.BODY_HEADS_BYTES - MAX_GEO_BYTES;
  budget.fitShard("shard", shard, 0);
  budget.reserve(MAX_GEO_BYTES, 0);
  expect(shard.memoryBytes + budget.spareBytes).toBe(leftBytes);
  const fits = (tokenId: string, bytes: number) => budget.allocate(newAllocation(tokenId), bytes, bytes, 0);
  expect(fits("a", limits.MAX_REQUEST_MEMORY_BYTES)).toBe(true);
  const restBytes = leftBytes - limits.MAX_REQUEST_MEMORY_BYTES;
  expect([fits("a", MB), fits("b", restBytes + 1), fits("b", restBytes)]).toEqual([false, false, true]);
});

test("a journal takes its room from caches and shards and never from requests, until it has been idle", () => {
  const [budget, shard] = [new MemoryBudget(), newShard()];
  const allBytes = budget.spareBytes;
  budget.noteJournal(newAllocation(""), 30 * MB, 0);
  budget.fitShard("shard", shard, 0);
  expect([shard.memoryBytes, budget.spareBytes]).toEqual([allBytes - 30 * MB, 0]);
  const bytes = limits.REQUEST_MEMORY_BYTES / 2;
  const requests = ["a", "b"].map(newAllocation);
  expect(requests.map((request) => budget.allocate(request, bytes, bytes, 0))).toEqual([true, true]);
  for (const request of requests) budget.release(request, ALLOCATION_TTL_MS + 1);
  expect(budget.spareBytes).toBe(allBytes);
});
