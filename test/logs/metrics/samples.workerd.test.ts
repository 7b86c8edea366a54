import { expect, onTestFinished, test, vi } from "vitest";
import { mergeSamples, readSample, sampleOfBlob, sampleOfRows } from "../../../src/logs/metrics/buckets/sample.ts";
import { rowsOf } from "../../../src/logs/metrics/rows/rows.ts";
import { RecordBatch } from "../../../src/logs/parse/records/batch.ts";
import { SAMPLE_ROWS } from "../../../src/platform/limits/metrics.ts";
import { addValue, intervalOf, noEstimate } from "../../../src/structures/sketches/estimate.ts";
import { seededRandom, zipf } from "../../harness/random.ts";

test("over many seeds, 99% intervals hold the truth at that rate, for common and rare keys, and are narrow for the heaviest", () => {
  const spy = vi.spyOn(Math, "random");
  onTestFinished(() => spy.mockRestore());
  const outcomes = { held: 0, missed: 0, widest: 0 };
  for (let seed = 0; seed < 20; seed++) {
    const random = seededRandom(seed);
    spy.mockImplementation(seededRandom(1000 + seed));
    const rank = zipf(5000, 1.1, random);
    const truth = new Map<string, number[]>();
    let sample: Uint8Array;
    // Parts of unlike sizes and contents, as a quiet night and a busy day are.
    for (const [part, size] of [300, 16_000, 5000, 16_000].entries()) {
      const batch = new RecordBatch(size);
      const { ids, values } = batch.column("path");
      for (let row = 0; row < size; row++) {
        const [path, bytes] = [`/${rank() + part}`, Math.floor(200 / (random() + 0.001))];
        ids[row] = values.internText(path);
        batch.numbers.status[row] = random() < 0.2 ? 404 : 200;
        batch.numbers.bytes[row] = bytes;
        const [requests, sum] = truth.get(path) ?? [0, 0];
        truth.set(path, [requests + 1, sum + bytes]);
      }
      batch.rows = size;
      const fresh = sampleOfRows(rowsOf(batch), Int32Array.from(ids.keys()));
      sample = mergeSamples(sample ? [sampleOfBlob(sample), fresh] : [fresh]);
    }
    const { rows, standIns } = readSample(sample, true, () => true);
    expect([rows.count, rows.weight.reduce((sum, weight) => sum + weight)]).toEqual([SAMPLE_ROWS, 37_300]);
    const { ids, values } = rows.texts("path");
    for (const [at, measure] of [() => 1, (row) => rows.bytes[row]].entries()) {
      const unseen = Math.max(...standIns.map((row) => rows.weight[row] * measure(row)));
      const estimates = Array.from({ length: values.size }, noEstimate);
      for (let row = 0; row < rows.count; row++) addValue(estimates[ids[row]], measure(row), rows.weight[row]);
      // As a top list does, it looks only at the keys that came out heaviest.
      const heaviest = [...estimates.entries()].sort(([, a], [, b]) => b.weighted - a.weighted).slice(0, 200);
      for (const [place, [id, estimate]] of heaviest.entries()) {
        const [{ lower, upper }, real] = [intervalOf(estimate, unseen), truth.get(values.text(id))[at]];
        outcomes[lower <= real && real <= upper ? "held" : "missed"]++;
        if (place === 0 && at === 0) outcomes.widest = Math.max(outcomes.widest, (upper - lower) / real);
      }
    }
  }
  expect(outcomes.missed / (outcomes.held + outcomes.missed)).toBeLessThan(0.01);
  expect(outcomes.widest).toBeLessThan(0.5);
});
