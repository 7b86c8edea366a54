// Files and standard input, as pieces of plain bytes.
import type { Stats } from "node:fs";
import { access, constants, type FileHandle, open, stat } from "node:fs/promises";
import { PAUSE } from "../../client/parts.ts";
import { KB, MB } from "../../platform/units.ts";
import { UsageError } from "../output.ts";
import { compressionOf, decompressed } from "./decompress.ts";
import { Spool } from "./spool.ts";

const PIECE_BYTES = MB;
/** Each read repeats this much of the one before, to check that the file has not been rewritten. */
const OVERLAP_BYTES = 4 * KB;

export class TruncatedError extends UsageError {}
class MissingError extends UsageError {}

/** Shorter runs of zeros may be part of a text, as in UTF-16. */
const SHORTEST_HOLE_BYTES = 8;
const ZEROS = Buffer.alloc(PIECE_BYTES);

const isZeros = (bytes: Uint8Array) => ZEROS.subarray(0, bytes.length).equals(bytes);
export const startsWithHole = (bytes: Uint8Array) =>
  bytes.length >= SHORTEST_HOLE_BYTES && isZeros(bytes.subarray(0, SHORTEST_HOLE_BYTES));

/** After `copytruncate`, a writer that does not append goes on at its old offset, and leaves a hole of zeros before its lines. */
async function* withoutHole(pieces: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let isInHole: boolean | undefined;
  for await (const piece of pieces) {
    isInHole ??= startsWithHole(piece);
    if (!isInHole) yield piece;
    else if (!isZeros(piece)) {
      isInHole = false;
      yield piece.subarray(piece.findIndex((byte) => byte !== 0));
    }
  }
}

/**
 * Adds a pause whenever `pieces` has kept its reader waiting for `waitMs` in all, so that a slow pipe's lines are sent.
 * The wait starts again after each `resetBytes`, since a pipe that fills a part in time needs no pause.
 */
