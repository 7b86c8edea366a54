// Checking the client and the host of every line would cost a tenth of the parser's speed. So once a layout has fitted
// one line, it accepts any such value that begins with the usual kind of byte, and the chunk's distinct values are
// checked at the end. If one fails, the chunk is parsed again with every line checked.

import { isDigit, isLetter } from "../../../structures/bytes/ascii.ts";
import { ChunkText } from "../chunks/chunk-text.ts";
import { type Format, lookupOf } from "../formats/format.ts";
import type { RecordBatch } from "../records/batch.ts";
import { MISSING } from "../records/column.ts";
import { KIND, kindOf } from "../values/kinds.ts";

const byteTable = (test: (byte: number) => boolean) => new Uint8Array(256).map((_, byte) => +test(byte));

const DEFERRED_CHECKS = [
  { field: "ip", firstBytes: byteTable(isDigit), kinds: KIND.address | KIND.serverAddress },
  { field: "host", firstBytes: byteTable(isLetter), kinds: KIND.domain | KIND.nameAndPort | KIND.label },
] as const;

/**
 * A table with 1 for each first byte that lets the check of `variable` against the `allowed` kinds wait. There is no
 * table unless the variable's value goes into a column unchanged, because only then can it be checked later.
 */
export function deferrableStarts({ fields }: Format, variable: string, allowed: number): Uint8Array | undefined {
  return DEFERRED_CHECKS.find(({ field, kinds }) => {
    const { from, as } = lookupOf(fields[field]?.[0] ?? "");
    return from === variable && as === undefined && (kinds & allowed) === kinds;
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
