import { ASSIGNED, ERASED, OPTED_OUT } from "../range/layout.ts";
import { ENTRY_WORDS, isOptedOut, NONE, numberOf } from "./entry.ts";
import type { LoggedChange } from "./storage/change-log.ts";

const OFFSETS_AT_ONCE = 200_000;

/**
 * Turns the oldest of `changes` into changes to the Ranges' bitmaps, which are safe to apply twice. `through` is the
 * sequence number of the last one that it covers. Opt-outs come first, so that no device can be picked before it is
 * opted out.
 */
export function readOutbox(changes: Iterable<LoggedChange & { sequence: number }>) {
  const assigned: number[] = [];
  const erased: number[] = [];
  const optedOut = new Map<number, boolean>();
  let through = 0;
  for (const change of changes) {
    if (assigned.length + optedOut.size >= OFFSETS_AT_ONCE) break;
    const { kind, entries } = change;
    through = change.sequence;
    if (kind === "erase") erased.push(change.erased as number);
    // The numbers in these entries are not offsets.
    if (kind === "claim" || kind === "inherit") continue;
    for (let at = 0; at < entries.length; at += ENTRY_WORDS) {
      const offset = numberOf(entries, at);
      if (offset === NONE) continue;
      if (kind === "assign") assigned.push(offset);
      if (kind === "opt" || isOptedOut(entries, at)) optedOut.set(offset, isOptedOut(entries, at));
    }
  }
  const opted = (out: boolean) => Float64Array.from([...optedOut.keys()].filter((each) => optedOut.get(each) === out));
  const bitmapChanges = [
    { bitmaps: [OPTED_OUT], offsets: opted(true) },
    { bitmaps: [OPTED_OUT], offsets: opted(false), remove: true },
    { bitmaps: [ERASED], offsets: new Float64Array(erased) },
    { bitmaps: [ASSIGNED], offsets: new Float64Array(assigned) },
  ];
  return { bitmapChanges, through };
}
