// Finds the files that a log may have been rotated into. A name only makes a file a candidate: its content says what it is.
import { readdir, stat } from "node:fs/promises";
import { basename, dirname, join, parse } from "node:path";
import { KB } from "../../platform/units.ts";
import type { Input } from "../files/input.ts";
import { hashOf } from "../files/state-files.ts";

const DATE = String.raw`[._-]\d{4}-?\d\d-?\d\d[\d._:TZ-]*`;
const COMPRESSED = /\.(gz|zst)$/;
/** How many files are opened in the search for one that was rotated to an unusual name. */
const MAX_NEIGHBOURS = 1000;
const FINGERPRINT_BYTES = 64 * KB;

export interface FoundFile {
  path: string;
  inode: number;
  sizeBytes: number;
  modifiedMs: number;
  /** It changes when the content does, and stays the same when the file is renamed. */
  signature: string;
}

/** Where rotated files are, and the regular expression that their names match. */
export interface Naming {
  directory: string;
  pattern: string;
}

const literal = (text: string) => text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");

/** For `access.log`: `access.log.1`, `access.log-20270102`, `access-2027-01-02.log` and the like, each with or without `.gz` or `.zst`. */
export function usualNaming(path: string): Naming {
  const { dir, name, ext } = parse(path);
  const pattern = `${literal(name + ext)}(\\.\\d+|${DATE}|(?=\\.gz|\\.zst))|${literal(name)}${DATE}${literal(ext)}`;
  return { directory: dir, pattern };
}

export const isCompressedName = (path: string) => COMPRESSED.test(path);
export const withoutCompression = (path: string) => path.replace(COMPRESSED, "");
export const isDatedName = (path: string) => new RegExp(DATE).test(basename(path));

const ROTATION_MARKS = [/\.\d+$/, new RegExp(`${DATE}$`), new RegExp(`${DATE}(?=\\.[^.]+$)`), /$/];

/** The inverse of `usualNaming`: the paths of which this one may be a rotated file. */
export function possibleLogsOf(path: string): string[] {
  const name = withoutCompression(basename(path));
  const logs = ROTATION_MARKS.map((mark) => join(dirname(path), name.replace(mark, "")));
  return [...new Set(logs)].filter((log) => log !== path);
}

/** Infers a naming from one `rotated` file. Digits in the log's own name stay, so that `web1` never takes the files of `web2`. */
export function namingShownBy(rotated: string, path: string): Naming {
  const { name } = parse(path);
  const around = withoutCompression(basename(rotated)).split(name);
  const pattern = around.map((text) => literal(text).replace(/\d+/g, "\\d+")).join(literal(name));
  return { directory: dirname(rotated), pattern };
}

const matcher = (pattern: string) => new RegExp(`^(${pattern})(\\.gz|\\.zst)?$`);

export const isNamedBy = (path: string, { directory, pattern }: Naming) =>
  dirname(path) === directory && matcher(pattern).test(basename(path));

export async function describeFile(path: string): Promise<FoundFile | undefined> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isFile()) return undefined;
  const { ino: inode, size: sizeBytes, mtimeMs: modifiedMs } = stats;
  return { path, inode, sizeBytes, modifiedMs, signature: `${inode}-${sizeBytes}-${modifiedMs}` };
}

/** Oldest first. Empty files are left out, and so are any that have gone since they were listed. */
async function describeAll(paths: string[]): Promise<FoundFile[]> {
  const files = await Promise.all([...new Set(paths)].map(describeFile));
  return files.flatMap((file) => (file?.sizeBytes ? [file] : [])).sort((a, b) => a.modifiedMs - b.modifiedMs);
}

const pathsIn = async (directory: string) =>
  (await readdir(directory).catch(() => [])).map((name) => join(directory, name));

export async function filesNamedBy(namings: Naming[]): Promise<FoundFile[]> {
  const named = namings.map(async ({ directory, pattern }) => {
    const names = matcher(pattern);
    return (await pathsIn(directory)).filter((path) => names.test(basename(path)));
  });
  return describeAll((await Promise.all(named)).flat());
}

/** The newest files in the directory of `path` and in the directories inside that, newest first. */
export async function neighboursOf(path: string): Promise<FoundFile[]> {
  const beside = await pathsIn(dirname(path));
  const below = await Promise.all(beside.map(pathsIn));
  return (await describeAll([...beside, ...below.flat()])).slice(-MAX_NEIGHBOURS).reverse();
}

/** It stays the same when a finished file is renamed or compressed. */
export const fingerprintOf = async (input: Input) => hashOf(await input.head(FINGERPRINT_BYTES));
