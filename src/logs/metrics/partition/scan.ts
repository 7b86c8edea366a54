import { Problem } from "../../../platform/http/problem.ts";
import { MAX_QUERY_ROWS, READ_MEMORY_BYTES, SKETCH_AT_ROWS } from "../../../platform/limits/metrics.ts";
import { yieldEvery } from "../../../platform/objects/yielding.ts";
import type { BlobReader } from "../../../platform/storage/blob-store.ts";
import { type Facet, History } from "../buckets/history.ts";
import type { Run, Span } from "../buckets/rings.ts";
import { type Decoded, decodeBlocks, ownedBy } from "../rows/blocks.ts";
import type { Matcher } from "../selection.ts";
import { groupOf, holds } from "../slots.ts";
import { COMBINED, type Entry, ownPrefix, ownRowsPrefix, sharedPrefix, type Times } from "./directory.ts";
import { type DomainBlock, Group } from "./group.ts";
import { listSegments, readSegments, type Segment } from "./segments.ts";
import type { PartitionStore } from "./store.ts";

/** About how many rows take as long to read as a bucket does, and as a domain's entry does. */
export const BUCKET_ROWS = 4096;
const ENTRY_ROWS = 8;
export const ROWS_BETWEEN_TURNS = 16_384;

/** A partition's store, or one of its snapshots. */
export type Readable = Pick<PartitionStore, "range" | "inGroup" | "pendingIn"> & { blobs: BlobReader };

export const overlaps = ({ oldest, newest }: Times, span: Span | undefined) =>
  !span || (newest >= span.from && oldest < span.to);

export const tooMuchToRead = () =>
  new Problem(400, "This query reads too much. Ask about a shorter span, or about fewer domains.");

/** Returns a function that a read tells of its work. It lets others run, and stops a read that has done too much. */
function workMeter(rowsBetweenTurns: number): (rows: number) => Promise<void> {
  const worked = yieldEvery(rowsBetweenTurns);
  let total = 0;
  return (rows) => {
    total += rows;
    if (total <= MAX_QUERY_ROWS) return worked(rows);
    throw tooMuchToRead();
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

  /** The domains' rows that are in no History, in batches, and their kept rows where `withKept` says so. Some may lie outside `span`. */
  async *rows(
    span: Span | undefined,
    entries = this.entries,
    withKept: (entry: Entry) => boolean = () => false,
  ): AsyncGenerator<Decoded<Entry>> {
    for (const decoded of decodeBlocks(this.#blocks(span, entries, withKept), READ_MEMORY_BYTES)) {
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
    facet: Facet,
    runs: Run[],
    use: (encoded: Uint8Array, start: number) => void,
  ): Promise<void> {
    let count = 0;
    for (const [start, encoded] of this.history(entry)?.read(facet, runs) ?? []) {
      use(encoded, start);
      count++;
    }
    await this.worked(count * BUCKET_ROWS);
  }

  /** A domain's own segments that reach into a span. */
  ownSegments(entry: Entry, span: Span | undefined, withKept: boolean): Segment[] {
    const { through = 0, rows = 0 } = entry.traits.kept ?? {};
    if (entry.ownRows + (withKept ? rows : 0) === 0 || !overlaps(entry, span)) return [];
    const segments = listSegments(this.group.blobs, ownRowsPrefix(entry));
    return segments.filter((segment) => (withKept || segment.number > through) && overlaps(segment, span));
  }

  /** The newest come first, and the span is looked at anew for each, so that a caller can narrow it as it goes. */
  *#blocks(span: Span | undefined, entries: Entry[], withKept: (entry: Entry) => boolean): Generator<DomainBlock> {
    const { blobs } = this.group;
    function* stored(segments: Segment[], ownerOf: (host: string) => Entry | undefined) {
      for (const segment of segments.reverse()) {
        if (!overlaps(segment, span)) continue;
        for (const block of [...readSegments(blobs, [segment])].reverse())
          if (overlaps(block, span)) yield ownedBy(block, ownerOf);
      }
    }
    const chosen = entries === this.entries ? undefined : new Set(entries);
    for (const block of this.pending.toReversed()) {
      if (!overlaps(block, span)) continue;
      yield chosen
        ? { ...block, owners: block.owners.map((owner) => (owner && chosen.has(owner) ? owner : undefined)) }
        : block;
    }
    const sharing = entries.filter((entry) => entry.sharedRows > 0 && overlaps(entry, span));
    for (const [slot, sharers] of Map.groupBy(sharing, (entry) => entry.slot)) {
      const byName = new Map(sharers.map((entry) => [entry.name, entry]));
      const all = byName.get(COMBINED);
      yield* stored(listSegments(blobs, sharedPrefix(slot)), (host) => all ?? byName.get(host));
    }
    for (const entry of entries) yield* stored(this.ownSegments(entry, span, withKept(entry)), () => entry);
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
  // Each turn may be as long as a fold's step, so a usual read of one domain gives none.
  const worked = workMeter(matcher.slots.length === 1 ? 2 * SKETCH_AT_ROWS : ROWS_BETWEEN_TURNS);
  for (const [index, inGroup] of Map.groupBy(slots, groupOf)) {
    const entries = await source.inGroup(inGroup, async () => {
      const scan = new Scan(new Group(source.blobs, range, index, matcher), source, inGroup, matcher, worked);
      await visit(scan);
      return scan.entries.length;
    });
    await worked(entries * ENTRY_ROWS);
  }
}
