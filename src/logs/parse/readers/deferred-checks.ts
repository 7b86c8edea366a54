// Checking the client and the host of every line would cost a tenth of the parser's speed. So once a layout has fitted
// one line, it accepts any such value that begins with the usual kind of byte, and the chunk's distinct values are
// checked at the end. If one fails, the chunk is parsed again with every line checked.

import { byteTable } from "../../../structures/bytes/ascii.ts";
import { ChunkText } from "../chunks/chunk-text.ts";
import { type Format, lookupOf } from "../formats/format.ts";
import type { RecordBatch } from "../records/batch.ts";
import { MISSING } from "../records/column.ts";
import { ADDRESS, type Expected, isAddressAndPort, KIND, kindOf } from "../values/kinds.ts";

const DEFERRED_CHECKS = [
  { field: "ip", firstBytes: byteTable(/\d/), kinds: ADDRESS },
  { field: "host", firstBytes: byteTable(/[a-zA-Z]/), kinds: KIND.domain | KIND.nameAndPort | KIND.label },
] as const;

/**
 * A table with 1 for each first byte that lets the check of `variable` against the `allowed` kinds wait. There is no
 * table unless the variable's value goes into a column just as it is checked, because only then can it be checked later.
 */
export function deferrableStarts({ fields }: Format, variable: string, allowed: Expected): Uint8Array | undefined {
  return DEFERRED_CHECKS.find(({ field, kinds }) => {
    const { from, as } = lookupOf(fields[field]?.[0] ?? "");
    if (from !== variable) return false;
    if (allowed === isAddressAndPort) return as === "addressAndPort";
    return as === undefined && typeof allowed === "number" && (kinds & allowed) === kinds;
  })?.firstBytes;
}

export function passesDeferredChecks(batch: RecordBatch): boolean {
  return DEFERRED_CHECKS.every(({ field, firstBytes, kinds }) => {
    const values = batch.text.get(field)?.values;
    if (!values) return true;
    const text = new ChunkText(values.bytes, 0);
    for (let id = MISSING + 1; id < values.size; id++) {
      const start = values.start(id);
      if (firstBytes[text.bytes[start]] && !(kindOf(text, start, start + values.length(id)) & kinds)) return false;
    }
    return true;
  });
}
