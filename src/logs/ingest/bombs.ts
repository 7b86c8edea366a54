import type { OnInflated } from "../../platform/http/body.ts";
import { Problem } from "../../platform/http/problem.ts";
import { BOMB_BYTES_WITHOUT_RECORD, BOMB_RATIO } from "../../platform/limits/logs.ts";
import { MB } from "../../platform/units.ts";
import type { Report } from "./report.ts";

/** A flood's log compresses as well as a bomb does, and a log in the wrong format gives no records. Only a bomb does both. */
export function refuseBombs(report: Report): OnInflated {
  let records = 0;
  let bytesAtLastRecord = 0;
  return (inflatedBytes, sentBytes) => {
    if (report.accepted + report.dropped > records) bytesAtLastRecord = inflatedBytes;
    records = report.accepted + report.dropped;
    if (inflatedBytes - bytesAtLastRecord <= BOMB_BYTES_WITHOUT_RECORD || inflatedBytes <= BOMB_RATIO * sentBytes)
      return;
    const cause = `The body inflates more than ${BOMB_RATIO} times over, and ${BOMB_BYTES_WITHOUT_RECORD / MB} MB of it hold no record.`;
    throw new Problem(413, `${cause} Try its first lines with dryRun=true, or send it uncompressed.`);
  };
}
