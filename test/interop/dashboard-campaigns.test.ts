import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { drawn, PHONE } from "../harness/browser.ts";
import { mustRun, scratch } from "../harness/commands.ts";
import {
  button,
  card,
  dashboardForFile,
  expectUsable,
  rowsOf,
  SOON,
  settingsOf,
  stat,
  zoneAtNoon,
} from "../harness/dashboard.ts";
import { serviceForFile } from "../harness/hooks.ts";
import { ADMIN_TOKEN } from "../harness/service.ts";
import { newSpace } from "../models/campaigns/space.ts";

const service = serviceForFile();
const { open, visit } = dashboardForFile(service);
const { timeZone, hours, daysAgo } = zoneAtNoon();
const ALL = { all: true };
const upTo = (count: number) => Array.from({ length: count }, (_, n) => n);
const textOf = (page, name: string) => card(page, name).innerText();

/** A space of 1,000 devices, of which 100 are in the set `few`. */
async function makeSpace() {
  const space = await newSpace(service, { timeZone, capacity: 10_000 });
  await space.ok("POST", "/activity", { ids: upTo(1000), properties: { plan: "free" } });
  await space.putSet("few", upTo(100));
  await space.ok("PUT", "/policy", { restSeconds: 3600 });
  return {
    ...space,
    putCampaign: (name: string, more = {}) =>
      space.ok("PUT", `/campaigns/${name}`, {
        ...{ audience: ALL, dailyBudget: 1_000_000, pricing: { per: "send", amount: 10_000 }, messages: ["a"] },
        ...more,
      }),
    async send(campaign: string, limit: number, publisher?: string) {
      const key = crypto.randomUUID();
      await space.ok("PUT", `/reservations/${key}`, { campaign, limit, publisher });
      const click = (clicked: unknown[]) => space.ok("POST", `/reservations/${key}/settle`, { clicked });
      return { ...(await space.recipients(key)), click };
    },
    async show(view = "", options = {}, token = ADMIN_TOKEN) {
      const page = await open(token, options);
      await visit(page, `campaigns?space=${space.name}&${view}`);
      return page;
    },
  };
}

