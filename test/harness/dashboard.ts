// What the dashboard's test files share.

import axe from "axe-core";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { signInLink } from "../../src/cli/connection.ts";
import { DAY_MS } from "../../src/platform/units.ts";
import { drawn, launchBrowser, openPage } from "./browser.ts";

export const SOON = { timeout: 30_000 };

export const card = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

export const button = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true });

export const stat = (page: Page, label: string) =>
  page
    .locator(".stat", { has: page.getByText(label, { exact: true }) })
    .locator("strong")
    .innerText();

/** Fails if axe finds a fault in the page as it is now, or if the page is wider than the screen. */
export async function expectUsable(page: Page): Promise<void> {
  if (!(await page.evaluate("Boolean(window.axe)"))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate<axe.AxeResults>(`axe.run({ resultTypes: ["violations"] })`);
  expect(
    violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)),
  ).toEqual([]);
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(page.viewportSize().width);
}

/** One browser for a file's tests. */
export function dashboardForFile(service: { url: string }) {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  /** Fails the test if the page throws, breaches its policy or asks another origin for anything. */
  async function open(token?: string, options: BrowserContextOptions = {}): Promise<Page> {
    const { page, faults } = await openPage(browser, token ? signInLink(service.url, token) : service.url, options);
    page.on("request", (request) => new URL(request.url()).origin === service.url || faults.push(request.url()));
    onTestFinished(async () => {
      await page.context().close();
      expect(faults).toEqual([]);
    });
    await drawn(page);
    return page;
  }

  async function visit(page: Page, view: string): Promise<void> {
    await page.goto(`${service.url}/#/${view}`);
    await drawn(page);
  }

  return { open, visit };
}

/** A time zone in which it is now between 12:00 and 13:00, so that no test runs into a space's midnight. */
export function zoneAtNoon() {
  const hours = 12 - new Date().getUTCHours();
  const nowMs = Date.now() + hours * 3_600_000;
  return {
    timeZone: `Etc/GMT${hours > 0 ? "-" : "+"}${Math.abs(hours)}`,
    hours,
    daysAgo: (days: number) => new Date(nowMs - days * DAY_MS).toISOString().slice(0, 10),
  };
}

/** The settings in a page's address. */
export const settingsOf = (page: Page) => Object.fromEntries(new URLSearchParams(page.url().split("?")[1]));

/** The text of each cell of a table's body, by row. */
export const rowsOf = (region: Locator) =>
  region
    .locator("tbody tr")
    .evaluateAll((rows) => rows.map((row) => Array.from(row.children, (cell) => cell.textContent.trim())));
