import { Buffer } from "node:buffer";
import { Problem } from "../../../platform/http/problem.ts";
import { type FrozenState, stampOf } from "../../../platform/storage/snapshots.ts";
import { MB } from "../../../platform/units.ts";
import { bytesOf } from "../entry.ts";
import type { LoggedChange } from "./change-log.ts";
import { CLAIMED_IDS, type ShardState, type ShardStore } from "./shard-store.ts";

const VERSION = 1;
const CHANGES_PART_BYTES = MB;

type Item<Head> = [head: Head, bytes: Uint8Array];
type Part = { key: string; stamp: number; read(): Uint8Array };
type ChangeHead = Omit<LoggedChange, "entries"> & { sequence: number };

/** A line of JSON with the format's version and each item's head and length, then the items' bytes. */
function pack<Head>(items: Item<Head>[]): Uint8Array {
  const header = JSON.stringify({ version: VERSION, items: items.map(([head, bytes]) => [head, bytes.length]) });
  return Buffer.concat([Buffer.from(`${header}\n`), ...items.map(([, bytes]) => bytes)]);
}

function* unpack<Head>(packed: Uint8Array): Generator<Item<Head>> {
  let at = packed.indexOf(0x0a) + 1;
  const { version, items } = JSON.parse(new TextDecoder().decode(packed.subarray(0, at)));
  if (version > VERSION) throw new Problem(422, "This backup was written by a newer release. Deploy that release.");
  for (const [head, length] of items as [Head, number][]) {
    yield [head, packed.slice(at, at + length)];
    at += length;
  }
}

function runParts({ runs }: ShardStore): Part[] {
  return runs.list().map((run) => ({
    key: `runs/${run.firstPage}`,
    stamp: run.count,
    read: () => pack([[{ low: run.low, firstPage: run.firstPage }, bytesOf(runs.read(run))]]),
  }));
}

function idParts({ ids }: ShardStore): Part[] {
  const leasedEnd = ids.endBelow(CLAIMED_IDS);
  const claimedEnd = ids.endBelow(2 * CLAIMED_IDS);
  return ids.volumes().map(({ start, erasures }, index, volumes) => {
    const end = Math.min(volumes[index + 1]?.start ?? claimedEnd, start < CLAIMED_IDS ? leasedEnd : claimedEnd);
    const read = () =>
      pack(
        ids.rows(start, end).map((row) => {
          // The last row may have been added to since.
          const count = Math.min(row.packed.count, end - row.start);
          return [{ start: row.start, count }, row.packed.bytes.subarray(0, row.packed.starts[count])];
        }),
      );
    return { key: `names/${start}-${end}`, stamp: erasures, read };
  });
}

function changeParts({ changes }: ShardStore, after: number): Part[] {
  const spans: { first: number; last: number; bytes: number }[] = [];
  for (const { sequence, bytes } of changes.sizesAfter(after)) {
    const open = spans.at(-1);
    if (open && open.bytes < CHANGES_PART_BYTES) Object.assign(open, { last: sequence, bytes: open.bytes + bytes });
    else spans.push({ first: sequence, last: sequence, bytes });
  }
  return spans.map(({ first, last, bytes }) => {
    const rows = () => changes.after(first - 1).take(last - first + 1);
    const read = () => pack(Array.from(rows(), ({ entries, ...head }) => [head, bytesOf(entries)]));
    return { key: `changes/${first}-${last}`, stamp: bytes, read };
  });
}

/**
 * The shard as it is now, except that only the changes through `announced` count as sent to the Ranges.
 * Until it is released no run may be merged and no change dropped. Writes go on, since they only add.
 */
export function freezeShard(store: ShardStore, announced: number, release: FrozenState["release"]): FrozenState {
  const after = Math.min(announced, store.state.flushed);
  if (store.changes.sizesAfter(after).length !== store.state.logged - after) {
    throw new Problem(503, "A shard moved on while the rest of the space was being backed up. Back up again.");
  }
  const state = { ...structuredClone(store.state), space: undefined, announced };
  const statePart = {
    key: "state",
    stamp: stampOf(JSON.stringify(state)),
    read: () => pack([[state, new Uint8Array()]]),
  };
  const parts = [...idParts(store), ...runParts(store), ...changeParts(store, after), statePart];
  const byKey = new Map(parts.map((part) => [part.key, part]));
  const read = (key: string) => (byKey.get(key) as Part).read();
  const isErasable = (key: string) => key.startsWith("names/");
  return { parts: parts.map(({ key, stamp }) => ({ key, stamp })), read, release, isErasable };
}

/** Writes one part of a snapshot into a store that was empty. They may come in any order. */
export function restorePart(store: ShardStore, key: string, packed: Uint8Array): void {
  const [kind] = key.split("/");
  if (kind === "runs") {
    const [[{ low, firstPage }, bytes]] = unpack<{ low: number; firstPage: number }>(packed);
    store.runs.write(low, new Uint32Array(bytes.buffer), firstPage);
  } else if (kind === "names") {
    store.ids.putVolume({ start: Number.parseInt(key.slice("names/".length), 10), erasures: 0 });
    for (const [{ start, count }, bytes] of unpack<{ start: number; count: number }>(packed)) {
      store.ids.putRow(start, count, bytes);
    }
  } else if (kind === "changes") {
    for (const [{ sequence, ...change }, bytes] of unpack<ChangeHead>(packed)) {
      store.changes.append(sequence - 1, { ...change, entries: new Uint32Array(bytes.buffer) });
    }
  } else {
    const [[state]] = unpack<ShardState>(packed);
    Object.assign(store.state, state);
  }
}
