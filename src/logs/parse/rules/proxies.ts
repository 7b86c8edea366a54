import { MAX_VALUE_BYTES } from "../../../platform/limits/logs.ts";
import { cleanAddress, mayNeedCleaningAsAddress } from "../records/clean.ts";
import { MISSING } from "../records/column.ts";
import { findClient, hop, Networks } from "../values/addresses.ts";
import { copyToScratch, internScratch, perValue, type Step } from "./step.ts";

/** Replaces a trusted proxy's address by that of the client in X-Forwarded-For. */
export function trustProxies(networks: string[]): Step {
  const proxies = new Networks(networks);
  return ({ text, rows }) => {
    const ip = text.get("ip");
    const header = text.get("forwardedFor");
    if (!ip || !header) return;
    const { values, ids } = ip;
    const isProxy = perValue(ip, rows, (start, end) => Number(proxies.hasWritten(values.bytes, start, end)));
    for (let row = 0; row < rows; row++) if (!isProxy[ids[row]]) header.ids[row] = MISSING;
    const clients = perValue(header, rows, (start, end) => {
      // A header that was cut to the length limit has lost its right end, which is the part that can be trusted.
      const { bytes } = header.values;
      const isFound = end - start < MAX_VALUE_BYTES && findClient(bytes, start, end, proxies);
      const length = isFound ? copyToScratch(bytes, hop.start, hop.end, 0) : 0;
      const id = internScratch(values, length);
      return length > 0 && mayNeedCleaningAsAddress(values, id) ? values.internText(cleanAddress(values.text(id))) : id;
    });
    for (let row = 0; row < rows; row++) ids[row] = clients[header.ids[row]] || ids[row];
  };
}
