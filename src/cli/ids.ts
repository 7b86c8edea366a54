import { createWriteStream } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { formatBytes, formatCount, plural } from "../client/format.ts";
import type { Client } from "../client/index.ts";
import type { Space } from "../client/space.ts";
import { readIdList } from "../spaces/tables/id-list.ts";
import { TableError } from "../spaces/tables/table-error.ts";
import { type ConnectionOptions, connect } from "./connection.ts";
import { checkHasInput, Input } from "./files/input.ts";
import { findOutputFile } from "./files/output-file.ts";
import { uploadTable } from "./files/table-upload.ts";
import { withFlags } from "./flags.ts";
import { listErrors, printCsv, progress, report, say, table, UsageError, warn } from "./output.ts";

interface IdOptions extends ConnectionOptions {
  space: string;
  dryRun?: boolean;
  allowPlaceholders?: boolean;
  dateOrder?: "dmy" | "mdy";
  column?: string;
  ignore?: string;
  full?: boolean;
}

function upload(client: Client, path: string, options: IdOptions) {
  const { space, dryRun, allowPlaceholders, dateOrder, column, ignore } = options;
  const query = { dryRun, allowPlaceholders, dateOrder, column, ignore };
  return uploadTable(path, (table, onProgress) => client.space(space).importIds(table, { ...query, onProgress }));
}

export async function importIds(path: string | undefined, options: IdOptions): Promise<void> {
  const total = await upload(connect(options), checkHasInput(path ? [path] : [], "a CSV file")[0], options);
  report(options, total, ({ imported, unchanged, rejected, errors, ignoredColumns, warning }) => {
    const counts = `${formatCount(unchanged)} already there, ${formatCount(rejected)} refused`;
    say(`${options.dryRun ? "Would import" : "Imported"} ${plural(imported, "ID")} into ${options.space}: ${counts}.`);
    listErrors(errors, rejected);
    if (ignoredColumns) say(`Columns passed over: ${ignoredColumns.join(", ")}.`);
    if (warning) warn(warning);
  });
  if (total.rejected > 0) process.exitCode = 1;
}

export async function exportIds(path: string | undefined, options: IdOptions): Promise<void> {
  const rows = connect(options).space(options.space).exportIds({ full: options.full });
  if (!path || path === "-") {
    if (options.json)
      throw new UsageError("The table goes to standard output as CSV. With --json, name a file for it.");
    if (!process.stdout.isTTY) return pipeline(rows, process.stdout, { end: false });
    for await (const text of rows) printCsv(text);
    return;
  }
  const draw = progress(path);
  let bytes = 0;
  async function* counted() {
    for await (const text of rows) {
      bytes += Buffer.byteLength(text);
      draw(formatBytes(bytes));
      yield text;
    }
  }
  const output = await findOutputFile(path);
  try {
    // A file that was private stays so.
    const file = createWriteStream(output?.draft ?? path, { mode: output?.earlier?.mode });
    await (path.endsWith(".gz") ? pipeline(counted, createGzip(), file) : pipeline(counted, file));
    if (output) await rename(output.draft, output.target);
  } finally {
    if (output) await rm(output.draft, { force: true });
  }
  report(options, { file: path, bytes }, () =>
    say(`Exported ${formatBytes(bytes)} of CSV from ${options.space} to ${path}.`),
  );
}

