// One container holds the low 16 bits of the members that share all higher bits. Whatever its kind, it combines with
// others through a plain block of 65,536 bits, so there is one loop for each kind and not one for each pair of kinds.

export const CONTAINER_SPAN = 65_536;
export const BLOCK_WORDS = CONTAINER_SPAN / 32;
export const BLOCK_BYTES = CONTAINER_SPAN / 8;
/** The portable format tells an array from a bitmap by this size alone. */
export const MAX_ARRAY_SIZE = 4096;
/** In a list of gaps, this byte stands for a distance of 255 that no member ends. */
export const LONG_GAP = 255;
export const UNCOUNTED = -1;

interface Holding<Kind, Data> {
  /** The members' higher bits: floor(member / 65,536). */
  key: number;
  kind: Kind;
  data: Data;
  /** Read it with `sizeOf`. A block that is being changed is `UNCOUNTED`. */
  size: number;
  /** The one bitmap that may change `data` in place. Without an owner a container never changes. */
  owner: object | undefined;
}

export type Container =
  /** Sorted values. */
  | Holding<"array", Uint16Array>
  /** An array as it is stored: each value's distance from the one before, or from 0. */
  | Holding<"gaps", Uint8Array>
  /** Pairs of a start and a length less one. */
  | Holding<"run", Uint16Array>
  | Holding<"bitmap", Int32Array>;

export function container(key: number, kind: Container["kind"], data: Container["data"], size: number): Container {
  return { key, kind, data, size, owner: undefined } as Container;
}

const scratchBlock = new Int32Array(BLOCK_WORDS);
const otherScratchBlock = new Int32Array(BLOCK_WORDS);
const unionBlock = new Int32Array(BLOCK_WORDS);
/** Gaps are stored only where they take less than an array, and so less than a block. */
const gapWords = new Int32Array(BLOCK_WORDS);
const gapBytes = new Uint8Array(gapWords.buffer);
const scratchValues = new Uint16Array(MAX_ARRAY_SIZE);

