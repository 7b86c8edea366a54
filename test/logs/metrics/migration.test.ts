// The frozen data of 0.2.0 has buckets, journals and Relays. stored-formats.test.ts checks its replies without faults.
import { readFileSync, rmSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { FROZEN_FOLDER, unpack } from "../../guarantees/frozen-data/archive.ts";
import { serviceForTest } from "../../harness/hooks.ts";
import { splitAll } from "../../harness/partitions.ts";
import { parseScrape, select, sumOf } from "../../harness/scrape.ts";

test("0.2.0's domains migrate by themselves, beside writes and through failures and kills", async () => {
  const { directory, notes } = unpack(readFileSync(new URL("0.2.0.br", FROZEN_FOLDER)));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const service = await serviceForTest({ dataDirectory: directory });
  await service.setClock(notes.time, { frozen: true });
  const [domain] = notes.domains;
  const path = `/v1/domains/${domain}/summary`;
  const { requests } = notes.answered.find(({ request }) => request[1] === path).reply;
  const repeats = notes.repeats.filter(([, url]) => url === "/v1/logs");
  const scrape = async () => parseScrape(await service.ok("GET", "/metrics"));

  // While an old object cannot be read, its domain takes new lines, and shows no figures that lack the old ones.
  await service.setFaults([{ call: "^DOMAIN.readState", when: "before" }]);
  await service.ok("POST", "/v1/logs", { host: domain, status: 200 });
  const samples = await scrape();
  expect([select(samples, "domain_up", { domain })[0].value, select(samples, "http_requests_total")]).toEqual([0, []]);
  expect([(await service.request("GET", path)).status, (await service.request(...repeats[0])).status]).toEqual([
    503, 503,
  ]);

  await service.setFaults([]);
  await splitAll(service);
  for (let seed = 1; seed <= 3; seed++) {
    const faults = ["before", "after"].map((when) => ({
      call: "^(DOMAIN|RELAY|SUMMARIES)",
      when,
      chance: 0.2,
      retryable: false,
    }));
    await service.setFaults(faults, seed);
    await service.cron();
    await service.runAlarms();
    await service.restart();
  }
  await service.cron();
  await service.runAlarms();
  const { calls } = await service.counts();

  for (const request of repeats)
    expect(await service.ok(...request)).toSatisfy((reply) => reply.duplicates === reply.accepted);
  expect([(await service.ok("GET", path)).requests, sumOf(await scrape(), "http_requests_total", { domain })]).toEqual([
    requests + 1,
    requests + 1,
  ]);
  expect((await service.counts()).calls["DOMAIN.readState"]).toBe(calls["DOMAIN.readState"]);
  expect(await service.callObject("DOMAIN", domain, "hasData")).toBe(false);
  for (const relay of "0123") expect(await service.callObject("RELAY", relay, "chunksAfter", 0)).toEqual([]);
});
