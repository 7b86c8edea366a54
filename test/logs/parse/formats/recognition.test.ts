// Lines that resemble a format without being in it give their own values, or are refused.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { fieldsOf, read, readOne, save } from "../read.ts";

const REQUEST = '[02/Jan/2027:10:00:00 +0000] "GET /a HTTP/1.1" 200 785 "-" "Demo/1.0"';
const LINE = `192.0.2.7 - - ${REQUEST}`;

const STARTS: [start: string, host: string | undefined, ip: string | undefined][] = [
  ["192.0.2.7 10.0.0.1 - -", undefined, "192.0.2.7"],
  ["192.0.2.7:51234 10.0.0.1 - -", undefined, "192.0.2.7"],
  ["2001:db8::7 fd00::1 - john doe", undefined, "2001:db8::7"],
  ["192.0.2.9, 198.51.100.9 10.0.0.1 - -", undefined, "198.51.100.9"],
  ["192.0.2.9,10.0.0.2 10.0.0.1 - -", undefined, "192.0.2.9"],
  ["unknown, 192.0.2.9 10.0.0.1 - -", undefined, "192.0.2.9"],
  ["192.168.1.5 10.0.0.1 - -", undefined, "192.168.1.5"],
  ["- 10.0.0.1 - -", undefined, "10.0.0.1"],
  ["10.0.0.1 192.0.2.7 - -", undefined, "192.0.2.7"],
  ["10.0.2.100 (192.0.2.7, 198.51.100.9) - -", undefined, "198.51.100.9"],
  ["10.0.2.101 (-) - -", undefined, "10.0.2.101"],
  ["10.0.2.101 (<script>) - -", undefined, "10.0.2.101"],
  ["192.0.2.7 (203.0.113.66) - -", undefined, "192.0.2.7"],
  ["2027-01-02T10:00:01.123456789Z 192.0.2.7 - -", undefined, "192.0.2.7"],
  ["2027-01-02T11:00:01+01:00 shop.example 192.0.2.7 - -", "shop.example", "192.0.2.7"],
  ["192.0.2.7 shop.example -", "shop.example", "192.0.2.7"],
  ["192.0.2.7 shop.example:8080 - -", "shop.example", "192.0.2.7"],
  ["shop.example 192.0.2.7 -", "shop.example", "192.0.2.7"],
  ["Shop.Example. ::1 - -", "shop.example", "::1"],
  ["shop.example - - -", "shop.example", undefined],
  ["shop.example crawler.example - -", "shop.example", "crawler.example"],
  ["localhost 127.0.0.1 - -", "localhost", "127.0.0.1"],
  ["_ 192.0.2.7 - -", undefined, "192.0.2.7"],
  ["127.0.1.1:80 192.0.2.7 - -", "127.0.1.1", "192.0.2.7"],
  ["[2001:db8::1]:443 192.0.2.7 - -", "[2001:db8::1]", "192.0.2.7"],
  ["crawler.example - john doe", undefined, "crawler.example"],
  ["::ffff:192.0.2.7 - 10.0.0.1", undefined, "192.0.2.7"],
  ["Jan  2 10:00:00 web1 nginx: shop.example unix: - -", "shop.example", "unix:"],
  ["2027-01-02T10:00:01Z shop.example 2001:db8:: - -", "shop.example", "2001:db8::"],
  ["unix: - -", undefined, "unix:"],
  ["9f86d081884c7d65 - -", undefined, "9f86d081884c7d65"],
];

const ENDS: [end: string, duration: number | undefined][] = [
  ["", undefined],
  [" 348 0.250 [shop-web-80] [] 10.0.0.6:8080 512 0.248 200 r1", 0.25],
  [" 348 12.000 [upstream-default-backend] [] - - - - r1 more", 12],
  [' 162 "shop@docker" "http://10.0.0.3:80" 60000ms', 60],
  [' 163 "api@internal" - 0ms', 0],
  [' 162 "a" "b" 250', undefined],
  [" 348 512", undefined],
  [' 40100 092 "www" "app" "web1" 1 0 1 248 250 ---- 1 1 0 0 0 0 0 "" ""', 0.25],
  [" TLSv1.3:X25519", undefined],
  [' "198.51.100.9" 0.250', undefined],
];

