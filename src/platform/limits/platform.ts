import { DAY_MS, GB, KB, MB, MINUTE_MS, SECOND_MS } from "../units.ts";

/** The largest JSON request body. */
export const MAX_JSON_BODY_BYTES = 16 * MB;
/** The members and list items in one JSON request body. */
export const MAX_JSON_VALUES = 50_000;
/** The same in a body that lists IDs or offsets. */
export const MAX_JSON_VALUES_WITH_IDS = 500_000;
/** The most that one streamed upload may hold, after inflating. */
export const MAX_INFLATED_BYTES = 4 * GB;
/** The zstd frames or zlib streams that one body may join. */
export const MAX_COMPRESSED_FRAMES = 20_000;
/** The time in which each 256 KB of a request's body must arrive. A slower upload is cut off with 408. */
export const BODY_PIECE_TIMEOUT_MS = 30 * SECOND_MS;
/** What geo files, requests, journals, shards and cached bitmaps hold together in one isolate. Bitmaps give way first, and then shards. */
export const ISOLATE_MEMORY_BYTES = 80 * MB;
/** The part of that for the first 512 KB of bodies. One body of each token is read even when it is used up. */
export const BODY_HEADS_BYTES = 8 * MB;
/** What one token may take of that part. */
export const BODY_HEADS_PER_TOKEN_BYTES = 6 * MB;
/** The part for uploads, large JSON bodies and large pages. */
export const REQUEST_MEMORY_BYTES = 56 * MB;
/** What one token may take of that part. The rest is enough for another token's largest batch of logs. */
export const REQUEST_MEMORY_PER_TOKEN_BYTES = 38 * MB;
/** What one request may take of that part. */
export const MAX_REQUEST_MEMORY_BYTES = 32 * MB;
/** Tables, caches and filters that all the shards in one isolate hold together, while requests leave that much. */
export const SHARD_MEMORY_BYTES = 48 * MB;
/** Recently read bitmaps that one isolate keeps in memory. */
export const BITMAP_CACHE_BYTES = 32 * MB;
/** The part of that for unions of sets or days that queries keep asking for. */
export const UNION_CACHE_BYTES = 16 * MB;
/** How long a request waits for memory before it gets 429. */
export const MEMORY_WAIT_MS = 10 * SECOND_MS;
/** Errors that one reply lists. All of them are counted. */
export const MAX_LISTED_ERRORS = 100;
/** The largest value in one SQLite row. Longer values span several rows. */
export const MAX_ROW_BYTES = 1_000_000;
/** Tokens in one deployment. */
export const MAX_TOKENS = 5000;
/** How long a write can be sent again and still take effect once. */
export const RETRY_WINDOW_MS = DAY_MS;
/** How long an isolate trusts its copy of the registry, and so how long a revoked token may still work. */
export const REGISTRY_CACHE_MS = 30 * SECOND_MS;
/** The newest snapshots of an object that are kept. */
export const RECENT_SNAPSHOTS_KEPT = 8;
/** Days for which an object's last snapshot of the day is kept too. */
export const DAILY_SNAPSHOTS_KEPT = 7;
/** After a deletion, a local database up to this size is rebuilt. In a larger one, only the free pages are overwritten. */
export const MAX_REBUILT_BYTES = 128 * MB;
/** The longest that a space or a source counts as in use after a request, and so is read by every scrape. */
export const LONGEST_USE_MS = 5 * MINUTE_MS;
/** The longest that a scrape or the cron trigger passes over an idle space or source. */
export const IDLE_RESULT_AGE_MS = 2 * DAY_MS;
/** The figures that are kept for an idle space or source. One with more, such as a space with dozens of campaigns, is read by every scrape. */
export const MAX_IDLE_RESULT_BYTES = 16 * KB;
/** Objects that a local service keeps open at once, if its limit on open files allows. Others are opened as they are needed. */
export const MAX_OPEN_OBJECTS = 1000;
/** How long a backup to a file, or a restore from one, can be interrupted and still go on where it was. */
export const BACKUP_RESUME_MS = DAY_MS;
/** How long the snapshots that a backup file is being read from are kept, and so how long one space's download may take. */
export const BACKUP_PIN_MS = 3 * DAY_MS;
/** The largest page of a backup file. Most have a few megabytes. */
export const MAX_BACKUP_PAGE_BYTES = 16 * MB;
/** Restores from backup files that are unfinished at one time. */
export const MAX_RESTORES = 20;
