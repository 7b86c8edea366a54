import type { FieldMap, Format } from "./format.ts";

const shared: FieldMap = {
  time: [
    { from: "date", plus: { from: "time", as: "timeOfDay" } },
    { from: "date-local", plus: { from: "time-local", as: "timeOfDay" }, isLocal: true },
  ],
  host: ["cs-host", "cs(Host)"],
  method: ["cs-method"],
  path: ["cs-uri-stem", "cs-uri"],
  status: ["sc-status"],
  bytes: ["sc-bytes", "bytes"],
  requestBytes: ["cs-bytes"],
  duration: ["time-taken"],
  ip: ["c-ip"],
  referer: ["cs(Referer)", "cs(Referrer)"],
  userAgent: [{ from: "cs(User-Agent)", as: "plusEncoded" }],
  contentType: ["sc-content-type", "sc(Content-Type)"],
  query: ["cs-uri-query"],
  cookie: ["cs(Cookie)"],
  forwardedFor: ["x-forwarded-for", "cs(X-Forwarded-For)"],
};

/** The W3C extended log format as specified, with durations in seconds. Many dialects write whole milliseconds. */
const w3c: Format = {
  name: "w3c",
  columns: "",
  fields: { ...shared, duration: [{ from: "time-taken", as: "secondsWithFraction" }] },
};

const iis: Format = {
  name: "iis",
  columns:
    "date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip cs(User-Agent) cs(Referer) " +
    "sc-status sc-substatus sc-win32-status time-taken",
  typicalNames: ["s-sitename", "s-computername", "sc-substatus", "sc-win32-status", "s-port"],
  fields: {
    ...shared,
    duration: [
      { from: "time-taken", as: "milliseconds" },
      { from: "TimeTakenMS", as: "milliseconds" },
    ],
  },
};

const cloudfront: Format = {
  name: "cloudfront",
  columns:
    "date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) cs(User-Agent) " +
    "cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol cs-bytes time-taken " +
    "x-forwarded-for ssl-protocol ssl-cipher x-edge-response-result-type cs-protocol-version fle-status " +
    "fle-encrypted-fields c-port time-to-first-byte x-edge-detailed-result-type sc-content-type sc-content-len " +
    "sc-range-start sc-range-end",
  typicalNames: ["x-edge-location"],
  fields: {
    ...shared,
    time: [...(shared.time ?? []), "timestamp", "timestamp(ms)"],
    // cs(Host) is the distribution's own name, whatever the viewer asked for.
    host: ["x-host-header", "cs(Host)"],
    userAgent: [{ from: "cs(User-Agent)", as: "percentEncoded" }],
    contentType: [{ from: "sc-content-type", as: "percentEncoded" }],
    country: ["c-country"],
    asn: ["asn"],
    cache: ["x-edge-result-type"],
    requestId: ["x-edge-request-id"],
  },
};

export const W3C_FORMATS = [w3c, iis, cloudfront];