export function bitsIn(word: number): number {
  const pairs = (word - ((word >>> 1) & 0x55555555)) | 0;
  const nibbles = ((pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333)) | 0;
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

/** Counts the bits set in both blocks. Words are added bitwise in fours, so that only the carries need counting. */
export function countCommon(a: Int32Array, b: Int32Array): number {
  let fours = 0;
  let twos = 0;
  let ones = 0;
  for (let at = 0; at < BLOCK_WORDS; at += 4) {
    const w = a[at] & b[at];
    const x = a[at | 1] & b[at | 1];
    const firstCarry = (ones & w) | ((ones ^ w) & x);
    ones = ones ^ w ^ x;
    const y = a[at | 2] & b[at | 2];
    const z = a[at | 3] & b[at | 3];
    const secondCarry = (ones & y) | ((ones ^ y) & z);
    ones = ones ^ y ^ z;
    fours = (fours + bitsIn((twos & firstCarry) | ((twos ^ firstCarry) & secondCarry))) | 0;
    twos = twos ^ firstCarry ^ secondCarry;
  }
  return 4 * fours + 2 * bitsIn(twos) + bitsIn(ones);
}

export function sizeOf(held: Container): number {
  if (held.kind === "bitmap" && held.size === UNCOUNTED) held.size = countCommon(held.data, held.data);
  return held.size;
}

/** Stops at the first member, where `sizeOf` would count a changed block to its end. */
export function isEmpty({ data, size }: Container): boolean {
  if (size !== UNCOUNTED) return size === 0;
  for (let at = 0; at < BLOCK_WORDS; at++) if (data[at] !== 0) return false;
  return true;
}

/** Sets every bit of the runs to `fill`, which is 0 or -1. */
function fillRuns(block: Int32Array, runs: Uint16Array, fill: number): void {
  for (let at = 0; at < runs.length; at += 2) {
    const last = runs[at] + runs[at + 1];
    let mask = -1 << runs[at];
    let word = runs[at] >>> 5;
    for (; word < last >>> 5; word++, mask = -1) block[word] = (block[word] & ~mask) | (fill & mask);
    mask &= -1 >>> (31 - (last & 31));
    block[word] = (block[word] & ~mask) | (fill & mask);
  }
}

function setValues(block: Int32Array, values: Uint16Array): void {
  for (let at = 0, end = values.length; at < end; at++) block[values[at] >>> 5] |= 1 << values[at];
}

function clearValues(block: Int32Array, values: Uint16Array): void {
  for (let at = 0, end = values.length; at < end; at++) block[values[at] >>> 5] &= ~(1 << values[at]);
}

/** 1 if a member ends the gap, and 0 for `LONG_GAP`. A branch, or loading that constant, slows the hottest loops. */
function bitAfter(gap: number): number {
  return (gap - 255) >>> 31;
}

/**
 * Adds gaps to `unionBlock`, four at a time. Both arrays are constants, so V8 knows where they lie and how long they are.
 * With arrays that are passed in, it checks them again for each gap, which takes up to three times as long.
 */
function setGaps(gaps: Uint8Array): void {
  gapBytes.set(gaps);
  // Long gaps add no member, so they can fill the last word.
  for (let at = gaps.length; at % 4 !== 0; at++) gapBytes[at] = LONG_GAP;
  for (let at = 0, value = 0, end = (gaps.length + 3) >>> 2; at < end; at++) {
    const four = gapWords[at & 2047];
    value = (value + (four & 255)) & 0xffff;
    unionBlock[value >>> 5] |= bitAfter(four & 255) << value;
    value = (value + ((four >>> 8) & 255)) & 0xffff;
    unionBlock[value >>> 5] |= bitAfter((four >>> 8) & 255) << value;
    value = (value + ((four >>> 16) & 255)) & 0xffff;
    unionBlock[value >>> 5] |= bitAfter((four >>> 16) & 255) << value;
    value = (value + (four >>> 24)) & 0xffff;
    unionBlock[value >>> 5] |= bitAfter(four >>> 24) << value;
  }
}

function clearGaps(block: Int32Array, gaps: Uint8Array): void {
  for (let at = 0, value = 0, end = gaps.length; at < end; at++) {
    const gap = gaps[at];
    value = (value + gap) | 0;
    block[value >>> 5] &= ~(bitAfter(gap) << value);
  }
}

export function orInto(block: Int32Array, { kind, data }: Container): void {
  if (kind === "array") setValues(block, data);
  else if (kind === "run") fillRuns(block, data, -1);
  else if (kind === "bitmap") for (let at = 0; at < BLOCK_WORDS; at++) block[at] |= data[at];
  else if (block === unionBlock) setGaps(data);
  else {
    unionBlock.set(block);
    setGaps(data);
    block.set(unionBlock);
  }
}

/** The members of all the containers. The result lies in `unionBlock`, so the next `orInto` of gaps overwrites it. */
export function unionOf(containers: readonly Container[]): Container {
  if (containers.length === 1) return containers[0];
  unionBlock.fill(0);
  for (const held of containers) orInto(unionBlock, held);
  return container(containers[0].key, "bitmap", unionBlock, UNCOUNTED);
}

export function andNotInto(block: Int32Array, { kind, data }: Container): void {
  if (kind === "array") clearValues(block, data);
  else if (kind === "gaps") clearGaps(block, data);
  else if (kind === "run") fillRuns(block, data, 0);
  else for (let at = 0; at < BLOCK_WORDS; at++) block[at] &= ~data[at];
}

export function andInto(block: Int32Array, other: Container): void {
  const mask = blockOf(other);
  for (let at = 0; at < BLOCK_WORDS; at++) block[at] &= mask[at];
}

/** A copy with a block of its own. */
export function asBitmap(held: Container): Container & { kind: "bitmap" } {
  const block = held.kind === "bitmap" ? held.data.slice() : new Int32Array(BLOCK_WORDS);
  if (held.kind !== "bitmap") orInto(block, held);
  return { key: held.key, kind: "bitmap", data: block, size: UNCOUNTED, owner: undefined };
}

/** The container as a block, to be read before the next call. */
function blockOf(held: Container, scratch = scratchBlock): Int32Array {
  if (held.kind === "bitmap") return held.data;
  orInto(scratch.fill(0), held);
  return scratch;
}

/** Whether the container has an entry for each member, which is quicker to go through than a block. */
export const isListed = ({ kind }: Container) => kind === "array" || kind === "gaps";

export function commonSize(a: Container, b: Container): number {
  const [listed, other] = isListed(b) ? [b, a] : [a, b];
  const block = blockOf(other);
  if (!isListed(listed)) return countCommon(block, blockOf(listed, otherScratchBlock));
  const values = valuesOf(listed, scratchValues);
  let count = 0;
  for (let at = 0; at < listed.size; at++) count += (block[values[at] >>> 5] >>> values[at]) & 1;
  return count;
}

/** How many of `length` rising values lie below `value`. */
export function countBelow(length: number, valueAt: (index: number) => number, value: number): number {
  let low = 0;
  for (let high = length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (valueAt(middle) < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function contains({ kind, data }: Container, value: number): boolean {
  if (kind === "bitmap") return ((data[value >>> 5] >>> value) & 1) === 1;
  if (kind === "array") return data[countBelow(data.length, (at) => data[at], value)] === value;
  if (kind === "gaps") {
    for (let at = 0, reached = 0; at < data.length && reached <= value; at++) {
      reached += data[at];
      if (reached === value && data[at] !== LONG_GAP) return true;
    }
    return false;
  }
  const run = 2 * (countBelow(data.length / 2, (at) => data[2 * at], value + 1) - 1);
  return run >= 0 && value <= data[run] + data[run + 1];
}

/** The container's values in order, to be read and not changed. If they must be listed, `room` is used for it. */
export function valuesOf(held: Container, room?: Uint16Array): Uint16Array {
  if (held.kind === "array") return held.data;
  const values = room ?? new Uint16Array(sizeOf(held));
  if (held.kind === "gaps") {
    for (let at = 0, value = 0, count = 0, gaps = held.data; at < gaps.length; at++) {
      value = (value + gaps[at]) | 0;
      values[count] = value;
      count += bitAfter(gaps[at]);
    }
    return values;
  }
  const block = blockOf(held);
  for (let at = 0, count = 0; at < BLOCK_WORDS; at++) {
    for (let word = block[at]; word !== 0; word &= word - 1) values[count++] = at * 32 + 31 - Math.clz32(word & -word);
  }
  return values;
}

/** Marks each bit that differs from the one before it, so runs start and end at the marks. */
function edgesOf(block: Int32Array): Container {
  for (let at = 0, carry = 0; at < BLOCK_WORDS; at++) {
    otherScratchBlock[at] = block[at] ^ ((block[at] << 1) | carry);
    carry = block[at] >>> 31;
  }
  return container(0, "bitmap", otherScratchBlock, UNCOUNTED);
}

/** The same members in whichever kind takes the fewest bytes. Arrays and short lists of runs are left as they are. */
export function smallest(held: Container): Container {
  if (held.kind === "run" && held.data.byteLength >= BLOCK_BYTES) return smallest(asBitmap(held));
  if (held.kind !== "bitmap") return held;
  const size = sizeOf(held);
  const edges = edgesOf(held.data);
  const runCount = Math.ceil(sizeOf(edges) / 2);
  if (2 + 4 * runCount >= Math.min(2 * size, BLOCK_BYTES)) {
    return size > MAX_ARRAY_SIZE ? held : container(held.key, "array", valuesOf(held), size);
  }
  // A run that reaches the container's end has no closing edge. It reads as 0, which wraps round to the right length.
  const runs = new Uint16Array(2 * runCount);
  runs.set(valuesOf(edges));
  for (let at = 0; at < runs.length; at += 2) runs[at + 1] -= runs[at] + 1;
  return container(held.key, "run", runs, size);
}
