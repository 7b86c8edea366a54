import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CLI, run, scratch } from "../harness/commands.ts";
import { serviceForTest } from "../harness/hooks.ts";
import { subscriptionAt, tableOf } from "../models/push/browsers.ts";
import { newPushSpace } from "../models/push/space.ts";

test("subscriptions are imported, a reservation is cancelled and listed, and the CSV bills only those who were handed out", async () => {
  const service = await serviceForTest();
  const home = scratch(service.url);
  onTestFinished(home.remove);
  const space = await newPushSpace(service, ["https://push.example"]);
  const cli = async (args: string) =>
    (await run(process.execPath, [...CLI, ...args.split(" "), "--space", space.name], home.options)).stdout;
  const rows = ["a", "b", "c", "a"].map((name, id) => ({ id, ...subscriptionAt(`https://push.example/${name}`) }));
  writeFileSync(join(home.options.cwd, "table.csv"), `Exported today\n${tableOf(rows)}`);
  expect(await cli("push import table.csv")).toMatch(/Imported 3 .*\n {2}line 6: Line 3 has the same endpoint/);
  const pricing = { per: "send", amount: 1500 };
  const campaign = {
    audience: { subscribed: true },
    dailyBudget: 9000,
    pricing,
    messages: ["m"],
    advertiser: "Café; Bar",
  };
  await space.ok("PUT", "/campaigns/sale", campaign);
  await space.ok("PUT", "/reservations/r", { campaign: "sale", limit: 3, restSeconds: 60 });
  await space.ok("POST", "/reservations/r/claim", { limit: 1 });

  expect(await cli("reservations cancel r")).toBe("Cancelled r. Of its 3 recipients, 2 are refunded.\n");
  expect(await cli("reservations list")).toMatch(/3 +0 +2 +0 +0 .* sale +r +cancelled\n$/);
  expect(await cli("results --from -1d --csv")).toMatch(/,sale,"Café; Bar",1,0,2,0,0\.001500,0\n$/);
});
