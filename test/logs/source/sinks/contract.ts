import { describe, expect, test } from "vitest";
import { eventually } from "../../../harness/programs.ts";
import { parseScrape, sumOf } from "../../../harness/scrape.ts";
import type { Service } from "../../../harness/service.ts";
import type { SinkServer } from "../../../harness/sinks/server.ts";
import { newSource } from "../forwarding/source.ts";

type Setting = () => { service: Service; servers: Record<string, SinkServer> };

/** A server may write down what it has taken a moment later. */
const readBack = (server: SinkServer, name: string, service: Service, count: number) =>
  eventually(`${count} records in ${name}`, async () => {
    const records = await server.records(name, service);
    return records.length >= count && records;
  });

/** What every kind of sink must do. */
export function sinkContract(kinds: string[], setting: Setting) {
  describe.each(kinds)("%s", (kind) => {
    async function open(more = {}) {
      const { service, servers } = setting();
      const [source, server] = [newSource(service), servers[kind]];
      await source.put({ sinks: [{ ...server.sink(source.name), ...more }] });
      const arrived = async () =>
        readBack(server, source.name, service, (await source.delivered(source.name)).deliveredRecords);
      return { service, source, server, arrived };
    }

    test("gets each record once, in order, with its text unchanged", async () => {
      const { source, arrived } = await open();
      const texts = ['a "quoted" \\ ] word', "naïve 日本語 🙂", "<13>1 - forged - - - - line", "%s %msg% 12 x"];
      const sent = [];
      for (const userAgent of texts) sent.push(...(await source.send(source.make(3, () => ({ userAgent })))));
      await source.send(sent.slice(0, 3));
      expect(await arrived()).toEqual(sent);
      expect(await source.delivered(source.name)).toMatchObject({ state: "ok", deliveredRecords: 12, failures: 0 });
    });

    test("gets a batch that takes several parts", async () => {
      const { source, arrived } = await open();
      const sent = await source.send(source.make(4000, (index) => ({ userAgent: `${index}`.padEnd(250, "x") })));
      expect(await arrived()).toEqual(sent);
    });

    test("gets only what its filter lets through", async () => {
      const { source, arrived } = await open({ filter: { status: { gte: 500 } } });
      await source.send(source.make(5));
      const sent = await source.send(source.make(10, (index) => ({ status: index % 2 ? 503 : 200 })));
      expect(await arrived()).toEqual(sent.filter(({ status }) => status === 503));
    });
  });

  test("every acknowledged record arrives after the sinks were down and the service was killed", async () => {
    const { service, servers } = setting();
    const source = newSource(service);
    const sinks = kinds.map((kind) => ({ server: servers[kind], name: `${source.name}-${kind}` }));
    await source.put({ sinks: sinks.map(({ server, name }) => server.sink(name)) });
    await Promise.all(sinks.map(({ server }) => server.down(service)));
    const acknowledged = [];
    for (let batch = 0; batch < 3; batch++) acknowledged.push(...(await source.send(source.make(20))));
    for (const { name } of sinks) {
      expect(await source.failing(name)).toMatchObject({
        lag: { batches: 3, records: 60 },
        lastError: { message: expect.stringMatching(/connection to 127\.0\.0\.1:\d+ failed|Injected/) },
      });
      const samples = parseScrape(await service.ok("GET", "/metrics"));
      expect(sumOf(samples, "sink_lag_records", { sink: name })).toBe(60);
    }

    // The kill comes in the middle of uploads, of which some have been acknowledged.
    const uploads = Array.from({ length: 10 }, async () => acknowledged.push(...(await source.send(source.make(20)))));
    await Promise.any(uploads);
    await service.kill();
    await Promise.allSettled(uploads);
    await service.resume();
    await Promise.all(sinks.map(({ server }) => server.up(service)));

    const paths = (records) => records.map(({ path }) => path);
    for (const { server, name } of sinks) {
      const status = await source.delivered(name, 90_000);
      expect(status).toMatchObject({ state: "ok", lostRecords: 0 });
      const arrived = paths(await readBack(server, name, service, status.deliveredRecords));
      expect(arrived.slice(0, 60), name).toEqual(paths(acknowledged.slice(0, 60)));
      expect(arrived, name).toEqual(expect.arrayContaining(paths(acknowledged)));
    }
  });
}
