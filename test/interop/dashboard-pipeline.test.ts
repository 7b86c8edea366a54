import type { Page } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { drawn, PHONE } from "../harness/browser.ts";
import { button, card, dashboardForFile, expectUsable, SOON } from "../harness/dashboard.ts";
import { serviceForFile } from "../harness/hooks.ts";
import { ADMIN_TOKEN } from "../harness/service.ts";
import { startKafka } from "../harness/sinks/kafka.ts";
import { r2Archive, startHttpReceiver } from "../harness/sinks/local.ts";
import { startRsyslog } from "../harness/sinks/rsyslog.ts";
import { startSeaweed } from "../harness/sinks/seaweed.ts";

const service = serviceForFile();
const { open, visit } = dashboardForFile(service);

const dialog = (page: Page) => page.getByRole("dialog").last();
const row = (page: Page, name: string) => page.getByRole("row").filter({ has: page.getByRole("rowheader", { name }) });
const focused = (page: Page) =>
  page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
const requests = async (domain: string) =>
  (await service.request("GET", `/v1/domains/${domain}/summary`)).body.requests;

async function openPipeline(options = {}): Promise<Page> {
  const page = await open(ADMIN_TOKEN, options);
  await visit(page, "pipeline");
  return page;
}

/** Presses a dialog's button, and waits until it has closed and the page has been read again. */
async function submit(page: Page, name: string) {
  const reread = page.waitForResponse(/details=true/);
  await button(dialog(page), name).click();
  await (await reread).finished();
  await drawn(page);
}

test("by keyboard, a source is made from pasted lines, and deleting it asks first", async () => {
  const page = await openPipeline();
  await expectUsable(page);
  await button(page, "New source").press("Enter");
  await page.keyboard.type("default");
  await page.keyboard.press("Tab");
  await page.keyboard.insertText("2027-01-02T10:00:00Z|web.example|200|/<i>cart\n2027-01-02T10:00:01Z|web.example 200");
  await dialog(page).getByText("Nothing would be counted").waitFor();
  for (const key of ["Tab", "ArrowDown", "Tab", "Tab"]) await page.keyboard.press(key);
  await page.keyboard.insertText("$time_iso8601|$host|$status|$request_uri");
  await dialog(page).getByText("Would count 1 request as custom").waitFor();
  expect(await row(page, "path").innerText()).toMatch("/<i>cart");
  expect(await dialog(page).locator(".refused").innerText()).toMatch("at column 22, $host is not followed by `|`");
  expect(await dialog(page).locator("mark").innerText()).toBe("web.example 200");
  await expectUsable(page);

  await page.getByLabel("Name", { exact: true }).press("Enter");
  expect(await page.getByRole("alert").innerText()).toMatch("There is a source default already");
  await page.getByLabel("Name", { exact: true }).fill("web");
  await submit(page, "Save");
  expect(await focused(page)).toBe("New source");
  expect((await service.ok("GET", "/v1/sources/web")).logFormat).toBe("$time_iso8601|$host|$status|$request_uri");
  expect(await requests("web.example")).toBeUndefined();

  await button(page, "Delete the source web").press("Enter");
  await page.keyboard.press("Enter");
  expect(await page.getByRole("alert").innerText()).toBe("Type web to go on.");
  await page.keyboard.type("web\n");
  await row(page, "web").waitFor({ state: "detached" });
  expect(await page.evaluate(() => document.activeElement.closest("section")?.ariaLabel)).toBe("Sources");
});

