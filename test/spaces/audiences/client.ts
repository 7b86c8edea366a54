import { createHash } from "node:crypto";
import type { Service } from "../../harness/service.ts";

export const deviceId = (name: string | number) => createHash("md5").update(`device ${name}`).digest("hex");
export const [A, B, C, D] = ["a", "b", "c", "d"].map(deviceId);

let spacesMade = 0;

/** A new space, and short ways to call its routes. */
export async function makeSpace(service: Service, settings = {}, name = `app${spacesMade++}`) {
  return clientOf(service, await service.ok("PUT", `/v1/spaces/${name}`, settings));
}

export function clientOf(service: Service, { name, key }: { name: string; key: string }) {
  const base = `/v1/spaces/${name}`;
  const ok = (method, path, body?, options?) => service.ok(method, base + path, body, options);
  return {
    name,
    key,
    base,
    ok,
    /** The status and detail of a request that should fail. */
    async refusal(method, path, body?) {
      const reply = await service.request(method, base + path, body);
      return `${reply.status} ${reply.body.detail}`;
    },
    mark: (ids, time?, event?) => ok("POST", "/activity", { ids, time, event }),
    count: async (audience) => (await ok("POST", "/count", { audience })).count,
    members: async (audience) => (await ok("POST", "/members", { audience })).ids.sort(),
    /** Each point as [period, active, new]. */
    series: async (query) => (await ok("GET", `/activity?${query}`)).points.map((p) => [p.period, p.active, p.new]),
    bytes: async (path) => new Uint8Array(await (await service.fetch("GET", base + path)).arrayBuffer()),
  };
}
