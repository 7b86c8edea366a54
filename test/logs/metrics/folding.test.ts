import { expect, test } from "vitest";
import { FOLD_AT_GROUP_ROWS } from "../../../src/platform/limits/metrics.ts";
import { ndjson, useLogService } from "../../harness/log-service.ts";

const logs = useLogService();
const { service } = logs;
const LINES = FOLD_AT_GROUP_ROWS / 4;
const body = ndjson(Array.from({ length: LINES }, (_, n) => ({ path: `/${n % 4}` })));
const send = (key: number) => logs.send(body, "domain=busy.example", { headers: { "idempotency-key": `${key}` } });
const journalEntries = async () => (await service.sql("PARTITION", "0", "SELECT 1 FROM journal WHERE part = 0")).length;

async function expectBatches(count: number) {
  const { items } = await logs.get("busy.example", "top/path");
  expect(items.map(({ lower }) => lower)).toEqual(Array(4).fill((count * LINES) / 4));
  expect((await logs.get("busy.example")).requests).toBe(count * LINES);
}

test("a fold goes on after the write that began it, and counts stay exact through reads, retries and kill -9", async () => {
  for (let key = 0; key < 5; key++) await send(key);
  await expectBatches(5);
  await expect.poll(journalEntries, { timeout: 30_000 }).toBe(1);
  await expectBatches(5);

  for (let key = 5; key < 9; key++) await send(key);
  await service.restart();
  await expectBatches(9);
  const retries = await Promise.all([0, 4, 7, 8].map(send));
  expect(retries.map(({ duplicates }) => duplicates)).toEqual(Array(4).fill(LINES));
  await expectBatches(9);
});
