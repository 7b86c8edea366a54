import { FOLD_MEMORY_BYTES } from "../../../platform/limits/metrics.ts";
import { type BlobStore, withPrefix } from "../../../platform/storage/blob-store.ts";
import { HistoryWriter } from "../buckets/history-writer.ts";
import { floorTo, HOURS, MINUTES, RINGS } from "../buckets/rings.ts";
import { OTHER_DOMAIN } from "../dimensions.ts";
import { addHostColumn, decodeBlocks, ownedBy, sumOf } from "../rows/blocks.ts";
import { type ColumnChoice, EVERY_COLUMN, NO_COLUMNS } from "../rows/delta.ts";
import { type Entry, ownPrefix, ownRowsPrefix } from "./directory.ts";
import { listSegments, readSegments, type Segment } from "./segments.ts";

function* decode(blobs: BlobStore, segments: Segment[], wanted: ColumnChoice) {
  const blocks = readSegments(blobs, segments).map((block) => ownedBy(block, () => true));
  yield* decodeBlocks(blocks, wanted, FOLD_MEMORY_BYTES);
}

/** For the minutes and the hours, where the newest ones that a domain keeps begin. It is 0 if the rows have fewer. */
function startsOfKeptBuckets(blobs: BlobStore, segments: Segment[]): number[] {
  const length = Math.max(...segments.map(({ newest }) => newest)) - Math.min(...segments.map(({ oldest }) => oldest));
  if (length < RINGS[MINUTES].kept * RINGS[MINUTES].seconds) return [0, 0];
  const minutes = new Set<number>();
  for (const { rows } of decode(blobs, segments, NO_COLUMNS)) {
    for (const second of rows.second) minutes.add(floorTo(MINUTES, second));
  }
  const newestFirst = [...minutes].sort((a, b) => b - a);
  return [MINUTES, HOURS].map(
    (ring) => [...new Set(newestFirst.map((start) => floorTo(ring, start)))][RINGS[ring].kept - 1] ?? 0,
  );
}

/**
 * Moves a domain's own rows into its History. If most are older than the minutes that it keeps, only those move: its
 * minutes then stay rows, which are smaller than sketches of so few requests and take far fewer billed writes.
 */
export function sketchRows(blobs: BlobStore, entry: Entry, mayKeepMinutes = true): void {
  let segments = listSegments(blobs, ownRowsPrefix(entry));
  const keptFrom = mayKeepMinutes ? startsOfKeptBuckets(blobs, segments) : [];
  const older = segments.filter(({ newest }) => newest < keptFrom[MINUTES]);
  if (2 * sumOf(older.map(({ rows }) => rows)) >= entry.ownRows) segments = older;
  const history = new HistoryWriter(blobs, ownPrefix(entry));
  for (const decoded of decode(blobs, segments, EVERY_COLUMN)) {
    if (entry.name === OTHER_DOMAIN) addHostColumn(decoded);
    history.add(decoded.rows, keptFrom);
    entry.traits = { ...entry.traits, hasHistory: true };
  }
  for (const { key, rows } of segments) {
    blobs.delete(key);
    entry.ownRows -= rows;
  }
  entry.ownBytes = blobs.bytesIn(withPrefix(ownPrefix(entry)));
}