test("refused lines show by cause and source, and clear once the format is fixed and they are replayed", async () => {
  const [rules, sinks] = [{ drop: [{ path: ["/health"] }] }, [{ name: "kept", type: "r2" }]];
  await service.ok("PUT", "/v1/sources/app", { rules, sinks, retentionSeconds: 60 });
  await service.request("POST", "/v1/logs", { path: "/" });
  const misdated = Array.from(
    { length: 30 },
    (_, day) => `{"status":200,"time":"day ${day}","at":${1556704800 + day}}\n`,
  );
  await service.request("POST", "/v1/logs?source=app&domain=app.example", `${misdated.join("")}junk\n{"status":\n`);
  const page = await openPipeline();
  const causes = () => card(page, "Refused lines").locator(".causes li").allInnerTexts();
  const others = [/^1\s+not in a known log format/, /^1\s+not valid JSON/].map((cause) => expect.stringMatching(cause));
  const ofDefault = expect.stringMatching(/^1\s.*no status/);
  expect(await causes()).toEqual([
    ofDefault,
    expect.stringMatching(/^30\s+time is "day 0", which is not a time/),
    ...others,
  ]);
  await expectUsable(page);

  await button(page, "See the lines and fix app").click();
  expect(await dialog(page).locator("mark").first().innerText()).toBe("day 0");
  const more = page.getByLabel("Other settings");
  const saved = JSON.parse(await more.inputValue());
  await more.fill(JSON.stringify({ ...saved, rules: { addresses: "truncate" } }));
  await button(dialog(page), "Save").click();
  await dialog(page).getByLabel("The unread lines may be deleted").waitFor();
  expect((await service.ok("GET", "/v1/sources/app")).rules).toMatchObject(rules);
  await more.fill(JSON.stringify({ ...saved, fields: { time: "at" } }));
  await dialog(page).getByText("Would count 30 requests").waitFor();
  await submit(page, "Save");
  expect(await service.ok("GET", "/v1/sources/app")).toMatchObject({ rules, sinks, retentionSeconds: 60 });

  await button(page, "Replay app").click();
  await dialog(page).getByText("Would count 30 requests").waitFor();
  expect(await requests("app.example")).toBeUndefined();
  await submit(page, "Replay");
  expect(await requests("app.example")).toBe(30);
  expect(await causes()).toEqual([ofDefault, ...others]);

  await button(page, "Discard the refused lines of app").click();
  expect([await focused(page), await dialog(page).innerText()]).toEqual([
    "Cancel",
    expect.stringMatching("deletes 2 lines"),
  ]);
  await submit(page, "Discard");
  expect(await causes()).toEqual([ofDefault]);
});

test("each kind of sink is added, shows why it fails and is retried, and no secret shows", async () => {
  const sasl = { mechanism: "plain", username: "edgetally", password: "test-kafka-password" };
  const starting = [
    r2Archive(),
    startHttpReceiver(),
    startSeaweed(),
    startRsyslog(undefined, { relp: true }),
    startKafka({ sasl }),
  ];
  onTestFinished(() => Promise.allSettled(starting.map(async (server) => (await server).stop())));
  const [r2, http, s3, syslog, kafka] = await Promise.all(starting);
  await service.ok("PUT", "/v1/sources/out", { timeZone: "Europe/Paris" });
  const page = await openPipeline();
  const { url, accessKeyId, secretAccessKey } = s3.sink("s3");
  const forms = {
    r2: {},
    http: { URL: http.sink("http").url, "Authorization header": "Bearer http-secret" },
    s3: { URL: url, "Access key ID": accessKeyId, "Secret access key": "wrong-secret" },
    syslog: { URL: syslog.sink("syslog").url },
    kafka: { URL: kafka.sink("kafka").url, User: sasl.username, Password: sasl.password },
  };
  for (const [type, fields] of Object.entries(forms)) {
    await button(page, "New sink").click();
    await dialog(page).getByLabel("Source").selectOption("out");
    await dialog(page).getByLabel("Type").selectOption(type);
    if (type === "kafka") await page.getByLabel("SASL").selectOption("plain");
    for (const [label, text] of Object.entries({ Name: type, ...fields }))
      await dialog(page).getByLabel(label, { exact: true }).fill(text);
    if (type === "kafka") await expectUsable(page);
    await submit(page, "Save");
    expect(await row(page, `out / ${type}`).innerText()).toMatch("Nothing sent yet");
  }

  http.answers.set("http", (response) => response.writeHead(401, { "retry-after": "60" }).end());
  await Promise.all([r2.down(service), syslog.down(), kafka.down()]);
  await service.ok("POST", "/v1/logs?source=out&domain=out.example", { status: 200 });
  const states = async () => (await service.ok("GET", "/v1/sources/out")).status.sinks.map(({ state }) => state);
  await expect.poll(states, SOON).toEqual(Array(5).fill("failing"));
  await button(page, "Refresh").click();
  await expect
    .poll(() => page.locator(".sink-trouble").allInnerTexts(), SOON)
    .toEqual(
      [/fault/i, /401 Unauthorized/, /403.*SignatureDoesNotMatch/, /connect/i, /connect/i].map((cause) =>
        expect.stringMatching(cause),
      ),
    );
  await expectUsable(page);

  http.answers.clear();
  await button(page, "Retry the sink out / http").click();
  await row(page, "out / http").getByText("Up to date").waitFor();
  expect(http.requestsOf("http").at(-1).headers.authorization).toBe("Bearer http-secret");

  await button(page, "Edit the sink out / s3").click();
  expect(await page.getByLabel("Secret access key").inputValue()).toBe("REDACTED");
  await page.getByLabel("Secret access key").fill(secretAccessKey);
  await submit(page, "Save");
  await expect.poll(() => s3.records("s3", service), SOON).toHaveLength(1);
  expect(await page.content()).not.toMatch(/http-secret|test-secret-key|test-kafka-password/);

  await button(page, "Remove the sink out / kafka").click();
  expect(await dialog(page).innerText()).toMatch("yet to deliver 1 record");
  await submit(page, "Remove");
  expect(await row(page, "out / kafka").innerText()).toMatch("Removed");
  expect((await service.ok("GET", "/v1/sources/out")).timeZone).toBe("Europe/Paris");
});