describe("text lines", () => {
  test.each(STARTS)("%s has the host %s and the client %s", (start, host, ip) => {
    expect(fieldsOf(readOne(`${start} ${REQUEST}`), "host", "ip", "path")).toEqual([host, ip, "/a"]);
  });

  test.each([
    "access.log:192.0.2.7 - -",
    "web-1|192.0.2.7 - -",
    "17:192.0.2.7 - -",
    "[web-1] 192.0.2.7 - -",
    "web-1 nginx: 192.0.2.7 - -",
    "nginx: 192.0.2.7 - -",
    "INFO 192.0.2.7 - -",
    "https 192.0.2.7 - -",
    "443 192.0.2.7 - -",
    "10:00:00 192.0.2.7 - -",
    "2027-01-02 192.0.2.7 - -",
    "1798884000.123 192.0.2.7 - -",
    "0123456789abcdef0123456789abcdef 192.0.2.7 - -",
    "2027-01-02T10:00:00.123456789Z stdout P 192.0.2.7 - -",
    "Jan  2 10:00:00 web1 nginx: message repeated 2 times: [ 192.0.2.7 - -",
    "shop.example 443 - -",
    "shop.example:443 - -",
    "shop.example - 192.0.2.7 - -",
    "shop.example - 192.0.2.7",
    '"192.0.2.7" 10.0.0.1 - -',
  ])("%s is refused", (start) => {
    const line = `${start} ${REQUEST}`;
    expect(read({}, [line])).toMatchObject({ records: [], unread: { lines: [1] } });
    for (const good of [LINE, `shop.example ${LINE}`]) expect(read({}, [good, line, good]).unread.lines).toEqual([2]);
  });

  test.each(ENDS)("the end %j has the duration %s", (end, duration) => {
    for (const rules of [{}, { trustedProxies: ["private"] }])
      expect(fieldsOf(readOne(LINE + end, { rules }), "duration", "userAgent")).toEqual([duration, "Demo/1.0"]);
  });

  test("a line gives the same record whichever lines come before it", () => {
    const lines = [...STARTS.map(([start]) => `${start} ${REQUEST}`), ...ENDS.map(([end]) => LINE + end)];
    const alone = new Map(lines.map((line) => [line, readOne(line)]));
    fc.assert(
      fc.property(fc.array(fc.constantFrom(...lines), { minLength: 50 }), (mixed) => {
        expect(read({}, mixed).records).toEqual(mixed.map((line) => alone.get(line)));
      }),
      { seed: 1 },
    );
  });

  test("an address is a host where the format is named", () => {
    const record = readOne(`203.0.113.5 ${LINE}`, { format: "vhost-combined" });
    expect(fieldsOf(record, "host", "ip")).toEqual(["203.0.113.5", "192.0.2.7"]);
  });

  test("trusted proxies are passed over in a forwarded list", () => {
    const rules = { trustedProxies: ["198.51.100.0/24"] };
    expect(readOne(`192.0.2.9, 198.51.100.9 10.0.0.1 - - ${REQUEST}`, { rules }).ip).toBe("192.0.2.9");
  });

  test("one quoted value alone is not taken for the referer", () => {
    expect(fieldsOf(readOne(LINE.replace('"-" ', "")), "referer", "status")).toEqual([undefined, 200]);
  });

  test("a time before a JSON line is its time if it has none", () => {
    expect(readOne('2027-01-02T10:00:00.5Z {"status":200}')).toEqual({ status: 200, time: "2027-01-02T10:00:00.500Z" });
  });

  test("a decoded path cannot pass its words off as the values behind it", () => {
    const record = readOne("/a 500 9 200 785", { logFormat: "$uri $status $body_bytes_sent" });
    expect(record).toEqual({ path: "/a 500 9", status: 200, bytes: 785 });
  });
});

describe("a refusal says where the line stops fitting", () => {
  const HAPROXY =
    '192.0.2.7:1 [02/Jan/2027:10:00:00.092] www app/web1 1/0/0/40/45 200 268 - - ---- 1/1/1/1/0 0/0 "GET / HTTP/1.1"';

  test.each([
    [LINE.replace(/[[\]]/g, ""), "combined, but at column 13, $remote_user is not followed by ` [`"],
    [
      `web-é | ${LINE.replace("] ", "] shop.example ")}`,
      'combined, but at column 24, $time_local is not followed by `] "`',
    ],
    [HAPROXY.replace(/\d+\/\d.*0\/0/, "45 200"), "haproxy, but at column"],
    [HAPROXY.slice(0, 80), "haproxy, but at column 73"],
    ['[2027-01-02T10:00:00.160Z] "GET / HTTP/2" 200 - 0 975 250 "curl/8"', "envoy, but at column 59"],
    [
      "2027-01-02T10:00:00.1Z lb 192.0.2.7:1 10.0.0.6:80 0.1 0.1 0.1 200 200 30 50 GET / HTTP/1.1",
      "elb, but at column 76",
    ],
    ["HIT|200|1798884000000|5|390|192.0.2.7|-|https://a.example/a|b|WA|curl|0123|DE", "bunny, but at column 71"],
  ])("%s", (line, where) => {
    for (const given of [line, { log: line }])
      expect(read({}, [given]).reasons).toEqual([expect.stringContaining(`The nearest is ${where}`)]);
  });

  test.each([
    "Access log",
    '2027/01/02 10:00:00 [error] 12#12: *1 open() "/srv/a" failed (2: No such file or directory), client: 192.0.2.7, server: a',
    "Jan  2 10:00:00 web1 systemd[1]: Started nginx.service - A high performance web server.",
  ])("and names no format for %s", (line) => {
    expect(read({}, [line]).reasons).toEqual([expect.stringMatching(/^not in a known log format: /)]);
  });

  test("in the format that was named, and quotes nothing of the line", () => {
    expect(read({ format: "haproxy" }, [LINE.replace("- -", "secret")]).reasons).toEqual([
      "not in the format haproxy: at column 10, ` [` should come before $time",
    ]);
  });
});

