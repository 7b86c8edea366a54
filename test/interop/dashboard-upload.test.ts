import { gzipSync } from "node:zlib";
import type { Page } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { signInLink } from "../../src/cli/connection.ts";
import { Client } from "../../src/client/index.ts";
import { PART_BYTES } from "../../src/client/parts.ts";
import { drawn, launchBrowser, openPage, PHONE } from "../harness/browser.ts";
import { button, dashboardForFile, expectUsable, SOON, stat } from "../harness/dashboard.ts";
import { serviceForFile } from "../harness/hooks.ts";
import { ADMIN_TOKEN } from "../harness/service.ts";

const service = serviceForFile();
const { open } = dashboardForFile(service);

/** Lines of a combined log, with the host first if there is one. */
const log = (host: string, count: number, path = "/page") =>
  Array.from(
    { length: count },
    (_, index) =>
      `${host && `${host}:443 `}192.0.2.7 - - [01/May/2019:10:00:00 +0000] "GET ${path}/${index} HTTP/1.1" 200 5 "-" "-"\n`,
  ).join("");
const requests = async (domain: string) =>
  (await service.request("GET", `/v1/domains/${domain}/summary`)).body.requests;
const dialog = (page: Page) => page.getByRole("dialog", { name: "Send logs" });
const result = (page: Page, name: string) => dialog(page).locator(".rows > li", { hasText: name });
const settled = (page: Page) => page.getByRole("button", { name: "Stop" }).waitFor({ state: "detached" });

async function choose(page: Page, files: Record<string, string | Buffer>) {
  if (await dialog(page).count()) await dialog(page).getByRole("button", { name: "Close" }).click();
  await page
    .locator("input[type=file]")
    .setInputFiles(
      Object.entries(files).map(([name, content]) => ({ name, mimeType: "text/plain", buffer: Buffer.from(content) })),
    );
  await dialog(page).waitFor();
}

async function send(page: Page, files: Record<string, string | Buffer>) {
  await choose(page, files);
  await settled(page);
}

async function answer(page: Page, domain: string) {
  await page.getByLabel("Which domain").fill(domain);
  await page.keyboard.press("Enter");
  await page.getByLabel("Which domain").waitFor({ state: "detached" });
  await settled(page);
}

test("a dropped log asks for its domain until one is right, shows its bad lines, and opens on its figures", async () => {
  const page = await open(ADMIN_TOKEN);
  const cutShort = '192.0.2.7 - - [01/May/2019:10:00:00 +0000] "GET /<b>ca';
  const dataTransfer = await page.evaluateHandle(
    (bytes) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([Uint8Array.from(bytes)], "old.log.gz"));
      return transfer;
    },
    [...gzipSync(`${log("", 2, "/old")}${cutShort}\n`)],
  );
  await page.dispatchEvent("main", "drop", { dataTransfer });
  await page.locator(".question input:focus").waitFor();
  await page.keyboard.type("old example\n");
  expect(await dialog(page).getByRole("alert").innerText()).toMatch("domain");
  expect(await page.getByLabel("Which domain").inputValue()).toBe("old example");
  await expectUsable(page);
  await answer(page, "old.example");
  expect(await dialog(page).innerText()).toMatch(
    /Counted 2 requests as combined, for old.example[\s\S]*Line 3: .*not cut short/,
  );
  expect(await dialog(page).locator("pre").innerText()).toBe(cutShort);
  expect(await dialog(page).locator("mark").innerText()).toBe("GET /<b>ca");
  await page.keyboard.press("Escape");
  await expect.poll(() => stat(page, "Requests"), SOON).toBe("2");
});

test("each line counts once: beside another file, grown, shortened, gzipped, and days later", async () => {
  const page = await open(ADMIN_TOKEN);
  await send(page, { "a.log": log("once.example", 600) });
  await service.setClock(Date.now() + 3 * 86_400_000);
  await service.runAlarms();
  await send(page, { "a.log": log("once.example", 1000), "bare.log": log("", 4, "/bare") });
  await answer(page, "bare.example");
  expect(await result(page, "a.log").innerText()).toMatch(/Passed over .* Counted 400 requests/);
  await send(page, { "short.log": log("once.example", 300), "a.log.gz": gzipSync(log("once.example", 1000)) });
  expect(await dialog(page).getByText("There is nothing new.").count()).toBe(2);
  await send(page, { "bare.log": log("", 6, "/bare") });
  expect([await requests("once.example"), await requests("bare.example")]).toEqual([1000, 6]);

  await service.ok("DELETE", "/v1/domains/bare.example");
  await page.getByRole("button", { name: "Send all of it again" }).click();
  await page
    .getByRole("dialog", { name: "Send all of bare.log again?" })
    .getByRole("button", { name: "Send all" })
    .click();
  await answer(page, "right.example");
  expect(await requests("right.example")).toBe(6);
});

