/** `time` is in milliseconds and the durations in seconds. `time` comes first because a duration may count from it. */
export const NUMBER_FIELDS = ["time", "status", "bytes", "requestBytes", "duration", "upstreamDuration"] as const;

/** The text of a record. */
export const TEXT_FIELDS = [
  "host",
  "method",
  "path",
  "ip",
  "referer",
  "userAgent",
  "country",
  "asn",
  "cache",
  "contentType",
  "requestId",
  "deviceId",
] as const;

/** Text that is read only to decide something about a record, and is never stored or sent on. */
export const UNKEPT_FIELDS = ["query", "cookie", "forwardedFor", "subrequest"] as const;

export type NumberField = (typeof NUMBER_FIELDS)[number];
export type ExtraField = `extra.${string}`;
export type TextField = (typeof TEXT_FIELDS)[number] | (typeof UNKEPT_FIELDS)[number] | ExtraField;
export type Field = NumberField | TextField;

export const isExtra = (field: string): field is ExtraField => field.startsWith("extra.");
export const extraName = (field: ExtraField) => field.slice("extra.".length);
