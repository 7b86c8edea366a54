import { migrate } from "../../../platform/storage/migrations.ts";
import { joinRows, splitIntoRows } from "../../../platform/storage/rows.ts";
import { DAY_MS, MB } from "../../../platform/units.ts";
import { packRoaring, unpackRoaring } from "../../../structures/roaring/packed.ts";
import { Roaring } from "../../../structures/roaring/roaring.ts";
import { joinBytes } from "../../../structures/roaring/writer.ts";
import type { Eligibility } from "./eligibility.ts";
import type { WeightedMessage } from "./messages.ts";
import type { OutcomeCounts } from "./outcomes.ts";
import { cutIntoSections, type Section } from "./sections.ts";

// The log has tables of its own to keep it out of backups, whose manifests would otherwise list every pick of the week.
// `listed_ms` is `sentMsOf` the pick, and becomes NULL once the pick is too old to count towards any cap or day.
// `resting_until_ms` is the end of its rest, and becomes NULL once its devices have been taken out of the resting.
const LAYOUT = [
  `CREATE TABLE picks (id TEXT PRIMARY KEY, listed_ms INTEGER, resting_until_ms INTEGER, json TEXT NOT NULL);
   CREATE INDEX picks_by_time ON picks (listed_ms) WHERE listed_ms IS NOT NULL;
   CREATE INDEX picks_by_rest_end ON picks (resting_until_ms) WHERE resting_until_ms IS NOT NULL;
   CREATE TABLE pick_bitmaps (id TEXT NOT NULL, kind TEXT NOT NULL, part INTEGER NOT NULL, parts INTEGER NOT NULL,
     bytes BLOB NOT NULL, PRIMARY KEY (id, kind, part))`,
  // This step only raises the version, because an older release would read only the first of a pick's sections.
  () => {},
  `CREATE TABLE pending_picks (id TEXT PRIMARY KEY) WITHOUT ROWID;
   CREATE INDEX finished_picks ON picks (id) WHERE listed_ms IS NULL AND resting_until_ms IS NULL`,
  // This one too, because an older release would take `listed_ms` for the time at which the pick was made.
  () => {},
  `CREATE TABLE unrecorded_picks (campaign TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (campaign, id)) WITHOUT ROWID`,
];

const kindOf = (what: "members" | "outcomes", section: number) => (section === 0 ? what : `${what}/${section}`);
/** The `kind` of the row that lists a pick's sections as JSON. A pick with only one section has no such row. */
const SECTIONS = "sections";
/** The `kind` of the row that has the unsent and the clicked as the history last saw them. */
const RECORDED = "recorded";
const BATCH_BYTES = 8 * MB;

const IS_FINISHED = "listed_ms IS NULL AND resting_until_ms IS NULL";
/** The Dispatcher refunds those whom it never handed out once the rest is over, and needs the pick for that. */
export const KEPT_AFTER_REST_MS = DAY_MS;

/** From `fromMs` up to but not including `toMs`. */
export interface TimeSpan {
  fromMs: number;
  toMs: number;
}

type Column = "listed_ms" | "resting_until_ms";

/** The devices of a pick who earn for one publisher, or for none. */
export interface Share extends OutcomeCounts {
  publisher: string | null;
}

/** What the history needs to know of a pick's reservation. `hour` counts from the start of `day`. */
export interface PickCampaign {
  name: string;
  messages: WeightedMessage[];
  day: string;
  hour: number;
}

/** What has happened to a pick since the history last saw it. The `unsent` were among the `sent` of an earlier change. */
export interface PickChange extends Record<"sent" | "unsent" | "clicked", Roaring> {
  campaign: PickCampaign;
}

/** One reservation's part in one Range. A repeated request to pick is answered with this record. */
export interface PickRecord {
  id: string;
  /** It counts towards the day that has this time. */
  timeMs: number;
  /** When its devices were last handed out, if that was after `timeMs`. */
  handedOutMs?: number;
  restUntilMs: number;
  campaign?: PickCampaign | undefined;
  /** Set if the pacer made it. */
  paced?: true | undefined;
  funnel: Eligibility;
  shares: Share[];
  /** Rises with every change of the shares' counts. */
  revision: number;
}

