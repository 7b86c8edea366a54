import { DRY_RUN_ROWS_COMPARED } from "../../../platform/limits/devices.ts";
import type { SpaceInfo } from "../../directory.ts";
import { markFirstSeen } from "../../range/calls.ts";
import { batchOfClaims, batchOfIds } from "../../shard/batch.ts";
import { ENTRY_WORDS, NONE } from "../../shard/entry.ts";
import { EntryTable } from "../../shard/storage/hash-tables.ts";
import { callSpace } from "../../space/calls.ts";
import { lookupIds, resolveIds } from "../dictionary.ts";
import { parseIds, parseOffset, REFUSALS } from "../id-format.ts";
import { resolveIntegers } from "../integer-ids.ts";
import { findPlaceholders } from "../placeholders.ts";
import { PairImport } from "./pair-import.ts";
import { type ImportRow, idConflict, idsOf, offsetsOf, rejectRefused } from "./row-reader.ts";
import { StateImport } from "./state-import.ts";

const standing = (rows: ImportRow[]) => rows.filter((row) => row.reason === undefined);

function isWellFormed(space: SpaceInfo, id: string): boolean {
  if (space.idFormat === "offset") return typeof parseOffset(id, space.capacity) === "number";
  return parseIds(space, [id]).errors.length === 0;
}

/**
 * Imports a table one chunk at a time. No step depends on an earlier try, so after an interruption the same file, or any
 * part of it, can be sent again.
 */
export class Importer {
  /** The IDs and offsets of the rows let through so far, of which a dry run leaves no trace in the shards. */
  #seen = new EntryTable();
  /** Whether a dry run had to forget earlier rows. */
  hasForgotten = false;
  /** Whether any row was well formed. If none is, the file is of another kind. */
  hasReadAnId = false;

  constructor(
    private readonly env: Env,
    private readonly space: SpaceInfo,
    private readonly dryRun: boolean,
  ) {}

  /** Gives each row that it rejects a `reason`, and returns how many of the others were new. */
  async add(chunk: ImportRow[]): Promise<number> {
    if (!this.dryRun || this.#seen.size >= 2 * DRY_RUN_ROWS_COMPARED) {
      this.hasForgotten = this.dryRun;
      this.#seen = new EntryTable();
    }
    const states = new StateImport(this.env, this.space, chunk, this.dryRun);
    this.hasReadAnId ||= !states.isEmpty;
    const withoutIds = await states.beforeDevices();
    const readable = standing(chunk).filter(({ id, state }) => id !== "" || state === "");
    rejectRefused(readable, await findPlaceholders(this.env, this.space, idsOf(readable)));
    const rows = standing(readable);
    this.hasReadAnId ||= rows.some(({ id }) => isWellFormed(this.space, id));
    const imported =
      this.space.idFormat === "offset" ? await this.#addIntegers(rows) : await this.#addToDictionary(rows);
    const accepted = standing(rows);
    const days = accepted.map(({ firstSeen }) => firstSeen);
    if (!this.dryRun) await markFirstSeen(this.env, this.space, days, offsetsOf(accepted));
    await states.afterDevices();
    return withoutIds + imported;
  }

  async #addIntegers(all: ImportRow[]): Promise<number> {
    for (const row of all) {
      const id = parseOffset(row.id, this.space.capacity);
      if (typeof id === "number" && row.offset !== NONE && row.offset !== id) row.reason = idConflict(id);
    }
    const rows = standing(all);
    const pretend = (fresh: Float64Array) => {
      const before = this.#seen.size;
      this.#seen.putAll(batchOfClaims(this.space, fresh).keys);
      return this.#seen.size - before;
    };
    const options = { pretend: this.dryRun ? pretend : undefined, imported: true };
    const { offsets, created, errors } = await resolveIntegers(this.env, this.space, idsOf(rows), options);
    for (const [index, row] of rows.entries()) row.offset = offsets[index];
    rejectRefused(rows, errors);
    return created;
  }

  async #addToDictionary(rows: ImportRow[]): Promise<number> {
    const pairs = rows.filter(({ offset }) => offset !== NONE);
    const alone = rows.filter(({ offset }) => offset === NONE);
    let imported = 0;
    if (pairs.length > 0) imported += await new PairImport(this.env, this.space, pairs, this.dryRun).run(this.#seen);
    if (alone.length > 0) imported += await (this.dryRun ? this.#tryAlone(alone) : this.#addAlone(alone));
    return imported;
  }

  async #addAlone(rows: ImportRow[]): Promise<number> {
    const { offsets, created, errors } = await resolveIds(this.env, this.space, idsOf(rows));
    for (const [index, row] of rows.entries()) row.offset = offsets[index];
    rejectRefused(rows, errors);
    return created;
  }

  async #tryAlone(rows: ImportRow[]): Promise<number> {
    const { env, space } = this;
    const { offsets, errors } = await lookupIds(env, space, idsOf(rows));
    rejectRefused(rows, errors);
    const { assign } = await callSpace(env, space, (stub) => stub.offsetTotals());
    const { keys } = batchOfIds(space, parseIds(space, idsOf(rows)).packed);
    let fresh = 0;
    for (const [index, row] of rows.entries()) {
      if (row.reason !== undefined || offsets[index] !== NONE || this.#seen.fill(keys, index * ENTRY_WORDS)) continue;
      if (assign) {
        this.#seen.put(keys, index * ENTRY_WORDS);
        fresh++;
      } else row.reason = `the ID is ${REFUSALS.paused}`;
    }
    return fresh;
  }
}
