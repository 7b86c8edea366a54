import {
  andInto,
  andNotInto,
  asBitmap,
  CONTAINER_SPAN,
  type Container,
  commonSize,
  container,
  contains,
  countBelow,
  isEmpty,
  MAX_ARRAY_SIZE,
  orInto,
  sizeOf,
  smallest,
  UNCOUNTED,
  unionOf,
  valuesOf,
} from "./container.ts";

type Values = Float64Array | readonly number[];

/** Turning a container into a block costs about as much as searching a long one this often. */
const SEARCHES_BEFORE_EXPANDING = 4;
const SHORT_LIST = 16;

const keyOf = (value: number) => Math.floor(value / CONTAINER_SPAN);

/**
 * An exact set of integers from 0 to 2^53 - 1. `or`, `and`, `andNot`, `add` and `remove` change it in place.
 *
 * Containers are shared between bitmaps and copied on the first change, so `clone` and combining bitmaps that barely
 * overlap cost next to nothing. A changed container takes 8 KB until `compact`. Any other takes at most 2 bytes a member.
 */
export class Roaring {
  /** `containers` is for the files of this folder alone. They are in key order, and may be empty until `compact`. */
  constructor(public containers: Container[] = []) {}

  /** Takes values in any order, repeated or not. */
  static of(values: Values): Roaring {
    const sorted = new Float64Array(values).sort().filter((value, at, all) => at === 0 || value !== all[at - 1]);
    const containers: Container[] = [];
    for (let start = 0; start < sorted.length; ) {
      const key = keyOf(sorted[start]);
      const end = countBelow(sorted.length, (at) => sorted[at], (key + 1) * CONTAINER_SPAN);
      // Narrowing keeps the low 16 bits.
      const listed = container(key, "array", new Uint16Array(sorted.subarray(start, end)), end - start);
      containers.push(listed.size > MAX_ARRAY_SIZE ? smallest(asBitmap(listed)) : listed);
      start = end;
    }
    return new Roaring(containers);
  }

  static union(bitmaps: readonly Roaring[]): Roaring {
    return bitmaps.reduce((all, each) => all.or(each), new Roaring());
  }

  get isEmpty(): boolean {
    return this.containers.every(isEmpty);
  }

  /** The memory that the members take. It leaves out the few objects that each container needs. */
  get byteLength(): number {
    return this.containers.reduce((sum, { data }) => sum + data.byteLength, 0);
  }

  get containerCount(): number {
    return this.containers.length;
  }

  get size(): number {
    return this.containers.reduce((sum, held) => sum + sizeOf(held), 0);
  }

  clone(): Roaring {
    return new Roaring(this.containers.map(shared));
  }

  equals(other: Roaring): boolean {
    return this.size === other.size && this.andNotSize(other) === 0;
  }

  has(value: number): boolean {
    const held = this.#find(keyOf(value));
    return held !== undefined && contains(held, value & 0xffff);
  }

  /** For each value, 1 if it is a member. It takes a table entry for every 65,536 from the lowest member to the highest. */
  hasEach(values: Float64Array): Uint8Array {
    const found = new Uint8Array(values.length);
    if (this.containers.length === 0) return found;
    const firstKey = this.containers[0].key;
    const slots = this.containers[this.containers.length - 1].key - firstKey + 1;
    const table = Array<Container | undefined>(slots).fill(undefined);
    for (const held of this.containers) table[held.key - firstKey] = held;
    const searches = new Uint8Array(slots);
    for (let at = 0; at < values.length; at++) {
      const slot = keyOf(values[at]) - firstKey;
      const held = slot >= 0 && slot < slots ? table[slot] : undefined;
      if (!held) continue;
      if (contains(held, values[at] & 0xffff)) found[at] = 1;
      if (held.kind !== "bitmap" && held.data.length > SHORT_LIST && ++searches[slot] === SEARCHES_BEFORE_EXPANDING) {
        table[slot] = asBitmap(held);
      }
    }
    return found;
  }

