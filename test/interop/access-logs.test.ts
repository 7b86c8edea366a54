// Real proxies log known traffic, and their logs are sent as they are.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { useLogService } from "../harness/log-service.ts";
import { eventually, freePort, startProgram } from "../harness/programs.ts";

const logs = useLogService();
const directory = mkdtempSync(join(tmpdir(), "edgetally-proxies-"));
const AGENT = "Demo/1 (a|b; é)";
/** Each request's path, and the origin's status, body size and delay. The last repeats the first, for the caches. */
const TRAFFIC = [
  { path: "/cart", status: 200, size: 5000, delayMs: 150 },
  { path: "/gone", status: 404, size: 30, delayMs: 0 },
  { path: "/pay", status: 503, size: 700, delayMs: 60 },
  { path: "/cart", status: 200, size: 5000, delayMs: 150 },
];
/** The proxies round to milliseconds, and note a request's end just after the client has it. */
const SLACK_MS = 50;

const origin = createServer((request, reply) => {
  const { status, size, delayMs } = TRAFFIC.find(({ path }) => request.url.startsWith(path));
  const headers = { "content-length": size, "content-type": "text/plain", "cache-control": "max-age=600" };
  setTimeout(() => reply.writeHead(status, headers).end("x".repeat(size)), delayMs);
});
const originPort = () => origin.address().port;

beforeAll(async () => {
  // Squid gives up root before it opens its logs.
  chmodSync(directory, 0o777);
  await once(origin.listen(0, "127.0.0.1"), "listening");
});

afterAll(() => {
  origin.close();
  rmSync(directory, { recursive: true });
});

function file(name: string, content?: string): string {
  if (content !== undefined) writeFileSync(join(directory, name), content);
  return join(directory, name);
}

async function start(command: string, args: string[], options = {}) {
  const program = await startProgram(command, args, options);
  onTestFinished(() => program.stop());
  return program;
}

/** Sends the traffic, and gives each request's size on the wire and the time that the client waited. */
async function sendTraffic(port: number, host: string) {
  const sent = [];
  for (const request of TRAFFIC) {
    const startMs = performance.now();
    const socket = connect(port, "127.0.0.1");
    socket.write(
      `GET ${request.path}?token=1 HTTP/1.1\r\nHost: ${host}\r\nUser-Agent: ${AGENT}\r\nConnection: close\r\n\r\n`,
    );
    const wire = Buffer.concat(await socket.toArray());
    sent.push({ ...request, wireBytes: wire.length, waitedMs: performance.now() - startMs });
    // Otherwise a cache hit may be logged ahead of the request before it.
    await sleep(2 * SLACK_MS);
  }
  return sent;
}

const linesOf = (read: () => string, marker: RegExp) =>
  eventually("the log", () => {
    const lines = read()
      .split("\n")
      .slice(0, -1)
      .filter((line) => marker.test(line));
    return lines.length === TRAFFIC.length && lines.join("\n");
  });

let sources = 0;

/** Sends a log, checks its records and the counts against what was `sent`, and returns the records. */
async function check(log: string, sent, { host, bytes, isTimed = true, settings = undefined, expected = {} }) {
  const source = `proxy-${++sources}`;
  await logs.service.ok("PUT", `/v1/sources/${source}`, settings ?? {});
  const totals = () => logs.get(host).catch(() => ({ requests: 0, bytes: 0 }));
  const before = await totals();
  const query = `source=${source}${expected.host ? "" : `&domain=${host}`}`;
  const { records } = await logs.send(log, `${query}&dryRun=true`);
  expect(records, log).toMatchObject(
    // A line with the status 0 is a connection's, and has no path.
    sent.map(({ path, status, [bytes]: size }) => ({
      ...(expected.status !== 0 && { path, status }),
      bytes: size,
      ip: "127.0.0.1",
      ...expected,
    })),
  );
  for (const [index, { duration, cache, time }] of records.entries()) {
    expect(Date.now() - Date.parse(time), log).toBeLessThan(120_000);
    if (!isTimed) continue;
    expect(1000 * duration, log).toBeGreaterThanOrEqual(/hit/.test(cache) ? 0 : sent[index].delayMs - 5);
    expect(1000 * duration, log).toBeLessThanOrEqual(sent[index].waitedMs + SLACK_MS);
  }
  expect(await logs.send(log, query)).toMatchObject({ accepted: sent.length, rejected: 0, domains: [host] });
  expect(await totals()).toMatchObject({
    requests: before.requests + sent.length,
    bytes: sent.reduce((sum, each) => sum + each[bytes], before.bytes),
  });
  return records;
}

const cached = (records) => records.map(({ cache }) => /hit/.test(cache));

