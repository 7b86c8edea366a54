import { GB, HOUR_MS, MB, MINUTE_MS, SECOND_MS } from "../units.ts";

/** Senders in a space that uses Web Push. Subscriptions are stored by this number, so it cannot change. */
export const SENDERS_PER_SPACE = 32;
/** Connections on which one Sender waits at a time, which is all that Cloudflare allows. */
export const SENDER_CONNECTIONS = 6;
/** The size at which a Sender takes no more subscriptions. It then has about three million. */
export const MAX_SENDER_BYTES = 1 * GB;
/** A subscription's endpoint. */
export const MAX_ENDPOINT_BYTES = 2048;
/** Entries in `endpointOrigins`. */
export const MAX_ENDPOINT_ORIGINS = 100;
/** A notification as JSON, with its `url` percent-encoded. The link that counts its click takes the rest of 4 KB. */
export const MAX_PUSHED_CONTENT_BYTES = 3000;
/** Requests to subscribe or unsubscribe without a token, in a minute, from one IPv4 address or IPv6 /64. */
export const BROWSER_REQUESTS_PER_ADDRESS = 120;
/** The same, from the pages of one publisher. */
export const BROWSER_REQUESTS_PER_PUBLISHER = 6000;
/** A table of subscriptions that is sent as one JSON document. CSV and NDJSON may be as long as any upload. */
export const MAX_SUBSCRIPTIONS_JSON_BYTES = 4 * MB;
/** How long a push service has to answer one message. */
export const PUSH_TIMEOUT_MS = 10 * SECOND_MS;
/** Reservations that one space sends by `POST /reservations/{key}/send` at a time. */
export const MAX_PUSHES = 1000;
/** Recipients in one batch, which the Senders share. */
export const PUSH_BATCH = 4096;
/** How long a batch goes on sending. A pause, a cancellation or an opt-out stops every message after that. */
export const PUSH_BATCH_MS = 10 * SECOND_MS;
/** Messages that a Sender records as started at a time. A crash loses at most these, and those on its connections. */
export const PUSHES_PER_COMMIT = 12;
/** The longest `Retry-After` of a push service that is obeyed. */
export const MAX_RETRY_AFTER_MS = 1 * HOUR_MS;
/** The longest that a push service is left alone when it fails and names no time. */
export const MAX_PUSH_BACKOFF_MS = 1 * MINUTE_MS;
