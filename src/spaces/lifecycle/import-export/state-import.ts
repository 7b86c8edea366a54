import { fanOut } from "../../../platform/objects/call.ts";
import { configureOffsets, lookupIds, retireOffsets, setOptOut, setPackedOptOut } from "../../devices/dictionary.ts";
import { parseIds } from "../../devices/id-format.ts";
import { findOptedOut } from "../../devices/opt-outs.ts";
import type { SpaceInfo } from "../../directory.ts";
import { callDispatcher } from "../../dispatcher/calls.ts";
import { areMarked, callRanges, markOffsets } from "../../range/calls.ts";
import { ERASED, SUPPRESSED } from "../../range/layout.ts";
import { callEveryShard, callShard } from "../../shard/calls.ts";
import { ENTRY_WORDS, entriesWhere, NONE, newEntries, sortEntries } from "../../shard/entry.ts";
import { switchInherited } from "../../shard/inherited.ts";
import { PackedIds } from "../../shard/packed-ids.ts";
import { CLAIM } from "../../shard/storage/shard-store.ts";
import { SET_ASIDE } from "../../space/allocator.ts";
import { callSpace } from "../../space/calls.ts";
import { offsetConflict } from "../../tables/import-table.ts";
import { listed } from "../../tables/layout.ts";
import { leasedConflict } from "./pair-import.ts";
import { type ImportRow, idsOf, offsetsOf } from "./row-reader.ts";
import { MARKS, type Mark, readState, type StateCell } from "./state-cells.ts";
import { findSecret, secretKey } from "./state-secrets.ts";

type RowState<Kind = StateCell["kind"]> = Extract<StateCell, { kind: Kind }> & { row: ImportRow };

const SHARDS_CHECKED_AT_ONCE = 4;

const distinct = (rows: ImportRow[]) => Float64Array.from(new Set(offsetsOf(rows))).sort();

/** Why a state does not fit the row that it is in, if it does not. */
function whyMisplaced(space: SpaceInfo, { id, offset }: ImportRow, state: StateCell): string | undefined {
  const hasOffsets = space.idFormat === "offset";
  if (state.kind !== "marks") {
    if (id !== "" || offset !== NONE) return "belongs in a row without an ID or an offset";
    return hasOffsets && state.kind !== "send" && state.kind !== "hold"
      ? "does not apply to an offset space"
      : undefined;
  }
  if (id !== "") return state.marks.includes("erased") ? "belongs in a row without an ID" : undefined;
  if (offset === NONE) return "needs an ID or an offset in its row";
  return hasOffsets || state.marks.every((mark) => mark === "erased") ? undefined : "needs an ID in its row";
}

/** The `edgetally_state` cells of one chunk of an import. It only adds restrictions, so it can be run again. */
export class StateImport {
  readonly #states: RowState[] = [];

  /** Rejects the rows whose state cannot be read, so that their devices do not come in without it. */
  constructor(
    private readonly env: Env,
    private readonly space: SpaceInfo,
    rows: ImportRow[],
    private readonly dryRun: boolean,
  ) {
    const nowMs = Date.now();
    for (const row of rows) {
      if (row.state === "" || row.reason !== undefined) continue;
      const state = readState(space, row.state, nowMs);
      const fault = typeof state === "string" ? state : whyMisplaced(space, row, state);
      if (fault) row.reason = `the state ${listed([row.state])} ${fault}`;
      else this.#states.push({ ...(state as StateCell), row });
    }
  }

  get isEmpty(): boolean {
    return this.#states.length === 0;
  }

