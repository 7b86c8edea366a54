import { DAY_MS, GB, KB, MB } from "../units.ts";

/** One OTLP log record, Firehose record or CloudWatch event, as it is encoded. A longer one is rejected. */
export const MAX_ENVELOPED_RECORD_BYTES = 2 * MB;
/** What one gzipped Firehose record may inflate to. */
export const MAX_FIREHOSE_RECORD_INFLATED_BYTES = 64 * MB;
/** The attributes of an OTLP resource that its records can be mapped by, as JSON. Further ones are not read. */
export const MAX_RESOURCE_BYTES = 2 * KB;
/** The body of a reply to Fluent Bit, which reads only 4 KB with the headers. Its lists are cut to fit. */
export const MAX_FLUENT_BIT_REPLY_BYTES = 1500;
/** How long a source keeps lines that it could not read, unless it sets `keepUnreadSeconds` or hides addresses. */
export const DEFAULT_UNREAD_KEPT_MS = 3 * DAY_MS;
/** The longest that a source can keep lines that it could not read. */
export const MAX_UNREAD_KEPT_MS = 30 * DAY_MS;
/** The unread lines of one source, compressed. Past it, the oldest are discarded. */
export const MAX_UNREAD_BYTES = GB;
/** The unread batches of one source. Past it, the oldest are discarded. */
export const MAX_UNREAD_BATCHES = 100_000;
/** Unread batches that one request lists or replays. */
export const MAX_UNREAD_PAGE = 1000;
