import { createCipheriv, createHash } from "node:crypto";
import fc from "fast-check";
import ipaddr from "ipaddr.js";
import { describe, expect, test } from "vitest";
import { recordMatcher } from "../../../../src/logs/parse/rules/conditions.ts";
import { redactParserSettings } from "../../../../src/logs/parse/validation.ts";
import { Networks, readAddress } from "../../../../src/logs/parse/values/addresses.ts";
import { apply, read, save } from "../read.ts";

const SEEDED = { seed: 6, numRuns: 300 };
const KEY = "a key for these tests";
const joinedFrom = (pieces, maxLength = 8) =>
  fc.array(fc.constantFrom(...pieces), { maxLength }).map((parts) => parts.join(""));
const each = (rules, field, values) =>
  apply(
    rules,
    values.map((value) => ({ [field]: value })),
  ).map((record) => record[field]);

describe("paths", () => {
  test("become the first pattern that they match, and only the others lose their IDs", () => {
    const paths = [
      "/image/:id/*",
      "/u/me",
      "/u/:name",
      "/u/:name/:id.json",
      { match: "*.css", as: "styles" },
      "/v*/x:do",
    ];
    const cases = {
      "/image/7/a/b.css?w=1": "/image/:id/*",
      "/image/7/": "/image/:id/*",
      "/image/7": "/image/:id",
      "/image//a": "/image//a",
      "/u/me": "/u/me",
      "/u/é": "/u/:name",
      "/u/a/b.json": "/u/:name/:id.json",
      "/u/a/b.xml": "/u/a/b.xml",
      "/a/b.css": "styles",
      "/v2/x:do": "/v*/x:do",
      "/v2/x:undo": "/v2/x:undo",
    };
    expect(each({ paths, groupIds: true }, "path", Object.keys(cases))).toEqual(Object.values(cases));
  });

  test("match as the same regular expression does", () => {
    const segment = fc.constantFrom("a", "ab", "", ":x", ":x.b", "*", "a*", "*b", "a*a");
    const pattern = fc.array(segment, { minLength: 1, maxLength: 4 }).map((segments) => `/${segments.join("/")}`);
    const paths = fc.array(
      joinedFrom(["a", "b", "/", "/", ".b"]).map((path) => `/${path}`),
      { minLength: 30, maxLength: 30 },
    );
    fc.assert(
      fc.property(pattern, paths, (match, given) => {
        const source = match
          .replaceAll(".", "\\.")
          .replace(/\*(?=[^/]*$)|\*|:x/g, (mark, at, all) =>
            mark === ":x" ? "[^/]+" : all.includes("/", at) ? "[^/]*" : ".*",
          );
        const expected = given.map((path) => (new RegExp(`^${source}$`).test(path) ? "hit" : path));
        expect(each({ paths: [{ match, as: "hit" }] }, "path", given)).toEqual(expected);
      }),
      SEEDED,
    );
  });

  test("groupIds takes numbers, UUIDs and hashes, and leaves words and versions", () => {
    const grouped = {
      "/u/12/p/3/": "/u/:id/p/:id/",
      "/i/42.jpg": "/i/:id.jpg",
      "/o/123E4567-e89b-12d3-a456-426614174000/x": "/o/:id/x",
      "/o/abcdefab-e89b-12d3-a456-426614174000.png": "/o/:id.png",
      "/app.3f2a9c1b.js": "/app.:id.js",
      "/app-31229410.js": "/app-:id.js",
      [`/b/${"d4".repeat(32)}`]: "/b/:id",
    };
    const left = [
      "/",
      "/v1/2fa",
      "/lib/1.2.3/utf-8",
      "/deadbeef/facade",
      "/x86_64",
      "/%E4%B8%AD12345678",
      "/é12345678",
    ];
    expect(each({ groupIds: true }, "path", [...Object.keys(grouped), ...left])).toEqual([
      ...Object.values(grouped),
      ...left,
    ]);
    expect(each({ groupIds: true }, "path", ["/1".repeat(5000)])).toEqual(["/:id".repeat(2048)]);
  });
});