  /**
   * Applies every state but the suppression of an ID, so that no device can be messaged before its state has arrived.
   * Returns how many of the rows without an ID were new.
   */
  async beforeDevices(): Promise<number> {
    if (this.isEmpty) return 0;
    const holds = await this.#addHold();
    if (!this.dryRun) await this.#optOut(idsOf(this.#marked("opted_out", true)));
    const offsets = await (this.space.idFormat === "offset" ? this.#addMarks() : this.#addErased());
    return holds + offsets + (await this.#addFloor()) + (await this.#addHashes()) + (await this.#addSends());
  }

  /** Suppression needs offsets. They are looked up, so an ID that has another offset than its row says is covered too. */
  async afterDevices(): Promise<void> {
    const ids = idsOf(this.#marked("suppressed", true));
    if (this.dryRun || ids.length === 0) return;
    await markOffsets(this.env, this.space, SUPPRESSED, (await lookupIds(this.env, this.space, ids)).offsets);
  }

  /** A placeholder is opted out too, since its row may be about to come in under `allowPlaceholders`. */
  async #optOut(ids: string[]): Promise<void> {
    const { env, space } = this;
    if (space.idFormat === "offset") await setOptOut(env, space, ids, true);
    else await setPackedOptOut(env, space, parseIds(space, ids).packed, true);
  }

  #ofKind<Kind extends StateCell["kind"]>(kind: Kind): RowState<Kind>[] {
    return this.#states.filter((each) => each.kind === kind) as RowState<Kind>[];
  }

  #marked(mark: Mark, hasId: boolean): ImportRow[] {
    return this.#ofKind("marks").flatMap(({ row, marks }) =>
      marks.includes(mark) && (row.id !== "") === hasId ? row : [],
    );
  }

  /** In an `offset` space a mark needs no ID: the number may be erased, or not seen yet. */
  async #addMarks(): Promise<number> {
    const changed = new Set<number>();
    for (const mark of Object.keys(MARKS) as Mark[]) {
      const offsets = distinct(this.#marked(mark, false));
      const isMarked = await areMarked(this.env, this.space, MARKS[mark], offsets);
      const fresh = offsets.filter((_, index) => !isMarked[index]);
      if (!this.dryRun) await markOffsets(this.env, this.space, MARKS[mark], fresh);
      for (const offset of fresh) changed.add(offset);
    }
    return changed.size;
  }

  /** Retires the offsets of erased devices. A row is rejected if a device of this space has its offset. */
  async #addErased(): Promise<number> {
    const { env, space, dryRun } = this;
    const rows = this.#marked("erased", false);
    if (rows.length === 0) return 0;
    const offsets = distinct(rows);
    if (!dryRun) await callSpace(env, space, (stub) => stub.setAsideBelow(offsets[offsets.length - 1] + 1));
    const owners = await callSpace(env, space, (stub) => stub.owners(offsets));
    const wasErased = await areMarked(env, space, ERASED, offsets);
    const claimable = offsets.map((offset, index) => (owners[index] > SET_ASIDE || wasErased[index] ? NONE : offset));
    const claims = await retireOffsets(env, space, claimable, dryRun);
    const reasons = new Map<number, string>();
    for (const [index, offset] of offsets.entries()) {
      if (claims[index] === CLAIM.taken) reasons.set(offset, offsetConflict(offset));
      else if (owners[index] > SET_ASIDE && !wasErased[index]) reasons.set(offset, leasedConflict(offset));
    }
    for (const row of rows) row.reason = reasons.get(row.offset);
    const fresh = claimable.filter((offset) => offset !== NONE && !reasons.has(offset));
    if (!dryRun) await markOffsets(env, space, ERASED, fresh);
    return fresh.length;
  }

  async #addHold(): Promise<number> {
    const { env, space } = this;
    if (this.#ofKind("hold").length === 0 || (await callDispatcher(env, space, (stub) => stub.isHeld()))) return 0;
    if (!this.dryRun) await callDispatcher(env, space, (stub) => stub.setHeld(space, true));
    return 1;
  }

  async #addFloor(): Promise<number> {
    const { env, space } = this;
    const offsetFloor = Math.max(0, ...this.#ofKind("floor").map(({ floor }) => floor));
    if (offsetFloor === 0) return 0;
    const before = await callSpace(env, space, (stub) => stub.offsetTotals());
    if (!this.dryRun) await configureOffsets(env, space, { offsetFloor });
    return offsetFloor > before.offsetFloor ? 1 : 0;
  }

  async #addHashes(): Promise<number> {
    const { env, space, dryRun } = this;
    const bySecret = Map.groupBy(this.#ofKind("hash"), ({ secretId }) => secretId);
    let added = 0;
    for (const [secretId, hashes] of bySecret) {
      const kept = await findSecret(env.BUCKET, secretId);
      if (kept?.idFormat !== space.idFormat) {
        const reason = kept
          ? `this opt-out is the hash of a ${kept.idFormat} ID, so it needs a space with that idFormat`
          : `this opt-out is a hash from another deployment: copy ${secretKey(secretId)} from its bucket to this one`;
        for (const { row } of hashes) row.reason = reason;
        continue;
      }
      const joined = newEntries(hashes.length);
      for (const [index, { key }] of hashes.entries()) joined.set(key, index * ENTRY_WORDS);
      // Under the same secret, this space may have some of them already as opt-outs of its own.
      const own = kept.secret === space.secret ? await findOptedOut(env, space, joined) : new Set();
      const keys = sortEntries(switchInherited(entriesWhere(joined, (_, index) => !own.has(index))));
      const counts = await callEveryShard(env, space, (stub) => stub.inherit(space, kept.secret, keys, dryRun));
      added += Math.max(...counts);
    }
    if (!dryRun && bySecret.size > 0) {
      await fanOut(Array(space.shards).keys(), SHARDS_CHECKED_AT_ONCE, (shard) => this.#optOutEarlierIds(shard));
    }
    return added;
  }

  /** A shard checks each new ID against its inherited opt-outs. This checks the IDs that it already had. */
  async #optOutEarlierIds(shard: number): Promise<void> {
    const { env, space } = this;
    const unchecked = await callShard(env, space, shard, (stub) => stub.uncheckedInheritance());
    if (unchecked === undefined) return;
    for (let from: number | undefined = 0; from !== undefined; ) {
      const start: number = from;
      const { bytes, count, next } = await callShard(env, space, shard, (stub) => stub.inheritingIds(start));
      await setPackedOptOut(env, space, new PackedIds(bytes, count), true);
      from = next;
    }
    await callShard(env, space, shard, (stub) => stub.noteInheritanceChecked(unchecked));
  }

  async #addSends(): Promise<number> {
    const byRange = Map.groupBy(this.#ofKind("send"), ({ range }) => range);
    const counts = await callRanges(this.env, this.space, byRange.keys(), (stub, range) => {
      const sends = (byRange.get(range) ?? []).map(({ send }) => send);
      return stub.addPastSends(sends, this.dryRun);
    });
    return counts.reduce((sum, count) => sum + count, 0);
  }
}
