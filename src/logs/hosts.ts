// Where a record's host comes from when its line has no value for it.
import type { RecordBatch } from "./batch.ts";
import { MISSING } from "./column.ts";

export function fillHosts(batch: RecordBatch, domain: string): void {
  const { ids, values } = batch.column("host");
  const id = values.internText(domain);
  for (let row = 0; row < batch.rows; row++) if (ids[row] === MISSING) ids[row] = id;
}