describe("filters", () => {
  test("see the real client, the logged path and dimensions, and drop wins over keep", () => {
    const rules = {
      trustedProxies: ["10.0.0.1"],
      dimensions: { tier: "tier" },
      groupIds: true,
      addresses: "truncate",
      keep: { status: "2*" },
      drop: [{ ip: "192.0.2.9" }, { path: "/u/1" }, { "extra.tier": "test" }, { requestId: "r" }],
    };
    const line = {
      status: 200,
      remote_addr: "10.0.0.1",
      http_x_forwarded_for: "192.0.2.8",
      request_uri: "/u/2",
      tier: "paid",
      request_id: "q",
    };
    const lines = [
      { status: 500 },
      { http_x_forwarded_for: "192.0.2.9" },
      { request_uri: "/u/1" },
      {},
      { tier: "test" },
      { request_id: "r" },
    ].map((change) => ({ ...line, ...change }));
    const { records, dropped, batch } = read({ rules }, lines, { withRequestIds: false });
    expect(records).toEqual([{ status: 200, ip: "192.0.2.0", path: "/u/:id", extra: { tier: "paid" } }]);
    expect([dropped, batch.lines[0]]).toEqual([5, 4]);
    expect([...batch.text.keys()]).not.toContain("forwardedFor");
  });

  test("and path patterns with many wildcards finish on the longest values", () => {
    const paths = ["a".repeat(8000), "/a".repeat(4000)].map((path) => `/${path}`);
    const rules = { drop: { path: `${"*a".repeat(100)}*b*` }, paths: [`${"/*".repeat(100)}b`] };
    expect(each(rules, "path", [...paths, `${paths[0]}b`])).toEqual(paths);
  });

  test("agree with the same conditions on whole records", () => {
    const some = (...values) => fc.constantFrom(...values);
    const record = fc.record(
      {
        status: some(0, 200, 404),
        path: some("/a", "/é/b", "/ab"),
        ip: some("10.1.2.3", "192.0.2.1", "2001:db8::1", "a.example"),
        bytes: some(0, 900),
        asn: some(7, 13335),
        time: some(1798884000, 1698884000),
      },
      { requiredKeys: ["status"] },
    );
    const tests = {
      status: some(404, "2*", { lt: 300 }),
      path: some("/a*", "/é/*", "*b", ["/a", "*é*b"], "*", "*a/*", { not: "/a" }, { exists: false }),
      ip: some({ cidr: "10.0.0.0/8" }, { cidr: ["::/0"] }, { cidr: "0.0.0.0/0", not: "10.*" }),
      bytes: some({ gt: 0 }, 0),
      asn: some(7, { gte: 100 }),
      time: some("2027-*"),
      country: some({ exists: false }, "de"),
    };
    const filter = fc.array(
      fc
        .subarray(Object.keys(tests), { minLength: 1, maxLength: 2 })
        .chain((fields) => fc.record(Object.fromEntries(fields.map((field) => [field, tests[field]])))),
      { minLength: 1, maxLength: 3 },
    );
    fc.assert(
      fc.property(fc.array(record), filter, filter, (records, keep, drop) => {
        const expected = apply({}, records).filter((one) => recordMatcher(keep)(one) && !recordMatcher(drop)(one));
        expect(apply({ keep, drop }, records)).toEqual(expected);
      }),
      SEEDED,
    );
  });
});

describe("picked values", () => {
  const deviceId = [{ query: "d" }, { cookie: "dev" }, "x_device"];
  test.each([
    [{ request_uri: "/?id=0&dd=1&d=a%20b+c&d=2", http_cookie: "dev=no" }, "a b c"],
    [{ request_uri: "/?a=1#&d=2", http_cookie: 'xdev=0; dev="a+b%2F"; z=1' }, "a+b/"],
    [{ request_uri: "/?d=&d", http_cookie: "a=1;%20dev=c" }, "c"],
    [{ request_uri: "/", args: "d=%FF" }, "\ufffd"],
    [{ arg_d: "a%20b", request_uri: "/?d=other" }, "a b"],
    [{ cookie_dev: "a%20b", x_device: "no" }, "a b"],
    [{ request_uri: "/d=1", x_device: "f" }, "f"],
    [{ request_uri: "/" }, undefined],
  ])("the device ID of %j", (line, expected) => {
    const { records, batch } = read({ format: "nginx", rules: { deviceId } }, [{ status: 200, ...line }]);
    expect(records[0].deviceId).toBe(expected);
    expect([...batch.text.keys()].filter((field) => field !== "path")).toEqual(["deviceId"]);
  });

  test("a query's value is the one that URLSearchParams finds", () => {
    const queries = fc.array(joinedFrom(["d=", "d=", "&", "a", "=", "+", "%41", "%", "%C3%A9", ";"]));
    fc.assert(
      fc.property(queries, (given) => {
        const found = apply(
          { deviceId: { query: "d" } },
          given.map((query) => ({ path: `/?${query}` })),
        );
        expect(found.map((record) => record.deviceId ?? "")).toEqual(
          given.map((query) => new URLSearchParams(query).get("d") ?? ""),
        );
      }),
      SEEDED,
    );
  });

  test("dimensions come from the line, or from the record as the rules leave it", () => {
    const dimensions = {
      colo: { field: "EdgeColoCode" },
      arm: { cookie: "ab" },
      ad: { query: "utm" },
      code: "status",
      net: "ip",
      page: "path",
      none: "absent",
    };
    const line = {
      EdgeResponseStatus: 200,
      EdgeColoCode: "ARN",
      Cookies: { ab: "b" },
      ClientIP: "192.0.2.7",
      ClientRequestURI: "/p/1?utm=x",
    };
    const { records, format } = read({ rules: { dimensions, addresses: "truncate", groupIds: true } }, [line]);
    expect(records[0].extra).toEqual({ colo: "ARN", arm: "b", ad: "x", code: "200", net: "192.0.2.0", page: "/p/:id" });
    expect(format).toBe("logpush");
  });
});

