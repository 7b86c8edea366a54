// Checking the client and the host of every line would cost a tenth of the parser's speed. So once a layout has fitted
// a line, a value that begins in the usual way is presumed to fit, and the distinct values are checked afterwards.
// If one of them is not what it was taken for, the chunk is read again with every line checked.
import { isDigit, isLetter } from "../../../structures/bytes/ascii.ts";
import { ChunkText } from "../chunks/chunk-text.ts";
import { type Format, originOf } from "../formats/format.ts";
import type { RecordBatch } from "../records/batch.ts";
import { MISSING } from "../records/column.ts";
import { KIND, kindOf } from "../values/kinds.ts";

const byteTable = (test: (byte: number) => boolean) => new Uint8Array(256).map((_, byte) => +test(byte));

const PRESUMPTIONS = [
  { field: "ip", firstBytes: byteTable(isDigit), kinds: KIND.address | KIND.serverAddress },
  { field: "host", firstBytes: byteTable(isLetter), kinds: KIND.domain | KIND.nameAndPort | KIND.label },
] as const;

/**
 * Marks with 1 the first bytes after which a variable may be presumed to be of the `allowed` kinds. There are none
 * unless it becomes a field as it stands, since only then can it be checked later.
 */
export function presumableStarts({ fields }: Format, variable: string, allowed: number): Uint8Array | undefined {
  return PRESUMPTIONS.find(({ field, kinds }) => {
    const { from, as } = originOf(fields[field]?.[0] ?? "");
    return from === variable && as === undefined && (kinds & allowed) === kinds;
  })?.firstBytes;
}

export function presumptionsHold(batch: RecordBatch): boolean {
  return PRESUMPTIONS.every(({ field, firstBytes, kinds }) => {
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
