import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { read, save } from "../read.ts";

const only = (settings, line) => {
  const { records, reasons } = read(settings, [line]);
  expect(reasons).toEqual([]);
  return records[0];
};

const LINE =
  '192.0.2.7 - ann lee [02/Jan/2027:11:00:00 +0100] "GET /a?k=1 HTTP/1.1" 404 12 "https://r.example/?q" "Demo/1 (x; y)"';
const RECORD = {
  time: "2027-01-02T10:00:00.000Z",
  ip: "192.0.2.7",
  method: "GET",
  path: "/a",
  status: 404,
  bytes: 12,
  referer: "https://r.example/",
  userAgent: "Demo/1 (x; y)",
};

const HEAD = '$remote_addr - $remote_user [$time_local] "$request" ';
const TAIL = '$status $body_bytes_sent "$http_referer" "$http_user_agent"';
const APACHE = '%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i"';
const escaped = (text) => text.replaceAll('"', '\\"');

test.each([
  HEAD + TAIL,
  `'${HEAD}${TAIL}'`,
  `"${escaped(HEAD + TAIL)}";`,
  escaped(HEAD + TAIL),
  `'${HEAD}' '${TAIL}'`,
  `"${escaped(HEAD)}"\n  "${escaped(TAIL)}"`,
  `main '${HEAD}${TAIL}';`,
  `escape=json '${HEAD}${TAIL}'`,
  `\ufeff  log_format  main  '${HEAD}'\r\n\t\t'${TAIL}';\r\n`,
  `# it's ours\nlog_format "main" escape=default # 100%s\n '${HEAD}' # first\n '${TAIL}' ; # done`,
  `log_format main '${HEAD}' \\\n '${TAIL}'`,
  (HEAD + TAIL).replace(/\$(\w+)/g, (_, name) => `\${${name.toUpperCase()}}`),
  APACHE,
  escaped(APACHE),
  `"${escaped(APACHE)}"`,
  `"${escaped(APACHE)}" combined`,
  `'${APACHE}'`,
  `# ours\r\n  logformat "${escaped(APACHE).replace("%>s", "\\\r\n%>s")}" combined\r\n`,
  `CustomLog "logs/access log" "${escaped(APACHE)}" env=!quiet`,
  '%a %l %u %t "%m %U%q %H" %s %B "%!200,304{referer}i" "%{user-agent}i"\\n',
])("combined, written as %j", (logFormat) => {
  expect(only({ logFormat }, LINE)).toEqual(RECORD);
});

describe("where a value ends", () => {
  test.each([
    ['"$request" "$status"', '"GET /a HTTP/2.0" "200"', { method: "GET", path: "/a" }],
    ["$status\\t$http_user_agent\\t$uri", "200\tA b\t/a b", { userAgent: "A b", path: "/a b" }],
    ["$status $http_user_agent", "200 A (b, c) d \r", { userAgent: "A (b, c) d" }],
    [
      "$http_user_agent $status [$time_local] $upstream_response_time",
      "A (b, c) d 200 [02/Jan/2027:10:00:00 +0000] 1.0, 2.0",
      { userAgent: "A (b, c) d", time: RECORD.time, upstreamDuration: 3 },
    ],
    ["ua=$http_user_agent st=$status rt=$request_time", "ua=A b st=200 rt=0.250", { userAgent: "A b", duration: 0.25 }],
    ["$upstream_response_time $status", "0.250, 0.125 : 0.500 200", { upstreamDuration: 0.875 }],
    [
      "$upstream_response_time,$http_user_agent,$status",
      "0.5, 0.25,A (b, c),200",
      { upstreamDuration: 0.75, userAgent: "A (b, c)" },
    ],
    [
      "$time_local $request $status",
      "02/Jan/2027:10:00:00 +0000 GET /a HTTP/1.1 200",
      { time: RECORD.time, method: "GET", path: "/a" },
    ],
    ["$time_iso8601:$status", "2027-01-02T11:00:00+01:00:200", { time: RECORD.time }],
    ["$remote_addr:$remote_port $status", "2001:db8::1:443 200", { ip: "2001:db8::1" }],
    ["$scheme://$host$request_uri $status", "https://A.example/a/b?c 200", { host: "a.example", path: "/a/b" }],
    [
      "$host$request_uri $status $http_referer",
      "a.example 200 https://r.example/",
      { host: "a.example", referer: "https://r.example/" },
    ],
    ["$uri$is_args$args $pid$pipe $status", "/a?b=1 77p 200", { path: "/a" }],
    ["$uri │ $http_user_agent │ $status", "/é— │ A b │ 200", { path: "/é—", userAgent: "A b" }],
    ["$status|$upstream_cache_status|$uri", "200||/a", { path: "/a" }],
    ["'$status \"$uri\"'", '200 "/\\x22\\xC3\\xA9"', { path: '/"é' }],
    ["escape=json '$status \"$uri\" $host'", '200 "/\\" \\u00e9" a', { path: '/" é', host: "a" }],
    ["escape=none '\"$uri\" $status'", '"/a\\n\\" 200', { path: "/a\\n\\" }],
    ["$http_x_forwarded_for $status", "192.0.2.1, 10.0.0.1 200", { ip: "192.0.2.1" }],
    [
      "%v:%p %<s %>s %T %D %I %O 5%%",
      "a.example:443 302 200 1 1500000 7 9 5%",
      { host: "a.example", duration: 1.5, requestBytes: 7, bytes: 9 },
    ],
    [
      "%>s %{ms}T %{UNIQUE_ID}e %{Content-Type}o",
      "200 25 Zx text/html; charset=utf-8",
      { duration: 0.025, requestId: "Zx", contentType: "text/html" },
    ],
    [
      "[%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t] %>s",
      "[02/Jan/2027 11:00:00.250 +0100] 200",
      { time: "2027-01-02T10:00:00.250Z" },
    ],
    ["%{%Y-%m-%d}t\\t%{%T}t\\t%>s", "2027-01-02\t10:00:00\t200", { time: RECORD.time }],
    ["%{end:usec}t %>s", "1798884000000000 200", { time: RECORD.time }],
  ])("%s", (logFormat, line, expected) => {
    expect(only({ logFormat }, line)).toEqual({ status: 200, ...expected });
  });

  test("a line that a shipper wrapped is read, and one in another format is refused", () => {
    const { records, reasons } = read({ logFormat: "$status|$uri" }, [{ message: "200|/a" }, LINE]);
    expect(records).toEqual([{ status: 200, path: "/a" }]);
    expect(reasons).toEqual(["not in the format custom"]);
  });
});

