// Each host belongs to one of 256 hash slots, and each Partition holds a range of slots. All of this is a stored format.

export const SLOTS = 256;
/** Sixteen slots make a group. A chunk's quiet hosts share a block with their group, and a group is folded as a whole. */
const GROUP_SLOTS = 16;
export const GROUPS = SLOTS / GROUP_SLOTS;

/** The slots from `from` up to, but not including, `to`. */
export interface SlotRange {
  from: number;
  to: number;
}

export const EVERY_SLOT: SlotRange = { from: 0, to: SLOTS };

/** FNV-1a, and then MurmurHash3's last steps, since names that differ only at their end must spread too. */
export function slotOf(host: string): number {
  let hash = 0x811c9dc5 | 0;
  for (let at = 0; at < host.length; at++) hash = Math.imul(hash ^ host.charCodeAt(at), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  return Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35) >>> 24;
}

export const groupOf = (slot: number) => Math.floor(slot / GROUP_SLOTS);
export const holds = ({ from, to }: SlotRange, slot: number) => slot >= from && slot < to;
export const slotsIn = ({ from, to }: SlotRange) => Array.from({ length: to - from }, (_, index) => from + index);
export const groupsIn = (range: SlotRange) => [...new Set(slotsIn(range).map(groupOf))];

/** The first slot that a partition has of a group. Its part of `_other` for that group is kept there. */
export const firstSlotOf = (range: SlotRange, group: number) => Math.max(range.from, group * GROUP_SLOTS);

/** A partition is named after its first slot and splits in halves, so only these can have held a slot. The latest is first. */
export function pastHoldersOf(slot: number): number[] {
  return slot === 0 ? [0] : [slot, ...pastHoldersOf(slot & (slot - 1))];
}

/** What the keys of a slot's blobs begin with. */
export const slotPrefix = (slot: number) => `${String(slot).padStart(3, "0")}/`;

/** Whether a partition with these slots would have the blob. All have the receipts, whose keys begin with no slot. */
export const isKeyIn = (range: SlotRange, key: string) => !/^\d/.test(key) || holds(range, Number.parseInt(key, 10));
