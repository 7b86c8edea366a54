import { expect, test } from "vitest";
import { serviceForTest } from "../harness/hooks.ts";
import { eventually } from "../harness/programs.ts";

test("an object that its alarm wakes after a restart knows its name", async () => {
  const service = await serviceForTest();
  await service.ok("POST", "/v1/logs", { host: "a.example", status: 200 });
  await service.callObject("DOMAIN", "a.example", "wake", false, 1000);
  await service.restart();
  // Listing reads R2 alone, so nothing but the alarm wakes the domain.
  const listed = async () => (await service.ok("GET", "/v1/domains/a.example/snapshots")).snapshots[0];
  await eventually("the snapshot", listed);
  expect((await service.counts()).objects).toContain("DOMAIN a.example");
});
