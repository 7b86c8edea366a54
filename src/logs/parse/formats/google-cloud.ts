import type { Format } from "./format.ts";

/** Cloud Logging's entries for requests, which Google's load balancers, Cloud CDN and Cloud Run write. */
export const googleCloud: Format = {
  name: "google-cloud",
  onlyWith: "httprequest.requesturl",
  requires: "httpRequest.requestUrl",
  // Its JSON leaves out every zero, and so the status of a request that got no reply.
  statusIsOptional: true,
  fields: {
    time: ["timestamp"],
    host: [{ from: "httpRequest.requestUrl", as: "urlHost" }],
    method: ["httpRequest.requestMethod"],
    path: [{ from: "httpRequest.requestUrl", as: "urlPath" }],
    status: ["httpRequest.status"],
    bytes: ["httpRequest.responseSize"],
    requestBytes: ["httpRequest.requestSize"],
    duration: ["httpRequest.latency"],
    ip: ["httpRequest.remoteIp"],
    referer: ["httpRequest.referer"],
    userAgent: ["httpRequest.userAgent"],
    cache: [
      { from: "httpRequest.cacheValidatedWithOriginServer", means: "revalidated" },
      { from: "httpRequest.cacheHit", means: "hit" },
      { from: "httpRequest.cacheLookup", means: "miss" },
    ],
    upstream: ["httpRequest.serverIp"],
    requestId: ["insertId"],
  },
};
