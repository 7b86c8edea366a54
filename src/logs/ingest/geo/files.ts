// The Registry says which geo files there are, R2 holds them, and each isolate that takes logs keeps them in memory.

import { Buffer } from "node:buffer";
import { z } from "@hono/zod-openapi";
import { Problem } from "../../../platform/http/problem.ts";
import { MAX_GEO_BYTES } from "../../../platform/limits/logs.ts";
import { isolateMemory } from "../../../platform/memory.ts";
import { RegistrySection } from "../../../platform/registry/sections.ts";
import { MB, SECOND_MS } from "../../../platform/units.ts";
import { GEO_FIELDS, type Geo, type GeoField, NO_GEO } from "../../parse/rules/step.ts";
import { GeoFile } from "./mmdb.ts";

const POLL_MS = 10;
/** The runtime may end a request while it loads the files. After this long, another takes over. */
const LOAD_MS = 10 * SECOND_MS;

export const geoFileSchema = z.object({
  type: z.string().describe("What the file calls itself, such as GeoLite2-Country"),
  built: z.string(),
  uploaded: z.string(),
  bytes: z.int(),
  sha256: z.string(),
});
export type SavedGeoFile = z.output<typeof geoFileSchema>;
type SavedFiles = ReadonlyMap<string, SavedGeoFile>;

export const savedGeoFiles = new RegistrySection<SavedGeoFile>("geo");

export const keyOf = (field: string, { sha256 }: SavedGeoFile) => `geo/${field}/${sha256}`;

/** One file may serve both fields, and is then held once. */
function bytesOf(files: Iterable<SavedGeoFile>): number {
  const sizes = new Map(Array.from(files, ({ sha256, bytes }) => [sha256, bytes]));
  return [...sizes.values()].reduce((sum, bytes) => sum + bytes, 0);
}

export const tooLarge = () =>
  new Problem(
    413,
    `The geo files may have ${MAX_GEO_BYTES / MB} MB together. Use a file of countries or of networks, not one of cities.`,
  );

/** The old file goes last, so that it stays in use if anything fails. */
export async function saveGeoFile(
  env: Env,
  field: GeoField,
  file: SavedGeoFile,
  bytes: Uint8Array | ReadableStream,
): Promise<void> {
  const saved = await savedGeoFiles.all(env, 0);
  if (bytesOf(new Map(saved).set(field, file).values()) > MAX_GEO_BYTES) throw tooLarge();
  await env.BUCKET.put(keyOf(field, file), bytes, { sha256: file.sha256 });
  await savedGeoFiles.put(env, field, file, GEO_FIELDS.length);
  const old = saved.get(field);
  if (old && old.sha256 !== file.sha256) await env.BUCKET.delete(keyOf(field, old));
}

export async function deleteGeoFile(env: Env, field: GeoField): Promise<void> {
  const old = (await savedGeoFiles.all(env, 0)).get(field);
  await savedGeoFiles.delete(env, field);
  if (old) await env.BUCKET.delete(keyOf(field, old));
}

/** The files that this isolate holds in memory, by their SHA-256. */
const loaded = new Map<string, GeoFile>();
let current: { saved?: SavedFiles; geo: Geo } = { geo: NO_GEO };
let loadingUntilMs = 0;

/** Returns the field whose file is not in the bucket, if there is one. */
async function load(env: Env, saved: SavedFiles): Promise<string | undefined> {
  current = { geo: NO_GEO };
  const hashes = Array.from(saved.values(), ({ sha256 }) => sha256);
  for (const hash of loaded.keys()) if (!hashes.includes(hash)) loaded.delete(hash);
  isolateMemory.reserve(bytesOf(saved.values()), Date.now());
  const geo: Geo[number][] = [];
  for (const field of GEO_FIELDS) {
    const wanted = saved.get(field);
    if (!wanted) continue;
    const object = loaded.has(wanted.sha256) ? null : await env.BUCKET.get(keyOf(field, wanted));
    const file = object ? new GeoFile(Buffer.from(await object.arrayBuffer())) : loaded.get(wanted.sha256);
    if (!file) return field;
    loaded.set(wanted.sha256, file);
    geo.push({ field, find: (address) => file.find(field, address) });
  }
  current = { saved, geo };
  return undefined;
}

/** The lookups of the saved files. It fails if one cannot be read, because a source's filters may depend on it. */
export async function openGeo(env: Env): Promise<Geo> {
  for (;;) {
    const saved = await savedGeoFiles.all(env);
    if (saved === current.saved) return current.geo;
    // Polling, because one request may not safely wait on a promise that belongs to another.
    if (Date.now() < loadingUntilMs) {
      await scheduler.wait(POLL_MS);
      continue;
    }
    loadingUntilMs = Date.now() + LOAD_MS;
    const missing = await load(env, saved).finally(() => {
      loadingUntilMs = 0;
    });
    // A file that was just replaced is gone from the bucket before this isolate hears of the new one.
    if (missing && (await savedGeoFiles.all(env, 0)) === saved)
      throw new Problem(
        503,
        `The bucket has lost the geo file for ${missing}. The admin must put it again, or delete it.`,
      );
  }
}
