// Follows one path through rotations. Checkpoints keep any file from being sent twice, so the job here is to miss none.
import { realpath } from "node:fs/promises";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { formatBytes } from "../../client/format.ts";
import { EdgetallyError } from "../../client/index.ts";
import { canCut, PAUSE } from "../../client/parts.ts";
import { KB } from "../../platform/units.ts";
import { Input, TruncatedError } from "../files/input.ts";
import { hashOf, readState, writeState } from "../files/state-files.ts";
import { UsageError, warn } from "../output.ts";
import { BusyError, checkpointOf, unconfirmedBytes } from "./checkpoint.ts";
import {
  describeFile,
  type FoundFile,
  filesNamedBy,
  type Naming,
  namingShownBy,
  neighboursOf,
  usualNaming,
} from "./rotated-files.ts";
import { FINISHED_AFTER_MS, type Sender } from "./sender.ts";

const VERSION = 1;
/** How often a followed file is polled, and so how many requests a quiet one costs. */
const POLL_MS = 1000;
/** A rotation has several steps. A file that is missing or unreadable is reported once it has been so for this many polls. */
const PATIENCE_POLLS = 3;
/** After a gap of more than this many polls, as in an outage, the file may have been rotated twice. */
const RECENT_POLLS = 5;
const FINGERPRINT_BYTES = 64 * KB;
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

interface FollowOptions {
  fromStart?: boolean;
  pollMs?: number;
  /** Gets each report of lines that may be lost. */
  onLoss?: (message: string) => void;
}

export class UnfollowableError extends UsageError {}

/** Ends the reading of the live file without treating its last line as finished. */
class Interruption extends Error {}

async function fingerprintOf(input: Input): Promise<string> {
  let head = Buffer.alloc(0);
  for await (const piece of input.peek()) {
    head = Buffer.concat([head, piece.subarray(0, FINGERPRINT_BYTES - head.length)]);
    if (head.length === FINGERPRINT_BYTES) break;
  }
  return hashOf(head);
}

/** Gives nothing if the file cannot be read, as happens while it is being deleted or compressed. */
const ifReadable = <Result>(path: string, read: (input: Input) => Promise<Result>) =>
  Input.using(path, read).catch(() => undefined);

export class Follower {
  /** What an earlier run had sent of the first file. */
  skippedBytes: number | undefined;
  /** Whether an earlier run followed this path. */
  readonly resumes: boolean;
  readonly #stateName: string;
  readonly #state: State;
  readonly #pollMs: number;
  /** Where the path leads, since rotated files lie beside a link's target. */
  #target: string;
  #fromStart: boolean;
  /** By signature, the rotated files that could not be finished yet. */
  #postponed = new Map<string, { untilMs: number; failures: number }>();
  /** How the latest reading of the live file ended, if its log can have no more lines at this path. */
  #ending: "truncated" | "replaced" | undefined;
  /** Whether the live file was replaced during a long wait, in which another may have come and gone. */
  #mayHaveMissedFile = false;
  #searchesForCurrent = 0;
  #hasSentOthers = false;
  #isBusy = false;

