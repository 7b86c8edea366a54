// Follows one path through rotations. Checkpoints keep any file from being sent twice, so the job here is to miss none.
import { realpath } from "node:fs/promises";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { formatBytes } from "../../client/format.ts";
import { canCut, PAUSE } from "../../client/parts.ts";
import { adviceIfUnreadable } from "../../platform/signatures.ts";
import { Input, TruncatedError } from "../files/input.ts";
import { hashOf, isLockedHere, readState, writeState } from "../files/state-files.ts";
import { UsageError, warn } from "../output.ts";
import { BusyError, unconfirmedBytes } from "./checkpoint.ts";
import { FinishedFiles, GRACE_POLLS, retryTimeMs } from "./finished-files.ts";
import {
  describeFile,
  type FoundFile,
  filesNamedBy,
  fingerprintOf,
  type Naming,
  namingShownBy,
  neighboursOf,
  usualNaming,
} from "./rotated-files.ts";
import type { Sender } from "./sender.ts";

const VERSION = 1;
/** How often a followed file is polled, and so how many requests a quiet one costs. */
export const POLL_MS = 1000;
/** After a gap of more than this many polls, as in an outage, the file may have been rotated twice. */
const RECENT_POLLS = 5;
const MAX_NAMINGS = 8;
const MAX_ENDED = 32;

interface State {
  version: number;
  /** The fingerprints of the rotated files that were there before the following began. They are not sent. */
  earlier: string[];
  /** The signatures of the rotated files that need no more reading. */
  done: string[];
  /** Other namings than the usual one, learnt from where rotated files were found. */
  namings: Naming[];
  /** The checkpoint of the log that was last at the path, and whether it has been seen among the rotated files. */
  current?: { name: string; isFound: boolean };
  /** The checkpoints of logs that were seen to end. A file at the path is never one of them, even if it reads alike. */
  ended: string[];
}

export interface FollowOptions {
  fromStart?: boolean;
  /** The fingerprints of the rotated files that were there when the following began. Left out, those that are there now. */
  earlier?: string[];
  /** How long the file may stand still before `run` returns. Left out, it is followed for ever. */
  idleAfterMs?: number;
  pollMs?: number;
  /** Gets each report of lines that may be lost. */
  onLoss?: (message: string) => void;
}

export class UnfollowableError extends UsageError {}

export async function checkFollowable(input: Input): Promise<void> {
  const head = await input.storedHead();
  if (canCut(head)) return;
  const advice = adviceIfUnreadable(head) ?? "It is compressed or is one JSON document. Send it without --follow";
  throw new UnfollowableError(`${input.name} cannot be followed. ${advice}.`);
}

/** Ends the reading of the live file without treating its last line as finished. */
class Interruption extends Error {}

export class Follower {
  /** What an earlier run had sent of the first file. */
  skippedBytes: number | undefined;
  /** Whether this path has been followed before, by this run or an earlier one. */
  hasBegun: boolean;
  readonly #stateName: string;
  readonly #state: State;
  readonly #pollMs: number;
  readonly #finished: FinishedFiles;
  /** Where the path leads, since rotated files lie beside a link's target. */
  #target: string;
  #fromStart: boolean;
  /** How the latest reading of the live file ended, if its log can have no more lines at this path. */
  #ending: "truncated" | "replaced" | undefined;
  /** Whether the live file was replaced during a long wait, in which another may have come and gone. */
  #mayHaveMissedFile = false;
  #searchesForCurrent = 0;
  #hasSentOthers = false;
  /** The `status` of the live file, while it has nothing to send and is not kept open. */
  #passedOver: string | undefined;
  /** Set while another sender has the live file. */
  #busyUntilMs = 0;

