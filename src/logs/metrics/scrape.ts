import type { Access } from "../../platform/auth/access.ts";
import { type Exposition, gauge, type ScrapeQuery } from "../../platform/http/exposition.ts";
import { Problem } from "../../platform/http/problem.ts";
import {
  DOMAIN_WAIT_MS,
  MAX_SCRAPED_DOMAINS,
  SCRAPED_TOP_LISTS,
  SCRAPED_TOP_ROWS,
} from "../../platform/limits/metrics.ts";
import { logFailure } from "../../platform/log.ts";
import { fanOut } from "../../platform/objects/call.ts";
import { withTimeout } from "../../platform/objects/timeout.ts";
import { HyperLogLog } from "../../structures/sketches/hyperloglog.ts";
import { VarintReader, VarintWriter } from "../../structures/varint.ts";
import { TopLists } from "./buckets/top-lists.ts";
import { OTHER_DOMAIN } from "./dimensions.ts";
import { callPartition, eachPartition, isSplit } from "./partition/calls.ts";
import { Counters } from "./partition/counters.ts";
import type { Partition } from "./partition/partition.ts";
import { type ScrapeReading, writeFigures } from "./partition/scraping.ts";
import { sumOf } from "./rows/blocks.ts";
import { addReadings, UP } from "./scrape-text.ts";
import { earnedKeys } from "./scraped-keys.ts";
import { isPattern, Matcher, type Selection, select, slotsOfShard } from "./selection.ts";
import { readSettings } from "./settings.ts";
import { EVERY_SLOT, GROUPS, groupOf, holds, type SlotRange, slotOf, slotsIn } from "./slots.ts";
import { lastKnownDomains } from "./snapshots.ts";
import { visibleDimensions } from "./visible-dimensions.ts";

const OMITTED = gauge("top_lists_omitted", "Domains with recent requests whose top lists this scrape has no room for.");
const DOMAINS = gauge("domains", "Hosts that have a domain of their own.");
const CAP = gauge("domain_cap", "The domains past which a new host counts under _other.");
const PARTITION_UP = gauge("partition_up", "Whether the partition answered in time.");
const PARTITION_BYTES = gauge("partition_stored_bytes", "The size of the partition's database.");

/** Each holds a batch of decoded rows, and partitions may share an isolate. */
const CALLS_AT_ONCE = 2;

/**
 * A call reads one group, and holds the sketches of all its top lists. A shard has as many of those as a whole scrape has,
 * so it is read in as many calls.
 */
function slotsByCall(slots: number[], shard = EVERY_SLOT): Iterable<number[]> {
  const width = Math.ceil((shard.to - shard.from) / GROUPS);
  const callOf = (slot: number) => `${groupOf(slot)} ${holds(shard, slot) && Math.floor(slot / width)}`;
  return Map.groupBy(slots, callOf).values();
}

/** The parts of `_other` as the reading of one domain. */
function joinOther(readings: ScrapeReading[]): ScrapeReading[] {
  const holders = readings.filter(({ other }) => other.length > 0);
  const parts = holders.flatMap(({ other }) => other);
  const [counters, clients, topLists] = [new Counters(), new HyperLogLog(), new TopLists()];
  for (const part of parts) {
    counters.merge(part.counters);
    clients.read(new VarintReader(part.clients));
    topLists.merge(part.topLists);
  }
  if (counters.byLabelSet.size === 0) return [];
  const writer = new VarintWriter();
  writeFigures(writer, {
    counters: counters.encode(),
    uniqueClients: clients.count(),
    journalEntries: sumOf(parts.map(({ journalEntries }) => journalEntries)),
    storedBytes: sumOf(parts.map(({ storedBytes }) => storedBytes)),
    isUnsaved: parts.some(({ isUnsaved }) => isUnsaved),
  });
  const [oldest] = holders.sort((a, b) => (a.changedMs ?? Date.now()) - (b.changedMs ?? Date.now()));
  return [
    {
      ...oldest,
      names: [OTHER_DOMAIN],
      figures: writer.take(),
      top: new Map([[OTHER_DOMAIN, earnedKeys(OTHER_DOMAIN, topLists)]]),
    },
  ];
}

