import { readFileSync } from "node:fs";
import type { Page } from "playwright-core";
import { beforeAll, expect, test } from "vitest";
import { HOUR_MS, MINUTE_MS } from "../../src/platform/units.ts";
import { drawn, PHONE } from "../harness/browser.ts";
import { card, dashboardForFile, expectUsable, SOON, stat } from "../harness/dashboard.ts";
import { useLogService } from "../harness/log-service.ts";
import { ADMIN_TOKEN } from "../harness/service.ts";

const START_MS = Date.parse("2026-03-10T00:00:00Z");
const FLOODER = "203.0.113.66";
const FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0";
/** Tall enough for every card to be on screen. */
const TALL = { viewport: { width: 1360, height: 3600 } };
const SHOP = "domains?domain=shop.example&window=24h";

const logs = useLogService();
const { service } = logs;
const { open, visit } = dashboardForFile(service);
const iso = (timeMs: number) => new Date(timeMs).toISOString().replace(".000", "");

/** A request each minute for a day, and a flood of 300 in the five minutes from 22:00. */
const shop = [
  ...Array.from({ length: 1440 }, (_, minute) => ({
    ...{ time: iso(START_MS + minute * MINUTE_MS), ip: `198.51.100.${minute % 40}`, userAgent: FIREFOX, bytes: 1000 },
    ...[
      { path: "/", status: 200, duration: 0.01 },
      { path: "/search", status: 200, duration: 2 },
      { path: "/cart", status: minute % 2 ? 502 : 503, duration: 0.01 },
    ][minute % 3],
  })),
  ...Array.from({ length: 300 }, (_, second) => ({
    time: iso(START_MS + 22 * HOUR_MS + 1000 * second),
    ...{ ip: FLOODER, path: "/login", status: 429, userAgent: "curl/8", bytes: 10, duration: 0.001 },
  })),
];

async function openOn(view: string, options = {}) {
  const page = await open(ADMIN_TOKEN, options);
  await visit(page, view);
  return page;
}

async function choose(page: Page, region: string, name: string) {
  await card(page, region).getByRole("link", { name, exact: true }).first().click();
  await drawn(page);
}

const keys = (page: Page, region: string) => card(page, region).locator(".key").allInnerTexts();
const expectRequests = (page: Page, count: number) =>
  expect.poll(() => stat(page, "Requests"), SOON).toBe(count.toLocaleString("en"));
const queryOf = (page: Page) => Object.fromEntries(new URLSearchParams(page.url().split("?")[1]));
const spanOf = (page: Page) => [queryOf(page).from, queryOf(page).to].map((time) => time?.slice(11, 16)).join("-");

/** The middle of a column of the chart of requests. */
async function columnAt(page: Page, column: number, columns: number) {
  const chart = page.getByRole("slider", { name: "Requests" });
  await chart.scrollIntoViewIfNeeded();
  const { x, y, width } = await chart.boundingBox();
  return { x: x + 52 + ((width - 56) * (column + 0.5)) / columns, y: y + 80 };
}

beforeAll(async () => {
  await logs.send(shop, "domain=shop.example");
  const small = Array.from({ length: 120 }, (_, index) => `site${index}.small.example`);
  await logs.send(small.map((host) => ({ host, time: iso(START_MS + 22 * HOUR_MS), status: 500, bytes: 5 })));
});

test("a key, a status or a record filters the whole page, and a chip negates or removes it", async () => {
  const page = await openOn(SHOP, TALL);
  await page.getByText("11 Mar 2026, 00:00 UTC, up to the newest record").waitFor();
  await expectRequests(page, 1740);
  expect((await card(page, "Requests").locator(".legend").innerText()).replace(/\s/g, "")).toBe(
    "2xx9603xx04xx3005xx480",
  );
  expect((await keys(page, "Slowest paths"))[0]).toBe("/search");
  await choose(page, "Clients", "Networks");
  await choose(page, "Agents", "Bots");
  expect([await keys(page, "Clients"), await keys(page, "Agents")]).toEqual([
    ["198.51.100.0/24", "203.0.113.0/24"],
    ["curl"],
  ]);

  await choose(page, "Requests", "5xx");
  await expectRequests(page, 480);
  await choose(page, "Statuses", "502");
  await expectRequests(page, 240);
  expect(await keys(page, "Paths")).toEqual(["/cart"]);
  expect(new Set(await card(page, "Records").locator("tbody td:nth-child(2)").allInnerTexts())).toEqual(
    new Set(["502"]),
  );
  await choose(page, "Filter", "Negate Status is 502");
  await expectRequests(page, 1500);
  await choose(page, "Records", "/search");
  await expectRequests(page, 480);
  await expectUsable(page);

  await page.reload();
  await choose(page, "Filter", "Remove Path is /search");
  await expectRequests(page, 1500);
  await page.goBack();
  await expectRequests(page, 480);
  const times = () => card(page, "Records").getByRole("rowheader").first().innerText();
  for (const [button, time] of [
    ["Older", "23:13:00"],
    ["Newer", "23:58:00"],
  ]) {
    await drawn(page);
    await page.getByRole("button", { name: button }).click();
    await expect.poll(times, SOON).toBe(`10 Mar, ${time}`);
  }
});

