import { z } from "@hono/zod-openapi";
import { Problem } from "../../platform/http/problem.ts";
import { defineRoute, notFound } from "../../platform/http/route.ts";
import { callObject, fanOut } from "../../platform/objects/call.ts";
import { admittedDomains, visibleDomains } from "./admission.ts";
import { snapshotsOf } from "./backup.ts";
import { OTHER_DOMAIN } from "./dimensions.ts";
import { catchUp, catchUpOrFail, unreachable } from "./relay/calls.ts";
import { snapshotSchema } from "./replies.ts";
import { domainParams } from "./routes.ts";

/** Each holds a pack in memory, and objects may share an isolate. */
const SNAPSHOTS_AT_ONCE = 4;

/** Snapshots are read from R2 alone, so that they can be listed and restored when everything else was lost. */
async function listSnapshots(env: Env, domain: string) {
  const snapshots = await snapshotsOf(env, domain).list();
  const isKnown = snapshots.length > 0 || domain === OTHER_DOMAIN || (await admittedDomains.get(env, domain));
  if (!isKnown) throw notFound("domain", domain);
  return snapshots;
}

export const snapshotRoutes = [
  defineRoute(
    {
      method: "post",
      path: "/v1/snapshots",
      summary: "Snapshot every domain that has changed, now",
      access: "admin",
      reply: z.object({ snapshots: z.array(snapshotSchema.extend({ domain: z.string() })) }),
    },
    async ({ env, access }) => {
      const isBehind = await catchUp(env);
      const taken = await fanOut(await visibleDomains(env, access), SNAPSHOTS_AT_ONCE, async (domain) => {
        if (isBehind(domain)) throw unreachable(domain);
        const snapshot = await callObject(env.DOMAIN, domain, async (stub) => stub.snapshot());
        return snapshot ? [{ domain, ...snapshot }] : [];
      });
      return { snapshots: taken.flat() };
    },
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/domains/{domain}/snapshots",
      summary: "A domain's snapshots, newest first",
      access: ["read"],
      params: domainParams,
      reply: z.object({ snapshots: z.array(snapshotSchema) }),
    },
    async ({ env, params }) => ({ snapshots: await listSnapshots(env, params.domain) }),
  ),
  defineRoute(
    {
      method: "post",
      path: "/v1/domains/{domain}/restore",
      summary: "Roll a domain back to a snapshot. Its Prometheus counters do not fall",
      access: "admin",
      params: domainParams,
      body: z.strictObject({ id: z.string().optional().describe("Left out, the newest snapshot") }),
      reply: snapshotSchema,
    },
    async ({ env, params: { domain }, body: { id } }) => {
      const snapshot = (await listSnapshots(env, domain)).find((each) => id === undefined || each.id === id);
      if (!snapshot) {
        throw new Problem(
          404,
          `${domain} has no ${id ? `snapshot ${id}` : "snapshot"}. List its snapshots to see those kept.`,
        );
      }
      // What was acknowledged before the restore is rolled back with the rest.
      await catchUpOrFail(env, domain);
      await callObject(env.DOMAIN, domain, (stub) => stub.restore(snapshot.id));
      return snapshot;
    },
  ),
];
