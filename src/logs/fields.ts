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

export type NumberField = (typeof NUMBER_FIELDS)[number];
export type ExtraField = `extra.${string}`;
/** `query`, `cookie` and `forwardedFor` are read only when a rule asks for them, and are never stored or sent on. */
export type TextField = (typeof TEXT_FIELDS)[number] | "query" | "cookie" | "forwardedFor" | ExtraField;
export type Field = NumberField | TextField;

export const isExtra = (field: string): field is ExtraField => field.startsWith("extra.");
export const extraName = (field: ExtraField) => field.slice("extra.".length);