/** Calls partitions until one deadline. One that fails, or is too late, gives undefined. */
function callerUntil(env: Env, deadlineMs: number) {
  return async <Reply>({ from }: SlotRange, call: (stub: DurableObjectStub<Partition>) => Promise<Reply>) => {
    if (Date.now() >= deadlineMs) return undefined;
    return withTimeout(deadlineMs - Date.now(), callPartition(env, from, call)).catch((error) => {
      if (isSplit(error)) throw error;
      logFailure("partition_not_scraped", error, { partition: from });
      return undefined;
    });
  };
}

/** A domain that does not answer has no series but `domain_up`: older values of its counters would read as a reset. */
export async function scrapeDomains(
  exposition: Exposition,
  env: Env,
  access: Access,
  selection: Selection,
  withTop = true,
) {
  const call = callerUntil(env, Date.now() + DOMAIN_WAIT_MS);
  const [{ addressLabels }, visible] = [await readSettings(env), await visibleDimensions(env, access)];
  const matcher = new Matcher(selection);
  const inShard = (slots: number[]) => slots.filter((slot) => holds(selection.shard ?? EVERY_SLOT, slot)).length;
  const failed = new Map<number, number[]>();
  let domains = 0;
  async function readSlots(range: SlotRange, slots: number[]): Promise<ScrapeReading[]> {
    const share = inShard(slots) / (inShard(matcher.slots) || 1);
    const options = {
      topLists: withTop ? 1 + Math.ceil(SCRAPED_TOP_LISTS * share) : 0,
      topRows: SCRAPED_TOP_ROWS * share,
      withAddresses: addressLabels,
    };
    const reading = await call(range, (stub) => stub.scrape(range, selection, slots, options));
    if (!reading) failed.set(range.from, [...(failed.get(range.from) ?? []), ...slots]);
    domains += reading?.names.length ?? 0;
    if (domains <= MAX_SCRAPED_DOMAINS) return reading ? [reading] : [];
    throw new Problem(
      400,
      `A scrape holds at most ${MAX_SCRAPED_DOMAINS} domains. Divide it with shard=1/10, shard=2/10 and so on.`,
    );
  }
  const calls = slotsByCall(matcher.slots, withTop ? selection.shard : undefined);
  const readings = (await fanOut(calls, CALLS_AT_ONCE, (slots) => eachPartition(env, slots, readSlots))).flat(2);

  const down = new Set(readings.flatMap((reading) => reading.down));
  for (const [from, slots] of failed) {
    const named = selection.patterns.filter((name) => !isPattern(name) && slots.includes(slotOf(name)));
    const known = (await lastKnownDomains(env, from, slots)).map(({ name }) => name);
    for (const name of [...named, ...known, OTHER_DOMAIN]) if (matcher.has(name)) down.add(name);
  }
  addReadings(exposition, [...readings, ...(down.has(OTHER_DOMAIN) ? [] : joinOther(readings))], visible);
  for (const domain of down) exposition.add(UP, { domain }, 0);
  const omitted = sumOf(readings.map((reading) => reading.omitted));
  if (omitted > 0) exposition.add(OMITTED, {}, omitted);
  return { isComplete: failed.size === 0, isEmpty: domains + down.size === 0 };
}

async function scrapePartitions(exposition: Exposition, env: Env): Promise<void> {
  const call = callerUntil(env, Date.now() + DOMAIN_WAIT_MS);
  const counts = await eachPartition(env, slotsIn(EVERY_SLOT), async (range) => {
    const status = await call(range, (stub) => stub.status(range));
    const labels = { partition: String(range.from) };
    exposition.add(PARTITION_UP, labels, status ? 1 : 0);
    if (status) exposition.add(PARTITION_BYTES, labels, status.storedBytes);
    return status?.domains ?? Number.NaN;
  });
  if (!Number.isNaN(sumOf(counts))) exposition.add(DOMAINS, {}, sumOf(counts));
  exposition.add(CAP, {}, (await readSettings(env)).domainCap);
}

/** The domains' part of `GET /metrics`. */
export async function collectDomains(exposition: Exposition, env: Env, access: Access, { shard, top }: ScrapeQuery) {
  const [{ isComplete }] = await Promise.all([
    scrapeDomains(exposition, env, access, { ...select(access), shard: slotsOfShard(shard) }, top),
    access.seesEveryDomain && shard.index === 1 && scrapePartitions(exposition, env),
  ]);
  // The domains that no snapshot holds yet cannot even be named.
  if (!isComplete) throw new Error("A partition did not answer a scrape.");
}
