import type { SpaceInfo } from "../../spaces/directory.ts";
import { callRange, listRanges, readFirstSeen } from "../../spaces/range-calls.ts";
import { ASSIGNED, rangeOf } from "../../spaces/range-layout.ts";
import { toCell } from "../../spaces/tables/cells.ts";
import { reverseOffsets } from "../dictionary.ts";

const PAGE_ROWS = 20_000;

/** The CSV table of the devices whose offsets are from `from` up to, but not including, `to`, in that order, a page at a time. */
export async function* exportTable(
  env: Env,
  space: SpaceInfo,
  from: number,
  to: number,
): AsyncGenerator<Uint8Array, void> {
  const encoder = new TextEncoder();
  // It goes with the first page, so that a failure to read that is still an error reply.
  let header = "id,offset,first_seen\n";
  const ranges = (await listRanges(env, space)).filter((range) => range >= rangeOf(from) && range <= rangeOf(to));
  // No set or day is read, so there is no generation to hold and nothing expires.
  const everyone = { expression: ASSIGNED, ranges, dayGenerations: {}, expiresMs: Number.MAX_SAFE_INTEGER };
  for (const range of ranges) {
    for (let next = from, isFull = true; isFull; ) {
      const members = await callRange(env, space, range, (stub) => stub.members(everyone, next, PAGE_ROWS));
      const offsets = members.filter((offset) => offset < to);
      const [ids, days] = await Promise.all([reverseOffsets(env, space, offsets), readFirstSeen(env, space, offsets)]);
      const cell = space.idFormat === "text" ? toCell : String;
      const page = ids
        .map((id, index) => (id === null ? "" : `${cell(id)},${offsets[index]},${days[index] ?? ""}\n`))
        .join("");
      if (page !== "") {
        yield encoder.encode(header + page);
        header = "";
      }
      isFull = offsets.length === PAGE_ROWS;
      next = offsets[offsets.length - 1] + 1;
    }
  }
  if (header !== "") yield encoder.encode(header);
}
