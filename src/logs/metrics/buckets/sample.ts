// A bucket's sample is stratified: each error status, the slow requests, the large ones and the rest are drawn apart and
// uniformly. The strata share the room evenly, so a rare kind of request is kept whole however busy the domain is.

import { LARGE_RESPONSE_BYTES, SAMPLE_ROWS, SLOW_REQUEST_MS } from "../../../platform/limits/metrics.ts";
import { VarintReader, VarintWriter } from "../../../structures/varint.ts";
import {
  addHostColumn,
  type Decoded,
  decodeTogether,
  encodeByHost,
  joinBlocks,
  ownedBy,
  rowNumbers,
  splitBlocks,
  sumOf,
} from "../rows/blocks.ts";
import { FIRST_ERROR_STATUS, statusOf } from "../rows/labels.ts";
import type { Rows } from "../rows/rows.ts";

const VERSION = 1;
/** An error's stratum is its status. These numbers, and what falls under each, are a stored format. */
const [ORDINARY, SLOW, LARGE] = [0, 1, 2];

function stratumOf(status: number, duration: number, bytes: number): number {
  if (status >= FIRST_ERROR_STATUS) return status;
  if (duration > SLOW_REQUEST_MS * 1000) return SLOW;
  return bytes >= LARGE_RESPONSE_BYTES ? LARGE : ORDINARY;
}

/** Some rows of a stratum, drawn uniformly from `size` rows. */
interface Stratum {
  members: number[];
  size: number;
}

type Strata = Map<number, Stratum>;

function strataOf({ labelSet, duration, bytes }: Rows, chosen: Int32Array): Strata {
  const members: number[][] = [];
  for (let index = 0; index < chosen.length; index++) {
    const row = chosen[index];
    const stratum = stratumOf(statusOf(labelSet[row]), duration[row], bytes[row]);
    if (members[stratum]) members[stratum].push(row);
    else members[stratum] = [row];
  }
  return new Map(
    Object.entries(members).map(([stratum, its]) => [Number(stratum), { members: its, size: its.length }]),
  );
}

function open<Owner>(encoded: Uint8Array, owner: Owner) {
  const reader = new VarintReader(encoded);
  reader.version("sample", VERSION);
  const sizes = Array.from({ length: reader.uint() }, () => [reader.uint(), reader.uint()]);
  const decoded = decodeTogether(splitBlocks(reader.block()).map((block) => ownedBy(block, () => owner)));
  const strata = strataOf(decoded.rows, rowNumbers(decoded.rows, decoded.parts));
  for (const [stratum, size] of sizes) (strata.get(stratum) as Stratum).size = size;
  return { decoded, strata };
}

/** The most rows that one stratum may have. Those that need fewer leave their room to the others. */
function roomPerStratum(sizes: number[]): number {
  let room = SAMPLE_ROWS;
  for (const [done, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const even = Math.floor(room / (sizes.length - done));
    if (size > even) return even;
    room -= size;
  }
  return SAMPLE_ROWS;
}

/** Takes a random member out of a stratum. */
function draw(stratum: Stratum): number {
  const { members } = stratum;
  const at = Math.floor(Math.random() * members.length);
  const drawn = members[at];
  members[at] = members[members.length - 1];
  members.pop();
  stratum.size--;
  return drawn;
}

export interface SampleSource {
  rows: Rows;
  strata: Strata;
}

export const sampleOfRows = (rows: Rows, chosen: Int32Array): SampleSource => ({
  rows,
  strata: strataOf(rows, chosen),
});

export function sampleOfBlob(encoded: Uint8Array): SampleSource {
  const { decoded, strata } = open(encoded, true);
  addHostColumn(decoded);
  return { rows: decoded.rows, strata };
}

/**
 * A sample of all that some sources stand for, which it uses up. Each draw picks a source in proportion to the rows that
 * it has left, so the result is as uniform as if all the rows had been at hand. Room only shrinks, so none runs out.
 */
export function mergeSamples(sources: SampleSource[]): Uint8Array {
  const names = [...new Set(sources.flatMap(({ strata }) => [...strata.keys()]))];
  const sizes = names.map((name) => sumOf(sources.map(({ strata }) => strata.get(name)?.size ?? 0)));
  const room = roomPerStratum(sizes);
  const drawn = sources.map((): number[] => []);
  for (const [at, name] of names.entries()) {
    const parts = sources.map(({ strata }) => strata.get(name) ?? { members: [], size: 0 });
    for (let left = sizes[at]; left > Math.max(0, sizes[at] - room); left--) {
      let source = 0;
      for (let place = Math.floor(Math.random() * left); place >= parts[source].size; source++)
        place -= parts[source].size;
      if (parts[source].members.length > 0) drawn[source].push(draw(parts[source]));
    }
  }
  const blocks = sources.flatMap(({ rows }, at) => encodeByHost(rows, () => true, Int32Array.from(drawn[at]).sort()));
  const writer = new VarintWriter();
  for (const value of [VERSION, names.length, ...names.flatMap((name, at) => [name, sizes[at]])]) writer.uint(value);
  writer.block(joinBlocks(blocks));
  return writer.bytes.subarray(0, writer.length);
}

/**
 * A sample's rows, weighted to stand for all of the bucket's. `standIns` are those that stand for others and could do so
 * for one that a filter wants, of which `wantsStatus` tells.
 */
export function readSample<Owner>(
  encoded: Uint8Array,
  owner: Owner,
  wantsStatus: (status: number | undefined) => boolean,
): Decoded<Owner> & { standIns: number[] } {
  const { decoded, strata } = open(encoded, owner);
  const { weight } = decoded.rows;
  const standIns: number[][] = [];
  for (const [stratum, { members, size }] of strata) {
    if (members.length === size) continue;
    // Whole weights that add up to the stratum's size, so that counts stay whole numbers.
    const share = (taken: number) => Math.floor((taken * size) / members.length);
    for (let at = 0; at < members.length; at++) weight[members[at]] *= share(at + 1) - share(at);
    if (wantsStatus(stratum >= FIRST_ERROR_STATUS ? stratum : undefined)) standIns.push(members);
  }
  return { ...decoded, standIns: ([] as number[]).concat(...standIns) };
}
