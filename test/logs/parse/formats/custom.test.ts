import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { read, save } from "../read.ts";
import { PREFIXES, sampleOf } from "./samples.ts";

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
    ["$status $upstream_addr$pipe", "200 10.0.0.6:80p", {}],
    ['{"s":$status,"u":"$upstream_addr/$upstream_status"}', '{"s":200,"u":"10.0.0.6:80/200"}', {}],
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
    expect(reasons).toEqual(["not in the format custom: at column 1, $status is not followed by `|`"]);
  });
});

describe("behind a prefix", () => {
  test.each([
    [HEAD + TAIL, LINE],
    ["$host $status $uri", "a.example 404 /a"],
    ["$time_iso8601 $status $uri", "2027-01-02T10:00:00+00:00 404 /a"],
    ["status: $status path: $uri", "status: 404 path: /a"],
  ])("%s reads the same", (logFormat, line) => {
    const { time: _, ...record } = only({ logFormat }, line);
    for (const prefix of Object.values(PREFIXES))
      expect(only({ logFormat }, prefix + line), prefix).toMatchObject(record);
  });

  test.each([
    ["$host | $status | $bytes_sent | $http_user_agent", "a.example | 200 | 404 | 5 | b"],
    ["$own_time $status $bytes_sent $pid", "2027-01-02T10:00:00Z 200 404 5 6"],
    ["$a $b $c $d nginx: $status $bytes_sent", "Jan 02 10:00:00 web1 nginx: 200 404"],
  ])("%s only begins like one", (logFormat, line) => {
    expect(only({ logFormat }, line)).toMatchObject({ status: 200, bytes: 404 });
  });
});

describe("HAProxy's", () => {
  const START = "2001:db8::7:40100 [02/Jan/2027:10:00:00.092] www~ app/web1 1/0/0/40/45 200 268 - - ---- 1/1/1/1/0 0/0";
  const REQUEST = '"GET /caf#C3#A9?k HTTP/1.1"';
  const HTTP =
    "%ci:%cp [%tr] %ft %b/%s %TR/%Tw/%Tc/%Tr/%Ta %ST %B %CC %CS %tsc %ac/%fc/%bc/%sc/%rc %sq/%bq %hr %hs %{+Q}r";
  const FRONTEND = `frontend www  # it's ours
    bind :443 ssl crt a.pem
    option httplog
    capture request  header Host len 64
    http-request capture req.fhdr(User-Agent) len 200
    capture response header X-Cache len 8`;

  test.each([
    HTTP,
    `"${HTTP}"`,
    `log-format '${HTTP}'  # as httplog`,
    `log-format ${HTTP.replaceAll(" ", "\\ ")}`,
    `log-format "${HTTP.replace("%CS", "\\\r\n    %CS")}"`,
    'log-format "$HAPROXY_HTTP_LOG_FMT"',
    "option httplog",
  ])("%j reads what the built-in format does, with or without captures", (logFormat) => {
    const lines = ["", "{a|b} ", "{} {c d} "].map((captures) => `${START} ${captures}${REQUEST}`);
    const { records } = read({ logFormat }, lines);
    expect(records).toEqual(read({}, lines).records);
    expect(records).toMatchObject(Array(3).fill({ ip: "2001:db8::7", path: "/café", upstream: "app/web1" }));
  });

  test("captures are read under the names that the frontend gives them", () => {
    const rules = { dimensions: { backend: "%b", site: "%[capture.req.hdr(0)]" } };
    const lines = ["{Shop.example|A #22b#22 \\} {HIT} ", "{|} {} ", "", "{a|b|c} {HIT} ", "{a} {HIT} "];
    const { records, unread, reasons } = read(
      { logFormat: FRONTEND, rules },
      lines.map((captures) => `${START} ${captures}${REQUEST}`),
    );
    expect(records.map(({ host, userAgent, cache, extra }) => [host, userAgent, cache, extra])).toEqual([
      ["shop.example", 'A "b" \\', "hit", { backend: "app", site: "Shop.example" }],
      ...Array(2).fill([undefined, undefined, undefined, { backend: "app" }]),
    ]);
    expect(unread.lines).toEqual([4, 5]);
    expect(reasons[0]).toContain("give every capture line");
  });

  test.each(["%ci:%cp %ST %hr %HPO", "%ci:%cp %ST %hr"])(
    "under %s, a line with further captures is refused",
    (format) => {
      const logFormat = `log-format "${format}"\ncapture request header Host len 9`;
      const end = format.endsWith("%hr") ? "" : " /b";
      const lines = ["200 {a}", "200 {a|b}", "400"].map((line) => `::1:9 ${line}${end}`);
      const { records, unread } = read({ logFormat }, lines);
      expect([records.map(({ host }) => host), unread.lines]).toEqual([["a", undefined], [2]]);
    },
  );

  test.each([
    [
      "%{+Q}o %ci %Ts.%ms %ST %HP%HQ %{-Q}s %Tt",
      '"192.0.2.7" 1798884000.250 200 "/a""?b" web1 45',
      { time: "2027-01-02T10:00:00.250Z", path: "/a", duration: 0.045 },
    ],
    ["%ST %hr %HPO", "200 {a} /b", { path: "/b" }],
    ["%ST %{+Q,+E}[req.hdr(user-agent)] %U", '200 "a \\" b" 9', { userAgent: 'a " b', requestBytes: 9 }],
    [
      '{"s":%ST,"to":"%b/%s","r":%{+Q}r,"ms":%Ta}',
      '{"s":200,"to":"app/web1","r":"GET /#22 HTTP/1.1","ms":45}',
      { upstream: "app/web1", path: '/"', duration: 0.045 },
    ],
    [
      "option tcplog",
      "192.0.2.7:1 [02/Jan/2027:10:00:00.092] db db/one 0/1/45 268 -- 1/1/0/0/0 0/0",
      { status: 0, bytes: 268 },
    ],
  ])("%s", (logFormat, line, expected) => {
    expect(only({ logFormat }, line)).toMatchObject({ status: 200, ...expected });
  });
});

