// One request, as each format writes it, and what each says beyond the fields that they all share.
const shared = {
  time: "2027-01-01T10:00:00.000Z",
  status: 404,
  bytes: 512,
  method: "GET",
  path: "/a/b",
  ip: "192.0.2.7",
};
const agent = { userAgent: "Demo/1 (test)", referer: "https://ref.example/x" };
const host = "shop.example";
const request = '192.0.2.7 - - [01/Jan/2027:11:00:00 +0100] "GET /a/b?token=secret HTTP/1.1" 404 512';
const tail = ' "https://ref.example/x?q=secret" "Demo/1 (test)"';

const target = '"GET /a/b?token=secret HTTP/1.1"';
const url = "https://shop.example/a/b?token=secret";
const timed = { duration: 0.25, upstreamDuration: 0.248 };
const connection = "192.0.2.7:40100 [01/Jan/2027:10:00:00.000] www~ app/web1";
const envoyEnd = '90 512 250 248 "203.0.113.66, 192.0.2.7" "Demo/1 (test)" "r1" "shop.example:443" "10.0.0.6:80"';
const envoyRecord = {
  ...shared,
  ...timed,
  host,
  requestBytes: 90,
  userAgent: agent.userAgent,
  upstream: "10.0.0.6:80",
  requestId: "r1",
};
const caddyFields =
  '{"request": {"remote_ip": "192.0.2.7", "method": "GET", "host": "shop.example", "uri": "/a/b?token=secret"}, ' +
  '"duration": "250ms", "size": 512, "status": 404}';

