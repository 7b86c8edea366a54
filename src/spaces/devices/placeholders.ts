// Some text is well formed, but stands for many people or for nobody. It gets no offset. Where an earlier release has
// given it one, it goes on working until it is erased, so that its opt-out and its sets still hold.
import { PLUS } from "../../structures/bytes/ascii.ts";
import type { SpaceInfo } from "../directory.ts";
import { batchOfIds } from "../shard/batch.ts";
import { askShards } from "../shard/calls.ts";
import { NONE } from "../shard/entry.ts";
import { type IdError, parseIds, REFUSALS, ZEROED_IDS } from "./id-format.ts";

/**
 * How programs, databases and spreadsheets print a missing value. Words that are also people's names are listed below,
 * with their exact case.
 */
const MISSING = /^(undefined|[(<]?null[)>]?|none|<nil>|<na>|#?n\/a|\\n|\[object object\]|)$/i;
const OTHER_PLACEHOLDERS = new Set(["NaN", "nan", "nil", ...ZEROED_IDS]);
/** A spreadsheet writes 123456789012345678 as 1.23457E+17. */
const ROUNDED = /^\d([.,]\d+)?e\+\d\d$/i;

const characterTable = (characters: string) =>
  Uint8Array.from({ length: 128 }, (_, code) => +(code <= 0x20 || characters.includes(String.fromCharCode(code))));
// The first and last character rule out nearly every real ID without a regular expression.
const FIRST = characterTable("0uUnN(<#\\[");
const LAST = characterTable("0dDlLeEnNaA)>]");

function reasonAgainst(id: string): string | undefined {
  if (id.charCodeAt(id.length - 3) === PLUS && ROUNDED.test(id)) return REFUSALS.rounded;
  if (!FIRST[id.charCodeAt(0)] || !LAST[id.charCodeAt(id.length - 1)]) return undefined;
  return MISSING.test(id.trim()) || OTHER_PLACEHOLDERS.has(id) ? REFUSALS.missing : undefined;
}

/** The placeholders and rounded numbers among the IDs of a `text` space, unless the space has them already. */
export async function findPlaceholders(env: Env, space: SpaceInfo, ids: readonly unknown[]): Promise<IdError[]> {
  if (space.idFormat !== "text") return [];
  const suspects: IdError[] = [];
  for (let index = 0; index < ids.length; index++) {
    const id = ids[index];
    const reason = typeof id === "string" && id.length > 0 ? reasonAgainst(id) : undefined;
    if (reason) suspects.push({ index, reason });
  }
  if (suspects.length === 0) return suspects;
  const distinct = [...new Set(suspects.map(({ index }) => ids[index]))];
  const batch = batchOfIds(space, parseIds(space, distinct).packed);
  const offsets = await askShards(env, space, batch, (stub, keys) => stub.lookup(keys));
  const stored = new Set(distinct.filter((_, at) => offsets[at] !== NONE));
  return suspects.filter(({ index }) => !stored.has(ids[index]));
}

/** As `parseIds`, and it also refuses what `findPlaceholders` finds. */
export async function parseUsableIds(env: Env, space: SpaceInfo, ids: readonly unknown[]) {
  const reasons = new Map((await findPlaceholders(env, space, ids)).map(({ index, reason }) => [index, reason]));
  if (reasons.size === 0) return parseIds(space, ids);
  const usable = ids.map((id, index) => (reasons.has(index) ? null : id));
  const { packed, errors } = parseIds(space, usable);
  return { packed, errors: errors.map(({ index, reason }) => ({ index, reason: reasons.get(index) ?? reason })) };
}
