import { beforeAll, expect, onTestFinished, test } from "vitest";
import { drawn, PHONE } from "../harness/browser.ts";
import { mustRun, scratch } from "../harness/commands.ts";
import {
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

const service = serviceForFile();
const { open, visit } = dashboardForFile(service);
const { timeZone, daysAgo } = zoneAtNoon();
const MARKUP = `<img src=x>${"\u0301".repeat(110)}`;
const users = (first: number, count: number) => Array.from({ length: count }, (_, n) => `user-${first + n}`);

async function show(view: string, options = {}, token = ADMIN_TOKEN) {
  const page = await open(token, options);
  await visit(page, `devices?${view}`);
  return page;
}

// 40 devices came 40 days ago, of which 10 are on iOS. Half were back the next day, and 8 bought 35 days later.
beforeAll(async () => {
  for (const name of ["app", "blank", "idle"])
    await service.ok("PUT", `/v1/spaces/${name}`, { idFormat: "text", timeZone, capacity: 10_000 });
  const mark = (body: object, space = "app") => service.ok("POST", `/v1/spaces/${space}/activity`, body);
  await mark({ ids: users(0, 40), time: "-40d", event: "signup", properties: { platform: "android" } });
  await mark({ ids: users(0, 10), time: "-40d", properties: { platform: "ios" } });
  await mark({ ids: users(0, 20), time: "-39d" });
  await mark({ ids: users(5, 8), time: "-5d", event: "buy" });
  await mark({ ids: users(100, 3), properties: { platform: MARKUP } });
  await mark({ ids: users(0, 2), time: "-400d" }, "idle");
});

test("the command of the empty page fills it", async () => {
  const home = scratch(service.url);
  onTestFinished(home.remove);
  const page = await show("space=blank");
  await mustRun("sh", ["-c", await page.locator("pre", { hasText: "curl" }).innerText()], home.options);
  await page.getByRole("button", { name: "Refresh" }).click();
  await expect.poll(() => stat(page, "Active today"), SOON).toBe("1");
});

test("an event, a breakdown and an audience narrow the counts, and the link holds them all", async () => {
  const page = await show("");
  await page.getByLabel("Break down by").selectOption("platform");
  await drawn(page);
  expect(await rowsOf(card(page, "By platform"))).toEqual([
    ["android", "", "30", "69.8%", "30"],
    ["ios", "", "10", "23.3%", "10"],
    [MARKUP, "", "3", "7.0%", "3"],
  ]);
  await expectUsable(page);
  await page.getByLabel("Event").selectOption("buy");
  await page.getByRole("link", { name: "ios" }).press("Enter");
  await expect.poll(() => stat(page, "Did buy in 7 days"), SOON).toBe("5");

  await page.getByRole("button", { name: "Change the audience" }).press("Enter");
  await page.getByRole("button", { name: "Add a condition" }).press("Enter");
  await page.getByRole("group", { name: "Condition 2" }).getByLabel("Devices").selectOption("without");
  await page.getByRole("dialog").getByText("5 devices").waitFor();
  await expectUsable(page);
  await page.getByLabel("Days").press("Enter");
  await expect.poll(() => stat(page, "In the audience"), SOON).toBe("5");
  const and = [{ property: { platform: ["ios"] } }, { not: { active: { from: "-29d", to: "today" } } }];
  const settings = { space: "app", from: daysAgo(40), to: daysAgo(0), event: "buy", audience: JSON.stringify({ and }) };
  expect(settingsOf(page)).toEqual(settings);

  const { token } = await service.ok("POST", "/v1/tokens", { name: "other", scopes: ["read"], spaces: ["app"] });
  const other = await show(page.url().split("?")[1], {}, token);
  expect(await other.locator(".stats").innerText()).toBe(await page.locator(".stats").innerText());
  expect(await other.getByRole("link", { name: "One device" }).count()).toBe(0);
});

test("the space stays when another is made, and arrow keys in the picker keep the focus and the dates", async () => {
  const page = await show("event=buy");
  await service.ok("PUT", "/v1/spaces/aaa", { capacity: 1000 });
  await page.getByRole("button", { name: "Refresh" }).click();
  await page.getByRole("option", { name: "aaa" }).waitFor({ state: "attached" });
  expect(await page.locator("h1").innerText()).toBe("app");
  await page.getByLabel("Space").focus();
  for (const space of ["blank", "idle"]) {
    await page.keyboard.press("ArrowDown");
    await page.getByRole("heading", { name: space }).waitFor();
  }
  expect(settingsOf(page)).toEqual({ space: "idle", from: daysAgo(40), to: daysAgo(0) });
});

test("a space that has been idle for a year says so, and dates its figures", async () => {
  const page = await show("space=idle");
  const day = new Date(daysAgo(400)).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });
  await page.getByText(`No device has been active since ${day}.`).waitFor();
  expect(await stat(page, `Active on ${day}`)).toBe("2");
  expect(await page.getByRole("slider", { name: "Active devices" }).innerText()).toContain(day);
});

