import { Buffer } from "node:buffer";
import { digest } from "../digest.ts";
import { Problem } from "../http/problem.ts";
import { DAILY_SNAPSHOTS_KEPT, RECENT_SNAPSHOTS_KEPT } from "../limits/platform.ts";
import { MB } from "../units.ts";
import { deleteKeys, listAll } from "./r2.ts";

const MANIFEST_VERSION = 1;
/** Parts are uploaded in packs of about this size, because R2 bills by the call. Only one pack is in memory at a time. */
const PACK_BYTES = 2 * MB;

/** Local R2 answers without leaving the event loop's turn, so a long snapshot would hold up every socket. */
const letOthersRun = () => scheduler.wait(0);

/** An object's state at one moment. A part whose stamp has not changed is not uploaded again. */
export interface FrozenState {
  parts: readonly { key: string; stamp: number }[];
  read(key: string): Uint8Array;
  release(): void | Promise<void>;
  /** When such a part changes, its pack is not used again, so that the old version leaves R2 with the old snapshots. */
  isErasable?(key: string): boolean;
}

export type SnapshotParts = AsyncIterable<[key: string, bytes: Uint8Array]>;

/** A stamp for a part that is small enough to be compared by its content. */
export function stampOf(text: string): number {
  return Buffer.from(digest(text), "base64url").readUIntBE(0, 6);
}

export interface SnapshotInfo {
  id: string;
  time: string;
  /** The size of the whole state. Most of it may be stored only once, for this snapshot and older ones. */
  bytes: number;
}

interface Part {
  key: string;
  stamp: number;
  pack: string;
  start: number;
  length: number;
}

interface Manifest extends SnapshotInfo {
  version: number;
  parts: Part[];
  packs: Record<string, { checksum: string; etag: string }>;
}

/**
 * Incremental snapshots of one object, in R2 under `prefix`: packs of changed parts first, then the manifest that makes
 * them a snapshot. A crash between the two leaves only packs, which the next snapshot prunes.
 * The owner runs one `save` or `load` at a time.
 */
export class Snapshots {
  readonly #bucket: R2Bucket;
  readonly #manifests: string;
  readonly #packs: string;

  constructor(bucket: R2Bucket, prefix: string) {
    this.#bucket = bucket;
    this.#manifests = `${prefix}/manifests/`;
    this.#packs = `${prefix}/packs/`;
  }

