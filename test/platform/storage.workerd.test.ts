import { env } from "cloudflare:workers";
import { expect, test, vi } from "vitest";
import { BlobStore, EVERY_KEY, withPrefix } from "../../src/platform/storage/blob-store.ts";
import { valuesIn } from "../../src/platform/storage/bundles.ts";
import { Journal } from "../../src/platform/storage/journal.ts";
import { migrate } from "../../src/platform/storage/migrations.ts";
import { listAll } from "../../src/platform/storage/r2.ts";
import { Snapshots } from "../../src/platform/storage/snapshots.ts";
import { DAY_MS } from "../../src/platform/units.ts";
import { withStorage } from "../harness/scratch-storage.ts";

const replaceAll = (blobs: BlobStore, parts) => blobs.stage(parts, (swapIn) => swapIn(EVERY_KEY));

const text = (value: string) => new TextEncoder().encode(value);
const contents = (blobs: BlobStore) =>
  Object.fromEntries([...blobs.entries(withPrefix(""))].map(([key, value]) => [key, new TextDecoder().decode(value)]));

test("migrations run once each, and a layout from a newer release is refused", () =>
  withStorage((storage) => {
    const steps = ["CREATE TABLE t (a)", "INSERT INTO t VALUES (1)"];
    migrate(storage, "t", steps.slice(0, 1));
    migrate(storage, "t", steps);
    migrate(storage, "t", steps);
    expect(storage.sql.exec("SELECT a FROM t").toArray()).toEqual([{ a: 1 }]);
    expect(() => migrate(storage, "t", steps.slice(0, 1))).toThrow(
      expect.objectContaining({ status: 503, message: expect.stringContaining("newer release") }),
    );
  }));

test("values longer than a row come back whole, and shrink again", () =>
  withStorage((storage) => {
    const blobs = new BlobStore(storage);
    const long = "0123456".repeat(400_000);
    blobs.put("a", text(long));
    blobs.put("b", text(""));
    expect(contents(blobs).a === long).toBe(true);
    expect(storage.sql.exec("SELECT max(length(bytes)) AS n FROM blobs").one().n).toBe(1_000_000);
    blobs.put("a", text("short"));
    expect(contents(blobs)).toEqual({ a: "short", b: "" });
  }));

test("a journal takes a receipt once, before and after folding, for a day", () =>
  withStorage((storage) => {
    const journal = new Journal(storage, new BlobStore(storage));
    const startMs = Date.now();
    const receipts = Array.from({ length: 1000 }, (_, n) => ({
      name: `write-${n}-${"x".repeat(20)}`,
      firstTriedMs: startMs - (n % 7),
      note: n % 3 === 0 ? `note ${n}` : "",
    }));
    let folded = 0;
    const fold = () =>
      journal.fold((entries) => {
        folded += entries.length;
      });
    for (const [n, receipt] of receipts.entries()) {
      expect(journal.notesOf(receipt)).toEqual([]);
      journal.append(text("x"), receipt);
      expect(journal.notesOf(receipt)).toEqual([receipt.note]);
      if (n % 100 === 99) fold();
    }
    expect(folded).toBe(1000);
    const notes = receipts.map(({ note }) => note);
    expect(receipts.flatMap((receipt) => journal.notesOf(receipt))).toEqual(notes);
    expect(receipts.flatMap(({ name }) => journal.notesOf({ name }))).toEqual(notes);
    expect(journal.notesOf({ name: "write-" })).toEqual([]);

    const clock = vi.spyOn(Date, "now").mockReturnValue(startMs + DAY_MS + 1000);
    journal.append(text("x"), { name: "later" });
    fold();
    clock.mockRestore();
    expect(journal.notesOf(receipts[0])).toEqual([]);
  }));

