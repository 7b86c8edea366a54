import { Problem } from "../../platform/http/problem.ts";
import { BlobStore, withPrefix } from "../../platform/storage/blob-store.ts";
import { migrate } from "../../platform/storage/migrations.ts";
import { addDays } from "../calendar.ts";
import type { Eligibility } from "../range/picks/eligibility.ts";
import { affordableSends, costPerSend, emptyLedger, type Ledger } from "./ledger.ts";
import { type Campaign, type Publisher, policySchema } from "./schemas.ts";

const FORMAT_VERSION = 1;
// Backups copy the blobs, so secrets have a table of their own.
const LAYOUT = ["CREATE TABLE secrets (campaign TEXT PRIMARY KEY, secret TEXT NOT NULL) WITHOUT ROWID"];

const DEFAULT_SETTINGS = {
  policy: policySchema.parse({}),
  /** After the policy's rest is raised: when the last send made under the shorter rest has had the longer one. */
  gapRaisedUntilMs: 0,
  /** The longest rest that any reservation has had. */
  longestRestMs: 0,
  /** A restored space hands nobody out until then. */
  restoreHoldUntilMs: 0,
};
type Settings = typeof DEFAULT_SETTINGS;

export const NO_EARNINGS = { sends: 0, clicks: 0, revenue: 0 };
type Earnings = typeof NO_EARNINGS;

/** How the pacer's last turn for a campaign went. */
interface PacerState {
  /** Failed batches in a row. */
  failures: number;
  retryAtMs: number;
  error: string | null;
}
export const PACER_HEALTHY: PacerState = { failures: 0, retryAtMs: 0, error: null };

/** What a day's KPIs need besides its ledgers: how many devices could be messaged, and the budgets and capacities. */
export interface DayCounts {
  timeMs: number;
  devices: number;
  /** Absent where release 0.2.0 stored the counts. */
  reachable?: number;
  reached: number;
  /** Until then the Ranges keep the counts behind `reached`. Absent where release 0.2.0 stored the counts. */
  recountUntilMs?: number;
  /** `absorbable` is the price of sending to the whole audience as often as the policy allows. */
  campaigns: { name: string; budget: number; absorbable: number | null; funnel: Eligibility | null }[];
  publishers: { name: string; dailyCapacity: number }[];
}

/** Values of one kind, stored as versioned JSON under a prefix and a name. A table of one value leaves the name out. */
class Table<Value> {
  constructor(
    private readonly blobs: BlobStore,
    private readonly prefix: string,
  ) {}

