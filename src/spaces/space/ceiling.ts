// Once a space has a backup, R2 always holds a ceiling that is above all its offsets. A restored space starts there,
// so it repeats none of the offsets given out after the backup, even if the old space is lost.
import { listAll } from "../../platform/storage/r2.ts";

const MIN_MARGIN = 64;
const MAX_MARGIN = 2 ** 22;

const prefixOf = (spaceKey: string) => `spaces/${spaceKey}/ceilings/`;

/** Records a ceiling somewhat above `end`. Each has a key of its own, since R2 takes one write a second to a key. */
export async function writeCeiling(bucket: R2Bucket, spaceKey: string, end: number): Promise<number> {
  const ceiling = end + Math.floor(Math.min(Math.max(end / 16, MIN_MARGIN), MAX_MARGIN));
  await bucket.put(prefixOf(spaceKey) + String(ceiling).padStart(12, "0"), "");
  return ceiling;
}

export async function readCeiling(bucket: R2Bucket, spaceKey: string): Promise<number | undefined> {
  const highest = (await listAll(bucket, prefixOf(spaceKey))).at(-1)?.key;
  return highest === undefined ? undefined : Number(highest.slice(prefixOf(spaceKey).length));
}
