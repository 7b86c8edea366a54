// What all the dashboard's pages share: signing in and out, links, freshness, small screens and Firefox.
import type { Page } from "playwright-core";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { signInLink } from "../../src/cli/connection.ts";
import { fillWithDemo } from "../../src/cli/demo/demo.ts";
import { Client } from "../../src/client/index.ts";
import { drawn, launchFirefox, PHONE } from "../harness/browser.ts";
import { button, card, dashboardForFile, expectUsable, SOON, stat } from "../harness/dashboard.ts";
import { serviceForFile } from "../harness/hooks.ts";
import { ADMIN_TOKEN } from "../harness/service.ts";

const PAGES = ["domains", "devices", "campaigns", "pipeline"];
const SHOP = "shop.demo.example";
const TICK_MS = 30_000;

const service = serviceForFile();
const { open, visit } = dashboardForFile(service);

const press = (page: Page, name: string) => button(page, name).click();
const form = (page: Page) => page.getByRole("button", { name: "Sign in" });
const stored = (page: Page) => page.evaluate(() => localStorage.length + sessionStorage.length);
const heading = (page: Page) => page.getByRole("heading", { level: 1 }).innerText();
const tokenFor = (grant: object) => service.ok("POST", "/v1/tokens", { name: "viewer", scopes: ["read"], ...grant });

/** Opens an address in the tab as it is, as pasting one does. */
async function paste(page: Page, token: string) {
  await page.goto(signInLink(service.url, token));
  await page.waitForURL((url) => !url.hash.includes("token"));
  await drawn(page);
}

test("the empty dashboard says how to fill it", async () => {
  const page = await open(ADMIN_TOKEN);
  await page.getByText("No traffic yet").waitFor();
  await expectUsable(page);
});

