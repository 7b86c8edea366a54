import { extendFields, type FieldMap, type Format } from "./format.ts";
import { NGINX_ONLY_NAMES, nginx } from "./nginx.ts";

/** These include nginx's names, so that nginx's JSON loses no field if it is recognised as one of the formats below. */
const parsedFields: FieldMap = {
  ...extendFields(nginx.fields, {
    bytes: ["size", "body_bytes_size"],
    ip: ["remote", "client", "clientip"],
    userAgent: ["agent"],
  }),
  // An address under `host` is the client's or the server's own.
  host: ["http_host", "vhost", { from: "host", as: "unlessAddress" }, "server_name"],
};

/** What Vector's `parse_nginx_log`, `parse_apache_log` and `parse_common_log` give. The last two call the client `host`. */
const vector: Format = {
  name: "vector",
  typicalNames: ["protocol"],
  fields: extendFields(parsedFields, { ip: [{ from: "host", as: "onlyAddress", onlyWith: ["protocol"] }] }),
};

/** What the `nginx`, `apache`, `apache2` and `k8s-nginx-ingress` parsers of Fluent Bit and Fluentd give. */
const fluentBit: Format = {
  name: "fluent-bit",
  // All sorts of lines have a `code`.
  requires: "method",
  fields: { ...extendFields(parsedFields, { ip: [{ from: "host", as: "onlyAddress" }] }), status: ["code"] },
};

// Node's loggers write a `responseTime` too, in milliseconds, so it is read only with one of these.
const nginxNames = [...NGINX_ONLY_NAMES, "upstreamhost", "upstreamaddr"];

/** The names that guides to Logstash give nginx's variables. */
const logstash: Format = {
  name: "logstash",
  fields: extendFields(parsedFields, {
    host: ["domain"],
    path: ["url"],
    duration: [{ from: "responsetime", onlyWith: [...nginxNames, "upstreamtime"] }],
    upstreamDuration: [{ from: "upstreamtime", as: "secondsList", onlyWith: nginxNames }],
    upstream: ["upstreamhost", "upstreamaddr"],
    forwardedFor: ["xff"],
  }),
};

/** The JSON that Fastly suggests for a new logging endpoint. */
const fastly: Format = {
  name: "fastly",
  fields: extendFields(nginx.fields, {
    path: [{ from: "url", as: "urlPath" }],
    bytes: ["response_body_size"],
    referer: ["request_referer"],
    userAgent: ["request_user_agent"],
    country: ["geo_country"],
    cache: ["response_state"],
  }),
};

/** OpenTelemetry's semantic conventions for HTTP, with the names from before they were stable. */
const otlp: Format = {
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

export const SHIPPER_FORMATS = [vector, fluentBit, fastly, logstash, otlp];