describe("Envoy's", () => {
  const DEFAULT =
    '[%START_TIME%] "%REQ(:METHOD)% %REQ(X-ENVOY-ORIGINAL-PATH?:PATH)% %PROTOCOL%" %RESPONSE_CODE% %RESPONSE_FLAGS% ' +
    '%BYTES_RECEIVED% %BYTES_SENT% %DURATION% %RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)% "%REQ(X-FORWARDED-FOR)%" ' +
    '"%REQ(USER-AGENT)%" "%REQ(X-REQUEST-ID)%" "%REQ(:AUTHORITY)%" "%UPSTREAM_HOST%"';

  test.each([
    `${DEFAULT}\n`,
    JSON.stringify(`${DEFAULT}\n`),
    `log_format:\n  text_format_source:\n    # ours\n    inline_string: ${JSON.stringify(`${DEFAULT}\n`)}\n`,
    `accessLogFormat: |\r\n  ${DEFAULT}\r\n`,
    `text: '${DEFAULT}'`,
  ])("%j reads what the built-in format does", (logFormat) => {
    const { line, record } = sampleOf("envoy");
    expect(only({ logFormat }, line)).toEqual(record);
  });

  test.each([
    '{"t": "%START_TIME(%s.%3f)%", "code": "%RESPONSE_CODE%", "ms": "%DURATION%", "peer": "%DOWNSTREAM_REMOTE_ADDRESS%", "c": "%UPSTREAM_CLUSTER%"}',
    'json_format:\n  t: "%START_TIME%"\n  code: "%RESPONSE_CODE%"\n  "ms": \'%DURATION%\'\n  peer: "%DOWNSTREAM_REMOTE_ADDRESS%"\n  c: "%UPSTREAM_CLUSTER%"',
  ])("%j is read by key", (logFormat) => {
    const line = { c: "web", code: 200, ms: 45, peer: "[2001:db8::7]:40100", t: "1798884000.000" };
    expect(only({ logFormat, rules: { dimensions: { cluster: "%UPSTREAM_CLUSTER%" } } }, line)).toEqual({
      ...{ time: RECORD.time, status: 200, duration: 0.045, ip: "2001:db8::7" },
      extra: { cluster: "web" },
    });
  });

  test("a time of its own", () => {
    const logFormat = "%START_TIME(%Y/%m/%d %H:%M:%E3S%Ez)% %RESPONSE_CODE% 100%%";
    expect(only({ logFormat }, "2027/01/02 11:00:00.000+01:00 200 100%")).toEqual({ time: RECORD.time, status: 200 });
  });
});

