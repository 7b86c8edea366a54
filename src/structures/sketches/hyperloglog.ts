import type { VarintReader, VarintWriter } from "../varint.ts";

const INDEX_BITS = 14;
const REGISTERS = 2 ** INDEX_BITS;
const MAX_RANK = 32 - INDEX_BITS + 1;
/** Up to this many hashes take no more room than the registers would. */
const MAX_LISTED = REGISTERS / 4;

const NO_REGISTERS = new Uint8Array(0);

/** The estimate's standard error, as a share of the count. */
const STANDARD_ERROR = 1.04 / Math.sqrt(REGISTERS);

/** Sums `term` over the steps of a series until they stop changing the sum. */
function converge(start: number, term: () => number): number {
  for (let sum = start; ; ) {
    const next = sum + term();
    if (next === sum) return sum;
    sum = next;
  }
}

/** The hashes are public, so a secret decides their places: nobody can then send many that collide. */
const SALT = (Math.random() * 2 ** 32) | 1;

/** Says whether the hash was new. */
function insert(table: Int32Array, hash: number): boolean {
  const mask = table.length - 1;
  let at = Math.imul(hash, SALT) >>> Math.clz32(mask);
  while (table[at] !== 0 && table[at] !== hash) at = (at + 1) & mask;
  if (table[at] === hash) return false;
  table[at] = hash;
  return true;
}

/**
 * Counts distinct 32-bit hashes in at most 16 KB. Up to 4,096 it lists them, and is exact but for two values that share
 * a hash. Beyond that it keeps 2^14 HyperLogLog registers, with a standard error of 0.81%.
 */
export class HyperLogLog {
  /** The hashes by open addressing, at most half full. An empty place is 0, so `#hasZero` stands for that hash. */
  #listed: Int32Array | undefined = new Int32Array(16);
  #listedCount = 0;
  #hasZero = false;
  #registers = NO_REGISTERS;

  get standardError(): number {
    return this.#listed ? 0 : STANDARD_ERROR;
  }

  add(hash: number): void {
    if (this.#listed) {
      this.#list(this.#listed, hash | 0);
      return;
    }
    const index = hash >>> (32 - INDEX_BITS);
    const rank = Math.min(Math.clz32(hash << INDEX_BITS) + 1, MAX_RANK);
    if (rank > this.#registers[index]) this.#registers[index] = rank;
  }

  /** Ertl's estimator, which needs no table of corrections at either end of its range. */
  count(): number {
    if (this.#listed) return this.#listedCount;
    const ranks = new Float64Array(MAX_RANK + 1);
    for (const rank of this.#registers) ranks[rank]++;

    let root = 1 - ranks[MAX_RANK] / REGISTERS;
    let weight = 1;
    const saturated = converge(1 - root, () => {
      root = Math.sqrt(root);
      weight /= 2;
      return -((1 - root) ** 2) * weight;
    });
    let sum = (REGISTERS * saturated) / 3;
    for (let rank = MAX_RANK - 1; rank > 0; rank--) sum = (sum + ranks[rank]) / 2;

    let power = ranks[0] / REGISTERS;
    let factor = 0.5;
    const empty = converge(power, () => {
      power *= power;
      factor *= 2;
      return power * factor;
    });
    return Math.round(REGISTERS ** 2 / (2 * Math.LN2 * (sum + REGISTERS * empty)));
  }

  write(writer: VarintWriter): void {
    writer.uint(this.#listed ? 0 : 1);
    writer.block(this.#listed ? new Uint8Array(this.#hashes(this.#listed).buffer) : this.#registers);
  }

  /** Merges in what `write` wrote. */
  read(reader: VarintReader): void {
    const hasRegisters = reader.uint() === 1;
    const bytes = reader.block();
    if (hasRegisters) this.#mergeRegisters(bytes);
    else for (const hash of new Int32Array(bytes.slice().buffer)) this.add(hash);
  }

  #list(listed: Int32Array, hash: number): void {
    if (hash === 0 ? this.#hasZero : !insert(listed, hash)) return;
    this.#hasZero ||= hash === 0;
    if (++this.#listedCount > MAX_LISTED) this.#useRegisters();
    else if (2 * this.#listedCount > listed.length) {
      this.#listed = new Int32Array(Math.min(4 * listed.length, 2 * MAX_LISTED));
      for (const each of listed) if (each !== 0) insert(this.#listed, each);
    }
  }

  #hashes(listed: Int32Array): Int32Array {
    const hashes = new Int32Array(this.#listedCount);
    for (let at = 0, count = 0; at < listed.length; at++) if (listed[at] !== 0) hashes[count++] = listed[at];
    return hashes;
  }

  #mergeRegisters(theirs: Uint8Array): void {
    this.#useRegisters();
    const ours = this.#registers;
    for (let index = 0; index < REGISTERS; index++) ours[index] = Math.max(ours[index], theirs[index]);
  }

  #useRegisters(): void {
    const listed = this.#listed;
    if (!listed) return;
    this.#listed = undefined;
    this.#registers = new Uint8Array(REGISTERS);
    for (const hash of this.#hashes(listed)) this.add(hash);
  }
}
