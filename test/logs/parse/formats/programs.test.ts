// The less usual lines of each program. Its usual ones are among the samples.
import { expect, test } from "vitest";
import { cacheResult } from "../../../../src/logs/parse/records/cache-results.ts";
import { read } from "../read.ts";

const haproxy = (rest: string, client = "192.0.2.7:1") => `${client} [02/Jan/2027:10:00:00.092] www app/web1 ${rest}`;
const asked = (request: string) => `0/0/0/1/2 200 5 - - ---- 1/1/1/1/0 0/0 "${request}`;
const envoy = (forwardedFor: string, agent = "-") =>
  `[2027-01-02T10:00:00.160Z] "GET / HTTP/2" 200 - 0 5 2 - "${forwardedFor}" "${agent}" "r1" "shop.example" "-"`;
const squid = (rest: string) => `1798884000.000 1234567 2001:db8::7 ${rest}`;
const s3 = (rest: string) => `${"0a".repeat(32)} shop [02/Jan/2027:10:00:00 +0000] 192.0.2.7 - r1 ${rest}`;
const google = (more: object) => ({ httpRequest: { requestUrl: "https://shop.example", ...more } });
const caddy = (duration: unknown) => ({
  logger: "http.log.access",
  request: { uri: "/" },
  size: 5,
  status: 200,
  duration,
});
const none = undefined;

test.each([
  [
    haproxy('-1/-1/-1/-1/0 400 0 - - PR-- 1/1/0/0/0 0/0 "<BADREQ>"'),
    { status: 400, path: none, upstreamDuration: none },
  ],
  [haproxy('0/0/0/-1/9 -1 0 - - CD-- 1/1/0/0/0 0/0 "GET / HTTP/1.1"'), { status: 0, duration: 0.009 }],
  [haproxy('0/0/0/31/+31 200 +166 - - ---- 1/1/1/1/+3 0/0 "GET / HTTP/1.1"'), { bytes: 166, duration: 0.031 }],
  [haproxy(asked('GET / HTTP/1.1"'), "::ffff:192.0.2.7:443"), { ip: "192.0.2.7" }],
  [haproxy(asked('GET / HTTP/1.1"'), "unix:1"), { ip: "unix" }],
  [haproxy(asked('GET https://shop.example HTTP/3.0"')), { host: "shop.example", path: "/" }],
  [haproxy(asked('GET http://other.example/a HTTP/1.1"')), { host: none, path: "/a" }],
  [haproxy(asked("GET /cut/by/sysl")), { path: "/cut/by/sysl" }],
  [haproxy(asked('GET /a\\ HTTP/1.1" other/text')), { path: "/a\\", host: none }],
  [envoy("10.0.0.1,10.0.0.2"), { ip: "10.0.0.1" }],
  [envoy("203.0.113.66,192.0.2.7,10.0.0.2"), { ip: "192.0.2.7" }],
  [envoy("<script>", '"A" \\'), { ip: none, userAgent: '"A" \\', host: "shop.example" }],
  [
    '[2027-01-02T10:00:00.160Z] "- - -" 0 - 9 5 2 - "-" "-" "-" "-" "10.0.0.6:5432"',
    { status: 0, path: none, bytes: 5 },
  ],
  [
    { response_code: 200, duration: 2, downstream_remote_address: "[2001:db8::7]:0" },
    { ip: "2001:db8::7", duration: 0.002 },
  ],
  [{ response_code: 200, downstream_remote_address: "2001:db8::7" }, { ip: "2001:db8::7" }],
  [{ response_code: 200, downstream_remote_address: "envoy://internal_client_address/" }, { ip: none }],
  [
    { response_code: "200", ":authority": "a.example", "x-envoy-origin-path": "/a", "user-agent": "A" },
    { host: "a.example", path: "/a", userAgent: "A" },
  ],
  [
    { response_code: 200, method: "GET", duration: 2 },
    { status: 200, duration: none },
  ],
  [
    { status: 200, host: "a.example", authority: "b", start_time: 1, upstream_host: "c", bytes_received: 1 },
    { host: "a.example" },
  ],
  [
    squid("TCP_TUNNEL/200 5 CONNECT shop.example:443 ann HIER_DIRECT/10.0.0.6 -"),
    { host: "shop.example", path: none, duration: 1234.567 },
  ],
  [
    squid("NONE_NONE/000 0 - error:transaction-end-before-headers - HIER_NONE/- -"),
    { status: 0, host: none, path: none, upstream: none },
  ],
  [
    squid("TAG_NONE/400 5 GET /a - HIER_NONE/- text/html [Host: a] [HTTP/1.1 400]"),
    { host: none, path: "/a", contentType: "text/html" },
  ],
  [
    '[02/Jan/2027:10:00:00 +0000] 301 - GET http old.example "/" [Client ::1] [Length 166] [Gzip -] "A" "-"',
    { status: 301, bytes: 166, ip: "::1", userAgent: "A" },
  ],
  [
    '2027-01-02T10:00:00.1Z lb 192.0.2.7:1 10.0.0.6:80 0.25 0.25 0.5 - - 82 305 "- - - " "-" - -',
    { status: 0, bytes: 305, path: none },
  ],
  [
    '2027-01-02T10:00:00.1Z lb 192.0.2.7:1 - -1 -1 -1 504 0 0 0 "GET http://a.example:80/ HTTP/1.1"',
    { host: "a.example", duration: none },
  ],
  [
    s3('REST.GET.OBJECT a "GET /a HTTP/1.1" 304 - - 9 7 - - "A "b" c" -'),
    { bytes: none, userAgent: 'A "b" c', host: none },
  ],
  [google({ requestMethod: "GET" }), { status: 0, host: "shop.example", path: "/" }],
  [google({ cacheLookup: true, cacheHit: true }), { cache: "hit" }],
  [google({ cacheLookup: true, cacheHit: true, cacheValidatedWithOriginServer: true }), { cache: "revalidated" }],
  [
    "-|200|1798884000000|5|390|192.0.2.0|-|https://a.example/|WA|A|r1|DE|5|bytes=0-4|Bearer secret",
    { country: "DE", cache: none },
  ],
  [caddy("1h2m3.5s"), { duration: 3723.5 }],
  [caddy("82.5µs"), { duration: 0.0000825 }],
  [caddy("900ns"), { duration: 9e-7 }],
  [caddy("0s"), { duration: 0 }],
  [caddy(1e-7), { duration: 1e-7 }],
  [caddy(250_000_000), { status: 200, duration: none }],
  [{ status: 200, upstream: "http://ann:secret@web:80, - : " }, { upstream: "http://web:80" }],
])("%j", (line, expected) => {
  const [record] = read({}, [line]).records;
  expect(Object.fromEntries(Object.keys(expected).map((field) => [field, record[field]]))).toEqual(expected);
});

