const MAX_PARTITIONS = 64;

let scratch = new Float64Array(0);

/** The value that would stand at `rank` if the first `count` of `values` were sorted in descending order. */
function valueAtRank(values: Float64Array, count: number, rank: number): number {
  if (scratch.length < count) scratch = new Float64Array(count);
  const work = scratch;
  work.set(values.subarray(0, count));
  let low = 0;
  let high = count - 1;
  for (let round = 0; low < high; round++) {
    // Only an order crafted against the pivot gets this far.
    if (round === MAX_PARTITIONS) return work.subarray(low, high + 1).sort()[high - rank];
    const pivot = work[(low + high) >> 1];
    let left = low;
    let right = high;
    while (left <= right) {
      while (work[left] > pivot) left++;
      while (work[right] < pivot) right--;
      if (left > right) break;
      const held = work[left];
      work[left++] = work[right];
      work[right--] = held;
    }
    if (rank <= right) high = right;
    else if (rank >= left) low = left;
    else break;
  }
  return work[rank];
}

/**
 * Picks the `limit` heaviest of the first `count` weights, in linear time. `indexes` ascend, and ties go to the
 * earlier one. `cutoff` is the heaviest weight left out, or 0.
 */
export function heaviest(weights: Float64Array, count: number, limit: number): { indexes: Int32Array; cutoff: number } {
  const indexes = new Int32Array(Math.min(count, limit));
  const cutoff = count > limit ? valueAtRank(weights, count, limit) : 0;
  let tiesLeft = limit;
  for (let index = 0; index < count; index++) if (weights[index] > cutoff) tiesLeft--;
  for (let index = 0, picked = 0; picked < indexes.length; index++) {
    if (weights[index] > cutoff || (weights[index] === cutoff && tiesLeft-- > 0)) indexes[picked++] = index;
  }
  return { indexes, cutoff };
}
