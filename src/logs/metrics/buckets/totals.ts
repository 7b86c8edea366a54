import { keepShape } from "../../../structures/shapes.ts";
import { Histogram } from "../../../structures/sketches/histogram.ts";
import { HyperLogLog } from "../../../structures/sketches/hyperloglog.ts";
import { VarintReader, VarintWriter } from "../../../structures/varint.ts";
import { countLabelSet, FIRST_ERROR_STATUS, statusOf } from "../rows/labels.ts";

const VERSION = 1;

/** Everything that is known of some requests except their top lists. Durations are in microseconds. */
export class Totals {
  bytes = 0;
  requestBytes = 0;
  /** The requests that are scaled up from a sample. */
  sampled = 0;
  lastSecond = 0;
  readonly byLabelSet = new Map<number, number>();
  readonly duration = new Histogram();
  readonly upstreamDuration = new Histogram();

  constructor(readonly clients = new HyperLogLog()) {}

  get requests(): number {
    return this.byLabelSet.values().reduce((sum, requests) => sum + requests, 0);
  }

  get errors(): number {
    const errors = this.byLabelSet.entries().filter(([labelSet]) => statusOf(labelSet) >= FIRST_ERROR_STATUS);
    return errors.reduce((sum, [, requests]) => sum + requests, 0);
  }

  encode(): Uint8Array {
    const writer = new VarintWriter();
    const { bytes, requestBytes, sampled, lastSecond, byLabelSet } = this;
    for (const value of [VERSION, bytes, requestBytes, sampled, lastSecond, byLabelSet.size]) writer.uint(value);
    for (const pair of byLabelSet) for (const value of pair) writer.uint(value);
    for (const part of [this.duration, this.upstreamDuration, this.clients]) part.write(writer);
    return writer.take();
  }

  /** Adds in what `encode` gave. */
  merge(encoded: Uint8Array | undefined): this {
    if (!encoded) return this;
    const reader = new VarintReader(encoded);
    reader.version("bucket", VERSION);
    this.bytes += reader.uint();
    this.requestBytes += reader.uint();
    this.sampled += reader.uint();
    this.lastSecond = Math.max(this.lastSecond, reader.uint());
    for (let left = reader.uint(); left > 0; left--) countLabelSet(this.byLabelSet, reader.uint(), reader.uint());
    for (const part of [this.duration, this.upstreamDuration, this.clients]) part.read(reader);
    return this;
  }
}

keepShape(Object.assign(new Totals(), { bytes: 0.5, requestBytes: 0.5, sampled: 0.5, lastSecond: 0.5 }));