test("a typed filter is checked first, and a clicked key is never read as a pattern", async () => {
  const odd = ["/a*", "/ab", "/ab"].map((path) => ({ path, userAgent: path === "/a*" ? "!x" : "y" }));
  await logs.send(odd, "domain=odd.example");
  const page = await openOn("domains?domain=odd.example", TALL);
  for (const [region, key] of [
    ["Paths", "/a*"],
    ["Agents", "!x"],
  ]) {
    await choose(page, region, key);
    await expectRequests(page, 1);
    await choose(page, region, key);
    await expectRequests(page, 3);
  }
  await page.getByRole("button", { name: "Add a filter" }).click();
  await page.getByLabel("Value").fill("ab");
  await page.keyboard.press("Enter");
  expect(await page.getByRole("dialog").getByRole("alert").innerText()).toMatch("begin with /");
  await page.getByLabel("Value").fill("*b");
  await page.keyboard.press("Enter");
  await expectRequests(page, 2);
  expect(await card(page, "Filter").getByRole("listitem").innerText()).toMatch(/Path\s+matches\s+\*b/);
});

test("a span is dragged, clicked or typed in the viewer's zone, and goes along to the next domain", async () => {
  const page = await openOn(SHOP, { timezoneId: "Asia/Kolkata" });
  const [start, end] = [await columnAt(page, 22, 24), await columnAt(page, 21, 24)];
  await page.mouse.move(start.x, start.y);
  await page.mouse.down();
  await page.mouse.move(end.x, end.y);
  await page.mouse.up();
  await expectRequests(page, 420);
  expect(spanOf(page)).toBe("21:00-23:00");
  const minute = await columnAt(page, 61, 120);
  await page.mouse.click(minute.x, minute.y);
  await expectRequests(page, 61);
  expect(spanOf(page)).toBe("22:01-22:02");

  await page.getByRole("link", { name: /Kolkata|Calcutta/ }).click();
  await page.getByText("11 Mar 2026, 03:31 to 03:32 Asia/").waitFor();
  await page.getByRole("button", { name: "Type a span" }).click();
  await page.getByLabel("From").fill("2026-03-11T03:40");
  await page.keyboard.press("Enter");
  await page.getByText("must end later").waitFor();
  await page.getByLabel("From").fill("2026-03-11T03:29");
  await page.keyboard.press("Enter");
  await expectRequests(page, 123);
  await page.getByRole("link", { name: "All domains" }).click();
  await expectRequests(page, 243);
  expect(spanOf(page)).toBe("21:59-22:02");
});

test("a keyboard leads from a flood to what changed and what it fetched, and the focus stays in the page", async () => {
  const page = await openOn(SHOP, { colorScheme: "dark" });
  const chart = page.getByRole("slider", { name: "Requests" });
  for (const key of ["End", "ArrowLeft"]) await chart.press(key);
  expect(await chart.getAttribute("aria-valuetext")).toBe("10 Mar 2026, 22:00: 2xx 40, 3xx 0, 4xx 300, 5xx 20");
  for (const key of ["Shift+ArrowRight", "Enter"]) await chart.press(key);
  await expectRequests(page, 420);
  await card(page, "What changed").scrollIntoViewIfNeeded();
  await card(page, "What changed").getByRole("link", { name: FLOODER }).press("Enter");
  await expectRequests(page, 300);
  await expect.poll(() => keys(page, "Paths"), SOON).toEqual(["/login"]);
  await drawn(page);
  await expectUsable(page);
  await page.getByRole("link", { name: `Remove Client is ${FLOODER}` }).press("Enter");
  await expectRequests(page, 420);
  await page.keyboard.press("Tab");
  expect(await page.evaluate(() => document.activeElement.textContent)).toBe("Add a filter");
});

