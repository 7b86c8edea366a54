// Up to 0.2.0 each domain was an object, and four Relays held small deltas for them. These classes only hand what those
// stored to the partitions, and are then wiped. They take no writes, so an older Worker that still runs gets 503.

import { StoredObject } from "../../../platform/objects/stored-object.ts";
import { BlobStore, EVERY_KEY } from "../../../platform/storage/blob-store.ts";
import { Journal } from "../../../platform/storage/journal.ts";
import { MB } from "../../../platform/units.ts";

const PAGE_BYTES = 2 * MB;

/** Reading must not make tables in an object that never had any. */
const hasTable = ({ sql }: DurableObjectStorage, name: string) =>
  sql.exec("SELECT 1 FROM sqlite_master WHERE name = ?", name).toArray().length > 0;

/** All that a Domain holds beside its blobs. */
export interface DomainState {
  /** Its Prometheus counters, as encoded Totals. */
  counters: Uint8Array | undefined;
  /** Whether its deletion had begun. */
  isDeleted: boolean;
  /** The number of the last delta that it took from each Relay. */
  relayed: Record<string, number>;
  journal: Uint8Array[];
  /** The receipts of the journal's entries, a name on each line, with their newest first try. */
  receipts: { lines: string; firstTriedMs: number }[];
}

export class Domain extends StoredObject {
  hasData(): boolean {
    return hasTable(this.ctx.storage, "marks");
  }

  /** The blobs whose keys come after `after`, as many as fill a page. */
  blobsAfter(after: string): Map<string, Uint8Array> {
    const page = new Map<string, Uint8Array>();
    let bytes = 0;
    for (const blob of this.hasData()
      ? new BlobStore(this.ctx.storage).entries({ ...EVERY_KEY, from: `${after} ` })
      : []) {
      page.set(...blob);
      bytes += blob[1].length;
      if (bytes >= PAGE_BYTES) break;
    }
    return page;
  }

  readState(): DomainState {
    const { storage } = this.ctx;
    if (!this.hasData()) return { counters: undefined, isDeleted: false, relayed: {}, journal: [], receipts: [] };
    const journal = new Journal(storage, new BlobStore(storage)).entries();
    const marks = new Map(storage.sql.exec("SELECT name, value FROM marks").raw<[string, SqlStorageValue]>());
    const counters = marks.get("counters") as ArrayBuffer | undefined;
    const relayed = [...marks].flatMap(([name, value]) =>
      name.startsWith("relayed/") ? [[name.slice("relayed/".length), value]] : [],
    );
    const query = "SELECT receipt AS lines, first_tried_ms AS firstTriedMs FROM journal WHERE receipt IS NOT NULL";
    return {
      counters: counters && new Uint8Array(counters),
      isDeleted: marks.get("closing") === "forget",
      relayed: Object.fromEntries(relayed),
      journal,
      receipts: storage.sql.exec<DomainState["receipts"][number]>(query).toArray(),
    };
  }

  erase(): Promise<void> {
    return this.wipe();
  }
}

/** One chunk's deltas for some domains: a version, and then each domain's name and delta. */
export type RelayedChunk = { sequence: number; receipt: string; firstTriedMs: number; bytes: ArrayBuffer };

export class Relay extends StoredObject {
  /** The chunks whose numbers are above `after`, as many as fill a page. */
  chunksAfter(after: number): RelayedChunk[] {
    const { storage } = this.ctx;
    const query =
      "SELECT sequence, receipt, first_tried_ms AS firstTriedMs, bytes FROM sacks WHERE sequence > ? ORDER BY sequence";
    const page: RelayedChunk[] = [];
    let bytes = 0;
    for (const chunk of hasTable(storage, "sacks") ? storage.sql.exec<RelayedChunk>(query, after) : []) {
      page.push(chunk);
      bytes += chunk.bytes.byteLength;
      if (bytes >= 2 * PAGE_BYTES) break;
    }
    return page;
  }

  erase(): Promise<void> {
    return this.wipe();
  }
}
