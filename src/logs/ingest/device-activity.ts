import type { Access } from "../../platform/auth/access.ts";
import { markActiveFromLogs } from "../../spaces/audiences/log-activity.ts";
import type { RecordBatch } from "../parse/records/batch.ts";
import { MISSING } from "../parse/records/column.ts";
import { propertyName } from "../parse/records/fields.ts";

/** Marks the records' devices active in `space` and sets their properties. Returns for how many records it could not. */
export async function markDevices(env: Env, access: Access, space: string, batch: RecordBatch): Promise<number> {
  const column = batch.text.get("deviceId");
  if (!column) return 0;
  const rows = [...column.ids.subarray(0, batch.rows).keys()].filter((row) => column.ids[row] !== MISSING);
  if (rows.length === 0 || !access.seesSpace(space)) return rows.length;
  const timesMs = Float64Array.from(rows, (row) => batch.numbers.time[row]);
  const properties = [...batch.text].flatMap(([field, { ids, values }]) => {
    const name = propertyName(field);
    if (name === undefined) return [];
    // A column's first value is the missing one, so its numbers are already 1 more than an index among the others.
    const texts = Array.from({ length: values.size - 1 }, (_, index) => values.text(index + 1));
    return { name, values: texts, indexes: Int32Array.from(rows, (row) => ids[row]) };
  });
  return markActiveFromLogs(env, space, { ids: rows.map(column.memoized(String)), timesMs, properties });
}
