import { z } from "@hono/zod-openapi";
import { Problem } from "../../platform/http/problem.ts";
import { unpackRoaring } from "../../structures/roaring/packed.ts";
import { joinBytes, RoaringWriter, type Width } from "../../structures/roaring/writer.ts";
import { reverseOffsets } from "../devices/dictionary.ts";
import { exportStream } from "../devices/export-stream.ts";
import type { SpaceInfo } from "../directory.ts";
import { callRange, callRanges } from "../range/calls.ts";
import type { PlannedAudience } from "../range/expression.ts";
import { ROW_SPAN, rangeOf, setBitmap } from "../range/layout.ts";
import { CUT_SHORT, writeIdList } from "../tables/id-list.ts";
import { discardStaged, stageGeneration } from "./writes.ts";

export async function countMembers(env: Env, space: SpaceInfo, audience: PlannedAudience): Promise<number> {
  const counts = await callRanges(env, space, audience.ranges, (range) => range.count(audience));
  return counts.reduce((sum, count) => sum + count, 0);
}

/** Up to `limit` members from the offset `from` on, and the next member if there is one. */
export async function pageOfMembers(
  env: Env,
  space: SpaceInfo,
  audience: PlannedAudience,
  from: number,
  limit: number,
) {
  const found = new Float64Array(limit + 1);
  let count = 0;
  for (const index of audience.ranges.filter((each) => each >= rangeOf(from))) {
    const own = await callRange(env, space, index, (range) => range.members(audience, from, found.length - count));
    found.set(own, count);
    count += own.length;
    if (count > limit) break;
  }
  return { offsets: found.slice(0, Math.min(count, limit)), next: count > limit ? found[limit] : undefined };
}

export const formatSchema = z.enum(["ids", "roaring32", "roaring64"]);
export type Format = z.output<typeof formatSchema>;
export const widthOf = (format: Format): Width => (format === "roaring32" ? 32 : 64);

/** An export that has begun cannot answer 429, so it reserves no memory, and keeps its pages small instead. */
const EXPORT_PAGE = 20_000;

type Pieces = AsyncGenerator<Uint8Array, void>;

/** The IDs of members. `null` stands for a device that was erased in the meantime. */
export async function idsOf(env: Env, space: SpaceInfo, offsets: Float64Array): Promise<(string | null)[]> {
  return space.idFormat === "offset" ? Array.from(offsets, String) : reverseOffsets(env, space, offsets);
}

async function* idPieces(env: Env, space: SpaceInfo, audience: PlannedAudience): Pieces {
  for (let from: number | undefined = 0; from !== undefined; ) {
    const { offsets, next } = await pageOfMembers(env, space, audience, from, EXPORT_PAGE);
    const ids = (await idsOf(env, space, offsets)).filter((id) => id !== null);
    yield new TextEncoder().encode(writeIdList(ids, from === 0));
    from = next;
  }
}

/** The format gives its sizes before its members, so the Ranges first make a copy that no write can change. */
async function* roaringPieces(env: Env, space: SpaceInfo, audience: PlannedAudience, width: Width): Pieces {
  const generation = await stageGeneration(env, space);
  const copy = setBitmap(generation);
  try {
    const outlines = (
      await callRanges(env, space, audience.ranges, (range) => range.copyAudience(audience, copy))
    ).flat();
    if (outlines.some(({ start }) => start >= 2 ** width)) {
      throw new Problem(422, "Some members have offsets of 2^32 or more, which roaring32 cannot hold. Use roaring64.");
    }
    const writer = new RoaringWriter(outlines, width);
    yield writer.header;
    for (const row of new Set(outlines.map(({ start }) => Math.floor(start / ROW_SPAN)))) {
      const first = row * ROW_SPAN;
      const encoded = await callRange(env, space, rangeOf(first), (range) => range.copiedRow(copy, first));
      yield joinBytes(writer.write(unpackRoaring(encoded)));
    }
  } finally {
    await discardStaged(env, space, generation, copy);
  }
}

/** Streams an audience. If that fails halfway, a Roaring bitmap is invalid, and a list of IDs ends in `CUT_SHORT`. */
export async function download(env: Env, space: SpaceInfo, audience: PlannedAudience, format: Format) {
  const pieces =
    format === "ids" ? idPieces(env, space, audience) : roaringPieces(env, space, audience, widthOf(format));
  const lastLine = format === "ids" ? CUT_SHORT : undefined;
  const body = await exportStream(space, pieces, { logEvent: "download_failed", lastLine });
  const type = format === "ids" ? "text/plain; charset=utf-8" : "application/octet-stream";
  return new Response(body, { headers: { "content-type": type, "x-content-type-options": "nosniff" } });
}
