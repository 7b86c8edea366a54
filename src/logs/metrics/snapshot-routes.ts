import { z } from "@hono/zod-openapi";
import { Problem } from "../../platform/http/problem.ts";
import { defineRoute } from "../../platform/http/route.ts";
import { timeSchema } from "../../platform/http/schemas.ts";
import { domainParams } from "./domain-params.ts";
import { listSnapshots, restoreDomain } from "./lifecycle.ts";
import { callPartitions } from "./partition/calls.ts";
import { snapshotSchema } from "./replies.ts";
import { countDomains, restoreFromSnapshots } from "./restore-all.ts";
import { partitionSnapshots, snapshotFolders } from "./snapshots.ts";

const describe = ({ id, time, bytes }: z.output<typeof snapshotSchema>) => ({ id, time, bytes });

export const snapshotRoutes = [
  defineRoute(
    {
      method: "post",
      path: "/v1/snapshots",
      summary: "Snapshot every domain that has changed, now",
      access: "admin",
      reply: z.object({ snapshots: z.array(snapshotSchema.extend({ domain: z.string() })) }),
    },
    async ({ env }) => {
      const taken = await callPartitions(env, (stub, range) => stub.snapshot(range));
      const all = taken.flatMap(
        (snapshot) => snapshot?.changed.map(({ domain, bytes }) => ({ domain, ...describe(snapshot), bytes })) ?? [],
      );
      // `_other` has many parts, and the newest snapshot of any stands for them all.
      const parts = Map.groupBy(
        all.sort((a, b) => b.time.localeCompare(a.time)),
        ({ domain }) => domain,
      );
      return {
        snapshots: Array.from(parts.values(), (its) => ({
          ...its[0],
          bytes: its.reduce((sum, { bytes }) => sum + bytes, 0),
        })),
      };
    },
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/snapshots",
      summary: "Each partition's snapshots, newest first",
      access: "admin",
      reply: z.object({ partitions: z.array(z.object({ partition: z.int(), snapshots: z.array(snapshotSchema) })) }),
    },
    async ({ env }) => {
      const folders = (await snapshotFolders(env)).sort((a, b) => a - b);
      const list = async (partition: number) => ({
        partition,
        snapshots: await partitionSnapshots(env, partition).list(),
      });
      return { partitions: await Promise.all(folders.map(list)) };
    },
  ),
  defineRoute(
    {
      method: "post",
      path: "/v1/snapshots/restore",
      summary: "Restore every domain from the snapshots in the bucket",
      access: "admin",
      body: z
        .strictObject({
          before: timeSchema.optional().describe("Left out, the newest snapshots"),
          overwrite: z.boolean().default(false).describe("Allows replacing all the domains that are there now"),
        })
        // After a loss, the newest snapshots may be of the few logs that have come since.
        .refine(
          ({ before, overwrite }) => before || !overwrite,
          "with overwrite, give the time to go back to as before",
        ),
      reply: z.object({
        domains: z.int(),
        snapshots: z.array(snapshotSchema.extend({ partition: z.int() })).describe("Those that were used"),
      }),
    },
    async ({ env, request, body: { before, overwrite } }) => {
      const key = request.headers.get("idempotency-key") ?? crypto.randomUUID();
      const used = await restoreFromSnapshots(
        env,
        before ? Date.parse(before) : Number.POSITIVE_INFINITY,
        overwrite,
        key,
      );
      const snapshots = used.map(({ partition, snapshot }) => ({ partition, ...snapshot }));
      return { domains: await countDomains(env), snapshots };
    },
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/domains/{domain}/snapshots",
      summary: "The snapshots that hold a domain, newest first",
      access: ["read"],
      params: domainParams,
      reply: z.object({ snapshots: z.array(snapshotSchema) }),
    },
    async ({ env, params }) => ({ snapshots: (await listSnapshots(env, params.domain)).map(describe) }),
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
      const snapshots = await listSnapshots(env, domain);
      const chosen = snapshots.find((each) => id === undefined || each.id === id);
      if (!chosen) {
        throw new Problem(
          404,
          `${domain} has no ${id ? `snapshot ${id}` : "snapshot"}. List its snapshots to see those kept.`,
        );
      }
      await restoreDomain(
        env,
        domain,
        snapshots.filter(({ time }) => time <= chosen.time),
      );
      return describe(chosen);
    },
  ),
];
