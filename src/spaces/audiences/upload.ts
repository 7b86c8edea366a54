import type { z } from "@hono/zod-openapi";
import { streamUpload } from "../../platform/http/body.ts";
import { isProblem, Problem } from "../../platform/http/problem.ts";
import type { RequestMemory } from "../../platform/http/request-memory.ts";
import { UPLOAD_SILENCE_MS } from "../../platform/limits/audiences.ts";
import { MAX_LISTED_ERRORS } from "../../platform/limits/platform.ts";
import { MB } from "../../platform/units.ts";
import { packRoaring } from "../../structures/roaring/packed.ts";
import { RoaringFormatError, readRoaringParts } from "../../structures/roaring/reader.ts";
import type { Roaring } from "../../structures/roaring/roaring.ts";
import { flushOutboxes, resolveIds } from "../devices/dictionary.ts";
import { type IdError, REFUSALS } from "../devices/id-format.ts";
import { parseIntegers } from "../devices/integer-ids.ts";
import { parseUsableIds } from "../devices/placeholders.ts";
import type { SpaceInfo } from "../directory.ts";
import { callRange, callRanges, markOffsets } from "../range/calls.ts";
import { dayBitmap, RANGE_SPAN, ROW_SPAN, rangeOf, setBitmap } from "../range/layout.ts";
import { callSpace } from "../space/calls.ts";
import type { UploadTarget } from "../space/catalogue.ts";
import { readIdList } from "../tables/id-list.ts";
import { TableError } from "../tables/table-error.ts";
import { noteShortDays, turnedAway } from "./activity-days.ts";
import { countMembers, type Format, widthOf } from "./members.ts";
import { openPlanner } from "./plan.ts";
import type { replacing } from "./route-parts.ts";
import { discardStaged, removalsOf, stageGeneration } from "./writes.ts";

const UPLOAD_BUFFER_BYTES = 16 * MB;
/** Once a part of a Roaring upload takes this many bytes, it is sent to its Range at the end of the current row. */
const LOAD_BYTES = 2 * MB;
/** An ID that is refused for one of these reasons is in no audience, so an upload can leave it out safely. */
const HARMLESS_REFUSALS: string[] = [REFUSALS.zeroed, REFUSALS.missing, REFUSALS.erased];

type Pieces = AsyncIterable<Uint8Array>;
type UploadOptions = z.output<z.ZodObject<typeof replacing.query>>;
type UploadReply = z.output<typeof replacing.reply>;

interface LoadResult extends Omit<UploadReply, "count"> {
  /** Whether the body named a device. The bitmap cannot tell, since other requests write to it too. */
  hasDevices: boolean;
  /** Whether the space had no room for some of them. */
  isShort?: boolean;
}

function checkNoFaults(errors: IdError[], lines: number[]): void {
  const faults = errors.filter(({ reason }) => !HARMLESS_REFUSALS.includes(reason));
  if (faults.length === 0) return;
  const listed = byLine(faults, lines, MAX_LISTED_ERRORS);
  throw new Problem(
    400,
    `Nothing was replaced: the ID on line ${listed[0].line} is ${listed[0].reason}. Send one ID to a line, name another format, or leave such lines out with skipInvalid=true.`,
    { errors: listed },
  );
}

const byLine = (errors: IdError[], lines: number[], limit: number) =>
  errors.slice(0, limit).map(({ index, reason }) => ({ line: lines[index], reason }));

/** `onCreated` hears of the devices that each batch adds to the space. */
async function loadIds(
  env: Env,
  space: SpaceInfo,
  pieces: Pieces,
  bitmap: string,
  options: UploadOptions,
  onCreated: (count: number) => void,
) {
  const { column, skipInvalid } = options;
  const loaded: LoadResult = { rejected: 0, errors: [], hasDevices: false };
  for await (const { ids, lines } of readIdList(pieces, { idFormat: space.idFormat, column })) {
    // A wrong file nearly always shows at its start, and should not leave its other lines behind as devices.
    if (!skipInvalid && !loaded.hasDevices) {
      const parsed = space.idFormat === "offset" ? parseIntegers(space, ids) : await parseUsableIds(env, space, ids);
      checkNoFaults(parsed.errors, lines);
    }
    const { offsets, created, errors } = await resolveIds(env, space, ids);
    onCreated(created);
    if (!skipInvalid) checkNoFaults(errors, lines);
    loaded.rejected += errors.length;
    loaded.errors.push(...byLine(errors, lines, MAX_LISTED_ERRORS - loaded.errors.length));
    loaded.isShort ||= turnedAway(space, errors).length > 0;
    loaded.hasDevices ||= errors.length < ids.length;
    await markOffsets(env, space, bitmap, offsets);
  }
  return loaded;
}

