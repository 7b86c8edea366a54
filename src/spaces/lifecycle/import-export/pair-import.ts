import { parseIds, REFUSALS } from "../../devices/id-format.ts";
import type { SpaceInfo } from "../../directory.ts";
import { type Batch, batchOfClaims, batchOfIds, pickOffsets } from "../../shard/batch.ts";
import { askShards, callOwners } from "../../shard/calls.ts";
import { ENTRY_WORDS, NONE, numberOf, pickEntries, setNumber } from "../../shard/entry.ts";
import type { PackedIds } from "../../shard/packed-ids.ts";
import type { EntryTable } from "../../shard/storage/hash-tables.ts";
import { CLAIM } from "../../shard/storage/shard-store.ts";
import { SET_ASIDE } from "../../space/allocator.ts";
import { callSpace } from "../../space/calls.ts";
import { idConflict, offsetConflict } from "../../tables/import-table.ts";
import { type ImportRow, idsOf, offsetsOf, rejectRefused } from "./row-reader.ts";

export const leasedConflict = (offset: number) =>
  `offset ${offset} was leased for new IDs: raise offsetFloor before they come`;

/** The batch with only the rows at `indexes` in it. They keep their places. */
function only({ keys, shards }: Batch, indexes: number[]): Batch {
  const chosen = new Int16Array(shards.length).fill(NONE);
  for (const index of indexes) chosen[index] = shards[index];
  return { keys, shards: chosen };
}

/**
 * The import of rows that name their offsets. An offset is first claimed for its ID at the one shard that keeps that
 * offset, and only then bound to the ID at the ID's own shard, so two IDs can never both take it.
 * The methods take and return indexes into `rows`.
 */
export class PairImport {
  readonly #packed: PackedIds;
  readonly #offsets: Float64Array;
  readonly #ids: Batch;
  readonly #claims: Batch;

  constructor(
    private readonly env: Env,
    private readonly space: SpaceInfo,
    private readonly rows: ImportRow[],
    private readonly dryRun: boolean,
  ) {
    const { packed, errors } = parseIds(space, idsOf(rows));
    rejectRefused(rows, errors);
    this.#packed = packed;
    this.#offsets = offsetsOf(rows);
    this.#ids = batchOfIds(space, packed);
    this.#claims = batchOfClaims(space, this.#offsets);
  }

  /** Rejects the rows that conflict with the space or with those in `seen`, and returns how many others were new. */
  async run(seen: EntryTable): Promise<number> {
    const offsets = this.#offsets;
    const all = this.#unrejected([...this.rows.keys()]);
    const current = await this.#lookUp(all);
    for (const index of all) {
      if (current[index] !== NONE && current[index] !== offsets[index]) this.#reject(index, idConflict(current[index]));
    }
    const claimable = await this.#claimable(all, current);
    const claims = await this.#claim(claimable, true);
    // An interrupted import claimed these for IDs that have since been given other offsets.
    if (!this.dryRun) await this.#releaseRejected(claimable.filter((index) => claims[index] === CLAIM.held));
    const unfinished = claimable.filter((index) => current[index] === NONE || claims[index] === CLAIM.free);
    const fresh = this.#firstOfEach(this.#unrejected(unfinished), seen);
    if (!this.dryRun && fresh.length > 0) await this.#write(fresh, current);
    const imported = this.#unrejected(fresh).length;
    // A concurrent write beat some row, so the rows that repeat it must be rejected too.
    if (imported < fresh.length) await this.#confirm(this.#unrejected(unfinished));
    return imported;
  }