test("a fold that fails keeps the journal and changes nothing", () =>
  withStorage((storage) => {
    const blobs = new BlobStore(storage);
    const journal = new Journal(storage, blobs);
    journal.append(text("abc"));
    const failing = () => {
      blobs.put("half", text("done"));
      throw new Error("failed");
    };
    expect(() => journal.fold(failing)).toThrow("failed");
    expect([journal.depth(), contents(blobs)]).toEqual([{ entries: 1, bytes: 3 }, {}]);
  }));

test("a snapshot holds the moment it began, uploads only changes, and old ones are pruned", () =>
  withStorage(async (storage) => {
    const blobs = new BlobStore(storage);
    const snapshots = new Snapshots(env.BUCKET, "moment");
    for (const key of ["same", "changed", "deleted"]) blobs.put(key, text(`${key} 0`));
    const saving = snapshots.save(blobs.freeze());
    blobs.put("changed", text("changed 1"));
    blobs.delete("deleted");
    await replaceAll(blobs, snapshots.load((await saving).id));
    expect(contents(blobs)).toEqual({ same: "same 0", changed: "changed 0", deleted: "deleted 0" });

    for (let round = 10; round < 30; round++) {
      blobs.put("changed", text(`changed ${round}`));
      await snapshots.save(blobs.freeze());
    }
    const kept = await snapshots.list();
    const sizes = (await listAll(env.BUCKET, "moment/packs/")).map(({ size }) => size);
    expect([kept.length, sizes]).toEqual([8, [25, ...Array(8).fill(10)]]);
    await replaceAll(blobs, snapshots.load(kept[7].id));
    expect(contents(blobs)).toEqual({ same: "same 0", changed: "changed 22", deleted: "deleted 0" });
  }));

test("very many values make few parts, which are as they were when frozen and are uploaded again only if they change", () =>
  withStorage(async (storage) => {
    const blobs = new BlobStore(storage);
    const snapshots = new Snapshots(env.BUCKET, "bundled");
    const loaded = async ({ id }) => {
      const values = (await Array.fromAsync(snapshots.load(id))).flatMap(valuesIn);
      return Object.fromEntries(values.map(([key, value]) => [key, new TextDecoder().decode(value)]));
    };
    for (let at = 0; at < 400; at++) blobs.put(`key ${at}`, text(`value ${at}`));
    const before = contents(blobs);
    const frozen = blobs.freeze(50);
    expect(frozen.parts.length).toBeLessThan(75);
    for (let at = 0; at < 400; at += 4) {
      for (const round of [1, 2]) blobs.put(`key ${at} and a half`, text(`new ${round}`));
      blobs.put(`key ${at + 1}`, text("changed"));
      blobs.delete(`key ${at + 2}`);
    }
    blobs.put("key 2", text("back"));
    expect(await loaded(await snapshots.save(frozen))).toEqual(before);

    await snapshots.save(blobs.freeze(50));
    blobs.put("key 100 more", text("added"));
    blobs.put("key 201", text("changed again"));
    blobs.delete("key 300");
    const last = await snapshots.save(blobs.freeze(50));
    expect(await loaded(last)).toEqual(contents(blobs));
    const [pack] = await listAll(env.BUCKET, `bundled/packs/${last.id}`);
    expect(pack.size).toBeLessThan(last.bytes / 3);
  }));

test.each(["packs", "manifests"])("damage to %s is refused, changes nothing, and is not built on", (folder) =>
  withStorage(async (storage) => {
    const blobs = new BlobStore(storage);
    const snapshots = new Snapshots(env.BUCKET, folder);
    blobs.put("a", text("old"));
    const { id } = await snapshots.save(blobs.freeze());
    blobs.put("b", text("new"));
    const [{ key }] = await listAll(env.BUCKET, `${folder}/${folder}/`);
    await env.BUCKET.put(key, (await (await env.BUCKET.get(key)).text()).replace(/old|"a"/, "bad"));
    await expect(replaceAll(blobs, snapshots.load(id))).rejects.toMatchObject({ status: 422 });
    await replaceAll(blobs, snapshots.load((await snapshots.save(blobs.freeze())).id));
    expect(contents(blobs)).toEqual({ a: "old", b: "new" });
  }),
);
