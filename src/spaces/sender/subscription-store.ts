// A Sender's subscriptions, packed in blocks of neighbouring offsets, and its part of the index from endpoints to offsets.
import { Buffer } from "node:buffer";
import { SENDERS_PER_SPACE } from "../../platform/limits/push.ts";
import { type BlobStore, withPrefix } from "../../platform/storage/blob-store.ts";
import { NONE } from "../shard/entry.ts";
import { AUTH_BYTES, PUBLIC_KEY_BYTES } from "./encryption.ts";

export interface Subscription {
  /** As the URL parser writes it, which is in ASCII. */
  endpoint: string;
  p256dh: Uint8Array;
  auth: Uint8Array;
  /** Empty if it has none. */
  publisher: string;
}

/** Small, because a sample of devices reads a whole block for each, and so that neighbours spread over the Senders. */
const BLOCK_OFFSETS = 32;
const BUCKETS_PER_SENDER = 1024;
const BLOCKS = "subscriptions/v1/";
const BUCKETS = "endpoints/v1/";
/** A record starts with its place in the block, the publisher's length, and the endpoint's length in two bytes. */
const HEADER_BYTES = 4;

const blockOf = (offset: number) => Math.floor(offset / BLOCK_OFFSETS);
export const senderOfOffset = (offset: number) => blockOf(offset) % SENDERS_PER_SPACE;
export const senderOfHash = (hash: number) => hash % SENDERS_PER_SPACE;
const bucketOf = (hash: number) => Math.floor(hash / SENDERS_PER_SPACE) % BUCKETS_PER_SENDER;

function pack(offset: number, { endpoint, p256dh, auth, publisher }: Subscription): Uint8Array {
  const header = Uint8Array.of(offset % BLOCK_OFFSETS, publisher.length, endpoint.length & 255, endpoint.length >> 8);
  return Buffer.concat([header, p256dh, auth, Buffer.from(publisher + endpoint, "latin1")]);
}

function unpack(record: Uint8Array): Subscription {
  const authAt = HEADER_BYTES + PUBLIC_KEY_BYTES;
  const textAt = authAt + AUTH_BYTES;
  const text = Buffer.from(record.buffer, record.byteOffset + textAt, record.length - textAt).toString("latin1");
  return {
    // Copies, since a view would keep its whole block in memory, and carry it into a reply.
    p256dh: record.slice(HEADER_BYTES, authAt),
    auth: record.slice(authAt, textAt),
    publisher: text.slice(0, record[1]),
    endpoint: text.slice(record[1]),
  };
}

/** Says which offset an endpoint's hash now leads to, provided that it still leads to `expected`. */
export interface IndexChange {
  hash: number;
  expected: number;
  offset: number;
}

export class SubscriptionStore {
  constructor(readonly blobs: BlobStore) {}

  get isEmpty(): boolean {
    return this.blobs.keys(withPrefix(BLOCKS), { limit: 1 }).length === 0;
  }

  read(offsets: ArrayLike<number>): (Subscription | undefined)[] {
    let [block, records] = [NONE, [] as (Uint8Array | undefined)[]];
    return Array.from(offsets, (offset) => {
      if (blockOf(offset) !== block) [block, records] = [blockOf(offset), this.#readBlock(blockOf(offset))];
      const record = records[offset % BLOCK_OFFSETS];
      return record && unpack(record);
    });
  }

  /** Replaces each offset's subscription, or without one removes it. */
  write(changes: { offset: number; subscription?: Subscription | undefined }[]): void {
    for (const [block, own] of Map.groupBy(changes, ({ offset }) => blockOf(offset))) {
      const records = this.#readBlock(block);
      for (const { offset, subscription } of own) {
        records[offset % BLOCK_OFFSETS] = subscription && pack(offset, subscription);
      }
      this.#put(BLOCKS + block, Buffer.concat(records.filter((record) => record !== undefined)));
    }
  }

  /** The offset that each hash leads to, or `NONE`. */
  find(hashes: number[]): number[] {
    return hashes.map((hash) => {
      const pairs = this.#readBucket(bucketOf(hash));
      const at = positionOf(pairs, hash);
      return at < pairs.length ? pairs[at + 1] : NONE;
    });
  }

  /** Makes the changes whose expectation holds, and says for each whether its hash now leads to its offset. */
  index(changes: IndexChange[]): boolean[] {
    const applied = new Set<IndexChange>();
    for (const [bucket, own] of Map.groupBy(changes, ({ hash }) => bucketOf(hash))) {
      const pairs = Array.from(this.#readBucket(bucket));
      for (const change of own) {
        const { hash, expected, offset } = change;
        const at = positionOf(pairs, hash);
        if (![expected, offset].includes(pairs[at + 1] ?? NONE)) continue;
        pairs.splice(at, 2, ...(offset === NONE ? [] : [hash, offset]));
        applied.add(change);
      }
      this.#put(BUCKETS + bucket, new Uint8Array(Float64Array.from(pairs).buffer));
    }
    return changes.map((change) => applied.has(change));
  }

  #readBlock(block: number): (Uint8Array | undefined)[] {
    const bytes = this.blobs.get(BLOCKS + block) ?? new Uint8Array();
    const records = Array<Uint8Array | undefined>(BLOCK_OFFSETS);
    for (let at = 0, end: number; at < bytes.length; at = end) {
      end = at + HEADER_BYTES + PUBLIC_KEY_BYTES + AUTH_BYTES + bytes[at + 1] + bytes[at + 2] + 256 * bytes[at + 3];
      records[bytes[at]] = bytes.subarray(at, end);
    }
    return records;
  }

  /** Pairs of a hash and an offset. */
  #readBucket(bucket: number): Float64Array {
    return new Float64Array(this.blobs.get(BUCKETS + bucket)?.slice().buffer ?? new ArrayBuffer(0));
  }

  #put(key: string, bytes: Uint8Array): void {
    if (bytes.length > 0) this.blobs.put(key, bytes);
    else this.blobs.delete(key);
  }
}

/** Where a hash stands among pairs, or their end. */
function positionOf(pairs: ArrayLike<number>, hash: number): number {
  let at = 0;
  while (at < pairs.length && pairs[at] !== hash) at += 2;
  return at;
}
