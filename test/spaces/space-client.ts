import { expect } from "vitest";
import type { Service } from "../harness/service.ts";
import { deviceIds } from "../models/ids/stream.ts";

export const [A, B, C, D, E] = deviceIds(0, 5);

let spacesMade = 0;

/** A new space, and short ways to call its routes. */
export async function makeSpace(service: Service, settings = {}, name = `app-${spacesMade++}`) {
  return spaceClient(service, await service.ok("PUT", `/v1/spaces/${name}`, settings));
}

/** `key` names the space's objects. Only a test that looks inside them needs it. */
export function spaceClient(service: Service, { name, key }: { name: string; key?: string }) {
  const base = `/v1/spaces/${name}`;
  const ok = (method, path, body?, options?) => service.ok(method, base + path, body, options);
  const request = (method, path, body?) => service.request(method, base + path, body);
  return {
    name,
    key,
    base,
    ok,
    request,
    /** The status and detail of a request that should fail. */
    async refusal(method, path, body?) {
      const reply = await request(method, path, body);
      return `${reply.status} ${reply.body.detail}`;
    },
    bytes: async (path) => new Uint8Array(await (await service.fetch("GET", base + path)).arrayBuffer()),

    resolve: (ids: unknown[]) => ok("POST", "/ids/resolve", { ids }),
    lookup: async (ids: unknown[]) => (await ok("POST", "/ids/lookup", { ids })).offsets,
    reverse: async (offsets: number[]) => (await ok("POST", "/ids/reverse", { offsets })).ids,
    import: (csv: string | Uint8Array, query = "") => ok("POST", `/ids/import${query}`, csv),
    export: () => ok("GET", "/ids/export?full=false"),
    erase: (id: string | number) => ok("DELETE", `/ids/${encodeURIComponent(id)}`),
    /** The audit, after checking that it adds up. */
    async audit() {
      const audit = await ok("GET", "/ids/audit");
      expect(audit.assigned + audit.leased + audit.erased + audit.gaps).toBe(audit.highWater);
      return audit;
    },

    mark: (ids, time?, event?) => ok("POST", "/activity", { ids, time, event }),
    count: async (audience: object = { all: true }) => (await ok("POST", "/count", { audience })).count,
    members: async (audience) => (await ok("POST", "/members", { audience })).ids.sort(),
    /** Each point as [period, active, new]. */
    series: async (query) => (await ok("GET", `/activity?${query}`)).points.map((p) => [p.period, p.active, p.new]),
  };
}

/** Runs `start` until the service has called `method`, such as "RANGE.change". `reply` is what `start` goes on to give. */
export async function untilCalled<Reply>(service: Service, method: string, start: () => Promise<Reply>) {
  const calls = async () => (await service.counts()).calls[method] ?? 0;
  const before = await calls();
  const reply = start();
  await expect.poll(calls, { timeout: 30_000, interval: 5 }).toBeGreaterThan(before);
  return { reply };
}
