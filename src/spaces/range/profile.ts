// What a Range holds about one device.
import type { ReadSnapshot } from "./expression.ts";
import { rowOf } from "./layout.ts";
import { OUTCOMES } from "./picks/outcomes.ts";
import { type PickLog, type PickRecord, sentMsOf } from "./picks/pick-log.ts";
import { sectionOf } from "./picks/sections.ts";
import type { RangeStore } from "./range-store.ts";

/** The picks that have the device and are still kept, oldest first. */
function sendsTo(log: PickLog, offset: number) {
  const sends = log.ids().flatMap((id) => {
    const pick = log.get(id) as PickRecord;
    const section = sectionOf(log.sections(pick), offset);
    const share = log.members(id, section).findIndex((members) => members.has(offset));
    if (share < 0) return [];
    const outcomes = log.outcomes(id, section);
    const outcome = OUTCOMES.findLast((each) => outcomes[each].has(offset)) ?? null;
    const [campaign, publisher] = [pick.campaign?.name ?? null, pick.shares[share].publisher];
    return { timeMs: sentMsOf(pick), restUntilMs: pick.restUntilMs, campaign, publisher, outcome };
  });
  return sends.sort((a, b) => a.timeMs - b.timeMs);
}

/** It reads every bitmap of the device's row, one at a time. */
export function profileOf(
  store: RangeStore,
  log: PickLog,
  snapshot: ReadSnapshot,
  properties: number[],
  offset: number,
) {
  const row = rowOf(offset);
  store.rowsFor(snapshot);
  store.transaction(() => store.firstSeen.refresh(row, snapshot.dayGenerations));
  const names = store.bitmaps.names("", row).filter((name) => !name.startsWith("property/"));
  return {
    bitmaps: names.filter((name) => store.bitmaps.read(name, row).has(offset)),
    values: properties.map((property) => store.applied(property).valueAt(property, offset)),
    sends: sendsTo(log, offset),
  };
}