/** The time from which a pick's rest and caps run. */
export const sentMsOf = ({ timeMs, handedOutMs }: PickRecord) => handedOutMs ?? timeMs;

/** The order is a stored format. `presumed` and `lateInvalid` are absent from picks that release 0.2.0 settled. */
const STORED_OUTCOMES = ["sent", "clicked", "failed", "invalid", "presumed", "lateInvalid"] as const;

/**
 * `presumed` are those whom a sender accepted without naming an outcome. They are counted as sent until they get one.
 * `lateInvalid` are those who were reported invalid after another outcome, which stands.
 */
export type OutcomeBitmaps = Record<(typeof STORED_OUTCOMES)[number], Roaring>;

/** The count of bitmaps and the length of each, in four bytes each, and then the bitmaps. */
export function pack(bitmaps: Roaring[]): Uint8Array {
  const parts = bitmaps.map(packRoaring);
  const header = new Uint8Array(Uint32Array.from([parts.length, ...parts.map(({ length }) => length)]).buffer);
  return joinBytes([header, ...parts]);
}

export function unpack(bytes: Uint8Array | undefined): Roaring[] {
  if (!bytes) return [];
  const [count] = new Uint32Array(bytes.buffer, 0, 1);
  let end = 4 * (1 + count);
  return Array.from(new Uint32Array(bytes.buffer, 4, count), (length) => {
    end += length;
    return unpackRoaring(bytes.subarray(end - length, end));
  });
}

