import { serviceForFile } from "../../harness/hooks.ts";
import { newSpace } from "../../models/campaigns/space.ts";

export const NOON = Date.parse("2027-01-04T12:00:00Z");
export const EVERYONE = { set: "everyone" };
export const upTo = (count: number, first = 0) => Array.from({ length: count }, (_, n) => first + n);
export const perSend = (dailyBudget: number, more = {}) => ({
  audience: EVERYONE,
  dailyBudget,
  pricing: { per: "send", amount: 1000 },
  messages: ["hello"],
  ...more,
});

/** One service for the file, with a frozen clock. */
export function useService() {
  const world = {
    service: serviceForFile(),
    at: (timeMs: number | string) => world.service.setClock(timeMs, { frozen: true }),
    /** A new space at noon, whose set `everyone` holds `ids`, with an hour's rest unless `policy` says otherwise. */
    async space(ids: unknown[], { policy = {}, ...settings } = {}) {
      await world.at(NOON);
      const space = await newSpace(world.service, {
        ...(typeof ids[0] === "string" && { idFormat: "text" }),
        ...settings,
      });
      await space.ok("POST", "/ids/resolve", { ids });
      await space.ok("POST", "/sets/everyone/add", { ids });
      await space.ok("PUT", "/policy", { restSeconds: 3600, ...policy });
      const body = (request) => ({ audience: EVERYONE, limit: 1_000_000, ...request });
      return {
        ...space,
        reserve: (key: string, request = {}) => space.ok("PUT", `/reservations/${key}`, body(request)),
        tryReserve: (key: string, request = {}) => space.request("PUT", `/reservations/${key}`, body(request)),
        dryRun: (request = {}) => space.ok("PUT", "/reservations/dry?dryRun=true", body(request)),
        settle: (key: string, outcomes) => space.ok("POST", `/reservations/${key}/settle`, outcomes),
        ledger: async (name: string, query = "") =>
          (await space.ok("GET", `/kpis${query}`)).campaigns.find((each) => each.name === name),
        key: () => world.keyOf(space.name),
      };
    },
    async keyOf(name: string) {
      const [{ json }] = await world.service.sql(
        "REGISTRY",
        "registry",
        "SELECT json FROM entries WHERE name = ?",
        name,
      );
      return JSON.parse(json).key;
    },
  };
  return world;
}
