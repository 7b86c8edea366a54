import { expect, test } from "vitest";
import { killRun } from "../../models/ids/kill-run.ts";

test("overlapping batches through kill -9 give no changed, shared or wasted offset", async () => {
  const report = await killRun(3, 20270102);
  expect(report).toMatchObject({ assigned: report.devices, gaps: 0 });
  expect(report.retries).toBeGreaterThan(0);
});
