import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium } from "playwright-core";
import puppeteer from "puppeteer-core";

const DESKTOP = { width: 1360, height: 900 };
export const PHONE = { viewport: { width: 390, height: 844 }, isMobile: true, hasTouch: true };

function onPath(program: string): string {
  const path = process.env.PATH.split(delimiter)
    .map((directory) => join(directory, program))
    .find(existsSync);
  if (!path) throw new Error(`${program} is not on PATH. \`source .ci/install-tools\` installs it.`);
  return path;
}

/** The Chromium on PATH, kept from calling anywhere by itself. */
export function launchBrowser(): Promise<Browser> {
  const args = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
  return chromium.launch({
    executablePath: onPath("chromium"),
    args: [...args, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
}

/** The Firefox on PATH, over WebDriver BiDi. It can look up no name, so it calls nowhere by itself. */
export const launchFirefox = () =>
  puppeteer.launch({
    browser: "firefox",
    executablePath: onPath("firefox-esr"),
    defaultViewport: DESKTOP,
    extraPrefsFirefox: { "network.dns.disabled": true },
  });

/** A fresh profile's page, and everything that has gone wrong in it: exceptions, and breaches of the policy. */
export async function openPage(browser: Browser, url: string, options: BrowserContextOptions = {}) {
  const page = await (await browser.newContext({ viewport: DESKTOP, ...options })).newPage();
  const faults: string[] = [];
  page.on("pageerror", ({ message }) => faults.push(message));
  page.on("console", (message) => {
    if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
      faults.push(message.text());
  });
  await page.goto(url);
  return { page, faults };
}

/** Waits until the page has its data. Parts that have loaded go on to load more, so it must hold for two frames. */
export async function drawn(page: { evaluate(script: string): Promise<unknown> }): Promise<void> {
  await page.evaluate(`new Promise((resolve) => {
    let idleFrames = 0;
    const look = () => {
      idleFrames = document.querySelector("main") && !document.querySelector("[aria-busy=true]") ? idleFrames + 1 : 0;
      idleFrames > 2 ? resolve() : requestAnimationFrame(look);
    };
    look();
  })`);
}
