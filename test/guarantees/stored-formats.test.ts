// Each archive was written by scripts/generate/freeze-data.ts. If one fails, add a migration: never make the archive again.
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { CLI, mustRun } from "../harness/commands.ts";
import { ADMIN_TOKEN, Service } from "../harness/service.ts";
import { BACKUP_FILE, FROZEN_FOLDER, unpack } from "./frozen-data/archive.ts";

/** The sizes of databases depend on SQLite and on later migrations. */
const withoutSizes = (reply) =>
  JSON.parse(JSON.stringify(reply, (name, value) => (name === "storedBytes" ? undefined : value)));

/** Releases up to 0.2.0 divided reach by all devices, and not by those who may be messaged. */
function withoutReachShare(reply) {
  delete reply.reach?.share;
  return reply;
}

/** A later version may add members to a reply, but not change those that were there. */
async function expectReplies(service: Service, answered) {
  expect(answered.length).toBeGreaterThan(50);
  for (const { request, reply } of answered) {
    // Up to 0.2.0 an export had only the three columns that `full=false` gives.
    request[1] = request[1].replace(/ids\/export$/, "$&?full=false");
    expect({ reply: await service.ok(...request) }, request[1]).toMatchObject({
      reply: withoutReachShare(withoutSizes(reply)),
    });
  }
}

describe.each(readdirSync(FROZEN_FOLDER))("the data frozen in %s", (name) => {
  async function open(only?: RegExp) {
    const { directory, notes } = unpack(readFileSync(new URL(name, FROZEN_FOLDER)), only);
    const service = await Service.start({ dataDirectory: directory });
    onTestFinished(async () => {
      await service.stop();
      rmSync(directory, { recursive: true });
    });
    await service.setClock(notes.time, { frozen: true });
    return { service, ...notes };
  }

  test("gives the replies that it gave, knows its repeats, and takes new writes", async () => {
    const { service, answered, repeats, token, domains } = await open();
    await expectReplies(service, answered);
    const statusOf = async (domain) =>
      (await service.request("GET", `/v1/domains/${domain}/summary`, undefined, { token })).status;
    expect([await statusOf(domains[0]), await statusOf(domains[1])]).toEqual([200, 404]);

    for (const request of repeats) await service.ok(...request);
    // A source's own figures do count repeats.
    await expectReplies(
      service,
      answered.filter(({ request }) => !request[1].startsWith("/v1/sources/edge/intake")),
    );

    const { requests } = await service.ok("GET", `/v1/domains/${domains[0]}/summary`);
    await service.ok("POST", "/v1/logs", { host: domains[0], status: 200 });
    expect((await service.ok("GET", `/v1/domains/${domains[0]}/summary`)).requests).toBe(requests + 1);
    const texts = (method: string, path: string, body?: object) => service.ok(method, `/v1/spaces/texts/${path}`, body);
    const { offsets } = await texts("POST", "ids/resolve", { ids: ["newcomer"] });
    expect((await texts("GET", "ids/export?full=false")).split(`,${offsets[0]},`)).toHaveLength(2);
    // This ID opted out before it was ever seen.
    await texts("POST", "sets/unseen/add", { ids: ["usér 700"] });
    const unseen = await texts("PUT", "reservations/unseen", { audience: { set: "unseen" }, limit: 1 });
    expect(unseen).toMatchObject({ count: 0, skipped: { optedOut: 1 } });
    await texts("PUT", "reservations/next", { campaign: "sale", limit: 1000 });
    const lists = await Promise.all(
      ["early", "late", "next"].map((key) => texts("GET", `reservations/${key}/recipients`)),
    );
    const people = lists.flatMap(({ ids }) => ids);
    expect(people.length).toBeGreaterThan(100);
    expect(new Set(people).size).toBe(people.length);
    await service.cron();
    await service.runAlarms();
    expect(service.output).toEqual([]);
  });

  test("restores from its snapshots in R2 alone", async () => {
    const { service, restored, domains, spaceKeys } = await open(/^r2\//);
    for (const domain of domains) await service.ok("POST", `/v1/domains/${domain}/restore`);
    for (const from of spaceKeys) await service.ok("POST", `/v1/spaces/${from.split("~")[0]}/restore`, { from });
    await expectReplies(service, restored);
  });

  // Releases up to 0.2.0 wrote none.
  test.skipIf(/^0\.[12]\./.test(name))("restores from its backup file alone", async () => {
    const { service, backedUp } = await open(/\.backup$/);
    const flags = ["--url", service.url, "--token", ADMIN_TOKEN];
    await mustRun(process.execPath, [...CLI, "restore", join(service.dataDirectory, BACKUP_FILE), ...flags]);
    await expectReplies(service, backedUp);
  });
});
