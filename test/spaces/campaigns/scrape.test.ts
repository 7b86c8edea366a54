import { expect, test } from "vitest";
import { perSend, useService } from "./fixture.ts";

const world = useService();

test("a Dispatcher that hangs costs the scrape only its own figures", async () => {
  const [slow, quick] = [await world.space(["ann"]), await world.space(["bob"])];
  for (const space of [slow, quick]) await space.ok("PUT", "/campaigns/sale", perSend(5000));
  await world.service.setFaults([{ call: `DISPATCHER.scrape ${await slow.key()}`, when: "delay", delayMs: 60_000 }]);
  const scrape = await world.service.ok("GET", "/metrics");
  expect(scrape).toContain(`edgetally_campaigns_up{space="${slow.name}"} 0`);
  expect(scrape).not.toContain(`edgetally_campaign_budget{space="${slow.name}"`);
  expect(scrape).toContain(`edgetally_campaign_budget{space="${quick.name}",campaign="sale"} 0.005`);
});
