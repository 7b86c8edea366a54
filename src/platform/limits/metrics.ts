import { DAY_MS, GB, MB, SECOND_MS } from "../units.ts";

/** Domains admitted on sight, unless the settings say otherwise. The rest count under `_other`. */
export const DEFAULT_DOMAIN_CAP = 1000;
/** The most that the cap can be set to. */
export const MAX_DOMAIN_CAP = 1_000_000;
/** At the cap, a wildcard in a token may still have this percentage of the cap as its domains. */
export const WILDCARD_PERCENT = 10;
/** The same for a wildcard in `allowedDomains`, where that is more. */
export const ALLOWED_WILDCARD_DOMAINS = 3000;
/** Domains in one of the 256 hash slots, unless they are named exactly. Only crafted names reach it. */
export const MAX_SLOT_DOMAINS = 8192;
/** At the cap, a domain admitted on sight with fewer requests than this is junk, and a host with as many may take its place. */
export const JUNK_REQUESTS = 100;
/** How long junk must have been idle to lose its place when no such host asks for it. */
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
/** The domains in one scrape. More need `shard`. */
export const MAX_SCRAPED_DOMAINS = 150_000;
/** The parts that `shard` can divide a scrape into. */
export const MAX_SCRAPE_SHARDS = 256;
/** About how many domains of one scrape have top lists. The busiest get them. */
export const SCRAPED_TOP_LISTS = 4096;
/** About how many recent rows one scrape reads for those top lists. Past this, the quieter domains go without. */
export const SCRAPED_TOP_ROWS = 8_000_000;
/** The domains in one page of the list. */
export const MAX_LISTED_DOMAINS = 10_000;
/** How long a scrape or a list waits for its domains. Prometheus gives up after 10 seconds by default. */
export const DOMAIN_WAIT_MS = 9 * SECOND_MS;
/** The rows that one query may read in one partition. A bucket counts as 4,096. */
export const MAX_QUERY_ROWS = 50_000_000;
/** The kept rows that one query reads in one partition. Where there are more, samples stand in for them. */
export const MAX_EXACT_ROWS = 4_000_000;
/** The same for each of the two spans of `changes`, which counts every dimension. */
export const MAX_COMPARED_ROWS = 400_000;
/** The keys that a filtered top list counts exactly. Past this it drops the lightest, and its bounds say so. */
export const MAX_RANKED_KEYS = 65_536;
/** The dimensions that one query may filter on. */
export const MAX_FILTER_DIMENSIONS = 16;
/** The records in one page. */
export const MAX_RECORDS_PAGE = 1000;
/** The seconds after their arrival for which whole rows are kept, unless the settings say otherwise. */
export const DEFAULT_ROW_RETENTION_SECONDS = 86_400;
/** The most that those seconds can be set to. */
export const MAX_ROW_RETENTION_SECONDS = 31 * 86_400;
/** The rows that one domain keeps beside its buckets. Each domain has this budget to itself. */
export const MAX_KEPT_ROWS = 2_000_000;
/** The same budget in bytes. */
export const MAX_KEPT_BYTES = 96 * MB;
/** The rows in each bucket's sample. */
export const SAMPLE_ROWS = 3072;
/** A request that takes longer than this is sampled apart from the rest. */
export const SLOW_REQUEST_MS = SECOND_MS;
/** So is a response of this size or more. */
export const LARGE_RESPONSE_BYTES = MB;
/** The newest stretches of eight days with data for which a domain keeps its usage. They make over 14 months. */
export const USAGE_PAGES_KEPT = 56;
/** The size at which a partition of every slot folds its journal. A narrower one folds sooner. */
export const FOLD_AT_BYTES = 12 * MB;
/** The chunks in a journal at which the same happens. */
export const FOLD_AT_ENTRIES = 1024;
/** The rows in a journal at which one group of slots is folded alone. */
export const FOLD_AT_GROUP_ROWS = 65_536;
/** The rows at which a domain's rows become buckets with sketches. */
export const SKETCH_AT_ROWS = 65_536;
/** The decoded rows that a fold holds at once. */
export const FOLD_MEMORY_BYTES = 14 * MB;
/** The decoded rows that a read holds at once. */
export const READ_MEMORY_BYTES = 3 * MB;
/** The domains at which a partition splits. */
export const SPLIT_AT_DOMAINS = 64_000;
/** The blobs at which it splits, since each snapshot lists them all. */
export const SPLIT_AT_BLOBS = 20_000;
/** The size at which it splits. */
export const SPLIT_AT_BYTES = 2 * GB;
/** The rows a second, between two runs of the cron trigger, at which it splits. */
export const SPLIT_AT_ROWS_PER_SECOND = 200_000;
