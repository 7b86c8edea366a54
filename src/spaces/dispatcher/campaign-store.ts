import { Problem } from "../../platform/http/problem.ts";
import { BlobStore, EVERY_KEY, withPrefix } from "../../platform/storage/blob-store.ts";
import { migrate } from "../../platform/storage/migrations.ts";
import { addDays, type Days } from "../calendar.ts";
import type { Eligibility } from "../range/picks/eligibility.ts";
import { affordableSends, costPerSend, type Earnings, emptyLedger, type Ledger, type Spending } from "./ledger.ts";
import { type Campaign, type Publisher, policySchema } from "./schemas.ts";

const FORMAT_VERSION = 1;
// Backups copy the blobs, so secrets have a table of their own.
const LAYOUT = ["CREATE TABLE secrets (campaign TEXT PRIMARY KEY, secret TEXT NOT NULL) WITHOUT ROWID"];

const DEFAULT_SETTINGS = {
  policy: policySchema.parse({}),
  /** Set when the policy's rest is raised. Until then, a rest that began under the old policy may end too soon. */
  gapRaisedUntilMs: 0,
  /** The longest rest that any reservation has had. */
  longestRestMs: 0,
  /** A restored space hands nobody out until then. */
  restoreHoldUntilMs: 0,
};
/** `expiredDay` is the last day whose ledgers have been deleted for their age. */
type Settings = typeof DEFAULT_SETTINGS & { expiredDay?: string };

export type Income = Required<Omit<Earnings, "carried" | "lastCapacity">>;

/** What the reservations of one hour came to. */
export interface HourFigures {
  /** By the campaign's name, followed by a space and the advertiser's if it has one. */
  campaigns: [name: string, Spending][];
  publishers: [name: string, Income][];
}

const DAILY_PREFIXES = ["ledgers/", "earnings/", "censuses/", "hours/"];
const usedBy = (ledger: Ledger | undefined) => (ledger ? ledger.spent + ledger.held : 0);

/** How the pacer's last turn for a campaign went. */
interface PacerState {
  /** Failed batches in a row. */
  failures: number;
  retryAtMs: number;
  error: string | null;
}
export const PACER_HEALTHY: PacerState = { failures: 0, retryAtMs: 0, error: null };

export interface CampaignCounts {
  name: string;
  budget: number;
  /** The price of sending to the whole audience as often as the rules allow, within any total budget. */
  absorbable: number | null;
  funnel: Eligibility | null;
  /** Why its audience could not be counted. */
  problem?: string;
  /** The share of its sending time that had passed. */
  elapsed?: number | null;
  stopped?: "paused" | "ended" | "deleted" | undefined;
}

/** What a day's KPIs need besides its ledgers: how many devices could be messaged, and the budgets and capacities. */
export interface DayCounts {
  timeMs: number;
  devices: number;
  /** Absent where release 0.2.0 stored the counts. */
  reachable?: number;
  reached: number;
  /** Until then the Ranges keep the counts behind `reached`. Absent where release 0.2.0 stored the counts. */
  recountUntilMs?: number;
  /** The share of the running campaigns' sending time that had passed. Absent where release 0.2.0 stored the counts. */
  elapsed?: number | null;
  campaigns: CampaignCounts[];
  publishers: { name: string; dailyCapacity: number; problem?: string | undefined }[];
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

  /** The values whose names start with one of the days, read one at a time. Finish before writing or awaiting. */
  *during({ from, to }: Days): Generator<[name: string, Value]> {
    for (const [key, bytes] of this.blobs.entries({ from: this.prefix + from, to: withPrefix(this.prefix + to).to })) {
      yield [key.slice(this.prefix.length), this.#decode(bytes)];
    }
  }

  #decode(bytes: Uint8Array): Value {
    const { version, value } = JSON.parse(new TextDecoder().decode(bytes));
    if (version > FORMAT_VERSION)
      throw new Error(`${this.prefix} was written by a newer release. Deploy that release.`);
    return value;
  }
}

export function throwMissing(kind: "campaign" | "publisher", name: string): never {
  const remedy = `Make it with PUT /${kind}s/${name}.`;
  throw new Problem(404, `There is no ${kind} ${JSON.stringify(name)} in this space. ${remedy}`);
}

