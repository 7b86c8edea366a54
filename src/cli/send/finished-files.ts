// Reads files that are no longer written to, such as rotated ones, once each, and tries again those that cannot be read yet.
import { EdgetallyError } from "../../client/index.ts";
import { Input } from "../files/input.ts";
import { BusyError } from "./checkpoint.ts";
import type { FoundFile } from "./rotated-files.ts";
import { FINISHED_AFTER_MS } from "./sender.ts";

/** A rotation has several steps. A file that is missing or unreadable is reported once it has been so for this many polls. */
export const GRACE_POLLS = 3;
const MAX_RETRY_WAIT_MS = 30_000;

/** When to repeat work that began at `startMs`. Recognising a file reads all of it, so a large one is not tried at every poll. */
export const retryTimeMs = (startMs: number) => Date.now() + Math.min(10 * (Date.now() - startMs), MAX_RETRY_WAIT_MS);

export class FinishedFiles {
  #done: Set<string>;
  /** By signature, the files that could not be finished yet. */
  #postponed = new Map<string, { untilMs: number; failures: number }>();

  constructor(
    done: string[],
    private readonly signal: AbortSignal,
    private readonly onLoss: (message: string) => void,
  ) {
    this.#done = new Set(done);
  }

  /** The signatures of the files that need no more reading. */
  get done(): string[] {
    return [...this.#done];
  }

  get willTryAgain(): boolean {
    return [...this.#postponed.values()].some(({ untilMs }) => Number.isFinite(untilMs));
  }

  isUntried({ signature }: FoundFile): boolean {
    return !this.#postponed.has(signature);
  }

  /** Those of `files` that should be read now. Files that are not among them are forgotten. */
  unread(files: FoundFile[]): FoundFile[] {
    const present = new Set(files.map(({ signature }) => signature));
    this.#done = new Set(this.done.filter((signature) => present.has(signature)));
    this.#postponed = new Map([...this.#postponed].filter(([signature]) => present.has(signature)));
    return files.filter(
      ({ signature }) => !this.#done.has(signature) && (this.#postponed.get(signature)?.untilMs ?? 0) <= Date.now(),
    );
  }

  /** `send` says whether it has left a half-written last line for later. */
  async read({ path, inode, signature }: FoundFile, send: (input: Input) => Promise<boolean>): Promise<void> {
    const startMs = Date.now();
    try {
      await Input.using(path, async (input) => {
        // If it was renamed since it was listed, the next listing has it.
        if (input.inode !== inode) return;
        if (await send(input)) this.#postponed.set(signature, { untilMs: Date.now() + FINISHED_AFTER_MS, failures: 0 });
        else {
          this.#postponed.delete(signature);
          this.#done.add(signature);
        }
      });
    } catch (error) {
      if (error instanceof EdgetallyError || this.signal.aborted) throw error;
      if (Input.isMissing(error)) return;
      const isBusy = error instanceof BusyError;
      const failures = (this.#postponed.get(signature)?.failures ?? 0) + (isBusy ? 0 : 1);
      const givesUp = failures >= GRACE_POLLS;
      if (givesUp) this.onLoss(`${(error as Error).message} Lines that were rotated into it may be missing.`);
      const untilMs = givesUp ? Number.POSITIVE_INFINITY : retryTimeMs(isBusy ? startMs : Date.now());
      this.#postponed.set(signature, { untilMs, failures });
    }
  }
}
