import { FOLD_MEMORY_BYTES, MAX_KEPT_BYTES, MAX_KEPT_ROWS } from "../../../platform/limits/metrics.ts";
import { type BlobStore, withPrefix } from "../../../platform/storage/blob-store.ts";
import { HistoryWriter } from "../buckets/history-writer.ts";
import { floorTo, HOURS, MINUTES, RINGS } from "../buckets/rings.ts";
import { OTHER_DOMAIN } from "../dimensions.ts";
import { addHostColumn, decodeBlocks, ownedBy, sumOf } from "../rows/blocks.ts";
import { type Entry, joinTimes, ownPrefix, ownRowsPrefix, type Times } from "./directory.ts";
import { listSegments, readSegments, type Segment } from "./segments.ts";

const rowsIn = (segments: Segment[]) => sumOf(segments.map(({ rows }) => rows));

function* decode(blobs: BlobStore, segments: Segment[]) {
  const blocks = readSegments(blobs, segments).map((block) => ownedBy(block, () => true));
  yield* decodeBlocks(blocks, FOLD_MEMORY_BYTES);
}

/** For the minutes and the hours, where the newest ones that a domain keeps begin. It is 0 if the rows have fewer. */
function startsOfKeptBuckets(blobs: BlobStore, segments: Segment[]): number[] {
  const length = Math.max(...segments.map(({ newest }) => newest)) - Math.min(...segments.map(({ oldest }) => oldest));
  if (length < RINGS[MINUTES].kept * RINGS[MINUTES].seconds) return [0, 0];
  const minutes = new Set<number>();
  for (const { rows } of decode(blobs, segments)) {
    for (const second of rows.second) minutes.add(floorTo(MINUTES, second));
  }
  const newestFirst = [...minutes].sort((a, b) => b - a);
  return [MINUTES, HOURS].map(
    (ring) => [...new Set(newestFirst.map((start) => floorTo(ring, start)))][RINGS[ring].kept - 1] ?? 0,
  );
}

/**
 * Counts a domain's own rows into its History. If most are older than the minutes that it keeps, only those are: its
 * minutes then stay rows, which are smaller than sketches of so few requests and take far fewer billed writes.
 */
export function sketchRows(
  blobs: BlobStore,
  entry: Entry,
  { keepsRows, mayKeepMinutes }: { keepsRows: boolean; mayKeepMinutes: boolean },
): void {
  const { kept = { through: 0, rows: 0 } } = entry.traits;
  let segments = listSegments(blobs, ownRowsPrefix(entry)).filter(({ number }) => number > kept.through);
  if (segments.length === 0) return;
  const keptFrom = mayKeepMinutes ? startsOfKeptBuckets(blobs, segments) : [];
  const older = segments.slice(
    0,
    Math.max(
      0,
      segments.findIndex(({ newest }) => newest >= keptFrom[MINUTES]),
    ),
  );
  if (2 * rowsIn(older) >= entry.ownRows) segments = older;
  const history = new HistoryWriter(blobs, ownPrefix(entry));
  for (const decoded of decode(blobs, segments)) {
    if (entry.name === OTHER_DOMAIN) addHostColumn(decoded);
    history.add(decoded.rows, keptFrom, keepsRows);
  }
  entry.ownRows -= rowsIn(segments);
  entry.traits = {
    ...entry.traits,
    hasHistory: true,
    kept: { through: segments[segments.length - 1].number, rows: kept.rows + rowsIn(segments) },
    unsampled: keepsRows
      ? entry.traits.unsampled
      : segments.reduce<Times | undefined>(joinTimes, entry.traits.unsampled),
  };
  entry.ownBytes = blobs.bytesIn(withPrefix(ownPrefix(entry)));
}

const samplesOf = (entry: Entry) => withPrefix(`${ownPrefix(entry)}sample/`);

/** The oldest kept segments, as far as they are past the retention or the domain's own budget. */
function expiredSegments(blobs: BlobStore, entry: Entry, retentionSeconds: number): Segment[] {
  const { kept } = entry.traits;
  if (!kept?.rows) return [];
  const segments = listSegments(blobs, ownRowsPrefix(entry)).filter(({ number }) => number <= kept.through);
  // Rows that all differ are large, so the budget in bytes may hold fewer.
  const bytesPerRow = blobs.bytesIn(withPrefix(ownRowsPrefix(entry))) / (kept.rows + entry.ownRows);
  let excess = kept.rows - Math.min(MAX_KEPT_ROWS, MAX_KEPT_BYTES / bytesPerRow);
  const expired: Segment[] = [];
  for (const segment of segments) {
    if (excess <= 0 && retentionSeconds > 0 && segment.begunAt + retentionSeconds > Date.now() / 1000) break;
    expired.push(segment);
    excess -= segment.rows;
  }
  return expired;
}

const hasBannedSamples = (blobs: BlobStore, entry: Entry, retentionSeconds: number) =>
  retentionSeconds === 0 && blobs.keys(samplesOf(entry), { limit: 1 }).length > 0;

export function hasExpired(blobs: BlobStore, entry: Entry, retentionSeconds: number): boolean {
  if (!entry.traits.hasHistory) return false;
  return expiredSegments(blobs, entry, retentionSeconds).length > 0 || hasBannedSamples(blobs, entry, retentionSeconds);
}

/** Lets go of the kept rows that have expired, and with a retention of 0 of the samples too. */
export function dropExpired(blobs: BlobStore, entry: Entry, retentionSeconds: number): void {
  if (hasBannedSamples(blobs, entry, retentionSeconds)) {
    blobs.deleteRange(samplesOf(entry));
    entry.traits = { ...entry.traits, unsampled: joinTimes(undefined, entry) };
  }
  const expired = expiredSegments(blobs, entry, retentionSeconds);
  const { kept, dropped } = entry.traits;
  if (!kept || expired.length === 0) return;
  for (const { key } of expired) blobs.delete(key);
  entry.traits = {
    ...entry.traits,
    kept: { ...kept, rows: kept.rows - rowsIn(expired) },
    dropped: expired.reduce<Times | undefined>(joinTimes, dropped),
  };
  entry.ownBytes = blobs.bytesIn(withPrefix(ownPrefix(entry)));
}
