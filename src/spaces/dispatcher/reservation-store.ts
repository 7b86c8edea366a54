import { Problem } from "../../platform/http/problem.ts";
import { MAX_KEPT_RESERVATIONS, SETTLE_WINDOW_MS } from "../../platform/limits/campaigns.ts";
import { migrate } from "../../platform/storage/migrations.ts";
import { SECOND_MS } from "../../platform/units.ts";
import type { Audience } from "../audiences/audience.ts";
import type { Eligibility } from "../range/picks/eligibility.ts";
import type { WeightedMessage } from "../range/picks/messages.ts";
import { addOutcomes, noOutcomes, type OutcomeCounts } from "../range/picks/outcomes.ts";
import { KEPT_AFTER_REST_MS, type Share } from "../range/picks/pick-log.ts";
import type { Pricing } from "./schemas.ts";

/** How soon the alarm takes up a reservation that was left halfway. */
export const RECOVERY_DELAY_MS = 30 * SECOND_MS;

// Backups copy only the blobs. Reservations stay out of them, since a claim that a restore undid would be handed out again.
const LAYOUT = [
  `CREATE TABLE reservations (key TEXT PRIMARY KEY, due_ms INTEGER NOT NULL, json TEXT NOT NULL);
   CREATE INDEX reservations_by_due ON reservations (due_ms);
   CREATE TABLE claims (key TEXT NOT NULL, token TEXT NOT NULL, first INTEGER NOT NULL, next INTEGER NOT NULL,
     PRIMARY KEY (key, token)) WITHOUT ROWID`,
  // This step only raises the version, because an older release would misread `quotas` and a missing `firstMessage`.
  () => {},
  // This one too, because an older release would ignore `rotation`, and hand some recipients out again.
  () => {},
  // The reservations that have changed since `enterHours` last ran, each with its parts as they were then.
  "CREATE TABLE unentered (key TEXT PRIMARY KEY, parts TEXT NOT NULL) WITHOUT ROWID",
];

/** A Range's pick, as far as it has been entered in the ledgers. */
export interface Part {
  range: number;
  revision: number;
  shares: Share[];
  /** For each share. It is absent in reservations of release 0.2.0 and before. */
  money?: ShareMoney[];
}

/** What a share has been charged, its publisher's `revenueShare` at the time of the pick, and what that has earned it. */
export type ShareMoney = [charge: number, revenueShare: number, revenue: number];

export interface Reservation {
  key: string;
  /** The ID of its picks in the Ranges. The key would not do, since it can be used again while they are still kept. */
  id: string;
  bodyHash: string;
  createdMs: number;
  day: string;
  /** Counted from the start of the day. It is absent in reservations of release 0.2.0 and before. */
  hour?: number;
  restMs: number;
  limit: number;
  /** The limit, or what the budget allowed. */
  quota: number;
  publisher: string | null;
  campaign: {
    name: string;
    /** The campaign's `id`, which a campaign that is deleted and made again does not share. */
    id?: string | undefined;
    advertiser?: string | undefined;
    pricing: Pricing;
    messages: WeightedMessage[];
    /** Only in reservations of release 0.2.0 and before, whose messages go round in turn from this one. */
    firstMessage?: number;
  } | null;
  /**
   * Set until its devices are picked. The `ranges` are asked in turn, each for its part of the sample in `quotas`, or
   * without those for all who are still wanted. `held` is the money set aside meanwhile.
   */
  picking?: { audience: Audience; ranges: number[]; quotas?: number[] | undefined; held: number } | undefined;
  /** The eligibility of its audience just before the pick. */
  funnel: Eligibility | null;
  /** Its recipients are numbered through the parts in this order. */
  parts: Part[];
  /**
   * A recipient's position is its place in the order of handing out, which starts at this random fraction of the numbers.
   * Without it, as in release 0.2.0, a position is the same as a number.
   */
  rotation?: number;
  /** The position of the first recipient whom no claim has passed. */
  claimed: number;
  /**
   * The position of the first recipient whom neither a claim nor a page has passed. Those from here on are given back
   * when the rest ends. It is absent after that, in the pacer's reservations, and in those of release 0.2.0.
   */
  handedOut?: number | undefined;
  /** Nobody more is handed out, and the others are given back. */
  cancelled?: true;
  /** Set while a Range may know of outcomes that the ledgers do not. */
  settling?: boolean;
  /** Set if the pacer made it. When `delivering` ends, even by a crash, those from `claimed` on are given back. */
  paced?: { delivering: boolean } | undefined;
  /** Set once it is sent by Web Push. The `unconfirmed` count as sent, and `detail` describes the last failure. */
  push?: { state: "sending" | "done"; unconfirmed: number; detail: string | null };
}

/** A push gives back those who still wait when the rest ends, and needs its reservation for that. */
export const keptUntilMs = ({ createdMs, restMs, push }: Reservation) =>
  createdMs + Math.max(restMs + (push ? KEPT_AFTER_REST_MS : 0), SETTLE_WINDOW_MS);
export const isUnfinished = ({ picking, settling, paced }: Reservation) =>
  Boolean(picking || settling || paced?.delivering);

