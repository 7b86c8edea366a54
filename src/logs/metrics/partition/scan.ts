import { Problem } from "../../../platform/http/problem.ts";
import { MAX_QUERY_ROWS, READ_MEMORY_BYTES } from "../../../platform/limits/metrics.ts";
import { yieldEvery } from "../../../platform/objects/yielding.ts";
import type { BlobReader } from "../../../platform/storage/blob-store.ts";
import { type Half, History } from "../buckets/history.ts";
import type { Run, Span } from "../buckets/rings.ts";
import { type Decoded, decodeBlocks, ownedBy } from "../rows/blocks.ts";
import type { ColumnChoice } from "../rows/delta.ts";
import type { Matcher } from "../selection.ts";
import { groupOf, holds } from "../slots.ts";
import { type Entry, ownPrefix, ownRowsPrefix, sharedPrefix } from "./directory.ts";
import { type DomainBlock, Group } from "./group.ts";
import { listSegments, readSegments } from "./segments.ts";
import type { PartitionStore } from "./store.ts";

/** About how many rows take as long to read as a bucket does, and as a domain's entry does. */
const BUCKET_ROWS = 4096;
const ENTRY_ROWS = 8;
const ROWS_BETWEEN_TURNS = 16_384;

/** A partition's store, or one of its snapshots. */
export type Readable = Pick<PartitionStore, "range" | "inGroup" | "pendingIn"> & { blobs: BlobReader };

export const overlaps = ({ oldest, newest }: { oldest: number; newest: number }, span: Span | undefined) =>
  !span || (newest >= span.from && oldest < span.to);

/** Returns a function that a read tells of its work. It lets others run, and stops a read that has done too much. */
function workMeter(): (rows: number) => Promise<void> {
  const worked = yieldEvery(ROWS_BETWEEN_TURNS);
  let total = 0;
  return (rows) => {
    total += rows;
    if (total <= MAX_QUERY_ROWS) return worked(rows);
    throw new Problem(400, "This query reads too much. Ask about a shorter span, or about fewer domains.");
  };
}

/** The selected domains of one group, as they stand with every acknowledged write. It writes nothing. */
export class Scan {
  readonly entries: Entry[];
  /** Their rows in the journal, which `group.count` adds to the entries. */
  readonly pending: DomainBlock[];

  constructor(
    readonly group: Group,
    source: Readable,
    slots: number[],
    matcher: Matcher,
    readonly worked: (rows: number) => Promise<void>,
  ) {
    this.pending = group.blocksOf(source.pendingIn(group.index)).map((block) => ({
      ...block,
      owners: block.owners.map((owner) => (owner && slots.includes(owner.slot) ? owner : undefined)),
    }));
    this.entries = slots.flatMap((slot) =>
      [...group.directory(slot).entries.values()].filter(({ name }) => matcher.has(name)),
    );
  }

  /** The domains' rows that are in no History, in batches. Some of them may lie outside `span`. */
  async *rows(span: Span | undefined, wanted: ColumnChoice, entries = this.entries): AsyncGenerator<Decoded<Entry>> {
    for (const decoded of decodeBlocks(this.#blocks(span, entries), wanted, READ_MEMORY_BYTES)) {
      yield decoded;
      await this.worked(decoded.rows.count);
    }
  }

  history(entry: Entry): History | undefined {
    return entry.traits.hasHistory && new History(this.group.blobs, ownPrefix(entry));
  }

  /** Hands `use` each of a domain's buckets in some runs. */
  async buckets(
    entry: Entry,
    half: Half,
    runs: Run[],
    use: (encoded: Uint8Array, start: number) => void,
  ): Promise<void> {
    let count = 0;
    for (const [start, encoded] of this.history(entry)?.read(half, runs) ?? []) {
      use(encoded, start);
      count++;
    }
    await this.worked(count * BUCKET_ROWS);
  }

  *#blocks(span: Span | undefined, entries: Entry[]): Generator<DomainBlock> {
    const { blobs } = this.group;
    function* stored(prefix: string, ownerOf: (host: string) => Entry | undefined) {
      const segments = listSegments(blobs, prefix).filter((segment) => overlaps(segment, span));
      for (const block of readSegments(blobs, segments)) if (overlaps(block, span)) yield ownedBy(block, ownerOf);
    }
    const inSpan = entries.filter((entry) => overlaps(entry, span));
    for (const [slot, sharers] of Map.groupBy(inSpan, (entry) => entry.slot)) {
      const byName = new Map(sharers.filter(({ sharedRows }) => sharedRows > 0).map((entry) => [entry.name, entry]));
      if (byName.size > 0) yield* stored(sharedPrefix(slot), (host) => byName.get(host));
    }
    for (const entry of inSpan) if (entry.ownRows > 0) yield* stored(ownRowsPrefix(entry), () => entry);
    const chosen = entries === this.entries ? undefined : new Set(entries);
    for (const block of this.pending.filter((each) => overlaps(each, span))) {
      yield chosen
        ? { ...block, owners: block.owners.map((owner) => (owner && chosen.has(owner) ? owner : undefined)) }
        : block;
    }
  }
}

/** Visits each group that may hold a selected domain. A domain's rows stay where they are during its visit. */
export async function scanGroups(
  source: Readable,
  matcher: Matcher,
  visit: (scan: Scan) => void | Promise<void>,
  slots = matcher.slots.filter((slot) => holds(source.range, slot)),
): Promise<void> {
  const { range } = source;
  const worked = workMeter();
  for (const [index, inGroup] of Map.groupBy(slots, groupOf)) {
    const entries = await source.inGroup(inGroup, async () => {
      const scan = new Scan(new Group(source.blobs, range, index, matcher), source, inGroup, matcher, worked);
      await visit(scan);
      return scan.entries.length;
    });
    await worked(entries * ENTRY_ROWS);
  }
}
