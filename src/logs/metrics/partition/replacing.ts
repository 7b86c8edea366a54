// A partition's side of restoring every domain at once. Its blobs are replaced in one transaction.

import { Problem } from "../../../platform/http/problem.ts";
import type { SnapshotAddress } from "../../../platform/objects/backed-up-object.ts";
import { EVERY_KEY } from "../../../platform/storage/blob-store.ts";
import { Snapshots } from "../../../platform/storage/snapshots.ts";
import { firstSlotOf, groupsIn, isKeyIn, slotsIn } from "../slots.ts";
import { RANGE_END_PREFIX } from "../snapshots.ts";
import { Directory, directoryKey } from "./directory.ts";
import { foldGroups } from "./fold.ts";
import type { PartitionStore } from "./store.ts";

export interface Replacement {
  /** A replacement that is sent again under the same ID changes nothing. */
  id: string;
  /** Together they hold one partition, whose slots include this one's. With none, it is emptied. */
  snapshots: SnapshotAddress[];
  overwrite: boolean;
}

export const hasDomains = () =>
  new Problem(409, "This deployment has domains of its own, which would be replaced.", { conflicts: ["domains"] });

export const stillMigrating = () => new Problem(503, "The domains of 0.2.0 are still being moved. Try again later.");

/** Whether a replacement under this ID would lose anything. */
export function isOccupied({ blobs, range, chunks, state }: PartitionStore, id?: string): boolean {
  if (id !== undefined && state.replacedBy === id) return false;
  return chunks.length > 0 || slotsIn(range).some((slot) => new Directory(blobs, slot).entries.size > 0);
}

/** `alongside` runs in the transaction. Nothing changes if a snapshot is damaged. */
export async function replaceDomains(
  store: PartitionStore,
  env: Env,
  { id, snapshots, overwrite }: Replacement,
  alongside: () => void,
): Promise<void> {
  const { blobs, range } = store;
  if (store.state.replacedBy === id) return;
  if (store.state.legacy) throw stillMigrating();
  const directories = new Map(slotsIn(range).map((slot) => [directoryKey(slot), slot]));
  async function* staged(): AsyncGenerator<[string, Uint8Array]> {
    const isWanted = (key: string) => isKeyIn(range, key) && !key.startsWith(RANGE_END_PREFIX);
    for (const { prefix, id } of snapshots) {
      for await (const [key, bytes] of new Snapshots(env.BUCKET, prefix).load(id, isWanted)) {
        const slot = directories.get(key);
        if (slot !== undefined) checkMigrated(new Directory({ get: () => bytes }, slot), id);
        yield [key, bytes];
      }
    }
  }
  function swap(swapIn: (replaced: typeof EVERY_KEY) => void): void {
    const counters = slotsIn(range).map((slot) => new Directory(blobs, slot).counters);
    swapIn(EVERY_KEY);
    const [sequence, changedAt] = [store.noteChange(), Math.floor(Date.now() / 1000)];
    for (const [at, slot] of slotsIn(range).entries()) {
      const directory = new Directory(blobs, slot);
      for (const entry of directory.entries.values()) {
        Object.assign(entry, { sequence, changedAt });
        if (entry.traits.legacy) entry.traits = { ...entry.traits, legacy: undefined };
        // Prometheus reads a counter that falls as a reset, so those of the domains that stay are kept.
        const kept = counters[at].get(entry.name);
        if (kept) directory.counters.set(entry.name, kept);
      }
      if (directory.entries.size > 0) directory.save(blobs);
    }
    store.update({ replacedBy: id, overridesUntilMs: Date.now() });
    alongside();
  }
  await blobs.stage(staged(), (swapIn) =>
    store.appending.runExclusive(() =>
      store.folding.runExclusive(async () => {
        if (!overwrite && isOccupied(store)) throw hasDomains();
        await foldGroups(store);
        await inGroups(store, groupsIn(range), () => store.transaction(() => swap(swapIn)));
      }),
    ),
  );
}

/** Such a domain's figures were still in its object of 0.2.0. */
function checkMigrated({ entries }: Directory, snapshot: string): void {
  if (!entries.values().some(({ traits }) => traits.legacy === "import")) return;
  const cause = `Snapshot ${snapshot} was taken during the upgrade from 0.2.0, and lacks some domains.`;
  throw new Problem(422, `${cause} Use a later one, or restore the domains one at a time.`);
}

/** Runs `work` while no read is under way in any of these groups. */
async function inGroups(store: PartitionStore, [group, ...rest]: number[], work: () => void): Promise<void> {
  if (group === undefined) return work();
  await store.inGroup([firstSlotOf(store.range, group)], () => inGroups(store, rest, work));
}
