// The logs of Bunny CDN. They have neither a method nor a duration.

import { SPACE } from "../../../structures/bytes/ascii.ts";
import { ADDRESS, hasNoQuoteBehind, KIND } from "../values/kinds.ts";
import type { Format } from "./format.ts";

const text: Format = {
  name: "bunny",
  layouts: [
    {
      pattern:
        "$cache_status|$status|$timestamp|$bytes_sent|$pull_zone|$remote_ip|$referer|$url|$edge_location|$user_agent|" +
        "$request_id|$country",
      // Extended logs go on, with values that are not read.
      optional: { pattern: "|$body_bytes_sent" },
      kinds: {
        cache_status: (text, start, end) => text.findEither(SPACE, SPACE, start, end) === end,
        remote_ip: ADDRESS | KIND.missing,
        // A bar within a URL or a header would shift a longer value here.
        country: (text, start, end) => end - start <= 2 && hasNoQuoteBehind(text, start, end),
      },
      escapes: false,
    },
  ],
  fields: {
    time: ["timestamp"],
    host: [{ from: "url", as: "urlHost" }],
    path: [{ from: "url", as: "urlPath" }],
    status: ["status"],
    bytes: ["bytes_sent"],
    ip: ["remote_ip"],
    referer: ["referer"],
    userAgent: ["user_agent"],
    country: ["country"],
    cache: ["cache_status"],
    requestId: ["request_id"],
  },
};

/** The entries that version 2 of its Logging API gives. */
const json: Format = {
  name: "bunny",
  onlyWith: "pullzoneid",
  // Its log of an origin's errors has a pull zone and a status too.
  requires: "bytesSent",
  fields: {
    time: ["timestamp"],
    host: ["host", { from: "url", as: "urlHost" }],
    path: ["path", { from: "url", as: "urlPath" }],
    status: ["statusCode"],
    bytes: ["bytesSent"],
    ip: ["remoteIp"],
    referer: ["referer"],
    userAgent: ["userAgent"],
    country: ["countryCode"],
    asn: ["asn"],
    cache: ["cacheStatus"],
    requestId: ["requestId"],
  },
  typicalNames: ["pullZoneId"],
};

export const BUNNY_FORMATS = [text, json];