/** Nobody is handed out from then on. The rests of those who were may last longer. */
export const restEndMs = ({ createdMs, restMs }: Reservation) => createdMs + restMs;
export const hasRecipientsLeft = ({ handedOut, parts }: Reservation) =>
  handedOut !== undefined && handedOut < outcomesOf(parts).reserved;

/** When the alarm must next look at it: to finish it, to give back those who were not handed out, or to delete it. */
function dueMsOf(reservation: Reservation): number {
  const hasLeft = hasRecipientsLeft(reservation);
  if (isUnfinished(reservation) || (hasLeft && reservation.cancelled)) return Date.now() + RECOVERY_DELAY_MS;
  return hasLeft ? restEndMs(reservation) : keptUntilMs(reservation);
}

export function outcomesOf(parts: readonly Part[]): OutcomeCounts {
  const total = noOutcomes();
  for (const { shares } of parts) for (const share of shares) addOutcomes(total, share);
  return total;
}

/** Reservations and their claims, by key. */
export class ReservationStore {
  readonly #sql: SqlStorage;
  #count: number | undefined;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "reservations", LAYOUT);
    this.#sql = storage.sql;
  }

  get(key: string): Reservation | undefined {
    const [row] = this.#sql.exec<{ json: string }>("SELECT json FROM reservations WHERE key = ?", key);
    return row && JSON.parse(row.json);
  }

  add(reservation: Reservation): void {
    // Row IDs only rise, so the distance between the first and the last bounds the count without reading every row.
    const spread = "SELECT (SELECT max(rowid) FROM reservations) - (SELECT min(rowid) FROM reservations) AS count";
    const countOf = (query: string) => this.#sql.exec<{ count: number }>(query).one().count;
    if (this.#count === undefined && countOf(spread) >= MAX_KEPT_RESERVATIONS - 1) {
      this.#count = countOf("SELECT count(*) AS count FROM reservations");
    }
    if (this.#count !== undefined && this.#count++ >= MAX_KEPT_RESERVATIONS) {
      throw new Problem(429, `This space keeps ${MAX_KEPT_RESERVATIONS} reservations. Make fewer, larger ones.`);
    }
    const insert = "INSERT INTO reservations VALUES (?, ?, ?)";
    this.#sql.exec(insert, reservation.key, dueMsOf(reservation), JSON.stringify(reservation));
  }

  save(reservation: Reservation): void {
    const update = "UPDATE reservations SET due_ms = ?, json = ? WHERE key = ?";
    this.#sql.exec(update, dueMsOf(reservation), JSON.stringify(reservation), reservation.key);
  }

  /** The reservations whose row ID is below `before`, the newest first. Finish before writing or awaiting. */
  *newestFirst(before: number): Generator<{ rowId: number; reservation: Reservation }> {
    const query = "SELECT rowid AS rowId, json FROM reservations WHERE rowid < ? ORDER BY rowid DESC";
    for (const { rowId, json } of this.#sql.exec<{ rowId: number; json: string }>(query, before)) {
      yield { rowId, reservation: JSON.parse(json) };
    }
  }

  /** Call it before a change to the parts. It writes only for the first change since `takeUnentered`. */
  noteUnentered({ key, parts }: Reservation): void {
    this.#sql.exec("INSERT OR IGNORE INTO unentered VALUES (?, ?)", key, JSON.stringify(parts));
  }

  /** Each reservation that has changed, with its parts as they were. Enter them in the same transaction. */
  *takeUnentered(): Generator<{ reservation: Reservation; before: Part[] }> {
    const query = "SELECT json, parts FROM unentered CROSS JOIN reservations USING (key)";
    for (const { json, parts } of this.#sql.exec<{ json: string; parts: string }>(query)) {
      yield { reservation: JSON.parse(json), before: JSON.parse(parts) };
    }
    this.#sql.exec("DELETE FROM unentered WHERE true");
  }

  postpone(key: string): void {
    this.#sql.exec("UPDATE reservations SET due_ms = ? WHERE key = ?", Date.now() + RECOVERY_DELAY_MS, key);
  }

  delete(key: string): void {
    this.#sql.exec("DELETE FROM claims WHERE key = ?", key);
    this.#sql.exec("DELETE FROM reservations WHERE key = ?", key);
    if (this.#count !== undefined) this.#count--;
  }

  due(limit: number): string[] {
    const query = "SELECT key FROM reservations WHERE due_ms <= ? ORDER BY due_ms LIMIT ?";
    return Array.from(this.#sql.exec<{ key: string }>(query, Date.now(), limit), ({ key }) => key);
  }

  nextDueMs(): number | null {
    return this.#sql.exec<{ dueMs: number | null }>("SELECT min(due_ms) AS dueMs FROM reservations").one().dueMs;
  }

  /** The positions that the claim with this token passed. */
  getClaim(key: string, token: string): { first: number; next: number } | undefined {
    const query = "SELECT first, next FROM claims WHERE key = ? AND token = ?";
    return this.#sql.exec<{ first: number; next: number }>(query, key, token).toArray()[0];
  }

  addClaim(key: string, token: string, first: number, next: number): void {
    this.#sql.exec("INSERT INTO claims VALUES (?, ?, ?, ?)", key, token, first, next);
  }
}
