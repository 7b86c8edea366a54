import { VarintReader, VarintWriter } from "../../../structures/varint.ts";
import type { Totals } from "../buckets/totals.ts";
import { sumOf } from "../rows/blocks.ts";
import { countLabelSet, LabelSetSums } from "../rows/labels.ts";
import type { Rows } from "../rows/rows.ts";

/** Prometheus's usual bounds, in seconds. Their positions are stored. */
export const DURATION_BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];
const BOUND_MICROS = DURATION_BOUNDS.map((seconds) => Math.round(seconds * 1e6));
/** Every bound is a multiple of the first, so a duration's bucket can be looked up by how many of those it takes. */
const STEP_MICROS = BOUND_MICROS[0];
const LAST_STEP = BOUND_MICROS[BOUND_MICROS.length - 1] / STEP_MICROS + 1;
const BUCKET_OF_STEP = Uint8Array.from({ length: LAST_STEP + 1 }, (_, step) => {
  return BOUND_MICROS.filter((bound) => bound < step * STEP_MICROS).length;
});
const BUCKETS = DURATION_BOUNDS.length + 1;

/** The requests up to each bound but over the one before, those over all bounds, and then the sum in microseconds. */
export type Durations = number[];
export const SUM_AT = BUCKETS;
const NO_DURATIONS: Durations = Array.from(new Float64Array(SUM_AT + 1));
const noDurations = () => NO_DURATIONS.slice();

function addDurations(
  into: Durations | undefined,
  column: Float64Array,
  weight: Float64Array,
  start: number,
  end: number,
) {
  let durations = into;
  for (let row = start; row < end; row++) {
    if (column[row] === 0) continue;
    const micros = column[row] - 1;
    durations ??= noDurations();
    durations[BUCKET_OF_STEP[Math.min(Math.ceil(micros / STEP_MICROS), LAST_STEP)]] += weight[row];
    durations[SUM_AT] += micros * weight[row];
  }
  return durations;
}

function readDurations(into: Durations | undefined, reader: VarintReader): Durations | undefined {
  const present = reader.uint();
  if (present === 0) return into;
  const durations = into ?? noDurations();
  for (let at = 0; at <= SUM_AT; at++) if ((present >> at) & 1) durations[at] += reader.uint();
  return durations;
}

/** A bit for each number that is not 0, and then those numbers. */
function writeDurations(writer: VarintWriter, durations: Durations | undefined): void {
  let present = 0;
  for (let at = 0; durations && at <= SUM_AT; at++) if (durations[at] > 0) present |= 1 << at;
  writer.uint(present);
  for (let at = 0; durations && at <= SUM_AT; at++) if (durations[at] > 0) writer.uint(durations[at]);
}

function durationsOf(histogram: Totals["duration"]): Durations | undefined {
  if (histogram.count === 0) return undefined;
  const upTo = [...histogram.countsUpTo(BOUND_MICROS), histogram.count];
  return [...upTo.map((count, at) => count - (upTo[at - 1] ?? 0)), histogram.sum];
}

/** The loop over rows sums into this. Fields that outgrow small integers would make V8 compile it again and again. */
const sums = new Float64Array(4);
const [BYTES, REQUEST_BYTES, SAMPLED, LAST_SECOND] = [0, 1, 2, 3];

function sumRows(rows: Rows, labelSets: LabelSetSums, start: number, end: number): void {
  const { second, labelSet, bytes, requestBytes, weight, sampled } = rows;
  for (let row = start; row < end; row++) {
    const times = weight[row];
    labelSets.add(labelSet[row], times);
    sums[BYTES] += times * bytes[row];
    sums[REQUEST_BYTES] += times * requestBytes[row];
    sums[SAMPLED] += times * sampled[row];
    if (second[row] > sums[LAST_SECOND]) sums[LAST_SECOND] = second[row];
  }
}

const writer = new VarintWriter();

/** A domain's Prometheus counters, since it was first seen. No restore lowers them. The blob around them has their version. */
export class Counters {
  bytes = 0;
  requestBytes = 0;
  /** The requests that are scaled up from a sample. */
  sampled = 0;
  lastSecond = 0;
  byLabelSet = new Map<number, number>();
  /** Absent where the log has no durations. */
  duration: Durations | undefined = undefined;
  upstreamDuration: Durations | undefined = undefined;

  /** 0.2.0 kept its counters as Totals. */
  static fromTotals({ bytes, requestBytes, sampled, lastSecond, byLabelSet, ...totals }: Totals): Counters {
    const [duration, upstreamDuration] = [totals.duration, totals.upstreamDuration].map(durationsOf);
    return Object.assign(new Counters(), {
      bytes,
      requestBytes,
      sampled,
      lastSecond,
      byLabelSet,
      duration,
      upstreamDuration,
    });
  }

  get requests(): number {
    return sumOf([...this.byLabelSet.values()]);
  }

  add(rows: Rows, parts: readonly { start: number; end: number }[]): void {
    const labelSets = new LabelSetSums();
    for (const { start, end } of parts) {
      sumRows(rows, labelSets, start, end);
      this.duration = addDurations(this.duration, rows.duration, rows.weight, start, end);
      this.upstreamDuration = addDurations(this.upstreamDuration, rows.upstreamDuration, rows.weight, start, end);
    }
    labelSets.moveTo(this.byLabelSet);
    this.bytes += sums[BYTES];
    this.requestBytes += sums[REQUEST_BYTES];
    this.sampled += sums[SAMPLED];
    this.lastSecond = Math.max(this.lastSecond, sums[LAST_SECOND]);
    sums.fill(0);
  }

  /** Adds in what `encode` gave. */
  merge(encoded: Uint8Array | undefined): this {
    if (!encoded?.length) return this;
    const reader = new VarintReader(encoded);
    this.bytes += reader.uint();
    this.requestBytes += reader.uint();
    this.sampled += reader.uint();
    this.lastSecond = Math.max(this.lastSecond, reader.uint());
    for (let left = reader.uint(); left > 0; left--) countLabelSet(this.byLabelSet, reader.uint(), reader.uint());
    this.duration = readDurations(this.duration, reader);
    this.upstreamDuration = readDurations(this.upstreamDuration, reader);
    return this;
  }

  encode(): Uint8Array {
    const { bytes, requestBytes, sampled, lastSecond, byLabelSet } = this;
    for (const value of [bytes, requestBytes, sampled, lastSecond, byLabelSet.size]) writer.uint(value);
    for (const [labelSet, requests] of byLabelSet) {
      writer.uint(labelSet);
      writer.uint(requests);
    }
    writeDurations(writer, this.duration);
    writeDurations(writer, this.upstreamDuration);
    return writer.take();
  }
}
