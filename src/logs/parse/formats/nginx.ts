import type { FieldMap, Format } from "./format.ts";
import { nativeDuration } from "./native.ts";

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
  upstream: ["upstream", "upstream_addr"],
  requestId: ["request_id", "req_id", "http_x_request_id"],
  deviceId: ["deviceId"],
  query: ["args", "query_string"],
  cookie: ["http_cookie"],
  forwardedFor: ["http_x_forwarded_for", "x_forwarded_for"],
};

/** Variables that only nginx has. Beside one, a name that other programs use too has nginx's meaning. */
export const NGINX_ONLY_NAMES = [
  ...["body_bytes_sent", "request_length", "http_host", "http_user_agent", "http_referer", "http_referrer"],
  ...["time_local", "time_iso8601", "upstream_addr", "upstream_response_time"],
];

export const nginx: Format = {
  name: "nginx",
  fields: {
    ...nginxFields,
    // A key `host` often holds the server's own name or address.
    host: ["http_host", "vhost", "host", "server_name"],
    duration: ["request_time", { from: "duration", onlyWith: NGINX_ONLY_NAMES }, nativeDuration],
  },
};