  constructor(
    private readonly sender: Sender,
    private readonly path: string,
    private readonly options: FollowOptions = {},
  ) {
    const { destination } = sender.options;
    this.#target = resolve(path);
    this.#stateName = `follow-${hashOf(`${destination}\n${this.#target}`)}`;
    const state = options.fromStart ? undefined : readState<State>(this.#stateName, VERSION);
    this.resumes = state !== undefined;
    this.#state = state ?? { version: VERSION, earlier: [], done: [], namings: [], ended: [] };
    this.#pollMs = options.pollMs ?? POLL_MS;
    this.#fromStart = options.fromStart ?? false;
  }

  /** Until the sender's signal aborts. */
  async run(): Promise<never> {
    if (!this.resumes) await this.#passOverEarlier(await this.#rotatedFiles());
    for (;;) {
      for (const file of await this.#unreadFiles()) await this.#sendRotated(file);
      try {
        if (await describeFile(this.path)) await Input.using(this.path, (input) => this.#sendLive(input));
      } catch (error) {
        if (error instanceof BusyError && !this.#isBusy) warn(error.message);
        this.#isBusy = error instanceof BusyError;
        const isTemporary = [BusyError, TruncatedError, Interruption].some((kind) => error instanceof kind);
        if (!isTemporary && !Input.isMissing(error)) throw error;
      }
      await this.#wait();
    }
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
    const files = await this.#rotatedFiles();
    const present = new Set(files.map(({ signature }) => signature));
    const done = new Set(this.#state.done.filter((signature) => present.has(signature)));
    this.#state.done = [...done];
    this.#postponed = new Map([...this.#postponed].filter(([signature]) => present.has(signature)));
    return files.filter(
      ({ signature }) => !done.has(signature) && (this.#postponed.get(signature)?.untilMs ?? 0) <= Date.now(),
    );
  }

  #checkpointOf(input: Input): Promise<string | undefined> {
    return checkpointOf(input, this.sender.options.destination as string);
  }

  /** Notes which of `files` are older than anything that was sent. An earlier `send` may have stopped in any of them. */
  async #passOverEarlier(files: FoundFile[]): Promise<void> {
    let sentUntilMs = Number.POSITIVE_INFINITY;
    for (const { path, modifiedMs } of this.#fromStart ? [] : files.toReversed()) {
      if (!(await ifReadable(path, (input) => this.#checkpointOf(input)))) continue;
      sentUntilMs = modifiedMs;
      break;
    }
    for (const { path } of files.filter(({ modifiedMs }) => modifiedMs < sentUntilMs)) {
      const fingerprint = await ifReadable(path, fingerprintOf);
      if (fingerprint) this.#state.earlier.push(fingerprint);
    }
    this.#save();
  }

  async #sendRotated({ path, inode, signature }: FoundFile): Promise<void> {
    try {
      await Input.using(path, async (input) => {
        // If it was renamed since it was listed, the next listing has it.
        if (input.inode !== inode) return;
        const isEarlier = this.#state.earlier.includes(await fingerprintOf(input));
        const waits = (!isEarlier || (await this.#checkpointOf(input))) && (await this.#sendRest(input));
        if (waits) this.#postponed.set(signature, { untilMs: Date.now() + FINISHED_AFTER_MS, failures: 0 });
        else this.#save({ done: [...this.#state.done, signature] });
      });
    } catch (error) {
      if (error instanceof EdgetallyError || this.sender.options.signal.aborted) throw error;
      const failures = (this.#postponed.get(signature)?.failures ?? 0) + (error instanceof BusyError ? 0 : 1);
      const givesUp = failures >= PATIENCE_POLLS;
      if (givesUp) this.#reportLoss(`${(error as Error).message} Lines that were rotated into it may be missing.`);
      this.#postponed.set(signature, { untilMs: givesUp ? Number.POSITIVE_INFINITY : Date.now(), failures });
    }
  }

  /** Sends what is new in a rotated file. Says whether a half-written last line is left for later. */
  async #sendRest(input: Input): Promise<boolean> {
    const checkpoint = await this.sender.checkpointFor(input);
    try {
      const { current } = this.#state;
      if (current && checkpoint.name === current.name) this.#save({ current: { ...current, isFound: true } });
      else if (!checkpoint.isCovered) this.#hasSentOthers = true;
      return await this.sender.sendRest(input, checkpoint);
    } finally {
      checkpoint.close();
    }
  }

  /** Sends the file that is now at the path, once the one before it is accounted for. */
  async #sendLive(input: Input): Promise<void> {
    if (!canCut(await input.storedHead())) {
      throw new UnfollowableError(
        `${this.path} is compressed or is one JSON document, so it cannot be followed. Send it without --follow.`,
      );
    }
    const { current, ended } = this.#state;
    const hasEnded = current && (this.#ending === "truncated" || (this.#ending && current.isFound));
    if (hasEnded && !ended.includes(current.name)) this.#save({ ended: [...ended, current.name].slice(-MAX_ENDED) });
    const checkpoint = await this.sender.checkpointFor(input, {
      fromStart: this.#fromStart,
      needsWholeRecord: true,
      ignored: this.#state.ended,
    });
    try {
      if (current && checkpoint.name !== current.name && !(await this.#accountFor(current))) return;
      // It has no record yet, or so far it reads like the start of another log.
      const isUnknown = checkpoint.name ? checkpoint.isShorterCopy : this.sender.options.destination;
      if (isUnknown || input.sizeBytes === 0) return;
      if (checkpoint.name && !this.#state.current) this.#save({ current: { name: checkpoint.name, isFound: false } });
      this.skippedBytes ??= checkpoint.knownBytes;
      [this.#fromStart, this.#ending, this.#isBusy, this.#hasSentOthers] = [false, undefined, false, false];
      await this.sender.send(input, checkpoint, this.#grow(input));
    } finally {
      checkpoint.close();
    }
  }

  /** The live file from its start and on as it grows, until it is replaced or truncated, or a rotated file needs reading. */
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
    const bytes = unconfirmedBytes(name);
    const isUntried = ({ signature }: FoundFile) => !this.#postponed.has(signature);
    if ((!isFound || bytes > 0) && (await this.#unreadFiles()).some(isUntried)) return false;
    if (isFound) {
      if (bytes > 0 && ++this.#searchesForCurrent < PATIENCE_POLLS) return false;
      if (bytes > 0)
        this.#reportLoss(
          `${formatBytes(bytes)} of ${this.path} may be missing: they were under way, and its rotated copy ends before they do.`,
        );
    } else {
      const wasReadToItsEnd = this.#ending === "replaced" && !this.#hasSentOthers && !this.#mayHaveMissedFile;
      if (await this.#learnNaming(name)) return false;
      if (!wasReadToItsEnd && ++this.#searchesForCurrent < PATIENCE_POLLS) return false;
      if (!wasReadToItsEnd) {
        this.#reportLoss(
          `${this.path} was rotated, and there is no plain or gzip copy of it in its directory or just below. ` +
            "Lines that were written since it was last read may be missing. If there is a copy elsewhere, send that.",
        );
      }
    }
    this.#searchesForCurrent = 0;
    this.#save({ current: undefined });
    return true;
  }

  /** Looks for the log with the checkpoint `name` under any name. From then on, files that are named alike are read. */
  async #learnNaming(name: string): Promise<boolean> {
    const watched = new Set([this.#target, ...(await this.#rotatedFiles()).map(({ path }) => path)]);
    for (const { path } of await neighboursOf(this.#target)) {
      if (watched.has(path) || (await ifReadable(path, (input) => this.#checkpointOf(input))) !== name) continue;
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