describe("addresses", () => {
  test.each([
    ["10.0.0.1", "203.0.113.66, 192.0.2.1, 172.16.0.9", "192.0.2.1"],
    ["192.0.2.9", "203.0.113.66", "192.0.2.9"],
    ["::ffff:10.0.0.1", "10.0.0.3,10.0.0.2", "10.0.0.3"],
    ["10.0.0.1", "192.0.2.1, unknown, 10.0.0.2", "10.0.0.2"],
    ["10.0.0.1", "-", "10.0.0.1"],
    ["10.0.0.1", "192.0.2.1:4711,+10.0.0.2", "192.0.2.1"],
    ["2001:db8:f::1", "[2001:DB8:0:0::7]:443", "2001:db8::7"],
    ["10.0.0.1", `${"6.6.6.6,".repeat(1100)}192.0.2.1`, "10.0.0.1"],
  ])("from %s, forwarded for %.50s", (peer, header, expected) => {
    const line = `${peer} - - [02/Jan/2027:10:00:00 +0000] "GET / HTTP/1.1" 200 1 "-" "-" "${header}"`;
    const { records, format } = read({ rules: { trustedProxies: ["private", "2001:db8:f::/48"] } }, [line]);
    expect([records[0].ip, format]).toEqual([expected, "combined"]);
  });

  test("are read, matched and truncated as ipaddr.js does it", () => {
    const sparse = fc
      .array(fc.constantFrom(0, 0, 1, 0xdb8, 0xffff), { minLength: 8, maxLength: 8 })
      .map((parts) => new ipaddr.IPv6(parts).toString());
    fc.assert(
      fc.property(fc.oneof(fc.ipV4(), fc.ipV6(), sparse), fc.nat(128), fc.nat(127), (written, length, flipped) => {
        fc.pre(!/^::\d+\./.test(written));
        const address = ipaddr.process(written);
        const bytes = address.toByteArray();
        const bits = 8 * bytes.length;
        const near = ipaddr.fromByteArray(
          bytes.map((byte, index) => (index === (flipped % bits) >> 3 ? byte ^ (128 >> (flipped % 8)) : byte)),
        );
        fc.pre(ipaddr.process(`${near}`).kind() === near.kind());
        const networks = new Networks([`${near}/${length % (bits + 1)}`]);
        expect(networks.hasWritten(Buffer.from(written), 0, written.length)).toBe(
          address.match(near, length % (bits + 1)),
        );
        const truncated = ipaddr.fromByteArray(bytes.map((byte, index) => (index < (bits === 32 ? 3 : 6) ? byte : 0)));
        expect(each({ addresses: "truncate" }, "ip", [written])).toEqual([truncated.toString()]);
      }),
      SEEDED,
    );
  });

  test.each([
    "",
    "1.2.3",
    "1.2.3.4.5",
    "1.2.3.256",
    "1.2.3.4444",
    ":1",
    "1:",
    ":::",
    "1::2::3",
    "12345::",
    "1:2:3:4:5:6:7",
    "1:2:3:4:5:6:7:8:9",
    "::g",
  ])("%j is not one", (text) => {
    expect(readAddress(Buffer.from(text), 0, text.length, new Int32Array(4))).toBe(false);
  });

  test("hashes are the documented ones, and nothing of an address is left", () => {
    const cipher = createCipheriv("aes-256-ecb", createHash("sha256").update(KEY).digest(), null);
    const hash = cipher.update(Buffer.from("00000000000000000000ffffc0000207", "hex")).toString("hex", 0, 8);
    const lines = [
      ...["192.0.2.7", "::ffff:192.0.2.7", "192.0.2.8", "pc7.example"].map((ip) => ({ status: 200, ip })),
      { status: "192.0.2.7" },
    ];
    const { records, batch, reasons } = read({ rules: { addresses: "hash", hashKey: KEY } }, lines);
    expect(records.map(({ ip }) => ip)).toEqual([hash, hash, expect.not.stringMatching(hash), undefined]);
    expect(Buffer.from(batch.column("ip").values.bytes).toString()).not.toMatch(/192\.|pc7/);
    expect(reasons).toEqual(["status is not an HTTP status"]);
  });

  test("a key is made once, kept through edits and never shown", () => {
    const first = save({ rules: { addresses: "hash" } });
    const { hashKey } = first.rules;
    expect(save({ rules: { addresses: "hash" } }).rules.hashKey).not.toBe(hashKey);
    expect(JSON.stringify(redactParserSettings(first))).not.toContain(hashKey);
    expect(save(redactParserSettings(first), first)).toEqual(first);
    expect(save({ rules: { addresses: "hash" } }, save({}, first))).toEqual(first);
    expect(save(redactParserSettings(first)).rules.hashKey).toHaveLength(43);
    expect(save({ rules: { hashKey: KEY } }, first).rules.hashKey).toBe(KEY);
  });
});

