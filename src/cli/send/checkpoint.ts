// How much of a log has been sent. A log is known by its content, so it is still known once renamed or compressed.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { concat, decode, type Part } from "../../client/parts.ts";
import { KB } from "../../platform/units.ts";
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
import { LogDigest } from "./log-digest.ts";

const VERSION = 1;
const HEAD_BYTES = 64 * KB;
/** Several logs may have the same first record, such as a health check. Each takes one of this many state files. */
const MAX_SLOTS = 64;
/** A first record with no line end may grow, so only this many of its characters name the log. */
const SHORT_NAME_LENGTH = 32;
/** A sender that has locked an empty slot is about to write to it. Others wait this many times to see whose it is. */
const LOCK_TRIES = 10;
const LOCK_WAIT_MS = 100;

interface State {
  version: number;
  sentBytes: number;
  /** The SHA-256 of those bytes. */
  hash: string;
  /** The ends of parts that may have arrived. Cutting there again gives them the same keys. */
  cuts: number[];
  /** As `LogDigest` makes them. Release 0.2.0 wrote none. */
  marks?: string;
  /** Set when a new log starts like one that has ended, so that the service does not take its parts for retries. */
  keyPrefix?: string;
}

interface Match {
  name: string;
  state: State;
  /** Whether all of the input was sent, or was under way as the start of a longer log. */
  isCovered: boolean;
  /** How much of the input needs no sending. */
  knownBytes: number;
}

export interface HashedPart extends Part {
  /** Of the log up to this part's end. */
  hash: string;
}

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

const furthestCut = ({ sentBytes, cuts }: State) => Math.max(sentBytes, ...cuts);
const isShorterCopy = (match?: Match) => Boolean(match?.isCovered && match.knownBytes < furthestCut(match.state));

/**
 * The names of the state files in which a log's checkpoint may be (`all`), and which a new one may take (`own`). They
 * follow from the first record, so a log with no record has none. `isSettled` says that this record can no longer grow.
 */
