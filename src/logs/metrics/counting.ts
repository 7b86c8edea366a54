import type { RecordBatch } from "../parse/records/batch.ts";
import { OTHER_DOMAIN } from "./dimensions.ts";
import type { Hosts } from "./partition/admission.ts";
import { callPartition, callPartitions, eachPartition } from "./partition/calls.ts";
import { OWN_BLOCK_ROWS } from "./partition/fold.ts";
import type { Write } from "./partition/partition.ts";
import { type Block, encodeByHost, joinBlocks } from "./rows/blocks.ts";
import { rowsOf } from "./rows/rows.ts";
import { firstSlotOf, groupOf, holds, type SlotRange, slotOf } from "./slots.ts";

/** A chunk's blocks, none of which has hosts of two of `ranges`. */
export interface EncodedChunk {
  batch: RecordBatch;
  ranges: SlotRange[];
  blocks: Block[];
}

const slotOfBlock = ({ hosts }: Block) => slotOf(hosts[0]);

/** Encodes the rows of the hosts in `ranges`. Every record must have a time. */
export function encodeChunk(batch: RecordBatch, ranges: SlotRange[]): EncodedChunk {
  const blocks = encodeByHost(rowsOf(batch), (host, rows) => {
    const slot = slotOf(host);
    const range = ranges.find((each) => holds(each, slot));
    return range && (rows >= OWN_BLOCK_ROWS ? host : firstSlotOf(range, groupOf(slot)));
  });
  return { batch, ranges, blocks };
}

function domainsOf(hosts: string[], refused: string[]): string[] {
  if (refused.length === 0) return hosts;
  const others = new Set(refused);
  return [...hosts.filter((host) => !others.has(host)), OTHER_DOMAIN];
}

/** Stores a chunk with one call to each partition that it touches. Returns its domains, and how many rows were there already. */
export async function storeChunk(env: Env, { batch, ranges, blocks }: EncodedChunk, write: Write) {
  const slots = [...new Set(blocks.flatMap(({ hosts }) => hosts.map(slotOf)))];
  const written = await eachPartition(env, slots, async (range) => {
    const isKnown = ranges.some(({ from, to }) => from === range.from && to === range.to);
    const own = isKnown
      ? blocks.filter((block) => holds(range, slotOfBlock(block)))
      : encodeChunk(batch, [range]).blocks;
    const joined = joinBlocks(own);
    const { duplicates, refused } = await callPartition(env, range.from, (stub) => stub.append(range, joined, write));
    return {
      duplicates,
      domains: domainsOf(
        own.flatMap(({ hosts }) => hosts),
        refused,
      ),
    };
  });
  // On a first try, a repeat is only a call of our own whose reply was lost.
  const duplicates = write.isRetry ? written.reduce((sum, each) => sum + each.duplicates, 0) : 0;
  return { duplicates, domains: written.flatMap(({ domains }) => domains) };
}

/** The domains that a batch would count under if `alsoAdmitted` had been admitted. It admits nothing. */
export async function previewDomains(env: Env, batch: RecordBatch, alsoAdmitted: string[]): Promise<string[]> {
  const { ids, values } = batch.column("host");
  const names = values.texts();
  const hosts: Hosts = new Map(alsoAdmitted.map((name) => [name, Number.MAX_SAFE_INTEGER]));
  for (const id of ids.subarray(0, batch.rows)) hosts.set(names[id], (hosts.get(names[id]) ?? 0) + 1);
  const refused = await callPartitions(
    env,
    (stub, range) => stub.preview(range, new Map([...hosts].filter(([host]) => holds(range, slotOf(host))))),
    [...new Set(hosts.keys().map(slotOf))],
  );
  return domainsOf([...hosts.keys()], refused.flat());
}
