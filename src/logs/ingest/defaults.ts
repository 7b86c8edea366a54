import type { Access } from "../../platform/auth/access.ts";
import { OTHER_DOMAIN } from "../metrics/dimensions.ts";
import type { ParsedChunk } from "../parse/parsed-chunk.ts";
import type { RecordBatch } from "../parse/records/batch.ts";
import { MISSING } from "../parse/records/column.ts";

/** A record with no time, or one in the future, takes the time at which it arrived. */
export function fillTimes({ rows, numbers: { time } }: RecordBatch, arrivedMs: number): void {
  for (let row = 0; row < rows; row++) if (!(time[row] <= arrivedMs)) time[row] = arrivedMs;
}

export const countWithoutHost = (batch: RecordBatch) =>
  batch
    .column("host")
    .ids.subarray(0, batch.rows)
    .reduce((count, id) => count + Number(id === MISSING), 0);

/** Refuses the records of hosts that the token may not write to, and returns how many there were. */
export function withholdForeign({ batch, rejections }: ParsedChunk, access: Access): number {
  if (access.seesEveryDomain) return 0;
  const reasonToReject = batch.column("host").memoized((host) => {
    if (access.seesDomain(host || OTHER_DOMAIN)) return "";
    return host
      ? `this token may not write to ${JSON.stringify(host.slice(0, 253))}`
      : "the record has no host: add ?domain= to the URL, or --domain to the command";
  });
  return batch.filter((row) => {
    if (reasonToReject(row)) rejections.add(batch.lines[row], reasonToReject(row));
    return !reasonToReject(row);
  });
}
