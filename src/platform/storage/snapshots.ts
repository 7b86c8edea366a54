import { Buffer } from "node:buffer";
import { z } from "@hono/zod-openapi";
import { digest } from "../digest.ts";
import { Problem } from "../http/problem.ts";
import { DAILY_SNAPSHOTS_KEPT, RECENT_SNAPSHOTS_KEPT } from "../limits/platform.ts";
import { letOthersRun } from "../objects/yielding.ts";
import { MB } from "../units.ts";
import type { KeyRange } from "./blob-store.ts";
import { isBundle } from "./bundles.ts";
import { deleteKeys, deletePrefix, listAll } from "./r2.ts";

/** Version 2 may have bundles among its parts, which an older release would take for values. */
const MANIFEST_VERSION = 2;
/** Parts are uploaded in packs of about this size, because R2 bills by the call. Only one pack is in memory at a time. */
const PACK_BYTES = 2 * MB;

/** A page ends before the pack that would take it past this size. */
const PAGE_BYTES = 5 * MB;
/** A pin is an empty object beside a manifest, named by the snapshot's ID, this, and the time at which the pin ends. */
const PIN = ".pinned-until-";

/** Once the parts that are still current fill less of a pack than this, they are uploaded again in a new one. */
const MIN_USED_SHARE = 0.25;

/** An object's state at one moment. A part whose stamp has not changed is not uploaded again. */
export interface FrozenState {
  parts: readonly { key: string; stamp: number }[];
  read(key: string): Uint8Array;
  release(): void | Promise<void>;
  /** When such a part changes, its pack is not used again, so that the old version leaves R2 with the old snapshots. */
  isErasable?(key: string): boolean;
}

export const snapshotIdSchema = z.string().regex(/^\w{1,32}$/, "use an ID from the list");
/** The next pack of a snapshot that is read in pages, and a hash of all its packs' names, which `rewrite` changes. */
export const snapshotPositionSchema = z.object({ pack: z.int().min(0), packs: z.string() });
type Position = z.output<typeof snapshotPositionSchema>;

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

interface PackInfo {
  checksum: string;
  etag: string;
  /** The least and the greatest key that it was written with. Packs of 0.2.0 do not say. */
  keys?: { first: string; last: string };
}

interface Manifest extends SnapshotInfo {
  version: number;
  parts: Part[];
  packs: Record<string, PackInfo>;
}

const damaged = (id: string, what: string) =>
  new Problem(422, `Snapshot ${id} is damaged: ${what}. Nothing was changed. Restore another snapshot.`);

const lengthOf = (parts: Part[]) => parts.reduce((sum, part) => sum + part.length, 0);
const byPack = (parts: Part[]) => Map.groupBy(parts, ({ pack }) => pack);

