// A block is a delta whose rows are sorted by host, with a list of those hosts. Blocks are how rows travel and are stored.

import { CHUNK_LINES } from "../../../platform/limits/logs.ts";
import { VarintReader, VarintWriter } from "../../../structures/varint.ts";
import { Column } from "../../parse/records/column.ts";
import { decodeDeltas, decodedBytes, encodeDeltas } from "./delta.ts";
import type { Rows } from "./rows.ts";

const VERSION = 1;

export interface Block {
  hosts: string[];
  /** How many rows each host has. */
  counts: number[];
  /** The Unix seconds of its earliest and latest row. */
  oldest: number;
  newest: number;
  delta: Uint8Array;
}

/** A block with the domain that each host's rows count under, or undefined where they are to be passed over. */
export interface OwnedBlock<Owner> extends Block {
  owners: (Owner | undefined)[];
}

/** Where one host's rows from one block lie among decoded rows. */
export interface HostRows<Owner> {
  owner: Owner;
  host: string;
  start: number;
  end: number;
  /** No row of theirs lies outside its times. */
  block: Pick<Block, "oldest" | "newest">;
}

export const sumOf = (counts: readonly number[]) => counts.reduce((sum, count) => sum + count, 0);
export const countRows = (blocks: readonly Block[]) => sumOf(blocks.map(({ counts }) => sumOf(counts)));

export const ownedBy = <Owner>(block: Block, ownerOf: (host: string) => Owner | undefined): OwnedBlock<Owner> => ({
  ...block,
  owners: block.hosts.map(ownerOf),
});

/** Many blocks as one value: a version, the JSON of all but their deltas, and then those. */
export function joinBlocks(blocks: readonly Block[]): Uint8Array {
  const header = JSON.stringify(blocks.map(({ hosts, counts, oldest, newest }) => [hosts, counts, oldest, newest]));
  const writer = new VarintWriter(header.length + sumOf(blocks.map(({ delta }) => delta.length + 4)) + 32);
  writer.uint(VERSION);
  writer.text(header);
  for (const { delta } of blocks) writer.block(delta);
  return writer.bytes.subarray(0, writer.length);
}

export function splitBlocks(joined: Uint8Array): Block[] {
  const reader = new VarintReader(joined);
  reader.version("list of blocks", VERSION);
  const header: [string[], number[], number, number][] = JSON.parse(reader.text());
  return header.map(([hosts, counts, oldest, newest]) => ({ hosts, counts, oldest, newest, delta: reader.block() }));
}

interface Draft extends Pick<Block, "hosts" | "counts"> {
  order: Int32Array;
}

function encodeDrafts(rows: Rows, drafts: Draft[]): Block[] {
  const deltas = encodeDeltas(
    rows,
    drafts.map(({ order }) => order),
  );
  return drafts.map(({ hosts, counts, order }, index) => ({
    hosts,
    counts,
    ...timesOf(rows, order),
    delta: deltas[index],
  }));
}

function timesOf({ second }: Rows, order: Int32Array) {
  let oldest = Number.POSITIVE_INFINITY;
  let newest = 0;
  for (let index = 0; index < order.length; index++) {
    oldest = Math.min(oldest, second[order[index]]);
    newest = Math.max(newest, second[order[index]]);
  }
  return { oldest, newest };
}

/** Encodes up to a chunk of rows, or those `chosen`. Hosts with the same key share a block, and those with none are left out. */
export function encodeByHost(
  rows: Rows,
  keyOf: (host: string, count: number) => unknown,
  chosen?: Int32Array,
): Block[] {
  const length = chosen?.length ?? rows.count;
  const { ids, values } = rows.texts("host") ?? new Column(rows.count);
  const counts = new Int32Array(values.size);
  for (let at = 0; at < length; at++) counts[ids[chosen ? chosen[at] : at]]++;
  const hosts = values.texts();
  const used: number[] = [];
  for (let id = 0; id < counts.length; id++) if (counts[id] > 0) used.push(id);
  const order = new Int32Array(length);
  const next = new Int32Array(values.size);
  const drafts: Draft[] = [];
  let end = 0;
  for (const [key, members] of Map.groupBy(used, (id) => keyOf(hosts[id], counts[id]))) {
    const start = end;
    for (const id of members) {
      next[id] = end;
      end += counts[id];
    }
    if (key === undefined) continue;
    drafts.push({
      hosts: members.map((id) => hosts[id]),
      counts: members.map((id) => counts[id]),
      order: order.subarray(start, end),
    });
  }
  for (let at = 0; at < length; at++) {
    const row = chosen ? chosen[at] : at;
    order[next[ids[row]]++] = row;
  }
  return encodeDrafts(rows, drafts);
}

