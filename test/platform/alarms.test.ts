import { expect, test } from "vitest";
import { serviceForTest } from "../harness/hooks.ts";
import { eventually } from "../harness/programs.ts";

test("an object that its alarm wakes after a restart knows its name", async () => {
  const service = await serviceForTest();
  await service.ok("POST", "/v1/logs", { host: "a.example", status: 200 });
  // The alarm cannot finish before the restart, and so runs again after it.
  await service.setFaults([{ call: "BUCKET.list", when: "delay", delayMs: 60_000 }]);
  await service.cron();
  await service.restart();
  // Listing reads R2 alone, so nothing but the alarm wakes the partition.
  const listed = async () => (await service.ok("GET", "/v1/domains/a.example/snapshots")).snapshots[0];
  await eventually("the snapshot", listed);
  expect((await service.counts()).objects).toContain("PARTITION 0");
});