test.each([
  [haproxy("SSL handshake failure").replace("www app/web1", "www/1:"), "not a request"],
  [`access.log:${haproxy(asked('GET / HTTP/1.1"'))}`, "not in a known log format"],
  [haproxy(asked('Demo/1.0" "GET / HTTP/1.1"')), "does not look like $request"],
  [squid("UDP_MISS/000 5 ICP_QUERY http://a.example/ - HIER_NONE/- -"), "not in a known log format"],
  [
    '2027/01/02 10:00:00.351\tERROR\thttp.log.error\tdial\t{"request": {"uri": "/", "host": "a"}, "status": 502}',
    "not a request",
  ],
  [caddy("5 mins"), "not a duration"],
  [caddy("-5s"), "not a duration"],
])("%j is refused", (line, reason) => {
  expect(read({}, [line])).toMatchObject({ records: [], reasons: [expect.stringContaining(reason)] });
});

test.each([
  "a | 1798884000.000 1 192.0.2.7 TCP_MISS/200 999999 GET http://other.example/ - A/b c",
  "HIT|200|1798884000000|999999|1|192.0.2.7|-|https://other.example/|WA|A|r1|DE|",
  haproxy("0/0/0/1/2 200 999999"),
  haproxy("0/0/2 999999 -- 1 0/0"),
  s3("REST.GET.OBJECT a - 200 - 999999 - 1 - - - -"),
  s3("REST.GET.OBJECT a - 200 - 999999"),
])("a visitor cannot forge a line in X-Forwarded-For: %s", (forged) => {
  const { records } = read({}, [`${forged} - - [02/Jan/2027:10:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "-" 0.1`]);
  expect(records).toEqual([]);
});

test("a named format whose status is optional takes no other JSON for a request", () => {
  expect(read({ format: "google-cloud" }, [{ textPayload: "Started" }]).records).toEqual([]);
});

test("S3's lines that are no request of their own are dropped", () => {
  const lines = [
    'REST.COPY.OBJECT b "PUT /b HTTP/1.1" 200 - 234 9 7 6 "-" "A" -',
    "REST.COPY.OBJECT_GET a - 200 - - 9 - - - - -",
    "BATCH.DELETE.OBJECT a - 204 - - 9 - - - - -",
    'S3.EXPIRE.OBJECT a "-" - - - 9 - - "-" "-" -',
  ];
  expect(read({}, lines.map(s3))).toMatchObject({ records: [{ method: "PUT" }], dropped: 3, reasons: [] });
});

test("where Varnish is named, even a batch's only line gives its host", () => {
  const line = '192.0.2.7 - - [02/Jan/2027:10:00:00 +0000] "GET http://shop.example/a HTTP/1.1" 200 5 "-" "-"';
  expect(read({ format: "varnish" }, [line], { domain: "site.example" }).records).toMatchObject([
    { host: "shop.example", path: "/a" },
  ]);
});

test("Squid's results count under the usual words", () => {
  const results = [
    "tcp_ims_hit",
    "tcp_miss_aborted",
    "tcp_refresh_unmodified",
    "tcp_tunnel",
    "tcp_denied",
    "none_none",
  ];
  expect(results.map(cacheResult)).toEqual(["hit", "miss", "revalidated", "bypass", "dynamic", ""]);
});