/** Everything that the Dispatcher stores, apart from its reservations. */
export class CampaignStore {
  readonly blobs: BlobStore;
  readonly campaigns: Table<Campaign>;
  /** Campaigns that were deleted. What they sent and spent is kept under their names for a time. */
  readonly deleted: Table<{ day: string; holdout?: number | undefined }>;
  /** Change them with `setPublisher`. */
  readonly publishers: Table<Publisher>;
  /** By `periodKey`. Call `enterHours` before reading them. */
  readonly hours: Table<HourFigures>;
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
  /** For each campaign that has ever had a total budget: that budget, and the sum of `spent` and `held` in its ledgers. */
  readonly #totals: Table<{ budget?: number | undefined; used: number }>;
  readonly #sql: SqlStorage;
  #publishersWithRules: Publisher[] | undefined;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "books", LAYOUT);
    this.#sql = storage.sql;
    this.blobs = new BlobStore(storage);
    this.campaigns = new Table(this.blobs, "campaigns/");
    this.publishers = new Table(this.blobs, "publishers/");
    this.deleted = new Table(this.blobs, "deleted/");
    this.hours = new Table(this.blobs, "hours/");
    this.#totals = new Table(this.blobs, "totals/");
    this.lastTurns = new Table(this.blobs, "turns");
    this.dayCounts = new Table(this.blobs, "censuses/");
    this.openDays = new Table(this.blobs, "open-days/");
    this.#settings = new Table(this.blobs, "settings");
    this.#pacerStates = new Table(this.blobs, "pacer/");
    this.#ledgers = new Table(this.blobs, "ledgers/");
    this.#earnings = new Table(this.blobs, "earnings/");
  }

  get isEmpty(): boolean {
    return this.blobs.keys(EVERY_KEY, { limit: 1 }).length === 0;
  }

  get settings(): Settings {
    return this.#settings.get() ?? DEFAULT_SETTINGS;
  }

  changeSettings(changes: Partial<Settings>): void {
    this.#settings.put("", { ...this.settings, ...changes });
  }

  campaign(name: string): Campaign {
    return this.campaigns.get(name) ?? throwMissing("campaign", name);
  }

  publisher(name: string): Publisher {
    return this.publishers.get(name) ?? throwMissing("publisher", name);
  }

  setPublisher(name: string, publisher: Publisher | undefined): void {
    if (publisher) this.publishers.put(name, publisher);
    else this.publishers.delete(name);
    this.#publishersWithRules = undefined;
  }

  /** Those with a rest, a blocked advertiser or a revenue share. Every reservation asks, so they are kept in memory. */
  publishersWithRules(): Publisher[] {
    this.#publishersWithRules ??= this.publishers
      .values()
      .filter((each) => each.restSeconds || each.blockedAdvertisers?.length || each.revenueShare !== undefined);
    return this.#publishersWithRules;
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
    const ledgers = this.ledgers(day);
    this.#addToTotal(campaign, usedBy(ledger) - usedBy(ledgers.get(campaign)));
    this.#ledgers.put(day, [...ledgers.set(campaign, ledger)]);
  }

  /** Does nothing if the campaign has no ledger for the day. */
  changeLedger(day: string, campaign: string, change: (ledger: Ledger) => void): void {
    const ledgers = this.ledgers(day);
    const ledger = ledgers.get(campaign);
    if (!ledger) return;
    const usedBefore = usedBy(ledger);
    change(ledger);
    this.#addToTotal(campaign, usedBy(ledger) - usedBefore);
    this.#ledgers.put(day, [...ledgers]);
  }

  /** A campaign's first total budget starts from the ledgers that are kept, so earlier days count towards it. */
  setTotalBudget(campaign: string, budget: number | undefined): void {
    const total = this.#totals.get(campaign);
    if (total?.budget === budget) return;
    const used =
      total?.used ??
      this.ledgersDuring({ from: "", to: "" }).reduce((sum, [, all]) => sum + usedBy(new Map(all).get(campaign)), 0);
    this.#totals.put(campaign, { budget, used });
  }

  /** What a campaign with a total budget has spent and holds. */
  totalUsed(campaign: string): number | undefined {
    return this.#totals.get(campaign)?.used;
  }

  totalLeft(campaign: string): number {
    const { budget = Number.POSITIVE_INFINITY, used = 0 } = this.#totals.get(campaign) ?? {};
    return Math.max(0, budget - used);
  }

  #addToTotal(campaign: string, amount: number): void {
    const total = amount === 0 ? undefined : this.#totals.get(campaign);
    if (total) this.#totals.put(campaign, { ...total, used: total.used + amount });
  }

  ledgersDuring(days: Days) {
    return this.#ledgers.during(days);
  }

  earningsDuring(days: Days) {
    return this.#earnings.during(days);
  }

  /**
   * The campaign's ledger, what one more send is expected to cost, the most that both budgets let it spend on the day,
   * and how many more sends that allows.
   */
  budget(day: string, { name, pricing, dailyBudget, totalBudget }: Campaign) {
    const ledger = this.ledgers(day).get(name) ?? emptyLedger(dailyBudget);
    const dayBefore = pricing.per === "click" ? this.ledgers(addDays(day, -1)).get(name) : undefined;
    const cost = costPerSend(pricing, dayBefore ? [dayBefore, ledger] : [ledger], Date.now());
    const budget =
      totalBudget === undefined ? ledger.budget : Math.min(ledger.budget, usedBy(ledger) + this.totalLeft(name));
    return { ledger, cost, budget, affordable: affordableSends({ ...ledger, budget }, pricing, cost, Date.now()) };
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

  /** The last day before `day` that has any figures. */
  lastDayBefore(day: string): string | undefined {
    const last = (prefix: string) =>
      this.blobs.keys({ from: prefix, to: prefix + day }, { descending: true, limit: 1 });
    return DAILY_PREFIXES.flatMap((prefix) => last(prefix).map((key) => key.split("/")[1]))
      .sort()
      .at(-1);
  }

  /** Deletes the figures of earlier days, and what is left of some deleted campaigns. */
  forget(beforeDay: string, campaigns: string[]): void {
    const expiredDay = this.lastDayBefore(beforeDay);
    if (expiredDay) this.changeSettings({ expiredDay });
    for (const prefix of DAILY_PREFIXES) {
      for (const key of this.blobs.keys({ from: prefix, to: prefix + beforeDay })) this.blobs.delete(key);
    }
    for (const name of campaigns) {
      this.deleted.delete(name);
      if (!this.campaigns.get(name)) this.#totals.delete(name);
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
