import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { signInLink } from "../../src/cli/connection.ts";
import { fillWithDemo } from "../../src/cli/demo/demo.ts";
import { Client } from "../../src/client/index.ts";
import { drawn, launchBrowser, openPage } from "../harness/browser.ts";
import { mustRun, scratch } from "../harness/commands.ts";
import { serviceForFile } from "../harness/hooks.ts";
import { ADMIN_TOKEN } from "../harness/service.ts";

const PAGES = ["domains", "devices", "campaigns", "pipeline"];
const SOON = { timeout: 30_000 };

const service = serviceForFile();
let browser: Browser;
const count = (number: number) => number.toLocaleString("en");
const card = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
const stat = (page: Page, label: string) =>
  page
    .locator(".stat", { has: page.getByText(label, { exact: true }) })
    .locator("strong")
    .innerText();

/** Fails the test if the page throws, breaches its policy or asks another origin for anything. */
async function open(token?: string, options = {}) {
  const { page, faults } = await openPage(browser, token ? signInLink(service.url, token) : service.url, options);
  page.on("request", (request) => request.url().startsWith(`${service.url}/`) || faults.push(request.url()));
  onTestFinished(async () => {
    await page.context().close();
    expect(faults).toEqual([]);
  });
  await drawn(page);
  return page;
}

async function visit(page: Page, view: string) {
  await page.goto(`${service.url}/#/${view}`);
  await drawn(page);
}

beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(async () => {
  await browser.close();
});

test("signing in takes a right token, which leaves the address, and signing out forgets it", async () => {
  const page = await open();
  await page.keyboard.type("wrong\n");
  expect(await page.getByRole("alert").innerText()).toMatch("unknown or was revoked");
  await page.goto(signInLink(service.url, ADMIN_TOKEN));
  await page.getByText("No traffic yet").waitFor();
  expect(page.url()).not.toMatch(ADMIN_TOKEN);
  await page.reload();
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.reload();
  expect(await page.getByLabel("Token").inputValue()).toBe("");
});

test.each([
  ["devices", "Active devices"],
  ["campaigns", "welcome"],
])("the command of the empty %s page fills it", async (view, filled) => {
  const home = scratch(service.url);
  onTestFinished(home.remove);
  const page = await open(ADMIN_TOKEN);
  await visit(page, view);
  const command = await page.locator("pre", { hasText: "curl" }).innerText();
  expect(await mustRun("sh", ["-c", command], home.options)).not.toMatch("about:blank");
  await page.getByRole("button", { name: "Refresh" }).click();
  await page.getByText(filled, { exact: true }).waitFor();
});

test("an old log is shown up to its newest record", async () => {
  const line = (day) => `192.0.2.7 - - [0${day}/May/2019:10:00:00 +0000] "GET /old HTTP/1.1" 200 5 "-" "-"\n`;
  await new Client({ url: service.url, token: ADMIN_TOKEN }).sendLog(line(1) + line(4), { domain: "old.example" });
  const page = await open(ADMIN_TOKEN);
  await expect.poll(() => stat(page, "Requests"), SOON).toBe("2");
  await page.getByRole("link", { name: "24h" }).click();
  await page.getByText("4 May 2019, 11:00 UTC, up to the newest record").waitFor();
  expect(await stat(page, "Requests")).toBe("1");
});

test("markup in a log stays text, and the policy would stop it if it did not", async () => {
  const markup = '<img src=x onerror="document.title=1"><script>document.title=1</script>';
  await service.ok("POST", "/v1/logs?domain=markup.example", {
    status: 500,
    path: `/${markup}`,
    userAgent: markup,
    referer: "javascript:alert(1)",
  });
  const { page } = await openPage(browser, signInLink(service.url, ADMIN_TOKEN));
  await drawn(page);
  await visit(page, `domains?domain=markup.example&ip=${encodeURIComponent(markup)}`);
  for (const name of ["Paths with errors", "User agents"]) expect(await card(page, name).innerText()).toContain(markup);
  expect(await page.locator("body img, body script, a:not([href^='#/'])").count()).toBe(0);
  await expect(page.evaluate((html) => document.body.insertAdjacentHTML("beforeend", html), markup)).rejects.toThrow(
    "TrustedHTML",
  );
  expect(await page.title()).toBe("Domains · edgetally");
});

