// How much of a log has been sent. A log is known by its content, so it is still known once renamed or compressed.
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Part } from "../client/parts.ts";
import type { Input } from "./input.ts";
import { warn } from "./output.ts";

const VERSION = 1;
const KEPT_MS = 400 * 24 * 60 * 60 * 1000;
const HEAD_BYTES = 64 * 1024;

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

async function hashOfStart(input: Input, bytes: number): Promise<string> {
  const hash = createHash("sha256");
  let left = bytes;
  for await (const piece of input.read()) {
    hash.update(piece.subarray(0, left));
    left -= piece.length;
    if (left <= 0) break;
  }
  return hash.digest("hex");
}

export class Checkpoint {
  #state: State = { version: VERSION, sentBytes: 0, hash: createHash("sha256").digest("hex"), cuts: [] };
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

  /** Takes up an earlier run's state, if `input` still starts with every byte that it sent. */
  async resume(input: Input): Promise<void> {
    for await (const head of input.read()) {
      this.#name(head);
      break;
    }
    let earlier: State;
    try {
      earlier = JSON.parse(readFileSync(this.#file ?? "", "utf8"));
    } catch {
      return;
    }
    if (earlier.version === VERSION && earlier.hash === (await hashOfStart(input, earlier.sentBytes)))
      this.#state = earlier;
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
    if (this.#file || !this.destination) return;
    const first = /^[^#\r\n].*/m.exec(new TextDecoder().decode(bytes.subarray(0, HEAD_BYTES)))?.[0];
    if (first)
      this.#file = join(directory(), createHash("sha256").update(`${this.destination}\n${first}`).digest("hex"));
  }

  #save(change: Partial<State>): void {
    Object.assign(this.#state, change);
    if (!this.#file || !this.#isWritable) return;
    try {
      mkdirSync(directory(), { recursive: true, mode: 0o700 });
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
