import { isOnCloudflare } from "../http/network.ts";
import { StoredObject } from "../objects/stored-object.ts";
import { migrate } from "../storage/migrations.ts";
import { notePeakSize, overwriteDeletedRows } from "../storage/secure-delete.ts";
import { SECOND_MS } from "../units.ts";

/** How long deleted rows wait to be overwritten, so that removals that come together share that work. */
const SCRUB_DELAY_MS = SECOND_MS;

const LAYOUT = [
  `CREATE TABLE entries (section TEXT NOT NULL, name TEXT NOT NULL, json TEXT NOT NULL, PRIMARY KEY (section, name))
     WITHOUT ROWID;
   CREATE TABLE sections (section TEXT PRIMARY KEY, revision INTEGER NOT NULL) WITHOUT ROWID`,
];

const sealKey = (section: string) => `sealed/${section}`;

export interface Allotment {
  held: number;
  wanted: number;
  cap: number;
}

export interface Listing {
  revision: number;
  /** The JSON of [name, value] pairs, or null if the caller holds this revision already. */
  json: string | null;
}

/** The deployment's few settings and names, in sections. See `RegistrySection` for the side that callers use. */
export class Registry extends StoredObject {
  readonly #sql = this.lazy(() => {
    migrate(this.ctx.storage, "registry", LAYOUT);
    return this.ctx.storage.sql;
  });

  read(section: string, knownRevision: number): Listing {
    const [row] = this.#sql().exec<{ revision: number }>("SELECT revision FROM sections WHERE section = ?", section);
    const revision = row?.revision ?? 0;
    if (revision === knownRevision) return { revision, json: null };
    const query = "SELECT name, json FROM entries WHERE section = ?";
    const rows = this.#sql().exec<{ name: string; json: string }>(query, section);
    return { revision, json: `[${Array.from(rows, ({ name, json }) => `[${JSON.stringify(name)},${json}]`)}]` };
  }

  /** Writes entries in order. A new name is left out once the section holds `cap` names. */
  write(section: string, entries: [name: string, json: string][], cap: number, replace: boolean): void {
    const sql = this.#sql();
    if (this.ctx.storage.kv.get(sealKey(section))) return;
    notePeakSize(this.ctx.storage);
    let { count } = sql
      .exec<{ count: number }>("SELECT count(*) AS count FROM entries WHERE section = ?", section)
      .one();
    let changed = false;
    for (const [name, json] of entries) {
      const exists =
        sql.exec("SELECT 1 FROM entries WHERE section = ? AND name = ?", section, name).toArray().length > 0;
      if (exists ? !replace : count >= cap) continue;
      sql.exec("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", section, name, json);
      if (!exists) count++;
      changed = true;
    }
    if (changed) this.#revise(section);
  }

  /**
   * For a section of counts that share one cap. Sets a count to `wanted`, or to as much of it as the others leave, but to
   * no less than `held`. Returns the new count.
   */
  allot(section: string, name: string, { held, wanted, cap }: Allotment): number {
    const query = "SELECT total(json) AS others FROM entries WHERE section = ? AND name != ?";
    const { others } = this.#sql().exec<{ others: number }>(query, section, name).one();
    const count = Math.max(held, Math.min(wanted, cap - others));
    this.write(section, [[name, String(count)]], Number.MAX_SAFE_INTEGER, true);
    return count;
  }

  /** Returns the names in a section that is no longer used, and keeps an older release that still runs from adding any. */
  seal(section: string): string[] {
    const query = "SELECT name FROM entries WHERE section = ?";
    const names = Array.from(this.#sql().exec<{ name: string }>(query, section), ({ name }) => name);
    this.ctx.storage.kv.put(sealKey(section), true);
    return names;
  }

  isEmpty(): boolean {
    return this.#sql().exec("SELECT 1 FROM entries LIMIT 1").toArray().length === 0;
  }

  /** Without a name, it removes the whole section. */
  async remove(section: string, name?: string): Promise<void> {
    notePeakSize(this.ctx.storage);
    this.#sql().exec("DELETE FROM entries WHERE section = ? AND name = coalesce(?, name)", section, name ?? null);
    this.#revise(section);
    // Cloudflare keeps 30 days of an object's history whatever is done to it, and would bill for each row.
    if (!isOnCloudflare(this.env)) await this.wakeBy(Date.now() + SCRUB_DELAY_MS);
  }

  protected override async onAlarm(): Promise<void> {
    this.transaction(() => overwriteDeletedRows(this.ctx.storage, ["entries"]));
  }

  #revise(section: string): void {
    this.#sql().exec("INSERT INTO sections VALUES (?, 1) ON CONFLICT DO UPDATE SET revision = revision + 1", section);
  }
}