test("on a phone, a tap or a drag narrows the page, and a client low in a list brings its paths into view", async () => {
  const page = await openOn(SHOP, PHONE);
  const hour = await columnAt(page, 22, 24);
  await page.touchscreen.tap(hour.x, hour.y);
  await expectRequests(page, 360);
  const devTools = await page.context().newCDPSession(page);
  const [start, end] = [await columnAt(page, 10, 60), await columnAt(page, 54, 60)];
  await devTools.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [start] });
  await devTools.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: [end] });
  // A finger that lifts while it moves starts a fling, and the next tap would only stop that.
  await page.waitForTimeout(200);
  await devTools.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  await expectRequests(page, 45);
  expect(spanOf(page)).toBe("22:10-22:55");

  await card(page, "Clients").scrollIntoViewIfNeeded();
  await card(page, "Clients").getByRole("button", { name: "Show more" }).tap();
  await card(page, "Clients").getByRole("link", { name: "198.51.100.39" }).tap();
  await expect.poll(() => keys(page, "Paths"), SOON).toEqual(["/"]);
  for (const shown of [card(page, "Paths").locator(".key"), page.locator(".chip")]) {
    const { y } = await shown.boundingBox();
    expect(y > 50 && y < 780).toBe(true);
  }
  await card(page, "Records").scrollIntoViewIfNeeded();
  await drawn(page);
  await expectUsable(page);
});

test("a click asks only for the cards on screen, and cancels what it outdates", async () => {
  const page = await openOn(SHOP);
  const [asked, cancelled] = [[], []];
  const routeOf = (request) => new URL(request.url()).pathname.split("/").slice(4).join("/");
  page.on("request", (request) => asked.push(routeOf(request)));
  page.on("requestfailed", (request) => cancelled.push(routeOf(request)));
  await page.route(/status=5xx/, () => {});
  await card(page, "Requests").getByRole("link", { name: "5xx" }).click();
  const visible = ["series", "top/ip", "top/path"];
  await expect.poll(() => asked.toSorted(), SOON).toEqual(visible);
  await choose(page, "Requests", "4xx");
  await expectRequests(page, 300);
  expect([cancelled.toSorted(), [...new Set(asked)].sort()]).toEqual([visible, visible]);
  await card(page, "Agents").scrollIntoViewIfNeeded();
  await expect.poll(() => keys(page, "Agents"), SOON).toEqual(["curl/8"]);
});

test("the list finds a domain that it does not hold, and a pattern's domains are shown together", async () => {
  const page = await openOn(SHOP);
  const search = page.getByLabel("Find a domain");
  expect(await page.getByRole("link", { name: "site99.small.example" }).count()).toBe(0);
  for (const [text, requests] of [
    ["https://SITE99.small.example/a", 1],
    ["*.small.example", 120],
  ]) {
    await search.fill(text);
    await search.press("Enter");
    await expectRequests(page, requests);
  }
  await drawn(page);
  const [host] = await keys(page, "Hosts");
  await choose(page, "Hosts", host);
  await expectRequests(page, 1);
  await choose(page, "Filter", `Negate Host is ${host}`);
  await expectRequests(page, 119);
  await search.fill("nowhere");
  await page.getByText("No domain matches").waitFor();
});

test("usage has a month's figures, and its CSV is the API's", async () => {
  const page = await openOn("domains?domain=*&view=usage&month=2026-03");
  const rows = await card(page, "Usage").locator("tbody tr").allInnerTexts();
  expect(rows.slice(0, 2)).toEqual([
    "121 domains\t1,860\t1.44 MB\t",
    expect.stringMatching(/shop.example\s+1,740\t1.44 MB/),
  ]);
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Download CSV").click()]);
  expect(download.suggestedFilename()).toBe("usage-2026-03.csv");
  expect(readFileSync(await download.path(), "utf8")).toBe(
    await service.ok("GET", "/v1/usage?month=2026-03&format=csv"),
  );
  await expectUsable(page);
});

test("among very many domains, usage reads only the busiest, and the CSV still has each one once", async () => {
  const strays = Array.from({ length: 50 }, (_, index) => ({ host: `no host ${index}`, time: iso(START_MS) }));
  await logs.send(strays);
  const page = await open(ADMIN_TOKEN);
  await page.route("**/v1/domains?*", async (route) =>
    route.fulfill({ json: { ...(await (await route.fetch()).json()), total: 200_000 } }),
  );
  await visit(page, "domains?domain=*&view=usage&month=2026-03");
  expect(await card(page, "Usage").innerText()).toMatch(/Of 200,000 domains[\s\S]*shop.example\s+1,740/);
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Download CSV").click()]);
  const whole = await service.ok("GET", "/v1/usage?month=2026-03&format=csv");
  expect(whole).toMatch("_other,50");
  expect(
    readFileSync(await download.path(), "utf8")
      .split("\n")
      .sort(),
  ).toEqual(whole.split("\n").sort());
});

