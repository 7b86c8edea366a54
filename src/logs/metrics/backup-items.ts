// The domains in a backup file are the parts of one snapshot of each partition. A restore keeps each page in R2, as a small
// snapshot, until all have come. So it does not matter how the partitions split meanwhile.

import { z } from "@hono/zod-openapi";
import type { ItemKind } from "../../platform/backup-file/items.ts";
import { BACKUP_PIN_MS } from "../../platform/limits/platform.ts";
import { Snapshots, snapshotIdSchema, snapshotPositionSchema } from "../../platform/storage/snapshots.ts";
import { callPartitions } from "./partition/calls.ts";
import { hasDomains, stillMigrating } from "./partition/replacing.ts";
import { countDomains, holdsDomains, replaceRange } from "./restore-all.ts";
import { isKeyIn, SLOTS, type SlotRange } from "./slots.ts";
import { partitionSnapshots } from "./snapshots.ts";

const slot = z.int().min(0);
const cursorSchema = z.object({
  from: slot.max(SLOTS - 1),
  /** Set once the partition's first page has been read. */
  reading: z
    .object({ to: slot, id: snapshotIdSchema, pinnedUntilMs: z.int(), position: snapshotPositionSchema.optional() })
    .optional(),
});
type Cursor = z.output<typeof cursorSchema>;

/** The old partitions that are still to be put in place, each with the pages that it came in. */
type State = (SlotRange & { firstPage: number; endPage: number })[];

/** Has the partition that starts at `from` take a snapshot, and pins its newest. One that was never written to has none. */
async function beginPartition(env: Env, from: number) {
  const [{ to }] = await callPartitions(
    env,
    async (stub, range) => {
      if ((await stub.status(range)).isMigrating) throw stillMigrating();
      await stub.snapshot(range);
      return range;
    },
    [from],
  );
  const snapshots = partitionSnapshots(env, from);
  const [newest] = await snapshots.list();
  const pinnedUntilMs = Date.now() + BACKUP_PIN_MS;
  if (newest) await snapshots.pin(newest.id, pinnedUntilMs);
  return { to, id: newest?.id, pinnedUntilMs, position: undefined };
}

const pagePrefix = (folder: string, page: number) => `${folder}/domains/${page}`;

export const domainItems: ItemKind<Cursor, SlotRange, State> = {
  kind: "domains",
  cursor: cursorSchema,
  list: async (env) => ((await holdsDomains(env)) ? [{ name: "" }] : []),

  async read(env, _, { from, reading } = { from: 0 }) {
    const { to, id, pinnedUntilMs, position } = reading ?? (await beginPartition(env, from));
    const about = { from, to };
    const following = to < SLOTS ? { from: to } : undefined;
    if (id === undefined) return { about, parts: [], next: following };
    const snapshots = partitionSnapshots(env, from);
    const { parts, next } = await snapshots.readPage(id, position, (key) => isKeyIn(about, key));
    if (next) return { about, parts, next: { from, reading: { to, id, pinnedUntilMs, position: next } } };
    await snapshots.unpin(id, pinnedUntilMs);
    return { about, parts, next: following };
  },

  findConflict: async (env) => ((await holdsDomains(env)) ? hasDomains().message : undefined),

  async write(env, { folder }, { page, about: { from, to } }, parts, state = []) {
    const bytes = new Map(parts);
    await new Snapshots(env.BUCKET, pagePrefix(folder, page)).save({
      parts: parts.map(([key]) => ({ key, stamp: 0 })),
      read: (key) => bytes.get(key) as Uint8Array,
      release() {},
    });
    const firstPage = state.find((each) => each.from === from)?.firstPage ?? page;
    return [...state.filter((each) => each.from !== from), { from, to, firstPage, endPage: page + 1 }];
  },

  async finish(env, { folder, overwrite }, [next, ...rest]) {
    if (!next) return { outcome: { count: await countDomains(env) } };
    const snapshots = [];
    for (let page = next.firstPage; page < next.endPage; page++) {
      const prefix = pagePrefix(folder, page);
      const [{ id }] = await new Snapshots(env.BUCKET, prefix).list();
      snapshots.push({ prefix, id });
    }
    await replaceRange(env, next, { id: folder, snapshots, overwrite });
    return { state: rest, progress: `slot ${next.to} of ${SLOTS}` };
  },
};
