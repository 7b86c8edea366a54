// A chosen file as the text that is sent. Gzip is inflated, as the command line does, so that a log is known in either form.
import { canCut, cutAtLineEnds, decode, piecesOf } from "../../client/parts.ts";
import { compressionBySignature } from "../../platform/signatures.ts";
import { KB } from "../../platform/units.ts";

export interface LogContent {
  /** Reads it from the start. */
  pieces(): AsyncIterable<Uint8Array>;
  bytes: number;
  /** False for a JSON document, and for what stays compressed. */
  hasLines: boolean;
}

async function* inflated(file: Blob): AsyncGenerator<Uint8Array> {
  const reader = file.stream().pipeThrough(new DecompressionStream("gzip")).getReader();
  for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
}

async function inflatedContent(file: Blob, signal: AbortSignal): Promise<LogContent> {
  const content = { pieces: () => inflated(file), bytes: 0, hasLines: true };
  for await (const piece of content.pieces()) {
    signal.throwIfAborted();
    if (content.bytes === 0) content.hasLines = canCut(piece);
    content.bytes += piece.length;
  }
  return content;
}

export async function contentOf(file: Blob, signal: AbortSignal): Promise<LogContent> {
  const head = new Uint8Array(await file.slice(0, KB).arrayBuffer());
  const asItIs = { pieces: () => piecesOf(file), bytes: file.size, hasLines: canCut(head) };
  // A browser cannot inflate gzip files that were joined. The service can, and it says what is wrong with a damaged one.
  return compressionBySignature(head) === "gzip" ? inflatedContent(file, signal).catch(() => asItIs) : asItIs;
}

/** The texts of the lines with these numbers. */
export async function linesOf({ pieces, hasLines }: LogContent, numbers: number[]): Promise<Map<number, string>> {
  const found = new Map<number, string>();
  if (!hasLines || numbers.length === 0) return found;
  let before = 0;
  for await (const { bytes } of cutAtLineEnds(pieces())) {
    const lines = decode(bytes).replace(/\n$/, "").split("\n");
    for (const number of numbers) {
      if (number > before && number <= before + lines.length) found.set(number, lines[number - before - 1]);
    }
    before += lines.length;
    if (before >= Math.max(...numbers)) break;
  }
  return found;
}
