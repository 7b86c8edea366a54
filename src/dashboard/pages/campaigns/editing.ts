// What the forms of campaigns and publishers share.
import type { Client } from "../../../client/index.ts";
import { unlessMissing } from "../../../client/transport.ts";
import { useSession } from "../../session.ts";

export const useMayEdit = () => useSession().access.scopes.includes("campaigns");

export const readPush = (client: Client, space: string) =>
  client.call("GET /v1/spaces/{space}/push", { params: { space } }).catch(unlessMissing);

export const setUpPushCommand = (space: string) => `edgetally push setup mailto:you@example.com --space ${space}`;

/** Throws unless the name is free, since a `PUT` would silently replace what has it. */
export async function checkFree(
  client: Client,
  kind: "campaign" | "publisher",
  params: { space: string; name: string },
) {
  const found = await client.call(`GET /v1/spaces/{space}/${kind}s/{name}`, { params }).catch(unlessMissing);
  if (found) throw new Error(`There is a ${kind} ${params.name} already. Choose another name.`);
}
