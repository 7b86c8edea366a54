import type { Format } from "./format.ts";

/** Cloudflare Logpush, the `http_requests` dataset. */
export const logpush: Format = {
  name: "logpush",
  fields: {
    time: ["EdgeStartTimestamp", "EdgeEndTimestamp"],
    host: ["ClientRequestHost"],
    method: ["ClientRequestMethod"],
    path: ["ClientRequestURI", "ClientRequestPath"],
    status: ["EdgeResponseStatus"],
    bytes: ["EdgeResponseBytes", "EdgeResponseBodyBytes"],
    requestBytes: ["ClientRequestBytes"],
    duration: [
      { from: "EdgeEndTimestamp", as: "endTime" },
      { from: "EdgeTimeToFirstByteMs", as: "milliseconds" },
    ],
    // A cache hit asks no origin, and logs 0.
    upstreamDuration: [
      { from: "OriginResponseDurationMs", as: "millisecondsUnlessZero" },
      { from: "OriginResponseTime", as: "nanosecondsUnlessZero" },
    ],
    ip: ["ClientIP"],
    referer: ["ClientRequestReferer"],
    userAgent: ["ClientRequestUserAgent"],
    country: ["ClientCountry"],
    asn: ["ClientASN"],
    cache: ["CacheCacheStatus"],
    contentType: ["EdgeResponseContentType"],
    upstream: ["OriginIP"],
    requestId: ["RayID"],
    forwardedFor: ["RequestHeaders.x-forwarded-for"],
    subrequest: ["WorkerSubrequest", "ClientRequestSource", "ParentRayID"],
  },
};
