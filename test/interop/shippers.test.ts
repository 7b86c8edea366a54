import "../harness/sinks/trusted.ts";
import { once } from "node:events";
import { get } from "node:http";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { serviceForFile } from "../harness/hooks.ts";
import { startNginxWithSyslogNg } from "../harness/nginx-syslog-ng.ts";
import { eventually } from "../harness/programs.ts";
import { startSinkServers } from "../harness/sinks/all.ts";
import { exportLogs } from "../logs/ingest/shippers/exporters.ts";

const LOG_FORMAT = `log_format edge '$time_iso8601|$request_id|$remote_addr|$host|"$request"|$status|'
    '$body_bytes_sent|rt=$request_time|"$http_user_agent"';`;
const AGENT = 'Demo/1 ("a|b")';
const PATHS = Array.from({ length: 200 }, (_, index) => `${index % 10 === 0 ? "/absent" : "/page"}/${index}`);
const statusOf = (path: string) => (path.startsWith("/absent") ? 404 : 200);

let far: Awaited<ReturnType<typeof startSinkServers>>;
const service = serviceForFile();
let token: string;
beforeAll(async () => {
  far = await startSinkServers();
  ({ token } = await service.ok("POST", "/v1/tokens", { name: "shipper", scopes: ["ingest"], domains: ["*"] }));
});
afterAll(() => far?.stop());

async function startShipping(source: string) {
  const url = `${service.url}/v1/logs?source=${source}`;
  const { port, stop, shipperOutput } = await startNginxWithSyslogNg({ logFormat: LOG_FORMAT, url, token });
  onTestFinished(stop);
  async function visit(paths: string[]) {
    for (const path of paths) {
      const headers = { host: `${source}.example`, "user-agent": AGENT };
      const [response] = await once(get({ host: "127.0.0.1", port, path: `${path}?key=secret`, headers }), "response");
      await response.toArray();
    }
  }
  return { visit, shipperOutput };
}

async function expectInMetrics(domain: string): Promise<void> {
  const summary = () => service.ok("GET", `/v1/domains/${domain}/summary`);
  await eventually(`the requests to ${domain}`, async () => (await summary()).requests >= PATHS.length);
  const scrape = await service.ok("GET", "/metrics");
  for (const [status, count] of Object.entries({ 200: 180, 404: 20 })) {
    expect(scrape).toMatch(
      new RegExp(`^edgetally_http_requests_total{domain="${domain}".*status="${status}".*} ${count}$`, "m"),
    );
  }
}

async function expectInEverySink(source: string, common: object): Promise<void> {
  const expected = PATHS.map((path) => ({ ...common, host: `${source}.example`, path, status: statusOf(path) }));
  for (const [kind, server] of Object.entries(far.servers)) {
    const records = await eventually(`the ${kind} sink`, async () => {
      const arrived = await server.records(`${source}-${kind}`, service);
      return arrived.length >= PATHS.length && arrived;
    });
    records.sort((a, b) => PATHS.indexOf(a.path) - PATHS.indexOf(b.path));
    expect(records, kind).toMatchObject(expected);
  }
}

test("nginx's own format, shipped by syslog-ng through a 503, reaches the metrics and every sink", async () => {
  await service.ok("PUT", "/v1/sources/nginx", { logFormat: LOG_FORMAT, sinks: far.sinks("nginx-") });
  const { visit, shipperOutput } = await startShipping("nginx");
  await service.setFaults([{ call: "SOURCE.beginAttempt", when: "before", times: 1, retryable: false }]);
  await visit(PATHS);
  await expectInMetrics("nginx.example");
  expect(shipperOutput()).toContain("503");
  await expectInEverySink("nginx", { method: "GET", ip: "127.0.0.1", userAgent: AGENT });
});

test("lines that syslog-ng sends again with newer ones behind them count once, though they were stored", async () => {
  await service.ok("PUT", "/v1/sources/resent", { logFormat: LOG_FORMAT, sinks: far.sinks("resent-") });
  const { visit } = await startShipping("resent");
  const failures = async () => (await service.counts()).faults["PARTITION after"] ?? 0;
  // The first try is stored and forwarded, and only its reply is a 503.
  await service.setFaults([{ call: "PARTITION.append", when: "after", retryable: false }]);
  await visit(PATHS.slice(0, 50));
  await eventually("a failed try", failures);
  await visit(PATHS.slice(50));
  const failed = await failures();
  await eventually("a failed try with more lines", async () => (await failures()) > failed);
  await service.setFaults([]);
  const intake = () => service.ok("GET", "/v1/sources/resent/intake");
  await eventually("the last try", async () => (await intake()).accepted >= PATHS.length);
  await expectInMetrics("resent.example");
  await expectInEverySink("resent", { userAgent: AGENT });
  const { accepted, duplicates } = await intake();
  expect([accepted, duplicates > 0 && duplicates <= 50]).toEqual([PATHS.length, true]);
});

test("what syslog-ng shipped before the source knew its format is replayed", async () => {
  await service.ok("PUT", "/v1/sources/late", {});
  const { visit } = await startShipping("late");
  await visit(PATHS.slice(0, 150));
  await eventually("the unread lines", async () => (await service.ok("GET", "/v1/sources/late/unread")).lines === 150);
  await service.ok("PUT", "/v1/sources/late", { logFormat: LOG_FORMAT, sinks: far.sinks("late-") });
  await visit(PATHS.slice(150));
  expect(await service.ok("POST", "/v1/sources/late/unread/replay")).toMatchObject({ accepted: 150, duplicates: 0 });
  await expectInMetrics("late.example");
  await expectInEverySink("late", { userAgent: AGENT });
});

test.each(["json", "protobuf"] as const)(
  "the official OTLP %s exporter reaches the metrics and every sink",
  async (source) => {
    await service.ok("PUT", `/v1/sources/${source}`, { sinks: far.sinks(`${source}-`) });
    const records = PATHS.map((path) => ({
      attributes: {
        "server.address": `${source}.example`,
        "http.request.method": "GET",
        "url.path": path,
        "http.response.status_code": statusOf(path),
        "user_agent.original": AGENT,
      },
    }));
    const config = { url: `${service.url}/v1/logs?source=${source}`, headers: { authorization: `Bearer ${token}` } };
    expect(await exportLogs(source, config, records)).toEqual([{ code: 0 }]);
    await expectInMetrics(`${source}.example`);
    await expectInEverySink(source, { method: "GET", userAgent: AGENT });
  },
);