describe("a format that writes JSON", () => {
  const logFormat = `log_format j escape=json '{ "t": "$msec", "code":$status, '
    '"req": {"url":"$scheme://$host$request_uri", "who":"$remote_addr:$remote_port"}, "path": "$request_filename",'
    '"tenant":"$http_x_tenant", "v": 2 }';`;
  const line = {
    added: 1,
    req: { who: "192.0.2.1:80", url: "https://a.example/a?k" },
    code: 201,
    t: "1798884000.000",
    path: "/srv/a",
    tenant: "x",
  };

  test("is read by key, in any order, and a key's name means nothing", () => {
    const rules = { dimensions: { byVariable: "$http_x_tenant", byKey: "tenant", shipper: "added" } };
    const expected = {
      time: RECORD.time,
      status: 201,
      host: "a.example",
      path: "/a",
      ip: "192.0.2.1",
      extra: { byVariable: "x", byKey: "x", shipper: "1" },
    };
    expect(only({ logFormat, rules }, line)).toEqual(expected);
    expect(only({ logFormat, rules }, { log: JSON.stringify(line) })).toEqual(expected);
  });

  test("from Apache", () => {
    const format = `LogFormat "${escaped('{ "at":"%t", "s":"%>s", "us":%D, "to":"%U%q" }')}" json`;
    const record = only({ logFormat: format }, { at: "[02/Jan/2027:10:00:00 +0000]", s: "200", us: 500, to: "/a?b" });
    expect(record).toEqual({ time: RECORD.time, status: 200, duration: 0.0005, path: "/a" });
  });
});

describe("fields", () => {
  test("map any JSON", () => {
    const fields = {
      time: "@t",
      status: "$.res.code",
      host: "req.url",
      path: "req.url",
      method: { from: "line", as: "requestLine" },
      duration: { from: "took_ms", as: "milliseconds" },
      ip: ["peer.v6", "peer.v4"],
      bytes: [],
    };
    const line = {
      "@t": 1798884000,
      res: { code: "503" },
      req: { url: "https://A.example:8443/a?k" },
      line: "PUT /a HTTP/1.1",
      took_ms: 12.5,
      "peer.v4": "192.0.2.1",
      bytes: "many",
      country: "de",
      ts: 1,
      size: 2,
      logger: "app",
    };
    expect(only({ fields }, line)).toEqual({
      time: RECORD.time,
      status: 503,
      host: "a.example",
      path: "/a",
      method: "PUT",
      duration: 0.0125,
      ip: "192.0.2.1",
      country: "DE",
    });
    expect(read({ fields }, [{ status: 200 }]).reasons).toEqual([expect.stringContaining("it has no res.code")]);
  });

  test("change one field of a format that is recognised, or of a logFormat", () => {
    const logpush = {
      EdgeResponseStatus: 200,
      ClientIP: "10.0.0.1",
      RequestHeaders: { "true-client-ip": "192.0.2.1" },
    };
    expect(only({ fields: { ip: "RequestHeaders.True-Client-IP" } }, logpush)).toEqual({
      status: 200,
      ip: "192.0.2.1",
    });
    expect(only({ logFormat: "$code $geo", fields: { status: "$code", country: "geo" } }, "200 se")).toEqual({
      status: 200,
      country: "SE",
    });
    expect(only({ logFormat: "%>s %{X-Cache}o", fields: { cache: "%{X-Cache}o" } }, "200 HIT").cache).toBe("hit");
  });
});

