import { Roaring } from "../../../structures/roaring/roaring.ts";

/** A count for every device, as one bitmap for each binary digit, the lowest first. Its methods change the digits. */
export class DeviceCounts {
  constructor(readonly digits: Roaring[] = []) {}

  increment(devices: Roaring): void {
    for (let carry = devices, bit = 0; carry.size > 0; bit++) {
      this.digits[bit] ??= new Roaring();
      const next = carry.clone().and(this.digits[bit]);
      this.digits[bit].or(carry).andNot(next);
      carry = next;
    }
  }

  /** Every one of the devices must have been counted. */
  decrement(devices: Roaring): void {
    for (let borrow = devices, bit = 0; borrow.size > 0; bit++) {
      const next = borrow.clone().andNot(this.digits[bit]);
      this.digits[bit].andNot(borrow).or(next);
      borrow = next;
    }
  }

  /** The devices whose count is `count` or more, for a count of at least 1. */
  atLeast(count: number): Roaring {
    if (count >= 2 ** this.digits.length) return new Roaring();
    // Compares ever more of the low digits. Until `count` has shown a 1, every device is at least that.
    let enough: Roaring | undefined;
    for (const [bit, digit] of this.digits.entries()) {
      if ((count >>> bit) & 1) enough = enough ? enough.and(digit) : digit.clone();
      else enough?.or(digit);
    }
    return enough as Roaring;
  }

  /** The sum of the devices' counts. */
  total(devices: Roaring): number {
    return this.digits.reduce((sum, digit, bit) => sum + 2 ** bit * devices.andSize(digit), 0);
  }

  /** The lowest count among the devices, and those that have it. */
  fewest(among: Roaring): { count: number; devices: Roaring } {
    const devices = among.clone();
    let count = 0;
    for (let bit = this.digits.length - 1; bit >= 0; bit--) {
      if (devices.andNotSize(this.digits[bit]) > 0) devices.andNot(this.digits[bit]);
      else count += 2 ** bit;
    }
    return { count, devices };
  }
}
