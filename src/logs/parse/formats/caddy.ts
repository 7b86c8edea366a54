import type { Format } from "./format.ts";

/** Caddy's JSON. Its console format is the same JSON behind a prefix. */
export const caddy: Format = {
  name: "caddy",
  // A failed request is logged twice: as an error, without a size, and as an access.
  requires: "size",
  typicalNames: ["logger"],
  fields: {
    time: ["ts"],
    host: ["request.host"],
    method: ["request.method"],
    path: ["request.uri"],
    status: ["status"],
    bytes: ["size"],
    requestBytes: ["bytes_read"],
    // Caddy's seconds have decimals. A whole number comes from a `duration_format` that may be either of two units.
    duration: [{ from: "duration", as: "secondsWithFraction" }],
    ip: ["request.client_ip", "request.remote_ip", "request.remote_addr"],
    referer: ["request.headers.Referer"],
    userAgent: ["request.headers.User-Agent"],
    country: ["request.headers.Cf-Ipcountry"],
    contentType: ["resp_headers.Content-Type"],
    // Caddy logs this only if `log_append` adds it.
    upstream: ["upstream"],
    requestId: ["uuid"],
    cookie: ["request.headers.Cookie"],
    forwardedFor: ["request.headers.X-Forwarded-For"],
  },
};
