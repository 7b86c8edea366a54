import { Chunker } from "../../../src/logs/parse/chunks.ts";
import { toNdjson } from "../../../src/logs/parse/ndjson.ts";
import { readingFor } from "../../../src/logs/parse/reading.ts";

/** Reads a body as the pipeline does, arriving `pieceBytes` at a time. */
export async function readLog(body: string | Uint8Array, settings = {}, pieceBytes = 1 << 18) {
  const bytes = Buffer.from(body);
  async function* pieces() {
    for (let start = 0; start < bytes.length; start += pieceBytes) yield bytes.subarray(start, start + pieceBytes);
  }
  const chunker = await Chunker.open(pieces());
  const result = { records: [], errors: [], format: undefined, chunkLengths: [] };
  let carried = { lines: 0 };
  for (let chunk = await chunker.next(); chunk; chunk = await chunker.next()) {
    const read = readingFor(JSON.stringify(settings), true).read(chunk, carried);
    const lines = new TextDecoder("utf-8", { fatal: true }).decode(toNdjson(read.batch)).split("\n").slice(0, -1);
    result.records.push(...lines.map((line) => JSON.parse(line)));
    result.errors.push(...read.refusals.listed);
    result.format ??= read.format;
    result.chunkLengths.push(read.length);
    carried = read.carried;
    chunker.consume(read.length);
  }
  return result;
}
