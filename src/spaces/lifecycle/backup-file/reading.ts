// A space in a backup file is its settings, the parts of a backup's snapshots, and what each object adds to those.
import { z } from "@hono/zod-openapi";
import type { Item } from "../../../platform/backup-file/items.ts";
import type { Part } from "../../../platform/backup-file/page.ts";
import { isProblem, Problem } from "../../../platform/http/problem.ts";
import { notFound } from "../../../platform/http/route.ts";
import { BACKUP_PIN_MS } from "../../../platform/limits/platform.ts";
import { fanOut } from "../../../platform/objects/call.ts";
import { Snapshots, snapshotIdSchema, snapshotPositionSchema } from "../../../platform/storage/snapshots.ts";
import { type SpaceInfo, spaces } from "../../directory.ts";
import { type Backup, backUpSpace, readBackup, recordsPrefix } from "../backup.ts";
import { callEach, KINDS } from "../objects.ts";

const PINS_AT_ONCE = 6;

export const cursorSchema = z.object({
  backup: snapshotIdSchema,
  pinnedUntilMs: z.int(),
  /** An index into `sectionsOf` the backup. */
  section: z.int().min(0),
  position: snapshotPositionSchema.optional(),
  after: z.string().optional(),
});
export type Cursor = z.output<typeof cursorSchema>;

/** What a page holds. It is a stored format, in which `field` names a step of a backup, and `index` the object. */
export type About =
  | { holds: "settings"; space: SpaceInfo }
  | { holds: "snapshot"; field: string; index?: number | undefined; isLast: boolean }
  | { holds: "extras"; field: string; index?: number | undefined }
  | { holds: "nothing" };

type Page = { about: About; parts: Part[]; next?: Cursor };

/** In the order in which they are restored: each kind's snapshots, and then the extras of each of its objects. */
function sectionsOf({ snapshots }: Backup) {
  return KINDS.flatMap((kind) => {
    const own = snapshots.filter((snapshot) => snapshot.kind === kind);
    const objects = new Map(own.map((snapshot) => [snapshot.index, snapshot]));
    return [
      ...own.map((snapshot) => ({ ...snapshot, isExtras: false })),
      ...objects.values().map((snapshot) => ({ ...snapshot, isExtras: true })),
    ];
  });
}

function eachSnapshot(env: Env, backup: Backup, work: (snapshots: Snapshots, id: string) => Promise<void>) {
  const all = [...backup.snapshots, { prefix: recordsPrefix(backup.space.key), id: backup.id }];
  return fanOut(all, PINS_AT_ONCE, ({ prefix, id }) => work(new Snapshots(env.BUCKET, prefix), id));
}

async function begin(env: Env, space: SpaceInfo): Promise<Page> {
  const backup = await readBackup(env, space.key, (await backUpSpace(env, space)).id);
  const pinnedUntilMs = Date.now() + BACKUP_PIN_MS;
  await eachSnapshot(env, backup, (snapshots, id) => snapshots.pin(id, pinnedUntilMs));
  return { about: { holds: "settings", space }, parts: [], next: { backup: backup.id, pinnedUntilMs, section: 0 } };
}

export async function readSpacePage(env: Env, { name, key }: Item, cursor?: Cursor): Promise<Page> {
  const space = (await spaces.all(env, 0)).get(name);
  if (!space || space.key !== key) throw notFound("space", name);
  if (!cursor) return begin(env, space);
  const { position, after = "", ...rest } = cursor;
  const backup = await readBackup(env, space.key, cursor.backup).catch((error) => {
    throw isProblem(error) && error.status === 404 ? new Problem(410, `The backup of ${name} is gone.`) : error;
  });
  for (const [section, { field, kind, index, prefix, id, isExtras }] of sectionsOf(backup).entries()) {
    if (section < cursor.section) continue;
    if (!isExtras) {
      const { parts, next } = await new Snapshots(env.BUCKET, prefix).readPage(id, position);
      const about = { holds: "snapshot", field, index, isLast: !next } as const;
      return { about, parts, next: { ...rest, section: next ? section : section + 1, position: next } };
    }
    const from = section === cursor.section ? after : "";
    const [[, { parts, next }]] = await callEach(env, space, kind, async (stub) => await stub.readExtras(from), [
      index,
    ]);
    if (parts.length === 0 && next === undefined) continue;
    const following = { ...rest, section: next === undefined ? section + 1 : section, after: next };
    return { about: { holds: "extras", field, index }, parts: parts as Part[], next: following };
  }
  await eachSnapshot(env, backup, (snapshots, id) => snapshots.unpin(id, cursor.pinnedUntilMs));
  return { about: { holds: "nothing" }, parts: [] };
}
