import type { FieldMap, Format, Layout } from "../format.ts";

/** nginx's variables, and the other names that its JSON logs commonly give them. */
export const nginxFields: FieldMap = {
  time: ["msec", "time_iso8601", "time_local", "time", "timestamp", "@timestamp"],
  host: ["host", "http_host", "vhost", "server_name"],
  method: ["request_method", "method", { from: "request", as: "requestMethod" }],
  path: ["request_uri", { from: "request", as: "requestTarget" }, "uri", "path"],
  status: ["status", "response_status"],
  bytes: ["body_bytes_sent", "bytes_sent", "bytes"],
  requestBytes: ["request_length"],
  duration: ["request_time", "duration"],
  upstreamDuration: [{ from: "upstream_response_time", as: "secondsList" }],
  ip: ["remote_addr", "remote_ip", "client_ip", "ip"],
  referer: ["http_referer", "http_referrer", "referer", "referrer"],
  userAgent: ["http_user_agent", "user_agent"],
  country: ["geoip_country_code", "geoip2_data_country_code", "http_cf_ipcountry", "country"],
  asn: ["asn"],
  cache: ["upstream_cache_status", "cache"],
  contentType: ["sent_http_content_type"],
  requestId: ["request_id", "req_id", "http_x_request_id"],
  deviceId: ["deviceId"],
  query: ["args", "query_string"],
  cookie: ["http_cookie"],
  forwardedFor: ["http_x_forwarded_for", "x_forwarded_for"],
};

export const nginx: Format = { name: "nginx", fields: nginxFields };

const REQUEST = '[$time_local] "$request" $status $body_bytes_sent';
const AGENT = ' "$http_referer" "$http_user_agent"';

const withAgent = (pattern: string, nameWithout: string): Layout => ({
  pattern,
  optional: { pattern: AGENT, nameWithout },
});

// A user's name may hold spaces, so only the dash before it tells a line with a host from one without.
// Where an identd name takes the dash's place, the user's name must be one word.
export const combined: Format = {
  name: "combined",
  fields: nginxFields,
  layouts: [
    withAgent(`$remote_addr - $remote_user ${REQUEST}`, "common"),
    withAgent(`$remote_addr $ident $user ${REQUEST}`, "common"),
  ],
};

export const vhostCombined: Format = {
  name: "vhost-combined",
  fields: nginxFields,
  layouts: [withAgent(`$host $remote_addr - $remote_user ${REQUEST}`, "vhost-common")],
};
