import type { Part } from "../../../platform/backup-file/page.ts";
import { digest } from "../../../platform/digest.ts";
import { CHUNK_BYTES } from "../../../platform/limits/logs.ts";
import { RETRY_WINDOW_MS } from "../../../platform/limits/platform.ts";
import { migrate } from "../../../platform/storage/migrations.ts";
import type { LineCounts } from "./intake-counters.ts";

const LAYOUT = [
  `CREATE TABLE pins (chunk TEXT PRIMARY KEY, arrived_ms INTEGER NOT NULL, settings TEXT NOT NULL, admitted TEXT NOT NULL,
     withheld INTEGER NOT NULL) WITHOUT ROWID;
   CREATE TABLE pinned_texts (digest TEXT PRIMARY KEY, text TEXT NOT NULL)`,
  // `progress` is JSON. Rows from before this step have none, and their `chunk` is a bare name.
  "ALTER TABLE pins ADD COLUMN progress TEXT",
];

/** How many earlier chunks with the same first line a new chunk is compared with. */
const MAX_PREFIXES = 16;
/** A page of a backup file ends with this many records, or with those that have this many different settings. */
const PAGE_RECORDS = 5000;
const PAGE_SETTINGS = 16;
const LENGTH_DIGITS = String(CHUNK_BYTES).length;

export interface ChunkId {
  /** A hash of the chunk and of all that came before it in its body. */
  name: string;
  /** The key of its idempotency record. */
  key: string;
}

/**
 * `opening` is a hash of the chunk's first line. Keys sort by it and then by length, so finding the chunks that another
 * may start with is a range scan, and needs no index, whose rows would be billed.
 */
export function chunkId(opening: string, length: number, name: string): ChunkId {
  return { name, key: `${opening}/${String(length).padStart(LENGTH_DIGITS, "0")}/${name}` };
}

export const lengthInKey = (key: string) => Number(key.split("/")[1]);

/** Everything besides a chunk's text that decides where its records are counted. A retry reuses the first attempt's. */
export interface ChunkContext {
  arrivedMs: number;
  /** The JSON of the reading settings. */
  settings: string;
}

interface Progress {
  /** The idempotency key that the metrics and the batch log store the chunk's records under. */
  receipt: string;
  /** The chunk's lines that the intake has counted. If it is absent, they all are counted. */
  counted?: LineCounts;
  /** The ID of the last attempt that added to the intake. */
  countedBy?: string;
  /** Set on a chunk that is not repeatable, from its failure until its retry. */
  hasFailed?: boolean;
}

/** What a source remembers of a chunk. */
export interface IdempotencyRecord extends Progress {
  key: string;
  arrivedMs: number;
  /** A chunk with no records has none, so that it can be sent again once the settings are right. */
  context?: ChunkContext;
}

type Row = { arrivedMs: number; settings: string | null; progress: string | null };

/** A record of each recent chunk, in the table `pins`. Settings repeat, so each text is stored once. */
export class IdempotencyRecords {
  readonly #sql: SqlStorage;
  /** The last settings, which are known to be stored. */
  #last: { text: string; digest: string } | undefined;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "pins", LAYOUT);
    this.#sql = storage.sql;
  }

  /** The record under either of two keys. */
  get(key: string, otherKey = key): IdempotencyRecord | undefined {
    const [row] = this.#sql.exec<Row & { key: string }>(
      `SELECT chunk AS key, arrived_ms AS arrivedMs, text AS settings, progress FROM pins
         LEFT JOIN pinned_texts ON digest = pins.settings WHERE chunk IN (?, ?)`,
      key,
      otherKey,
    );
    if (!row) return undefined;
    const { arrivedMs, settings } = row;
    const progress: Progress = row.progress === null ? { receipt: row.key } : JSON.parse(row.progress);
    const record = { ...progress, key: row.key, arrivedMs };
    if (settings === null) return record;
    return { ...record, context: { arrivedMs, settings } };
  }

  /** The keys of shorter chunks with the same first line, the longest first. */
  prefixesOf(key: string, onlyFailed: boolean): string[] {
    const [opening, length] = key.split("/");
    const query = "SELECT chunk, progress FROM pins WHERE chunk > ? AND chunk < ? ORDER BY chunk DESC LIMIT ?";
    return this.#sql
      .exec<{ chunk: string; progress: string }>(query, `${opening}/`, `${opening}/${length}`, MAX_PREFIXES)
      .toArray()
      .filter(({ progress }) => !onlyFailed || JSON.parse(progress).hasFailed)
      .map(({ chunk }) => chunk);
  }

  put({ key, arrivedMs, context, ...progress }: IdempotencyRecord): void {
    // Only 0.2.0 used the columns `admitted` and `withheld`.
    const insert = "INSERT OR REPLACE INTO pins VALUES (?, ?, ?, '', 0, ?)";
    this.#sql.exec(insert, key, arrivedMs, context ? this.#storeText(context.settings) : "", JSON.stringify(progress));
  }

  /** The records after the key `after`, for a backup file. A part's key is their settings, and its bytes are their JSON. */
  page(after: string): { parts: Part[]; next: string | undefined } {
    const query = `SELECT chunk FROM pins WHERE chunk > ? ORDER BY chunk LIMIT ${PAGE_RECORDS}`;
    const bySettings = new Map<string, IdempotencyRecord[]>();
    let next: string | undefined;
    for (const [index, { chunk }] of this.#sql.exec<{ chunk: string }>(query, after).toArray().entries()) {
      const { context, ...record } = this.get(chunk) as IdempotencyRecord;
      const settings = context?.settings ?? "";
      if (!bySettings.get(settings)?.push(record)) bySettings.set(settings, [record]);
      if (index + 1 < PAGE_RECORDS && bySettings.size < PAGE_SETTINGS) continue;
      next = chunk;
      break;
    }
    const encode = (records: object) => new TextEncoder().encode(JSON.stringify(records));
    return { parts: Array.from(bySettings, ([settings, records]): Part => [settings, encode(records)]), next };
  }

  putPage(parts: Part[]): void {
    for (const [settings, json] of parts) {
      for (const record of JSON.parse(new TextDecoder().decode(json)) as IdempotencyRecord[]) {
        this.put(settings ? { ...record, context: { arrivedMs: record.arrivedMs, settings } } : record);
      }
    }
  }

  delete(key: string): void {
    this.#sql.exec("DELETE FROM pins WHERE chunk = ?", key);
  }

  /** Drops the records that no retry can need, and says whether any are left. */
  expire(nowMs: number): boolean {
    this.#last = undefined;
    this.#sql.exec("DELETE FROM pins WHERE arrived_ms < ?", nowMs - RETRY_WINDOW_MS);
    this.#sql.exec("DELETE FROM pinned_texts WHERE digest NOT IN (SELECT settings FROM pins)");
    return this.#sql.exec("SELECT 1 FROM pins LIMIT 1").toArray().length > 0;
  }

  /** Returns the text's digest. */
  #storeText(text: string): string {
    if (this.#last?.text !== text) {
      this.#last = { text, digest: digest(text) };
      this.#sql.exec("INSERT OR IGNORE INTO pinned_texts VALUES (?, ?)", this.#last.digest, text);
    }
    return this.#last.digest;
  }
}
