import { GB, KB, MB } from "../units.ts";

/** Spaces in one deployment. */
export const MAX_SPACES = 1000;
/** The largest capacity that a space can declare. */
export const MAX_CAPACITY = 50_000_000_000;
/** A `device` space has one shard for each this many IDs of its capacity. */
export const DEVICE_IDS_PER_SHARD = 125_000_000;
/** A `text` space has one shard for each this many, since its IDs may be longer. */
export const TEXT_IDS_PER_SHARD = 50_000_000;
/** IDs or offsets in one request. */
export const MAX_BATCH_IDS = 100_000;
/** The largest body of packed IDs. It has room for as many as a request may hold. */
export const MAX_PACKED_BODY_BYTES = 2 * MB;
/** The longest ID in a `text` space, as UTF-8. */
export const MAX_TEXT_ID_BYTES = 128;
/** The most offsets that a shard leases at once. */
export const MAX_SEGMENT_OFFSETS = 262_144;
/** The size at which a shard refuses new IDs. */
export const MAX_SHARD_BYTES = 8 * GB;
/** Rows that an import checks and commits together. */
export const IMPORT_CHUNK_ROWS = 20_000;
/** The longest row of an imported or uploaded table, or line of a list of IDs. */
export const MAX_IMPORT_ROW_BYTES = 64 * KB;
/** Rejected rows that an import lists when `maxErrors` asks for more than usual. */
export const MAX_IMPORT_ERRORS = 50_000;
/** Rows of one request that a dry run compares with each other. It checks every row against the space. */
export const DRY_RUN_ROWS_COMPARED = 400_000;
/** Rows that the client and the CLI compare all later ones with, in a dry run of a table that they send in parts. */
export const DRY_RUN_ROWS_REMEMBERED = 2_000_000;
/** Other spaces whose hashed opt-outs one space can import. Each costs one more lookup for a new ID. */
export const MAX_INHERITED_SECRETS = 16;
