import { expect, test } from "vitest";
import { MAX_COMPARED_ROWS, SKETCH_AT_ROWS } from "../../../src/platform/limits/metrics.ts";
import { ndjson, useLogService } from "../../harness/log-service.ts";

const logs = useLogService();
const START_MS = Date.parse("2026-03-01T10:00:00Z");
const MINUTE_ROWS = Math.ceil((MAX_COMPARED_ROWS + 2 * SKETCH_AT_ROWS) / 15);

test("in a span with too many rows to count, samples still show a small scraper and a rare failure", async () => {
  for (let minute = -3; minute < 15; minute++) {
    const records = Array.from({ length: MINUTE_ROWS }, (_, n) => ({
      time: START_MS + minute * 60_000,
      ip: minute >= 0 && n % 100 === 1 ? "203.0.113.9" : `192.0.2.${n % 100}`,
      status: minute >= 0 && n % 5000 === 0 ? 502 : 200,
    }));
    await logs.send(ndjson(records), "domain=busy.example");
  }
  await logs.service.cron();
  const changes = await logs.get("busy.example", "changes?from=2026-03-01T10:00:00Z&to=2026-03-01T10:15:00Z");
  expect(changes).toMatchObject({ estimated: true, requests: 15 * MINUTE_ROWS });
  expect(changes.items.map(({ key }) => key).sort()).toEqual(["203.0.113.0/24", "203.0.113.9", "502"]);
});
