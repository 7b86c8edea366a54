import { NONE } from "../../shard/entry.ts";
import type { IdError } from "../id-format.ts";

export interface Row {
  line: number;
  id: string;
  /** `NONE` if the space is to choose. */
  offset: number;
  firstSeen: string | null;
  /** The cell of the column `edgetally_state`, or nothing. */
  state: string;
  /** Why the row is rejected, once it is. */
  reason?: string;
}

export const idsOf = (rows: Row[]) => rows.map(({ id }) => id);
export const offsetsOf = (rows: Row[]) => new Float64Array(rows.map(({ offset }) => offset));

export const idConflict = (offset: number) =>
  `the ID has ${offset === NONE ? "another offset" : `offset ${offset}`} already`;
export const offsetConflict = (offset: number) => `offset ${offset} belongs to another ID`;

export function rejectRefused(rows: Row[], errors: IdError[]): void {
  for (const { index, reason } of errors) rows[index].reason = `the ID is ${reason}`;
}
