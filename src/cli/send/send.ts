import { readFileSync } from "node:fs";
import { formatBytes, formatCount, plural } from "../../client/format.ts";
import type { Client, LogTotal, SourceSettings } from "../../client/index.ts";
import type { LogQuery } from "../../client/logs.ts";
import { type ConnectionOptions, connect, findService } from "../connection.ts";
import { checkHasInput, Input } from "../files/input.ts";
import { pruneStates } from "../files/state-files.ts";
import { listErrors, report, say, UsageError, warn } from "../output.ts";
import { printOverview, readOverview } from "../questions/top.ts";
import { BusyError } from "./checkpoint.ts";
import { destinationName, findDestination, stopsIfReplaced } from "./destination.ts";
import { LogCheck } from "./log-check.ts";
import { depthAdvice, isPipe, Selection } from "./selection.ts";
import { Sender } from "./sender.ts";
import { Watcher } from "./watcher.ts";

interface SendOptions extends ConnectionOptions, LogQuery {
  follow?: boolean;
  fromStart?: boolean;
  settings?: string;
  parallel: number;
}

interface Sent {
  sender: Sender;
  /** The bytes that needed no sending. */
  skippedBytes: number;
}

function settingsToTry({ settings: path, dryRun }: SendOptions): SourceSettings | undefined {
  if (path === undefined) return undefined;
  if (!dryRun) throw new UsageError("--settings needs --dry-run. To count under them, save them as a source.");
  try {
    const settings = JSON.parse(new TextDecoder().decode(readFileSync(path)));
    if (settings?.constructor === Object) return settings;
    throw new Error("it holds no object");
  } catch (error) {
    const advice = '--settings takes a file such as {"logFormat": "$host $status"}.';
    throw new UsageError(`Cannot read settings as JSON from ${path}: ${(error as Error).message}. ${advice}`);
  }
}

async function senderFor(options: SendOptions, stop: AbortController): Promise<Sender> {
  const { domain, format, timeZone, source, dryRun, follow, parallel } = options;
  const { signal } = stop;
  const query = { domain, format, timeZone, source, dryRun, settings: settingsToTry(options) };
  const retries = follow ? Number.POSITIVE_INFINITY : undefined;
  const found = dryRun ? undefined : await findDestination(connect(options, retries), options, signal);
  const guard =
    follow && found?.deploymentId ? stopsIfReplaced(connect(options, 0), found.deploymentId, stop) : undefined;
  const client = connect(options, retries, guard);
  return new Sender(client, { query, ...found, parallel, follow, signal });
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

/** Sends what the selection holds now. */
async function sendOnce(selection: Selection, options: SendOptions, stop: AbortController): Promise<Sent> {
  // Every name is checked first, so that a typing mistake is not found only after a long upload.
  for (const path of selection.paths) await Input.check(path);
  const files = await selection.list();
  const [unmatched] = selection.unmatched(files);
  if (unmatched) throw new UsageError(`Nothing matches ${unmatched}.${depthAdvice(unmatched)}`);
  const matched = files.filter(({ path }) => selection.includes(path) && !selection.nameOf(path));
  const sender = await senderFor(options, stop);
  const check = new LogCheck(sender);
  const logs = [];
  for (const { path } of matched) if (await Input.using(path, (input) => check.passes(input))) logs.push(path);
  if (selection.paths.length + logs.length === 0 && check.hasRefused) {
    throw new UsageError(`No file in ${selection.given.join(" or ")} is an access log that can be read.`);
  }
  return { sender, skippedBytes: await sendEach(sender, [...selection.paths, ...logs], options) };
}

/** Runs until `stop` aborts or, if every path is a pipe, until they end. */
async function followAll(given: string[], options: SendOptions, stop: AbortController): Promise<Sent> {
  const pipes = given.filter(isPipe);
  const selection = new Selection(given.filter((path) => !isPipe(path)));
  const address = options.dryRun ? undefined : destinationName(connect(options), options);
  const watcher = selection.given.length > 0 ? new Watcher(selection, address, options) : undefined;
  await watcher?.begin();
  const sender = await senderFor(options, stop);
  // A read from a pipe cannot be interrupted, so with one the signals keep their default effect, and end the process.
  if (pipes.length === 0) for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort());
  let skippedBytes = 0;
  async function sendPipe(path: string): Promise<void> {
    const bytes = await sendEach(sender, [path], options);
    skippedBytes += bytes;
  }
  try {
    await Promise.all([watcher?.run(sender), ...pipes.map(sendPipe)]);
  } catch (error) {
    if (!stop.signal.aborted) {
      stop.abort();
      throw error;
    }
    if (stop.signal.reason instanceof UsageError) throw stop.signal.reason;
    await watcher?.settled();
  }
  return { sender, skippedBytes: skippedBytes + (watcher?.skippedBytes ?? 0) };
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

export async function send(files: string[], asGiven: SendOptions): Promise<void> {
  // A local service that stops no longer says where it is, so that is looked up only once.
  const options = { ...asGiven, ...findService(asGiven) };
  const given = checkHasInput(files, "a log file");
  const stop = new AbortController();
  pruneStates();
  const { sender, skippedBytes } = await (options.follow
    ? followAll(given, options, stop)
    : sendOnce(new Selection(given), options, stop));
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
