import { createWriteStream } from "node:fs";
import { realpath, rename, rm, stat } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { formatBytes, formatCount, plural } from "../client/format.ts";
import type { Client } from "../client/index.ts";
import { type ConnectionOptions, connect } from "./connection.ts";
import { checkHasInput, Input } from "./files/input.ts";
import { listErrors, progress, report, say, table, UsageError, warn } from "./output.ts";

interface IdOptions extends ConnectionOptions {
  space: string;
  dryRun?: boolean;
  allowPlaceholders?: boolean;
  dateOrder?: "dmy" | "mdy";
  column?: string;
  ignore?: string;
  full?: boolean;
}

/** The service names its query parameters, which are flags here. */
const withFlags = (advice: string) =>
  advice
    .replace("allowPlaceholders=true", "--allow-placeholders")
    .replace(/\b(column|ignore|dateOrder)=(?=(\w)?)/g, (_, name: string, value?: string) => {
      return `--${name.replace("Order", "-order")}${value ? " " : ""}`;
    });

async function upload(client: Client, path: string, options: IdOptions) {
  const { space, dryRun, allowPlaceholders, dateOrder, column, ignore } = options;
  const input = await Input.open(path);
  const draw = progress(input.name);
  try {
    const total = await client.space(space).importIds(input.read(), {
      ...{ dryRun, allowPlaceholders, dateOrder, column, ignore },
      onProgress: ({ imported, unchanged, rejected }) =>
        draw(plural(imported + unchanged + rejected, "row"), input.position, input.sizeBytes),
    });
    if (total.imported + total.unchanged + total.rejected === 0)
      throw new UsageError(`There are no rows in ${input.name}.`);
    return { ...total, errors: total.errors.map(({ line, reason }) => ({ line, reason: withFlags(reason) })) };
  } catch (error) {
    if (error instanceof Error) error.message = withFlags(error.message);
    throw error;
  } finally {
    await input.close();
  }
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
    for await (const text of rows) for (const line of text.trimEnd().split("\n")) say(line);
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
  // A file under its real name is always a whole table. A device or a pipe must not be replaced by one.
  const earlier = await stat(path).catch(() => undefined);
  const isSpecial = earlier?.isFile() === false;
  // A link stays a link, and a file that was private stays so.
  const target = earlier?.isFile() ? await realpath(path) : path;
  const draft = isSpecial ? path : `${target}.partial`;
  try {
    const file = createWriteStream(draft, { mode: earlier?.mode });
    await (path.endsWith(".gz") ? pipeline(counted, createGzip(), file) : pipeline(counted, file));
    if (!isSpecial) await rename(draft, target);
  } finally {
    if (!isSpecial) await rm(draft, { force: true });
  }
  report(options, { file: path, bytes }, () =>
    say(`Exported ${formatBytes(bytes)} of CSV from ${options.space} to ${path}.`),
  );
}

/** Checks the space's own books and, given a table, that every row of it is in the space just as written. */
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