  get(name = ""): Value | undefined {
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

  values(): Value[] {
    return Array.from(this.blobs.entries(withPrefix(this.prefix)), ([, bytes]) => this.#decode(bytes));
  }

  #decode(bytes: Uint8Array): Value {
    const { version, value } = JSON.parse(new TextDecoder().decode(bytes));
    if (version > FORMAT_VERSION)
      throw new Error(`${this.prefix} was written by a newer release. Deploy that release.`);
    return value;
  }
}

function notFound(kind: "campaign" | "publisher", name: string): never {
  const remedy = `Make it with PUT /${kind}s/${name}.`;
  throw new Problem(404, `There is no ${kind} ${JSON.stringify(name)} in this space. ${remedy}`);
}

/** Everything that the Dispatcher stores, apart from its reservations. */
export class CampaignStore {
  readonly blobs: BlobStore;
  readonly campaigns: Table<Campaign>;
  readonly publishers: Table<Publisher>;
  /** One value: the last tick at which each campaign had its turn. */
  readonly lastTurns: Table<[campaign: string, tickMs: number][]>;
  /** By day, once the day has ended. */
  readonly dayCounts: Table<DayCounts>;
  /** Days whose counts have yet to be stored. */
  readonly openDays: Table<true>;
  readonly #settings: Table<Settings>;
  /** `error` is stored as `trouble`. */
  readonly #pacerStates: Table<Omit<PacerState, "error"> & { trouble: PacerState["error"] }>;
  readonly #ledgers: Table<[campaign: string, Ledger][]>;
  readonly #earnings: Table<[publisher: string, Earnings][]>;
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "books", LAYOUT);
    this.#sql = storage.sql;
    this.blobs = new BlobStore(storage);
    this.campaigns = new Table(this.blobs, "campaigns/");
    this.publishers = new Table(this.blobs, "publishers/");
    this.lastTurns = new Table(this.blobs, "turns");
    this.dayCounts = new Table(this.blobs, "censuses/");
    this.openDays = new Table(this.blobs, "open-days/");
    this.#settings = new Table(this.blobs, "settings");
    this.#pacerStates = new Table(this.blobs, "pacer/");
    this.#ledgers = new Table(this.blobs, "ledgers/");
    this.#earnings = new Table(this.blobs, "earnings/");
  }

  get isEmpty(): boolean {
    return this.blobs.keys(withPrefix(""), { limit: 1 }).length === 0;
  }

  get settings(): Settings {
    return this.#settings.get() ?? DEFAULT_SETTINGS;
  }

  changeSettings(changes: Partial<Settings>): void {
    this.#settings.put("", { ...this.settings, ...changes });
  }

  campaign(name: string): Campaign {
    return this.campaigns.get(name) ?? notFound("campaign", name);
  }

  publisher(name: string): Publisher {
    return this.publishers.get(name) ?? notFound("publisher", name);
  }

  pacerState(campaign: string): PacerState {
    const stored = this.#pacerStates.get(campaign);
    return stored ? { failures: stored.failures, retryAtMs: stored.retryAtMs, error: stored.trouble } : PACER_HEALTHY;
  }

  /** Writes nothing if the state stays the same, or if the campaign was deleted during its turn. */
  changePacerState(campaign: string, changes: Partial<PacerState>): void {
    const before = this.pacerState(campaign);
    const { failures, retryAtMs, error } = { ...before, ...changes };
    if (failures === before.failures && retryAtMs === before.retryAtMs && error === before.error) return;
    if (this.campaigns.get(campaign)) this.#pacerStates.put(campaign, { failures, retryAtMs, trouble: error });
  }

  resetPacerState(campaign: string): void {
    this.#pacerStates.delete(campaign);
  }

  ledgers(day: string): Map<string, Ledger> {
    return new Map(this.#ledgers.get(day));
  }

  putLedger(day: string, campaign: string, ledger: Ledger): void {
    this.#ledgers.put(day, [...this.ledgers(day).set(campaign, ledger)]);
  }

  /** Does nothing if the campaign has no ledger for the day. */
  changeLedger(day: string, campaign: string, change: (ledger: Ledger) => void): void {
    const ledgers = this.ledgers(day);
    const ledger = ledgers.get(campaign);
    if (!ledger) return;
    change(ledger);
    this.#ledgers.put(day, [...ledgers]);
  }

  /** The campaign's ledger, what one more send is expected to cost, and how many more sends the day's budget allows. */
  budget(day: string, { name, pricing, dailyBudget }: Campaign) {
    const ledger = this.ledgers(day).get(name) ?? emptyLedger(dailyBudget);
    const dayBefore = pricing.per === "click" ? this.ledgers(addDays(day, -1)).get(name) : undefined;
    const cost = costPerSend(pricing, dayBefore ? [dayBefore, ledger] : [ledger], Date.now());
    return { ledger, cost, affordable: affordableSends(ledger, pricing, cost, Date.now()) };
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

  deleteDaysBefore(day: string): void {
    for (const prefix of ["ledgers/", "earnings/", "censuses/"]) {
      for (const key of this.blobs.keys({ from: prefix, to: prefix + day })) this.blobs.delete(key);
    }
  }

  secret(campaign: string): string | undefined {
    const [row] = this.#sql.exec<{ secret: string }>("SELECT secret FROM secrets WHERE campaign = ?", campaign);
    return row?.secret;
  }

  secrets(): [campaign: string, secret: string][] {
    return [...this.#sql.exec("SELECT campaign, secret FROM secrets").raw<[string, string]>()];
  }

  setSecret(campaign: string, secret: string | undefined): void {
    if (secret) this.#sql.exec("INSERT OR REPLACE INTO secrets VALUES (?, ?)", campaign, secret);
    else this.#sql.exec("DELETE FROM secrets WHERE campaign = ?", campaign);
  }
}