/** The upload in parts that each hold whole rows of one Range. */
async function* readParts(pieces: Pieces, format: Format): AsyncGenerator<Roaring> {
  try {
    yield* readRoaringParts(pieces, widthOf(format), (bytes) => (bytes < LOAD_BYTES ? RANGE_SPAN : ROW_SPAN));
  } catch (error) {
    if (!(error instanceof RoaringFormatError)) throw error;
    throw new Problem(
      400,
      `Nothing was replaced: the body is not ${format}, as ${error.message}. Send the portable format, in the width that format names.`,
    );
  }
}

async function loadRoaring(
  env: Env,
  space: SpaceInfo,
  pieces: Pieces,
  bitmap: string,
  format: Format,
): Promise<LoadResult> {
  const assigns = space.idFormat === "offset" && (await callSpace(env, space, (stub) => stub.offsetTotals())).assign;
  await flushOutboxes(env, space);
  let hasDevices = false;
  for await (const part of readParts(pieces, format)) {
    hasDevices = true;
    const [beyond] = part.values(space.capacity, 1);
    if (beyond !== undefined) {
      throw new Problem(422, `Nothing was replaced: ${beyond} is not below the space's capacity of ${space.capacity}.`);
    }
    const encoded = packRoaring(part);
    const unassigned = await callRange(env, space, rangeOf(part.select(0) as number), (range) =>
      range.load(bitmap, encoded, assigns ? "assign" : "refuse"),
    );
    if (unassigned !== undefined) {
      throw new Problem(
        422,
        `Nothing was replaced: the offset ${unassigned} is not assigned. Resolve or import its ID first.`,
      );
    }
  }
  return { rejected: 0, errors: [], hasDevices };
}

/** Tells the Space now and then that the upload is running, so that one which has died can be told from it. */
async function* withHeartbeat(env: Env, space: SpaceInfo, generation: number, pieces: Pieces): Pieces {
  let toldMs = Date.now();
  for await (const piece of pieces) {
    if (Date.now() - toldMs > UPLOAD_SILENCE_MS / 4) {
      toldMs = Date.now();
      await callSpace(env, space, (stub) => stub.noteUploadRunning(generation));
    }
    yield piece;
  }
}

/** Writes the request's body as a new generation and, only if all of it is good, commits that. */
export async function replaceWithUpload(
  { env, request, memory }: { env: Env; request: Request; memory: RequestMemory },
  space: SpaceInfo,
  target: UploadTarget,
  options: UploadOptions,
): Promise<UploadReply> {
  const { format, allowEmpty } = options;
  const { kind, name } = target;
  const generation = await stageGeneration(env, space, target);
  const bitmap = kind === "set" ? setBitmap(generation) : dayBitmap(name, { [name]: generation });
  let isCommitting = false;
  let created = 0;
  try {
    const pieces = withHeartbeat(env, space, generation, streamUpload(request, memory, UPLOAD_BUFFER_BYTES));
    const { hasDevices, isShort, ...rejections } = await (format === "ids"
      ? loadIds(env, space, pieces, bitmap, options, (count) => (created += count))
      : loadRoaring(env, space, pieces, bitmap, format));
    const { snapshot } = (await openPlanner(env, space, [])).view;
    // From here on only other requests write to the bitmap, so no later removal can be undone by the file.
    if (kind === "set")
      await callRanges(env, space, snapshot.ranges, (range) => range.subtract(bitmap, removalsOf(bitmap)));
    const count = await countMembers(env, space, { ...snapshot, expression: bitmap });
    // An uploaded bitmap may hold only erased devices, which leaves the set just as empty.
    if (!allowEmpty && (!hasDevices || (format !== "ids" && count === 0))) {
      throw new Problem(422, "Nothing was replaced: the body holds no device. If you mean that, add allowEmpty=true.", {
        errors: rejections.errors,
      });
    }
    if (isShort && kind === "day") await noteShortDays(env, space, [name]);
    isCommitting = true;
    await callSpace(env, space, (stub) => stub.commitUpload(target, generation));
    return { count, ...rejections };
  } catch (error) {
    // A commit that fails without a refusal may have taken effect, so its generation is left for a sweep to judge.
    if (!isCommitting || isProblem(error)) await discardStaged(env, space, generation, bitmap);
    const problem = error instanceof TableError ? new Problem(400, `Nothing was replaced: ${error.message}`) : error;
    if (!isProblem(problem) || created === 0) throw problem;
    // Erasing them would not be safe: another request may have been told their offsets since.
    const kept = `The ${created} new IDs that were read up to there keep their offsets, as if they had been resolved.`;
    throw new Problem(problem.status, `${problem.message} ${kept}`, { ...problem.extra, created });
  }
}
