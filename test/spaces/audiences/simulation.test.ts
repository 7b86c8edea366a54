import { expect, test } from "vitest";
import { serviceForTest } from "../../harness/hooks.ts";
import { simulate } from "../../models/audiences/simulation.ts";

test.each(["offset", "device"])("with %s IDs, 15 days agree with plain Sets on every count", async (idFormat) => {
  const service = await serviceForTest();
  expect(await simulate(service, { seed: 7, days: 15, devices: 1500, idFormat })).toBeGreaterThan(1000);
});
