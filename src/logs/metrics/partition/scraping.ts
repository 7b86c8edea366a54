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
  /** How many rows may be read for them. */
  topRows: number;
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

async function readRecent(
  scan: Scan,
  { topLists, topRows, withAddresses }: ScrapeOptions,
): Promise<Map<Entry, Recent>> {
  const second = Math.floor(Date.now() / 1000);
  const span = { from: floorTo(MINUTES, second - GAUGE_WINDOW_SECONDS), to: ceilTo(MINUTES, second + 1) };
  const active = scan.entries.filter((entry) => entry.requests > 0 && overlaps(entry, span));
  // `_other` goes first, since its parts are added up and none may be missing.
  const isOther = ({ name }: Entry) => name === OTHER_DOMAIN;
  if (topLists > 0) active.sort((a, b) => +isOther(b) - +isOther(a) || b.requests - a.requests);
  const recent = new Map<Entry, Recent>(
    active.map((entry, rank) => [
      entry,
      { clients: new HyperLogLog(), topLists: rank < topLists ? new TopLists() : undefined },
    ]),
  );
  const wanted = (name: string) => !isBytesSketch(name) && (withAddresses || !ADDRESS_DIMENSIONS.includes(name));
  const runs = [{ ring: MINUTES, ...span }];
  for (const [entry, its] of recent) {
    if (!entry.traits.hasHistory) continue;
    await scan.buckets(entry, "totals", runs, (encoded) => new Totals(its.clients).merge(encoded));
    if (its.topLists) await scan.buckets(entry, "tops", runs, (encoded) => its.topLists?.merge(encoded, wanted));
  }
  let rowsLeft = topRows;
  for await (const { rows, parts } of scan.rows(span, active)) {
    const domains = Array.from(
      Map.groupBy(parts, ({ owner }) => owner),
      ([entry, own]) => ({
        its: recent.get(entry) as Recent,
        chosen: rowNumbers(rows, own, span),
        hasRoom: rowsLeft > 0 || isOther(entry),
      }),
    );
    const clients = new Tally(rows, wanted, rowNumbers(rows, parts, span));
    for (const { its, chosen, hasRoom } of domains) {
      clients.addClients(chosen, its.clients);
      if (!hasRoom) its.topLists = undefined;
    }
    const listed = parts.filter(({ owner }) => recent.get(owner)?.topLists);
    if (listed.length === 0) continue;
    const otherParts = listed.filter(({ owner }) => isOther(owner));
    if (otherParts.length > 0) addHostColumn({ rows, parts: otherParts });
    const tally = listed.length === parts.length ? clients : new Tally(rows, wanted, rowNumbers(rows, listed, span));
    for (const { its, chosen } of domains) {
      if (!its.topLists) continue;
      tally.addTopLists(chosen, its.topLists, SCRAPE_SLOTS);
      rowsLeft -= chosen.length;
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
