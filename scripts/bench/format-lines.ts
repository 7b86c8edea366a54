// The same request, as each program logs it.
import { type GeneratedRecord, LINE_WRITERS, localTime } from "../../test/harness/log-generator.ts";

type Writer = (record: GeneratedRecord) => string;

const { combined } = LINE_WRITERS;
const ms = (r: GeneratedRecord) => Math.round(r.duration * 1000);
const port = (r: GeneratedRecord) => 32_768 + (Number.parseInt(r.requestId.slice(-4), 16) % 28_000);
const socket = (r: GeneratedRecord) => `${r.ip.includes(":") ? `[${r.ip}]` : r.ip}:${port(r)}`;
const backend = (r: GeneratedRecord) => `10.0.3.${r.bytes % 20}:8080`;
const url = (r: GeneratedRecord) => `https://${r.host}${r.path}`;
const uuid = (r: GeneratedRecord) => `${r.requestId.slice(8)}-2222-4333-8444-555555555555`;
const request = (r: GeneratedRecord, target = r.path) => `"${r.method} ${target} HTTP/1.1"`;
const squidResult = (r: GeneratedRecord) => (r.cache === "hit" ? "TCP_MEM_HIT" : "TCP_MISS");

const haproxyStart: Writer = (r) =>
  `${r.ip}:${port(r)} [${localTime(r.time).slice(0, -6)}${r.time.slice(19, 23)}] www~ app/web${r.bytes % 20}`;
const haproxy = (r: GeneratedRecord, captures = "") =>
  `${haproxyStart(r)} 0/0/1/${ms(r) - 1}/${ms(r)} ${r.status} ${r.bytes} - - ---- 21/10/4/5/0 0/0 ${captures}${request(r)}`;
const envoy = (r: GeneratedRecord, details = "") =>
  `[${r.time}] ${request(r)} ${r.status} - ${details}0 ${r.bytes} ${ms(r)} ${ms(r) - 1} ` +
  `"${r.ip}" "${r.userAgent}" "${uuid(r)}" "${r.host}" "${backend(r)}"`;
const varnish: Writer = (r) => combined({ ...r, path: `http://${r.host}${r.path}` });

