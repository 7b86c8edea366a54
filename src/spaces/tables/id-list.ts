// The `ids` format of sets and days: one ID to a line, or a table of which only the IDs are read.
import { findLayout, type TableOptions } from "./layout.ts";
import { decodeText, readTable } from "./reader.ts";
import { TableError } from "./table-error.ts";

const BATCH_IDS = 50_000;
const AWKWARD = /^["[{\ufeff]|^\s+$|[\p{Cc}\ufffd]/u;

/** Ends an export that failed after it had begun. */
export const CUT_SHORT = "\0 This export failed here and is incomplete. Export it again.\n";

interface IdBatch {
  ids: string[];
  /** The line on which each ID stands, from 1. */
  lines: number[];
}

async function* checkedText(pieces: AsyncIterable<Uint8Array>) {
  for await (const piece of decodeText(pieces)) {
    if (piece.text.includes(CUT_SHORT)) throw new TableError("the body is an export that failed. Export it again.");
    if (piece.text.includes("\0")) {
      throw new TableError(
        "the body has NUL bytes. Save it as UTF-8 text. To upload a bitmap, add format=roaring32 or format=roaring64.",
      );
    }
    yield piece;
  }
}

/** A row that cannot be trusted refuses the whole file, since a set must not silently lose a member. */
export async function* readIdList(
  pieces: AsyncIterable<Uint8Array>,
  options: Pick<TableOptions, "idFormat" | "column">,
): AsyncGenerator<IdBatch> {
  let batch: IdBatch = { ids: [], lines: [] };
  for await (const { ids, lines, faults } of readTable(checkedText(pieces), { ...options, columns: [] })) {
    const [fault] = faults;
    if (fault) throw new TableError(`on line ${lines[fault[0]]}, ${fault[1]}.`);
    batch = { ids: batch.ids.concat(ids), lines: batch.lines.concat(lines) };
    while (batch.ids.length >= BATCH_IDS) {
      yield { ids: batch.ids.splice(0, BATCH_IDS), lines: batch.lines.splice(0, BATCH_IDS) };
    }
  }
  if (batch.ids.length > 0) yield batch;
}

function isPlainList(text: string): boolean {
  try {
    const { delimiter, headerLine } = findLayout(text, { idFormat: "text", columns: [] });
    return delimiter === undefined && headerLine === 0;
  } catch (error) {
    if (error instanceof TableError) return false;
    throw error;
  }
}

/**
 * Lines that `readIdList` reads back as the same IDs. One that would not survive as it is becomes a JSON string, and
 * IDs that would pass for a header or a table get the header `id` above them.
 */
export function writeIdList(ids: string[], startsFile: boolean): string {
  const text = ids
    .map((id) => `${AWKWARD.test(id) ? JSON.stringify(id).replaceAll("\ufffd", "\\ufffd") : id}\n`)
    .join("");
  return startsFile && !isPlainList(text) ? `id\n${text}` : text;
}