describe("a list of formats", () => {
  const logFormat = [
    "$remote_addr $status",
    "$remote_addr $status rt=$request_time $geo",
    "%v %>s %{Varnish:handling}x",
    '{"code":$status,"where":"$geo"}',
  ];
  const LINES = new Map<unknown, object>([
    ["192.0.2.7 200", { ip: "192.0.2.7", status: 200 }],
    ["192.0.2.7 201 rt=0.5 se", { ip: "192.0.2.7", status: 201, duration: 0.5, country: "SE" }],
    ["a.example 202 pass", { host: "a.example", status: 202, cache: "pass" }],
    ['{"code":203,"where":"de"}', { status: 203, country: "DE" }],
  ]);

  test("reads each line in its own, whichever came before", () => {
    const property = fc.property(fc.array(fc.constantFrom(...LINES.keys())), (lines) => {
      expect(read({ logFormat, fields: { country: "$geo" } }, lines).records).toEqual(
        lines.map((line) => LINES.get(line)),
      );
    });
    fc.assert(property, { seed: 1, numRuns: 30 });
  });

  test("names the nearest in a refusal", () => {
    const { reasons } = read({ logFormat: ["$status|$uri", "[$time_local] $status $uri"] }, [
      "[02/Jan/2027:10:00:00 +0000] 200",
    ]);
    expect(reasons).toEqual(["not in the format custom-2: at column 30, $status is not followed by a space"]);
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
  [{ logFormat: "%ci %ST %zz" }, "HAProxy has no %zz"],
  [{ logFormat: "%ci %r" }, "no status"],
  [{ logFormat: 'log-format "%ci %ST' }, "never closed"],
  [{ logFormat: "log-format %ci %ST" }, "in quotes"],
  [{ logFormat: 'log-format "%{+json}o %(status)ST"' }, "flag +json"],
  [{ logFormat: 'log-format "$MINE %ST"' }, "environment variable"],
  [{ logFormat: "frontend a\n option httplog\nfrontend b\n option tcplog" }, "several frontends"],
  [{ logFormat: "option httplog", rules: { dimensions: { a: "%CC" } } }, "holds credentials"],
  [{ logFormat: "option httplog", rules: { dimensions: { a: "%r" } } }, "may hold a query"],
  [{ logFormat: "%RESPONSE_CODE% %START_TIME(%m/%d %H:%M)%" }, "cannot be read"],
  [{ logFormat: "%RESPONSE_CODE%\n%DURATION%" }, "several lines"],
  [{ logFormat: "%RESPONSE_CODE% %REQ(AUTHORIZATION)%", rules: { deviceId: "%REQ(AUTHORIZATION)%" } }, "credentials"],
  [{ logFormat: "logformat mine %>a %03>Hs" }, "Squid's"],
  [{ logFormat: [] }, "logFormat"],
  [{ logFormat: ["$status", "%>s %Z"] }, "in format 2, Apache has no"],
  [{ logFormat: ["$status", "$host $uri"] }, "format 2 has no status"],
  [{ logFormat: ["$status $bytes_sent", "$bytes_sent $status"] }, "cannot be told apart"],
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
    ...["%ST ", "%{+Q}o ", "%hr ", "%hsl", "%b/%s", "%[capture.req.hdr(0)]", "log-format ", "option httplog\n"],
    ...["capture request header Host len 9\n", "%RESPONSE_CODE% ", "%REQ(:PATH)%", "%START_TIME(%s)%", "text: "],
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
    // Behind Compose's prefix, a blank line or a comment is still no record.
    const blank = lines.filter((line) => /^\S+ \s*\|(\s*$|\s+#)/.test(line));
    expect(batch.rows + rejections.count).toBeGreaterThanOrEqual(lines.length - blank.length);
    expect(batch.rows + rejections.count).toBeLessThanOrEqual(lines.length);
  });
  fc.assert(property, { seed: 6, numRuns: 3000 });
  expect(accepted).toBeGreaterThan(200);
});