export async function* withPauses(
  pieces: AsyncIterable<Uint8Array>,
  waitMs: number,
  resetBytes: number,
): AsyncGenerator<Uint8Array | typeof PAUSE> {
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

/** A file or a pipe, whose start can be read more than once. */
export class Input {
  /** How far the latest reading has come, in bytes of the file as it is stored. */
  position = 0;
  /** Whether a file is read as release 0.2.0 did, which inflated only gzip and kept a hole. */
  isLegacyRead = false;
  /** The file's first bytes, and those just before `position`, as they were when they were read. */
  #head: Uint8Array = new Uint8Array();
  #overlap: Uint8Array = new Uint8Array();
  #spool: Spool | undefined;

  private constructor(
    readonly name: string,
    private readonly handle?: FileHandle,
    private readonly stats?: Stats,
  ) {}

  /** Only a regular file can be read again by a later run. */
  get isFile(): boolean {
    return this.stats?.isFile() ?? false;
  }

  get sizeBytes(): number | undefined {
    return this.isFile ? this.stats?.size : undefined;
  }

  get inode(): number | undefined {
    return this.stats?.ino;
  }

  static isMissing(error: unknown): boolean {
    return error instanceof MissingError || (error as NodeJS.ErrnoException).code === "ENOENT";
  }

  /** Throws if `path` cannot be read, without opening it. `-` is standard input. */
  static async check(path: string): Promise<void> {
    if (path === "-") return;
    await access(path, constants.R_OK).catch(({ code }) => {
      throw code === "EACCES"
        ? new UsageError(`This user may not read ${path}.`)
        : new MissingError(`There is no file ${path}.`);
    });
    if ((await stat(path)).isDirectory()) {
      throw new UsageError(`${path} is a directory. Name the files in it: ${path.replace(/\/$/, "")}/*`);
    }
  }

  static async open(path: string): Promise<Input> {
    await Input.check(path);
    if (path === "-") return new Input("standard input");
    const handle = await open(path);
    return new Input(path, handle, await handle.stat());
  }

  static async using<Result>(path: string, use: (input: Input) => Promise<Result>): Promise<Result> {
    const input = await Input.open(path);
    try {
      return await use(input);
    } finally {
      await input.close();
    }
  }

  /** Gives nothing if the file cannot be read, as happens while it is being deleted or compressed. */
  static ifReadable<Result>(path: string, use: (input: Input) => Promise<Result>): Promise<Result | undefined> {
    return Input.using(path, use).catch(() => undefined);
  }

  /** From the start, inflated if it is gzip or zstd, and without a hole at its start. A pipe cannot be read again after this. */
  async *read(): AsyncGenerator<Uint8Array> {
    // A checksum comes after what it covers. By then the damaged lines would have been sent, and could not be taken back.
    if (await this.compression()) for await (const _ of this.peek());
    yield* this.#fromStart({ keep: false });
  }

  /** As `read`, but even a pipe can be read again afterwards. */
  peek(): AsyncGenerator<Uint8Array> {
    return this.#fromStart({ keep: true });
  }

  /** What a plain file has gained since it was last read. */
  readAppended(): AsyncGenerator<Uint8Array> {
    return this.#readFile(this.position, this.#overlap);
  }

  /** A file's first bytes, as they are stored. */
  async storedHead(): Promise<Uint8Array> {
    const { buffer, bytesRead } = await (this.handle as FileHandle).read(Buffer.alloc(KB), 0, KB, 0);
    return buffer.subarray(0, bytesRead);
  }

  /** How a file is compressed, if it is. */
  async compression(): Promise<"gzip" | "zstd" | undefined> {
    return this.isFile ? compressionOf(await this.storedHead()) : undefined;
  }

  /** The first `length` bytes, or all if there are fewer. */
  async head(length: number): Promise<Buffer> {
    let head = Buffer.alloc(0);
    for await (const piece of this.peek()) {
      head = Buffer.concat([head, piece.subarray(0, length - head.length)]);
      if (head.length === length) break;
    }
    return head;
  }

  /** Whether it is a plain file that was written to in the last `ms`. */
  async hasGrownWithin(ms: number): Promise<boolean> {
    if (!this.isFile || (await this.compression())) return false;
    return (await (this.handle as FileHandle).stat()).mtimeMs > Date.now() - ms;
  }

  async close(): Promise<void> {
    await this.#spool?.close();
    await this.handle?.close();
  }

  #fromStart(options: { keep: boolean }): AsyncGenerator<Uint8Array> {
    if (this.isFile) {
      const stored = this.#readFile(0, new Uint8Array());
      return this.isLegacyRead ? decompressed(stored, this.name, "gzip") : withoutHole(decompressed(stored, this.name));
    }
    const source = () => this.handle?.createReadStream({ autoClose: false }) ?? process.stdin;
    this.#spool ??= new Spool(withoutHole(decompressed(source()[Symbol.asyncIterator](), this.name)));
    return this.#spool.read(options);
  }

  /**
   * A file may be truncated and written again between any two reads, and a later offset would then be in another log.
   * So each read starts a little before its piece, and checks that what was there before is still there.
   */
  async *#readFile(position: number, overlap: Uint8Array): AsyncGenerator<Uint8Array> {
    for (;;) {
      const buffer = Buffer.allocUnsafe(overlap.length + PIECE_BYTES);
      const { bytesRead } = await (this.handle as FileHandle).read(buffer, 0, buffer.length, position - overlap.length);
      const bytes = buffer.subarray(0, bytesRead);
      const expected = position === 0 ? this.#head : overlap;
      if (!bytes.subarray(0, expected.length).equals(expected)) {
        throw new TruncatedError(`${this.name} was truncated while it was being read. Send its rotated copy too.`);
      }
      const piece = bytes.subarray(overlap.length);
      if (position === 0) this.#head = Uint8Array.from(bytes.subarray(0, OVERLAP_BYTES));
      position += piece.length;
      overlap = Uint8Array.from(bytes.subarray(-OVERLAP_BYTES));
      [this.position, this.#overlap] = [position, overlap];
      if (piece.length === 0) return;
      // A short piece must not keep a whole buffer alive.
      yield piece.length === PIECE_BYTES ? piece : Buffer.from(piece);
    }
  }
}

export function checkHasInput(paths: string[], what: string): string[] {
  if (paths.length > 0) return paths;
  if (process.stdin.isTTY) throw new UsageError(`Name ${what}, or pipe one in.`);
  return ["-"];
}
