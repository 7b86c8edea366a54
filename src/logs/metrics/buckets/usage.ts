import { USAGE_PAGES_KEPT } from "../../../platform/limits/metrics.ts";
import { type BlobReader, type BlobStore, withPrefix } from "../../../platform/storage/blob-store.ts";
import { VarintReader, VarintWriter } from "../../../structures/varint.ts";
import type { Rows } from "../rows/rows.ts";
import { startOf } from "./history.ts";
import type { Span } from "./rings.ts";

const VERSION = 1;
/** Bandwidth is billed by periods of five minutes, and every time zone's days begin with one. */
export const PERIOD_SECONDS = 300;
const PAGE_SECONDS = 8 * 86_400;

const floorTo = (length: number, second: number) => second - (second % length);
const pageKey = (prefix: string, start: number) => `${prefix}usage/${String(start).padStart(12, "0")}`;

/** Exact requests and bytes for each period that has any, by its start. */
export class Usage {
  readonly periods = new Map<number, { requests: number; bytes: number }>();

  add(start: number, requests: number, bytes: number): void {
    const period = this.periods.get(start);
    if (!period) this.periods.set(start, { requests, bytes });
    else {
      period.requests += requests;
      period.bytes += bytes;
    }
  }

  /** Neighbouring rows are mostly of one period, so they are summed before it is looked up. */
  addRows({ second, weight, bytes }: Rows, start: number, end: number, { from, to }: Span): void {
    for (let row = start; row < end; ) {
      const period = floorTo(PERIOD_SECONDS, second[row]);
      let [requests, byteCount] = [0, 0];
      for (; row < end && second[row] >= period && second[row] < period + PERIOD_SECONDS; row++) {
        requests += weight[row];
        byteCount += weight[row] * bytes[row];
      }
      if (period >= from && period < to) this.add(period, requests, byteCount);
    }
  }

  /** Adds what a History under `prefix` has stored for a span. */
  addStored(blobs: BlobReader, prefix: string, { from, to }: Span): this {
    for (const [key, page] of blobs.entries({
      from: pageKey(prefix, floorTo(PAGE_SECONDS, from)),
      to: pageKey(prefix, to),
    })) {
      const reader = new VarintReader(page);
      reader.version("page of usage", VERSION);
      while (reader.position < page.length) {
        const [start, requests, bytes] = [startOf(key) + PERIOD_SECONDS * reader.uint(), reader.uint(), reader.uint()];
        if (start >= from && start < to) this.add(start, requests, bytes);
      }
    }
    return this;
  }
}

/** Adds rows to a History's pages of usage, and drops the oldest pages. Returns from when the pages are complete. */
export function storeUsage(blobs: BlobStore, prefix: string, rows: Rows, completeFrom: number): number {
  const added = new Usage();
  added.addRows(rows, 0, rows.count, { from: floorTo(PERIOD_SECONDS, completeFrom), to: Number.POSITIVE_INFINITY });
  for (const [page, periods] of Map.groupBy(added.periods, ([start]) => floorTo(PAGE_SECONDS, start))) {
    const usage = new Usage().addStored(blobs, prefix, { from: page, to: page + PAGE_SECONDS });
    for (const [start, { requests, bytes }] of periods) usage.add(start, requests, bytes);
    const writer = new VarintWriter();
    writer.uint(VERSION);
    for (const [start, { requests, bytes }] of usage.periods) {
      for (const value of [(start - page) / PERIOD_SECONDS, requests, bytes]) writer.uint(value);
    }
    blobs.put(pageKey(prefix, page), writer.take());
  }
  const dropped = blobs.keys(withPrefix(`${prefix}usage/`), { descending: true }).slice(USAGE_PAGES_KEPT);
  for (const key of dropped) blobs.delete(key);
  return dropped.length > 0 ? Math.max(completeFrom, startOf(dropped[0]) + PAGE_SECONDS) : completeFrom;
}
