// A segment is a blob of blocks. Its key says what it holds, so that a read can pass it over unread.

import { FOLD_MEMORY_BYTES } from "../../../platform/limits/metrics.ts";
import { MAX_ROW_BYTES } from "../../../platform/limits/platform.ts";
import { type BlobReader, type BlobStore, withPrefix } from "../../../platform/storage/blob-store.ts";
import { type Block, countRows, decodeBlocks, encodeGroups, joinBlocks, ownedBy, splitBlocks } from "../rows/blocks.ts";

/** A read holds a whole segment in memory. */
const MAX_SEGMENT_ROWS = 32_768;
/** A segment that fits one of SQLite's rows is read without being copied. The rest is for its header. */
const MAX_SEGMENT_BYTES = 0.95 * MAX_ROW_BYTES;
/** Each block has a header and a dictionary of its own, so a small segment with more is encoded afresh. */
const MAX_SMALL_BLOCKS = 16;

export interface Segment {
  key: string;
  /** Counts up under one prefix. */
  number: number;
  /** The Unix seconds of its earliest and latest row, and of when it was begun. */
  oldest: number;
  newest: number;
  begunAt: number;
  rows: number;
}

function parseKey(prefix: string, key: string): Segment {
  const [number, oldest, newest, begunAt, rows] = key.slice(prefix.length).split("/").map(Number);
  return { key, number, oldest, newest, begunAt, rows };
}

/** In the order in which they were written. */
export const listSegments = (blobs: BlobReader, prefix: string) =>
  blobs.keys(withPrefix(prefix)).map((key) => parseKey(prefix, key));

export function* readSegments(blobs: BlobReader, segments: Segment[]): Generator<Block> {
  for (const { key } of segments) yield* splitBlocks(blobs.get(key) as Uint8Array);
}

/** Encodes blocks afresh, without the rows of hosts that `keeps` refuses. */
export function reencode(blocks: Block[], keeps: (host: string) => boolean = () => true): Block[] {
  const owned = blocks.map((block) => ownedBy(block, (host) => keeps(host) || undefined));
  const batches = decodeBlocks(owned, FOLD_MEMORY_BYTES);
  return Array.from(batches, ({ rows, parts }) => encodeGroups(rows, [parts])[0]).flat();
}

function write(blobs: BlobStore, prefix: string, number: number, begunAt: number, blocks: Block[]): void {
  const oldest = Math.min(...blocks.map((block) => block.oldest));
  const newest = Math.max(...blocks.map((block) => block.newest));
  const key = [String(number).padStart(10, "0"), oldest, newest, begunAt, countRows(blocks)].join("/");
  blobs.put(prefix + key, joinBlocks(blocks));
}

/** Stores blocks after a prefix's segments. If the last one has fewer than `smallRows`, they join it, unless its number is at most `closedThrough`. */
export function appendBlocks(
  blobs: BlobStore,
  prefix: string,
  added: Block[],
  smallRows: number,
  closedThrough = 0,
): void {
  if (added.length === 0) return;
  const [last] = blobs.keys(withPrefix(prefix), { descending: true, limit: 1 }).map((key) => parseKey(prefix, key));
  let [number, begunAt, blocks] = [
    Math.max(last?.number ?? 0, closedThrough) + 1,
    Math.floor(Date.now() / 1000),
    added,
  ];
  if (last && last.rows < smallRows && last.number > closedThrough) {
    [number, begunAt, blocks] = [last.number, last.begunAt, [...readSegments(blobs, [last]), ...added]];
    blobs.delete(last.key);
    if (blocks.length > MAX_SMALL_BLOCKS && countRows(blocks) < 2 * smallRows) blocks = reencode(blocks);
  }
  for (let next = 0; next < blocks.length; number++) {
    const first = next;
    for (let rows = 0, bytes = 0; next < blocks.length && rows < MAX_SEGMENT_ROWS; next++) {
      bytes += blocks[next].delta.length;
      if (bytes > MAX_SEGMENT_BYTES && next > first) break;
      rows += countRows([blocks[next]]);
    }
    write(blobs, prefix, number, begunAt, blocks.slice(first, next));
  }
}
