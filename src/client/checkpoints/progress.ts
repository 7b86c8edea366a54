import { isAllBad, type LogTotal, type SendOptions, sendParts } from "../logs.ts";
import type { Part } from "../parts.ts";
import type { Transport } from "../transport.ts";
import type { LogDigest } from "./log-digest.ts";
import { furthestCut, isShorterCopy, type Match, type State, VERSION } from "./match.ts";

interface HashedPart extends Part {
  /** Of the log up to this part's end. */
  hash: string;
}

/** How much of one log has been sent. The command line stores it in a file, and the dashboard in the browser. */
export class Progress {
  protected readonly state: State;
  /** See `Match`. */
  readonly isCovered: boolean;
  readonly knownBytes: number;
  readonly isShorterCopy: boolean;

  constructor(
    private readonly newDigest: () => LogDigest,
    match?: Match,
    private readonly store?: (state: State) => void,
  ) {
    this.state = match?.state ?? { version: VERSION, sentBytes: 0, hash: newDigest().hash, cuts: [] };
    this.isCovered = match?.isCovered ?? false;
    this.knownBytes = match?.knownBytes ?? 0;
    this.isShorterCopy = isShorterCopy(match);
  }

  get cuts(): number[] {
    return [this.state.sentBytes, ...this.state.cuts];
  }

  /** Sends those of `parts` that are new. They must be the whole log, cut at `cuts`. */
  async send(client: Transport, parts: AsyncIterable<Part>, { onSent, ...options }: SendOptions): Promise<LogTotal> {
    try {
      return await sendParts(client, this.#track(parts), {
        ...options,
        keyPrefix: this.state.keyPrefix,
        skipBytes: this.state.sentBytes,
        onCut: (offset) => this.#noteCut(offset),
        onSent: (part, total) => {
          this.save({ sentBytes: part.end, hash: part.hash, cuts: this.state.cuts.filter((cut) => cut > part.end) });
          onSent?.(part, total);
        },
      });
    } catch (error) {
      // Nothing was stored, and repeating this cut would have the log refused even once it has good lines.
      if (isAllBad(error)) this.save({ cuts: [] });
      throw error;
    }
  }

  /** Saves each part's end before the part is sent, so that a run after a crash cuts in the same places. */
  async *#track(parts: AsyncIterable<Part>): AsyncGenerator<HashedPart> {
    const digest = this.newDigest();
    for await (const part of parts) {
      if (this.store) digest.update(part.bytes);
      if (digest.marks.length > (this.state.marks?.length ?? 0)) this.state.marks = digest.marks;
      if (part.end > furthestCut(this.state)) this.#noteCut(part.end);
      yield { ...part, hash: digest.hash };
    }
  }

  #noteCut(offset: number): void {
    this.save({ cuts: [...this.state.cuts, offset].sort((a, b) => a - b) });
  }

  protected save(change: Partial<State>): void {
    Object.assign(this.state, change);
    this.store?.(this.state);
  }
}
