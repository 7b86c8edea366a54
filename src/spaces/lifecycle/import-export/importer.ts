import { z } from "@hono/zod-openapi";
import { isProblem, Problem } from "../../../platform/http/problem.ts";
import { DRY_RUN_ROWS_COMPARED } from "../../../platform/limits/devices.ts";
import { lookupIds, resolveIds } from "../../devices/dictionary.ts";
import { parseIds, parseOffset, REFUSALS } from "../../devices/id-format.ts";
import { type Resolution, resolveIntegers } from "../../devices/integer-ids.ts";
import { findPlaceholders } from "../../devices/placeholders.ts";
import { rejectedLines } from "../../devices/schemas.ts";
import type { SpaceInfo } from "../../directory.ts";
import { markFirstSeen } from "../../range/calls.ts";
import { batchOfClaims, batchOfIds } from "../../shard/batch.ts";
import { ENTRY_WORDS, NONE } from "../../shard/entry.ts";
import { EntryTable } from "../../shard/storage/hash-tables.ts";
import { callSpace } from "../../space/calls.ts";
import { idConflict } from "../../tables/import-table.ts";
import { TableError } from "../../tables/table-error.ts";
import { PairImport } from "./pair-import.ts";
import { type ImportRow, idsOf, offsetsOf, type ReadingOptions, RowReader, rejectRefused } from "./row-reader.ts";
import { StateImport } from "./state-import.ts";

const FORGOTTEN = `Every row was checked against the space, but against other rows only in runs of ${DRY_RUN_ROWS_COMPARED}.`;

interface ImportOptions extends ReadingOptions {
  dryRun: boolean;
  allowPlaceholders: boolean;
  maxErrors: number;
}

export const importReplySchema = z.object({
  imported: z.int(),
  unchanged: z.int(),
  ...rejectedLines,
  ignoredColumns: z.array(z.string()).optional(),
  warning: z.string().optional(),
});

const unrejected = (rows: ImportRow[]) => rows.filter((row) => row.reason === undefined);

/** Gives each row its ID's offset or its refusal, and returns how many of the IDs were new. */
function takeOffsets(rows: ImportRow[], { offsets, created, errors }: Resolution): number {
  for (const [index, row] of rows.entries()) row.offset = offsets[index];
  rejectRefused(rows, errors);
  return created;
}

function isWellFormed(space: SpaceInfo, id: string): boolean {
  if (space.idFormat === "offset") return typeof parseOffset(id, space.capacity) === "number";
  return parseIds(space, [id]).errors.length === 0;
}

/**
 * Imports a table one chunk at a time. No step depends on an earlier try, so after an interruption the same file, or any
 * part of it, can be sent again.
 */
class Importer {
  /** The IDs and offsets of accepted rows. A dry run keeps them across chunks, because it stores none in the shards. */
  #seen = new EntryTable();
  /** Whether a dry run had to forget earlier rows. */
  hasForgotten = false;
  /** Whether any row was well formed. If none is, the file is of another kind. */
  hasReadAnId = false;

  constructor(
    private readonly env: Env,
    private readonly space: SpaceInfo,
    private readonly dryRun: boolean,
    private readonly allowPlaceholders: boolean,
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
    const readable = unrejected(chunk).filter(({ id, state }) => id !== "" || state === "");
    await this.#rejectPlaceholders(readable);
    const rows = unrejected(readable);
    this.hasReadAnId ||= rows.some(({ id }) => isWellFormed(this.space, id));
    const imported =
      this.space.idFormat === "offset" ? await this.#addIntegers(rows) : await this.#addToDictionary(rows);
    const accepted = unrejected(rows);
    const days = accepted.map(({ firstSeen }) => firstSeen);
    if (!this.dryRun) await markFirstSeen(this.env, this.space, days, offsetsOf(accepted));
    await states.afterDevices();
    return withoutIds + imported;
  }

