import type { KeyTable } from "../../../structures/key-table.ts";
import { VarintWriter } from "../../../structures/varint.ts";
import { type Column, MISSING } from "../../parse/records/column.ts";

const SALT = (Math.random() * 2 ** 32) | 1;

/** Numbers the pairs of an address and a path by a row that has the pair, plus one. A pair is spelt only when it is interned. */
export function numberPairs(ip: Column, path: Column) {
  const ids = new Int32Array(ip.ids.length);
  const slots = new Int32Array(2 ** Math.ceil(Math.log2(2 * ip.ids.length)));
  const mask = slots.length - 1;
  const [ips, paths] = [ip.ids, path.ids];
  for (let row = 0; row < ids.length; row++) {
    if (ips[row] === MISSING || paths[row] === MISSING) continue;
    const mixed = Math.imul(Math.imul(ips[row], SALT) + paths[row], 0x9e3779b1);
    let slot = (mixed ^ (mixed >>> 15)) & mask;
    while (slots[slot] !== 0 && (ips[slots[slot] - 1] !== ips[row] || paths[slots[slot] - 1] !== paths[row])) {
      slot = (slot + 1) & mask;
    }
    slots[slot] ||= row + 1;
    ids[row] = slots[slot];
  }
  const key = new VarintWriter();
  const intern = (into: KeyTable, id: number) => {
    key.length = 0;
    ip.values.copy(ips[id - 1], key);
    key.ascii(" ");
    path.values.copy(paths[id - 1], key);
    return into.intern(key.view, 0, key.length);
  };
  return { ids, intern };
}
