import { DAY_MS, GB, KB, MINUTE_MS, SECOND_MS } from "../units.ts";

/** Sources in one deployment, `default` among them. */
export const MAX_SOURCES = 200;
/** The settings of one source, as JSON. */
export const MAX_SOURCE_SETTINGS_BYTES = 64 * KB;
/** Sinks of one source. */
export const MAX_SINKS = 8;
/** Records, as NDJSON, that may wait for a sink before ingest answers 429, unless the source sets `maxBacklogBytes`. */
export const DEFAULT_BACKLOG_BYTES = 100 * GB;
/** The size of a source's index of batches at which ingest answers 429. */
export const MAX_BATCH_INDEX_BYTES = 8 * GB;
/** The longest that a source can keep delivered batches. */
export const MAX_RETENTION_MS = 400 * DAY_MS;
/** How long the backlog of a removed sink is kept, in case the sink is put back. */
export const REMOVED_SINK_GRACE_MS = DAY_MS;
/** Batches in one page of a source's log. */
export const MAX_LISTED_BATCHES = 1000;
/** Files in one page of the archive. */
export const MAX_LISTED_ARCHIVE_FILES = 1000;
/** How long a sink may take over one request before the try counts as failed. */
export const SINK_TIMEOUT_MS = 30 * SECOND_MS;
/** The longest wait between two tries of a failing sink. */
export const MAX_SINK_BACKOFF_MS = MINUTE_MS;
/** Alternatives in one filter. */
export const MAX_FILTER_CONDITIONS = 32;
/** Values that a condition lists for one field. */
export const MAX_CONDITION_VALUES = 1000;
/** Patterns, prefixes or networks that a condition lists for one field. */
export const MAX_CONDITION_PATTERNS = 64;
/** Characters in one value or pattern of a condition. */
export const MAX_CONDITION_TEXT_LENGTH = 256;
