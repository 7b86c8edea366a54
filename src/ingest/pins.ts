import { digest } from "../platform/digest.ts";
import { RETRY_WINDOW_MS } from "../platform/limits/platform.ts";
import { migrate } from "../platform/migrations.ts";

const LAYOUT = [
  `CREATE TABLE pins (chunk TEXT PRIMARY KEY, arrived_ms INTEGER NOT NULL, settings TEXT NOT NULL, admitted TEXT NOT NULL,
     withheld INTEGER NOT NULL) WITHOUT ROWID;
   CREATE TABLE pinned_texts (digest TEXT PRIMARY KEY, text TEXT NOT NULL)`,
];

/** Everything outside a chunk that decides where its records land. */
export interface Pin {
  arrivedMs: number;
  /** The JSON of the reading settings. */
  settings: string;
  /** The chunk's hosts that have a Domain of their own. */
  admitted: string[];
  /** Whether some records were withheld for the token's sake and none went to `_other`, so that `admitted` may grow. */
  withheld: boolean;
}

/** The first try of each recent chunk. Settings and lists of hosts repeat from pin to pin, and are stored once. */
export class Pins {
  readonly #sql: SqlStorage;
  /** The last settings and the last list of hosts, which are known to be stored. */
  #lastTexts: { text: string; digest: string }[] = [];

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "pins", LAYOUT);
    this.#sql = storage.sql;
  }

  get(chunk: string): Pin | undefined {
    const [row] = this.#sql.exec<{ arrivedMs: number; settings: string; admitted: string; withheld: number }>(
      `SELECT arrived_ms AS arrivedMs, s.text AS settings, a.text AS admitted, withheld FROM pins
         JOIN pinned_texts s ON s.digest = settings JOIN pinned_texts a ON a.digest = admitted WHERE chunk = ?`,
      chunk,
    );
    return row && { ...row, admitted: JSON.parse(row.admitted), withheld: row.withheld === 1 };
  }

  put(chunk: string, { arrivedMs, settings, admitted, withheld }: Pin): void {
    this.#lastTexts = [settings, JSON.stringify(admitted.toSorted())].map((text, index) => {
      if (this.#lastTexts[index]?.text === text) return this.#lastTexts[index];
      const stored = { text, digest: digest(text) };
      this.#sql.exec("INSERT OR IGNORE INTO pinned_texts VALUES (?, ?)", stored.digest, text);
      return stored;
    });
    const [settingsDigest, admittedDigest] = this.#lastTexts.map((stored) => stored.digest);
    const insert = "INSERT OR REPLACE INTO pins VALUES (?, ?, ?, ?, ?)";
    this.#sql.exec(insert, chunk, arrivedMs, settingsDigest, admittedDigest, withheld ? 1 : 0);
  }

  /** Drops the pins that no retry can need, and says whether any are left. */
  expire(nowMs: number): boolean {
    this.#lastTexts = [];
    this.#sql.exec("DELETE FROM pins WHERE arrived_ms < ?", nowMs - RETRY_WINDOW_MS);
    this.#sql.exec(
      "DELETE FROM pinned_texts WHERE digest NOT IN (SELECT settings FROM pins UNION SELECT admitted FROM pins)",
    );
    return this.#sql.exec("SELECT 1 FROM pins LIMIT 1").toArray().length > 0;
  }
}