/**
 * Incremental snapshots of one object, in R2 under `prefix`: packs of changed parts first, then the manifest that makes
 * them a snapshot. A crash between the two leaves only packs, which the next snapshot prunes.
 * The owner runs one `save`, `load` or `rewrite` at a time.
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
    return (await this.#listWithPins()).snapshots;
  }

  /** Keeps a snapshot from being pruned, while a backup file is read from it. */
  async pin(id: string, untilMs: number): Promise<void> {
    await this.#bucket.put(this.#manifests + id + PIN + untilMs, "");
  }

  unpin(id: string, untilMs: number): Promise<void> {
    return this.#bucket.delete(this.#manifests + id + PIN + untilMs);
  }

  /** Uploads `state`, releases it, and prunes the snapshots that are no longer kept, apart from those with the IDs in `needed`. */
  async save(state: FrozenState, needed: string[] = []): Promise<SnapshotInfo> {
    try {
      const { snapshots: earlier, pins } = await this.#listWithPins();
      const packs = await listAll(this.#bucket, this.#packs);
      const previous = earlier[0] && (await this.#intactManifest(earlier[0].id));
      const manifest = await this.#upload(state, previous, packs);
      await this.#putManifest(manifest);
      await this.#prune(manifest, earlier, packs, pins, needed);
      const { id, time, bytes } = manifest;
      return { id, time, bytes };
    } finally {
      await state.release();
    }
  }

  /** Yields the parts that are `wanted`, in no set order. Throws 422 on meeting damage, so stage what it yields. */
  async *load(id: string, wanted: (key: string) => boolean = () => true): AsyncGenerator<[string, Uint8Array]> {
    if (!(await this.#bucket.head(this.#manifests + id))) {
      throw new Problem(404, `There is no snapshot ${id}. List the snapshots to see those that are kept.`);
    }
    const manifest = await this.#intactManifest(id);
    if (!manifest) throw damaged(id, "its manifest fails its checksum");
    for (const [pack, parts] of byPack(manifest.parts.filter(({ key }) => wanted(key)))) {
      const bytes = await this.#intactPack(manifest, pack);
      for (const { key, start, length } of parts) yield [key, bytes.slice(start, start + length)];
      await letOthersRun();
    }
  }

  /** As `load`, a few megabytes at a time. Throws 410 if the snapshot has gone or changed since the first page. */
  async readPage(id: string, from?: Position, wanted: (key: string) => boolean = () => true) {
    const manifest = await this.#intactManifest(id);
    if (!manifest && (await this.#bucket.head(this.#manifests + id)))
      throw damaged(id, "its manifest fails its checksum");
    const packs = digest(Object.keys(manifest?.packs ?? {}).join());
    if (!manifest || (from && from.packs !== packs)) throw new Problem(410, `Snapshot ${id} has gone or changed.`);
    const groups = [...byPack(manifest.parts.filter(({ key }) => wanted(key)))];
    const found: [key: string, bytes: Uint8Array][] = [];
    let pageBytes = 0;
    for (let at = from?.pack ?? 0; at < groups.length; at++) {
      const [pack, parts] = groups[at];
      pageBytes += lengthOf(parts);
      if (found.length > 0 && pageBytes > PAGE_BYTES) return { parts: found, next: { pack: at, packs } };
      const bytes = await this.#intactPack(manifest, pack);
      for (const { key, start, length } of parts) found.push([key, bytes.slice(start, start + length)]);
    }
    return { parts: found, next: undefined };
  }

  /** A snapshot's parts, unless its manifest is damaged. `peek` reads one quickly, without checking it for damage. */
  async browse(id: string) {
    const manifest = await this.#intactManifest(id);
    const peek = async ({ pack, start, length }: Part) =>
      (await this.#bucket.get(this.#packs + pack, { range: { offset: start, length } }))?.bytes();
    return manifest && { parts: manifest.parts, peek };
  }

  /**
   * Takes data out of every snapshot. `change` gives the new value of each part in `range`, or undefined to drop it.
   * The packs around that range are written again, without the bytes that no snapshot uses. It is safe to repeat.
   */
  async rewrite(range: KeyRange, change: (key: string, bytes: Uint8Array) => Uint8Array | undefined): Promise<void> {
    const ids = (await this.list()).map(({ id }) => id);
    const affected = new Map<string, { info: PackInfo; parts: Map<string, Part> }>();
    for (const id of ids) {
      const { parts = [], packs = {} } = (await this.#intactManifest(id)) ?? {};
      for (const part of parts) {
        const info = packs[part.pack];
        if (info.keys && (info.keys.last < range.from || info.keys.first >= range.to)) continue;
        const pack = affected.get(part.pack) ?? { info, parts: new Map() };
        affected.set(part.pack, pack);
        pack.parts.set(part.key, part);
      }
    }
    const packs: Manifest["packs"] = {};
    const writer = this.#packWriter(crypto.randomUUID(), packs);
    /** By the old pack and the key. Null for a part that was dropped. */
    const moved = new Map<string, Part | null>();
    for (const [pack, { info, parts }] of affected) {
      const bytes = await this.#readPack(pack);
      // No snapshot can be restored from a damaged pack, so it is only deleted.
      if (!bytes || digest(bytes) !== info.checksum) continue;
      for (const { key, stamp, start, length } of parts.values()) {
        const old = bytes.slice(start, start + length);
        const value = key >= range.from && key < range.to ? change(key, old) : old;
        moved.set(`${pack} ${key}`, value ? await writer.add(key, stamp, value) : null);
      }
      await writer.flush();
    }
    const used = new Set<string>();
    for (const id of ids) {
      const old = await this.#intactManifest(id);
      if (!old) continue;
      const parts = old.parts.flatMap((part) => {
        const replacement = moved.get(`${part.pack} ${part.key}`);
        return replacement === undefined ? part : (replacement ?? []);
      });
      const names = new Set(parts.map(({ pack }) => pack));
      const kept = Array.from(names, (pack) => [pack, packs[pack] ?? old.packs[pack]]);
      await this.#putManifest({ ...old, parts, packs: Object.fromEntries(kept), bytes: lengthOf(parts) });
      for (const pack of names) if (!affected.has(pack)) used.add(this.#packs + pack);
    }
    const stored = (await listAll(this.#bucket, this.#packs)).map(({ key }) => key);
    await deleteKeys(
      this.#bucket,
      stored.filter((key) => !used.has(key)),
    );
  }

  async deleteAll(): Promise<void> {
    await deletePrefix(this.#bucket, this.#manifests);
    await deletePrefix(this.#bucket, this.#packs);
  }

  async #listWithPins(): Promise<{ snapshots: SnapshotInfo[]; pins: string[] }> {
    const all = (await listAll(this.#bucket, this.#manifests)).reverse().map(({ key, customMetadata }) => ({
      id: key.slice(this.#manifests.length),
      time: customMetadata?.time ?? "",
      bytes: Number(customMetadata?.bytes ?? 0),
    }));
    const { snapshots = [], pins = [] } = Object.groupBy(all, ({ id }) => (id.includes(PIN) ? "pins" : "snapshots"));
    return { snapshots, pins: pins.map(({ id }) => id) };
  }

  async #intactPack({ id, packs }: Manifest, pack: string): Promise<Uint8Array> {
    const bytes = await this.#readPack(pack);
    if (!bytes) throw damaged(id, `pack ${pack} is missing`);
    if (digest(bytes) !== packs[pack].checksum) throw damaged(id, `pack ${pack} fails its checksum`);
    return bytes;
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

  async #putManifest(manifest: Manifest): Promise<void> {
    const text = JSON.stringify(manifest);
    await this.#bucket.put(this.#manifests + manifest.id, `${digest(text)}\n${text}`, {
      customMetadata: { time: manifest.time, bytes: String(manifest.bytes) },
    });
  }

  async #readPack(pack: string): Promise<Uint8Array | undefined> {
    return (await this.#bucket.get(this.#packs + pack))?.bytes();
  }

  /** Uploads parts in packs whose names begin with `name`, and enters each pack in `packs`. */
  #packWriter(name: string, packs: Manifest["packs"]) {
    let waiting: [key: string, bytes: Uint8Array][] = [];
    let waitingBytes = 0;
    let count = 0;
    const flush = async () => {
      if (waiting.length === 0) return;
      const pack = `${name}-${count++}`;
      const bytes = Buffer.concat(waiting.map(([, value]) => value));
      const keys = waiting.map(([key]) => key).sort();
      [waiting, waitingBytes] = [[], 0];
      const { etag } = (await this.#bucket.put(this.#packs + pack, bytes)) as R2Object;
      packs[pack] = { checksum: digest(bytes), etag, keys: { first: keys[0], last: keys[keys.length - 1] } };
      await letOthersRun();
    };
    const add = async (key: string, stamp: number, bytes: Uint8Array): Promise<Part> => {
      const part = { key, stamp, pack: `${name}-${count}`, start: waitingBytes, length: bytes.length };
      waiting.push([key, bytes]);
      waitingBytes += bytes.length;
      if (waitingBytes >= PACK_BYTES) await flush();
      return part;
    };
    return { add, flush };
  }

  /** The parts of the previous snapshot that need not be uploaded again, by key. */
  #reusable(state: FrozenState, previous: Manifest, stored: R2Object[]): Map<string, Part> {
    const objects = new Map(stored.map((object) => [object.key.slice(this.#packs.length), object]));
    const stamps = new Map(state.parts.map(({ key, stamp }) => [key, stamp]));
    const isCurrent = ({ key, stamp }: Part) => stamps.get(key) === stamp;
    const reusable = new Map<string, Part>();
    for (const [pack, parts] of byPack(previous.parts)) {
      const object = objects.get(pack);
      const current = parts.filter(isCurrent);
      const isIntact = object?.etag === previous.packs[pack].etag;
      // Otherwise one small part that never changes would keep each pack in R2 for good.
      const isMostlyUnused = lengthOf(current) < MIN_USED_SHARE * (object?.size ?? 0);
      const holdsErased = parts.some((part) => !isCurrent(part) && state.isErasable?.(part.key));
      if (isIntact && !isMostlyUnused && !holdsErased) for (const part of current) reusable.set(part.key, part);
    }
    return reusable;
  }

  async #upload(state: FrozenState, previous: Manifest | undefined, stored: R2Object[]): Promise<Manifest> {
    // IDs sort by time, so no two may share a millisecond.
    const time = new Date(Math.max(Date.now(), previous ? Date.parse(previous.time) + 1 : 0)).toISOString();
    const id = time.replace(/[-:.]/g, "");
    const reusable = previous && this.#reusable(state, previous, stored);
    const parts: Part[] = [];
    const packs: Manifest["packs"] = {};
    const writer = this.#packWriter(id, packs);
    for (const { key, stamp } of state.parts) {
      const old = reusable?.get(key);
      if (previous && old) packs[old.pack] = previous.packs[old.pack];
      parts.push(old ?? (await writer.add(key, stamp, state.read(key))));
    }
    await writer.flush();
    const version = parts.some(({ key }) => isBundle(key)) ? MANIFEST_VERSION : 1;
    return { version, id, time, bytes: lengthOf(parts), parts, packs };
  }

  async #prune(
    newest: Manifest,
    earlier: SnapshotInfo[],
    earlierPacks: R2Object[],
    pins: string[],
    needed: string[],
  ): Promise<void> {
    const all = [newest, ...earlier];
    const lastOfEachDay = [...Map.groupBy(all, ({ time }) => time.slice(0, 10)).values()].map(([last]) => last);
    const kept = new Set([...all.slice(0, RECENT_SNAPSHOTS_KEPT), ...lastOfEachDay.slice(0, DAILY_SNAPSHOTS_KEPT)]);
    const { live = [], expired = [] } = Object.groupBy(pins, (pin) =>
      Number(pin.split(PIN)[1]) > Date.now() ? "live" : "expired",
    );
    for (const info of earlier)
      if (needed.includes(info.id) || live.some((pin) => pin.startsWith(info.id + PIN))) kept.add(info);
    const unused = new Set(earlierPacks.map(({ key }) => key));
    for (const info of kept) {
      const manifest = info === newest ? newest : await this.#intactManifest(info.id);
      for (const pack in manifest?.packs) unused.delete(this.#packs + pack);
    }
    // Manifests go first, so that a listed snapshot always has its packs.
    const dropped = earlier.filter((info) => !kept.has(info)).map(({ id }) => id);
    await deleteKeys(
      this.#bucket,
      [...dropped, ...expired].map((name) => this.#manifests + name),
    );
    await deleteKeys(this.#bucket, [...unused]);
  }
}