describe("names with several meanings", () => {
  test.each([
    ["the product's own", { duration: 2, userAgent: "a", timestamp: 1798884000 }, 2],
    ["nginx's", { duration: 2, remote_addr: "192.0.2.7", request_length: 90 }, 2],
    ["Envoy's", { duration: 33, response_flags: "-", method: "GET" }, undefined],
    ["Rails'", { duration: 58.33, controller: "CartsController", path: "/a" }, undefined],
    ["a Go logger's", { duration: 250_000_000, level: "info", remote_addr: "192.0.2.7" }, undefined],
    ["nginx's for Logstash", { responsetime: 0.25, upstreamtime: "0.248" }, 0.25],
    ["a Node logger's", { responseTime: 250, clientIp: "192.0.2.7", url: "/a" }, undefined],
  ])("%s duration", (_, members, duration) => {
    expect(fieldsOf(readOne({ status: 200, ...members }), "status", "duration")).toEqual([200, duration]);
  });

  test("a named format's duration is in its own unit, whatever is beside it", () => {
    expect(readOne({ status: 200, duration: 2, level: "info" }, { format: "json" }).duration).toBe(2);
  });

  test("`host` is the client only in the lines of an Apache parser", () => {
    const lines = [
      { status: 200, host: "10.0.0.5", size: 5, agent: "a" },
      { status: 200, host: "192.0.2.7", size: 5, protocol: "HTTP/1.1" },
      { status: 200, host: "10.0.0.5", client: "192.0.2.7", domain: "shop.example" },
      { status: 200, host: "web-1", http_host: "shop.example", remote_addr: "192.0.2.7" },
    ];
    expect(read({}, lines).records.map((record) => fieldsOf(record, "host", "ip"))).toEqual([
      [undefined, undefined],
      [undefined, "192.0.2.7"],
      ["shop.example", "192.0.2.7"],
      ["shop.example", "192.0.2.7"],
    ]);
  });

  test("a `time` that is a duration is no moment of 1970", () => {
    expect(readOne({ status: 200, time: 33, timestamp: "2027-01-02T10:00:00Z" }).time).toBe("2027-01-02T10:00:00.000Z");
  });

  test.each([
    ["c-ip", "0.250", 0.25],
    ["c-ip", "250", undefined],
    ["s-port", "250", 0.25],
  ])("W3C's time-taken beside %s: %s is %s", (name, taken, duration) => {
    const [record] = read({}, [`#Fields: ${name} sc-status time-taken`, `- 200 ${taken}`]).records;
    expect(record).toEqual({ status: 200, duration });
  });
});

test("a Worker's subrequests are dropped, unless the source keeps them", () => {
  const marks = [
    ["WorkerSubrequest", false, true],
    ["ClientRequestSource", "eyeball", "edgeWorkerFetch"],
    ["ParentRayID", "00", "8f2c0a1b2c3d4e5f"],
  ] as const;
  const lines = marks.flatMap(([name, visitor, worker]) => [
    { EdgeResponseStatus: 200, [name]: visitor },
    { EdgeResponseStatus: 500, [name]: worker },
  ]);
  expect(read({}, lines)).toMatchObject({ dropped: 3, records: Array(3).fill({ status: 200 }) });
  expect(read({ fields: { subrequest: [] } }, lines).records).toHaveLength(6);
});

describe("filters", () => {
  test("see the request's domain", () => {
    const { records } = read({ rules: { keep: { host: "*.example" } } }, [LINE], { domain: "shop.example" });
    expect(records).toMatchObject([{ host: "shop.example" }]);
  });

  test("know a cache result by its usual word", () => {
    const lines = ["HIT-CLUSTER", "MISS-CLUSTER"].map((cache) => ({ status: 200, cache }));
    expect(read({ rules: { drop: { cache: "hit" } } }, lines).records).toMatchObject([{ cache: "miss-cluster" }]);
  });

  test.each([
    [{ ip: "10.0.0.0/8" }, "cidr"],
    [{ ip: { not: "2001:DB8:0::1" } }, "2001:db8::1"],
    [{ ip: "10.0.0" }, "one address"],
    [{ host: "https://shop.example" }, "without scheme"],
    [{ host: "shop.example:443" }, "without scheme or port"],
    [{ path: "healthz" }, "begin with /"],
    [{ path: "^/api/.*" }, "no regular expression"],
    [{ path: { prefix: "/search?q=" } }, "queries are cut"],
    [{ path: { cidr: "10.0.0.0/8" } }, "no address"],
    [{ method: "GET,HEAD" }, "a list"],
    [{ contentType: "text/html; charset=utf-8" }, "semicolon"],
    [{ referer: "" }, "exists"],
    [{ status: 4040 }, "such as 404"],
    [{ status: { lt: 200, gte: 400 } }, "two conditions"],
  ])("%j could match nothing, and is refused", (drop, advice) => {
    expect(() => save({ rules: { drop } })).toThrow(advice);
  });
});