export const FORMAT_LINES: Record<string, Writer> = {
  combined,
  "ingress-nginx": (r) =>
    `${combined(r)} 348 ${r.duration.toFixed(3)} [shop-web-80] [] ${backend(r)} ${r.bytes} ${r.duration.toFixed(3)} ${r.status} ${r.requestId.repeat(2)}`,
  "traefik-clf": (r) => `${combined(r)} ${port(r)} "shop@docker" "http://${backend(r)}" ${ms(r)}ms`,
  haproxy: (r) => haproxy(r),
  "haproxy, with captures": (r) => haproxy(r, `{${r.host}|${r.userAgent}} `),
  "haproxy-tcp": (r) => `${haproxyStart(r)} 0/1/${ms(r)} ${r.bytes} -- 21/10/4/5/0 0/0`,
  envoy: (r) => envoy(r),
  "envoy, Istio's text": (r) =>
    `${envoy(r, 'via_upstream - "-" ')} outbound|80||web.shop.svc.cluster.local 10.0.0.2:${port(r)} 10.0.0.2:8080 ${socket(r)} - default`,
  "envoy, Istio's JSON": (r) =>
    JSON.stringify({
      ...{ authority: r.host, bytes_received: 0, bytes_sent: r.bytes, connection_termination_details: null },
      ...{ downstream_local_address: "10.0.0.2:8080", downstream_remote_address: socket(r), duration: ms(r) },
      ...{ method: r.method, path: r.path, protocol: "HTTP/1.1", request_id: uuid(r), requested_server_name: null },
      ...{ response_code: r.status, response_code_details: "via_upstream", response_flags: "-", route_name: "default" },
      ...{ start_time: r.time, upstream_cluster: "outbound|80||web.shop.svc.cluster.local", upstream_host: backend(r) },
      ...{ upstream_local_address: `10.0.0.2:${port(r)}`, upstream_service_time: `${ms(r) - 1}` },
      ...{ upstream_transport_failure_reason: null, user_agent: r.userAgent, x_forwarded_for: r.ip },
    }),
  "combined, from Varnish": varnish,
  squid: (r) =>
    `${(Date.parse(r.time) / 1000).toFixed(3)} ${`${ms(r)}`.padStart(6)} ${r.ip} ${squidResult(r)}/${r.status} ${r.bytes} ` +
    `${r.method} ${url(r)} - FIRSTUP_PARENT/10.0.3.${r.bytes % 20} ${r.contentType.split(";")[0]}`,
  "squid, combined": (r) => `${varnish(r)} ${squidResult(r)}:FIRSTUP_PARENT`,
  "nginx-proxy-manager": (r) =>
    `[${localTime(r.time)}] - ${r.status} ${r.status} - ${r.method} https ${r.host} "${r.path}" [Client ${r.ip}] ` +
    `[Length ${r.bytes}] [Gzip -] [Sent-to 10.0.3.${r.bytes % 20}] "${r.userAgent}" "${r.referer}"`,
  "caddy, console": (r) =>
    `${r.time.slice(0, 23).replaceAll("-", "/").replace("T", " ")}\t\x1b[34mINFO\x1b[0m\thttp.log.access.log0\thandled request\t` +
    `{"request": {"remote_ip": "${r.ip}", "remote_port": "${port(r)}", "proto": "HTTP/2.0", "method": "${r.method}", ` +
    `"host": "${r.host}", "uri": "${r.path}", "headers": {"User-Agent": ["${r.userAgent}"], "Referer": ["${r.referer}"]}}, ` +
    `"user_id": "", "duration": "${ms(r)}.816064ms", "size": ${r.bytes}, "status": ${r.status}, ` +
    `"resp_headers": {"Server": ["Caddy"], "Content-Type": ["${r.contentType}"]}}`,
  elb: (r) =>
    `${r.time.slice(0, -1)}480Z shop-lb ${r.ip}:${port(r)} ${backend(r)} 0.00004 ${r.duration.toFixed(6)} 0.00002 ${r.status} ` +
    `${r.status} 0 ${r.bytes} ${request(r, `https://${r.host}:443${r.path}`)} "${r.userAgent}" ECDHE-RSA-AES128-GCM-SHA256 TLSv1.2`,
  s3: (r) =>
    `${"0123456789abcdef".repeat(4)} shop-assets [${localTime(r.time)}] ${r.ip} - ${r.requestId} REST.${r.method}.OBJECT ` +
    `${r.path.slice(1)} ${request(r)} ${r.status} - ${r.bytes} ${r.bytes} ${ms(r)} ${ms(r) - 1} "${r.referer}" "${r.userAgent}" - ` +
    `${r.requestId.repeat(5).slice(5)}= - TLS_AES_128_GCM_SHA256 - ${r.host} TLSv1.3 - -`,
  "google-cloud": (r) =>
    JSON.stringify({
      httpRequest: {
        ...{ cacheHit: r.cache === "hit" || undefined, cacheLookup: true, latency: `${r.duration.toFixed(6)}s` },
        ...{ referer: r.referer, remoteIp: r.ip, requestMethod: r.method, requestSize: "127", requestUrl: url(r) },
        ...{ responseSize: `${r.bytes}`, serverIp: `10.0.3.${r.bytes % 20}`, status: r.status, userAgent: r.userAgent },
      },
      insertId: r.requestId,
      jsonPayload: {
        "@type": "type.googleapis.com/google.cloud.loadbalancing.type.LoadBalancerLogEntry",
        statusDetails: "response_sent_by_backend",
      },
      logName: "projects/shop/logs/requests",
      resource: { labels: { backend_service_name: "web", project_id: "shop" }, type: "http_load_balancer" },
      severity: "INFO",
      timestamp: r.time,
    }),
  bunny: (r) =>
    `${r.cache === "hit" ? "HIT" : "MISS"}|${r.status}|${Date.parse(r.time)}|${r.bytes}|390|${r.ip}|${r.referer}|${url(r)}|WA|` +
    `${r.userAgent}|${r.requestId.repeat(2)}|${r.country.toUpperCase()}`,
  "combined, behind syslog": (r) => `Jan  2 ${r.time.slice(11, 19)} web-1 nginx[1302]: ${combined(r)}`,
  "combined, behind CRI": (r) => `${r.time.slice(0, -1)}456789Z stdout F ${combined(r)}`,
  "combined, behind Compose": (r) => `web-1  | ${combined(r)}`,
  "combined, behind colours": (r) => `\x1b[36mweb-1  | \x1b[0m${combined(r)}`,
};
