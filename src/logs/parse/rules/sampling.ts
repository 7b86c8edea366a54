import type { RecordBatch } from "../records/batch.ts";
import type { Step } from "./step.ts";

const PHASES = 2 ** 16;

/** A number between 0 and 1 that follows from the first record, so that a retry gets the same. */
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
 * Gives each row a whole weight, so that any run of rows weighs within one of its length over `rate`. The rounding
 * starts at another point in each chunk: at a rate of 0.3, batches of one record would otherwise all weigh 3.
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
