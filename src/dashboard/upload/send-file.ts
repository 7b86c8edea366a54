// Takes one file from the user's choice to its result.
import { type Client, EdgetallyError, type LogTotal } from "../../client/index.ts";
import { emptyTotal, isAllBad, type SendOptions, sendParts } from "../../client/logs.ts";
import { cutAtLineEnds } from "../../client/parts.ts";
import { openCheckpoint } from "./checkpoints.ts";
import { contentOf, type LogContent, linesOf } from "./content.ts";

export interface FileChoices {
  source?: string;
  /** For lines that name no host. An empty one sends them as they are. */
  domain?: string;
  fromStart?: boolean;
}

export interface FileStatus {
  stage: "waiting" | "checking" | "asking" | "sending" | "sent" | "unreadable" | "refused" | "failed";
  /** How far its stage has come. */
  share?: number;
  /** What became of the lines that the service has answered for. */
  total?: LogTotal;
  /** The texts of the lines in `total.errors`. */
  lines?: Map<number, string>;
  /** The bytes that this browser had sent before. */
  knownBytes?: number;
  /** Why it failed, or why it is being tried again. */
  trouble?: string;
}

interface Context {
  client: Client;
  deploymentId: string;
  signal: AbortSignal;
  report(change: Partial<FileStatus>): void;
}

/** Lines counted under `_other` cannot be moved, so a dry run looks for one without a host before any is stored. */
async function lacksHost(client: Client, log: LogContent, cuts: number[], options: SendOptions): Promise<boolean> {
  let isFound = false;
  async function* untilFound() {
    for await (const part of cutAtLineEnds(log.pieces(), { cuts })) {
      if (isFound) return;
      yield part;
    }
  }
  const onSent: SendOptions["onSent"] = (part, total) => {
    isFound = Boolean(total.withoutHost);
    options.onSent?.(part, total);
  };
  await sendParts(client, untilFound(), { ...options, dryRun: true, onSent }).catch((error) => {
    // A token for some domains is refused the lines that have none.
    if (!isAllBad(error) || !error.problem.withoutHost) throw error;
    isFound = true;
  });
  return isFound;
}

async function send(
  log: LogContent,
  { source, domain, fromStart }: FileChoices,
  context: Context,
): Promise<FileStatus> {
  const { client, deploymentId, signal, report } = context;
  const checkpoint = await openCheckpoint(log, JSON.stringify([deploymentId, source ?? "default"]), fromStart);
  const { progress } = checkpoint;
  const { knownBytes, cuts } = progress;
  if (progress.isCovered) return { stage: "sent", total: emptyTotal(), knownBytes };
  checkpoint.domain ??= domain;
  if (checkpoint.domain === undefined) {
    const onSent = ({ end }: { end: number }) => report({ share: end / log.bytes, trouble: undefined });
    if (await lacksHost(client, log, cuts, { source, signal, skipBytes: knownBytes, onSent }))
      return { stage: "asking" };
  }
  report({ stage: "sending", share: knownBytes / log.bytes, knownBytes });
  const total = await progress.send(client, cutAtLineEnds(log.pieces(), { cuts }), {
    ...{ source, signal, domain: checkpoint.domain || undefined },
    onSent: ({ end }, sum) => report({ share: end / log.bytes, total: { ...sum }, trouble: undefined }),
  });
  return { stage: "sent", total };
}

/** Such as a damaged file or a ZIP archive, which another try would not help. */
const isFaultOfFile = (error: unknown) =>
  error instanceof RangeError || (error instanceof EdgetallyError && [400, 413, 415].includes(error.status));

export async function sendFile(file: File, choices: FileChoices, context: Context): Promise<void> {
  context.report({ stage: "checking" });
  try {
    const log = await contentOf(file, context.signal);
    const status = await send(log, choices, context).catch((error): FileStatus => {
      if (!isAllBad(error)) throw error;
      return { stage: "unreadable", total: error.problem as LogTotal };
    });
    const numbers = status.total?.errors.map(({ line }) => line) ?? [];
    // The file may have changed on disk by now, and the result holds without its lines.
    const lines = await linesOf(log, numbers).catch(() => undefined);
    context.report({ ...status, lines, trouble: undefined });
  } catch (error) {
    context.report({ stage: isFaultOfFile(error) ? "refused" : "failed", trouble: (error as Error).message });
  }
}