test("a count that is not exact has its bounds drawn", async () => {
  // A domain's rows are exact until it has enough of them for sketches.
  for (const paths of [Array.from({ length: 80_000 }, (_, index) => `/${index}`), Array(100).fill("/late")]) {
    await service.ok(
      "POST",
      "/v1/logs?domain=wide.example",
      paths.map((path) => ({ status: 200, path })),
    );
  }
  const [{ lower, upper }] = (await service.ok("GET", "/v1/domains/wide.example/top/path")).items;
  const page = await open(ADMIN_TOKEN);
  await visit(page, "domains?domain=wide.example");
  const row = card(page, "Paths").getByRole("listitem").first();
  const [certain, possible] = await Promise.all(
    [".certain", ".possible"].map((part) => row.locator(part).boundingBox()),
  );
  expect(possible.width / certain.width).toBeCloseTo((upper - lower) / lower, 2);
  expect(await row.innerText()).toContain(`${lower}+${upper - lower}`);
});

test("a token sees only its own pages and domains, and is signed out once revoked", async () => {
  const { id, token } = await service.ok("POST", "/v1/tokens", {
    name: "one",
    scopes: ["read"],
    domains: ["old.example"],
  });
  const page = await open(token);
  expect(await page.getByRole("navigation", { name: "Pages" }).innerText()).toBe("Domains");
  expect(await page.locator("body").innerText()).not.toMatch(/markup\.example|Send a log/);
  await service.ok("DELETE", `/v1/tokens/${id}`);
  await page.getByRole("button", { name: "Refresh" }).click();
  await page.getByLabel("Token").waitFor();
});

test("the demo's pages show the API's figures, and a keyboard leads from a flood to what it fetched", async () => {
  const demo = await fillWithDemo(new Client({ url: service.url, token: ADMIN_TOKEN }));
  const page = await open(ADMIN_TOKEN);
  await visit(page, "domains?domain=shop.demo.example&window=all");
  expect(await stat(page, "Requests")).toBe(
    count((await service.ok("GET", "/v1/domains/shop.demo.example/summary")).requests),
  );
  await page.getByRole("link", { name: "24h" }).press("Enter");
  await page.getByText("Each hour, by status").waitFor();
  const chart = page.getByRole("slider", { name: "Requests" });
  for (const key of ["End", "ArrowLeft", "ArrowLeft"]) await chart.press(key);
  expect(await chart.getAttribute("aria-valuetext")).toMatch(/2xx \d+, 3xx \d+, 4xx \d{3}/);
  await chart.press("Enter");
  await page.getByRole("link", { name: "203.0.113.66" }).press("Enter");
  await expect
    .poll(() => card(page, "Fetched by 203.0.113.66").getByRole("listitem").allInnerTexts(), SOON)
    .toEqual([expect.stringMatching("/login"), expect.stringMatching("/password-reset")]);

  await visit(page, "devices");
  const [first] = (
    await service.ok(
      "GET",
      `/v1/spaces/${demo.space}/retention?from=${new Date(Date.now() - 13 * 86_400_000).toISOString().slice(0, 10)}`,
    )
  ).cohorts;
  expect(await stat(page, "All devices")).toBe(count(demo.devices));
  expect(
    await card(page, "Retention").locator(`[title="${first.retained[1]} of ${first.size}"]`).count(),
  ).toBeGreaterThan(0);

  await visit(page, "campaigns");
  const { reach, campaigns } = await service.ok("GET", `/v1/spaces/${demo.space}/kpis`);
  expect(await stat(page, "Devices reached")).toBe(`${(100 * reach.share).toFixed(1)}%`);
  expect(await card(page, campaigns[0].name).innerText()).toContain(count(campaigns[0].funnel.eligible));
});

test("every page fits a small phone, and follows or overrides a dark system", async () => {
  const page = await open(ADMIN_TOKEN, { viewport: { width: 340, height: 700 }, colorScheme: "dark" });
  for (const view of [...PAGES, "domains?domain=markup.example"]) {
    await visit(page, view);
    expect([view, await page.evaluate(() => document.documentElement.scrollWidth)]).toEqual([view, 340]);
  }
  const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  expect(await background()).toBe("rgb(12, 14, 19)");
  await page.getByRole("button", { name: "Light or dark" }).click();
  expect(await background()).toBe("rgb(246, 247, 249)");
});
