import { formatBytes, formatCount, plural } from "../client/format.ts";
import type { Client, LogTotal } from "../client/index.ts";
import { addToTotal, emptyTotal, type LogQuery, sendParts } from "../client/logs.ts";
import { cutAtLineEnds, PART_BYTES } from "../client/parts.ts";
import { isLoopback } from "../client/transport.ts";
import { Checkpoint, pruneCheckpoints } from "./checkpoint.ts";
import { type ConnectionOptions, connect, findService } from "./connection.ts";
import { checkHasInput, Input, withPauses } from "./input.ts";
import { listErrors, progress, report, say, UsageError, warn } from "./output.ts";
import { printOverview, readOverview } from "./top.ts";

/** A pipe that takes longer than this to fill a part is a live one, and its lines should not wait. */
const PIPE_PAUSE_MS = 5000;

interface SendOptions extends ConnectionOptions, LogQuery {
  follow?: boolean;
  fromStart?: boolean;
  parallel: number;
}

class Sender {
  readonly total = emptyTotal();
  skippedBytes = 0;
  readonly #stop = new AbortController();
  readonly #query: LogQuery;
  readonly #destination: string;

  constructor(
    readonly client: Client,
    private readonly options: SendOptions,
  ) {
    const { domain, format, source, dryRun } = options;
    const { url, token } = findService(options);
    this.#query = { domain, format, source, dryRun };
    // A local service that has a new token has new data too, while a deployed one's tokens come and go.
    this.#destination = JSON.stringify([client.url, isLoopback(url) && token, domain, source ?? "default"]);
  }

  stop(): void {
    this.#stop.abort();
  }

  async sendAll(paths: string[]): Promise<void> {
    if (!this.options.follow) for (const path of paths) await this.#send(path);
    else await Promise.all(paths.map((path) => this.#follow(path)));
  }

  async #follow(path: string): Promise<void> {
    try {
      // Only the first file at a path can have been sent before: the next is new, even if it starts alike.
      for (let resumes = !this.options.fromStart; await this.#send(path, resumes); ) resumes = false;
    } catch (error) {
      if (this.#stop.signal.aborted) return;
      this.stop();
      throw error;
    }
  }

  /** Returns whether the path names a file, which another may replace. */
  async #send(path: string, resumes = !this.options.fromStart): Promise<boolean> {
    const { follow, dryRun, parallel } = this.options;
    const { signal } = this.#stop;
    const input = await Input.open(path);
    const isFile = input.sizeBytes !== undefined;
    const checkpoint = new Checkpoint(isFile && !dryRun ? this.#destination : undefined);
    const draw = progress(input.name);
    let sent = emptyTotal();
    try {
      await checkpoint.find(input, resumes);
      this.skippedBytes += checkpoint.sentBytes;
      const live = () => (isFile ? input.follow(signal) : withPauses(input.read(), PIPE_PAUSE_MS, PART_BYTES));
      const parts = cutAtLineEnds(isFile && !follow ? input.read() : live(), { cuts: checkpoint.cuts });
      await sendParts(this.client, checkpoint.track(parts), {
        ...this.#query,
        ...{ signal, keepGoing: follow, skipBytes: checkpoint.sentBytes, parallel: follow ? 1 : parallel },
        onSent: (part, total) => {
          checkpoint.markSent(part);
          if (follow) warnOfNewRefusals(input.name, sent, total);
          sent = { ...total, errors: [...total.errors] };
          draw(plural(total.accepted, "line"), input.position, follow ? undefined : input.sizeBytes);
        },
      });
      return isFile;
    } catch (error) {
      if (error instanceof Error && !signal.aborted) {
        const resume = isFile && sent.accepted > 0 ? " Run the same command again to go on from there." : "";
        const before = sent.accepted > 0 ? ` ${plural(sent.accepted, "line")} went before that.` : "";
        error.message = `${error instanceof UsageError ? "" : `${input.name}: `}${error.message}${before}${resume}`;
      }
      throw error;
    } finally {
      addToTotal(this.total, { ...sent, errors: sent.errors.map((error) => ({ ...error, file: input.name })) });
      await input.close();
    }
  }
}

function warnOfNewRefusals(name: string, before: LogTotal, now: LogTotal): void {
  for (const { line, reason } of now.errors.slice(before.errors.length)) warn(`${name}:${line}: ${reason}`);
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
  // A slip in the last name should not be found after the first gigabyte.
  for (const path of paths) await Input.check(path);
  const sender = new Sender(connect(options, options.follow ? Number.POSITIVE_INFINITY : undefined), options);
  if (options.follow && !paths.includes("-"))
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => sender.stop());
  pruneCheckpoints();
  await sender.sendAll(paths);
  const { total, skippedBytes, client } = sender;
  const showsTop = !options.json && !options.dryRun && !options.follow && total.accepted > 0;
  report(options, { ...total, skippedBytes }, () => printTotal(total, skippedBytes, options.dryRun));
  // The log is in, so nothing that goes wrong in showing it is a failure. A shipper's token may not read at all.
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