  /** Each step checks again what live traffic or another import may have changed since. */
  async #write(fresh: number[], current: Float64Array): Promise<void> {
    const { env, space } = this;
    const end = fresh.reduce((highest, index) => Math.max(highest, this.#offsets[index]), 0) + 1;
    await callSpace(env, space, (stub) => stub.setAsideBelow(end));
    await this.#claim(await this.#claimable(fresh, current), false);
    const claimed = this.#unrejected(fresh);
    const bound = await askShards(env, space, only(this.#ids, claimed), (stub, keys, indexes) =>
      stub.bind(space, keys, this.#offsetsAt(indexes), this.#packed.pick(indexes)),
    );
    for (const index of claimed)
      if (bound[index] !== this.#offsets[index]) this.#reject(index, idConflict(bound[index]));
    await this.#releaseRejected(claimed);
  }

  /** The rows whose offsets were never leased. A row with a leased offset is rejected, unless its ID has an offset. */
  async #claimable(indexes: number[], current: Float64Array): Promise<number[]> {
    const rising = indexes.toSorted((a, b) => this.#offsets[a] - this.#offsets[b]);
    const owners = await callSpace(this.env, this.space, (stub) => stub.owners(this.#offsetsAt(rising)));
    const leased = new Set(rising.filter((_, place) => owners[place] > SET_ASIDE));
    for (const index of leased) {
      if (current[index] !== NONE) continue;
      this.#reject(index, leasedConflict(this.#offsets[index]));
    }
    return indexes.filter((index) => !leased.has(index));
  }

  async #claim(claimants: number[], dryRun: boolean): Promise<Float64Array> {
    const { env, space } = this;
    const claims = await askShards(env, space, only(this.#claims, claimants), (stub, keys, indexes) =>
      stub.claim(space, keys, this.#packed.pick(indexes), dryRun),
    );
    for (const index of claimants) {
      if (claims[index] === CLAIM.taken) this.#reject(index, offsetConflict(this.#offsets[index]));
      if (claims[index] === CLAIM.erased) this.#reject(index, `${this.#offsets[index]} is ${REFUSALS.erased}`);
    }
    return claims;
  }

  async #releaseRejected(holders: number[]): Promise<void> {
    const rejected = holders.filter((index) => this.rows[index].reason !== undefined);
    const distinct = [...new Map(rejected.map((index) => [this.#offsets[index], index])).values()];
    const { keys, shards } = only(this.#claims, distinct);
    await callOwners(this.env, this.space, shards, (stub, indexes) =>
      stub.release(this.space, pickEntries(keys, indexes), this.#packed.pick(indexes)),
    );
  }

  /** Rejects the rows that contradict an earlier one, and returns the others without their repeats. */
  #firstOfEach(indexes: number[], seen: EntryTable): number[] {
    const ids = this.#ids.keys.slice();
    const claims = this.#claims.keys;
    return indexes.filter((index) => {
      const at = index * ENTRY_WORDS;
      const offset = this.#offsets[index];
      if (seen.fill(ids, at)) {
        if (numberOf(ids, at) !== offset) this.#reject(index, idConflict(numberOf(ids, at)));
        return false;
      }
      if (seen.fill(claims, at)) {
        this.#reject(index, offsetConflict(offset));
        return false;
      }
      setNumber(ids, at, offset);
      seen.put(ids, at);
      seen.put(claims, at);
      return true;
    });
  }

  async #confirm(indexes: number[]): Promise<void> {
    const found = await this.#lookUp(indexes);
    for (const index of indexes) {
      if (found[index] === this.#offsets[index]) continue;
      this.#reject(index, found[index] === NONE ? offsetConflict(this.#offsets[index]) : idConflict(found[index]));
    }
  }

  #lookUp(indexes: number[]): Promise<Float64Array> {
    return askShards(this.env, this.space, only(this.#ids, indexes), (stub, keys) => stub.lookup(keys));
  }

  #offsetsAt(indexes: number[]): Float64Array {
    return pickOffsets(this.#offsets, indexes);
  }

  #unrejected(indexes: number[]): number[] {
    return indexes.filter((index) => this.rows[index].reason === undefined);
  }

  /** A row keeps the first reason that it was given. */
  #reject(index: number, reason: string): void {
    this.rows[index].reason ??= reason;
  }
}
