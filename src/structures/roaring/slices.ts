import { BLOCK_WORDS, CONTAINER_SPAN, type Container, container, orInto, UNCOUNTED } from "./container.ts";
import { listMembers } from "./listing.ts";
import { Roaring } from "./roaring.ts";

/** One container of each digit, as blocks of 2^11 words one after another. */
const blocks = new Int32Array(30 * BLOCK_WORDS);

/** `used` has a bit for each digit that has members. Returns a bit for each that changed. */
function assignInBlocks(digits: number, used: number, pairs: Int32Array, rankShift: number): number {
  const mask = (1 << digits) - 1;
  let changed = 0;
  for (let at = 0; at < pairs.length; at += 2) {
    const member = pairs[at] & 0xffff;
    const number = pairs[at + 1];
    const word = member >>> 5;
    let old = 0;
    for (let left = used | changed; left !== 0; left &= left - 1) {
      const digit = 31 - Math.clz32(left & -left);
      old |= ((blocks[(digit << 11) | word] >>> member) & 1) << digit;
    }
    if (number >>> rankShift < old >>> rankShift) continue;
    let flips = (old ^ number) & mask;
    changed |= flips;
    for (; flips !== 0; flips &= flips - 1) blocks[((31 - Math.clz32(flips & -flips)) << 11) | word] ^= 1 << member;
  }
  return changed;
}

function addToCells(cells: Uint16Array, lows: Uint16Array, count: number, weight: number): void {
  for (let at = 0; at < count; at++) cells[lows[at]] |= weight;
}

/**
 * A bit-sliced index: a number for every member, as one bitmap for each binary digit, the lowest first. It has at most
 * 30 digits. A member that is in none of the bitmaps has 0.
 */
export class BitSlices {
  constructor(readonly digits: Roaring[]) {}

  /** The members whose number is not 0. */
  nonZero(): Roaring {
    return Roaring.union(this.digits);
  }

  /** The members that have one of these numbers, which must differ from each other and from 0. */
  among(numbers: number[]): Roaring {
    const found = new Roaring();
    const narrow = (members: Roaring, wanted: number[], bit: number) => {
      if (members.isEmpty) return;
      if (wanted.length === 2 ** (bit + 1)) return void found.or(members);
      const [zeros, ones] = [0, 1].map((digit) => wanted.filter((number) => ((number >>> bit) & 1) === digit));
      if (ones.length > 0) narrow((zeros.length > 0 ? members.clone() : members).and(this.digits[bit]), ones, bit - 1);
      if (zeros.length > 0) narrow(members.andNot(this.digits[bit]), zeros, bit - 1);
    };
    narrow(this.nonZero(), numbers, this.digits.length - 1);
    return found;
  }

  numberOf(member: number): number {
    return this.digits.reduce((number, digit, bit) => (digit.has(member) ? number | (1 << bit) : number), 0);
  }

  /** Each member's number, in an array of 65,536 for each container's key. It takes at most 16 digits. */
  toArrays(arrays: ArrayPool): Map<number, Uint16Array> {
    const byKey = new Map<number, Uint16Array>();
    for (const [bit, digit] of this.digits.entries()) {
      listMembers(digit, (key, lows, count) => {
        if (!byKey.has(key)) byKey.set(key, arrays.take());
        addToCells(byKey.get(key) as Uint16Array, lows, count, 1 << bit);
      });
    }
    return byKey;
  }

  /**
   * Gives members of one container new numbers, in order. Each pair is a member, of which only the low 16 bits are read,
   * and its number. A number's rank is its bits from `rankShift` up, and it does not replace one of a higher rank. Bits
   * beyond the digits count towards the rank, and are not kept. Returns a bit for each digit that changed.
   */
  assign(key: number, pairs: Int32Array, rankShift: number): number {
    const blockAt = (bit: number) => blocks.subarray(bit * BLOCK_WORDS, (bit + 1) * BLOCK_WORDS);
    let used = 0;
    const isOwn = (held: Container) => held.key === key;
    for (const [bit, { containers }] of this.digits.entries()) {
      const [block, held] = [blockAt(bit).fill(0), containers.find(isOwn)];
      if (!held) continue;
      orInto(block, held);
      used |= 1 << bit;
    }
    const changed = assignInBlocks(this.digits.length, used, pairs, rankShift);
    for (const [bit, digit] of this.digits.entries()) {
      if (((changed >>> bit) & 1) === 0) continue;
      const others = digit.containers.filter((held) => !isOwn(held));
      digit.containers = [...others, container(key, "bitmap", blockAt(bit).slice(), UNCOUNTED)].sort(
        (a, b) => a.key - b.key,
      );
    }
    return changed;
  }
}

/** Arrays with a cell for each member of a container. They are used again, so a query over many rows leaves no garbage. */
export class ArrayPool {
  readonly #arrays: Uint16Array[] = [];
  #taken = 0;

  /** An array of zeros, which is the caller's until `reset`. */
  take(): Uint16Array {
    if (this.#taken < this.#arrays.length) return this.#arrays[this.#taken++].fill(0);
    this.#arrays.push(new Uint16Array(CONTAINER_SPAN));
    return this.#arrays[this.#taken++];
  }

  reset(): void {
    this.#taken = 0;
  }
}