/** Encodes decoded rows again: each group as one block, or as several if it is longer than a chunk. */
export function encodeGroups(rows: Rows, groups: HostRows<unknown>[][]): Block[][] {
  const drafted = groups.map((group) => {
    const drafts: { hosts: string[]; counts: number[]; parts: HostRows<unknown>[] }[] = [];
    let room = 0;
    for (const [host, parts] of Map.groupBy(group, (part) => part.host)) {
      for (const part of parts) {
        const count = part.end - part.start;
        if (count > room) {
          drafts.push({ hosts: [], counts: [], parts: [] });
          room = CHUNK_LINES;
        }
        const draft = drafts[drafts.length - 1];
        if (draft.hosts.at(-1) === host) draft.counts[draft.counts.length - 1] += count;
        else {
          draft.hosts.push(host);
          draft.counts.push(count);
        }
        draft.parts.push(part);
        room -= count;
      }
    }
    return drafts.map(({ hosts, counts, parts }) => ({ hosts, counts, order: rowNumbers(rows, parts) }));
  });
  const blocks = encodeDrafts(rows, drafted.flat());
  return drafted.map(({ length }) => blocks.splice(0, length));
}

/** The numbers of the rows in `parts`, leaving out those outside the span. */
export function rowNumbers(
  rows: Rows,
  parts: readonly HostRows<unknown>[],
  { from, to } = { from: 0, to: Number.POSITIVE_INFINITY },
): Int32Array {
  const numbers = new Int32Array(parts.reduce((sum, { start, end }) => sum + end - start, 0));
  let count = 0;
  for (const { start, end, block } of parts) {
    if (block.oldest >= from && block.newest < to) {
      for (let row = start; row < end; row++) numbers[count++] = row;
      continue;
    }
    const { second } = rows;
    for (let row = start; row < end; row++) if (second[row] >= from && second[row] < to) numbers[count++] = row;
  }
  return count === numbers.length ? numbers : numbers.subarray(0, count);
}

export interface Decoded<Owner> {
  rows: Rows;
  /** Only those that have an owner. */
  parts: HostRows<Owner>[];
}

export function decodeTogether<Owner>(blocks: OwnedBlock<Owner>[]): Decoded<Owner> {
  const rows = decodeDeltas(blocks.map(({ delta }) => delta));
  const parts: HostRows<Owner>[] = [];
  let end = 0;
  for (const block of blocks) {
    const { hosts, counts, owners } = block;
    for (let index = 0; index < hosts.length; index++) {
      const owner = owners[index];
      end += counts[index];
      if (owner !== undefined) parts.push({ owner, host: hosts[index], start: end - counts[index], end, block });
    }
  }
  return { rows, parts };
}

/** Gives decoded rows their `host` column, which deltas leave to their blocks. With `chosen`, only those rows get one. */
export function addHostColumn({ rows, parts }: Decoded<unknown>, chosen?: Int32Array): void {
  const column = new Column(rows.count, parts.length);
  let next = 0;
  for (const { host, start, end } of parts) {
    while (chosen && next < chosen.length && chosen[next] < start) next++;
    if (chosen && !(chosen[next] < end)) continue;
    const id = column.values.internText(host);
    for (let row = start; row < end; row++) column.ids[row] = id;
  }
  rows.setTexts("host", column);
}

/** Decodes blocks in batches that take at most about `maxBytes` of memory. A block with no owners is not decoded. */
export function* decodeBlocks<Owner>(blocks: Iterable<OwnedBlock<Owner>>, maxBytes: number): Generator<Decoded<Owner>> {
  let batch: OwnedBlock<Owner>[] = [];
  let bytes = 0;
  for (const block of blocks) {
    if (block.owners.every((owner) => owner === undefined)) continue;
    batch.push(block);
    bytes += decodedBytes(block.delta);
    if (bytes < maxBytes) continue;
    yield decodeTogether(batch);
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield decodeTogether(batch);
}
