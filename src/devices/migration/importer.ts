import { DRY_RUN_ROWS_COMPARED } from "../../platform/limits/devices.ts";
import { SET_ASIDE } from "../../spaces/allocator.ts";
import type { SpaceInfo } from "../../spaces/directory.ts";
import { markFirstSeen } from "../../spaces/range-calls.ts";
import { callAllocator } from "../../spaces/space.ts";
import { batchOfClaims, batchOfIds } from "../batch.ts";
import { lookupIds, resolveIds } from "../dictionary.ts";
import { ENTRY_WORDS, NONE, numberOf, setNumber } from "../entry.ts";
import { type IdError, parseIds, parseOffset, REFUSALS } from "../id-format.ts";
import { resolveIntegers } from "../integer-ids.ts";
import { askShards } from "../shard-calls.ts";
import { CLAIM } from "../storage/shard-store.ts";
import { EntryTable } from "../storage/tables.ts";
import type { Row } from "./table-reader.ts";

/** A row on its way: the offset that its ID had at first, and how its own offset stands, as a `CLAIM`. */
interface Pair extends Row {
  current: number;
  claim: number;
}

const standing = <Kind extends Row>(rows: Kind[]) => rows.filter((row) => row.reason === undefined);
const idsOf = (rows: Row[]) => rows.map(({ id }) => id);
const offsetsOf = (rows: Row[]) => new Float64Array(rows.map(({ offset }) => offset));

const idConflict = (offset: number) => `the ID has ${offset === NONE ? "another offset" : `offset ${offset}`} already`;
const offsetConflict = (offset: number) => `offset ${offset} belongs to another ID`;

function isWellFormed(space: SpaceInfo, id: string): boolean {
  if (space.idFormat === "offset") return typeof parseOffset(id, space.capacity) === "number";
  return parseIds(space, [id]).errors.length === 0;
}

