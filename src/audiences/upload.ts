import { flushAssigned, resolveIds } from "../devices/dictionary.ts";
import { REFUSALS } from "../devices/id-format.ts";
import { streamBody } from "../platform/body.ts";
import { withBuffers } from "../platform/buffer-budget.ts";
import { MAX_LISTED_ERRORS } from "../platform/limits/platform.ts";
import { Problem } from "../platform/problem.ts";
import { MB } from "../platform/units.ts";
import type { SpaceInfo } from "../spaces/directory.ts";
import { callRange, markOffsets } from "../spaces/range-calls.ts";
import { RANGE_SPAN, ROW_SPAN, rangeOf } from "../spaces/range-layout.ts";
import { callAllocator } from "../spaces/space.ts";
import { readIdList } from "../spaces/tables/id-list.ts";
import { TableError } from "../spaces/tables/table-error.ts";
import { Roaring } from "../structures/roaring.ts";
import { CONTAINER_SPAN, type Container } from "../structures/roaring-container.ts";
import { packRoaring } from "../structures/roaring-packed.ts";
import { RoaringFormatError, RoaringReader } from "../structures/roaring-reader.ts";
import { type Format, widthOf } from "./download.ts";
import { countMembers } from "./members.ts";
import { openPlanner } from "./pin.ts";
import { discardStaged, stageGeneration } from "./staging.ts";

const UPLOAD_BUFFER_BYTES = 16 * MB;
/** Containers go to a Range once there are this many bytes of them and a row ends. */
const LOAD_BYTES = 2 * MB;
/** Such an ID can be a member of nothing, so leaving it out changes no audience. */
const HARMLESS_REFUSALS: string[] = [REFUSALS.zeroed, REFUSALS.missing, REFUSALS.erased];

export interface UploadOptions {
  format: Format;
  allowEmpty: boolean;
  skipInvalid: boolean;
  column?: string;
}

interface Rejections {
  rejected: number;
  errors: { line: number; reason: string }[];
}

interface Destination {
  bitmap(generation: number): string;
  commit(generation: number): Promise<void>;
}

async function loadIds(
  env: Env,
  space: SpaceInfo,
  pieces: Pieces,
  bitmap: string,
  { column, skipInvalid }: UploadOptions,
) {
  const rejections: Rejections = { rejected: 0, errors: [] };
  for await (const { ids, lines } of readIdList(pieces, { idFormat: space.idFormat, column })) {
    const { offsets, errors } = await resolveIds(env, space, ids);
    const byLine = errors.map(({ index, reason }) => ({ line: lines[index], reason }));
    const faults = skipInvalid ? [] : byLine.filter(({ reason }) => !HARMLESS_REFUSALS.includes(reason));
    if (faults.length > 0) {
      throw new Problem(
        400,
        `Nothing was replaced: the ID on line ${faults[0].line} is ${faults[0].reason}. Send one ID to a line, name another format, or leave such lines out with skipInvalid=true.`,
        { errors: faults.slice(0, MAX_LISTED_ERRORS) },
      );
    }
    rejections.rejected += errors.length;
    rejections.errors.push(...byLine.slice(0, MAX_LISTED_ERRORS - rejections.errors.length));
    await markOffsets(env, space, bitmap, offsets);
  }
  return rejections;
}

type Pieces = AsyncIterable<Uint8Array>;

/** The upload in parts that each hold whole rows of one Range. */
async function* readParts(pieces: Pieces, format: Format): AsyncGenerator<Roaring> {
  const reader = new RoaringReader(widthOf(format));
  const startOf = ({ key }: Container, span: number) => Math.floor((key * CONTAINER_SPAN) / span);
  let part: Container[] = [];
  let bytes = 0;
  try {
    for await (const piece of pieces) {
      for (const held of reader.push(piece)) {
        const span = bytes < LOAD_BYTES ? RANGE_SPAN : ROW_SPAN;
        if (part.length > 0 && startOf(part[part.length - 1], span) !== startOf(held, span)) {
          yield new Roaring(part);
          [part, bytes] = [[], 0];
        }
        part.push(held);
        bytes += held.data.byteLength;
      }
    }
    reader.end();
  } catch (error) {
    if (!(error instanceof RoaringFormatError)) throw error;
    throw new Problem(
      400,
      `Nothing was replaced: the body is not ${format}, as ${error.message}. Send the portable format, in the width that format names.`,
    );
  }
  if (part.length > 0) yield new Roaring(part);
}

async function loadRoaring(env: Env, space: SpaceInfo, pieces: Pieces, bitmap: string, format: Format) {
  const assigns =
    space.idFormat === "offset" && (await callAllocator(env, space, (stub) => stub.offsetTotals())).assign;
  await flushAssigned(env, space);
  for await (const part of readParts(pieces, format)) {
    const [beyond] = part.values(space.capacity, 1);
    if (beyond !== undefined) {
      throw new Problem(422, `Nothing was replaced: ${beyond} is not below the space's capacity of ${space.capacity}.`);
    }
    const encoded = packRoaring(part);
    const stranger = await callRange(env, space, rangeOf(part.containers[0].key * CONTAINER_SPAN), (range) =>
      range.load(bitmap, encoded, assigns ? "assign" : "refuse"),
    );
    if (stranger !== undefined) {
      throw new Problem(
        422,
        `Nothing was replaced: the offset ${stranger} is not assigned. Resolve or import its ID first.`,
      );
    }
  }
  return { rejected: 0, errors: [] };
}

/** Writes the request's body as a new generation and, only if all of it is good, commits that. */
export async function replaceWithUpload(
  env: Env,
  space: SpaceInfo,
  request: Request,
  options: UploadOptions,
  destination: Destination,
): Promise<Rejections & { count: number }> {
  const { format, allowEmpty } = options;
  const generation = await stageGeneration(env, space);
  const bitmap = destination.bitmap(generation);
  let outcome: Rejections & { count: number };
  try {
    const rejections = await withBuffers(UPLOAD_BUFFER_BYTES, (renew) => {
      async function* pieces() {
        for await (const piece of streamBody(request)) {
          renew();
          yield piece;
        }
      }
      if (format === "ids") return loadIds(env, space, pieces(), bitmap, options);
      return loadRoaring(env, space, pieces(), bitmap, format);
    });
    const { pin } = (await openPlanner(env, space, [], [])).view;
    outcome = { count: await countMembers(env, space, { ...pin, expression: bitmap }), ...rejections };
    if (outcome.count === 0 && !allowEmpty) {
      throw new Problem(422, "Nothing was replaced: the body holds no device. If you mean that, add allowEmpty=true.", {
        errors: outcome.errors,
      });
    }
  } catch (error) {
    await discardStaged(env, space, generation, bitmap);
    throw error instanceof TableError ? new Problem(400, `Nothing was replaced: ${error.message}`) : error;
  }
  // A commit that fails may have taken effect, so its generation is left for a sweep to judge.
  await destination.commit(generation);
  return outcome;
}
