import { BlobStore, withPrefix } from "../../platform/storage/blob-store.ts";
import { migrate } from "../../platform/storage/migrations.ts";
import { addDays } from "../calendar.ts";
import type { DayCounts } from "./kpis.ts";
import { affordableSends, costPerSend, emptyLedger, type Ledger } from "./ledger.ts";
import { NO_POLICY, type Policy } from "./policy.ts";
import type { Campaign, Publisher } from "./schemas.ts";

const FORMAT_VERSION = 1;
// Secrets stay out of the blobs, which are what a backup holds.
const LAYOUT = ["CREATE TABLE secrets (campaign TEXT PRIMARY KEY, secret TEXT NOT NULL) WITHOUT ROWID"];

interface Settings {
  policy: Policy;
  /** Until then, rests begun under a shorter minimum gap may end before the policy's gap does. */
  gapRaisedUntilMs: number;
  /** The longest rest that any reservation has had. */
  longestRestMs: number;
  /** A restored space hands nobody out until then. */
  restoreHoldUntilMs: number;
}

export interface Earnings {
  sends: number;
  clicks: number;
  revenue: number;
}

/** How the pacer last fared with a campaign. */
export interface PacerMemo {
  /** Failed batches in a row. */
  failures: number;
  retryAtMs: number;
  trouble: string | null;
}

/** Values of one kind, by name, as versioned JSON. */
class Shelf<Value> {
  constructor(
    private readonly blobs: BlobStore,
    private readonly prefix: string,
  ) {}

  get(name: string): Value | undefined {
    const bytes = this.blobs.get(this.prefix + name);
    return bytes && this.#decode(bytes);
  }

  put(name: string, value: Value): void {
    this.blobs.putJson(this.prefix + name, { version: FORMAT_VERSION, value });
  }

  delete(name: string): void {
    this.blobs.delete(this.prefix + name);
  }

  names(): string[] {
    return this.blobs.keys(withPrefix(this.prefix)).map((key) => key.slice(this.prefix.length));
  }

  all(): Map<string, Value> {
    const entries = this.blobs.entries(withPrefix(this.prefix));
    return new Map(Array.from(entries, ([key, bytes]) => [key.slice(this.prefix.length), this.#decode(bytes)]));
  }

  #decode(bytes: Uint8Array): Value {
    const { version, value } = JSON.parse(new TextDecoder().decode(bytes));
    if (version > FORMAT_VERSION)
      throw new Error(`${this.prefix} was written by a newer release. Deploy that release.`);
    return value;
  }
}

/** Everything that the Dispatcher stores, apart from its reservations. */
export class CampaignStore {
  readonly blobs: BlobStore;
  readonly campaigns: Shelf<Campaign>;
  readonly publishers: Shelf<Publisher>;
  readonly pacerMemos: Shelf<PacerMemo>;
  /** The last tick at which each campaign had its turn. */
  readonly turns: Shelf<[campaign: string, tickMs: number][]>;
  /** By day: its latest counts, which is final once the day is closed. */
  readonly dayCounts: Shelf<DayCounts>;
  /** Days that still need their closing counts. */
  readonly openDays: Shelf<true>;
  readonly #settings: Shelf<Settings>;
  readonly #ledgers: Shelf<[campaign: string, Ledger][]>;
  readonly #earnings: Shelf<[publisher: string, Earnings][]>;
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "books", LAYOUT);
    this.#sql = storage.sql;
    this.blobs = new BlobStore(storage);
    this.campaigns = new Shelf(this.blobs, "campaigns/");
    this.publishers = new Shelf(this.blobs, "publishers/");
    this.pacerMemos = new Shelf(this.blobs, "pacer/");
    this.turns = new Shelf(this.blobs, "turns");
    this.dayCounts = new Shelf(this.blobs, "censuses/");
    this.openDays = new Shelf(this.blobs, "open-days/");
    this.#settings = new Shelf(this.blobs, "settings");
    this.#ledgers = new Shelf(this.blobs, "ledgers/");
    this.#earnings = new Shelf(this.blobs, "earnings/");
  }

  get isEmpty(): boolean {
    return this.blobs.keys(withPrefix(""), { limit: 1 }).length === 0;
  }

  get settings(): Settings {
    return (
      this.#settings.get("") ?? { policy: NO_POLICY, gapRaisedUntilMs: 0, longestRestMs: 0, restoreHoldUntilMs: 0 }
    );
  }

  changeSettings(changes: Partial<Settings>): void {
    this.#settings.put("", { ...this.settings, ...changes });
  }

  ledgers(day: string): Map<string, Ledger> {
    return new Map(this.#ledgers.get(day));
  }

  putLedger(day: string, campaign: string, ledger: Ledger): void {
    this.#ledgers.put(day, [...this.ledgers(day).set(campaign, ledger)]);
  }

  ledger(day: string, { name, dailyBudget }: Campaign): Ledger {
    return this.ledgers(day).get(name) ?? emptyLedger(dailyBudget);
  }

  /** What one more of the campaign's sends is expected to cost, and how many the day's budget allows. */
  budget(day: string, campaign: Campaign, nowMs: number) {
    const { name, pricing } = campaign;
    const ledger = this.ledger(day, campaign);
    const before = pricing.per === "click" ? this.ledgers(addDays(day, -1)).get(name) : undefined;
    const cost = costPerSend(pricing, before ? [before, ledger] : [ledger], nowMs);
    return { ledger, cost, affordable: affordableSends(ledger, pricing, cost, nowMs) };
  }

  earnings(day: string): Map<string, Earnings> {
    return new Map(this.#earnings.get(day));
  }

  putEarnings(day: string, earnings: Map<string, Earnings>): void {
    this.#earnings.put(day, [...earnings]);
  }

  openDay(day: string): void {
    if (!this.openDays.get(day)) this.openDays.put(day, true);
  }

  forgetDaysBefore(day: string): void {
    for (const prefix of ["ledgers/", "earnings/", "censuses/"]) {
      for (const key of this.blobs.keys({ from: prefix, to: prefix + day })) this.blobs.delete(key);
    }
  }

  secret(campaign: string): string | undefined {
    const [row] = this.#sql.exec<{ secret: string }>("SELECT secret FROM secrets WHERE campaign = ?", campaign);
    return row?.secret;
  }

  setSecret(campaign: string, secret: string | undefined): void {
    if (secret) this.#sql.exec("INSERT OR REPLACE INTO secrets VALUES (?, ?)", campaign, secret);
    else this.#sql.exec("DELETE FROM secrets WHERE campaign = ?", campaign);
  }
}
