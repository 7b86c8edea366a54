// Each page of the dashboard and each kind of click on the Domains page, in Chromium, with 100,000 domains.
import { setTimeout as sleep } from "node:timers/promises";
import type { Page } from "playwright-core";
import { signInLink } from "../../src/cli/connection.ts";
import { Client } from "../../src/client/index.ts";
import { DAY_MS, HOUR_MS } from "../../src/platform/units.ts";
import { drawn, launchBrowser, openPage } from "../../test/harness/browser.ts";
import { inParallel, seconds, send } from "../../test/harness/load.ts";
import { logBatches } from "../../test/harness/log-generator.ts";
import { ADMIN_TOKEN, type Service } from "../../test/harness/service.ts";
import { deviceIds } from "../../test/models/ids/stream.ts";
import { type BenchOptions, benchService, median, printTable } from "./bench.ts";
import { BATCH_LINES, backgroundSeconds, CONNECTIONS } from "./ingest.ts";

const DOMAINS = 100_000;
const DAYS = 90;
const ROUNDS = 3;
/** Objects lose their memory after ten idle seconds. */
const IDLE_MS = 11_000;
const BUSIEST = "domains?domain=site0.example.com";
const ALL = "domains?domain=*";

const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
const firstKey = (name: string) => (page: Page) => region(page, name).locator(".key").first().click();
const link = (name: string) => (page: Page) => page.getByRole("link", { name }).first().click();
const scrollTo = (name: string) => (page: Page) => region(page, name).evaluate((card) => card.scrollIntoView());

async function search(page: Page): Promise<void> {
  await page.getByLabel("Find a domain").fill("site7.");
  await page.keyboard.press("Enter");
  await page.waitForURL(/site7\./);
}

const PAGES = [
  "domains",
  `${BUSIEST}&window=90d`,
  `${BUSIEST}&f1=status:5xx`,
  "domains?domain=site7.example.com",
  ALL,
  `${BUSIEST}&view=usage`,
  `${ALL}&view=usage`,
  "devices",
  "campaigns",
  "pipeline",
];
/** What is done, on which page. */
const ACTIONS: [string, string, (page: Page) => Promise<unknown>][] = [
  ["Filter on a path", BUSIEST, firstKey("Paths")],
  ["Filter on a client", BUSIEST, firstKey("Clients")],
  ["Filter on 5xx", BUSIEST, link("5xx")],
  ["Negate 5xx", `${BUSIEST}&f1=status:5xx`, link("Negate")],
  ["Filter on a path, over 90 days", `${BUSIEST}&window=90d`, firstKey("Paths")],
  ["Click a column", BUSIEST, (page) => page.getByRole("slider", { name: "Requests" }).click()],
  ["List the networks", BUSIEST, link("Networks")],
  ["Scroll to the slowest paths", BUSIEST, scrollTo("Slowest paths")],
  ["Scroll to the changes and the records", BUSIEST, scrollTo("What changed")],
  ["Find a domain and open it", BUSIEST, search],
  ["All domains: filter on 5xx", ALL, link("5xx")],
  ["All domains: filter on a host", ALL, firstKey("Hosts")],
];

/** Ten requests for each domain. The busiest has a million more in the last day, and 300,000 over 90 days. */
async function fillLogs(service: Service, { scale, seed }: BenchOptions): Promise<void> {
  await service.ok("PUT", "/v1/settings", { domainCap: 2 * DOMAINS });
  const shapes = [
    [1, 300_000, DAYS * DAY_MS],
    [1, 1_000_000, 23 * HOUR_MS],
    [Math.ceil(DOMAINS * scale), 10 * DOMAINS, 23 * HOUR_MS],
  ];
  for (const [index, [domains, lines, spanMs]] of shapes.entries()) {
    const count = Math.ceil((lines * scale) / BATCH_LINES);
    const shape = { seed: seed + index, domains, startMs: Date.now() - spanMs, stepMs: spanMs / (count * BATCH_LINES) };
    const post = (batch: Buffer) => send("POST", `${service.url}/v1/logs`, batch);
    await inParallel([...logBatches("json", count, BATCH_LINES, shape)], CONNECTIONS, post);
  }
}

/** A space with 90 days of activity, and campaigns. */
async function fillSpace(client: Client, { scale, seed }: BenchOptions): Promise<void> {
  const space = client.space();
  const daily = Math.ceil(20_000 * scale);
  for (let day = 0; day < DAYS; day++) {
    const time = new Date(Date.now() - (DAYS - 1 - day) * DAY_MS).toISOString();
    await space.markActive(deviceIds(Math.floor((day * daily) / 20), daily, seed), { time });
  }
  for (let number = 0; number < 20; number++) {
    const params = { space: "default", name: `campaign-${number}` };
    const body = { audience: { all: true }, dailyBudget: 1e9, pricing: { per: "send", amount: 1000 }, messages: ["a"] };
    await client.call("PUT /v1/spaces/{space}/campaigns/{name}", { params, body });
    await space.reserve(params.name, { campaign: params.name, limit: Math.ceil(daily / 10), restSeconds: 3600 });
  }
}

/** `prepare` is off the clock. The clock stops when every card on screen has its data. */
async function time(page: Page, prepare: () => Promise<unknown>, work: () => Promise<unknown>) {
  const runs = [];
  for (let round = 0; round < ROUNDS; round++) {
    await page.goto("about:blank");
    await prepare();
    runs.push(await seconds(() => work().then(() => drawn(page))));
    const alerts = await page.getByRole("alert").allInnerTexts();
    if (alerts.length > 0) throw new Error(`${page.url()}: ${alerts[0]}`);
  }
  return { "First, s": runs[0], "Median, s": median(runs), "Target, s": 1, Ratio: 1 / median(runs) };
}

export async function run(options: BenchOptions): Promise<void> {
  const { service } = await benchService({ profile: false });
  const browser = await launchBrowser();
  try {
    await fillLogs(service, options);
    await fillSpace(new Client({ url: service.url, token: ADMIN_TOKEN }), options);
    const { total, requests } = await service.ok("GET", "/v1/domains?limit=1");
    const { page, faults } = await openPage(browser, signInLink(service.url, ADMIN_TOKEN));
    const load = (view: string) => () => page.goto(`${service.url}/#/${view}`).then(() => drawn(page));
    await drawn(page);
    await page.goto("about:blank");
    await backgroundSeconds(service.pids);
    await sleep(IDLE_MS);
    const [pages, actions] = [[], []];
    for (const view of PAGES) {
      const work = () => page.goto(`${service.url}/#/${view}`);
      pages.push({ "Page, loaded anew": view, ...(await time(page, async () => {}, work)) });
    }
    for (const [name, view, act] of ACTIONS)
      actions.push({ Action: name, ...(await time(page, load(view), () => act(page))) });
    if (faults.length > 0) throw new Error(faults.join("\n"));
    console.log(`${total} domains with ${requests} requests. The first load finds every object asleep.\n`);
    printTable(pages);
    printTable(actions);
  } finally {
    await browser.close();
    await service.stop();
  }
}
