import { Chunker } from "../../../src/logs/parse/chunks/chunker.ts";
import { parserFor } from "../../../src/logs/parse/parser.ts";
import { toNdjson } from "../../../src/logs/parse/records/ndjson.ts";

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
    const read = parserFor(JSON.stringify(settings), true).parse(chunk, carried);
    const lines = new TextDecoder("utf-8", { fatal: true }).decode(toNdjson(read.batch)).split("\n").slice(0, -1);
    result.records.push(...lines.map((line) => JSON.parse(line)));
    result.errors.push(...read.rejections.listed);
    result.format ??= read.format;
    result.chunkLengths.push(read.length);
    carried = read.carried;
    chunker.consume(read.length);
  }
  return result;
}