  /** The export of a space that has placeholders lists them with their offsets, so such a row can be allowed. */
  async #rejectPlaceholders(rows: ImportRow[]): Promise<void> {
    for (const { index, reason } of await findPlaceholders(this.env, this.space, idsOf(rows))) {
      const row = rows[index];
      if (row.offset === NONE) row.reason = `the ID is ${reason}`;
      else if (!this.allowPlaceholders) row.reason = `the ID is ${reason}. To keep it, add allowPlaceholders=true`;
    }
  }

  async #addIntegers(all: ImportRow[]): Promise<number> {
    for (const row of all) {
      const id = parseOffset(row.id, this.space.capacity);
      if (typeof id === "number" && row.offset !== NONE && row.offset !== id) row.reason = idConflict(id);
    }
    const rows = unrejected(all);
    const remember = (fresh: Float64Array) => {
      const before = this.#seen.size;
      this.#seen.putAll(batchOfClaims(this.space, fresh).keys);
      return this.#seen.size - before;
    };
    const options = { dryRun: this.dryRun ? remember : undefined, imported: true };
    return takeOffsets(rows, await resolveIntegers(this.env, this.space, idsOf(rows), options));
  }

  async #addToDictionary(rows: ImportRow[]): Promise<number> {
    const pairs = rows.filter(({ offset }) => offset !== NONE);
    const withoutOffsets = rows.filter(({ offset }) => offset === NONE);
    const imported =
      pairs.length > 0 ? await new PairImport(this.env, this.space, pairs, this.dryRun).run(this.#seen) : 0;
    if (withoutOffsets.length === 0) return imported;
    if (this.dryRun) return imported + (await this.#tryWithoutOffsets(withoutOffsets));
    return imported + takeOffsets(withoutOffsets, await resolveIds(this.env, this.space, idsOf(withoutOffsets)));
  }

  async #tryWithoutOffsets(rows: ImportRow[]): Promise<number> {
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

/** Imports every row that it can, and lists the others by line. */
export async function importTable(env: Env, space: SpaceInfo, body: AsyncIterable<Uint8Array>, options: ImportOptions) {
  const { dryRun, allowPlaceholders, maxErrors, ...reading } = options;
  const reader = new RowReader({ space, nowMs: Date.now(), ...reading });
  const importer = new Importer(env, space, dryRun, allowPlaceholders);
  const reply: z.output<typeof importReplySchema> = { imported: 0, unchanged: 0, rejected: 0, errors: [] };
  try {
    for await (const rows of reader.chunks(body)) {
      const imported = await importer.add(rows);
      const errors = rows.flatMap(({ line, reason }) => (reason === undefined ? [] : { line, reason }));
      reply.imported += imported;
      reply.unchanged += rows.length - imported - errors.length;
      reply.rejected += errors.length;
      if (errors.length > 0) {
        reply.errors = reply.errors
          .concat(errors)
          .sort((a, b) => a.line - b.line)
          .slice(0, maxErrors);
      }
    }
  } catch (error) {
    // The chunks before the fault have gone through, and the sender should know.
    if (error instanceof TableError) {
      const outcome = reader.layout ? "The import stopped" : "No row could be read";
      throw new Problem(error.status, `${outcome}: ${error.message}`, reply);
    }
    throw isProblem(error) ? new Problem(error.status, error.message, reply) : error;
  }
  if (!reader.layout?.headerLine && reply.imported + reply.unchanged + reply.rejected === 0) {
    throw new Problem(400, "The body is empty. Send CSV with the header id,offset,first_seen.", reply);
  }
  if (reader.layout?.others.length) reply.ignoredColumns = reader.layout.others.map(({ name }) => name);
  if (importer.hasForgotten) reply.warning = FORGOTTEN;
  if (reply.rejected === 0 || importer.hasReadAnId) return reply;
  const [first] = reply.errors;
  const cause = first ? ` On line ${first.line}, ${first.reason}.` : "";
  throw new Problem(400, `No row could be read.${cause} Send CSV with the header id,offset,first_seen.`, reply);
}
