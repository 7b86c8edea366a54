import type { Service } from "../harness/service.ts";

/** A domain's top list, as each key's lower bound. */
export async function topCounts(service: Service, domain: string, dimension = "path") {
  const { items } = await service.ok("GET", `/v1/domains/${domain}/top/${dimension}`);
  return Object.fromEntries(items.map(({ key, lower }) => [key, lower]));
}