  /** Newest first. */
  async list(): Promise<SnapshotInfo[]> {
    const objects = await listAll(this.#bucket, this.#manifests);
    return objects.reverse().map(({ key, customMetadata }) => ({
      id: key.slice(this.#manifests.length),
      time: customMetadata?.time ?? "",
      bytes: Number(customMetadata?.bytes ?? 0),
    }));
  }

  /** Uploads `state`, releases it, and prunes the snapshots that are no longer kept. */
  async save(state: FrozenState): Promise<SnapshotInfo> {
    try {
      const earlier = await this.list();
      const packs = await listAll(this.#bucket, this.#packs);
      const etags = new Map(packs.map(({ key, etag }) => [key.slice(this.#packs.length), etag]));
      const previous = earlier[0] && (await this.#intactManifest(earlier[0].id));
      const manifest = await this.#upload(state, previous, new Map(etags));
      const { id, time, bytes } = manifest;
      const text = JSON.stringify(manifest);
      await this.#bucket.put(this.#manifests + id, `${digest(text)}\n${text}`, {
        customMetadata: { time, bytes: String(bytes) },
      });
      await this.#prune(manifest, earlier, [...etags.keys()]);
      return { id, time, bytes };
    } finally {
      await state.release();
    }
  }

  /** Yields every part of a snapshot, in no set order. Throws 422 on meeting damage, so stage what it yields. */
  async *load(id: string): AsyncGenerator<[key: string, bytes: Uint8Array]> {
    const damaged = (what: string) =>
      new Problem(422, `Snapshot ${id} is damaged: ${what}. Nothing was changed. Restore another snapshot.`);
    if (!(await this.#bucket.head(this.#manifests + id))) {
      throw new Problem(404, `There is no snapshot ${id}. List the snapshots to see those that are kept.`);
    }
    const manifest = await this.#intactManifest(id);
    if (!manifest) throw damaged("its manifest fails its checksum");
    for (const [pack, parts] of Map.groupBy(manifest.parts, (part) => part.pack)) {
      const bytes = await (await this.#bucket.get(this.#packs + pack))?.bytes();
      if (!bytes) throw damaged(`pack ${pack} is missing`);
      if (digest(bytes) !== manifest.packs[pack].checksum) throw damaged(`pack ${pack} fails its checksum`);
      for (const { key, start, length } of parts) yield [key, bytes.slice(start, start + length)];
      await letOthersRun();
    }
  }

  async deleteAll(): Promise<void> {
    for (const prefix of [this.#manifests, this.#packs]) {
      const keys = (await listAll(this.#bucket, prefix)).map(({ key }) => key);
      await deleteKeys(this.#bucket, keys);
    }
  }

  async #intactManifest(id: string): Promise<Manifest | undefined> {
    const [checksum, text] = (await (await this.#bucket.get(this.#manifests + id))?.text())?.split("\n") ?? [];
    if (text === undefined || digest(text) !== checksum) return undefined;
    const manifest: Manifest = JSON.parse(text);
    if (manifest.version > MANIFEST_VERSION) {
      throw new Problem(422, `Snapshot ${id} was written by a newer release. Deploy that release to read it.`);
    }
    return manifest;
  }

  async #upload(state: FrozenState, previous: Manifest | undefined, etags: Map<string, string>): Promise<Manifest> {
    // IDs sort by time, so no two may share a millisecond.
    const time = new Date(Math.max(Date.now(), previous ? Date.parse(previous.time) + 1 : 0)).toISOString();
    const id = time.replace(/[-:.]/g, "");
    const manifest: Manifest = { version: MANIFEST_VERSION, id, time, bytes: 0, parts: [], packs: {} };
    const uploaded = new Map(previous?.parts.map((part) => [part.key, part]));
    const stamps = new Map(state.parts.map(({ key, stamp }) => [key, stamp]));
    const erased = previous?.parts.filter(({ key, stamp }) => state.isErasable?.(key) && stamps.get(key) !== stamp);
    for (const { pack } of erased ?? []) etags.delete(pack);
    let waiting: Uint8Array[] = [];
    let waitingBytes = 0;
    let packCount = 0;
    const flush = async () => {
      const pack = `${id}-${packCount++}`;
      const bytes = Buffer.concat(waiting);
      waiting = [];
      waitingBytes = 0;
      const { etag } = (await this.#bucket.put(this.#packs + pack, bytes)) as R2Object;
      manifest.packs[pack] = { checksum: digest(bytes), etag };
      await letOthersRun();
    };
    for (const { key, stamp } of state.parts) {
      const old = uploaded.get(key);
      // The part is uploaded again if its pack was lost or overwritten, or holds erased data.
      if (previous && old?.stamp === stamp && etags.get(old.pack) === previous.packs[old.pack].etag) {
        manifest.parts.push(old);
        manifest.packs[old.pack] = previous.packs[old.pack];
        continue;
      }
      const bytes = state.read(key);
      manifest.parts.push({ key, stamp, pack: `${id}-${packCount}`, start: waitingBytes, length: bytes.length });
      waiting.push(bytes);
      waitingBytes += bytes.length;
      if (waitingBytes >= PACK_BYTES) await flush();
    }
    if (waiting.length > 0) await flush();
    manifest.bytes = manifest.parts.reduce((sum, part) => sum + part.length, 0);
    return manifest;
  }

  async #prune(newest: Manifest, earlier: SnapshotInfo[], earlierPacks: string[]): Promise<void> {
    const all = [newest, ...earlier];
    const lastOfEachDay = [...Map.groupBy(all, ({ time }) => time.slice(0, 10)).values()].map(([last]) => last);
    const kept = new Set([...all.slice(0, RECENT_SNAPSHOTS_KEPT), ...lastOfEachDay.slice(0, DAILY_SNAPSHOTS_KEPT)]);
    const unused = new Set(earlierPacks);
    for (const info of kept) {
      const manifest = info === newest ? newest : await this.#intactManifest(info.id);
      for (const pack in manifest?.packs) unused.delete(pack);
    }
    // Manifests go first, so that a listed snapshot always has its packs.
    const dropped = earlier.filter((info) => !kept.has(info)).map(({ id }) => this.#manifests + id);
    await deleteKeys(this.#bucket, dropped);
    await deleteKeys(
      this.#bucket,
      [...unused].map((pack) => this.#packs + pack),
    );
  }
}
