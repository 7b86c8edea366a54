import { DAY_MS, KB, MB, SECOND_MS } from "../units.ts";

/** Domains admitted on sight, unless the settings say otherwise. The rest count under `_other`. */
export const DEFAULT_DOMAIN_CAP = 1000;
/** Domains in all, allow-listed ones included. A scrape of them must fit in one isolate's memory. */
export const MAX_DOMAINS = 3000;
/** At the cap, a domain admitted on sight with fewer requests than this may be folded into `_other`. */
export const JUNK_REQUESTS = 100;
/** How long such a domain must have been idle. */
export const JUNK_IDLE_MS = DAY_MS;
/** The keys that each top list's sketch keeps. */
export const SKETCH_SLOTS = 1024;
/** The longest key in a top list. Longer ones are cut before they are counted. */
export const MAX_KEY_BYTES = 256;
/** The newest minutes with data that a domain keeps. */
export const MINUTES_KEPT = 180;
/** The newest hours with data that a domain keeps. */
export const HOURS_KEPT = 72;
/** The newest days with data that a domain keeps. */
export const DAYS_KEPT = 400;
/** Combinations of method, status and cache for one domain. Further ones keep only their status. */
export const MAX_LABEL_SETS = 512;
/** The keys of one dimension that a domain has in a Prometheus scrape. */
export const SCRAPED_KEYS = 10;
/** How long a scrape or a list waits for its domains. Prometheus gives up after 10 seconds by default. */
export const DOMAIN_WAIT_MS = 9 * SECOND_MS;
/** How much of that time it gives the relays to hand over what they hold. */
export const RELAY_WAIT_MS = 5 * SECOND_MS;
/** A domain's share of a chunk may go through a relay if its delta is smaller than this. */
export const RELAYED_DELTA_BYTES = 32 * KB;
/** The deltas that a relay packs into one row. */
export const RELAY_ROW_BYTES = 256 * KB;
/** The rows at which a relay hands over its deltas without waiting for a read. */
export const RELAY_ROWS = 256;
/** The journal at which a domain folds it without waiting for a read. */
export const FOLD_AT_BYTES = 3 * MB;
/** The writes in a journal at which the same happens. */
export const FOLD_AT_ENTRIES = 256;
/** The decoded records that a fold holds at once. */
export const FOLD_MEMORY_BYTES = 14 * MB;