  constructor(
    private readonly sender: Sender,
    private readonly path: string,
    private readonly options: FollowOptions = {},
  ) {
    const { destination } = sender.options;
    this.#target = resolve(path);
    this.#stateName = `follow-${hashOf(`${destination}\n${this.#target}`)}`;
    const state = options.fromStart ? undefined : readState<State>(this.#stateName, VERSION);
    this.hasBegun = state !== undefined;
    this.#state = state ?? { version: VERSION, earlier: [], done: [], namings: [], ended: [] };
    this.#finished = new FinishedFiles(this.#state.done, sender.options.signal, (text) => this.#reportLoss(text));
    this.#pollMs = options.pollMs ?? POLL_MS;
    this.#fromStart = options.fromStart ?? false;
  }

  /** See `State`. */
  get namings(): Naming[] {
    return this.#state.namings;
  }

  /** Until the sender's signal aborts, or until the file is idle and nothing is left to send. */
  async run(): Promise<void> {
    if (!this.hasBegun) await this.#passOverEarlier(await this.#rotatedFiles(), this.options.earlier);
    this.hasBegun = true;
    for (;;) {
      for (const file of await this.#unreadFiles()) await this.#sendRotated(file);
      const file = await this.#describeLive();
      if (file && file.status !== this.#passedOver && Date.now() >= this.#busyUntilMs) await this.#tryLive(file.status);
      if (await this.#mayStop()) return;
      await this.#wait();
    }
  }

  /** `status` changes whenever the file must be read again. Once it is idle, an unfinished last line is sent. */
  async #describeLive(): Promise<{ status: string; isIdle: boolean } | undefined> {
    const file = await describeFile(this.path);
    if (!file) return undefined;
    const isIdle = file.modifiedMs < Date.now() - (this.options.idleAfterMs ?? Number.POSITIVE_INFINITY);
    return { status: `${file.signature} ${isIdle}`, isIdle };
  }

  async #tryLive(status: string): Promise<void> {
    const startMs = Date.now();
    try {
      if (await Input.using(this.path, (input) => this.#sendLive(input))) this.#passedOver = status;
    } catch (error) {
      const isBusy = error instanceof BusyError;
      if (isBusy && !error.isHere && this.#busyUntilMs === 0) warn(error.message);
      this.#busyUntilMs = isBusy ? retryTimeMs(startMs) : 0;
      const isTemporary = [BusyError, TruncatedError, Interruption].some((kind) => error instanceof kind);
      if (!isTemporary && !Input.isMissing(error)) throw error;
    }
  }

  async #mayStop(): Promise<boolean> {
    if (this.options.idleAfterMs === undefined) return false;
    const file = await this.#describeLive();
    if (file && !(file.isIdle && file.status === this.#passedOver)) return false;
    return (await this.#unreadFiles()).length === 0 && !this.#finished.willTryAgain;
  }

  /** Whether `input` has stood still for so long that it need not be kept open. */
  async #isIdle(input: Input): Promise<boolean> {
    const { idleAfterMs } = this.options;
    return idleAfterMs !== undefined && !(await input.hasGrownWithin(idleAfterMs));
  }

  #wait(): Promise<void> {
    return sleep(this.#pollMs, undefined, { signal: this.sender.options.signal });
  }

  #save(change: Partial<State> = {}): void {
    Object.assign(this.#state, change);
    if (this.sender.options.destination) writeState(this.#stateName, this.#state);
  }

  async #rotatedFiles(namings?: Naming[]): Promise<FoundFile[]> {
    // Without checkpoints, as in a dry run, a rotated file would be sent whole again.
    if (!this.sender.options.destination) return [];
    this.#target = await realpath(this.path).catch(() => this.#target);
    const files = await filesNamedBy(namings ?? [usualNaming(this.#target), ...this.#state.namings]);
    return files.filter(({ path }) => path !== this.#target);
  }

  async #unreadFiles(): Promise<FoundFile[]> {
    return this.#finished.unread(await this.#rotatedFiles());
  }

  /**
   * Notes which of `files` are older than anything that was sent. An earlier `send` may have stopped in any of them.
   * With `among`, only those with one of these fingerprints can be.
   */
  async #passOverEarlier(files: FoundFile[], among?: string[]): Promise<void> {
    let sentUntilMs = Number.POSITIVE_INFINITY;
    const fingerprints = new Map<FoundFile, string>();
    for (const file of files) {
      const fingerprint = await Input.ifReadable(file.path, fingerprintOf);
      if (fingerprint && (among?.includes(fingerprint) ?? true)) fingerprints.set(file, fingerprint);
    }
    for (const { path, modifiedMs } of this.#fromStart ? [] : [...fingerprints.keys()].reverse()) {
      if (!(await Input.ifReadable(path, (input) => this.sender.checkpointOf(input)))) continue;
      sentUntilMs = modifiedMs;
      break;
    }
    for (const [{ modifiedMs }, fingerprint] of fingerprints) {
      if (modifiedMs < sentUntilMs) this.#state.earlier.push(fingerprint);
    }
    this.#save();
  }

  async #sendRotated(file: FoundFile): Promise<void> {
    await this.#finished.read(file, async (input) => {
      const isEarlier = this.#state.earlier.includes(await fingerprintOf(input));
      return isEarlier && !(await this.sender.checkpointOf(input)) ? false : this.#sendRest(input);
    });
    this.#save({ done: this.#finished.done });
  }

  /** Says whether this is the checkpoint of the log that was last at the path. */
  #noteRotated(checkpoint: string | undefined): boolean {
    const { current } = this.#state;
    if (!current || checkpoint !== current.name) return false;
    this.#save({ current: { ...current, isFound: true } });
    return true;
  }

  /** Sends what is new in a rotated file. Says whether a half-written last line is left for later. */
  async #sendRest(input: Input): Promise<boolean> {
    const checkpoint = await this.sender.checkpointFor(input).catch((error) => {
      // A pattern may match the rotated file too, and then it is being sent as a log of its own.
      if (error instanceof BusyError) this.#noteRotated(error.checkpoint);
      throw error;
    });
    try {
      if (!this.#noteRotated(checkpoint.name) && !checkpoint.isCovered) this.#hasSentOthers = true;
      return await this.sender.sendRest(input, checkpoint);
    } finally {
      checkpoint.close();
    }
  }

  /** Sends the file that is now at the path, once the one before it is accounted for. Says whether it can be left until it changes. */
  async #sendLive(input: Input): Promise<boolean> {
    await checkFollowable(input);
    const { current, ended } = this.#state;
    const hasEnded = current && (this.#ending === "truncated" || (this.#ending && current.isFound));
    if (hasEnded && !ended.includes(current.name)) this.#save({ ended: [...ended, current.name].slice(-MAX_ENDED) });
    const checkpoint = await this.sender.checkpointFor(input, {
      fromStart: this.#fromStart,
      needsWholeRecord: !(await this.#isIdle(input)),
      ignored: this.#state.ended,
    });
    try {
      if (current && checkpoint.name !== current.name && !(await this.#accountFor(current))) return false;
      // It has no record yet, or so far it reads like the start of another log.
      const isUnknown = checkpoint.name ? checkpoint.isShorterCopy : this.sender.options.destination;
      if (isUnknown || input.sizeBytes === 0) return true;
      if (checkpoint.name && !this.#state.current) this.#save({ current: { name: checkpoint.name, isFound: false } });
      this.skippedBytes ??= checkpoint.knownBytes;
      [this.#fromStart, this.#ending, this.#busyUntilMs, this.#hasSentOthers] = [false, undefined, 0, false];
      // A pattern may match a copy of a live log, and a lock on the copy would hold that log up.
      if (checkpoint.isCovered && this.options.idleAfterMs !== undefined) return true;
      await this.sender.send(input, checkpoint, this.#grow(input));
      return this.#ending === undefined;
    } finally {
      checkpoint.close();
    }
  }

  /** The live file from its start and on as it grows, until it is replaced, truncated or idle, or a rotated file needs reading. */
  async *#grow(input: Input): AsyncGenerator<Uint8Array | typeof PAUSE> {
    let polledMs = Date.now();
    const notePoll = (isReplaced: boolean) => {
      this.#mayHaveMissedFile =
        isReplaced && (this.#mayHaveMissedFile || Date.now() - polledMs > RECENT_POLLS * this.#pollMs);
      polledMs = Date.now();
    };
    try {
      for (let pieces = input.read(), isLastPoll = false; ; pieces = input.readAppended()) {
        const { position } = input;
        yield* pieces;
        yield PAUSE;
        if (isLastPoll) break;
        const hasUnread = (await this.#unreadFiles()).some(({ inode }) => inode !== input.inode);
        const atPath = await describeFile(this.path);
        const isReplaced = atPath?.inode !== input.inode;
        notePoll(isReplaced);
        if (hasUnread && !isReplaced) {
          // A truncation must be noticed first, since it says that the log has ended.
          yield* input.readAppended();
          throw new Interruption();
        }
        // A server writes to the renamed file until it opens the new one.
        isLastPoll = isReplaced && (Boolean(atPath?.sizeBytes) || (hasUnread && input.position === position));
        if (!isLastPoll && (await this.#isIdle(input))) return;
        await this.#wait();
      }
      notePoll(true);
      this.#ending = "replaced";
    } catch (error) {
      if (error instanceof TruncatedError) this.#ending = "truncated";
      if (!this.sender.options.signal.aborted) yield PAUSE;
      throw error;
    }
  }

  /** Finds the rotated copy of the log that was at the path, or reports a loss. Gives false while the search goes on. */
  async #accountFor({ name, isFound }: NonNullable<State["current"]>): Promise<boolean> {
    const bytes = isLockedHere(name) ? 0 : unconfirmedBytes(name);
    const isUntried = (file: FoundFile) => this.#finished.isUntried(file);
    if ((!isFound || bytes > 0) && (await this.#unreadFiles()).some(isUntried)) return false;
    if (isFound) {
      if (bytes > 0 && ++this.#searchesForCurrent < GRACE_POLLS) return false;
      if (bytes > 0)
        this.#reportLoss(
          `${formatBytes(bytes)} of ${this.path} may be missing: they were under way, and its rotated copy ends before they do.`,
        );
    } else {
      const wasReadToItsEnd = this.#ending === "replaced" && !this.#hasSentOthers && !this.#mayHaveMissedFile;
      if (await this.#searchFor(name)) return false;
      if (!wasReadToItsEnd && ++this.#searchesForCurrent < GRACE_POLLS) return false;
      if (!wasReadToItsEnd) {
        this.#reportLoss(
          `${this.path} was rotated, and there is no plain, gzip or zstd copy of it in its directory or just below. ` +
            "Lines that were written since it was last read may be missing. If there is a copy elsewhere, send that.",
        );
      }
    }
    this.#searchesForCurrent = 0;
    this.#save({ current: undefined });
    return true;
  }

  /** Looks for the log with the checkpoint `name` under any name. From then on, files that are named alike are read. */
  async #searchFor(name: string): Promise<boolean> {
    const watched = new Set((await this.#rotatedFiles()).map(({ path }) => path));
    for (const { path } of await neighboursOf(this.#target)) {
      if (path === this.#target || (await Input.ifReadable(path, (input) => this.sender.checkpointOf(input))) !== name)
        continue;
      // A copy may have been read before the log itself, and so before it was known as the current one.
      if (watched.has(path)) return this.#noteRotated(name);
      const naming = namingShownBy(path, this.#target);
      if (this.#state.namings.some((known) => JSON.stringify(known) === JSON.stringify(naming))) continue;
      this.#state.namings = [...this.#state.namings, naming].slice(-MAX_NAMINGS);
      await this.#passOverEarlier((await this.#rotatedFiles([naming])).filter((file) => !watched.has(file.path)));
      return true;
    }
    return false;
  }

  #reportLoss(message: string): void {
    (this.options.onLoss ?? warn)(message);
  }
}
