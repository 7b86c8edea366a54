import { once } from "node:events";
import { mkdir, rename, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { gunzipSync } from "node:zlib";
import { formatBytes, plural } from "../client/format.ts";
import type { Client } from "../client/index.ts";
import { type ConnectionOptions, connect } from "./connection.ts";
import { progress, report, say, UsageError, warn } from "./output.ts";

interface ArchiveOptions extends ConnectionOptions {
  folder?: string;
  source?: string;
  from?: string;
  to?: string;
}

const NO_FILES =
  "The archive has no such files. It holds what sinks of the type r2 have written, and `edgetally archive list` shows all of that.";

const filesOf = (client: Client, { folder, source, from, to }: ArchiveOptions) =>
  client.archiveFiles({ folder, source, from, to });

export async function listArchive(options: ArchiveOptions): Promise<void> {
  const files = [];
  for await (const file of filesOf(connect(options), options)) files.push(file);
  report(options, { files }, ({ files }) => {
    for (const { bytes, key } of files) say(`${formatBytes(bytes).padStart(9)}  ${key}`);
    const bytes = files.reduce((sum, file) => sum + file.bytes, 0);
    say(files.length > 0 ? `${plural(files.length, "file")}, ${formatBytes(bytes)}.` : NO_FILES);
  });
}

async function printRecords(client: Client, options: ArchiveOptions): Promise<void> {
  if (options.json || process.stdout.isTTY) {
    throw new UsageError("Name a directory for the files, or pipe the records to a program or a file without --json.");
  }
  let isEmpty = true;
  for await (const { key } of filesOf(client, options)) {
    isEmpty = false;
    if (!process.stdout.write(gunzipSync(await client.readArchiveFile(key)))) await once(process.stdout, "drain");
  }
  if (isEmpty) warn(NO_FILES);
}

export async function downloadArchive(directory: string | undefined, options: ArchiveOptions): Promise<void> {
  const client = connect(options);
  if (directory === undefined) return printRecords(client, options);
  if ((await stat(directory).catch(() => undefined))?.isFile()) {
    throw new UsageError(`${directory} is a file. Name a directory, or none to print the records.`);
  }
  const total = { downloaded: 0, bytes: 0, present: 0 };
  const draw = progress(directory);
  for await (const { key, bytes } of filesOf(client, options)) {
    if (key.split(/[/\\]/).includes("..")) throw new UsageError(`The file ${key} would lie outside ${directory}.`);
    const path = join(directory, key);
    if ((await stat(path).catch(() => undefined))?.size === bytes) {
      total.present++;
      continue;
    }
    await mkdir(dirname(path), { recursive: true });
    // A file gets its name only once it is whole.
    await writeFile(`${path}.part`, await client.readArchiveFile(key));
    await rename(`${path}.part`, path);
    total.bytes += bytes;
    draw(plural(++total.downloaded, "file"));
  }
  report(options, total, ({ downloaded, bytes, present }) => {
    if (downloaded + present === 0) return say(NO_FILES);
    say(`Saved ${plural(downloaded, "file")}, ${formatBytes(bytes)}, in ${directory}.`);
    if (present > 0) say(`It had ${plural(present, "file")} already.`);
  });
}
