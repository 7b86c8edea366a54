import { Roaring } from "../../../src/structures/roaring/roaring.ts";
import { writeRoaring } from "../../../src/structures/roaring/writer.ts";
import type { Service } from "../../harness/service.ts";

let made = 0;

/** A new space, and its routes by their paths within it. Its IDs are integers unless `settings` say otherwise. */
export async function newSpace(service: Service, settings = {}) {
  const name = `app${made++}`;
  const base = `/v1/spaces/${name}`;
  await service.ok("PUT", base, { idFormat: "offset", ...settings });
  const ok = (method: string, path: string, body?: unknown, options?) => service.ok(method, base + path, body, options);
  return {
    name,
    base,
    ok,
    request: (method: string, path: string, body?: unknown, options?) =>
      service.request(method, base + path, body, options),
    /** For a space of integer IDs. */
    putSet: (set: string, offsets: number[] | Float64Array) =>
      ok("PUT", `/sets/${set}?format=roaring64&allowEmpty=true`, writeRoaring(new Roaring().add(offsets), 64)),
    /** Every page of a reservation's recipients. */
    async recipients(key: string, limit = 100_000) {
      const all = { ids: [], offsets: [], messages: [] };
      for (let cursor = ""; cursor !== null; ) {
        const page = await ok("GET", `/reservations/${key}/recipients?limit=${limit}&cursor=${cursor}`);
        for (const list in all) all[list] = all[list].concat(page[list]);
        cursor = page.cursor;
      }
      return all;
    },
  };
}