async function confirm(page, action: string, subject: string) {
  await button(page, `${action} ${subject}`).press("Enter");
  await button(page.getByRole("dialog"), action).press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

test("the command of the empty page fills it, and a typed date is taken whole", async () => {
  const home = scratch(service.url);
  onTestFinished(home.remove);
  const page = await (await makeSpace()).show();
  await mustRun("sh", ["-c", await page.locator("pre", { hasText: "curl" }).innerText()], home.options);
  await button(page, "Refresh").click();
  await card(page, "welcome").waitFor();
  expect(settingsOf(page).day).toBe(daysAgo(0));

  const entries = await page.evaluate("history.length");
  await page.getByLabel("Day", { exact: true }).focus();
  await page.keyboard.type("03142025\n");
  await page.getByText("Nothing was sent on 14 Mar 2025.").waitFor();
  expect(await page.evaluate("history.length")).toBe(Number(entries) + 1);
});

test("pausing, ending and deleting are marked, and take only unspent budgets out of the headline", async () => {
  const space = await makeSpace();
  await space.ok("PUT", "/publishers/news", { audience: ALL, dailyCapacity: 400_000 });
  await space.ok("PUT", "/publishers/blog", { audience: ALL, dailyCapacity: 400_000 });
  for (const name of ["one", "two", "three", "four"]) await space.putCampaign(name);
  await space.send("one", 60, "news");
  await space.send("two", 20, "blog");
  const page = await space.show();
  const headline = () => stat(page, "Budget spent");
  expect(await headline()).toBe("20.0%");

  await button(page, "Pause three").press("Enter");
  await expect.poll(headline, SOON).toBe("26.6%");
  await page.keyboard.press("Enter");
  await expect.poll(headline, SOON).toBe("20.0%");
  await page.keyboard.press("Enter");
  await button(page, "End four").click();
  await page.keyboard.press("Escape");
  expect((await space.ok("GET", "/campaigns/four")).endsAt).toBeUndefined();
  await confirm(page, "End", "four");
  await confirm(page, "Delete", "two");
  await expect.poll(headline, SOON).toBe("66.6%");
  const badges = ["two", "three", "four"].map((name) => card(page, name).locator(".badge").innerText());
  expect(await Promise.all(badges)).toEqual(["Deleted", "Paused", "Ended"]);
  await expectUsable(page);

  expect(await stat(page, "Publisher revenue to capacity")).toBe("1×");
  await page.getByRole("link", { name: "blog" }).click();
  await confirm(page, "Delete", "blog");
  await card(page, "Publishers").getByText("Deleted").waitFor();
  expect(await stat(page, "Publisher revenue to capacity")).toBe("1×");
});

test("a phone shows small prices, a lowered budget, a near miss, waived clicks and each trouble's cause", async () => {
  const space = await makeSpace();
  await space.ok("PUT", "/publishers/near", { audience: ALL, dailyCapacity: 1001 });
  await space.ok("PUT", "/publishers/slow", { audience: ALL, dailyCapacity: 100_000_000 });
  await space.putCampaign("tiny", { dailyBudget: 4000, pricing: { per: "send", amount: 2000 } });
  await space.send("tiny", 1, "near");
  await space.putCampaign("lowered", { dailyBudget: 5_000_000, pricing: { per: "send", amount: 1_000_000 } });
  await space.send("lowered", 5, "slow");
  await space.ok("PATCH", "/campaigns/lowered", { dailyBudget: 2_000_000 });
  await space.putCampaign("clicks", { pricing: { per: "click", amount: 500_000, clickRate: 0.1 } });
  const { ids, click } = await space.send("clicks", 5);
  await click(ids);
  await space.putCampaign("broken", { audience: { set: "few" } });
  await space.ok("DELETE", "/sets/few");

  const { token } = await service.ok("POST", "/v1/tokens", { name: "viewer", scopes: ["read"], spaces: ["*"] });
  const page = await space.show("", PHONE, token);
  expect(await textOf(page, "tiny")).toContain("0.002 of 0.004");
  expect(await textOf(page, "lowered")).toMatch(/5\.00 of 2\.00\s+The budget was lowered/);
  expect(await textOf(page, "clicks")).toContain("Clicks worth 1.50 came after the budget ran out");
  expect(await textOf(page, "broken")).toMatch(/Failing\s+Its audience cannot be read.*few/);
  const [slow, near] = await rowsOf(card(page, "Publishers"));
  expect(slow[1]).toBe("Behind paceAt 1.00 a send, its target takes 200 sends.");
  expect(near[2]).toBe("1.99×");
  const revenue = await card(page, "Publishers").getByText("5.000000").boundingBox();
  expect(revenue.x + revenue.width).toBeLessThan(390);
  expect(
    await page
      .locator("main")
      .getByText(/^(Edit|Pause|Delete|New campaign)$/)
      .count(),
  ).toBe(0);
  await expectUsable(page);
});

test("a campaign whose devices are still asleep is not behind pace", async () => {
  const space = await makeSpace();
  // Their night began at the space's midnight, and lasts until its 14:00.
  const behind = ((hours - 3 + 36) % 24) - 12;
  const properties = { timeZone: `Etc/GMT${behind > 0 ? "-" : "+"}${Math.abs(behind)}` };
  await space.ok("POST", "/properties", { ids: upTo(100), properties });
  await space.ok("PATCH", "/policy", { quietHours: { from: "21:00", to: "11:00", local: true } });
  await space.putCampaign("asleep", { audience: { set: "few" } });
  await space.putCampaign("awake", { audience: { not: { set: "few" } } });
  const page = await space.show();
  expect(await textOf(page, "asleep")).toMatch(/On pace[\s\S]*pace, 0% by now[\s\S]*In quiet hours\s+−100/);
  expect(await textOf(page, "awake")).toMatch("Behind pace");
});

test("a campaign is made on a phone, with its audience counted and its notification shown as text", async () => {
  const space = await makeSpace();
  await space.ok("PUT", "/push", { subject: "mailto:ops@example.com" });
  await space.putCampaign("taken");
  const page = await space.show("", PHONE);
  await page.getByRole("link", { name: "New campaign" }).tap();
  await page.getByText("1,000 devices").waitFor();
  await button(page, "Add a condition").tap();
  await page.getByLabel("Condition", { exact: true }).selectOption("set");
  await page.getByText("Choose the set in the audience.").waitFor();
  await page.getByLabel("Set", { exact: true }).selectOption("few");
  await page.getByText("100 devices, of which Web Push can reach 0 subscribers").waitFor();
  const content = {
    title: "<img src=x>",
    body: "Half price",
    url: "https://shop.example/",
    icon: "https://shop.example/i.png",
  };
  const fields = {
    ...{ Name: "taken", Title: content.title, Text: content.body, Link: content.url, "Icon's address": content.icon },
    ...{ "Daily budget": "1,500", Price: "0.002", "Holdout, %": "7" },
  };
  for (const [label, text] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(text);
  expect(await page.getByRole("figure").innerText()).toMatch(/<img src=x>\s+Half price\s+Opens shop\.example/);
  expect(await page.locator("img").count()).toBe(0);
  await expectUsable(page);

  for (const [refusal, label, mended] of [
    ["Daily budget: give an amount", "Daily budget", "1500"],
    ["There is a campaign taken already", "Name", "sale"],
  ]) {
    await button(page, "Create").tap();
    await page.getByRole("alert").getByText(refusal).waitFor();
    await page.getByLabel(label, { exact: true }).fill(mended);
  }
  await button(page, "Create").tap();
  await card(page, "sale").waitFor();
  expect(await space.ok("GET", "/campaigns/sale")).toMatchObject({
    ...{ audience: { set: "few" }, dailyBudget: 1_500_000_000, pricing: { per: "send", amount: 2000 }, holdout: 0.07 },
    ...{ delivery: "webpush", paused: true, messages: [{ id: "a", weight: 1, content }] },
  });
});

test("an edit keeps what the form cannot show and what others changed meanwhile, and shows a new secret", async () => {
  const space = await makeSpace();
  const odd = { active: { from: "2027-01-01", to: "-2d" } };
  const before = await space.putCampaign("odd", {
    audience: { and: [odd, { not: { or: [{ set: "few" }, { received: "odd" }] } }] },
    messages: [{ id: "a", content: { template: [1, null] } }, { id: "b", weight: 3, content: { title: "Hi" } }, "c"],
    ...{ startsAt: "2020-01-01T09:00:30+05:30", restSeconds: 4000, holdout: 1 / 3, totalBudget: 7, paused: true },
  });
  const page = await space.show("view=edit&campaign=odd", { colorScheme: "dark" });
  await space.ok("PATCH", "/campaigns/odd", { advertiser: "Acme" });
  await page.getByLabel("Daily budget").fill("2.5");
  await button(page, "Refresh").click();
  await page.getByRole("group", { name: "Message 3" }).getByLabel("Weight").fill("2");
  await button(page, "Remove condition 2.2").click();
  await drawn(page);
  await expectUsable(page);
  await page.getByLabel("Sent by").selectOption("webhook");
  await page.getByLabel("Webhook's address").fill(`${service.url}/healthz`);
  await page.keyboard.press("Enter");
  expect(await card(page, "The webhook's secret").locator("pre").innerText()).toMatch(/^whsec_/);
  expect(await space.ok("GET", "/campaigns/odd")).toEqual({
    ...before,
    ...{ advertiser: "Acme", dailyBudget: 2_500_000, audience: { and: [odd, { not: { set: "few" } }] } },
    messages: before.messages.with(2, { id: "c", weight: 2 }),
    webhook: { url: `${service.url}/healthz`, batchSize: 1000, allowPrivate: true },
  });
});

test("results show each hour and each message with its winner, and download as CSV", async () => {
  const space = await makeSpace();
  await space.putCampaign("test", { dailyBudget: 9_000_000, messages: ["plain", "<b>bold"], advertiser: "Acme" });
  await space.putCampaign("other");
  await space.send("other", 7);
  const { ids, messages, click } = await space.send("test", 400);
  const bold = ids.filter((_, at) => messages[at] === "<b>bold");
  await click(bold.slice(0, 50));
  const page = await space.show("view=results");
  expect([await stat(page, "Sends"), await stat(page, "Spent")]).toEqual(["407", "4.07"]);
  await expectUsable(page);
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "CSV by advertiser").click()]);
  expect(readFileSync(await download.path(), "utf8")).toContain("Acme,400,50,0,0,4.000000");

  await page.getByRole("link", { name: "test", exact: true }).click();
  await page.getByLabel("Dates").selectOption("Today");
  await drawn(page);
  expect((await rowsOf(card(page, "By message"))).map((row) => [row[0], row[2], row[3]])).toEqual([
    ["<b>bold Winner", String(bold.length), "50"],
    ["plain", String(400 - bold.length), "0"],
  ]);
  const { period } = (await space.ok("GET", "/kpis?by=campaign&step=hour")).campaigns.at(-1);
  const chart = page.getByRole("slider", { name: "Sends by hour" });
  await chart.press("Home");
  for (let hour = 0; hour < Number(period.slice(11, 13)); hour++) await page.keyboard.press("ArrowRight");
  expect(await chart.getAttribute("aria-valuetext")).toMatch(`${period.slice(11, 16)}: Sends 400`);
});

test("a new publisher gets a snippet whose scripts the service serves", async () => {
  const space = await makeSpace();
  await space.ok("PUT", "/push", { subject: "mailto:ops@example.com" });
  const page = await space.show("view=publisher", PHONE);
  const fields = { Name: "news", "Daily capacity": "10", "Revenue share, %": "70", Sites: "https://news.example/\n" };
  for (const [label, text] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(text);
  await button(page, "Create").tap();
  const snippet = await textOf(page, "Install snippet");
  expect(snippet).toContain('data-publisher="news"');
  const scripts = snippet.match(/http:[^"]+\.js/g).map(async (url) => (await fetch(url)).status);
  expect(await Promise.all(scripts)).toEqual([200, 200]);
  expect(await space.ok("GET", "/publishers/news")).toEqual({
    ...{ name: "news", audience: { subscribed: "news" }, dailyCapacity: 10_000_000 },
    ...{ revenueShare: 0.7, origins: ["https://news.example"] },
  });
  await drawn(page);
  await expectUsable(page);
});
