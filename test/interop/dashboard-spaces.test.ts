import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { signInLink } from "../../src/cli/connection.ts";
import { fillWithDemo } from "../../src/cli/demo/demo.ts";
import { Client } from "../../src/client/index.ts";
import { drawn, launchBrowser, openPage } from "../harness/browser.ts";
import { mustRun, scratch } from "../harness/commands.ts";
import { serviceForFile } from "../harness/hooks.ts";
import { ADMIN_TOKEN } from "../harness/service.ts";

const service = serviceForFile();
let browser: Browser;
beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(() => browser.close());

async function open(view: string) {
  const { page, faults } = await openPage(browser, signInLink(service.url, ADMIN_TOKEN));
  onTestFinished(async () => {
    await page.context().close();
    expect(faults).toEqual([]);
  });
  await drawn(page);
  await page.goto(`${service.url}/#/${view}`);
  await drawn(page);
  return page;
}

test.each([
  ["devices", "Active devices"],
  ["campaigns", "welcome"],
])("the command of the empty %s page fills it", async (view, filled) => {
  const home = scratch(service.url);
  onTestFinished(home.remove);
  const page = await open(view);
  const command = await page.locator("pre", { hasText: "curl" }).innerText();
  expect(await mustRun("sh", ["-c", command], home.options)).not.toMatch("about:blank");
  await page.getByRole("button", { name: "Refresh" }).click();
  await page.getByText(filled, { exact: true }).waitFor();
});

test("the demo's pages show the API's figures", async () => {
  const { space, devices } = await fillWithDemo(new Client({ url: service.url, token: ADMIN_TOKEN }));
  const [first] = (await service.ok("GET", `/v1/spaces/${space}/retention?from=-13d`)).cohorts;
  const page = await open(`devices?space=${space}`);
  expect(await page.locator(".stats").innerText()).toContain(devices.toLocaleString("en"));
  expect(await page.locator(`[title="${first.retained[1]} of ${first.size}"]`).count()).toBeGreaterThan(0);

  const { reach, campaigns } = await service.ok("GET", `/v1/spaces/${space}/kpis`);
  const text = await (await open(`campaigns?space=${space}`)).locator("main").innerText();
  expect(text).toContain(`${(100 * reach.share).toFixed(1)}%`);
  expect(text).toContain(campaigns[0].funnel.eligible.toLocaleString("en"));
});
