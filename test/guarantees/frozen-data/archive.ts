// A frozen data directory is one Brotli file: a line of JSON, and then the files that it lists, end to end.
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import { dataRoot } from "../../harness/data-root.ts";

export const FROZEN_FOLDER = new URL("../frozen/", import.meta.url);
/** What `edgetally backup` wrote of the same data lies among the files, under this name. */
export const BACKUP_FILE = "edgetally.backup";

/** The files of a data directory that nothing is using, by path. SQLite makes its `-shm` files again. */
export function filesOf(directory: string): [path: string, bytes: Buffer][] {
  return readdirSync(directory, { recursive: true, encoding: "utf8" })
    .filter((path) => statSync(join(directory, path)).isFile() && !path.endsWith("-shm"))
    .sort()
    .map((path) => [path, readFileSync(join(directory, path))]);
}

export function pack(files: ReturnType<typeof filesOf>, notes: object): Buffer {
  const index = JSON.stringify({ notes, sizes: files.map(([path, bytes]) => [path, bytes.length]) });
  const params = { [constants.BROTLI_PARAM_LGWIN]: 24, [constants.BROTLI_PARAM_QUALITY]: 9 };
  return brotliCompressSync(Buffer.concat([Buffer.from(`${index}\n`), ...files.map(([, bytes]) => bytes)]), { params });
}

/** Writes the files whose paths match `only` into a new temporary directory. */
export function unpack(archive: Buffer, only = /./) {
  const bytes = brotliDecompressSync(archive);
  let at = bytes.indexOf("\n") + 1;
  const { notes, sizes } = JSON.parse(bytes.toString("utf8", 0, at));
  const directory = mkdtempSync(join(dataRoot(), "edgetally-frozen-"));
  for (const [path, size] of sizes) {
    at += size;
    if (!only.test(path)) continue;
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), bytes.subarray(at - size, at));
  }
  return { directory, notes };
}
