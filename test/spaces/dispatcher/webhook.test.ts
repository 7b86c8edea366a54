import { expect, onTestFinished, test } from "vitest";
import { checkSinks } from "../../../src/logs/source/forwarding/settings.ts";
import { checkFetchable, isPlainlyPrivate } from "../../../src/platform/http/network.ts";
import { MINUTE_MS } from "../../../src/platform/units.ts";
import { approveWebhook } from "../../../src/spaces/dispatcher/webhook.ts";
import { SECRET, startSender } from "../../models/campaigns/sender.ts";
import { newSpace } from "../../models/campaigns/space.ts";
import { NOON, perSend, upTo, useService } from "../campaigns/fixture.ts";

const world = useService();

/** A space, a token for its campaigns, and a sender on loopback that notes each post. */
async function setUp(answer = (_response) => {}) {
  const space = await world.space(upTo(100));
  const grant = { name: "customer", scopes: ["campaigns"], spaces: [space.name] };
  const customer = { token: (await world.service.ok("POST", "/v1/tokens", grant)).token };
  const posts = [];
  const sender = await startSender(({ type }, response) => posts.push(type) && answer(response));
  onTestFinished(async () => {
    await space.request("DELETE", "/campaigns/c");
    await sender.stop();
  });
  const put = (webhook: object, options?) =>
    space.request("PUT", "/campaigns/c", perSend(10 ** 9, { webhook: { secret: SECRET, ...webhook } }), options);
  const tick = async (minutes: number) => {
    await world.service.runAlarms(NOON + minutes * MINUTE_MS);
    return (await space.ok("GET", "/campaigns/c")).pacer;
  };
  return { space, customer, posts, url: sender.url, put, tick };
}

test("only the admin can choose a private address, which other tokens can keep but not change", async () => {
  const { space, customer, posts, url, put, tick } = await setUp();
  for (const webhook of [{ url }, { url, allowPrivate: true }, { url: url.replace("127.0.0.1", "localhost") }]) {
    expect(await put(webhook, customer)).toMatchObject({
      status: 403,
      body: { detail: expect.stringMatching(/admin/) },
    });
  }
  expect((await put({ url })).body.webhook.allowPrivate).toBe(true);
  const shown = await space.ok("GET", "/campaigns/c", undefined, customer);
  await space.ok("PUT", "/campaigns/c", shown, customer);
  const moved = { webhook: { ...shown.webhook, url: `${url}/other` } };
  expect((await space.request("PATCH", "/campaigns/c", moved, customer)).status).toBe(403);
  await tick(1);
  expect(posts).toContain("campaign.send");
  const sinks = [{ name: "s", type: "http", url }];
  expect((await world.service.request("PUT", "/v1/sources/s", { sinks }, customer)).status).toBe(403);
});

test("the admin does not allow another token's address by saving it again", () => {
  const [local, url] = [{ PUBLIC_NETWORK: {} }, "https://sender.example/"];
  const saved = { url, allowPrivate: approveWebhook(local, { url, allowPrivate: true }, null, false) };
  expect([saved.allowPrivate, approveWebhook(local, { url }, saved, true)]).toEqual([false, false]);
  expect(approveWebhook(local, { url, allowPrivate: true }, saved, true)).toBe(true);
});

test("a name that resolves to a private address is not connected to, until the admin allows it", async () => {
  const { space, posts, url, put, tick } = await setUp();
  const named = url.replace("127.0.0.1", "localhost");
  await put({ url: named });
  // This passes over the check of the URL's text, and leaves the campaign as 0.2.0 stored it.
  const key = await space.key();
  const forget = `UPDATE blobs SET bytes = CAST(replace(CAST(bytes AS TEXT), ',"allowPrivate":true', '') AS BLOB)`;
  await world.service.sql("DISPATCHER", key, `${forget} WHERE instr(CAST(bytes AS TEXT), 'allowPrivate')`);
  await world.service.resetObject("DISPATCHER", key);
  expect(JSON.stringify(await tick(1))).toMatch(/not public needs the admin.*nobody was handed out/);
  expect(posts).toEqual([]);

  await put({ url: named });
  await tick(7);
  expect(posts).toContain("campaign.send");
});

test("a redirect is not followed", async () => {
  const { posts, url, put, tick } = await setUp((response) => response.writeHead(307, { location: "/next" }).end());
  await put({ url });
  expect(JSON.stringify(await tick(1))).toMatch(/answered 307/);
  expect(posts).toEqual(["campaign.ping"]);
});

test("an address is known to be private however it is spelt", () => {
  const hosts = [
    "10.1.2.3",
    "172.16.0.1",
    "192.168.0.1",
    "169.254.0.1",
    "100.64.0.1",
    "0.0.0.0",
    "0x7f.1",
    "2130706433",
  ];
  hosts.push("[::1]", "[::]", "[fd00::1]", "[fe80::1]", "[::ffff:10.0.0.1]", "LocalHost.", "a.localhost");
  expect(hosts.filter((host) => !isPlainlyPrivate(`http://${host}/`))).toEqual([]);
  const others = ["1.2.3.4", "[2a00::1]", "example.com", "localhost.example.com", "10.example"];
  expect(others.filter((host) => isPlainlyPrivate(`http://${host}/`))).toEqual([]);
});

test("only on Cloudflare is an IP address refused, and only where it would be fetched", () => {
  const [cloudflare, local] = [{}, { PUBLIC_NETWORK: {} }];
  expect(() => checkFetchable(cloudflare, "https://[2a00::1]/", "The webhook")).toThrow(/webhook has an IP address/);
  const sink = (type: string, url: string) => [{ name: "s", type, url }];
  expect(() => checkSinks(cloudflare, sink("s3", "https://1.2.3.4/bucket"))).toThrow(/sink s has an IP address/);
  checkSinks(cloudflare, [...sink("syslog", "tcp://1.2.3.4"), ...sink("http", "https://example.com")]);
  checkSinks(local, sink("http", "https://1.2.3.4"));
});

test("a refusal that is a space's first write of settings leaves it working", async () => {
  const space = await newSpace(world.service);
  await space.ok("POST", "/sets/everyone/add", { ids: [1] });
  const grant = { name: "customer", scopes: ["campaigns"], spaces: [space.name] };
  const { token } = await world.service.ok("POST", "/v1/tokens", grant);
  const campaign = perSend(1000, { paused: true, webhook: `${world.service.url}/healthz` });
  expect((await space.request("PUT", "/campaigns/c", campaign, { token })).status).toBe(403);
  expect((await space.request("PUT", "/campaigns/c", campaign)).status).toBe(200);
});
