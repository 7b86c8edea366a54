import { KB, MB } from "../units.ts";

/** A body is counted in chunks of at most this size, which is also the longest line. */
export const CHUNK_BYTES = 6 * MB;
/** The lines in one chunk. */
export const CHUNK_LINES = 16_384;
/** A compressed body is refused as a bomb once it has inflated this many times over, if it has stopped giving records. */
export const BOMB_RATIO = 100;
/** How much such a body may inflate without giving a record. */
export const BOMB_BYTES_WITHOUT_RECORD = 32 * MB;
/** The longest value in a record. Longer ones are cut. */
export const MAX_VALUE_BYTES = 8 * KB;
/** The records that a dry run shows. */
export const DRY_RUN_RECORDS = 100;
/** The newest refused lines that a source remembers. */
export const REFUSALS_KEPT = 50;
/** The different causes of refused lines that a source counts. The one seen longest ago makes room. */
export const CAUSES_KEPT = 30;
/** The geo files together. Each isolate that takes logs holds them, within its memory for requests, shards and bitmaps. */
export const MAX_GEO_BYTES = 32 * MB;
