// The file that `backup` writes and `restore` reads: a line that names the format, a page that lists the contents, and
// then each item's pages in order. Every page has a checksum and says where it belongs, and an item's last page says so.
import type { FileHandle } from "node:fs/promises";
import type { Reply } from "../../client/index.ts";
import { decodePage, PREFIX_BYTES, pageLength } from "../../platform/backup-file/page.ts";
import { MAX_BACKUP_PAGE_BYTES } from "../../platform/limits/platform.ts";
import { compressionBySignature } from "../../platform/signatures.ts";
import { UsageError } from "../output.ts";

const VERSION = 1;
export const FIRST_LINE = Buffer.from(`edgetally backup ${VERSION}\n`);

/** `url` is the service that it was read from. `space` is set if only that one was asked for. */
export type Contents = Reply<"GET /v1/backup"> & { url: string; space?: string };
export type Item = Contents["items"][number];

export interface PageHead {
  file: string;
  kind: string;
  name: string;
  page: number;
  next?: unknown;
}

/** How far a file is whole. */
export interface Scan {
  contents: Contents;
  /** Where each item that has been begun starts. Once all are whole, one more says where the last ends. */
  starts: number[];
  /** The end of the last good page, the number of the page after it, and the cursor that leads to that. */
  end: number;
  page: number;
  cursor?: unknown;
  /** What is wrong at `end`, if the backup file is not whole. */
  fault?: "is cut off" | "is damaged";
}

export const describeItem = ({ kind, name }: Item) => (name ? `the ${kind.replace(/s$/, "")} ${name}` : `the ${kind}`);

async function readAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const bytes = Buffer.alloc(length);
  let filled = 0;
  while (filled < length) {
    const { bytesRead } = await file.read(bytes, filled, length - filled, position + filled);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return bytes.subarray(0, filled);
}

/** The bytes of the page at `position`, which are not checked yet, or why there is none. */
export async function readPage(file: FileHandle, position: number): Promise<Buffer | NonNullable<Scan["fault"]>> {
  const prefix = await readAt(file, position, PREFIX_BYTES);
  if (prefix.length < PREFIX_BYTES) return "is cut off";
  const length = pageLength(prefix);
  if (length === undefined || length > MAX_BACKUP_PAGE_BYTES) return "is damaged";
  const page = await readAt(file, position, length);
  return page.length < length ? "is cut off" : page;
}

async function checkFirstLine(file: FileHandle, name: string): Promise<void> {
  const head = await readAt(file, 0, 64);
  const [, version, lineEnd] = /^edgetally backup (\d+)(\r?\n)/.exec(head.toString("latin1")) ?? [];
  const compression = compressionBySignature(head);
  if (compression) throw new UsageError(`${name} is compressed with ${compression}. Unpack it first.`);
  if (head.length === 0) throw new UsageError(`${name} is empty.`);
  if (!version) throw new UsageError(`${name} was not written by \`edgetally backup\`.`);
  if (Number(version) > VERSION) throw new UsageError(`${name} was written by a newer edgetally. Upgrade this one.`);
  if (lineEnd !== "\n") throw new UsageError(`${name} has had its line ends changed. Copy it again, as a binary file.`);
  if (Number(version) !== VERSION) throw new UsageError(`${name} is damaged at its start.`);
}

/** Moves a scan past one more page. */
export function advance(scan: Scan, head: PageHead, length: number): void {
  scan.end += length;
  scan.cursor = head.next;
  scan.page = head.next === undefined ? 0 : scan.page + 1;
  if (head.next === undefined) scan.starts.push(scan.end);
}

/** The item that the next page belongs to, if any is left. */
export const nextItem = ({ contents, starts }: Scan): Item | undefined => contents.items[starts.length - 1];

/** Checks every page. It throws if the file is no backup file, or if not even its contents can be read. */
export async function scanFile(file: FileHandle, name: string, onProgress: (bytes: number) => void): Promise<Scan> {
  await checkFirstLine(file, name);
  const first = await readPage(file, FIRST_LINE.length);
  const contents = typeof first === "string" ? undefined : decodePage<Contents>(first)?.head;
  if (!contents) throw new UsageError(`${name} ${typeof first === "string" ? first : "is damaged"} at its start.`);
  const end = FIRST_LINE.length + first.length;
  const scan: Scan = { contents, starts: [end], end, page: 0 };
  for (let item = nextItem(scan); item; item = nextItem(scan)) {
    const page = await readPage(file, scan.end);
    if (typeof page === "string") return { ...scan, fault: page };
    const head = decodePage<PageHead>(page)?.head;
    const isNext = head?.file === contents.id && head.kind === item.kind && head.name === item.name;
    if (!isNext || head.page !== scan.page) return { ...scan, fault: "is damaged" };
    advance(scan, head, page.length);
    onProgress(scan.end);
  }
  return (await file.stat()).size > scan.end ? { ...scan, fault: "is damaged" } : scan;
}
