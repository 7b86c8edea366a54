// Files and standard input, as pieces of plain bytes.
import { access, constants, type FileHandle, open, stat } from "node:fs/promises";
import { pipeline } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { createGunzip } from "node:zlib";
import { PAUSE } from "../client/parts.ts";
import { MB } from "../platform/units.ts";
import { UsageError } from "./output.ts";

const PIECE_BYTES = MB;
/** How often a followed file is looked at, and so how many requests a quiet one costs. */
const POLL_MS = 1000;
/** How much of what was last read must still be there for a followed file to count as the same. */
const WITNESS_BYTES = 256;

type Plain = AsyncIterable<Uint8Array>;
type Paused = AsyncIterable<Uint8Array | typeof PAUSE>;

const isGzip = (bytes: Uint8Array) => bytes[0] === 0x1f && bytes[1] === 0x8b;

async function* gunzipped(pieces: AsyncIterableIterator<Uint8Array>, name: string): AsyncGenerator<Uint8Array> {
  const first = await pieces.next();
  if (first.done) return;
  async function* all() {
    yield first.value;
    yield* pieces;
  }
  if (!isGzip(first.value)) return yield* all();
  try {
    yield* pipeline(all(), createGunzip({ chunkSize: PIECE_BYTES }), () => {});
  } catch (error) {
    throw new UsageError(`${name} is cut short or damaged (${(error as Error).message}).`);
  }
}

/** Adds a pause whenever `pieces` has kept its reader waiting for `waitMs` in all, as a live pipe does. */
export async function* withPauses(pieces: Plain, waitMs: number, resetBytes: number): Paused {
  const iterator = pieces[Symbol.asyncIterator]();
  let [waitedMs, bytes] = [0, 0];
  for (let next = iterator.next(); ; ) {
    const startMs = performance.now();
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<undefined>((resolve) => {
      if (bytes > 0) timer = setTimeout(() => resolve(undefined), waitMs - waitedMs);
    });
    const result = await Promise.race([next, late]).finally(() => clearTimeout(timer));
    if (result?.done) return;
    if (bytes > 0) waitedMs += performance.now() - startMs;
    yield result ? result.value : PAUSE;
    if (result) [bytes, next] = [bytes + result.value.length, iterator.next()];
    if (!result || bytes > resetBytes) [waitedMs, bytes] = [0, result ? 1 : 0];
  }
}

export class Input {
  /** How far the latest reading has come, in bytes of the file as it is stored. */
  position = 0;

  private constructor(
    readonly name: string,
    private readonly handle?: FileHandle,
    /** Only a regular file has one, and only such a file can be read again. */
    readonly sizeBytes?: number,
  ) {}

  /** Throws if `path` cannot be read, without opening it. `-` is standard input. */
  static async check(path: string): Promise<void> {
    if (path === "-") return;
    await access(path, constants.R_OK).catch(({ code }) => {
      throw new UsageError(code === "EACCES" ? `This user may not read ${path}.` : `There is no file ${path}.`);
    });
    if ((await stat(path)).isDirectory()) {
      throw new UsageError(`${path} is a directory. Name the files in it: ${path.replace(/\/$/, "")}/*`);
    }
  }

  static async open(path: string): Promise<Input> {
    await Input.check(path);
    if (path === "-") return new Input("standard input");
    const handle = await open(path);
    const stats = await handle.stat();
    return new Input(path, handle, stats.isFile() ? stats.size : undefined);
  }

  /** From the start, inflated if it is gzip. */
  read(): AsyncGenerator<Uint8Array> {
    this.position = 0;
    return gunzipped(this.handle ? this.#readOn(this.handle) : process.stdin[Symbol.asyncIterator](), this.name);
  }

  /** From the start and on as the file grows, until it has been rotated or truncated. */
  async *follow(signal: AbortSignal): Paused {
    const handle = this.handle as FileHandle;
    const { ino } = await handle.stat();
    let witness: Uint8Array = new Uint8Array();
    this.position = 0;
    for (let isLastLook = false; ; ) {
      const still = Buffer.alloc(witness.length);
      await handle.read(still, 0, still.length, this.position - still.length);
      if (!still.equals(witness)) return;
      for await (const piece of this.#readOn(handle)) {
        if (this.position === piece.length && isGzip(piece))
          throw new UsageError(`${this.name} is compressed, so it cannot grow. Leave out --follow.`);
        witness = Uint8Array.from(piece.subarray(-WITNESS_BYTES));
        yield piece;
      }
      if (isLastLook) return;
      yield PAUSE;
      // A server writes to the renamed file until it opens the new one, so the new one must have something in it.
      const atPath = await stat(this.name).catch(() => undefined);
      isLastLook = atPath !== undefined && atPath.ino !== ino && atPath.size > 0;
      await sleep(POLL_MS, undefined, { signal });
    }
  }

  async close(): Promise<void> {
    await this.handle?.close();
  }

  async *#readOn(handle: FileHandle): AsyncGenerator<Uint8Array> {
    for (;;) {
      const buffer = Buffer.allocUnsafe(PIECE_BYTES);
      const { bytesRead } = await handle.read(
        buffer,
        0,
        PIECE_BYTES,
        this.sizeBytes === undefined ? null : this.position,
      );
      if (bytesRead === 0) return;
      this.position += bytesRead;
      // A short piece must not keep a whole buffer alive.
      yield bytesRead === PIECE_BYTES ? buffer : Buffer.from(buffer.subarray(0, bytesRead));
    }
  }
}

export function checkHasInput(paths: string[], what: string): string[] {
  if (paths.length > 0) return paths;
  if (process.stdin.isTTY) throw new UsageError(`Name ${what}, or pipe one in.`);
  return ["-"];
}