test.each([
  [{ logFormat: "combined" }, "no variables"],
  [{ logFormat: "$remote_addr $uri" }, "no status"],
  [{ logFormat: "log_format a '$status" }, "never closed"],
  [{ logFormat: "'$status' '$uri" }, "never closed"],
  [{ logFormat: "log_format a '$status'; log_format b '$status';" }, "give one log_format"],
  [{ logFormat: 'LogFormat "%>s" a\nLogFormat "%>s" b' }, "give one LogFormat"],
  [{ logFormat: 'LogFormat "%h "%r" %>s" a' }, "do not pair up"],
  [{ logFormat: "escape=xml '$status'" }, "no escape=xml"],
  [{ logFormat: "%>s %Z" }, "no directive %Z"],
  [{ logFormat: "%>s %{%m/%d/%Y %T}t" }, '"11/23/2027 14:35:46" cannot be read'],
  [{ logFormat: "%>s %{%Y-%d-%m %T}t" }, "cannot be read"],
  [{ logFormat: "$status$body_bytes_sent" }, "put a separator"],
  [{ logFormat: "$status $http_user_agent $http_cookie" }, "put the first in quotes"],
  [{ logFormat: "$status\\n$uri" }, "line break"],
  [{ logFormat: "$status ".repeat(257) }, "more than 256 variables"],
  [{ logFormat: '{"s":$status,"d":"$request_time s"}' }, "a key of its own"],
  [{ logFormat: "$status", format: "alb" }, "either it or logFormat"],
  [{ logFormat: "$status", fields: { ip: "$client" } }, "fields.ip: the logFormat has no $client"],
  [
    { logFormat: "$status", rules: { dimensions: { a: "$tenant" } } },
    "rules.dimensions.a: the logFormat does not log $tenant",
  ],
  [{ logFormat: "$status", rules: { deviceId: { cookie: "d" } } }, "does not log d"],
  [{ logFormat: "$status", rules: { trustedProxies: ["private"] } }, "no X-Forwarded-For"],
  [{ fields: { path: "url" }, rules: { dimensions: { a: "request_uri" } } }, "may hold a query"],
  [{ fields: { url: "a" } }, '"url"'],
  [{ fields: { status: [] } }, "needs a status"],
  [{ fields: { duration: "latencyMs" } }, "may not be in seconds"],
  [{ fields: { duration: { from: "a", as: "ms" } } }, "milliseconds"],
  [{ fields: { bytes: { from: "a", as: "seconds" } } }, "only a duration"],
])("%j is refused", (settings, cause) => {
  expect(() => save(settings)).toThrow(cause);
});

test("any format is either refused with a reason, or accounts for every line", () => {
  const pieces = (list) => fc.array(fc.constantFrom(...list), { maxLength: 14 }).map((parts) => parts.join(""));
  const marks = [..." \"'\\;{}[]:,/|#$%é\t", "  ", "200"];
  const format = pieces([
    ...marks,
    "\n",
    "$status",
    "$status ",
    " %>s ",
    "$uri",
    "$host",
    "$http_user_agent",
    "$time_local",
    "$constructor",
    "%t",
    "%{%F %T}t",
    "%U%q",
    "%{a}i",
    "log_format a ",
    "LogFormat ",
    "escape=none ",
    '{"a":',
    '"$status"}',
  ]);
  let accepted = 0;
  const property = fc.property(format, fc.array(pieces(marks).map((line) => `2${line}`)), (logFormat, lines) => {
    try {
      save({ logFormat });
    } catch (error) {
      expect(error.status).toBe(400);
      return;
    }
    accepted++;
    const { batch, rejections } = read({ logFormat }, lines);
    expect(batch.rows + rejections.count).toBe(lines.length);
  });
  fc.assert(property, { seed: 6, numRuns: 3000 });
  expect(accepted).toBeGreaterThan(200);
});
