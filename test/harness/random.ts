/** A seeded generator of numbers in [0, 1), so that a run can be repeated. */
export function seededRandom(seed: number): () => number {
  let state = seed >>> 0;
  return () => {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  };
}

/** By size and exponent. Making one of a million ranks costs more than most tests' draws from it. */
const zipfTables = new Map<string, Float64Array>();

function zipfTable(size: number, exponent: number): Float64Array {
  const key = `${size} ${exponent}`;
  if (!zipfTables.has(key)) {
    const cumulative = new Float64Array(size);
    for (let rank = 0, total = 0; rank < size; rank++) {
      total += (rank + 1) ** -exponent;
      cumulative[rank] = total;
    }
    zipfTables.set(key, cumulative);
  }
  return zipfTables.get(key);
}

/** Draws ranks from 0 to `size - 1`, rank r with a chance proportional to 1 / (r + 1)^exponent. */
export function zipf(size: number, exponent: number, random: () => number): () => number {
  const cumulative = zipfTable(size, exponent);
  const total = cumulative[size - 1];
  return () => {
    const target = random() * total;
    let low = 0;
    let high = size - 1;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (cumulative[middle] < target) low = middle + 1;
      else high = middle;
    }
    return low;
  };
}

/** Pearson's statistic against equal counts. Its mean is about the number of counts. */
export function chiSquare(counts: number[]): number {
  const mean = counts.reduce((sum, count) => sum + count) / counts.length;
  return counts.reduce((sum, count) => sum + (count - mean) ** 2 / mean, 0);
}
