import type { Client } from "../../client/index.ts";

const namesOf = (all: { name: string }[]) => all.map(({ name }) => name);

/** The events and properties by which a space's devices can be counted. */
export async function readFacets(client: Client, space: string) {
  const [{ events }, { properties }] = await Promise.all([
    client.call("GET /v1/spaces/{space}/events", { params: { space } }),
    client.call("GET /v1/spaces/{space}/properties", { params: { space } }),
  ]);
  return { events: namesOf(events), properties };
}

/** Every name that an audience can use. */
export async function readCatalogue(client: Client, space: string, seesCampaigns: boolean) {
  const params = { space };
  const [facets, { sets }, { campaigns }, { publishers }] = await Promise.all([
    readFacets(client, space),
    client.call("GET /v1/spaces/{space}/sets", { params }),
    seesCampaigns ? client.call("GET /v1/spaces/{space}/campaigns", { params }) : { campaigns: [] },
    seesCampaigns ? client.call("GET /v1/spaces/{space}/publishers", { params }) : { publishers: [] },
  ]);
  return { ...facets, sets: namesOf(sets), campaigns: namesOf(campaigns), publishers: namesOf(publishers) };
}

export type Catalogue = Awaited<ReturnType<typeof readCatalogue>>;