describe("a sample rate", () => {
  const weigh = (sampleRate, lines) => {
    const { batch } = read({ rules: { sampleRate } }, lines);
    return batch.weights && [...batch.weights.subarray(0, batch.rows)];
  };
  const lines = Array.from({ length: 900 }, (_, index) => ({ status: 200, time: 1798884000 + index }));
  const sum = (values) => values.reduce((total, value) => total + value);

  test.each([
    [0.1, 9000],
    [0.3, 3000],
    [0.9, 1000],
    [0.00001, 90_000_000],
  ])("of %d gives whole weights that add up", (rate, total) => {
    const weights = weigh(rate, lines);
    expect(sum(weights)).toBe(total);
    expect(weights.every((weight) => Number.isInteger(weight) && Math.abs(weight - 1 / rate) < 1)).toBe(true);
    expect(weigh(rate, lines)).toEqual(weights);
  });

  test("is not rounded the same way in every small batch, and 1 is no sample", () => {
    expect(Math.abs(sum(lines.flatMap((line) => weigh(0.3, [line]))) - 3000)).toBeLessThan(50);
    expect(weigh(1, lines)).toBeUndefined();
  });
});

test.each([
  [[], "give an object with some of"],
  [{ path: [] }, '"path"'],
  [{ paths: ["image/:id"] }, "begin it with /"],
  [{ paths: ["/a/(x+)+$"] }, "not a regular expression"],
  [{ paths: ["/a/{id}"] }, "write :name"],
  [{ paths: ["/a?b=*"] }, "without their query"],
  [{ paths: [{ match: "/a/**", as: "a" }] }, "one :name or *"],
  [{ drop: { agent: "x" } }, "no such field"],
  [{ drop: {} }, "at least one field"],
  [{ drop: { "extra.a": "x" } }, "rules.dimensions lacks"],
  [{ dimensions: { a: "method" }, keep: { "extra.a": "GET" } }, "test method itself"],
  [{ dimensions: { host: "a" } }, "built-in dimension"],
  [{ dimensions: { Error_Path: "a" } }, "built-in dimension"],
  [{ dimensions: { "a b": "a" } }, "name it with a letter"],
  [{ dimensions: Object.fromEntries([..."abcdefghi"].map((name) => [name, name])) }, "at most 8"],
  [{ dimensions: { a: "request.headers.Authorization" } }, "credentials"],
  [{ dimensions: { a: "http_cookie" } }, "credentials"],
  [{ dimensions: { a: "ClientRequestURI" } }, "may hold a query"],
  [{ addresses: "hash", deviceId: "remote_addr" }, "addresses hides"],
  [{ deviceId: { query: "d=" } }, "name alone"],
  [{ deviceId: { header: "d" } }, '{"field": name}'],
  [{ trustedProxies: ["10.0.0.0/33"] }, "10.0.0.0/8"],
  [{ addresses: "hash", hashKey: "short" }, "at least 16"],
  [{ sampleRate: 10 }, "0.1 for one in ten"],
  [{ sampleRate: 0 }, "0.1 for one in ten"],
])("the rules %j are refused", (rules, cause) => {
  expect(() => save({ rules })).toThrow(cause);
});

test.each([
  ["10.0.0.0/8", "10.1.2.3", true],
  ["2001:DB8::/32", "2001:db8::7", true],
  ["::/0", "10.1.2.3", false],
  ["10.0.0.0/8", "167772161", false],
])("a rule and a sink's filter agree on whether %s holds %s", (cidr, ip, holds) => {
  expect(apply({ keep: { ip: { cidr } } }, [{ ip }])).toHaveLength(Number(holds));
  expect(recordMatcher([{ ip: { cidr } }])({ status: 200, ip })).toBe(holds);
});

test.each(["10/8", "192.168/16"])("the network %s is refused, since its short address could be misread", (cidr) => {
  expect(() => apply({ drop: { ip: { cidr } } }, [])).toThrow("use a network such as 10.0.0.0/8");
});
