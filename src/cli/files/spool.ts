import { randomUUID } from "node:crypto";
import { type FileHandle, open, rm } from "node:fs/promises";
import { MB } from "../../platform/units.ts";
import { statePath } from "./state-files.ts";

const MEMORY_BYTES = 8 * MB;

/** Lets a pipe's start be read more than once. What does not fit in memory goes to an unlinked file. */
export class Spool {
  readonly #source: AsyncIterator<Uint8Array>;
  #inMemory: Uint8Array[] = [];
  #keptBytes = 0;
  #file: FileHandle | undefined;

  constructor(source: AsyncIterable<Uint8Array>) {
    this.#source = source[Symbol.asyncIterator]();
  }

  /** From the start. A reading that does not `keep` what it reads must be the last. */
  async *read({ keep }: { keep: boolean }): AsyncGenerator<Uint8Array> {
    yield* this.#inMemory;
    for (let position = 0; this.#file; ) {
      const { buffer, bytesRead } = await this.#file.read(Buffer.allocUnsafe(MB), 0, MB, position);
      if (bytesRead === 0) break;
      position += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
    if (!keep) await this.close();
    for (let next = await this.#source.next(); !next.done; next = await this.#source.next()) {
      if (keep) await this.#keep(next.value);
      yield next.value;
    }
  }

  async close(): Promise<void> {
    this.#inMemory = [];
    await this.#file?.close();
    this.#file = undefined;
  }

  async #keep(piece: Uint8Array): Promise<void> {
    this.#keptBytes += piece.length;
    if (this.#keptBytes <= MEMORY_BYTES) return void this.#inMemory.push(piece);
    if (!this.#file) {
      const path = statePath(`spool-${randomUUID()}`);
      this.#file = await open(path, "wx+", 0o600);
      await rm(path);
    }
    await this.#file.appendFile(piece);
  }
}
