// Our SpaceSaving alone, against the textbook one. Both run in this process and take their keys from one text.
import { SpaceSaving } from "../../src/structures/sketches/space-saving.ts";
import { viewOf } from "../../src/structures/varint.ts";
import { seconds } from "../../test/harness/load.ts";
import { seededRandom, zipf } from "../../test/harness/random.ts";
import { type BenchOptions, median, printTable } from "./bench.ts";

const SLOTS = 1024;
const ROUNDS = 5;

/** A Map from key to counter, and a heap that keeps the least counter at hand. */
class Textbook {
  readonly #byKey = new Map();
  readonly #heap = [];

  add(key: string): void {
    const heap = this.#heap;
    let counter = this.#byKey.get(key);
    if (!counter) {
      // Every counter starts at zero, so the least is always one that may be taken.
      if (heap.length === 0) for (let at = 0; at < SLOTS; at++) heap.push({ key: "", count: 0, error: 0, at });
      counter = heap[0];
      this.#byKey.delete(counter.key);
      counter.key = key;
      counter.error = counter.count;
      this.#byKey.set(key, counter);
    }
    counter.count++;
    for (let child = 2 * counter.at + 1; child < SLOTS; child = 2 * counter.at + 1) {
      if (child + 1 < SLOTS && heap[child + 1].count < heap[child].count) child++;
      if (heap[child].count >= counter.count) break;
      heap[child].at = counter.at;
      heap[counter.at] = heap[child];
      counter.at = child;
      heap[child] = counter;
    }
  }

  top(limit: number) {
    const items = this.#heap.map(({ key, count, error }) => ({ key, lower: count - error, upper: count }));
    return items.sort((a, b) => b.lower - a.lower).slice(0, limit);
  }
}

function ours(bytes: Buffer, ends: Int32Array) {
  const [sketch, view] = [new SpaceSaving(SLOTS), viewOf(bytes)];
  for (let index = 1; index < ends.length; index++) sketch.add(view, ends[index - 1], ends[index], 1);
  // Accuracy is judged on what is stored, which has no more slots than the textbook's.
  return SpaceSaving.decode(sketch.encode()).top(100);
}

function textbook(text: string, ends: Int32Array) {
  const sketch = new Textbook();
  for (let index = 1; index < ends.length; index++) sketch.add(text.slice(ends[index - 1], ends[index]));
  return sketch.top(100);
}

export async function run({ scale, seed }: BenchOptions) {
  const rows = [];
  for (const exponent of [0.8, 1.1, 1.5]) {
    const rank = zipf(1_000_000, exponent, seededRandom(seed));
    const keys = Array.from({ length: 2_000_000 * scale }, () => `/images/products/${rank()}.jpg`);
    const truth = new Map<string, number>();
    const ends = new Int32Array(keys.length + 1);
    for (const [index, key] of keys.entries()) {
      truth.set(key, (truth.get(key) ?? 0) + 1);
      ends[index + 1] = ends[index] + key.length;
    }
    const trueTop = new Set(
      [...truth]
        .sort((a, b) => b[1] - a[1])
        .slice(0, 100)
        .map(([key]) => key),
    );
    const bytes = Buffer.from(keys.join(""));
    const text = bytes.toString();
    const results = [];
    for (const sketch of [() => ours(bytes, ends), () => textbook(text, ends)]) {
      const taken = [];
      for (let round = 0; round < ROUNDS; round++) taken.push(await seconds(sketch));
      const top = sketch();
      const widest = Math.max(...top.map(({ lower, upper }) => upper - lower));
      results.push({
        rate: keys.length / 1e6 / median(taken),
        accuracy: `${top.filter(({ key }) => trueTop.has(key)).length}; ${widest}`,
      });
    }
    const [a, b] = results;
    rows.push({
      "Zipf exponent": exponent,
      "Ours, million keys/s": a.rate,
      Textbook: b.rate,
      Ratio: a.rate / b.rate,
      Target: "2x",
      "Ours: true top 100 found; widest bound": a.accuracy,
      "Textbook's": b.accuracy,
    });
  }
  printTable(rows);
}
