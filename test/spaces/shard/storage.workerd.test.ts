import { Buffer } from "node:buffer";
import { expect, test } from "vitest";
import { BlobStore } from "../../../src/platform/storage/blob-store.ts";
import { KB, MB } from "../../../src/platform/units.ts";
import { parseIds } from "../../../src/spaces/devices/id-format.ts";
import { batchOfIds } from "../../../src/spaces/shard/batch.ts";
import { numbersOf, setNumber, sortEntries } from "../../../src/spaces/shard/entry.ts";
import { PackedIds } from "../../../src/spaces/shard/packed-ids.ts";
import { receive } from "../../../src/spaces/shard/segments.ts";
import { EntryTable } from "../../../src/spaces/shard/storage/hash-tables.ts";
import { RunStore } from "../../../src/spaces/shard/storage/run-store.ts";
import { freezeShard, restorePart } from "../../../src/spaces/shard/storage/shard-snapshot.ts";
import { ShardStore } from "../../../src/spaces/shard/storage/shard-store.ts";
import { KEYS_END, SortedRuns } from "../../../src/spaces/shard/storage/sorted-runs.ts";
import { Allocator, SET_ASIDE, UNUSED } from "../../../src/spaces/space/allocator.ts";
import { seededRandom } from "../../harness/random.ts";
import { withStorage } from "../../harness/scratch-storage.ts";
import { numbersFrom } from "../../models/ids/stream.ts";

const SPACE = { secret: "0f".repeat(16), shards: 1, idFormat: "text" } as const;
const packedOf = (numbers: number[]) => parseIds(SPACE, numbers.map(String)).packed;
const keysOf = (numbers: number[]) => batchOfIds(SPACE, packedOf(numbers)).keys;

function find(store: ShardStore, numbers: number[]): number[] {
  const entries = keysOf(numbers);
  store.index.fill(entries);
  return [...numbersOf(entries)];
}

/** Gives each of `numbers`, which are new and consecutive, itself as its offset. */
function assign(store: ShardStore, numbers: number[]): void {
  receive(store.state.supply, [numbers[0], numbers[0] + numbers.length], 0);
  store.assign(keysOf(numbers), packedOf(numbers), numbersFrom(0, numbers.length));
  if (store.needsFlush) store.flush();
}

function idsAt(store: ShardStore, offsets: number[]): string[] {
  const packed = new PackedIds(store.ids.read(offsets), offsets.length);
  return offsets.map((_, index) => new TextDecoder().decode(packed.at(index)));
}

test.each([
  ["even keys", 0xffffffff],
  ["keys whose first words collide across pages", 0x80000003],
])("sorted runs of %s agree with a Map through merges, splits and restarts", (_, firstWordMask) =>
  withStorage((storage) => {
    const random = seededRandom(firstWordMask);
    const below = (limit: number) => Math.floor(random() * limit);
    const entriesOf = (numbers: number[]) =>
      keysOf(numbers).map((word, at) => (at % 4 === 0 ? word & firstWordMask : word));
    const model = new Map<number, number>();
    const open = () => new SortedRuns(new RunStore(storage), 1000);
    let runs = open();
    for (let round = 0; round < 80; round++) {
      const written = numbersFrom(0, 1 + below(400)).map(() => below(8000));
      const entries = entriesOf(written);
      for (const [index, key] of written.entries()) {
        model.set(key, random() < 0.2 ? -1 : below(2 ** 36 - 1));
        setNumber(entries, index * 4, model.get(key));
      }
      const table = new EntryTable();
      table.putAll(entries);
      runs.add(table.sorted());
      for (let merges = below(5); merges > 0; merges--) runs.mergeOnce();
      if (random() < 0.2) runs = open();
      runs.fitFilters([0, 3 * KB, MB][below(3)]);
      const asked = numbersFrom(0, 200).map(() => below(9000));
      const answers = entriesOf(asked);
      runs.fill(
        answers,
        asked.map((_, index) => index * 4),
        () => {},
      );
      expect([...numbersOf(answers)]).toEqual(asked.map((key) => model.get(key) ?? -1));
    }
    while (runs.needsMerge) runs.mergeOnce();
    const shape = "SELECT count(DISTINCT low) AS slices, sum((count + 252) / 253) AS pages FROM runs";
    const { slices, pages } = storage.sql.exec(shape).one();
    expect([slices > 3, runs.depth < 12]).toEqual([true, true]);
    expect(storage.sql.exec("SELECT count(*) AS pages FROM pages").one()).toEqual({ pages });
  }),
);

test("a shard keeps to its memory, wakes without reading its data, and never shows an erased offset from its cache", () =>
  withStorage((storage) => {
    const store = new ShardStore(storage);
    for (let first = 0; first < 100_000; first += 500) {
      store.index.fit(256 * KB);
      assign(store, numbersFrom(first, 500));
      store.index.runs.mergeOnce();
      expect(store.index.memoryBytes).toBeLessThanOrEqual(256 * KB);
    }
    expect(find(store, [7, 7, 99_999, 100_000])).toEqual([7, 7, 99_999, -1]);
    store.erase(keysOf([7]), Float64Array.of(7));
    store.flush();
    expect([find(store, [7]), idsAt(store, [6, 7, 8, 100_000])]).toEqual([[-1], ["6", "", "8", ""]]);

    const cursors = [];
    const exec = (...args) => {
      const cursor = storage.sql.exec(...args);
      cursors.push(cursor);
      return cursor;
    };
    const woken = new ShardStore({ sql: { exec } });
    woken.index.fit(256 * KB);
    expect(find(woken, [54_321])).toEqual([54_321]);
    expect(cursors.reduce((rows, cursor) => rows + cursor.rowsRead, 0)).toBeLessThan(50);
  }));

