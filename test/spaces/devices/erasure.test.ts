import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { RECENT_SNAPSHOTS_KEPT } from "../../../src/platform/limits/platform.ts";
import { serviceForFile } from "../../harness/hooks.ts";
import { seededRandom } from "../../harness/random.ts";
import { makeSpace } from "../space-client.ts";

const service = serviceForFile();

const ONE_SHARD = { idFormat: "text", capacity: 10_000_000 };

/** Closes the shard's database, as ten idle seconds do, and finds the IDs in every file of the data directory. */
async function idsOnDisk(space, pattern: RegExp): Promise<Set<string>> {
  await service.resetObject("SHARD", `${space.key}/0`);
  await space.audit();
  const files = readdirSync(service.dataDirectory, { recursive: true, withFileTypes: true }).filter((each) =>
    each.isFile(),
  );
  const read = ({ parentPath, name }) => {
    try {
      return readFileSync(join(parentPath, name), "latin1");
    } catch {
      // Another object has just been closed, or a pruned backup deleted.
      return "";
    }
  };
  return new Set(files.flatMap((file) => read(file).match(pattern) ?? []));
}

test("an erased ID is in no file, however its row was written", async () => {
  const random = seededRandom(3);
  const below = (limit: number) => Math.floor(random() * limit);
  const space = await makeSpace(service, ONE_SHARD);
  await space.ok("PATCH", "", { offsetFloor: 100_000 });
  const ids: string[] = [];
  const erased = new Set<string>();
  for (let step = 0; step < 120; step++) {
    const first = ids.length;
    const fresh = Array.from(
      { length: 1 + below(random() < 0.85 ? 5 : 700) },
      (_, n) => `<user${first + n}${"z".repeat(below(30))}>`,
    );
    ids.push(...fresh);
    if (random() < 0.3) await space.import(`id,offset\n${fresh.map((id, n) => `${id},${first + n}`).join("\n")}`);
    else await space.resolve(fresh);
    const id = ids[ids.length - 1 - below(Math.min(ids.length, random() < 0.5 ? 100 : ids.length))];
    await space.erase(id);
    erased.add(id);
  }
  const found = await idsOnDisk(space, /<user\d+z*>/g);
  expect([...erased].filter((id) => found.has(id))).toEqual([]);
  // Only an ID that crosses the end of a page is missed.
  expect(found.size).toBeGreaterThan(0.95 * (ids.length - erased.size));
  const kept = ids.filter((id) => !erased.has(id));
  expect(await space.reverse(await space.lookup(kept))).toEqual(kept);
});

test("an erased ID leaves R2 one backup after the last that holds it has gone", async () => {
  await service.setClock("2027-01-04T12:00:00Z");
  const space = await makeSpace(service, ONE_SHARD);
  // These are backed up in one pack with the erased ID, and never change.
  await space.import("id,offset\n<stays>,0");
  await space.resolve(["<leaves>"]);
  await space.ok("POST", "/backups", {});
  await space.erase("<leaves>");
  expect(await idsOnDisk(space, /<leaves>/g)).toEqual(new Set(["<leaves>"]));
  for (let backups = 0; backups <= RECENT_SNAPSHOTS_KEPT; backups++) {
    await space.resolve([`other-${backups}`]);
    await space.ok("POST", "/backups", {});
  }
  await expect.poll(() => idsOnDisk(space, /<(leaves|stays)>/g)).toEqual(new Set(["<stays>"]));
});
