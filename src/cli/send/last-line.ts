// A file may end without a line end because it is finished, or because its writer is in the middle of a line.
import { canCut, concat, decode, NEWLINE, type Part } from "../../client/parts.ts";
import { KB } from "../../platform/units.ts";

/** How much of a file's end its last line is compared with. */
const SAMPLE_BYTES = 16 * KB;
const FIELD = /"(?:[^"\\]|\\.)*"|[^\s"]+/g;

const fieldsOf = (line: string) => line.match(FIELD)?.length ?? 0;

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Whether the last line of `text` is broken JSON, is inside quotes, or has fewer fields than every line before it. */
function looksHalfWritten(text: string): boolean {
  const lines = text.split("\n");
  const last = (lines.pop() as string).trim();
  if (last === "") return false;
  if (last.startsWith("{")) return !isJson(last);
  if (last.replace(FIELD, "").includes('"')) return true;
  const records = lines.filter((line) => /^[^#\r]/.test(line));
  return records.length > 0 && records.every((line) => fieldsOf(line) > fieldsOf(last));
}

/**
 * Leaves out a last line that looks half written, if `mayWait` agrees. A part that ends at one of an earlier run's `cuts`
 * is left as it is, because it must be repeated exactly.
 */
export async function* withoutHalfLine(
  parts: AsyncIterable<Part>,
  cuts: number[],
  mayWait: () => Promise<boolean>,
): AsyncGenerator<Part> {
  let sample: Uint8Array = new Uint8Array();
  let hasLines = true;
  for await (const part of parts) {
    const { bytes, start, end } = part;
    if (start === 0) hasLines = canCut(bytes);
    sample = concat([sample, bytes.subarray(-SAMPLE_BYTES)]).slice(-SAMPLE_BYTES);
    const isOpen = hasLines && bytes.at(-1) !== NEWLINE && !cuts.includes(end);
    // The sample's first line is cut short, unless the sample is the whole file.
    const from = end > sample.length ? sample.indexOf(NEWLINE) + 1 : 0;
    const holdsLastLine = from > 0 || end === sample.length;
    if (isOpen && holdsLastLine && looksHalfWritten(decode(sample.subarray(from))) && (await mayWait())) {
      const length = bytes.lastIndexOf(NEWLINE) + 1;
      if (length > 0) yield { bytes: bytes.subarray(0, length), start, end: start + length };
    } else yield part;
  }
}
