import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { formatBytes, formatCount, plural } from "../../client/format.ts";
import type { Client, LogTotal, SourceSettings } from "../../client/index.ts";
import type { LogQuery } from "../../client/logs.ts";
import { isLoopback } from "../../client/transport.ts";
import { type ConnectionOptions, connect, findService } from "../connection.ts";
import { checkHasInput, Input } from "../files/input.ts";
import { pruneStates } from "../files/state-files.ts";
import { listErrors, report, say, UsageError, warn } from "../output.ts";
import { printOverview, readOverview } from "../questions/top.ts";
import { BusyError } from "./checkpoint.ts";
import { Follower, UnfollowableError } from "./follower.ts";
import { describeFile, isNamedBy, usualNaming } from "./rotated-files.ts";
import { Sender } from "./sender.ts";

interface SendOptions extends ConnectionOptions, LogQuery {
  follow?: boolean;
  fromStart?: boolean;
  settings?: string;
  parallel: number;
}

function settingsToTry({ settings: path, dryRun }: SendOptions): SourceSettings | undefined {
  if (path === undefined) return undefined;
  if (!dryRun) throw new UsageError("--settings needs --dry-run. To count under them, save them as a source.");
  try {
    return JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch (error) {
    throw new UsageError(`Cannot read settings as JSON from ${path}: ${(error as Error).message}`);
  }
}

function senderFor(options: SendOptions, signal: AbortSignal): Sender {
  const { domain, format, timeZone, source, dryRun, follow, parallel } = options;
  const client = connect(options, follow ? Number.POSITIVE_INFINITY : undefined);
  const { url, token } = findService(options);
  // A local service's token is part of its name, since a new data directory at the same address has a new token.
  const destination = dryRun
    ? undefined
    : JSON.stringify([client.url, isLoopback(url) && token, domain, source ?? "default"]);
  const query = { domain, format, timeZone, source, dryRun, settings: settingsToTry(options) };
  return new Sender(client, { query, destination, parallel, follow, signal });
}

/** Sends what each file holds now, in turn. Gives the bytes that needed no sending. */
async function sendEach(sender: Sender, paths: string[], { fromStart }: SendOptions): Promise<number> {
  let skippedBytes = 0;
  async function sendOne(input: Input): Promise<void> {
    const checkpoint = await sender.checkpointFor(input, { fromStart });
    skippedBytes += checkpoint.knownBytes;
    const leftLastLine = await sender.sendRest(input, checkpoint).finally(checkpoint.close);
    if (leftLastLine) warn(`The last line of ${input.name} looks half written, so it is left for the next run.`);
  }
  for (const path of paths) {
    await Input.using(path, sendOne).catch((error) => {
      if (!(error instanceof BusyError)) throw error;
      warn(error.message);
    });
  }
  return skippedBytes;
}

/** Runs until `stop` aborts or, if every path is a pipe, until they end. Gives the bytes that needed no sending. */
async function followAll(
  sender: Sender,
  paths: string[],
  options: SendOptions,
  stop: AbortController,
): Promise<number> {
  // A pattern such as `access.log*` also names rotated files. They are sent once, and their log's follower watches them.
  const rotated = paths.filter((path) => paths.some((log) => isNamedBy(resolve(path), usualNaming(resolve(log)))));
  const followers: Follower[] = [];
  const pipes: string[] = [];
  for (const path of new Set(paths.filter((path) => !rotated.includes(path)))) {
    const follower = new Follower(sender, path, options);
    // Between two steps of a rotation there is no file at the path.
    if (!follower.resumes) await Input.check(path);
    if (path === "-" || (!follower.resumes && !(await describeFile(path)))) pipes.push(path);
    else followers.push(follower);
  }
  // A read from a pipe cannot be interrupted, so with one the signals keep their default effect, and end the process.
  if (pipes.length === 0) for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort());
  let followed = followers.length + pipes.length;
  function skipUnfollowable(error: unknown): void {
    // A pattern may also match an archive, which must not stop the other files from being followed.
    if (!(error instanceof UnfollowableError) || --followed === 0) throw error;
    warn(error.message);
  }
  const skipped = [];
  let runs: Promise<unknown>[] = [];
  try {
    skipped.push(await sendEach(sender, rotated, options));
    const piped = pipes.map(async (path) => skipped.push(await sendEach(sender, [path], options)));
    runs = followers.map((follower) => follower.run().catch(skipUnfollowable));
    await Promise.all([...piped, ...runs]);
  } catch (error) {
    if (!stop.signal.aborted) {
      stop.abort();
      throw error;
    }
    await Promise.allSettled(runs);
  }
  return [...skipped, ...followers.map(({ skippedBytes = 0 }) => skippedBytes)].reduce((sum, bytes) => sum + bytes, 0);
}

function printTotal(total: LogTotal, skippedBytes: number, dryRun = false): void {
  const { accepted, rejected, duplicates, dropped, devicesRefused, errors, format, from, to, records } = total;
  if (skippedBytes > 0)
    say(`Passed over ${formatBytes(skippedBytes)} that an earlier run sent. --from-start sends it again.`);
  for (const record of records?.slice(0, 5) ?? []) say(JSON.stringify(record));
  const details = [format && `as ${format}`, from && `from ${from} to ${to}`].filter(Boolean).join(", ");
  if (accepted > 0) say(`${dryRun ? "Would count" : "Counted"} ${plural(accepted, "request")} ${details}.`);
  else if (rejected + dropped === 0) say(skippedBytes > 0 ? "There is nothing new." : "There were no lines to send.");
  if (duplicates > 0) say(`${formatCount(duplicates)} of them had been counted already, and were not counted again.`);
  if (dropped > 0) say(`The source's rules left out ${plural(dropped, "line")}.`);
  if (devicesRefused)
    say(`${plural(devicesRefused, "request")} marked no device: the ID is bad, or the token may not see the space.`);
  if (rejected > 0) say(`Refused ${plural(rejected, "line")}:`);
  listErrors(errors, rejected);
}

export async function send(files: string[], options: SendOptions): Promise<void> {
  const paths = checkHasInput(files, "a log file");
  // Every name is checked first, so that a typing mistake is not found only after a long upload.
  if (!options.follow) for (const path of paths) await Input.check(path);
  const stop = new AbortController();
  const sender = senderFor(options, stop.signal);
  pruneStates();
  const skippedBytes = await (options.follow
    ? followAll(sender, paths, options, stop)
    : sendEach(sender, paths, options));
  const { total, client } = sender;
  const showsTop = !options.json && !options.dryRun && !options.follow && total.accepted > 0;
  report(options, { ...total, skippedBytes }, () => printTotal(total, skippedBytes, options.dryRun));
  // The log is stored, so a failure to show it is no error. A shipper's token may not be allowed to read.
  if (showsTop) await showBusiest(client, total).catch(() => say("", `Dashboard: ${client.url}/`));
  if (showsTop && total.domains.join() === "_other")
    warn("Lines that name no host count under _other. --domain example.com gives them one.");
}

async function showBusiest(client: Client, total: LogTotal): Promise<void> {
  const ranked = async () => (await client.call("GET /v1/domains")).domains.map(({ name }) => name);
  const listed = total.domains.length === 1 ? total.domains : await ranked();
  const busiest = listed.find((name) => total.domains.includes(name));
  if (busiest) printOverview(client.url, await readOverview(client, busiest, { limit: 5 }), {});
  if (total.domains.length > 1)
    say(`The log has ${plural(total.domains.length, "domain")}. \`edgetally top\` lists them.`);
}