test("HAProxy's HTTP, CLF, TCP and own formats", async () => {
  const captures =
    "capture request header Host len 64\nhttp-request capture req.fhdr(User-Agent) len 99\ncapture response header Content-Type len 20";
  const frontends = {
    plain: "option httplog",
    capturing: `option httplog\n${captures}`,
    clf: "option httplog clf",
    tcp: "mode tcp\noption tcplog\ndefault_backend raw",
    own: `${captures}\nlog-format "%{+Q}o %Ts.%ms %ci %ft %b/%s %ST %B %Ta %HM %HU %hrl"`,
  };
  const ports = {};
  for (const name in frontends) ports[name] = await freePort();
  const config = [
    "global\nlog stdout format rfc3164 local0\nmaxconn 50",
    "defaults\nlog global\nmode http\noption dontlognull\ntimeout client 9s\ntimeout server 9s\ntimeout connect 9s",
    `backend app\nserver web1 127.0.0.1:${originPort()}`,
    `backend raw\nmode tcp\nserver web1 127.0.0.1:${originPort()}`,
    ...Object.entries(frontends).map(
      ([name, lines]) => `frontend ${name}\nbind 127.0.0.1:${ports[name]}\ndefault_backend app\n${lines}`,
    ),
  ];
  const haproxy = await start("haproxy", ["-db", "-f", file("haproxy.cfg", `${config.join("\n")}\n`)], {
    port: ports.own,
    env: { ...process.env, TZ: "UTC" },
  });
  const host = "haproxy.example";
  for (const [name, logFormat] of Object.entries(frontends)) {
    const sent = await sendTraffic(ports[name], host);
    const log = await linesOf(haproxy.output, new RegExp(`[ "]${name}[ "]`));
    const expected = {
      upstream: { clf: "web1", own: "web1", tcp: "raw/web1" }[name] ?? "app/web1",
      ...(name === "tcp" && { status: 0 }),
    };
    // In HTTP mode HAProxy counts headers in its own encoding, which is a few bytes shorter, alike for every reply.
    const uncounted = name === "tcp" ? 0 : sent[0].wireBytes - Number(/ 200 (\d+)/.exec(log)[1]);
    expect(Math.abs(uncounted)).toBeLessThan(50);
    for (const each of sent) each.wireBytes -= uncounted;
    const how = { host, bytes: "wireBytes", expected };
    if (name !== "own") await check(log, sent, how);
    const captured = logFormat.includes("capture") && { host, userAgent: AGENT };
    await check(log, sent, { ...how, settings: { logFormat }, expected: { ...expected, ...captured } });
  }
});

test("varnishncsa's default format, and one with durations and cache results", async () => {
  const [port, name, host] = [await freePort(), file("varnish"), "varnish.example"];
  const options = ["-F", "-j", "none", "-T", "none", "-s", "malloc,8m", "-p", "thread_pool_min=10", "-n", name];
  await start("varnishd", [...options, "-a", `127.0.0.1:${port}`, "-b", `127.0.0.1:${originPort()}`], { port });
  const sent = await sendTraffic(port, host);
  const logFormat = '%h %t "%r" %s %O %D %{Varnish:handling}x';
  /** With `-d` it prints what Varnish has logged so far, and ends. */
  async function logOf(...args: string[]) {
    return eventually("varnishncsa's log", async () => {
      const { stdout } = await promisify(execFile)("varnishncsa", ["-d", "-n", name, ...args]);
      return stdout.split("\n").length > TRAFFIC.length && stdout;
    });
  }
  await check(await logOf(), sent, { host, bytes: "size", isTimed: false, expected: { host, userAgent: AGENT } });
  const records = await check(await logOf("-F", logFormat), sent, {
    host,
    bytes: "wireBytes",
    settings: { logFormat },
    expected: { host },
  });
  expect(cached(records)).toEqual([false, false, false, true]);
});

test("Squid's native, combined and common formats", async () => {
  const [port, host] = [await freePort(), "squid.example"];
  const formats = ["squid", "combined", "common"];
  const config = [
    `http_port 127.0.0.1:${port} accel`,
    `cache_peer 127.0.0.1 parent ${originPort()} 0 no-query originserver no-digest no-netdb-exchange`,
    ...["never_direct allow all", "http_access allow all", "cache_mem 1 MB", "shutdown_lifetime 0 seconds"],
    ...["pid_filename none", "pinger_enable off", "visible_hostname localhost", "dns_nameservers 127.0.0.1"],
    `cache_log ${file("squid-cache.log")}`,
    ...formats.map((format) => `access_log stdio:${file(`${format}.log`)} ${format}`),
  ];
  await start("squid", ["-N", "-n", `edgetally${port}`, "-f", file("squid.conf", config.join("\n"))], { port });
  const sent = await sendTraffic(port, host);
  for (const format of formats) {
    const log = await linesOf(() => readFileSync(file(`${format}.log`), "utf8"), /GET/);
    const records = await check(log, sent, {
      host,
      bytes: "wireBytes",
      isTimed: format === "squid",
      expected: { host },
    });
    expect(cached(records)).toEqual([false, false, false, true]);
  }
});

test("Caddy's JSON and its console, with durations in seconds and spelt out", async () => {
  const formats = [
    "json",
    "console",
    "console {\nduration_format string\ntime_format iso8601\n}",
    "json {\nduration_format string\n}",
  ];
  const ports = [];
  for (const _ of formats) ports.push(await freePort());
  const sites = formats.map(
    (format, index) =>
      `http://:${ports[index]} {\nbind 127.0.0.1\nlog {\noutput file ${file(`caddy-${index}.log`)}\nformat ${format}\n}\n` +
      `reverse_proxy 127.0.0.1:${originPort()}\n}`,
  );
  const config = file("Caddyfile", ["{\nadmin off\nauto_https off\n}", ...sites].join("\n"));
  const env = { ...process.env, HOME: directory, XDG_CONFIG_HOME: directory, XDG_DATA_HOME: directory };
  const caddy = await start("caddy", ["run", "--config", config], { env });
  await eventually("Caddy to serve", () => caddy.output().includes("serving initial configuration"));
  const host = "caddy.example";
  for (const [index, port] of ports.entries()) {
    const sent = await sendTraffic(port, host);
    const log = await linesOf(() => readFileSync(file(`caddy-${index}.log`), "utf8"), /handled request/);
    await check(log, sent, { host, bytes: "size", expected: { host, userAgent: AGENT, contentType: "text/plain" } });
  }
});