describe("with the demo's data", () => {
  beforeAll(async () => {
    await fillWithDemo(new Client({ url: service.url, token: ADMIN_TOKEN }));
    await service.ok("PUT", "/v1/spaces/zoo", { timeZone: "UTC" });
  });

  test("signing out empties the storage, and a link then signs in again or says why not", async () => {
    const page = await open();
    await page.keyboard.type("wrong\n");
    expect(await page.getByRole("alert").innerText()).toMatch("unknown or was revoked");
    await expectUsable(page);
    for (let round = 0; round < 2; round++) {
      await paste(page, ADMIN_TOKEN);
      await paste(page, ADMIN_TOKEN);
      await press(page, "Sign out");
      await form(page).waitFor();
      await drawn(page);
      expect([await form(page).count(), await stored(page)]).toEqual([1, 0]);
    }
    const { id, token } = await tokenFor({ domains: [SHOP] });
    await service.ok("DELETE", `/v1/tokens/${id}`);
    await paste(page, token);
    expect(await page.getByRole("alert").innerText()).toMatch("revoked");
  });

  test("signing out reaches the other tabs, even one that keeps its own token and is away", async () => {
    const first = await open();
    const [second, away] = [await first.context().newPage(), await first.context().newPage()];
    for (const page of [first, second, away]) {
      await page.goto(`${service.url}/#/devices`);
      await page.getByLabel("Stay signed in").uncheck();
      await page.getByLabel("Token").fill(ADMIN_TOKEN);
      await form(page).click();
      await page.getByRole("button", { name: "Sign out" }).waitFor();
    }
    await away.goto("about:blank");
    await press(first, "Sign out");
    await away.goBack();
    for (const page of [first, second, away]) {
      await form(page).waitFor();
      expect(await stored(page)).toBe(0);
    }
  });

  test("a page that loads while the API fails says so, and then recovers unless it is signed out", async () => {
    const page = await open(ADMIN_TOKEN);
    await page.route("**/v1/**", (route) => route.abort());
    await page.reload();
    expect(await page.getByRole("alert").innerText()).toMatch("No reply");
    await page.unrouteAll();
    await card(page, "Requests").waitFor();

    const waiting = await page.context().newPage();
    await waiting.route("**/v1/**", (route) => route.abort());
    await waiting.goto(service.url);
    await waiting.getByRole("alert").waitFor();
    await press(page, "Sign out");
    await form(waiting).waitFor();
  });

  test("a link holds what the page chose by itself, and another token is told what it cannot see", async () => {
    const page = await open(ADMIN_TOKEN);
    const links = [page.url()];
    expect(Object.fromEntries(new URLSearchParams(page.url().split("?")[1]))).toEqual({ domain: SHOP, window: "24h" });
    for (const view of ["devices", "pipeline"]) {
      await visit(page, view);
      links.push(page.url());
    }
    expect(links[1]).toMatch("space=synthetic-demo");
    await page.goBack();
    await page.goBack();
    expect(page.url()).toBe(links[0]);

    const { id, token } = await tokenFor({ domains: ["api.demo.example"], spaces: ["zoo"] });
    await paste(page, token);
    expect(await page.locator("body").innerText()).not.toMatch(/shop\.demo|Send a log|Pipeline/);
    for (const [index, notice] of [
      /no domain.*shop\.demo/,
      /no space synthetic-demo/,
      /may not see the page/,
    ].entries()) {
      await page.goto(links[index]);
      await page.getByText(notice).waitFor();
      expect(await page.locator(".stat").count()).toBe(0);
    }
    await visit(page, "domains");
    await service.ok("DELETE", `/v1/tokens/${id}`);
    await press(page, "Refresh");
    await form(page).waitFor();
  });

  test("a page stays where it is when another domain becomes the busiest, or a space is made", async () => {
    const { token } = await tokenFor({ domains: ["*.stay.example"], spaces: ["*"] });
    await service.ok("POST", "/v1/logs?domain=a.stay.example", [{ status: 200 }]);
    const page = await open(token);
    await service.ok("POST", "/v1/logs?domain=b.stay.example", [{ status: 200 }, { status: 404 }]);
    await press(page, "Refresh");
    await page.getByRole("link", { name: "b.stay.example" }).waitFor();
    expect(await heading(page)).toBe("a.stay.example");

    await visit(page, "devices");
    await service.ok("PUT", "/v1/spaces/aviary", { timeZone: "UTC" });
    await press(page, "Refresh");
    await page.getByRole("option", { name: "aviary" }).waitFor({ state: "attached" });
    expect(await heading(page)).toMatch("synthetic-demo");
  });

  test("when a refresh fails or hangs, the figures stay and are marked as old", async () => {
    const page = await open();
    await page.clock.install();
    await page.goto(signInLink(service.url, ADMIN_TOKEN));
    // The token is stored only once the service has accepted it.
    await page.getByRole("button", { name: "Sign out" }).waitFor();
    await page.reload();
    await visit(page, "domains?domain=media.demo.example&window=1h");
    const [requests, updated] = [await stat(page, "Requests"), await page.locator(".updated").innerText()];
    expect(updated).toMatch(/Updated \d\d:\d\d:\d\d/);
    const warning = page.getByText("may be out of date");

    await page.route("**/v1/**", (route) => route.abort());
    // The outage outlasts the window.
    await page.clock.fastForward("02:00:00");
    expect(await warning.innerText()).toMatch(new RegExp(`No reply.*from ${updated.slice(-8)}`));
    await page.locator("[data-stale] .stats").waitFor();
    expect(await stat(page, "Requests")).toBe(requests);
    await page.unrouteAll();
    await press(page, "Refresh");
    await page.getByText("up to the newest record").waitFor();
    await drawn(page);
    expect(await warning.count()).toBe(0);
    expect(await page.locator(".updated").innerText()).not.toBe(updated);
    const recovered = await stat(page, "Requests");

    await page.route("**/v1/**", () => {});
    await Promise.all([page.waitForRequest("**/series*"), page.clock.fastForward(TICK_MS)]);
    await page.clock.fastForward(9000);
    expect(await warning.innerText()).toMatch("taking long");
    expect(await stat(page, "Requests")).toBe(recovered);
  });

  test("on a phone, every page fits, and each figure of a table is on screen with its label", async () => {
    const page = await open(ADMIN_TOKEN, PHONE);
    for (const view of [...PAGES, "domains?domain=*&view=usage"]) {
      await visit(page, view);
      const hidden = await page.$$eval(".stacks :is(td, tbody th)", (cells) =>
        cells.filter((cell) => cell.getBoundingClientRect().right > 390).map((cell) => cell.textContent),
      );
      expect([view, hidden, await page.evaluate(() => document.documentElement.scrollWidth)]).toEqual([view, [], 390]);
    }
    const labels = await page.$$eval("tbody tr:last-child td", (cells) =>
      cells.map((cell) => getComputedStyle(cell, "::before").content),
    );
    expect(labels).toEqual(['"Requests"', '"Bytes sent"', '"Bandwidth, p95"']);
  });

  test("with text of twice the size, every page fits and Sign out stays on screen", async () => {
    const page = await open(ADMIN_TOKEN, { viewport: PHONE.viewport });
    const devTools = await page.context().newCDPSession(page);
    await devTools.send("Page.setFontSizes", { fontSizes: { standard: 32, fixed: 26 } });
    for (const view of [...PAGES, `domains?domain=${SHOP}&f1=user_agent:=Demo flood/1.0`]) {
      await visit(page, view);
      expect(await page.evaluate(() => getComputedStyle(document.body).fontSize)).toBe("28px");
      const { x, width } = await page.getByRole("button", { name: "Sign out" }).boundingBox();
      expect([view, x + width <= 390, await page.evaluate(() => document.documentElement.scrollWidth)]).toEqual([
        view,
        true,
        390,
      ]);
    }
  });

  test("the theme follows a dark system until it is switched", async () => {
    const page = await open(ADMIN_TOKEN, { colorScheme: "dark" });
    const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
    expect(await background()).toBe("rgb(12, 14, 19)");
    await press(page, "Light or dark");
    expect(await background()).toBe("rgb(246, 247, 249)");
  });

  test("Firefox signs in, filters, drags over a span, draws every page and signs out", async () => {
    const firefox = await launchFirefox();
    onTestFinished(() => firefox.close());
    const page = await firefox.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error));
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    const requests = () => page.$eval(".stat strong", ({ textContent }) => textContent);
    async function expectRequests(filter: string) {
      const query = new URLSearchParams((await page.evaluate(() => location.hash)).split("?")[1]);
      const span = query.has("from") ? `from=${query.get("from")}&to=${query.get("to")}` : "window=3d";
      const summary = await service.ok("GET", `/v1/domains/${SHOP}/summary?${span}&${filter}`);
      await expect.poll(requests, SOON).toBe(summary.requests.toLocaleString("en"));
    }

    await page.goto(signInLink(service.url, ADMIN_TOKEN));
    await page.locator(".key ::-p-text(203.0.113.66)").click();
    await expectRequests("ip=203.0.113.66");
    await drawn(page);
    await page.evaluate(() => scrollTo(0, 0));
    const { x, y, width } = await (await page.$(".chart")).boundingBox();
    await page.mouse.move(x + width / 2, y + 50);
    await page.mouse.down();
    await page.mouse.move(x + width - 10, y + 50, { steps: 3 });
    await page.mouse.up();
    await page.waitForFunction(() => location.hash.includes("from="));
    await page.locator("[aria-label^=Negate]").click();
    await expectRequests("ip=!203.0.113.66");

    for (const view of PAGES.slice(1)) {
      await page.evaluate((hash) => location.assign(hash), `#/${view}?space=synthetic-demo`);
      await drawn(page);
      const counts = await page.evaluate(() =>
        [".stat", "[role=alert]"].map((each) => document.querySelectorAll(each).length),
      );
      expect([view, counts[0] > 0, counts[1]]).toEqual([view, true, 0]);
    }
    await page.locator("[aria-label='Sign out']").click();
    await page.waitForSelector("[name=token]");
    expect([await page.evaluate(() => localStorage.length), faults]).toEqual([0, []]);
  });
});