async function slotsOf(input: Input, destination: string) {
  let head: Uint8Array = new Uint8Array();
  let [record, lineEnd] = ["", ""];
  for await (const piece of input.peek()) {
    head = concat([head, piece.subarray(0, HEAD_BYTES - head.length)]);
    // Header lines are skipped, since many logs share them.
    [, record = "", lineEnd = ""] = /^([^#\r\n].*)([\s\S])?/m.exec(decode(head)) ?? [];
    if (lineEnd || head.length === HEAD_BYTES) break;
  }
  const isSettled = lineEnd !== "" || head.length === HEAD_BYTES;
  if (!record && !isSettled) return undefined;
  const [whole, short] = [record, record.slice(0, SHORT_NAME_LENGTH)].map((text) => {
    const name = hashOf(`${destination}\n${text}`);
    return Array.from({ length: MAX_SLOTS }, (_, index) => (index === 0 ? name : `${name}-${index}`));
  });
  return { all: [...new Set([...whole, ...short])], own: isSettled ? whole : short, whole, isSettled };
}

type Slots = NonNullable<Awaited<ReturnType<typeof slotsOf>>>;

/** Finds the longest log already sent that `input` continues or is a shorter copy of, in one pass over `input`. */
async function furthestMatch(input: Input, slots: Slots, ignored: string[]): Promise<Match | undefined> {
  let candidates = slots.all.flatMap((name) => {
    const state = ignored.includes(name) ? undefined : readState<State>(name, VERSION);
    return state ? [{ name, state }] : [];
  });
  if (candidates.length === 0) return undefined;
  const digest = new LogDigest();
  const continued = new Map<string, State>();
  const hasPassed = (state: State) => furthestCut(state) < digest.length;

  function compare(): void {
    for (const { name, state } of candidates) {
      if (state.sentBytes === digest.length && state.hash === digest.hash) continued.set(name, state);
      if (digest.agreesWith(state.marks ?? "") || !continued.has(name)) continue;
      // It differs within the parts that were under way, so their cuts are not its own.
      if (state.sentBytes === 0) continued.delete(name);
      else continued.set(name, { ...state, cuts: [], marks: "" });
    }
    candidates = candidates.filter(({ state }) => digest.agreesWith(state.marks ?? "") && !hasPassed(state));
  }

  compare();
  let hasEnded = true;
  for await (let piece of input.peek()) {
    while (piece.length > 0) {
      const ahead = candidates.map(({ state }) => state.sentBytes - digest.length).filter((bytes) => bytes > 0);
      const length = Math.min(piece.length, ...ahead);
      digest.update(piece.subarray(0, length));
      piece = piece.subarray(length);
      compare();
    }
    hasEnded = candidates.length > 0;
    if (!hasEnded) break;
  }

  const [furthest] = [...continued].sort(([, a], [, b]) => b.sentBytes - a.sentBytes);
  if (furthest && hasEnded && furthest[1].sentBytes === digest.length) {
    const [name, state] = furthest;
    return {
      name,
      state: { ...state, marks: state.marks || digest.marks },
      isCovered: true,
      knownBytes: digest.length,
    };
  }
  // Marks cover only whole lines. A first record with no line end must match by the state file's name instead.
  const longer = candidates.find(
    ({ name, state }) =>
      state.marks &&
      digest.length < furthestCut(state) &&
      (digest.length < state.sentBytes || continued.has(name)) &&
      (slots.isSettled || slots.whole.includes(name)),
  );
  if (longer) return { ...longer, isCovered: true, knownBytes: digest.length };
  return furthest && { name: furthest[0], state: furthest[1], isCovered: false, knownBytes: furthest[1].sentBytes };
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

/** A read-only directory keeps the old files, which must not be copied again at each look. */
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

export class Checkpoint {
  readonly #state: State;
  /** See `Match`. */
  readonly isCovered: boolean;
  readonly knownBytes: number;
  readonly isShorterCopy: boolean;

  /** Without a `name`, nothing is remembered. */
  constructor(
    readonly name?: string,
    match?: Match,
    readonly close = () => {},
  ) {
    this.#state = match?.state ?? { version: VERSION, sentBytes: 0, hash: hashOf(""), cuts: [] };
    this.isCovered = match?.isCovered ?? false;
    this.knownBytes = match?.knownBytes ?? 0;
    this.isShorterCopy = isShorterCopy(match);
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
        checkpoint.#state.keyPrefix = match ? match.state.keyPrefix : startsAlike ? `${randomUUID()}-` : undefined;
        // Saving adds marks to an older checkpoint, and keeps it from being pruned while its file exists.
        if (checkpoint.isCovered) checkpoint.#save({});
        return checkpoint;
      }
      // Another sender has the lock. A file can wait for a later run, but a pipe cannot, so it takes another slot.
      else if (match && input.isFile) throw new BusyError(input, name);
      else if (match || tries >= LOCK_TRIES) ignored.push(name);
      else await sleep(LOCK_WAIT_MS);
    }
    throw new BusyError(input);
  }

  get sentBytes(): number {
    return this.#state.sentBytes;
  }

  get keyPrefix(): string | undefined {
    return this.#state.keyPrefix;
  }

  get cuts(): number[] {
    return [this.#state.sentBytes, ...this.#state.cuts];
  }

  /** Saves each part's end before the part is sent, so that a run after a crash cuts in the same places. */
  async *track(parts: AsyncIterable<Part>): AsyncGenerator<HashedPart> {
    const digest = new LogDigest();
    for await (const part of parts) {
      if (this.name) digest.update(part.bytes);
      if (digest.marks.length > (this.#state.marks?.length ?? 0)) this.#state.marks = digest.marks;
      if (part.end > furthestCut(this.#state)) this.noteCut(part.end);
      yield { ...part, hash: digest.hash };
    }
  }

  noteCut(offset: number): void {
    this.#save({ cuts: [...this.#state.cuts, offset].sort((a, b) => a - b) });
  }

  forgetCuts(): void {
    this.#save({ cuts: [] });
  }

  markSent({ end, hash }: HashedPart): void {
    this.#save({ sentBytes: end, hash, cuts: this.#state.cuts.filter((cut) => cut > end) });
  }

  #save(change: Partial<State>): void {
    Object.assign(this.#state, change);
    if (this.name) writeState(this.name, this.#state);
  }
}