test("a link with a broken audience or a deleted event says what is wrong, and has a way on", async () => {
  const page = await show("space=app&event=gone&audience=%7Bset");
  expect(await page.getByRole("alert").innerText()).toMatch("cannot be read");
  await page.getByRole("link", { name: "Show all devices" }).click();
  await page.getByRole("alert").getByText("gone").first().waitFor();
  await page.getByLabel("Event").selectOption("");
  await expect.poll(() => stat(page, "All devices"), SOON).toBe("43");
});

test("on a phone, a tap narrows the dates, and retention goes past 30 days with exact counts", async () => {
  const page = await show("space=app&step=week&by=platform", PHONE);
  await expectUsable(page);
  await page.getByRole("slider", { name: "New devices" }).tap({ position: { x: 60, y: 100 } });
  await expect.poll(() => settingsOf(page).step).toBe("day");
  const { from, to } = settingsOf(page);
  expect([from <= daysAgo(40), daysAgo(40) <= to, Date.parse(to) - Date.parse(from)]).toEqual([true, true, 6 * 864e5]);

  await page.getByRole("link", { name: "Retention" }).tap();
  await page.getByRole("link", { name: "+60" }).tap();
  await drawn(page);
  const columns = async () => (await rowsOf(card(page, "Retention"))).map((row) => [row[0], row[1], row[2], row[36]]);
  expect(await columns()).toEqual([
    ["All", "40", "50%", "20%"],
    ["android", "30", "33%", "10%"],
    ["ios", "10", "100%", "50%"],
  ]);
  await page.getByRole("link", { name: "Counts" }).tap();
  await expect.poll(async () => (await columns())[0]).toEqual(["All", "40", "20", "8"]);
  await card(page, "Retention").locator(".overall td").last().scrollIntoViewIfNeeded();
  expect((await page.getByRole("rowheader", { name: "ios" }).boundingBox()).x).toBeGreaterThan(0);
  await expectUsable(page);
});

test("a funnel counts its steps, by a property and within a time", async () => {
  const page = await show("space=app&view=funnel&by=platform", { colorScheme: "dark" });
  await page.getByLabel("Step 1").selectOption("signup");
  await page.getByLabel("Step 2").selectOption("buy");
  await card(page, "Funnel").getByText("8 (20.0%)").waitFor();
  expect(await rowsOf(card(page, "By platform"))).toEqual([
    ["android", "30", "3 (10.0%)"],
    ["ios", "10", "5 (50.0%)"],
  ]);
  await expectUsable(page);
  await page.getByLabel("Done within").selectOption("30");
  await card(page, "Funnel").getByText("0 (0.0%)", { exact: true }).waitFor();
});

test("a device's record shows what is held, and erasing it asks first", async () => {
  const page = await show("space=app&view=device", PHONE);
  const lookUp = async (id: string) => {
    await page.getByLabel("Device ID").fill(id);
    await page.keyboard.press("Enter");
  };
  await lookUp("nobody/at all");
  await page.getByRole("alert").waitFor();
  await lookUp("user-5");
  expect(await stat(page, "Active days")).toBe("3");
  expect(await card(page, "Properties and sets").innerText()).toMatch(/platform\s+ios/);
  await expectUsable(page);
  const statusOf = async () => (await service.request("GET", "/v1/spaces/app/ids/user-5")).status;
  await page.getByRole("button", { name: "Erase this device" }).tap();
  expect(await statusOf()).toBe(200);
  await page.getByRole("dialog").getByRole("button", { name: "Erase" }).tap();
  await expect.poll(statusOf, SOON).toBe(404);
});