export const SAMPLES = [
  {
    format: "json",
    line: JSON.stringify({
      ...shared,
      ...agent,
      host,
      path: "/a/b?token=secret",
      duration: 0.25,
      asn: 64512,
      deviceId: "d1",
    }),
    record: { ...shared, ...agent, host, duration: 0.25, asn: 64512, deviceId: "d1" },
  },
  {
    format: "logpush",
    line: JSON.stringify({
      ClientIP: "192.0.2.7",
      ClientRequestHost: "Shop.Example.:443",
      ClientRequestMethod: "GET",
      ClientRequestURI: "/a/b?token=secret",
      ClientRequestReferer: "https://user:secret@ref.example/x#secret",
      ClientRequestUserAgent: "Demo/1 (test)",
      ClientCountry: "de",
      Cookies: { session: "secret" },
      CacheCacheStatus: "hit",
      EdgeResponseStatus: 404,
      EdgeResponseBytes: 512,
      EdgeResponseContentType: "Text/HTML; charset=utf-8",
      EdgeStartTimestamp: "2027-01-01T10:00:00Z",
      EdgeEndTimestamp: "2027-01-01T10:00:01Z",
      EdgeTimeToFirstByteMs: 250,
      OriginResponseDurationMs: 0,
      RayID: "r1",
    }),
    record: {
      ...shared,
      ...agent,
      host,
      duration: 0.25,
      country: "DE",
      cache: "hit",
      contentType: "text/html",
      requestId: "r1",
    },
  },
  { format: "common", line: request, record: shared },
  { format: "combined", line: request + tail, record: { ...shared, ...agent } },
  { format: "vhost-combined", line: `shop.example:443 ${request}${tail}`, record: { ...shared, ...agent, host } },
  {
    format: "forwarded-combined",
    line: request.replace(" - -", " 10.0.0.1 - -") + tail,
    record: { ...shared, ...agent },
  },
  {
    format: "ingress-nginx",
    line: `${request}${tail} 90 0.250 [shop-web-80] [] 10.0.0.6:80, 10.0.0.7:80 0, 512 0.125, 0.062 502, 404 r1`,
    record: {
      ...shared,
      ...agent,
      requestBytes: 90,
      duration: 0.25,
      upstreamDuration: 0.187,
      upstream: "10.0.0.7:80",
      requestId: "r1",
    },
  },
  {
    format: "traefik-clf",
    line: `${request}${tail} 162 "shop@docker" "http://10.0.0.3:80" 250ms`,
    record: { ...shared, ...agent, duration: 0.25, upstream: "http://10.0.0.3:80" },
  },
  {
    format: "logstash",
    line: JSON.stringify({
      "@timestamp": "2027-01-01T10:00:00+00:00",
      host: "10.0.0.5",
      clientip: shared.ip,
      size: 512,
      responsetime: 0.25,
      upstreamtime: "0.248",
      http_host: host,
      method: "GET",
      url: "/a/b?token=secret",
      referer: agent.referer,
      agent: agent.userAgent,
      status: "404",
    }),
    record: { ...shared, ...agent, host, duration: 0.25, upstreamDuration: 0.248 },
  },
  {
    format: "nginx",
    line: JSON.stringify({
      time_local: "01/Jan/2027:10:00:00 +0000",
      host,
      remote_addr: "192.0.2.7",
      request: "GET /a/b?token=secret HTTP/2.0",
      status: "404",
      body_bytes_sent: "512",
      request_time: "0.250",
      upstream_response_time: "0.250, 0.125 : 0.500",
      upstream_addr: "10.0.0.6:80, [fd00::7]:80 : unix:/run/app.sock",
      upstream_cache_status: "MISS",
      http_referer: "https://ref.example/x",
      http_user_agent: "Demo/1 (test)",
      http_cookie: "secret",
    }),
    record: {
      ...shared,
      ...agent,
      host,
      duration: 0.25,
      upstreamDuration: 0.875,
      cache: "miss",
      upstream: "unix:/run/app.sock",
    },
  },
  {
    format: "caddy",
    line: JSON.stringify({
      level: "info",
      ts: 1798797600.0001,
      logger: "http.log.access",
      request: {
        remote_ip: "10.0.0.1",
        client_ip: "192.0.2.7",
        method: "GET",
        host,
        uri: "/a/b?token=secret",
        headers: { Accept: ["*/*", "]}"], "User-Agent": ["Demo/1 (test)"], Referer: ["https://ref.example/x"] },
        tls: { server_name: "other.example" },
      },
      duration: 0.25,
      size: 512,
      status: 404,
      resp_headers: { "Content-Type": ["text/html"] },
    }),
    record: { ...shared, ...agent, host, duration: 0.25, contentType: "text/html" },
  },
  {
    format: "traefik",
    line: JSON.stringify({
      ClientAddr: "10.0.0.1:5000",
      ClientHost: "192.0.2.7",
      DownstreamContentSize: 512,
      DownstreamStatus: 404,
      Duration: 250_000_000,
      RequestHost: host,
      RequestMethod: "GET",
      RequestPath: "/a/b?token=secret",
      StartUTC: "2027-01-01T10:00:00.000000001Z",
      time: "2027-01-01T10:00:01Z",
    }),
    record: { ...shared, host, duration: 0.25 },
  },
  {
    format: "alb",
    line:
      "h2 2027-01-01T10:00:00.000000Z app/shop/1 192.0.2.7:40100 10.0.0.1:80 0.000 0.250 0.000 404 404 34 512 " +
      '"GET https://shop.example:443/a/b?token=secret HTTP/2.0" "Demo/1 (test)" ECDHE TLSv1.2 arn:group "Root=1-a" "shop.example" "-" 0',
    record: {
      ...shared,
      host,
      userAgent: agent.userAgent,
      duration: 0.25,
      upstreamDuration: 0.25,
      requestBytes: 34,
      upstream: "10.0.0.1:80",
      requestId: "Root=1-a",
    },
  },
  {
    format: "cloudfront",
    header:
      "#Version: 1.0\n#Fields: date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) " +
      "cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-host-header time-taken\n",
    line: "2027-01-01 10:00:00 FRA1 512 192.0.2.7 GET d1.cloudfront.example /a/b 404 https://ref.example/x Demo/1%2520(test) token=secret secret RefreshHit shop.example 0.250".replaceAll(
      " ",
      "\t",
    ),
    record: { ...shared, ...agent, host, duration: 0.25, cache: "refreshhit" },
  },
  {
    format: "iis",
    header:
      "#Software: IIS\n#Fields: date time cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) sc-status sc-substatus sc-bytes time-taken\n",
    line: "2027-01-01 10:00:00 GET /a/b token=secret 192.0.2.7 Demo/1+(test) 404 0 512 250",
    record: { ...shared, userAgent: agent.userAgent, duration: 0.25 },
  },
  {
    format: "w3c",
    header: "#Fields: date time c-ip cs-method cs-uri cs(User-Agent) sc-status bytes time-taken\n",
    line: '2027-01-01 10:00:00 192.0.2.7 GET /a/b?token=secret "Demo/1 ""(test)""" 404 512 0.25',
    record: { ...shared, userAgent: 'Demo/1 "(test)"', duration: 0.25 },
  },
  {
    format: "vector",
    line: JSON.stringify({
      agent: agent.userAgent,
      client: shared.ip,
      referer: agent.referer,
      request: "GET /a/b?token=secret HTTP/1.1",
      size: 512,
      status: 404,
      timestamp: "2027-01-01T10:00:00Z",
    }),
    record: { ...shared, ...agent },
  },
  {
    format: "fluent-bit",
    line: JSON.stringify({
      date: 1798797600.0,
      remote: shared.ip,
      host: "-",
      user: "-",
      method: "GET",
      path: "/a/b?token=secret",
      code: "404",
      size: "512",
      referer: agent.referer,
      agent: agent.userAgent,
    }),
    record: { ...shared, ...agent },
  },
  {
    format: "fastly",
    line: JSON.stringify({
      timestamp: "2027-01-01T10:00:00+0000",
      client_ip: shared.ip,
      host,
      url: "/a/b?token=secret",
      request_method: "GET",
      request_referer: agent.referer,
      request_user_agent: agent.userAgent,
      response_state: "HIT",
      response_status: 404,
      response_body_size: 512,
      fastly_is_edge: true,
    }),
    record: { ...shared, ...agent, host, cache: "hit" },
  },
  {
    format: "otlp",
    line: JSON.stringify({
      timestamp: "1798797600000000000",
      "client.address": shared.ip,
      "http.request.method": "GET",
      "url.full": "https://shop.example/a/b?token=secret",
      "http.response.status_code": 404,
      "http.response.body.size": 512,
      "user_agent.original": agent.userAgent,
      "http.request.header.referer": [agent.referer],
    }),
    record: { ...shared, ...agent, host },
  },
  {
    format: "caddy",
    line: `2027/01/01 10:00:00.000\t\x1b[34mINFO\x1b[0m\thttp.log.access.log0\thandled request\t${caddyFields}`,
    record: { ...shared, host, duration: 0.25 },
  },
  {
    format: "haproxy",
    line: `${connection} 1/0/1/248/250 404 512 sid=secret - ---- 21/10/4/5/0 0/0 {a.example|Demo #221#22} {} ${target}`,
    record: { ...shared, ...timed, upstream: "app/web1" },
  },
  {
    format: "haproxy",
    line: `${connection} 1/0/1/248/250 404 512 - - ---- 2/1/4/5/0 0/0 ${target} 0/0000000000000000/0/0/0 shop.example/TLSv1.3/TLS_AES_256_GCM_SHA384`,
    record: { ...shared, ...timed, host, upstream: "app/web1" },
  },
  {
    format: "haproxy",
    line: `${request} "" "" 40100 092 "www~" "app" "web1" 1 0 1 248 250 ---- 1 1 0 0 0 0 0 "" "" `,
    record: { ...shared, ...timed, upstream: "web1" },
  },
  {
    format: "haproxy-tcp",
    line: `${connection} 0/1/250 512 -- 1/1/0/0/0 0/0`,
    record: { time: shared.time, ip: shared.ip, status: 0, bytes: 512, duration: 0.25, upstream: "app/web1" },
  },
  { format: "envoy", line: `[2027-01-01T10:00:00.000Z] ${target} 404 - ${envoyEnd}`, record: envoyRecord },
  {
    format: "envoy",
    line: `[2027-01-01T10:00:00.000Z] ${target} 404 UF,URX via_upstream - "TLS error: 1" ${envoyEnd} outbound|80||web - 10.0.0.2:80 192.0.2.7:0 - default`,
    record: envoyRecord,
  },
  ...['"-"', '"-" "TLS error: 1"'].map((details) => ({
    format: "envoy",
    line: `[2027-01-01T10:00:00.000Z] ${target} 404 UF ${details} ${envoyEnd} outbound|80||web - 10.0.0.2:80 192.0.2.7:0 -`,
    record: envoyRecord,
  })),
  {
    format: "envoy",
    line: JSON.stringify({
      ...{ start_time: shared.time, method: "GET", path: "/a/b?token=secret", authority: host, response_code: 404 },
      ...{ response_flags: "-", bytes_received: 90, bytes_sent: 512, duration: 250, upstream_service_time: "248" },
      ...{ x_forwarded_for: "203.0.113.66", downstream_remote_address: "192.0.2.7:40100", route_name: null },
      ...{ user_agent: agent.userAgent, request_id: "r1", upstream_host: "10.0.0.6:80" },
    }),
    record: envoyRecord,
  },
  {
    format: "squid",
    line: `1798797600.000    250 192.0.2.7 TCP_MISS/404 512 GET ${url} - HIER_DIRECT/10.0.0.6 text/html`,
    record: { ...shared, host, duration: 0.25, cache: "tcp_miss", contentType: "text/html", upstream: "10.0.0.6" },
  },
  {
    format: "squid",
    line: `${request.replace("/a/b", "http://shop.example/a/b")}${tail} TCP_MEM_HIT:HIER_NONE`,
    record: { ...shared, ...agent, host, cache: "tcp_mem_hit" },
  },
  {
    format: "squid",
    line: `${request.replace("/a/b", "http://shop.example/a/b")} TCP_MISS:HIER_DIRECT`,
    record: { ...shared, host, cache: "tcp_miss" },
  },
  {
    format: "nginx-proxy-manager",
    line:
      '[01/Jan/2027:10:00:00 +0000] MISS 502, 200 404 - GET https shop.example "/a/b?token=secret" [Client 192.0.2.7] ' +
      '[Length 512] [Gzip 3.23] [Sent-to web] "Demo/1 (test)" "https://ref.example/x"',
    record: { ...shared, ...agent, host, cache: "miss", upstream: "web" },
  },
  {
    format: "elb",
    line: `2027-01-01T10:00:00.000000Z shop 192.0.2.7:40100 10.0.0.6:80 0.001 0.248 0.001 404 404 90 512 "GET ${url} HTTP/1.1" "Demo/1 (test)" - -`,
    record: { ...shared, ...timed, host, requestBytes: 90, userAgent: agent.userAgent, upstream: "10.0.0.6:80" },
  },
  {
    format: "s3",
    line:
      `${"0123456789abcdef".repeat(4)} shop [01/Jan/2027:10:00:00 +0000] 192.0.2.7 - r1 REST.GET.OBJECT b ${target} 404 NoSuchKey ` +
      `512 - 250 -${tail} - aG9zdA== SigV4 TLS_AES_128_GCM_SHA256 AuthHeader shop.example TLSv1.3 - -`,
    record: { ...shared, ...agent, host, duration: 0.25, requestId: "r1" },
  },
  {
    format: "google-cloud",
    line: JSON.stringify({
      httpRequest: {
        ...{ requestMethod: "GET", requestUrl: url, requestSize: "90", status: 404, responseSize: "512", ...agent },
        ...{ remoteIp: shared.ip, serverIp: "10.0.0.6", latency: "0.250000s", cacheLookup: true, cacheHit: false },
      },
      insertId: "r1",
      timestamp: shared.time,
    }),
    record: {
      ...shared,
      ...agent,
      host,
      requestBytes: 90,
      duration: 0.25,
      cache: "miss",
      upstream: "10.0.0.6",
      requestId: "r1",
    },
  },
  {
    format: "bunny",
    line: `HIT|404|1798797600000|512|390|192.0.2.7|https://ref.example/x|${url}|WA|Demo/1 (test)|r1|DE`,
    record: { ...shared, ...agent, method: undefined, host, country: "DE", cache: "hit", requestId: "r1" },
  },
  {
    format: "bunny",
    line: JSON.stringify({
      ...{
        timestamp: shared.time,
        pullZoneId: 390,
        requestId: "r1",
        cacheStatus: "HIT",
        statusCode: 404,
        bytesSent: 512,
      },
      ...{
        remoteIp: shared.ip,
        countryCode: "DE",
        edgeLocation: "WA",
        scheme: "https",
        host,
        path: "/a/b?token=secret",
      },
      ...{ url, ...agent, asn: 64512, ja4Fingerprint: null },
    }),
    record: { ...shared, ...agent, method: undefined, host, country: "DE", asn: 64512, cache: "hit", requestId: "r1" },
  },
];