  /** How many members lie below `value`. */
  rank(value: number): number {
    const key = keyOf(value);
    const held = this.#find(key);
    const values = held ? valuesOf(held) : [];
    const before = new Roaring(this.containers.slice(0, this.#position(key))).size;
    return before + countBelow(values.length, (at) => values[at], value & 0xffff);
  }

  /** The member that has `rank` members below it. */
  select(rank: number): number | undefined {
    let left = rank;
    for (const held of this.containers) {
      if (left < sizeOf(held)) return held.key * CONTAINER_SPAN + valuesOf(held)[left];
      left -= sizeOf(held);
    }
    return undefined;
  }

  /** The first `limit` members that are at least `from`, in order. */
  values(from = 0, limit = Number.POSITIVE_INFINITY): Float64Array {
    const lists: [base: number, values: Uint16Array][] = [];
    let count = 0;
    for (const held of this.containers.slice(this.#position(keyOf(from)))) {
      if (count >= limit) break;
      const base = held.key * CONTAINER_SPAN;
      const all = valuesOf(held);
      const start = countBelow(all.length, (at) => all[at], from - base);
      const wanted = all.subarray(start, start + limit - count);
      lists.push([base, wanted]);
      count += wanted.length;
    }
    const members = new Float64Array(count);
    let filled = 0;
    for (const [base, values] of lists)
      for (let at = 0; at < values.length; at++) members[filled++] = base + values[at];
    return members;
  }

  /** At most `count` members in a row, starting with the one that has `first` members below it. */
  sliceByRank(first: number, count = Number.POSITIVE_INFINITY): Roaring {
    const containers: Container[] = [];
    let rank = 0;
    for (const held of this.containers) {
      if (rank >= first + count) break;
      const size = sizeOf(held);
      const from = Math.max(0, first - rank);
      const to = Math.min(size, first + count - rank);
      rank += size;
      if (from >= to) continue;
      if (to - from === size) containers.push(shared(held));
      else containers.push(asBitmap(container(held.key, "array", valuesOf(held).subarray(from, to), to - from)));
    }
    return new Roaring(containers);
  }

  /** Groups the members. `groupOf` is asked about multiples of 65,536, and answers for the values up to the next. */
  split<Group>(groupOf: (value: number) => Group): Map<Group, Roaring> {
    const groups = new Map<Group, Roaring>();
    for (const held of this.containers) {
      const group = groupOf(held.key * CONTAINER_SPAN);
      const part = groups.get(group);
      if (part) part.containers.push(shared(held));
      else groups.set(group, new Roaring([shared(held)]));
    }
    return groups;
  }

  add(values: Values): this {
    return this.#assign(values, -1);
  }

  remove(values: Values): this {
    return this.#assign(values, 0);
  }

  or(other: Roaring): this {
    const mine = this.containers;
    // Parts that are joined in order need no merge.
    if (mine.length === 0 || mine[mine.length - 1].key < other.containers[0]?.key) {
      for (const theirs of other.containers) mine.push(shared(theirs));
      return this;
    }
    const merged: Container[] = [];
    let at = 0;
    for (const theirs of other.containers) {
      while (at < mine.length && mine[at].key < theirs.key) merged.push(mine[at++]);
      if (at < mine.length && mine[at].key === theirs.key) {
        orInto(this.#blockAt(at), theirs);
        merged.push(mine[at++]);
      } else merged.push(shared(theirs));
    }
    this.containers = merged.concat(mine.slice(at));
    return this;
  }

  and(other: Roaring): this {
    const kept: Container[] = [];
    this.#eachPair(other, (at, theirs) => {
      if (theirs.size !== CONTAINER_SPAN) andInto(this.#blockAt(at), theirs);
      kept.push(this.containers[at]);
    });
    this.containers = kept;
    return this;
  }

  andNot(other: Roaring): this {
    this.#eachPair(other, (at, theirs) => andNotInto(this.#blockAt(at), theirs));
    return this;
  }

  /** Takes away the members of all the others. It is quicker than taking them away one by one. */
  andNotAll(others: readonly Roaring[]): this {
    this.#eachGroup(others, (at, theirs) => andNotInto(this.#blockAt(at), unionOf(theirs)));
    return this;
  }

  /** The size of the intersection, without building it. */
  andSize(other: Roaring): number {
    let size = 0;
    this.#eachPair(other, (at, theirs) => {
      size += commonSize(this.containers[at], theirs);
    });
    return size;
  }

  andNotSize(other: Roaring): number {
    return this.size - this.andSize(other);
  }

  /** The size that `andNotAll` would leave, without building the difference. */
  andNotAllSize(others: readonly Roaring[]): number {
    let size = this.size;
    this.#eachGroup(others, (at, theirs) => {
      size -= commonSize(this.containers[at], unionOf(theirs));
    });
    return size;
  }

  /** Drops empty containers and gives each of the others its smallest form. */
  compact(): this {
    this.containers = this.containers.filter((held) => sizeOf(held) > 0).map(smallest);
    return this;
  }

  /** Turns every container into a block, which is the quickest to intersect with many others. */
  expand(): this {
    this.containers = this.containers.map((held) => (held.kind === "bitmap" ? held : asBitmap(held)));
    return this;
  }

  #position(key: number): number {
    return countBelow(this.containers.length, (at) => this.containers[at].key, key);
  }

  #find(key: number): Container | undefined {
    const held = this.containers[this.#position(key)];
    return held?.key === key ? held : undefined;
  }

  #eachPair(other: Roaring, visit: (at: number, theirs: Container) => void): void {
    const mine = this.containers;
    let at = 0;
    for (const theirs of other.containers) {
      while (at < mine.length && mine[at].key < theirs.key) at++;
      if (at < mine.length && mine[at].key === theirs.key) visit(at, theirs);
    }
  }

  /** As `#eachPair`, with all the containers that the others have for one key. */
  #eachGroup(others: readonly Roaring[], visit: (at: number, theirs: Container[]) => void): void {
    const groups = this.containers.map((): Container[] => []);
    for (const other of others) this.#eachPair(other, (at, theirs) => groups[at].push(theirs));
    for (const [at, group] of groups.entries()) if (group.length > 0) visit(at, group);
  }

  /** The container at a position as a block that this bitmap may change. */
  #blockAt(at: number): Int32Array {
    const held = this.containers[at];
    if (held.kind === "bitmap" && held.owner === this) {
      held.size = UNCOUNTED;
      return held.data;
    }
    const copy = asBitmap(held);
    copy.owner = this;
    this.containers[at] = copy;
    return copy.data;
  }

  /** Sets the bit of each value to `fill`, which is 0 or -1. */
  #assign(values: Values, fill: number): this {
    const blocks = new Map<number, Int32Array>();
    for (let index = 0; index < values.length; index++) {
      const value = values[index];
      const key = keyOf(value);
      let block = blocks.get(key);
      if (!block) {
        const at = this.#position(key);
        if (this.containers[at]?.key !== key) this.containers.splice(at, 0, container(key, "array", NO_VALUES, 0));
        block = this.#blockAt(at);
        blocks.set(key, block);
      }
      // Bit operators keep a number's low 32 bits, and only 16 are needed here.
      const word = (value & 0xffff) >>> 5;
      block[word] = (block[word] & ~(1 << value)) | (fill & (1 << value));
    }
    return this;
  }
}

const NO_VALUES = new Uint16Array();

function shared(held: Container): Container {
  held.owner = undefined;
  return held;
}
