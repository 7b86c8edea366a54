import { DEFAULT_BACKLOG_BYTES, MAX_SINK_BACKOFF_MS } from "../../../platform/limits/forwarding.ts";
import { migrate } from "../../../platform/storage/migrations.ts";
import { SECOND_MS } from "../../../platform/units.ts";
import type { BatchIndex } from "../batch-log/batch-index.ts";
import type { ForwardingSettings, Sink } from "./settings.ts";

const LAYOUT = [
  `CREATE TABLE forwarding_settings (only INTEGER PRIMARY KEY, json TEXT NOT NULL);
   CREATE TABLE sink_cursors (sink TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID`,
];

/** How far one sink has come. Stored as JSON, so new members are optional. */
export interface Cursor {
  /** The last batch that was delivered whole. */
  after: number;
  /** Parts of the next batch that were delivered before a failure. */
  partsDone: number;
  deliveredRecords: number;
  /** Records whose batch someone else had deleted from R2. */
  lostRecords: number;
  failures: number;
  failuresInRow: number;
  nextTryMs: number;
  lastError?: { timeMs: number; message: string };
  lastDeliveryMs?: number;
  /** Set while the sink is out of the settings, but its backlog is still kept. */
  removedMs?: number;
}

const RESTARTED = { partsDone: 0, failuresInRow: 0, nextTryMs: 0 };

/** Doubles from a second up to the cap. `random`, in [0, 1), keeps many sources from coming back at once. */
export function backoffMs(failuresInRow: number, random: number): number {
  return Math.ceil(Math.min(SECOND_MS * 2 ** (failuresInRow - 1), MAX_SINK_BACKOFF_MS) * (1 - random / 2));
}

function firstCursor({ start = "now" }: Sink, log: BatchIndex): number {
  if (start === "now") return log.head;
  return start === "oldest" ? log.floor : log.cursorAt(Date.parse(start));
}

/** A source's forwarding settings, secrets included, and a cursor for each sink. */
export class SinkStore {
  readonly #sql: SqlStorage;
  #settings: ForwardingSettings;
  readonly #cursors: Map<string, Cursor>;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "cursors", LAYOUT);
    this.#sql = storage.sql;
    const [saved] = this.#sql.exec<{ json: string }>("SELECT json FROM forwarding_settings");
    this.#settings = JSON.parse(saved?.json ?? "{}");
    const rows = this.#sql.exec<{ sink: string; json: string }>("SELECT * FROM sink_cursors");
    this.#cursors = new Map(Array.from(rows, ({ sink, json }) => [sink, JSON.parse(json)]));
  }

  get settings(): ForwardingSettings {
    return this.#settings;
  }

  get all(): Sink[] {
    return this.#settings.sinks ?? [];
  }

  get maxBacklogBytes(): number {
    return this.#settings.maxBacklogBytes ?? DEFAULT_BACKLOG_BYTES;
  }

  /** The sink that is furthest behind. */
  get slowest(): { name: string; after: number } | undefined {
    return this.all.map(({ name }) => ({ name, after: this.cursor(name).after })).sort((a, b) => a.after - b.after)[0];
  }

  find(name: string): Sink | undefined {
    return this.all.find((sink) => sink.name === name);
  }

  /** Every cursor, those of removed sinks too. A change replaces the object, so `!==` tells whether one has changed. */
  get cursors(): ReadonlyMap<string, Cursor> {
    return this.#cursors;
  }

  cursor(name: string): Cursor {
    return this.#cursors.get(name) as Cursor;
  }

  update(name: string, change: Partial<Cursor>): void {
    const cursor = { ...this.cursor(name), ...change };
    this.#sql.exec("INSERT OR REPLACE INTO sink_cursors VALUES (?, ?)", name, JSON.stringify(cursor));
    this.#cursors.set(name, cursor);
  }

  /** Puts a sink just after a batch, with no wait before its next attempt. */
  move(name: string, after: number): void {
    this.update(name, { ...RESTARTED, after });
  }

  delete(name: string): void {
    this.#sql.exec("DELETE FROM sink_cursors WHERE sink = ?", name);
    this.#cursors.delete(name);
  }

  /** Cursors are matched to sinks by name. That of a sink removed with a backlog stays a while, in case it is put back. */
  configure(settings: ForwardingSettings, log: BatchIndex, nowMs: number): void {
    const before = new Map(this.all.map((sink) => [sink.name, sink]));
    this.#settings = settings;
    this.#sql.exec("INSERT OR REPLACE INTO forwarding_settings VALUES (0, ?)", JSON.stringify(settings));
    for (const sink of this.all) {
      if (!this.#cursors.has(sink.name)) {
        const after = firstCursor(sink, log);
        this.update(sink.name, { ...RESTARTED, after, deliveredRecords: 0, lostRecords: 0, failures: 0 });
      } else if (JSON.stringify(sink) !== JSON.stringify(before.get(sink.name))) {
        // Other settings may cut the batch into other parts, and may have fixed the last failure.
        this.update(sink.name, { ...RESTARTED, removedMs: undefined });
      }
      before.delete(sink.name);
    }
    for (const name of before.keys()) {
      if (this.cursor(name).after < log.head) this.update(name, { removedMs: nowMs });
      else this.delete(name);
    }
  }
}
