// How much of a log has been sent. A log is known by its content, so it is still known once renamed or compressed.
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Part } from "../client/parts.ts";
import { DAY_MS, KB } from "../platform/units.ts";
import type { Input } from "./input.ts";
import { warn } from "./output.ts";

const VERSION = 1;
const KEPT_MS = 400 * DAY_MS;
const HEAD_BYTES = 64 * KB;
/** Logs with the same first record, such as a health check on several servers, that are remembered side by side. */
const MAX_NAMESAKES = 64;

interface State {
  version: number;
  sentBytes: number;
  /** The SHA-256 of those bytes. */
  hash: string;
  /** The ends of parts that may have arrived. Cutting there again gives them the same keys. */
  cuts: number[];
}

export interface HashedPart extends Part {
  /** Of the log up to this part's end. */
  hash: string;
}

const directory = () => join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "edgetally", "sent");

export function pruneCheckpoints(): void {
  try {
    for (const name of readdirSync(directory())) {
      const file = join(directory(), name);
      if (statSync(file).mtimeMs < Date.now() - KEPT_MS) rmSync(file);
    }
  } catch {
    // There are none yet, or another run is pruning them.
  }
}

function readState(file: string): { file: string; state: State }[] {
  try {
    const state: State = JSON.parse(readFileSync(file, "utf8"));
    return state.version === VERSION ? [{ file, state }] : [];
  } catch {
    return [];
  }
}

/** Of the states in `files`, the furthest whose sent bytes are those that `input` starts with. One pass checks all. */
async function furthestState(input: Input, files: string[]) {
  const pending = files.flatMap(readState).sort((a, b) => a.state.sentBytes - b.state.sentBytes);
  const hash = createHash("sha256");
  let furthest: (typeof pending)[number] | undefined;
  let position = 0;
  for await (const piece of input.read()) {
    while (pending.length > 0 && pending[0].state.sentBytes <= position + piece.length) {
      const [next] = pending.splice(0, 1);
      const start = hash.copy().update(piece.subarray(0, next.state.sentBytes - position));
      if (start.digest("hex") === next.state.hash) furthest = next;
    }
    if (pending.length === 0) break;
    hash.update(piece);
    position += piece.length;
  }
  return furthest;
}

/** The first that is free, or else the one that has been idle longest. */
function roomAmong(files: string[]): string {
  const usedMs = files.map((file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0);
  return files[usedMs.indexOf(Math.min(...usedMs))];
}

export class Checkpoint {
  #state: State = { version: VERSION, sentBytes: 0, hash: createHash("sha256").digest("hex"), cuts: [] };
  /** Where this log's state, and that of any other with its first record, may be. */
  #places: string[] | undefined;
  #file: string | undefined;
  #isWritable = true;

  /** `destination` is whatever makes a second sending another one. Without it, nothing is remembered. */
  constructor(private readonly destination?: string) {}

  get sentBytes(): number {
    return this.#state.sentBytes;
  }

  get cuts(): number[] {
    return [this.#state.sentBytes, ...this.#state.cuts];
  }

  /** Looks for an earlier run's state, and takes it up if this run `resumes`. If not, this run writes over it. */
  async find(input: Input, resumes: boolean): Promise<void> {
    if (!this.destination) return;
    for await (const head of input.read()) {
      this.#name(head);
      break;
    }
    const earlier = this.#places && (await furthestState(input, this.#places));
    this.#file = earlier?.file;
    if (earlier && resumes) this.#state = earlier.state;
  }

  /** Notes each part before it goes. */
  async *track(parts: AsyncIterable<Part>): AsyncGenerator<HashedPart> {
    const hash = createHash("sha256");
    for await (const part of parts) {
      hash.update(part.bytes);
      this.#name(part.bytes);
      if (part.end > Math.max(...this.cuts)) this.#save({ cuts: [...this.#state.cuts, part.end] });
      yield { ...part, hash: hash.copy().digest("hex") };
    }
  }

  markSent({ end, hash }: HashedPart): void {
    this.#save({ sentBytes: end, hash, cuts: this.#state.cuts.filter((cut) => cut > end) });
  }

  /** By the first record, since many logs share a header. */
  #name(bytes: Uint8Array): void {
    if (this.#places || !this.destination) return;
    const first = /^[^#\r\n].*/m.exec(new TextDecoder().decode(bytes.subarray(0, HEAD_BYTES)))?.[0];
    if (!first) return;
    const file = join(directory(), createHash("sha256").update(`${this.destination}\n${first}`).digest("hex"));
    this.#places = Array.from({ length: MAX_NAMESAKES }, (_, index) => (index === 0 ? file : `${file}-${index}`));
  }

  #save(change: Partial<State>): void {
    Object.assign(this.#state, change);
    if (!this.#places || !this.#isWritable) return;
    try {
      mkdirSync(directory(), { recursive: true, mode: 0o700 });
      this.#file ??= roomAmong(this.#places);
      const draft = `${this.#file}.${process.pid}`;
      writeFileSync(draft, JSON.stringify(this.#state));
      renameSync(draft, this.#file);
    } catch (error) {
      this.#isWritable = false;
      warn(
        `Progress cannot be saved, so a later run would start over: ${(error as Error).message}. Set XDG_STATE_HOME.`,
      );
    }
  }
}
