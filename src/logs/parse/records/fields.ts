import { z } from "@hono/zod-openapi";

/** `time` is in milliseconds and the durations in seconds. `time` comes first because a duration may count from it. */
export const NUMBER_FIELDS = ["time", "status", "bytes", "requestBytes", "duration", "upstreamDuration"] as const;

/** A record's text fields. */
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
  "upstream",
  "requestId",
  "deviceId",
] as const;

/** Text that only rules read. It is never stored or forwarded. */
export const UNKEPT_FIELDS = ["query", "cookie", "forwardedFor", "subrequest"] as const;

export type NumberField = (typeof NUMBER_FIELDS)[number];
export type ExtraField = `extra.${string}`;
/** A value for a property of the record's device. It is not part of the record. */
type PropertyField = `property.${string}`;
export type TextField = (typeof TEXT_FIELDS)[number] | (typeof UNKEPT_FIELDS)[number] | ExtraField | PropertyField;
export type Field = NumberField | TextField;

export const isExtra = (field: string): field is ExtraField => field.startsWith("extra.");
export const propertyName = (field: string) => /^property\.(.+)/.exec(field)?.[1];
export const extraName = (field: ExtraField) => field.slice("extra.".length);

/** edgetally's own record: what a dry run shows, and what sinks receive. Durations are in seconds. */
export const recordSchema = z
  .object({
    time: z.string(),
    host: z.string(),
    method: z.string(),
    path: z.string(),
    status: z.int(),
    bytes: z.int(),
    requestBytes: z.int(),
    duration: z.number(),
    upstreamDuration: z.number(),
    ip: z.string(),
    referer: z.string(),
    userAgent: z.string(),
    country: z.string(),
    asn: z.int(),
    cache: z.string(),
    contentType: z.string(),
    upstream: z.string().describe("The backend that answered: its address or name, as it was logged"),
    requestId: z.string(),
    deviceId: z.string(),
    /** The values of a source's extra dimensions. */
    extra: z.record(z.string(), z.string()),
  })
  .partial()
  .required({ status: true })
  .meta({ id: "Record" });

export type LogRecord = z.output<typeof recordSchema>;