test("odd logs stay text, fit a phone, and do not pass for more than they hold", async () => {
  const markup = '<img src=x onerror="document.title=1"><script>document.title=1</script>';
  const long = ["a", "b", "c"].map((end) => ({
    path: `/${"x".repeat(300)}${end}`,
    userAgent: `a${"\u0489".repeat(120)}`,
  }));
  await logs.send(
    [...long, { path: `/${markup}`, userAgent: markup, referer: "javascript:alert(1)" }],
    "domain=markup.example",
  );
  const view = `domains?domain=markup.example&f1=referer:!=${encodeURIComponent(markup)}`;
  const page = await openOn(view, { ...PHONE, viewport: { width: 390, height: 6000 } });
  for (const name of ["Filter", "Paths", "Agents", "Records"])
    expect(await card(page, name).innerText()).toContain(markup);
  expect(await page.locator("body img, body script, a:not([href^='#/'])").count()).toBe(0);
  expect(await page.title()).toBe("Domains · edgetally");
  await expectUsable(page);

  expect((await keys(page, "Paths"))[0]).toBe(`/${"x".repeat(255)}…`);
  expect(await card(page, "Paths").locator("footer").innerText()).toMatch(/^A key that ends in … is cut at 256 bytes/);
  expect([await stat(page, "Bytes sent"), await card(page, "Bytes sent").count()]).toEqual(["–", 0]);

  // Breaches in this tab do not fail the test.
  const tab = await page.context().newPage();
  await tab.goto(service.url);
  await expect(tab.evaluate((html) => document.body.insertAdjacentHTML("beforeend", html), markup)).rejects.toThrow(
    "TrustedHTML",
  );
});

test("a link with a wrong zone, span or filter says so, and one of 0.2.0 still names its client", async () => {
  const page = await openOn(`${SHOP}&ip=${FLOODER}`);
  await expectRequests(page, 300);
  for (const [wrong, notice] of [
    ["zone=Mars", "time zone Mars"],
    ["from=noon", "RFC 3339"],
    ["f1=colour:red", "no dimension"],
  ]) {
    await visit(page, `${SHOP}&${wrong}`);
    await page.getByText(notice).first().waitFor();
  }
  await choose(page, "Filter", "Remove colour is red");
  await expectRequests(page, 1740);
});

test("bounds are drawn, estimates are marked, and a span that had to be widened says so", async () => {
  // A domain's rows are exact until it has enough of them for sketches. These fill 200 minutes, and 180 are kept.
  const time = (index: number) => iso(START_MS + (index % 200) * MINUTE_MS);
  await service.ok("PUT", "/v1/settings", { rowRetentionSeconds: 1 });
  for (const paths of [Array.from({ length: 80_000 }, (_, index) => `/${index}`), Array(100).fill("/late")])
    await logs.send(
      paths.map((path, index) => ({ path, time: time(index), ip: `192.0.2.${index % 7}` })),
      "domain=wide.example",
    );
  const page = await openOn(SHOP);
  // A fold in the background may move the bounds, so the page is held to the replies that it got.
  const replyDuring = async (url: RegExp, work: () => Promise<void>) =>
    (await Promise.all([page.waitForResponse(url), work()]))[0].json();
  const list = await replyDuring(/wide.example\/top\/path/, () => visit(page, "domains?domain=wide.example"));
  const [{ lower, upper }] = list.items;
  const row = card(page, "Paths").getByRole("listitem").first();
  const [certain, possible] = await Promise.all(
    [".certain", ".possible"].map((part) => row.locator(part).boundingBox()),
  );
  expect(possible.width / certain.width).toBeCloseTo((upper - lower) / lower, 2);
  expect(await row.innerText()).toContain(`${lower}+${upper - lower}`);

  await service.setClock(Date.now() + HOUR_MS);
  await service.cron();
  const { total: summary } = await replyDuring(/series.*ip=/, () => choose(page, "Clients", "192.0.2.1"));
  const [count, least, most] = [summary.requests, summary.lower, summary.upper].map((each) =>
    each.toLocaleString("en"),
  );
  expect(await page.locator(".stat").first().innerText()).toMatch(new RegExp(`~${count}\\s+${least} to ${most}`));
  expect(await card(page, "Clients").innerText()).toMatch(/~[\d,]+\s+\S+ to \S+[\s\S]*99% intervals/);
  expect(await card(page, "Requests").locator(".estimate").count()).toBe(1);

  await visit(page, `domains?domain=wide.example&from=${time(3)}&to=${time(7)}`);
  await page.getByText("10 Mar 2026, 00:00 to 01:00 UTC").waitFor();
  await page.getByRole("link", { name: "Count only that span" }).click();
  await page.getByText("10 Mar 2026, 00:03 to 00:07 UTC").waitFor();
  await page.getByText("Each minute, by status, estimated").waitFor();
});