/** Groups items so that the bitmaps of each group fit in memory together. */
export function* inBatches<Item>(items: Iterable<Item>, bitmapsOf: (item: Item) => Roaring[]): Generator<Item[]> {
  let batch: Item[] = [];
  let bytes = 0;
  for (const item of items) {
    batch.push(item);
    // A container with few members takes far more memory than they do.
    for (const bitmap of bitmapsOf(item)) bytes += bitmap.byteLength + 1000 * bitmap.containerCount;
    if (bytes < BATCH_BYTES) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

/** A Range's recent picks, with their devices and outcomes, in order of time and in order of when their rests end. */
export class PickLog {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "picks", LAYOUT);
    this.#sql = storage.sql;
  }

  get(id: string): PickRecord | undefined {
    const [row] = this.#sql.exec<{ json: string }>("SELECT json FROM picks WHERE id = ?", id);
    return row && JSON.parse(row.json);
  }

  ids(): string[] {
    return Array.from(this.#sql.exec<{ id: string }>("SELECT id FROM picks"), ({ id }) => id);
  }

  /** `members` has a bitmap for each share. */
  add(pick: PickRecord, members: Roaring[]): void {
    const restingUntilMs = members.length > 0 ? pick.restUntilMs : null;
    this.#sql.exec("INSERT INTO picks VALUES (?, ?, ?, ?)", pick.id, pick.timeMs, restingUntilMs, JSON.stringify(pick));
    if (members.length > 0) this.noteChange(pick);
    const sections = cutIntoSections(members);
    for (const [index, section] of sections.entries())
      this.#write(pick.id, kindOf("members", index), pack(section.members));
    if (sections.length < 2) return;
    const json = JSON.stringify(sections.map(({ from, sizes }): Section => ({ from, sizes })));
    this.#write(pick.id, SECTIONS, new TextEncoder().encode(json));
  }

  /** Stores the new times of a pick that is still resting. */
  putTimes(pick: PickRecord): void {
    const update = "UPDATE picks SET listed_ms = ?, resting_until_ms = ?, json = ? WHERE id = ?";
    this.#sql.exec(update, sentMsOf(pick), pick.restUntilMs, JSON.stringify(pick), pick.id);
  }

  sections({ id, shares }: PickRecord): Section[] {
    const json = this.#read(id, SECTIONS);
    return json
      ? JSON.parse(new TextDecoder().decode(json))
      : [{ from: 0, sizes: shares.map(({ reserved }) => reserved) }];
  }

  /** A bitmap for each share. */
  members(id: string, section: number): Roaring[] {
    return unpack(this.#read(id, kindOf("members", section)));
  }

  outcomes(id: string, section: number): OutcomeBitmaps {
    const stored = unpack(this.#read(id, kindOf("outcomes", section)));
    return Object.fromEntries(STORED_OUTCOMES.map((name, at) => [name, stored[at] ?? new Roaring()])) as OutcomeBitmaps;
  }

  putOutcomes(pick: PickRecord, section: number, outcomes: OutcomeBitmaps): void {
    this.#sql.exec("UPDATE picks SET json = ? WHERE id = ?", JSON.stringify(pick), pick.id);
    this.#write(pick.id, kindOf("outcomes", section), pack(STORED_OUTCOMES.map((name) => outcomes[name])));
  }

  /** A pick's devices, less those who are known not to have been messaged. */
  messaged(id: string): Roaring {
    const devices = new Roaring();
    for (let section = 0, members = this.members(id, 0); members.length > 0; members = this.members(id, ++section)) {
      const { failed, invalid } = this.outcomes(id, section);
      devices.or(Roaring.union(members).andNot(failed).andNot(invalid).compact());
    }
    return devices;
  }

  /** Lists a campaign's pick as one whose sends or clicks the history lacks. It writes only if the pick is not listed yet. */
  noteChange({ id, campaign }: PickRecord): void {
    if (campaign) this.#sql.exec("INSERT OR IGNORE INTO unrecorded_picks VALUES (?, ?)", campaign.name, id);
  }

  unrecorded(campaign?: string): { campaign: string; id: string }[] {
    const query = "SELECT campaign, id FROM unrecorded_picks WHERE campaign BETWEEN ? AND ?";
    return this.#sql.exec<{ campaign: string; id: string }>(query, campaign ?? "", campaign ?? "~").toArray();
  }

  /** The change in one of the `unrecorded` picks, which the caller must record in the same transaction. */
  takeChange(id: string): PickChange {
    const pick = this.get(id) as PickRecord;
    const campaign = pick.campaign as PickCampaign;
    const [unsent, clicked] = [new Roaring(), new Roaring()];
    for (const section of this.sections(pick).keys()) {
      const outcomes = this.outcomes(id, section);
      unsent.or(outcomes.failed.or(outcomes.invalid).compact());
      clicked.or(outcomes.clicked);
    }
    const [unsentBefore, clickedBefore] = unpack(this.#read(id, RECORDED));
    this.#write(id, RECORDED, pack([unsent, clicked]));
    this.#sql.exec("DELETE FROM unrecorded_picks WHERE campaign = ? AND id = ?", campaign.name, id);
    if (!unsentBefore) return { campaign, sent: this.messaged(id), unsent: new Roaring(), clicked };
    return {
      campaign,
      sent: new Roaring(),
      unsent: unsent.andNot(unsentBefore),
      clicked: clicked.andNot(clickedBefore),
    };
  }

  /** The picks whose devices are not in the bitmaps of rests and counts yet. */
  pending(): string[] {
    return Array.from(this.#sql.exec<{ id: string }>("SELECT id FROM pending_picks"), ({ id }) => id);
  }

  addPending(id: string): void {
    this.#sql.exec("INSERT INTO pending_picks VALUES (?)", id);
  }

  clearPending(): void {
    this.#sql.exec("DELETE FROM pending_picks");
  }

  /** This and `madeDuring` leave out the picks that `stopCounting` was called for. */
  sentDuring(span: TimeSpan, limit = -1): string[] {
    return this.#ids("listed_ms", span, limit);
  }

  madeDuring({ fromMs, toMs }: TimeSpan): string[] {
    const query = `SELECT id FROM picks
      WHERE listed_ms >= ?1 AND json_extract(json, '$.timeMs') BETWEEN ?1 AND ?2`;
    return Array.from(this.#sql.exec<{ id: string }>(query, fromMs, toMs - 1), ({ id }) => id);
  }

  /** In the order of their IDs, the picks after `id` that still count for a rest or a cap. */
  unfinishedAfter(id: string, limit: number): string[] {
    const query = `SELECT id FROM picks WHERE id > ? AND NOT (${IS_FINISHED}) ORDER BY id LIMIT ?`;
    return Array.from(this.#sql.exec<{ id: string }>(query, id, limit), (row) => row.id);
  }

  /** Picks whose rest is over, but whose devices have not been taken out of the resting yet. */
  restsEndedBy(nowMs: number): string[] {
    return this.#ids("resting_until_ms", { fromMs: 0, toMs: nowMs + 1 }, -1);
  }

  /** Whether the pick's devices are still among the resting, and whether it still counts towards caps and its day. */
  stateOf(id: string): { isResting: boolean; isCounted: boolean } {
    const query = "SELECT listed_ms, resting_until_ms FROM picks WHERE id = ?";
    const row = this.#sql.exec<Record<Column, number | null>>(query, id).one();
    return { isResting: row.resting_until_ms !== null, isCounted: row.listed_ms !== null };
  }

  endRest(id: string): void {
    this.#clear(id, "resting_until_ms");
  }

  stopCounting(id: string): void {
    this.#clear(id, "listed_ms");
  }

  /** Deletes the picks that neither rest nor count, a day after their rest. Returns whether any are left to delete later. */
  deleteFinished(nowMs: number): boolean {
    const finished = `SELECT id FROM picks INDEXED BY finished_picks WHERE ${IS_FINISHED}`;
    const due = `${finished} AND json_extract(json, '$.restUntilMs') <= ?`;
    for (const table of ["pick_bitmaps", "picks"]) {
      this.#sql.exec(`DELETE FROM ${table} WHERE id IN (${due})`, nowMs - KEPT_AFTER_REST_MS);
    }
    return this.#sql.exec(`${finished} LIMIT 1`).toArray().length > 0;
  }

  /** When the oldest pick that still counts was sent, and when the next rest ends. */
  earliest(): { sentMs: number | null; restEndMs: number | null } {
    const [sentMs, restEndMs] = ["listed_ms", "resting_until_ms"].map((column) => {
      const query = `SELECT min(${column}) AS timeMs FROM picks WHERE ${column} IS NOT NULL`;
      return this.#sql.exec<{ timeMs: number | null }>(query).one().timeMs;
    });
    return { sentMs, restEndMs };
  }

  #ids(column: Column, { fromMs, toMs }: TimeSpan, limit: number): string[] {
    const query = `SELECT id FROM picks WHERE ${column} >= ? AND ${column} < ? ORDER BY ${column} LIMIT ?`;
    return Array.from(this.#sql.exec<{ id: string }>(query, fromMs, toMs, limit), ({ id }) => id);
  }

  #clear(id: string, column: Column): void {
    this.#sql.exec(`UPDATE picks SET ${column} = NULL WHERE id = ?`, id);
  }

  #read(id: string, kind: string): Uint8Array | undefined {
    const query = "SELECT part, parts, bytes FROM pick_bitmaps WHERE id = ? AND kind = ? ORDER BY part";
    const rows = this.#sql.exec<{ part: number; parts: number; bytes: ArrayBuffer }>(query, id, kind).toArray();
    const [found] = joinRows(rows);
    return found?.[1];
  }

  #write(id: string, kind: string, bytes: Uint8Array): void {
    const pieces = splitIntoRows(bytes);
    this.#sql.exec("DELETE FROM pick_bitmaps WHERE id = ? AND kind = ?", id, kind);
    for (const [part, piece] of pieces.entries()) {
      this.#sql.exec("INSERT INTO pick_bitmaps VALUES (?, ?, ?, ?, ?)", id, kind, part, pieces.length, piece);
    }
  }
}
