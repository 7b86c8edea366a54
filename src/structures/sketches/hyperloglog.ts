import type { VarintReader, VarintWriter } from "../varint.ts";

const INDEX_BITS = 14;
const REGISTERS = 2 ** INDEX_BITS;
const MAX_RANK = 32 - INDEX_BITS + 1;
/** Up to this many hashes take no more room than the registers would. */
const MAX_LISTED = REGISTERS / 4;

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

/**
 * Counts distinct 32-bit hashes in at most 16 KB. Up to 4,096 it lists them, and is exact but for two values that share
 * a hash. Beyond that it keeps 2^14 HyperLogLog registers, with a standard error of 0.81%.
 */
export class HyperLogLog {
  #listed: Set<number> | undefined = new Set();
  #registers = new Uint8Array(0);

  get standardError(): number {
    return this.#listed ? 0 : STANDARD_ERROR;
  }

  add(hash: number): void {
    if (this.#listed) {
      if (this.#listed.add(hash | 0).size > MAX_LISTED) this.#useRegisters();
      return;
    }
    const index = hash >>> (32 - INDEX_BITS);
    const rank = Math.min(Math.clz32(hash << INDEX_BITS) + 1, MAX_RANK);
    if (rank > this.#registers[index]) this.#registers[index] = rank;
  }

  /** Ertl's estimator, which needs no table of corrections at either end of its range. */
  count(): number {
    if (this.#listed) return this.#listed.size;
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
    writer.block(this.#listed ? new Uint8Array(new Int32Array([...this.#listed]).buffer) : this.#registers);
  }

  /** Merges in what `write` wrote. */
  read(reader: VarintReader): void {
    const hasRegisters = reader.uint() === 1;
    const bytes = reader.block();
    if (hasRegisters) this.#mergeRegisters(bytes);
    else for (const hash of new Int32Array(bytes.slice().buffer)) this.add(hash);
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
    for (const hash of listed) this.add(hash);
  }
}
