import { z } from "@hono/zod-openapi";

/** The product's own record: what a dry run shows, and what sinks receive. Durations are in seconds. */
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
    requestId: z.string(),
    deviceId: z.string(),
    /** The values of a source's extra dimensions. */
    extra: z.record(z.string(), z.string()),
  })
  .partial()
  .required({ status: true })
  .meta({ id: "Record" });

export type LogRecord = z.output<typeof recordSchema>;
