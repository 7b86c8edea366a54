// The Worker and any of its objects may share one isolate, and so its 128 MB. This file divides that memory.
// Geo files come first, and then requests, up to their caps.
// Shards shrink to make room for requests and for partitions' journals, and cached bitmaps shrink for all of those.
import {
  BODY_HEADS_BYTES,
  BODY_HEADS_PER_TOKEN_BYTES,
  ISOLATE_MEMORY_BYTES,
  MAX_REQUEST_MEMORY_BYTES,
  REQUEST_MEMORY_BYTES,
  REQUEST_MEMORY_PER_TOKEN_BYTES,
  SHARD_MEMORY_BYTES,
} from "./limits/platform.ts";
import { MINUTE_MS, SECOND_MS } from "./units.ts";

/** The runtime may end a request without running its `finally`, so an allocation that is not renewed expires. */
export const ALLOCATION_TTL_MS = 8 * SECOND_MS;
/** The runtime evicts an object without notice, so a shard that has been idle this long is assumed to be gone. */
const SHARD_IDLE_MS = MINUTE_MS;
/** A shard reloads its tables whenever its share changes, so it gets back what requests took only after this long. */
const SHARDS_REGROW_MS = MINUTE_MS;
/** What requests, shards and caches share. The rest is kept for heads: the first bytes of request bodies. */
const SHARED_BYTES = ISOLATE_MEMORY_BYTES - BODY_HEADS_BYTES;

/** The memory that one request holds, or one journal. */
export interface Allocation {
  readonly tokenId: string;
  bytes: number;
  renewedMs: number;
}

interface ShardIndex {
  readonly memoryBytes: number;
  fit(shareBytes: number): void;
  /** Drops all that it holds. It is called from other objects' requests, so it may not touch storage. */
  release(): void;
}

/** The bytes of all `allocations`, and of those that `tokenId` holds. Expired ones are dropped. */
function sumAllocations(allocations: Set<Allocation>, nowMs: number, tokenId?: string) {
  const sums = { all: 0, own: 0 };
  for (const allocation of allocations) {
    if (nowMs - allocation.renewedMs > ALLOCATION_TTL_MS) allocations.delete(allocation);
    else {
      sums.all += allocation.bytes;
      if (allocation.tokenId === tokenId) sums.own += allocation.bytes;
    }
  }
  return sums;
}

export class MemoryBudget {
  readonly #heads = new Set<Allocation>();
  readonly #requests = new Set<Allocation>();
  readonly #journals = new Set<Allocation>();
  /** By name, least recently used first. */
  readonly #shards = new Map<string, { index: ShardIndex; usedMs: number }>();
  readonly #cacheTrims: (() => void)[] = [];
  #sharedBytes = SHARED_BYTES;
  /** What requests may hold beyond their usual caps. Only an isolate that has no objects and no limit sets it. */
  extraRequestBytes = 0;
  #requestBytes = 0;
  #journalBytes = 0;
  #shardBytes = 0;
  #shardCap = { bytes: SHARD_MEMORY_BYTES, untilMs: 0 };

