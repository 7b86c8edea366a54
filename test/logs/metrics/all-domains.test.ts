// A question about `*` does not tell the quiet domains apart, and one about `*.example` does. Questions that come together
// share a pass. Neither may change an answer.
import { beforeAll, expect, test } from "vitest";
import { SKETCH_AT_ROWS } from "../../../src/platform/limits/metrics.ts";
import { useLogService } from "../../harness/log-service.ts";
import { splitAll } from "../../harness/partitions.ts";

const logs = useLogService();
const { service } = logs;
const START_MS = Date.parse("2026-03-01T00:00:00Z");
const SPAN = "from=2026-03-01T01:00:00Z&to=2026-03-01T03:00:00Z";

const requests = (count: number, hostOf: (n: number) => string, more = {}) =>
  Array.from({ length: count }, (_, n) => ({
    time: START_MS + 1000 * ((n * 7) % 14_400),
    host: `${hostOf(n)}.example`,
    path: `/${n % 9}`,
    ip: `192.0.${n % 3}.${n % 200}`,
    status: n % 5 ? 200 : 503,
    bytes: n % 100,
    duration: (n % 7) / 10,
    ...more,
  }));

// Rows end up in a History, in a domain's own segments, in shared ones and in the journal.
beforeAll(async () => {
  await logs.send(requests(SKETCH_AT_ROWS, () => "site0"));
  await logs.send(requests(2000, () => "site1"));
  await logs.send(requests(3000, (n) => `site${n % 300}`));
  await logs.send(requests(1, () => "proxied", { upstream: "10.0.0.1:80", time: START_MS - 3_600_000 }));
  await service.cron();
  await splitAll(service);
  await logs.send(requests(900, (n) => `site${n % 450}`));
});

test.each([
  "summary?",
  `summary?${SPAN}`,
  `summary?${SPAN}&host=site0.example&status=5xx`,
  "summary?upstream=!",
  `series?${SPAN}`,
  "series?status=5xx",
  `top/host?limit=1000&${SPAN}`,
  "top/host?limit=1000&status=5xx",
  "top/path?by=duration",
  "top/network?by=bytes",
  `changes?${SPAN}`,
  "records?limit=300",
])("%s", async (question) => {
  expect(await logs.get("*", question)).toEqual(await logs.get("*.example", question));
});

test("a summary says what all time holds, whatever it is asked about", async () => {
  const { requests, allTime, dimensions } = await logs.get("*", "summary?window=1m&status=404");
  expect([requests, allTime]).toEqual([0, { from: "2026-02-28T23:00:00Z", to: "2026-03-01T04:00:00Z" }]);
  expect(dimensions).toContain("upstream");
});

test.each([SPAN, `${SPAN}&status=5xx`])("a series' total is the summary of %s", async (query) => {
  const { total, points } = await logs.get("*", `series?step=1h&${query}`);
  expect([points.length, total.requests]).toEqual([2, points[0].requests + points[1].requests]);
  expect(await logs.get("*", `summary?${query}`)).toMatchObject(total);
});

test.each([SPAN, `${SPAN}&status=5xx`])(
  "questions about %s that share a pass get the answers that each gets alone",
  async (query) => {
    const questions = [
      "series?step=1h",
      "top/host?",
      "top/path?by=duration",
      "top/ip?by=bytes",
      "summary?",
      "records?",
    ];
    const ask = (question: string) => logs.get("*", `${question}&${query}`);
    const alone = [];
    for (const question of questions) alone.push(await ask(question));
    expect(await Promise.all(questions.map(ask))).toEqual(alone);
  },
);

test("a question that is refused does not fail those that share its pass", async () => {
  await service.ok("PUT", "/v1/settings", { rowRetentionSeconds: 0 });
  await service.cron();
  const ask = async (question: string) => (await service.request("GET", `/v1/domains/*/${question}&${SPAN}`)).status;
  expect(await Promise.all(["top/path?", "top/path?by=duration", "summary?"].map(ask))).toEqual([200, 400, 200]);
});