test("many IDs are erased with a write for each row, whatever their order and however often they are named", () =>
  withStorage((storage) => {
    const store = new ShardStore(storage);
    store.index.fit(MB);
    const all = numbersFrom(0, 20_000);
    assign(store, all);
    const isErased = (number: number) => number % 7 < 2 || number === 19_999;
    const erased = all.filter(isErased).reverse();
    const { logged } = store.state;
    // The last two are an unknown ID, and an ID with another's offset.
    store.erase(keysOf([...erased, 7, 30_000, 2]), Float64Array.from([...erased, 7, -1, 3]));
    for (const opened of [store, new ShardStore(storage)]) {
      opened.index.fit(MB);
      expect(find(opened, all)).toEqual(all.map((number) => (isErased(number) ? -1 : number)));
      expect(idsAt(opened, all)).toEqual(all.map((number) => (isErased(number) ? "" : String(number))));
      expect(opened.state).toMatchObject({ erased: erased.length, logged: logged + 2 });
    }
  }));

test("IDs that come one at a time share rows", () =>
  withStorage((storage) => {
    const store = new ShardStore(storage);
    store.index.fit(MB);
    for (const number of numbersFrom(0, 1000)) assign(store, [number]);
    expect(idsAt(store, numbersFrom(0, 1000))).toEqual(numbersFrom(0, 1000).map(String));
    expect(storage.sql.exec("SELECT count(*) AS count FROM names").one().count).toBe(1);
  }));

test("a row of IDs without padding, as 0.2.0 wrote it, can be read, erased from and appended to", () =>
  withStorage((storage) => {
    const store = new ShardStore(storage);
    storage.sql.exec(
      "INSERT INTO names (start, count, bytes) VALUES (0, 3, ?)",
      parseIds(SPACE, ["a", "bb", "c"]).packed.bytes.slice(0, 7),
    );
    store.ids.erase(Float64Array.of(1));
    store.ids.append(3, packedOf([3]), 3);
    expect(idsAt(store, numbersFrom(0, 5))).toEqual(["a", "", "c", "3", ""]);
    expect(store.ids.readFrom(0).packed.at(3)).toEqual(Buffer.from("3"));
  }));

test("the slices, read in turn, hold the newest entry of every key", () =>
  withStorage((storage) => {
    const runs = new SortedRuns(new RunStore(storage), 500);
    const model = new Map<number, number>();
    const entriesOf = (round: number) => {
      const written = numbersFrom(round * 300, 700);
      const entries = keysOf(written);
      for (const [index, key] of written.entries()) {
        model.set(key, round * 100_000 + key);
        setNumber(entries, index * 4, model.get(key));
      }
      return sortEntries(entries);
    };
    for (let round = 0; round < 20; round++) {
      runs.add(entriesOf(round));
      runs.mergeOnce();
    }
    const latest = entriesOf(20);
    const pages: number[][] = [];
    for (let from = 0; from < KEYS_END; ) {
      const { entries, to } = runs.readSlice(from, latest);
      pages.push([...numbersOf(entries)]);
      from = to;
    }
    expect(pages.length).toBeGreaterThan(4);
    expect(pages.flat().sort().join()).toBe([...model.values()].sort().join());
  }));

test("a snapshot holds the moment it was frozen, and later ones reuse its parts", async () => {
  const parts = await withStorage((storage) => {
    const store = new ShardStore(storage);
    store.index.fit(256 * KB);
    for (let first = 0; first < 40_100; first += 100) assign(store, numbersFrom(first, 100));
    const frozen = freezeShard(store, store.state.logged, () => {});
    for (let first = 40_100; first < 50_000; first += 100) assign(store, numbersFrom(first, 100));
    const later = JSON.stringify(freezeShard(store, store.state.logged, () => {}).parts);
    const changed = frozen.parts.filter((part) => !later.includes(JSON.stringify(part)));
    expect(changed.map(({ key }) => key.split("/")[0])).toEqual(["names", "changes", "state"]);
    return frozen.parts.map(({ key }) => [key, Uint8Array.from(frozen.read(key))] as const);
  });
  await withStorage((storage) => {
    const store = new ShardStore(storage);
    for (const [key, bytes] of parts.toReversed()) restorePart(store, key, bytes);
    store.index.fit(MB);
    expect(find(store, numbersFrom(0, 40_102)).join()).toBe([...numbersFrom(0, 40_100), -1, -1].join());
    expect(idsAt(store, numbersFrom(0, 40_102)).join()).toBe([...numbersFrom(0, 40_100), "", ""].join());
  });
});

test("the allocator knows the owner of every offset, over many pages of segments", () =>
  withStorage((storage) => {
    const allocator = new Allocator(new BlobStore(storage));
    const random = seededRandom(5);
    const owners: number[] = [];
    for (let step = 0; step < 1000; step++) {
      const [owner, size] = [Math.floor(random() * 5) + SET_ASIDE, 1 + Math.floor(random() * 4)];
      if (owner === SET_ASIDE) allocator.setAsideBelow(owners.length + size);
      else allocator.lease(owner, allocator.lastLease(owner).sequence + 1, size, 1e6);
      owners.push(...Array(size).fill(owner));
    }
    const offsets = Float64Array.from(numbersFrom(0, owners.length + 1));
    expect([...new Allocator(new BlobStore(storage)).owners(offsets)]).toEqual([...owners, UNUSED]);
  }));
