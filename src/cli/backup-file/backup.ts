import { closeSync, constants } from "node:fs";
import { type FileHandle, open, rename, rm } from "node:fs/promises";
import { download } from "../../client/download.ts";
import { formatBytes } from "../../client/format.ts";
import { type Client, EdgetallyError } from "../../client/index.ts";
import { decodePage, encodePage } from "../../platform/backup-file/page.ts";
import { BACKUP_RESUME_MS } from "../../platform/limits/platform.ts";
import { type ConnectionOptions, connect } from "../connection.ts";
import { tryLockFile } from "../files/file-lock.ts";
import { findOutputFile } from "../files/output-file.ts";
import { progress, report, say, UsageError, warn } from "../output.ts";
import {
  advance,
  type Contents,
  describeItem,
  FIRST_LINE,
  nextItem,
  type PageHead,
  type Scan,
  scanFile,
} from "./file.ts";

/** How often a backup or one of its items may start again because something was deleted while it was being read. */
const MAX_RESTARTS = 5;

interface BackupOptions extends ConnectionOptions {
  space?: string;
  overwrite?: boolean;
  fromStart?: boolean;
}

async function writeAt(file: FileHandle, position: number, bytes: Uint8Array): Promise<void> {
  for (let done = 0; done < bytes.length; ) {
    done += (await file.write(bytes, done, bytes.length - done, position + done)).bytesWritten;
  }
}

async function begin(file: FileHandle, contents: Contents): Promise<Scan> {
  const start = Buffer.concat([FIRST_LINE, encodePage(contents)]);
  await file.truncate();
  await writeAt(file, 0, start);
  return { contents, starts: [start.length], end: start.length, page: 0 };
}

/** How far an earlier run came, if that was lately and with the same things to back up. */
async function findEarlier(file: FileHandle, draft: string, contents: Contents): Promise<Scan | undefined> {
  const { size, mtimeMs } = await file.stat();
  if (size === 0 || mtimeMs < Date.now() - BACKUP_RESUME_MS) return undefined;
  const draw = progress(draft);
  const scan = await scanFile(file, draft, (bytes) => draw("checking", bytes, size)).catch(() => undefined);
  const subject = ({ url, space, release, items }: Contents) => JSON.stringify([url, space, release, items]);
  return scan && subject(scan.contents) === subject(contents) ? scan : undefined;
}

function downloadPage(client: Client, scan: Scan) {
  const body = {
    file: scan.contents.id,
    item: nextItem(scan) as Contents["items"][0],
    page: scan.page,
    cursor: scan.cursor,
  };
  const request = () => client.call("POST /v1/backup/pages", { body });
  return download(client, request, (bytes) => {
    const head = decodePage<PageHead>(bytes)?.head;
    if (!head) throw new EdgetallyError("A page was damaged on its way here.", 503);
    return { bytes, head };
  });
}

async function fill(client: Client, file: FileHandle, draft: string, options: BackupOptions): Promise<Scan> {
  const { space } = options;
  const list = async () => ({
    ...(await client.call("GET /v1/backup", { query: { space } })),
    url: client.url,
    space,
  });
  const contents = await list();
  const earlier = options.fromStart ? undefined : await findEarlier(file, draft, contents);
  if (earlier) {
    warn(`Going on with the backup that began at ${earlier.contents.time}. To have later changes, add --from-start.`);
  }
  let scan = earlier ?? (await begin(file, contents));
  const draw = progress(draft);
  for (let item = nextItem(scan), restarts = 0; item; item = nextItem(scan)) {
    try {
      const { bytes, head } = await downloadPage(client, scan);
      await writeAt(file, scan.end, bytes);
      advance(scan, head, bytes.length);
      draw(`${formatBytes(scan.end)}, at ${describeItem(item)}`);
    } catch (error) {
      const status = error instanceof EdgetallyError ? error.status : 0;
      if ((status !== 404 && status !== 410) || ++restarts > MAX_RESTARTS) throw error;
      // With 404 the item is gone, so the list of contents is wrong. With 410 only this item must be read again.
      scan =
        status === 404
          ? await begin(file, await list())
          : { ...scan, end: scan.starts[scan.starts.length - 1], page: 0, cursor: undefined };
      await file.truncate(scan.end);
    }
  }
  await file.truncate(scan.end);
  await file.sync();
  return scan;
}

export async function backup(path: string, options: BackupOptions): Promise<void> {
  const client = connect(options);
  const output = path === "-" ? undefined : await findOutputFile(path);
  if (!output) {
    throw new UsageError(`${path} is not a file. Name one, such as edgetally.backup, so that a backup can be resumed.`);
  }
  const { target, draft, earlier } = output;
  if (earlier?.size && !options.overwrite)
    throw new UsageError(`${path} exists. Use another name, or add --overwrite.`);
  const lockPath = `${draft}.lock`;
  const lock = tryLockFile(lockPath);
  if (lock === undefined) throw new UsageError(`Another backup is writing ${path}.`);
  try {
    const file = await open(draft, constants.O_RDWR | constants.O_CREAT | constants.O_NOFOLLOW, 0o600);
    await file.chmod(0o600);
    const { contents, end } = await fill(client, file, draft, options).then(
      (scan) => file.close().then(() => scan),
      async (error) => {
        const { size } = await file.stat();
        await file.close();
        if (size === 0) await rm(draft);
        else error.message += ` Run the same command again to go on from ${draft}.`;
        throw error;
      },
    );
    await rename(draft, target);
    const { time, items } = contents;
    report(options, { file: path, bytes: end, time, items }, () => {
      say(`Wrote ${formatBytes(end)} to ${path}, with every write from before ${time}:`);
      say(
        ...(items.length > 0
          ? items.map((item) => `  ${describeItem(item)}`)
          : ["  nothing, since the service is empty"]),
      );
      say(
        "It holds device IDs, logs and secrets, unencrypted. Only you can read the file: keep its copies as private.",
      );
    });
  } finally {
    await rm(lockPath, { force: true });
    closeSync(lock);
  }
}
