import { DAY_MS, KB, MB, MINUTE_MS, SECOND_MS } from "../units.ts";

/** Campaigns in one space. */
export const MAX_CAMPAIGNS = 200;
/** Publishers in one space. */
export const MAX_PUBLISHERS = 1000;
/** The `origins` of one publisher. */
export const MAX_PUBLISHER_ORIGINS = 20;
/** Messages in one campaign. */
export const MAX_MESSAGES = 20;
/** The `content` of one message, as JSON. */
export const MAX_MESSAGE_CONTENT_BYTES = 4 * KB;
/** Caps in one policy. */
export const MAX_CAPS = 4;
/** The longest rest, and the longest window of a cap. */
export const MAX_REST_MS = 92 * DAY_MS;
/** The largest budget, daily capacity or price, in millionths of the currency. */
export const MAX_MONEY = 10 ** 15;
/** Devices in one reservation. */
export const MAX_RESERVED = 10_000_000;
/** Reservations that one space keeps at a time. */
export const MAX_KEPT_RESERVATIONS = 2_000_000;
/** Recipients in one page or claim. */
export const MAX_RECIPIENTS_PER_CALL = 100_000;
/** How long a reservation's key is remembered and its outcomes are taken, unless its rest is longer. */
export const SETTLE_WINDOW_MS = 7 * DAY_MS;
/** How long an interrupted reservation goes on picking. After that it keeps those it has and returns the rest of its budget. */
export const PICKING_DEADLINE_MS = 10 * MINUTE_MS;
/** Days for which ledgers, KPIs and results are kept, and what a deleted campaign had sent and spent. */
export const KPI_DAYS_KEPT = 400;
/** How old the funnels and reach in a Prometheus scrape may be. Money is current, except while the pacer's turn is running. */
export const SCRAPED_COUNTS_AGE_MS = 5 * MINUTE_MS;
/** How often the pacer gives each campaign a turn. */
export const PACER_TICK_MS = 5 * MINUTE_MS;
/** The longest that the pacer picks a device last because a send to it failed or was given back. */
export const FAILURES_KEPT_MS = 120 * MINUTE_MS;
/** Recipients in one post to a webhook. */
export const MAX_WEBHOOK_BATCH = 10_000;
/** How long a sender has to answer the empty post that comes before a tick's batches. */
export const PING_TIMEOUT_MS = 10 * SECOND_MS;
/** How long a sender has to answer a batch. */
export const WEBHOOK_TIMEOUT_MS = 30 * SECOND_MS;
/** The longest reply that is read from a sender. */
export const MAX_WEBHOOK_REPLY_BYTES = 4 * MB;
/** The longest that the pacer leaves a failing sender alone. */
export const MAX_SENDER_BACKOFF_MS = 60 * MINUTE_MS;
/** The name of an advertiser, in characters. */
export const MAX_ADVERTISER_LENGTH = 200;
/** The `blockedAdvertisers` of one publisher. */
export const MAX_BLOCKED_ADVERTISERS = 100;
/** Different values of `restSeconds` among one space's publishers. */
export const MAX_PUBLISHER_RESTS = 8;
/** A campaign's `maxPerDevice`. */
export const MAX_SENDS_PER_DEVICE = 1_000_000;
/** Reservations in one page of their list. */
export const MAX_RESERVATIONS_LISTED = 1000;
/** Rows in one table of results. */
export const MAX_RESULT_ROWS = 25_000;
/** Days in one request for results by hour. */
export const MAX_HOURLY_RESULT_DAYS = 31;
