import type { RecordBatch } from "../records/batch.ts";
import type { Step } from "./step.ts";

const PHASES = 2 ** 16;

/** A hash of the first record, between 0 and 1. It is not random, so that a retry gets the same weights. */
function phaseOf({ numbers, text }: RecordBatch): number {
  let hash = 0;
  const mix = (word: number) => {
    hash = Math.imul(hash ^ word, 0x9e3779b1);
    hash ^= hash >>> 15;
  };
  for (const values of Object.values(numbers)) mix(values[0] * 1000);
  for (const field of ["path", "ip"] as const) {
    const column = text.get(field);
    mix(column ? column.values.stableHash(column.ids[0]) : 0);
  }
  return ((hash >>> 16) + 0.5) / PHASES;
}

/**
 * Gives each row a whole weight, such that any n rows in a row weigh n / `rate`, give or take one. The rounding starts at
 * a different phase in each chunk. Otherwise, at a rate of 0.3, every batch of one record would weigh 3.
 */
export function weighSample(rate: number): Step {
  return (batch) => {
    const weights = new Float64Array(batch.capacity);
    const phase = phaseOf(batch);
    for (let row = 0; row < batch.rows; row++) {
      weights[row] = Math.floor(phase + (row + 1) / rate) - Math.floor(phase + row / rate);
    }
    batch.weights = weights;
  };
}
