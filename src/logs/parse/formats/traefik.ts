import type { Format } from "./format.ts";

export const traefik: Format = {
  name: "traefik",
  fields: {
    time: ["StartUTC", "StartLocal", "time"],
    host: ["RequestHost", "RequestAddr"],
    method: ["RequestMethod"],
    path: ["RequestPath"],
    status: ["DownstreamStatus"],
    bytes: ["DownstreamContentSize"],
    requestBytes: ["RequestContentSize"],
    duration: [{ from: "Duration", as: "nanoseconds" }],
    upstreamDuration: [{ from: "OriginDuration", as: "nanosecondsUnlessZero" }],
    ip: ["ClientHost", "ClientAddr"],
    referer: ["request_Referer"],
    userAgent: ["request_User-Agent"],
    contentType: ["downstream_Content-Type"],
    upstream: ["ServiceAddr", "ServiceURL", "BackendAddr"],
    requestId: ["request_X-Request-Id"],
    cookie: ["request_Cookie"],
    forwardedFor: ["request_X-Forwarded-For"],
  },
};
