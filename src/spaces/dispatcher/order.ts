// The order in which a reservation is handed out. Its recipients are stored in order of offset, which is also the order
// of signing up, so the first of them are no fair sample. Neighbours are far quicker to read and to settle together,
// though, so the order mixes blocks of neighbours.
import type { Run } from "../range/picks/sections.ts";
import { outcomesOf, type Reservation } from "./reservation-store.ts";

/** Stored cursors and claims depend on this order. Each block halves the widest gap so far: 0, 128, 64, 192 and so on. */
const BLOCKS = [128, 64, 32, 16, 8, 4, 2, 1].reduce((all, step) => all.concat(all.map((block) => block + step)), [0]);

/** A run of the devices in one Range's pick. `number` is that of its first device in the whole reservation. */
export interface RangeRun extends Run {
  range: number;
  number: number;
}

/** The recipients at the positions from `first` up to but not including `before`, in that order. */
export function runsAt({ parts, rotation }: Reservation, first: number, before: number): RangeRun[] {
  const sizes = parts.map((part) => outcomesOf([part]).reserved);
  const total = sizes.reduce((sum, size) => sum + size, 0);
  const blocks = rotation === undefined ? [0] : BLOCKS;
  const edge = (block: number) => Math.floor((block * total) / blocks.length) + Math.floor((rotation ?? 0) * total);
  const runs: RangeRun[] = [];
  let position = 0;
  for (const block of blocks) {
    const size = edge(block + 1) - edge(block);
    const [from, to] = [Math.max(0, first - position), Math.min(size, before - position)].map((at) => edge(block) + at);
    position += size;
    // The parts are gone through twice, because a block that passes the last recipient goes on with the first.
    for (let at = 0, partStart = 0; from < to && partStart < to; partStart += sizes[at], at = (at + 1) % sizes.length) {
      const [start, end] = [Math.max(0, from - partStart), Math.min(sizes[at], to - partStart)];
      if (start < end) runs.push({ range: parts[at].range, start, end, number: (partStart + start) % total });
    }
  }
  return runs;
}
