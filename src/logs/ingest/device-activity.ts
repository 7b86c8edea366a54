import type { Access } from "../../platform/auth/access.ts";
import { markActiveFromLogs } from "../../spaces/audiences/log-activity.ts";
import type { RecordBatch } from "../parse/records/batch.ts";
import { MISSING } from "../parse/records/column.ts";

/** Marks the records' devices active in `space`, and returns how many records' devices it could not mark. */
export async function markDevices(env: Env, access: Access, space: string, batch: RecordBatch): Promise<number> {
  const column = batch.text.get("deviceId");
  if (!column) return 0;
  const rows = [...column.ids.subarray(0, batch.rows).keys()].filter((row) => column.ids[row] !== MISSING);
  if (rows.length === 0 || !access.seesSpace(space)) return rows.length;
  const timesMs = Float64Array.from(rows, (row) => batch.numbers.time[row]);
  return markActiveFromLogs(env, space, { ids: rows.map(column.memoized(String)), timesMs });
}
