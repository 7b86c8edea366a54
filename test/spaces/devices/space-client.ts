import { expect } from "vitest";
import type { Service } from "../../harness/service.ts";

let spacesMade = 0;

/** Shorthand for the routes of one space. */
export function spaceClient(service: Service, name: string, key: string) {
  const path = `/v1/spaces/${name}`;
  const post = (route: string, body: unknown) => service.ok("POST", `${path}/${route}`, body);
  return {
    name,
    path,
    key,
    post,
    resolve: (ids: unknown[]) => post("ids/resolve", { ids }),
    lookup: async (ids: unknown[]) => (await post("ids/lookup", { ids })).offsets,
    reverse: async (offsets: number[]) => (await post("ids/reverse", { offsets })).ids,
    import: (csv: string | Uint8Array, query = "") => post(`ids/import${query}`, csv),
    export: () => service.ok("GET", `${path}/ids/export?full=false`),
    erase: (id: string) => service.ok("DELETE", `${path}/ids/${encodeURIComponent(id)}`),
    count: async () => (await post("count", { audience: { all: true } })).count,
    /** The audit, after checking that it adds up. */
    async audit() {
      const audit = await service.ok("GET", `${path}/ids/audit`);
      expect(audit.assigned + audit.leased + audit.erased + audit.gaps).toBe(audit.highWater);
      return audit;
    },
  };
}

export async function makeSpace(service: Service, settings = {}) {
  const { name, key } = await service.ok("PUT", `/v1/spaces/app-${++spacesMade}`, settings);
  return spaceClient(service, name, key);
}