  /** What a cache may hold now. */
  get spareBytes(): number {
    return Math.max(0, this.#leftBytes - this.#shardBytes);
  }

  /** What shards and caches may hold together. */
  get #leftBytes(): number {
    return Math.max(0, this.#sharedBytes - this.#requestBytes - this.#journalBytes);
  }

  /** `trim` is called from other requests when less is spare, so it may not touch storage. */
  addCache(trim: () => void): void {
    this.#cacheTrims.push(trim);
  }

  /** Sets `bytes` aside for what cannot give way, in place of what was set aside before. */
  reserve(bytes: number, nowMs: number): void {
    this.#sharedBytes = Math.max(SHARED_BYTES - bytes, MAX_REQUEST_MEMORY_BYTES);
    this.#takeFromShards(nowMs);
    this.#trimCaches();
  }

  /** Notes what a journal holds. It takes nothing from requests, which would otherwise wait for a fold that only they start. */
  noteJournal(allocation: Allocation, bytes: number, nowMs: number): void {
    this.#journals.add(Object.assign(allocation, { bytes, renewedMs: nowMs }));
    this.#journalBytes = sumAllocations(this.#journals, nowMs).all;
    this.#takeFromShards(nowMs);
    this.#trimCaches();
  }

  /** Allocates a body's head. It always succeeds for a token that holds no other, so no token can starve another. */
  allocateHead(allocation: Allocation, bytes: number, nowMs: number): boolean {
    const { all, own } = sumAllocations(this.#heads, nowMs, allocation.tokenId);
    if (own > 0 && (all + bytes > BODY_HEADS_BYTES || own + bytes > BODY_HEADS_PER_TOKEN_BYTES)) return false;
    this.#heads.add(Object.assign(allocation, { bytes, renewedMs: nowMs }));
    return true;
  }

  /**
   * Grows an allocation to `bytes`, but only if there is room for `peakBytes`, the most that it will ever need. The one
   * that grew last can then always finish, so half-read uploads cannot deadlock (the banker's algorithm).
   */
  allocate(allocation: Allocation, bytes: number, peakBytes: number, nowMs: number): boolean {
    const { all, own } = sumAllocations(this.#requests, nowMs, allocation.tokenId);
    const heldBytes = this.#requests.has(allocation) ? allocation.bytes : 0;
    const neededBytes = peakBytes - heldBytes - this.extraRequestBytes;
    // What is reserved comes out of each token's part too, so that there is still room for another token.
    const lostBytes = Math.max(0, REQUEST_MEMORY_BYTES - this.#sharedBytes);
    const tokenBytes = Math.max(REQUEST_MEMORY_PER_TOKEN_BYTES - lostBytes, MAX_REQUEST_MEMORY_BYTES);
    if (all + neededBytes > REQUEST_MEMORY_BYTES - lostBytes || own + neededBytes > tokenBytes) return false;
    this.#requests.add(Object.assign(allocation, { bytes, renewedMs: nowMs }));
    this.#requestBytes = all - heldBytes + bytes;
    this.#takeFromShards(nowMs);
    this.#trimCaches();
    return true;
  }

  release(allocation: Allocation, nowMs: number): void {
    this.#heads.delete(allocation);
    if (this.#requests.delete(allocation)) this.#requestBytes = sumAllocations(this.#requests, nowMs).all;
    this.#journalBytes = sumAllocations(this.#journals, nowMs).all;
  }

  /** Fits a shard's index to an even share of the shards' memory. Others that hold more than that make room for it. */
  fitShard(name: string, index: ShardIndex, nowMs: number): void {
    this.#shards.delete(name);
    for (const [other, { index: idle, usedMs }] of this.#shards) {
      if (nowMs - usedMs < SHARD_IDLE_MS) break;
      idle.release();
      this.#shards.delete(other);
    }
    this.#requestBytes = sumAllocations(this.#requests, nowMs).all;
    this.#journalBytes = sumAllocations(this.#journals, nowMs).all;
    const capBytes = Math.min(this.#shardCapAt(nowMs), this.#leftBytes);
    const shareBytes = Math.floor(capBytes / (this.#shards.size + 1));
    this.#releaseShards(capBytes - shareBytes, shareBytes);
    this.#shards.set(name, { index, usedMs: nowMs });
    index.fit(shareBytes);
    this.#shardBytes += index.memoryBytes;
    this.#trimCaches();
  }

  #shardCapAt(nowMs: number): number {
    return nowMs < this.#shardCap.untilMs ? this.#shardCap.bytes : SHARD_MEMORY_BYTES;
  }

  #takeFromShards(nowMs: number): void {
    const leftBytes = this.#leftBytes;
    if (leftBytes >= SHARD_MEMORY_BYTES) return;
    this.#shardCap = { bytes: Math.min(leftBytes, this.#shardCapAt(nowMs)), untilMs: nowMs + SHARDS_REGROW_MS };
    this.#releaseShards(leftBytes, leftBytes / this.#shards.size);
  }

  /** Releases shards that hold more than `shareBytes`, least recently used first, until all hold at most `maxBytes`. */
  #releaseShards(maxBytes: number, shareBytes: number): void {
    this.#shardBytes = 0;
    for (const { index } of this.#shards.values()) this.#shardBytes += index.memoryBytes;
    for (const { index } of this.#shards.values()) {
      if (this.#shardBytes <= maxBytes) return;
      if (index.memoryBytes <= shareBytes) continue;
      this.#shardBytes -= index.memoryBytes;
      index.release();
    }
  }

  #trimCaches(): void {
    for (const trim of this.#cacheTrims) trim();
  }
}

export const isolateMemory = new MemoryBudget();