/** Checks that the space accounts for every offset and, given a table, that it has each row just as written. */
export async function verifyIds(path: string | undefined, options: IdOptions): Promise<void> {
  const client = connect(options);
  const dryRun = path ? await upload(client, path, { ...options, dryRun: true }) : undefined;
  const audit = await client.call("GET /v1/spaces/{space}/ids/audit", { params: { space: options.space } });
  const { highWater, assigned, leased, erased, gaps } = audit;
  const isBalanced = assigned + leased + erased + gaps === highWater && Math.min(assigned, leased, erased, gaps) >= 0;
  const rows = dryRun && {
    matching: dryRun.unchanged,
    missing: dryRun.imported,
    conflicting: dryRun.rejected,
    errors: dryRun.errors,
  };
  const ok = isBalanced && !rows?.missing && !rows?.conflicting;
  report(options, { ok, audit, rows }, () => {
    const counts = { assigned, leased, erased, gaps, "high-water mark": highWater };
    table(
      Object.entries(counts).map(([name, count]) => [formatCount(count), name]),
      1,
    );
    say(isBalanced ? "Every offset is accounted for." : "The offsets do not add up to the high-water mark.");
    if (!rows) return;
    const [missing, conflicting] = [rows.missing, rows.conflicting].map(formatCount);
    say(
      `Of the table's rows, ${formatCount(rows.matching)} match, ${missing} are missing and ${conflicting} conflict.`,
    );
    listErrors(rows.errors, rows.conflicting);
  });
  if (!ok) process.exitCode = 1;
}

/** A text ID is taken as it stands, so a stray space would leave a device in place that the user takes for erased. */
async function checkNoStraySpaces(devices: Space, { ids, lines }: { ids: string[]; lines: number[] }): Promise<void> {
  const padded = [...ids.keys()].filter((at) => ids[at] !== ids[at].trim());
  if (padded.length === 0) return;
  const { offsets } = await devices.lookup(padded.flatMap((at) => [ids[at], ids[at].trim()]));
  const stray = padded.find((_, place) => offsets[2 * place] === null && offsets[2 * place + 1] !== null);
  if (stray === undefined) return;
  const cause = `the ID on line ${lines[stray]} has spaces around it, and there is only a device without them`;
  throw new UsageError(`Nothing was erased: ${cause}. Remove the spaces, or the line.`);
}

/** Reads the whole file before it erases anything, so that a fault in it stops all of the erasure. */
export async function eraseIds(path: string | undefined, options: IdOptions): Promise<void> {
  const { space, column, dryRun } = options;
  const client = connect(options);
  const { idFormat } = await client.call("GET /v1/spaces/{space}", { params: { space } });
  const batches: { ids: string[]; lines: number[] }[] = [];
  await Input.using(checkHasInput(path ? [path] : [], "a file of IDs")[0], async (input) => {
    try {
      for await (const batch of readIdList(input.read(), { idFormat, column })) batches.push(batch);
    } catch (error) {
      throw error instanceof TableError ? new UsageError(`Nothing was erased: ${withFlags(error.message)}`) : error;
    }
    if (batches.length === 0) throw new UsageError(`There are no IDs in ${input.name}.`);
  });
  const devices = client.space(space);
  for (const batch of batches) await checkNoStraySpaces(devices, batch);
  async function check(ids: string[]) {
    const { offsets, ...refused } = await devices.lookup(ids);
    const known = offsets.filter((offset) => offset !== null);
    return { ...refused, erased: new Set(known).size, unknown: ids.length - known.length - refused.rejected };
  }
  const total = { erased: 0, unknown: 0, rejected: 0, errors: [] as { line: number; reason: string }[] };
  for (const { ids, lines } of batches) {
    const reply = await (dryRun ? check(ids) : devices.erase(ids));
    for (const field of ["erased", "unknown", "rejected"] as const) total[field] += reply[field];
    total.errors.push(
      ...reply.errors.map(({ index, reason }) => ({ line: lines[index], reason: `the ID is ${reason}` })),
    );
  }
  report(options, total, ({ erased, unknown, rejected, errors }) => {
    const counts = `${formatCount(unknown)} not there, ${formatCount(rejected)} refused`;
    say(`${dryRun ? "Would erase" : "Erased"} ${plural(erased, "device")} from ${space}: ${counts}.`);
    listErrors(errors, rejected);
  });
  if (total.rejected > 0) process.exitCode = 1;
}

export async function showProfile(id: string, options: IdOptions): Promise<void> {
  const profile = await connect(options).space(options.space).profile(id);
  report(options, profile, () => say(...JSON.stringify(profile, null, 2).split("\n")));
}
