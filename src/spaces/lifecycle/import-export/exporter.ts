import { MB } from "../../../platform/units.ts";
import { flushOutboxes, reverseOffsets } from "../../devices/dictionary.ts";
import { exportStream } from "../../devices/export-stream.ts";
import { parseIds } from "../../devices/id-format.ts";
import { hashedIn, optOutPages } from "../../devices/opt-outs.ts";
import type { SpaceInfo } from "../../directory.ts";
import { callDispatcher } from "../../dispatcher/calls.ts";
import { areMarked, listRanges, offsetPages, pastSendPages, readFirstSeen } from "../../range/calls.ts";
import { ASSIGNED, ERASED } from "../../range/layout.ts";
import { batchOfIds } from "../../shard/batch.ts";
import { callSpace } from "../../space/calls.ts";
import { toCell } from "../../tables/cells.ts";
import { floorCell, HOLD_CELL, hashCells, MARKS, type Mark, sendCells } from "./state-cells.ts";
import { keepSecret } from "./state-secrets.ts";

const PAGE_ROWS = 20_000;

/** Ends an export that failed after it had begun. The open quote makes CSV readers refuse the file. */
const CUT_SHORT = '"EXPORT FAILED: this file is incomplete. Go on with from= one above the last offset.\n';

interface Part {
  /** The offsets from `from` up to, but not including, `to`. */
  from: number;
  to: number;
  /** Whether to add the column `edgetally_state`, and the rows that have only that. */
  full: boolean;
}

async function* hashedOptOuts(env: Env, space: SpaceInfo) {
  for (let shard = 0; shard < space.shards; shard++) {
    for await (const page of optOutPages(env, space, shard)) {
      yield* hashedIn(space, shard, page).filter(({ keys }) => keys.length > 0);
    }
  }
}

async function* pastSends(env: Env, space: SpaceInfo) {
  for (const range of await listRanges(env, space)) yield* pastSendPages(env, space, range);
}

const isHeld = (env: Env, space: SpaceInfo) => callDispatcher(env, space, (stub) => stub.isHeld());

/** Whether the space has any opt-out, suppression, erased offset, recent send or hold, which three columns would lose. */
async function hasStates(env: Env, space: SpaceInfo): Promise<boolean> {
  const marked = offsetPages(env, space, { or: Object.values(MARKS) }, { size: 1 });
  for (const pages of [marked, pastSends(env, space), hashedOptOuts(env, space)]) {
    if (!(await pages.next()).done) return true;
  }
  return isHeld(env, space);
}

/** The states that have neither an ID nor an offset. They go first, so that an import has them before it has any device. */
async function* spaceStates(env: Env, space: SpaceInfo): AsyncGenerator<Iterable<string>, void> {
  if (await isHeld(env, space)) yield [HOLD_CELL];
  const { offsetFloor } = await callSpace(env, space, (stub) => stub.offsetTotals());
  if (offsetFloor > 0 && space.idFormat !== "offset") yield [floorCell(offsetFloor)];
  for await (const { secret, keys } of hashedOptOuts(env, space)) {
    yield hashCells(await keepSecret(env.BUCKET, { ...space, secret }), keys);
  }
  for await (const sends of pastSends(env, space)) yield sends.values().flatMap(sendCells);
}

/** For each offset, its marks as a cell spells them. */
async function readMarks(env: Env, space: SpaceInfo, offsets: Float64Array): Promise<string[]> {
  const cells = Array<string>(offsets.length).fill("");
  for (const mark of Object.keys(MARKS) as Mark[]) {
    const isMarked = await areMarked(env, space, MARKS[mark], offsets);
    for (const [index, cell] of cells.entries()) if (isMarked[index]) cells[index] = `${cell} ${mark}`.trim();
  }
  return cells;
}

async function* rowPages(env: Env, space: SpaceInfo, { from, to, full }: Part): AsyncGenerator<string, void> {
  for await (const cells of full && from === 0 ? spaceStates(env, space) : []) {
    yield* inPages(cells);
  }
  const cell = space.idFormat === "text" ? toCell : String;
  const listed = full ? { or: [ASSIGNED, ...Object.values(MARKS)] } : { and: [ASSIGNED], without: [ERASED] };
  for await (const offsets of offsetPages(env, space, listed, { size: PAGE_ROWS, from, to })) {
    const [ids, days] = await Promise.all([reverseOffsets(env, space, offsets), readFirstSeen(env, space, offsets)]);
    const marks = full ? await readMarks(env, space, offsets) : undefined;
    if (marks && space.idFormat !== "offset") yield* inPages(await hideErased(env, space, ids, marks));
    const rows = ids.map((id, index) => {
      const state = marks?.[index];
      if (id === null) return state ? `,${offsets[index]},,${state}\n` : "";
      return `${cell(id)},${offsets[index]},${days[index] ?? ""}${state === undefined ? "" : `,${state}`}\n`;
    });
    yield rows.join("");
  }
}

/**
 * Clears the ID and the other marks of each erased offset, in place. An erased device's opt-out is exported as a hash.
 * If its erasure was interrupted, the shard still has the ID and lists no such hash, so this returns the cells for those.
 */
async function hideErased(env: Env, space: SpaceInfo, ids: (string | null)[], marks: string[]): Promise<string[]> {
  const optedOut = ids.filter((id, index) => id !== null && marks[index].startsWith("erased opted_out"));
  for (const [index, cell] of marks.entries())
    if (cell.startsWith("erased")) [ids[index], marks[index]] = [null, "erased"];
  if (optedOut.length === 0) return [];
  return hashCells(await keepSecret(env.BUCKET, space), batchOfIds(space, parseIds(space, optedOut).packed).keys);
}

/** Rows that have only a state, about a megabyte at a time. */
function* inPages(cells: Iterable<string>): Generator<string> {
  let page = "";
  for (const cell of cells) {
    page += `,,,${cell}\n`;
    if (page.length < MB) continue;
    yield page;
    page = "";
  }
  yield page;
}

/** The CSV table of a space's devices in offset order, a page at a time. */
async function* tablePieces(env: Env, space: SpaceInfo, part: Part): AsyncGenerator<Uint8Array, void> {
  const encoder = new TextEncoder();
  // It goes with the first page, so that a failure to read that is still an error reply.
  let header = `id,offset,first_seen${part.full ? ",edgetally_state" : ""}\n`;
  for await (const page of rowPages(env, space, part)) {
    if (page === "") continue;
    yield encoder.encode(header + page);
    header = "";
  }
  if (header !== "") yield encoder.encode(header);
}

/** Without `full`, the fourth column is there only if the space has something to put in it. */
export async function exportTable(env: Env, space: SpaceInfo, { from = 0, to = space.capacity, full }: Partial<Part>) {
  await flushOutboxes(env, space);
  const pieces = tablePieces(env, space, { from, to, full: full ?? (await hasStates(env, space)) });
  return exportStream(space, pieces, { logEvent: "export_failed", lastLine: CUT_SHORT });
}
