// The state files that say how much of each log has been sent, and their locks.
import { createHash, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { firstRecordOf } from "../../client/checkpoints/first-record.ts";
import { LogDigest } from "../../client/checkpoints/log-digest.ts";
import {
  findMatch,
  furthestCut,
  isShorterCopy,
  type Match,
  type State,
  VERSION,
} from "../../client/checkpoints/match.ts";
import { Progress } from "../../client/checkpoints/progress.ts";
import type { Input } from "../files/input.ts";
import {
  deleteState,
  hashOf,
  isLockedHere,
  lockState,
  readState,
  writeState,
  writtenMs,
} from "../files/state-files.ts";
import { UsageError } from "../output.ts";

/** Several logs may have the same first record, such as a health check. Each takes one of this many state files. */
const MAX_SLOTS = 64;
/** A sender that has locked an empty slot is about to write to it. Others wait this many times to see whose it is. */
const LOCK_TRIES = 10;
const LOCK_WAIT_MS = 100;

const newDigest = () => new LogDigest(createHash("sha256"));

export class BusyError extends UsageError {
  /** Whether it was this run that was sending the log, under another name. It may have ended by the time this is read. */
  readonly isHere: boolean;

  constructor(
    input: Input,
    /** The name of the checkpoint that is locked. */
    readonly checkpoint = "",
  ) {
    super(`Another \`edgetally send\` is sending ${input.name}, so this one leaves it alone.`);
    this.isHere = isLockedHere(checkpoint);
  }
}

/**
 * The names of the state files in which a log's checkpoint may be (`all`), and which a new one may take (`own`). They
 * follow from the first record, so a log with no record has none. `isSettled` says that this record can no longer grow.
 */
async function slotsOf(input: Input, destination: string) {
  const first = await firstRecordOf(input.peek());
  if (!first) return undefined;
  const { isSettled } = first;
  const [whole, short] = [first.whole, first.short].map((text) => {
    const name = hashOf(`${destination}\n${text}`);
    return Array.from({ length: MAX_SLOTS }, (_, index) => (index === 0 ? name : `${name}-${index}`));
  });
  return { all: [...new Set([...whole, ...short])], own: isSettled ? whole : short, whole, isSettled };
}

type Slots = NonNullable<Awaited<ReturnType<typeof slotsOf>>>;

async function furthestMatch(input: Input, slots: Slots, ignored: string[]): Promise<Match | undefined> {
  const candidates = slots.all.flatMap((name) => {
    const state = ignored.includes(name) ? undefined : readState<State>(name, VERSION);
    return state ? [{ name, state }] : [];
  });
  // Marks cover only whole lines. A first record with no line end must match by the state file's name instead.
  const mayBeCopyOf = (name: string) => slots.isSettled || slots.whole.includes(name);
  return candidates.length === 0 ? undefined : findMatch(input.peek(), candidates, newDigest(), mayBeCopyOf);
}

/** The first slot that is empty, or else the one that has been idle longest. */
function freeSlot(names: string[]): string {
  const usedMs = names.map(writtenMs);
  return names[usedMs.indexOf(Math.min(...usedMs))];
}

/** The name of the checkpoint that `input` has, if any of it was ever sent to `destination`. */
export async function checkpointOf(input: Input, destination: string): Promise<string | undefined> {
  const slots = await slotsOf(input, destination);
  return slots && (await furthestMatch(input, slots, []))?.name;
}

/** A read-only directory keeps the old files, which must not be copied again at each poll. */
const adopted = new Set<string>();

/** Moves the checkpoints of logs that start like `input` from a name that their destination had before. */
export async function adoptCheckpoints(input: Input, former: string, destination: string): Promise<void> {
  const [from, to] = [await slotsOf(input, former), await slotsOf(input, destination)];
  for (const [index, name] of from?.all.entries() ?? []) {
    const state = readState<State>(name, VERSION);
    if (!state || !to) continue;
    const first = index - (index % MAX_SLOTS);
    const alike = to.all.slice(first, first + MAX_SLOTS);
    if (!adopted.has(name)) writeState(freeSlot(alike), state);
    adopted.add(name);
    deleteState(name);
  }
}

/** Bytes of the log with this checkpoint that were under way, and are not known to have arrived. */
export function unconfirmedBytes(name: string): number {
  const state = readState<State>(name, VERSION);
  return state ? furthestCut(state) - state.sentBytes : 0;
}

export interface CheckpointOptions {
  /** Whether to write over an earlier run's progress, and not go on from it. */
  fromStart?: boolean;
  /** Names of checkpoints that belong to other logs, however alike those are. */
  ignored?: string[];
  /** Whether a log gets no checkpoint until its first record has a line end. */
  needsWholeRecord?: boolean;
}

export class Checkpoint extends Progress {
  /** Without a `name`, nothing is remembered. */
  constructor(
    readonly name?: string,
    match?: Match,
    readonly close = () => {},
  ) {
    super(newDigest, match, name ? (state) => writeState(name, state) : undefined);
  }

  /**
   * Finds the log's checkpoint or starts one, and locks it until it is closed. Each `destination` has checkpoints of
   * its own.
   */
  static async open(input: Input, destination: string, options: CheckpointOptions = {}): Promise<Checkpoint> {
    const slots = await slotsOf(input, destination);
    if (!slots || (options.needsWholeRecord && !slots.isSettled)) return new Checkpoint();
    const ignored = [...(options.ignored ?? [])];
    for (let tries = 0; tries < LOCK_TRIES + MAX_SLOTS; tries++) {
      const match = await furthestMatch(input, slots, ignored);
      // Sending a shorter copy again must not undo the progress of the whole.
      if (match && isShorterCopy(match))
        return options.fromStart ? new Checkpoint() : new Checkpoint(match.name, match);
      const free = slots.own.filter((name) => !ignored.includes(name));
      const name = match?.name ?? freeSlot(free.length > 0 ? free : slots.own);
      const release = lockState(name);
      if (release && match && readState<State>(name, VERSION)?.hash !== match.state.hash) release();
      else if (release) {
        const checkpoint = new Checkpoint(name, options.fromStart ? undefined : match, release);
        const startsAlike = options.ignored?.some((other) => slots.all.includes(other));
        checkpoint.state.keyPrefix = match ? match.state.keyPrefix : startsAlike ? `${randomUUID()}-` : undefined;
        // Saving adds marks to an older checkpoint, and keeps it from being pruned while its file exists.
        if (checkpoint.isCovered) checkpoint.save({});
        return checkpoint;
      }
      // Another sender has the lock. A file can wait for a later run, but a pipe cannot, so it takes another slot.
      else if (match && input.isFile) throw new BusyError(input, name);
      else if (match || tries >= LOCK_TRIES) ignored.push(name);
      else await sleep(LOCK_WAIT_MS);
    }
    throw new BusyError(input);
  }
}
