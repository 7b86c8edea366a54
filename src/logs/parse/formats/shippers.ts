import type { FieldMap, Format } from "./format.ts";
import { NGINX_SIGNS, nginx } from "./nginx.ts";

const andThen = (field: keyof FieldMap, ...more: NonNullable<FieldMap["host"]>) => [
  ...(nginx.fields[field] ?? []),
  ...more,
];

const CLIENTS = andThen("ip", "remote", "client", "clientip");

/** These extend nginx's names, so that its own JSON loses nothing if it is taken for one of them. */
const parsedFields: FieldMap = {
  ...nginx.fields,
  // An address under `host` is the client's or the server's own.
  host: ["http_host", "vhost", { from: "host", as: "unlessAddress" }, "server_name"],
  bytes: andThen("bytes", "size", "body_bytes_size"),
  ip: CLIENTS,
  userAgent: andThen("userAgent", "agent"),
};

/** What Vector's `parse_nginx_log`, `parse_apache_log` and `parse_common_log` give. The last two call the client `host`. */
export const vector: Format = {
  name: "vector",
  marks: ["protocol"],
  fields: { ...parsedFields, ip: [...CLIENTS, { from: "host", as: "onlyAddress", beside: ["protocol"] }] },
};

/** What the `nginx`, `apache`, `apache2` and `k8s-nginx-ingress` parsers of Fluent Bit and Fluentd give. */
export const fluentBit: Format = {
  name: "fluent-bit",
  // All sorts of lines have a `code`.
  requires: "method",
  fields: { ...parsedFields, status: ["code"], ip: [...CLIENTS, { from: "host", as: "onlyAddress" }] },
};

// Node's loggers write a `responseTime` in milliseconds.
const beside = [...NGINX_SIGNS, "upstreamhost", "upstreamaddr"];

/** The names that guides to Logstash give nginx's variables. */
export const logstash: Format = {
  name: "logstash",
  fields: {
    ...parsedFields,
    host: [...(parsedFields.host ?? []), "domain"],
    path: andThen("path", "url"),
    duration: andThen("duration", { from: "responsetime", beside: [...beside, "upstreamtime"] }),
    upstreamDuration: andThen("upstreamDuration", { from: "upstreamtime", as: "secondsList", beside }),
    forwardedFor: andThen("forwardedFor", "xff"),
  },
};

/** The JSON that Fastly suggests for a new logging endpoint. */
export const fastly: Format = {
  name: "fastly",
  fields: {
    ...nginx.fields,
    path: andThen("path", { from: "url", as: "urlPath" }),
    bytes: andThen("bytes", "response_body_size"),
    referer: andThen("referer", "request_referer"),
    userAgent: andThen("userAgent", "request_user_agent"),
    country: andThen("country", "geo_country"),
    cache: andThen("cache", "response_state"),
  },
};

/** OpenTelemetry's semantic conventions for HTTP, with the names from before they were stable. */
export const otlp: Format = {
  name: "otlp",
  fields: {
    time: ["timestamp"],
    host: [
      "server.address",
      "url.domain",
      "http.host",
      "net.host.name",
      { from: "url.full", as: "urlHost" },
      { from: "http.url", as: "urlHost" },
    ],
    method: ["http.request.method", "http.method"],
    path: [
      "url.path",
      "http.target",
      ...["url.full", "http.url", "url.original"].map((from) => ({ from, as: "urlPath" as const })),
      "http.route",
    ],
    status: ["http.response.status_code", "http.status_code"],
    bytes: ["http.response.body.size", "http.response.size", "http.response_content_length"],
    requestBytes: ["http.request.size", "http.request.body.size", "http.request_content_length"],
    duration: ["http.server.request.duration"],
    ip: ["client.address", "http.client_ip", "network.peer.address", "net.sock.peer.addr", "net.peer.ip"],
    referer: ["http.request.header.referer"],
    userAgent: ["user_agent.original", "http.user_agent"],
    country: ["geo.country.iso_code", "client.geo.country.iso_code"],
    contentType: ["http.response.header.content-type"],
    requestId: ["http.request.header.x-request-id", "log.record.uid", "spanId"],
    query: ["url.query"],
    cookie: ["http.request.header.cookie"],
    forwardedFor: ["http.request.header.x-forwarded-for"],
  },
};
