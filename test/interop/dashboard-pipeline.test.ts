import { gzipSync } from "node:zlib";
import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { signInLink } from "../../src/cli/connection.ts";
import { drawn, launchBrowser, openPage } from "../harness/browser.ts";
import { serviceForFile } from "../harness/hooks.ts";
import { ADMIN_TOKEN } from "../harness/service.ts";

const SOON = { timeout: 30_000 };

const service = serviceForFile();
let browser: Browser;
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

test("an old log that is dropped on the page asks for its domain, counts once and is shown", async () => {
  const page = await open(ADMIN_TOKEN);
  const line = (day) => `192.0.2.7 - - [0${day}/May/2019:10:00:00 +0000] "GET /old HTTP/1.1" 200 5 "-" "-"\n`;
  const bytes = [...gzipSync(`${line(1)}${line(4)}junk\n`)];
  for (const outcome of [/Counted 2 requests[\s\S]*Line 3/, /2 had been counted already/]) {
    const dataTransfer = await page.evaluateHandle((bytes) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([Uint8Array.from(bytes)], "old.log.gz"));
      return transfer;
    }, bytes);
    await page.dispatchEvent("main", "drop", { dataTransfer });
    await page.getByLabel("Which domain").fill("old.example");
    await page.keyboard.press("Enter");
    await expect.poll(() => page.getByRole("dialog").innerText(), SOON).toMatch(outcome);
    await page.keyboard.press("Escape");
  }
  await expect.poll(() => stat(page, "Requests"), SOON).toBe("2");
  await page.getByRole("link", { name: "24h" }).click();
  await page.getByText("4 May 2019, 11:00 UTC, up to the newest record").waitFor();
  expect(await stat(page, "Requests")).toBe("1");
});

test("Pipeline shows why lines were refused, and takes a snapshot", async () => {
  await service.ok("POST", "/v1/logs?domain=old.example", [{ status: 200 }, { path: "/" }]);
  const page = await open(ADMIN_TOKEN);
  await visit(page, "pipeline");
  expect(await card(page, "Refused lines").innerText()).toMatch("no status");
  await page.getByRole("button", { name: "Snapshot now" }).click();
  await expect.poll(() => card(page, "Snapshots").innerText(), SOON).not.toMatch("never");
});
