import { Problem } from "../../platform/http/problem.ts";
import { MAX_GROUPED_COUNTS } from "../../platform/limits/audiences.ts";
import { listCommon, listMembers } from "../../structures/roaring/listing.ts";
import type { Roaring } from "../../structures/roaring/roaring.ts";
import { ArrayPool, type BitSlices } from "../../structures/roaring/slices.ts";

export function checkGroupCount(groups: number, cells: number): void {
  if (groups * cells <= MAX_GROUPED_COUNTS) return;
  throw new Problem(
    422,
    `Each group has ${cells} counts, and a reply at most ${MAX_GROUPED_COUNTS}, so there are too many groups. Use a shorter span or fewer periods, or choose some values with an audience.`,
  );
}

function countNumbers(sizes: Int32Array, numbers: Uint16Array, lows: Uint16Array, count: number): void {
  for (let at = 0; at < count; at++) sizes[numbers[lows[at]]]++;
}

/**
 * The counts of a report, for each value of a property. Each device that is counted is looked up once, so the cost does
 * not depend on how many values there are. Without a property, all devices are in the group `null`.
 */
export class Tally {
  /** Only groups that have a device are here. */
  readonly groups = new Map<string | null, Int32Array>();
  readonly #arrays = new ArrayPool();
  /** The size of each group in the count that is being made, by the number of its value. */
  readonly #sizes: Int32Array;
  #numbers = new Map<number, Uint16Array>();

  constructor(
    private readonly cells: number,
    private readonly values: string[] = [],
  ) {
    this.#sizes = new Int32Array(values.length + 1);
  }

  /** Says which value each device of the next row has. */
  groupBy(numbers: BitSlices): void {
    this.#arrays.reset();
    this.#numbers = numbers.toArrays(this.#arrays);
  }

  /** Counts the devices in a cell, or only those of them that are also in `among`. */
  add(cell: number, devices: Roaring, among?: Roaring): void {
    const sizes = this.#sizes.fill(0);
    if (this.#numbers.size === 0) sizes[0] = among ? among.andSize(devices) : devices.size;
    else if (among) listCommon(devices, among, this.#count);
    else listMembers(devices, this.#count);
    for (let number = 0; number < sizes.length; number++) {
      if (sizes[number] > 0) this.#countsOf(number === 0 ? null : this.values[number - 1])[cell] += sizes[number];
    }
  }

  readonly #count = (key: number, lows: Uint16Array, count: number) => {
    const numbers = this.#numbers.get(key);
    if (numbers) countNumbers(this.#sizes, numbers, lows, count);
    else this.#sizes[0] += count;
  };

  #countsOf(value: string | null): Int32Array {
    if (!this.groups.has(value)) {
      checkGroupCount(this.groups.size + 1, this.cells);
      this.groups.set(value, new Int32Array(this.cells));
    }
    return this.groups.get(value) as Int32Array;
  }
}
