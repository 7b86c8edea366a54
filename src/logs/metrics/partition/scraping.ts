import { HyperLogLog } from "../../../structures/sketches/hyperloglog.ts";
import { type VarintReader, VarintWriter } from "../../../structures/varint.ts";
import { ceilTo, floorTo, MINUTES } from "../buckets/rings.ts";
import { Tally } from "../buckets/tally.ts";
import { TopLists } from "../buckets/top-lists.ts";
import { Totals } from "../buckets/totals.ts";
import { ADDRESS_DIMENSIONS, isBytesSketch, OTHER_DOMAIN } from "../dimensions.ts";
import { addHostColumn, rowNumbers } from "../rows/blocks.ts";
import { earnedKeys } from "../scraped-keys.ts";
import type { Matcher } from "../selection.ts";
import { type Entry, storedBytesOf } from "./directory.ts";
import { overlaps, type Scan, scanGroups } from "./scan.ts";
import type { PartitionStore } from "./store.ts";

const GAUGE_WINDOW_SECONDS = 300;
/** A key outside the heaviest this many of a batch of rows cannot be one of the ten that have 1% of them. */
const SCRAPE_SLOTS = 32;
/** About how many rows take as long as one domain's top lists do. */
const TOP_LIST_ROWS = 512;

export interface ScrapeOptions {
  /** How many domains may have top lists. */
  topLists: number;
  withAddresses: boolean;
}

/** What a scrape shows of a domain, but for its top lists. */
export interface Figures {
  /** Encoded Counters. */
  counters: Uint8Array;
  uniqueClients: number;
  journalEntries: number;
  storedBytes: number;
  /** Whether it has changes that no snapshot holds. */
  isUnsaved: boolean;
}

/** What one group tells a scrape. A scrape holds all of these at once, so the figures are packed. */
export interface ScrapeReading {
  names: string[];
  figures: Uint8Array;
  /** By domain, what `earnedKeys` gave. */
  top: Map<string, string>;
  /** Domains that had recent requests and got no top lists. */
  omitted: number;
  /** Domains that are being migrated. */
  down: string[];
  /** The group's parts of `_other`, with their recent clients and top lists in forms that merge. */
  other: (Figures & { clients: Uint8Array; topLists: Uint8Array })[];
  snapshotMs: number | undefined;
  changedMs: number | undefined;
}

export function writeFigures(
  writer: VarintWriter,
  { counters, uniqueClients, journalEntries, storedBytes, isUnsaved }: Figures,
) {
  writer.block(counters);
  for (const value of [uniqueClients, journalEntries, storedBytes, +isUnsaved]) writer.uint(value);
}

export function readFigures(reader: VarintReader): Figures {
  return {
    counters: reader.block(),
    uniqueClients: reader.uint(),
    journalEntries: reader.uint(),
    storedBytes: reader.uint(),
    isUnsaved: reader.uint() === 1,
  };
}

/** A domain's last few minutes. */
interface Recent {
  clients: HyperLogLog;
  topLists: TopLists | undefined;
}

async function readRecent(scan: Scan, { topLists, withAddresses }: ScrapeOptions): Promise<Map<Entry, Recent>> {
  const second = Math.floor(Date.now() / 1000);
  const span = { from: floorTo(MINUTES, second - GAUGE_WINDOW_SECONDS), to: ceilTo(MINUTES, second + 1) };
  const active = scan.entries.filter((entry) => entry.requests > 0 && overlaps(entry, span));
  if (active.length > topLists && topLists > 0) active.sort((a, b) => b.requests - a.requests);
  const recent = new Map<Entry, Recent>(
    active.map((entry, rank) => [
      entry,
      { clients: new HyperLogLog(), topLists: rank < topLists ? new TopLists() : undefined },
    ]),
  );
  const wanted = (name: string) =>
    topLists > 0 && !isBytesSketch(name) && (withAddresses || !ADDRESS_DIMENSIONS.includes(name));
  const runs = [{ ring: MINUTES, ...span }];
  for (const [entry, its] of recent) {
    if (!entry.traits.hasHistory) continue;
    await scan.buckets(entry, "totals", runs, (encoded) => new Totals(its.clients).merge(encoded));
    if (its.topLists) await scan.buckets(entry, "tops", runs, (encoded) => its.topLists?.merge(encoded, wanted));
  }
  for await (const decoded of scan.rows(span)) {
    const { rows, parts } = decoded;
    const otherParts = parts.filter(({ owner }) => owner.name === OTHER_DOMAIN);
    if (otherParts.length > 0) addHostColumn({ rows, parts: otherParts });
    const tally = new Tally(rows, wanted, rowNumbers(rows, parts, span));
    for (const [entry, own] of Map.groupBy(parts, ({ owner }) => owner)) {
      const [chosen, its] = [rowNumbers(rows, own, span), recent.get(entry)];
      if (its) tally.addClients(chosen, its.clients);
      if (its?.topLists) tally.addTopLists(chosen, its.topLists, SCRAPE_SLOTS);
    }
  }
  return recent;
}

/** Reads the selected domains in some slots of one group. */
export async function readForScrape(store: PartitionStore, matcher: Matcher, slots: number[], options: ScrapeOptions) {
  const { snapshot } = store.state;
  const writer = new VarintWriter();
  const reading: Omit<ScrapeReading, "figures"> = {
    ...{ names: [], top: new Map(), omitted: 0, down: [], other: [] },
    snapshotMs: snapshot?.timeMs,
    changedMs: store.changedMs,
  };
  async function read(scan: Scan): Promise<void> {
    scan.group.count(scan.pending, true);
    const waiting = Map.groupBy(
      scan.pending.flatMap(({ owners }) => [...new Set(owners)]),
      (owner) => owner,
    );
    const recent = await readRecent(scan, options);
    for (const entry of scan.entries) {
      const { name, slot } = entry;
      const its = recent.get(entry);
      const figures: Figures = {
        counters: scan.group.directory(slot).counters.get(name) ?? new Uint8Array(),
        uniqueClients: its?.clients.count() ?? 0,
        journalEntries: waiting.get(entry)?.length ?? 0,
        storedBytes: storedBytesOf(entry),
        isUnsaved: entry.sequence > (snapshot?.sequence ?? 0),
      };
      if (entry.traits.legacy === "import") reading.down.push(name);
      else if (name === OTHER_DOMAIN) {
        const clients = new VarintWriter();
        (its?.clients ?? new HyperLogLog()).write(clients);
        const topLists = (its?.topLists ?? new TopLists()).encode();
        reading.other.push({ ...figures, counters: figures.counters.slice(), clients: clients.take(), topLists });
      } else {
        reading.names.push(name);
        writeFigures(writer, figures);
        if (its && !its.topLists && options.topLists > 0) reading.omitted++;
        if (!its?.topLists) continue;
        reading.top.set(name, earnedKeys(name, its.topLists));
        await scan.worked(TOP_LIST_ROWS);
      }
    }
  }
  await scanGroups(store, matcher, read, slots);
  return { ...reading, figures: writer.take() };
}
