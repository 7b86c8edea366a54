import { expect, test } from "vitest";
import { serviceForTest } from "../harness/hooks.ts";
import { eventually } from "../harness/programs.ts";

const RECORD = { host: "a.example", status: 200 };

/** Returns while a partition's alarm is in the middle of a snapshot, where it stays for `delayMs`. */
async function startSnapshot(delayMs: number) {
  const service = await serviceForTest();
  await service.ok("POST", "/v1/logs", RECORD);
  await service.setFaults([{ call: "BUCKET.put", when: "delay", delayMs, times: 1 }]);
  await service.cron();
  await eventually("the upload", async () => (await service.counts()).calls["BUCKET.put"]);
  // Listing reads R2 alone, so it does not wake the partition.
  const snapshots = async () => (await service.ok("GET", "/v1/domains/a.example/snapshots")).snapshots;
  return { service, snapshots };
}

test("after a restart the alarm wakes its object by name, and takes the snapshot that was cut off", async () => {
  const { service, snapshots } = await startSnapshot(60_000);
  await service.restart();
  await eventually("the snapshot", async () => (await snapshots()).length === 1);
  expect((await service.counts()).objects).toContain("PARTITION 0");
});

test("a cron run during a snapshot gets a snapshot of its own", async () => {
  const { service, snapshots } = await startSnapshot(1500);
  await service.ok("POST", "/v1/logs", { ...RECORD, status: 404 });
  await service.cron();
  await eventually("both snapshots", async () => (await snapshots()).length > 1);
  expect(await snapshots()).toHaveLength(2);
});
