/** A double's exponent and first four bits, which rise with it. Weights below 1 share the first bin, and vast ones the last. */
const BIN_SHIFT = 16;
const BINS = 64 << (20 - BIN_SHIFT);
const BIN_OF_ONE = 0x3ff00000 >> BIN_SHIFT;
const inBin = new Int32Array(BINS);

function binOf(highWord: number): number {
  return Math.min(Math.max((highWord >> BIN_SHIFT) - BIN_OF_ONE + 1, 0), BINS - 1);
}

// Each loop has a function to itself, so that V8 has optimised it by the second call.

function countBins(words: Int32Array): void {
  inBin.fill(0);
  for (let at = 1; at < words.length; at += 2) inBin[binOf(words[at])]++;
}

/** Copies the values of one bin to `candidates`, and says whether any two differ. */
function copyBin(values: Float64Array, words: Int32Array, bin: number, candidates: Float64Array): boolean {
  let differ = false;
  for (let index = 0, found = 0; found < candidates.length; index++) {
    if (binOf(words[2 * index + 1]) !== bin) continue;
    candidates[found++] = values[index];
    differ ||= values[index] !== candidates[0];
  }
  return differ;
}

/** The value that would stand at `rank` if the first `count` of `values` were sorted in descending order. */
function valueAtRank(values: Float64Array, count: number, rank: number): number {
  const words = new Int32Array(values.buffer, values.byteOffset, 2 * count);
  countBins(words);
  let bin = BINS - 1;
  let above = 0;
  for (; above + inBin[bin] <= rank; bin--) above += inBin[bin];
  // Only one bin is sorted. Most weights are small, and then it holds one value many times.
  const candidates = new Float64Array(inBin[bin]);
  if (copyBin(values, words, bin, candidates)) candidates.sort();
  return candidates[candidates.length - 1 - (rank - above)];
}

/**
 * Picks the `limit` heaviest of the first `count` weights. `indexes` ascend, and ties go to the earlier one.
 * `cutoff` is the heaviest weight left out, or 0.
 */
export function heaviest(weights: Float64Array, count: number, limit: number): { indexes: Int32Array; cutoff: number } {
  const indexes = new Int32Array(Math.min(count, limit));
  const cutoff = count > limit ? valueAtRank(weights, count, limit) : 0;
  pick(weights, count, cutoff, indexes);
  return { indexes, cutoff };
}

function pick(weights: Float64Array, count: number, cutoff: number, indexes: Int32Array): void {
  let tiesLeft = indexes.length;
  for (let index = 0; index < count; index++) tiesLeft -= +(weights[index] > cutoff);
  for (let index = 0, picked = 0; picked < indexes.length; index++) {
    if (weights[index] > cutoff || (tiesLeft > 0 && weights[index] === cutoff && tiesLeft-- > 0))
      indexes[picked++] = index;
  }
}
