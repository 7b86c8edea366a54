import { expect, onTestFinished, test } from "vitest";
import { CLI, mustRun, scratch } from "../../harness/commands.ts";
import { serviceForTest } from "../../harness/hooks.ts";
import { newPushSpace } from "../../models/push/space.ts";
import { startStandIn } from "../../models/push/stand-in.ts";
import { spaceOn } from "./content.ts";

test("a space that has grown from its file alone pushes under the same key, to those whom it may", async () => {
  const [service, standIn] = [await serviceForTest(), await startStandIn()];
  const home = scratch(service.url);
  onTestFinished(standIn.stop);
  onTestFinished(home.remove);
  const cli = (...words: string[]) => mustRun(process.execPath, [...CLI, ...words], home.options);
  const old = await newPushSpace(service, [standIn.origin]);
  await old.subscribe(standIn, ["resting"]);
  await old.send("first");
  await old.subscribe(standIn, ["due", "out", "erased"]);
  await old.ok("POST", "/opt-outs/add", { ids: ["out"] });
  await old.ok("DELETE", "/ids/erased");
  const { storedBytes: _, ...settings } = await old.ok("GET", "/push");
  await cli("backup", "file", "--space", old.name);
  await old.ok("DELETE", "");

  const printed = await cli("restore", "file", "--space", "grown", "--capacity", "200000000", "--no-hold", "--json");
  expect(JSON.parse(printed).items).toMatchObject([{ held: false, serviceUrl: service.url }]);
  const { ok } = spaceOn(service, "grown");
  expect(await ok("GET", "/push")).toMatchObject(settings);
  expect(await ok("POST", "/subscriptions", { subscription: standIn.subscription("due") })).toEqual({ id: "due" });
  expect((await ok("POST", "/members", { audience: { received: "sale" } })).ids).toEqual(["resting"]);
  await ok("PATCH", "/campaigns/sale", { paused: false });
  await ok("PUT", "/reservations/second", { campaign: "sale", limit: 9 });
  await ok("POST", "/reservations/second/send");
  await expect.poll(async () => (await ok("GET", "/reservations/second")).push.state, { timeout: 30_000 }).toBe("done");
  expect(standIn.taken.map(({ name }) => name)).toEqual(["resting", "due"]);
  expect(standIn.taken[1].headers.authorization).toContain(`k=${old.publicKey}`);
});