function rejectRefused(rows: Row[], errors: IdError[]): void {
  for (const { index, reason } of errors) rows[index].reason = `the ID is ${reason}`;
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
  async add(chunk: Row[]): Promise<number> {
    if (!this.dryRun || this.#seen.size >= 2 * DRY_RUN_ROWS_COMPARED) {
      this.hasForgotten = this.dryRun;
      this.#seen = new EntryTable();
    }
    const rows = standing(chunk);
    this.hasReadAnId ||= rows.some(({ id }) => isWellFormed(this.space, id));
    const imported =
      this.space.idFormat === "offset"
        ? await this.#addIntegers(rows)
        : await this.#addToDictionary(
            rows.filter(({ offset }) => offset !== NONE) as Pair[],
            rows.filter(({ offset }) => offset === NONE),
          );
    const accepted = standing(rows);
    const days = accepted.map(({ firstSeen }) => firstSeen);
    if (!this.dryRun) await markFirstSeen(this.env, this.space, days, offsetsOf(accepted));
    return imported;
  }

  async #addIntegers(all: Row[]): Promise<number> {
    for (const row of all) {
      const id = parseOffset(row.id, this.space.capacity);
      if (typeof id === "number" && row.offset !== NONE && row.offset !== id) row.reason = idConflict(id);
    }
    const rows = standing(all);
    const options = { dryRun: this.dryRun, imported: true };
    const { offsets, created, errors } = await resolveIntegers(this.env, this.space, idsOf(rows), options);
    for (const [index, row] of rows.entries()) row.offset = offsets[index];
    rejectRefused(rows, errors);
    return created;
  }

  /** Pairs go first, so that an ID listed alone does not take an offset that a pair beside it wants. */
  async #addToDictionary(pairs: Pair[], alone: Row[]): Promise<number> {
    await this.#checkIds(pairs);
    await this.#checkOwners(standing(pairs));
    await this.#checkClaims(pairs.filter((row) => row.claim !== NONE));
    const settled = (row: Pair) => row.current === row.offset && row.claim !== CLAIM.free;
    const fresh = this.#firstOfEach(standing(pairs).filter((row) => !settled(row)));
    if (!this.dryRun) await this.#write(fresh);
    const imported = standing(fresh).length;
    // A repeat of a row shares its fate if that row lost a race.
    if (imported < fresh.length) await this.#checkRepeats(standing(pairs));
    return imported + (await (this.dryRun ? this.#tryAlone(alone) : this.#addAlone(alone)));
  }

  async #checkIds(rows: Pair[]): Promise<void> {
    const { offsets, errors } = await lookupIds(this.env, this.space, idsOf(rows));
    rejectRefused(rows, errors);
    for (const [index, row] of rows.entries()) {
      row.current = offsets[index];
      row.claim = row.reason === undefined ? CLAIM.free : NONE;
    }
  }

  /** Rejects rows whose offsets were leased, unless to the same ID. Those have no claim. */
  async #checkOwners(rows: Pair[]): Promise<void> {
    if (rows.length === 0) return;
    const rising = rows.toSorted((a, b) => a.offset - b.offset);
    const owners = await callAllocator(this.env, this.space, (stub) => stub.owners(offsetsOf(rising)));
    for (const [index, row] of rising.entries()) {
      if (row.current !== NONE && row.current !== row.offset) row.reason = idConflict(row.current);
      if (owners[index] <= SET_ASIDE) continue;
      row.claim = NONE;
      if (row.current === NONE)
        row.reason = `offset ${row.offset} was leased for new IDs: raise offsetFloor before they come`;
    }
  }

  async #checkClaims(rows: Pair[]): Promise<void> {
    await this.#claim(rows, true);
    // An interrupted import claimed these for IDs that have since been given other offsets.
    if (!this.dryRun) await this.#release(rows.filter((row) => row.claim === CLAIM.held));
  }

  /** Rejects rows that contradict an earlier one, and returns the others without their repeats. */
  #firstOfEach(rows: Pair[]): Pair[] {
    const { keys } = batchOfIds(this.space, parseIds(this.space, idsOf(rows)).names);
    const claims = batchOfClaims(this.space, offsetsOf(rows)).keys;
    return rows.filter((row, index) => {
      const at = index * ENTRY_WORDS;
      if (this.#seen.fill(keys, at)) {
        if (numberOf(keys, at) !== row.offset) row.reason = idConflict(numberOf(keys, at));
        return false;
      }
      if (this.#seen.fill(claims, at)) {
        row.reason = offsetConflict(row.offset);
        return false;
      }
      setNumber(keys, at, row.offset);
      this.#seen.put(keys, at);
      this.#seen.put(claims, at);
      return true;
    });
  }

  /** Each step checks again what live traffic or another import may have changed since. */
  async #write(fresh: Pair[]): Promise<void> {
    if (fresh.length === 0) return;
    const { env, space } = this;
    const end = fresh.reduce((highest, { offset }) => Math.max(highest, offset), 0) + 1;
    await callAllocator(env, space, (stub) => stub.setAsideBelow(end));
    await this.#checkOwners(fresh);
    await this.#claim(standing(fresh), false);
    const rows = standing(fresh);
    const batch = batchOfIds(space, parseIds(space, idsOf(rows)).names);
    const bound = await askShards(env, space, batch, (stub, keys, indexes) =>
      stub.bind(space, keys, new Float64Array(indexes.map((index) => rows[index].offset))),
    );
    for (const [index, row] of rows.entries()) if (bound[index] !== row.offset) row.reason = idConflict(bound[index]);
    await this.#release(rows);
  }

  async #claim(rows: Pair[], dryRun: boolean): Promise<void> {
    const { env, space } = this;
    const { names } = parseIds(space, idsOf(rows));
    const outcomes = await askShards(env, space, batchOfClaims(space, offsetsOf(rows)), (stub, keys, indexes) =>
      stub.claim(space, keys, names.pick(indexes), dryRun),
    );
    for (const [index, row] of rows.entries()) {
      row.claim = outcomes[index];
      if (row.claim === CLAIM.taken) row.reason ??= offsetConflict(row.offset);
      if (row.claim === CLAIM.erased) row.reason ??= `${row.offset} is ${REFUSALS.erased}`;
    }
  }

  /** Frees the claims of those of `claimants` that were rejected. */
  async #release(claimants: Pair[]): Promise<void> {
    const { env, space } = this;
    const rejected = claimants.filter((row) => row.reason !== undefined);
    const rows = [...new Map(rejected.map((row) => [row.offset, row])).values()];
    const { names } = parseIds(space, idsOf(rows));
    await askShards(env, space, batchOfClaims(space, offsetsOf(rows)), async (stub, keys, indexes) => {
      await stub.release(space, keys, names.pick(indexes));
      return new Float64Array(indexes.length);
    });
  }

  async #checkRepeats(rows: Pair[]): Promise<void> {
    const { offsets } = await lookupIds(this.env, this.space, idsOf(rows));
    for (const [index, row] of rows.entries()) {
      if (offsets[index] === row.offset) continue;
      row.reason = offsets[index] === NONE ? offsetConflict(row.offset) : idConflict(offsets[index]);
    }
  }

  async #addAlone(rows: Row[]): Promise<number> {
    const { offsets, created, errors } = await resolveIds(this.env, this.space, idsOf(rows));
    for (const [index, row] of rows.entries()) row.offset = offsets[index];
    rejectRefused(rows, errors);
    return created;
  }

  async #tryAlone(rows: Row[]): Promise<number> {
    if (rows.length === 0) return 0;
    const { env, space } = this;
    const { offsets, errors } = await lookupIds(env, space, idsOf(rows));
    rejectRefused(rows, errors);
    const { assign } = await callAllocator(env, space, (stub) => stub.offsetTotals());
    const { keys } = batchOfIds(space, parseIds(space, idsOf(rows)).names);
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
