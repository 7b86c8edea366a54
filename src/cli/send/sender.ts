import { plural } from "../../client/format.ts";
import type { Client, LogTotal } from "../../client/index.ts";
import { addToTotal, emptyTotal, type LogQuery, type SendOptions } from "../../client/logs.ts";
import { cutAtLineEnds, PART_BYTES, type Pieces } from "../../client/parts.ts";
import { MAX_LISTED_ERRORS } from "../../platform/limits/platform.ts";
import { KB } from "../../platform/units.ts";
import { type Input, startsWithHole, withPauses } from "../files/input.ts";
import { progress, UsageError, warn } from "../output.ts";
import { adoptCheckpoints, Checkpoint, type CheckpointOptions, checkpointOf } from "./checkpoint.ts";
import { withoutHalfLine } from "./last-line.ts";

/** A pipe that takes longer than this to fill a part is a live one, and its lines should not wait. */
const PIPE_PAUSE_MS = 5000;
/** A file that has not changed for this long is finished, whatever its last line looks like. */
export const FINISHED_AFTER_MS = 600_000;

interface SenderOptions {
  query: LogQuery & Pick<SendOptions, "settings">;
  /** Names the service, domain and source, which have checkpoints of their own. Without it, nothing is remembered. */
  destination?: string;
  /** The names under which earlier releases may have kept its checkpoints. */
  formerDestinations?: string[];
  parallel: number;
  follow?: boolean;
  signal: AbortSignal;
}

/** Sends what is new in each log that it is given, and adds up the replies. */
export class Sender {
  readonly total = emptyTotal();

  constructor(
    readonly client: Client,
    readonly options: SenderOptions,
  ) {}

  async checkpointFor(input: Input, options?: CheckpointOptions): Promise<Checkpoint> {
    const { destination } = this.options;
    if (!destination) return new Checkpoint();
    await this.#honourOldCheckpoints(input, destination);
    return Checkpoint.open(input, destination, options);
  }

  /** The name of the checkpoint that `input` has, if any of it was ever sent. */
  async checkpointOf(input: Input): Promise<string | undefined> {
    const { destination } = this.options;
    if (!destination) return undefined;
    await this.#honourOldCheckpoints(input, destination);
    return checkpointOf(input, destination);
  }

  async #honourOldCheckpoints(input: Input, destination: string): Promise<void> {
    const adopt = async () => {
      for (const former of this.options.formerDestinations ?? []) await adoptCheckpoints(input, former, destination);
    };
    // Release 0.2.0 sent zstd and holes as they are, so its checkpoint of such a file is of those bytes.
    input.isLegacyRead = true;
    if ((await input.compression()) === "zstd" || (input.isFile && startsWithHole(await input.head(KB)))) {
      await adopt();
      if (await checkpointOf(input, destination)) return;
    }
    input.isLegacyRead = false;
    await adopt();
  }

  /** Sends as much as `input` holds now. Says whether a half-written last line is left for later. */
  async sendRest(input: Input, checkpoint: Checkpoint): Promise<boolean> {
    if (checkpoint.isCovered) return false;
    return this.send(
      input,
      checkpoint,
      input.isFile ? input.read() : withPauses(input.read(), PIPE_PAUSE_MS, PART_BYTES),
    );
  }

  /** As `sendRest`, for `pieces` that read `input` from its start. */
  async send(input: Input, checkpoint: Checkpoint, pieces: Pieces): Promise<boolean> {
    const { query, follow, parallel, signal } = this.options;
    const { cuts } = checkpoint;
    const draw = progress(input.name);
    let sent = emptyTotal();
    let leavesLastLine = false;
    const parts = withoutHalfLine(cutAtLineEnds(pieces, { cuts }), cuts, async () => {
      leavesLastLine = await input.hasGrownWithin(FINISHED_AFTER_MS);
      return leavesLastLine;
    });
    try {
      await checkpoint.send(this.client, parts, {
        ...query,
        ...{ signal, keepGoing: follow, parallel: follow ? 1 : parallel },
        onSent: (_part, total) => {
          if (follow) warnOfNewRefusals(input.name, sent, total);
          sent = { ...total, errors: [...total.errors] };
          draw(plural(total.accepted, "line"), input.position, follow ? undefined : input.sizeBytes);
        },
      });
      return leavesLastLine;
    } catch (error) {
      if (error instanceof Error && !signal.aborted) {
        const resume = input.isFile && sent.accepted > 0 ? " Run the same command again to go on from there." : "";
        const before = sent.accepted > 0 ? ` ${plural(sent.accepted, "line")} went before that.` : "";
        error.message = `${error instanceof UsageError ? "" : `${input.name}: `}${error.message}${before}${follow ? "" : resume}`;
      }
      throw error;
    } finally {
      addToTotal(this.total, { ...sent, errors: sent.errors.map((error) => ({ ...error, file: input.name })) });
    }
  }
}

function warnOfNewRefusals(name: string, before: LogTotal, now: LogTotal): void {
  for (const { line, reason } of now.errors.slice(before.errors.length)) warn(`${name}:${line}: ${reason}`);
  if (before.rejected <= MAX_LISTED_ERRORS && now.rejected > MAX_LISTED_ERRORS)
    warn(`More lines of ${name} are refused, and are not listed. The source's intake counts them by cause.`);
}