test("a log that another sender has sent counts once beside a file without hosts", async () => {
  await new Client({ url: service.url, token: ADMIN_TOKEN }).sendLog(log("other.example", 4));
  const page = await open(ADMIN_TOKEN);
  await send(page, { "bare.log": log("", 2, "/beside"), "hosts.log": log("other.example", 4) });
  await answer(page, "beside.example");
  expect(await result(page, "hosts.log").innerText()).toMatch("4 had been counted already");
  expect(await requests("other.example")).toBe(4);
});

test("on a phone, each of several files has its own result, and none stops the others", async () => {
  await service.ok("PUT", "/v1/sources/piped", { logFormat: "$time_iso8601|$host|$status" });
  const page = await open(ADMIN_TOKEN, PHONE);
  await send(page, {
    "first.log": log("first.example", 2),
    "own.txt": "2019-05-01T10:00:00Z|own.example|200\n",
    "cut.gz": gzipSync(log("cut.example", 500)).subarray(0, 300),
    "empty.log": "",
    "joined.gz": Buffer.concat([gzipSync(log("joined.example", 2)), gzipSync(log("second.example", 3))]),
  });
  expect(await dialog(page).locator(".rows > li").allInnerTexts()).toEqual([
    expect.stringMatching(/Counted 2 requests .* for first.example/),
    expect.stringMatching(/No line could be taken[\s\S]*not in a known log format/),
    expect.stringMatching(/Refused\s+The gzip body is cut short/),
    expect.stringMatching("There were no lines in it"),
    expect.stringMatching(/Counted 5 requests .* for joined.example, second.example/),
  ]);
  await expectUsable(page);
  await page.getByRole("button", { name: "Send to this source" }).tap();
  await result(page, "own.txt").getByText("for own.example").waitFor();
  expect(await requests("cut.example")).toBeUndefined();
});

test("a token for some domains is asked which, and told when it names another", async () => {
  const { token } = await service.ok("POST", "/v1/tokens", {
    name: "shop",
    scopes: ["ingest"],
    domains: ["shop.example"],
  });
  const page = await open(token);
  await send(page, { "access.log": log("", 3, "/shop") });
  expect(await page.getByLabel("Which domain").inputValue()).toBe("shop.example");
  await page.getByLabel("Which domain").fill("shpo.example");
  await page.keyboard.press("Enter");
  expect(await dialog(page).getByRole("alert").innerText()).toBe("This token may not write to shpo.example.");
  await answer(page, "shop.example");
  expect(await requests("shop.example")).toBe(3);
});

test("a large log whose end lacks hosts asks first, and a broken upload says what is stored and goes on from there", async () => {
  const lines = Math.ceil(PART_BYTES / 1000);
  const page = await open(ADMIN_TOKEN);
  await send(page, { "large.gz": gzipSync(log("large.example", lines, `/${"x".repeat(1000)}`) + log("", 5, "/end")) });
  expect(await requests("large.example")).toBeUndefined();

  // The second part is stored, and its reply is lost.
  await page.route(/\/v1\/logs/, async (route) => {
    if (!/^part-at-[1-9]/.test(route.request().headers()["idempotency-key"])) return route.continue();
    await route.fetch();
    await route.abort();
  });
  await page.getByLabel("Which domain").fill("end.example");
  await page.keyboard.press("Enter");
  await dialog(page)
    .getByText(/No reply from .* Trying again/)
    .waitFor();
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "Trying again" }).click();
  await page.getByRole("button", { name: "Stop" }).click();
  await settled(page);
  expect(await dialog(page).innerText()).toMatch(/Not finished\s+Counted 7,\d{3} requests[\s\S]*You stopped it/);

  await page.getByRole("button", { name: "Try again" }).click();
  await dialog(page).getByText("Trying again").waitFor();
  await page.keyboard.press("Escape");
  await page.unrouteAll({ behavior: "wait" });
  await dialog(page).getByText("had been counted already").waitFor();
  await drawn(page);
  expect([await requests("large.example"), await requests("end.example")]).toEqual([lines, 5]);
});

test("over plain HTTP from another machine, where browsers withhold some APIs, a log is sent and nothing offers to copy", async () => {
  const origin = "http://plain.test";
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const { page, faults } = await openPage(browser, "about:blank");
  await page.route(`${origin}/**`, async (route) => {
    await route.fulfill({ response: await route.fetch({ url: route.request().url().replace(origin, service.url) }) });
  });
  await page.goto(signInLink(origin, ADMIN_TOKEN));
  await drawn(page);
  expect(await page.evaluate("isSecureContext")).toBe(false);
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "plain.log", mimeType: "text/plain", buffer: Buffer.from(log("plain.example", 3)) });
  await page.waitForURL(/domain=plain\.example/);
  expect([faults, await requests("plain.example")]).toEqual([[], 3]);

  await service.ok("PUT", "/v1/spaces/plain", {});
  await page.goto(`${origin}/#/devices?space=plain`);
  await page.locator(".command").first().waitFor();
  expect(await button(page, "Copy").count()).toBe(0);
});