export const sampleOf = (name: string) => SAMPLES.find(({ format }) => format === name);

/** What programs write before a log line. */
export const PREFIXES = {
  "RFC 3164": "<190>Jan  1 11:11:11 web-1 nginx: ",
  "RFC 5424": "<190>1 2027-01-01T11:11:11Z web-1 nginx - - - ",
  "a syslog file": "Jan  1 11:11:11 web-1 nginx: ",
  "rsyslog's file": "2027-01-01T11:11:11.123456+00:00 web-1 nginx[12]: ",
  "the journal in French, with no host": "janv. 01 11:11:11.123456 docker/web:1[12]: ",
  "the journal's short-full": "Fri 2027-01-01 11:11:11 UTC web-1 nginx[12]: ",
  "the journal with nginx's own header": "Jan 01 11:11:11 web-1 nginx[12]: web-1 nginx: ",
  CRI: "2027-01-01T11:11:11.123456789Z stderr F ",
  "docker logs --timestamps": "2027-01-01T11:11:11.123456789Z ",
  Compose: "web-1  | ",
  "Compose in colour, with times": "\x1b[36m2048-1  | \x1b[0m2027-01-01T11:11:11.123456789Z ",
  "kubectl with prefixes and times": "[pod/web-1/nginx] 2027-01-01T11:11:11.123456789Z ",
  "syslog inside CRI inside the journal":
    "Jan 01 11:11:11 node k[1]: 2027-01-01T11:11:11Z stdout F <134>Jan  1 11:11:11 a[1]: ",
};
