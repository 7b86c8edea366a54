import { Problem } from "../../platform/http/problem.ts";
import { MAX_KEPT_RESERVATIONS, SETTLE_WINDOW_MS } from "../../platform/limits/campaigns.ts";
import { migrate } from "../../platform/storage/migrations.ts";
import { SECOND_MS } from "../../platform/units.ts";
import type { Audience } from "../audiences/audience.ts";
import type { Share } from "../range/picks/pick-log.ts";
import type { Funnel } from "./funnel.ts";
import { addTally, emptyTally, type Pricing, type Tally } from "./ledger.ts";
import type { WeightedMessage } from "./messages.ts";

/** How soon the alarm takes up a reservation that was left halfway. */
export const RECOVERY_DELAY_MS = 30 * SECOND_MS;

// Reservations stay out of the blobs, and so out of backups: a claim that was rolled back would hand people out again.
const LAYOUT = [
  `CREATE TABLE reservations (key TEXT PRIMARY KEY, due_ms INTEGER NOT NULL, json TEXT NOT NULL);
   CREATE INDEX reservations_by_due ON reservations (due_ms);
   CREATE TABLE claims (key TEXT NOT NULL, token TEXT NOT NULL, first INTEGER NOT NULL, next INTEGER NOT NULL,
     PRIMARY KEY (key, token)) WITHOUT ROWID`,
  // Reservations may lack `firstMessage` and have `quotas` now, which an older release would misread.
  () => {},
];

/** A Range's pick, as far as it has been entered in the ledgers. */
export interface Part {
  range: number;
  revision: number;
  shares: Share[];
}

export interface Reservation {
  key: string;
  /** Names its picks in the Ranges, which may outlive the key. */
  id: string;
  bodyHash: string;
  createdMs: number;
  day: string;
  restMs: number;
  limit: number;
  /** The limit, or what the budget allowed. */
  quota: number;
  publisher: string | null;
  campaign: {
    name: string;
    /** The campaign's `id`, which a campaign that is deleted and made again does not share. */
    id?: string | undefined;
    pricing: Pricing;
    messages: WeightedMessage[];
    /** Only in reservations of release 0.2.0 and before, which deal their messages in turn from here. */
    firstMessage?: number;
  } | null;
  /**
   * Until its people are picked: from what, from which Ranges in turn, each Range's part of the sample, and the budget
   * set aside. Without `quotas`, each Range is asked for all who are still wanted.
   */
  picking?: { audience: Audience; ranges: number[]; quotas?: number[] | undefined; held: number } | undefined;
  funnel: Funnel | null;
  parts: Part[];
  /** The position of the first person whom no claim has passed. */
  claimed: number;
  /**
   * The position of the first person whom neither a claim nor a page of recipients has passed. It is absent where nobody
   * is to be given back at the end of the rest: afterwards, for the pacer, and in reservations of release 0.2.0.
   */
  handedOut?: number | undefined;
  /** Set while a Range may know of outcomes that the ledgers do not. */
  settling?: boolean;
  /** The pacer's own. While it is `delivering`, the people not claimed yet are the pacer's to give back. */
  paced?: { delivering: boolean } | undefined;
}

export const keptUntilMs = ({ createdMs, restMs }: Reservation) => createdMs + Math.max(restMs, SETTLE_WINDOW_MS);
export const isUnfinished = ({ picking, settling, paced }: Reservation) =>
  Boolean(picking || settling || paced?.delivering);

export const restEndMs = ({ createdMs, restMs }: Reservation) => createdMs + restMs;
export const hasPeopleToHandOut = ({ handedOut, parts }: Reservation) =>
  handedOut !== undefined && handedOut < outcomesOf(parts).reserved;

function dueMsOf(reservation: Reservation, nowMs: number): number {
  if (isUnfinished(reservation)) return nowMs + RECOVERY_DELAY_MS;
  return hasPeopleToHandOut(reservation) ? restEndMs(reservation) : keptUntilMs(reservation);
}

export function outcomesOf(parts: readonly Part[]): Tally {
  const total = emptyTally();
  for (const { shares } of parts) for (const share of shares) addTally(total, share);
  return total;
}

/**
 * Reservations by key. Each is due for the alarm soon if it is unfinished, at the end of its rest if it has people who
 * were not handed out, and otherwise when it is to be forgotten.
 */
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

  add(reservation: Reservation, nowMs: number): void {
    // Row IDs only rise, so their spread bounds the count without reading every row.
    const spread = "SELECT (SELECT max(rowid) FROM reservations) - (SELECT min(rowid) FROM reservations) AS count";
    const countOf = (query: string) => this.#sql.exec<{ count: number }>(query).one().count;
    if (this.#count === undefined && countOf(spread) >= MAX_KEPT_RESERVATIONS - 1) {
      this.#count = countOf("SELECT count(*) AS count FROM reservations");
    }
    if (this.#count !== undefined && this.#count++ >= MAX_KEPT_RESERVATIONS) {
      throw new Problem(429, `This space keeps ${MAX_KEPT_RESERVATIONS} reservations. Make fewer, larger ones.`);
    }
    const insert = "INSERT INTO reservations VALUES (?, ?, ?)";
    this.#sql.exec(insert, reservation.key, nowMs + RECOVERY_DELAY_MS, JSON.stringify(reservation));
  }

  save(reservation: Reservation, nowMs: number): void {
    const update = "UPDATE reservations SET due_ms = ?, json = ? WHERE key = ?";
    this.#sql.exec(update, dueMsOf(reservation, nowMs), JSON.stringify(reservation), reservation.key);
  }

  postpone(key: string, nowMs: number): void {
    this.#sql.exec("UPDATE reservations SET due_ms = ? WHERE key = ?", nowMs + RECOVERY_DELAY_MS, key);
  }

  delete(key: string): void {
    this.#sql.exec("DELETE FROM claims WHERE key = ?", key);
    this.#sql.exec("DELETE FROM reservations WHERE key = ?", key);
    if (this.#count !== undefined) this.#count--;
  }

  due(nowMs: number, limit: number): string[] {
    const query = "SELECT key FROM reservations WHERE due_ms <= ? ORDER BY due_ms LIMIT ?";
    return Array.from(this.#sql.exec<{ key: string }>(query, nowMs, limit), ({ key }) => key);
  }

  nextDueMs(): number | null {
    return this.#sql.exec<{ dueMs: number | null }>("SELECT min(due_ms) AS dueMs FROM reservations").one().dueMs;
  }

  /** The positions that the claim with this token passed. */
  claim(key: string, token: string): { first: number; next: number } | undefined {
    const query = "SELECT first, next FROM claims WHERE key = ? AND token = ?";
    return this.#sql.exec<{ first: number; next: number }>(query, key, token).toArray()[0];
  }

  addClaim(key: string, token: string, first: number, next: number): void {
    this.#sql.exec("INSERT INTO claims VALUES (?, ?, ?, ?)", key, token, first, next);
  }
}
