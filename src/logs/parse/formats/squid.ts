import { Buffer } from "node:buffer";
import { hasNoQuoteBehind, type ValueTest } from "../values/kinds.ts";
import { continued, usual } from "./combined.ts";
import type { Format } from "./format.ts";
import { nginxFields } from "./nginx.ts";

const [TCP, NONE, TAG] = ["TCP_", "NONE", "TAG_"].map((start) => Buffer.from(start).readInt32LE());

/** `TCP_MISS` and the like. The results that begin with `UDP_` belong to queries between caches, which are no requests. */
const isResult: ValueTest = ({ view }, start) => {
  const word = view.getInt32(start, true);
  return word === TCP || word === NONE || word === TAG;
};

/** Squid's formats `squid`, `combined` and `common`. */
export const squid: Format = {
  name: "squid",
  layouts: [
    {
      pattern:
        "$msec $elapsed $remote_addr $result/$status $bytes_sent $method $url $user $hierarchy/$peer $content_type",
      kinds: { result: isResult, content_type: hasNoQuoteBehind },
      framing: { elapsed: "padded" },
      escapes: false,
    },
    ...[usual, { ...usual, optional: undefined }].map((layout) =>
      continued(layout, /[TN]/, "$result:$hierarchy", { result: isResult }),
    ),
  ],
  fields: {
    ...nginxFields,
    host: [
      { from: "url", as: "proxyHost" },
      { from: "request", as: "requestProxyHost" },
    ],
    // A line whose user agent holds a quote is read as `combined`. It gets its host only if the URLs beside it stay whole.
    path: [
      { from: "url", as: "proxyPath" },
      { from: "request", as: "requestProxyTarget" },
    ],
    duration: [{ from: "elapsed", as: "milliseconds" }],
    cache: ["result"],
    contentType: ["content_type"],
    upstream: ["peer"],
  },
};