test("the newest snapshot shows by itself, and a domain or all of them can be rolled back", async () => {
  const page = await open();
  await page.clock.install();
  await visit(page, `pipeline?token=${ADMIN_TOKEN}`);
  await page.reload();
  await card(page, "Snapshots").getByText("None has been taken yet").waitFor();
  const count = (...hosts: string[]) =>
    service.ok(
      "POST",
      "/v1/logs",
      hosts.map((host) => ({ host, status: 200 })),
    );
  await count("back.example", "stays.example");
  await service.cron();
  await drawn(page);
  await page.clock.fastForward(30_000);
  await card(page, "Snapshots").getByText("The newest was taken").waitFor();
  await Promise.all([page.waitForResponse(/details=true/), button(page, "Snapshot now").press("Enter")]);
  await drawn(page);
  expect(await focused(page)).toBe("Snapshot now");

  await count("back.example", "stays.example", "late.example");
  const figures = () => Promise.all(["back", "stays", "late"].map((name) => requests(`${name}.example`)));
  await button(page, "Restore a domain").click();
  await page.keyboard.type("back.example");
  await page.getByRole("button", { name: "Restore the snapshot of" }).first().click();
  await expectUsable(page);
  await page.keyboard.press("Escape");
  expect(await figures()).toEqual([2, 2, 1]);
  await page.keyboard.press("Enter");
  await submit(page, "Restore");
  expect(await dialog(page).innerText()).toMatch("back.example is back to its snapshot");
  expect(await figures()).toEqual([1, 2, 1]);

  await button(dialog(page), "Close").click();
  await button(page, "Restore all").click();
  await button(page, "Restore all domains").click();
  await page.keyboard.type("restore\n");
  await page.getByText(/Restored \d+ domains/).waitFor();
  expect(await figures()).toEqual([1, 1, undefined]);
});

test("on a phone every figure is in view, and a token is made, shown once and revoked", async () => {
  const page = await openPipeline({ ...PHONE, colorScheme: "dark" });
  await button(page, "New token").tap();
  await page.getByLabel("Name", { exact: true }).fill("<b>shop</b>");
  await page.getByLabel("ingest").tap();
  await button(page, "Make the token").tap();
  expect(await page.getByRole("alert").innerText()).toMatch("would reach nothing. Name some domains");
  await dialog(page).getByLabel("Domains").fill("shop.example, *.shop.example");
  await page.getByLabel("Expires").selectOption("30d");
  await expectUsable(page);
  await button(page, "Make the token").tap();
  const token = await dialog(page).locator("pre").innerText();
  const access = () => service.request("GET", "/v1/access", undefined, { token });
  const { body } = await access();
  expect(body).toMatchObject({ scopes: ["ingest"], domains: ["shop.example", "*.shop.example"] });
  expect((Date.parse(body.expiresAt) - Date.now()) / 86_400_000).toBeCloseTo(30, 1);
  await button(page, "Done").tap();
  await row(page, "<b>shop</b>").waitFor();
  expect(await page.content()).not.toContain(token);

  await expectUsable(page);
  const hidden = await page
    .locator("td:visible")
    .evaluateAll((cells) => cells.filter((cell) => cell.getBoundingClientRect().right > innerWidth).length);
  expect(hidden).toBe(0);
  await button(page, "Revoke <b>shop</b>").tap();
  expect((await access()).status).toBe(200);
  await submit(page, "Revoke");
  expect((await access()).status).toBe(401);
});

test("the page makes three requests, and a source that does not answer hides no other", async () => {
  await service.ok("PUT", "/v1/sources/silent", {});
  const page = await openPipeline();
  await service.setFaults([{ call: "^SOURCE.details silent", when: "before" }]);
  const paths: string[] = [];
  page.on("request", (request) => paths.push(new URL(request.url()).pathname));
  await button(page, "Refresh").click();
  await row(page, "silent").getByText("No reply").waitFor();
  expect(await row(page, "default").innerText()).not.toMatch("No reply");
  expect(paths.sort()).toEqual(["/v1/snapshots", "/v1/sources", "/v1/tokens"]);
});
