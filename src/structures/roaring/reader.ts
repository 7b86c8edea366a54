import { BLOCK_BYTES, CONTAINER_SPAN, type Container, container, countCommon, MAX_ARRAY_SIZE } from "./container.ts";
import { Roaring } from "./roaring.ts";
import {
  COOKIE_WITH_RUNS,
  COOKIE_WITHOUT_RUNS,
  joinBytes,
  MIN_CONTAINERS_WITH_POSITIONS,
  type Width,
} from "./writer.ts";

/** Buckets from here on hold members that a double cannot tell apart. */
const MAX_BUCKETS = 2 ** (53 - 32);

/** The bytes are not a portable Roaring bitmap. */
export class RoaringFormatError extends Error {}

/** A parser that yields how many bytes it needs next, and is resumed once they have come. */
type Parsing = Generator<number, void, void>;

/**
 * Reads the portable format from pieces cut anywhere. It allocates nothing for bytes that have not arrived, so a false
 * length costs nothing. Containers are views of the pieces wherever alignment allows: do not reuse a piece.
 */
export class RoaringReader {
  readonly #parsing: Parsing;
  #step: IteratorResult<number, void>;
  #bytes: Uint8Array = new Uint8Array();
  #at = 0;
  #bytesBefore = 0;
  #waiting: Uint8Array[] = [];
  #waitingBytes = 0;
  #finished: Container[] = [];

  constructor(width: Width) {
    this.#parsing = width === 32 ? this.#bucket(0) : this.#buckets();
    this.#step = this.#parsing.next();
  }

  /** Returns the containers that this piece completes. */
  push(piece: Uint8Array): Container[] {
    this.#waiting.push(piece);
    this.#waitingBytes += piece.length;
    if (!this.#step.done && this.#step.value > this.#unread() + this.#waitingBytes) return [];
    const pieces = [this.#bytes.subarray(this.#at), ...this.#waiting].filter(({ length }) => length > 0);
    this.#bytes = pieces.length === 1 ? pieces[0] : joinBytes(pieces);
    this.#bytesBefore += this.#at;
    this.#at = this.#waitingBytes = 0;
    this.#waiting = [];
    while (!this.#step.done && this.#step.value <= this.#unread()) this.#step = this.#parsing.next();
    if (this.#step.done && this.#unread() > 0) this.#fail("more bytes follow the end of the bitmap");
    return this.#finished.splice(0);
  }

  end(): void {
    if (!this.#step.done) this.#fail("the bitmap is cut short");
  }

  #unread(): number {
    return this.#bytes.length - this.#at;
  }

  #fail(cause: string): never {
    throw new RoaringFormatError(`${cause} (near byte ${this.#bytesBefore + this.#at})`);
  }

  #uint16(): number {
    return this.#bytes[this.#at++] | (this.#bytes[this.#at++] << 8);
  }

  #uint32(): number {
    return this.#uint16() + this.#uint16() * 2 ** 16;
  }

  #view<View>(
    Type: { BYTES_PER_ELEMENT: number; new (buffer: ArrayBufferLike, start: number, length: number): View },
    length: number,
  ): View {
    const { buffer, byteOffset } = this.#bytes;
    const start = byteOffset + this.#at;
    const bytes = length * Type.BYTES_PER_ELEMENT;
    this.#at += bytes;
    if (start % Type.BYTES_PER_ELEMENT === 0) return new Type(buffer, start, length);
    return new Type(buffer.slice(start, start + bytes), 0, length);
  }

  *#buckets(): Parsing {
    yield 8;
    const count = this.#uint32() + this.#uint32() * 2 ** 32;
    if (count > MAX_BUCKETS) this.#fail("it does not start as a 64-bit bitmap does");
    for (let index = 0, previous = -1; index < count; index++) {
      yield 4;
      const bucket = this.#uint32();
      if (bucket >= MAX_BUCKETS) this.#fail("it has members of 2^53 or more");
      if (bucket <= previous) this.#fail("its buckets are out of order");
      previous = bucket;
      yield* this.#bucket(bucket * CONTAINER_SPAN);
    }
  }

  *#bucket(firstKey: number): Parsing {
    yield 8;
    const cookie = this.#uint32();
    const hasRuns = cookie % 2 ** 16 === COOKIE_WITH_RUNS;
    if (!hasRuns && cookie !== COOKIE_WITHOUT_RUNS) this.#fail("the signature of a 32-bit bitmap is missing");
    const count = hasRuns ? (cookie >>> 16) + 1 : this.#uint32();
    if (count > CONTAINER_SPAN) this.#fail(`it claims ${count} containers`);
    const flagBytes = hasRuns ? Math.ceil(count / 8) : 0;
    const positionBytes = !hasRuns || count >= MIN_CONTAINERS_WITH_POSITIONS ? 4 * count : 0;
    yield flagBytes + 4 * count + positionBytes;
    const runFlags = this.#view(Uint8Array, flagBytes);
    const keysAndSizes = this.#view(Uint16Array, 2 * count);
    // Positions serve readers that seek. The containers follow one another.
    this.#at += positionBytes;
    for (let index = 0; index < count; index++) {
      const key = firstKey + keysAndSizes[2 * index];
      const size = keysAndSizes[2 * index + 1] + 1;
      if (index > 0 && key <= firstKey + keysAndSizes[2 * index - 2]) this.#fail("its containers are out of order");
      if (hasRuns && (runFlags[index >>> 3] >>> (index & 7)) & 1) {
        yield 2;
        const runCount = this.#uint16();
        yield 4 * runCount;
        this.#accept(container(key, "run", this.#view(Uint16Array, 2 * runCount), size));
      } else if (size <= MAX_ARRAY_SIZE) {
        yield 2 * size;
        this.#accept(container(key, "array", this.#view(Uint16Array, size), size));
      } else {
        yield BLOCK_BYTES;
        this.#accept(container(key, "bitmap", this.#view(Int32Array, BLOCK_BYTES / 4), size));
      }
    }
  }

  #accept(held: Container): void {
    if (!isSound(held)) this.#fail("a container's members are out of order or miscounted");
    this.#finished.push(held);
  }
}

function isSound({ kind, data, size }: Container): boolean {
  if (kind === "bitmap") return countCommon(data, data) === size;
  if (kind === "array") {
    for (let at = 1; at < data.length; at++) if (data[at] <= data[at - 1]) return false;
    return true;
  }
  let end = 0;
  let members = 0;
  for (let at = 0; at < data.length; at += 2) {
    if (data[at] < end) return false;
    end = data[at] + data[at + 1] + 1;
    members += data[at + 1] + 1;
  }
  return end <= CONTAINER_SPAN && members === size;
}

export function readRoaring(bytes: Uint8Array, width: Width): Roaring {
  const reader = new RoaringReader(width);
  const containers = reader.push(bytes);
  reader.end();
  return new Roaring(containers);
}

/**
 * Reads a stream in parts, in order. `spanFor` is given the bytes that a part has so far, and the part ends before its
 * members would cross a multiple of the answer, which must itself be a multiple of 65,536.
 */
export async function* readRoaringParts(
  pieces: AsyncIterable<Uint8Array>,
  width: Width,
  spanFor: (bytes: number) => number,
): AsyncGenerator<Roaring> {
  const reader = new RoaringReader(width);
  let part: Container[] = [];
  let bytes = 0;
  for await (const piece of pieces) {
    for (const held of reader.push(piece)) {
      const keys = spanFor(bytes) / CONTAINER_SPAN;
      if (part.length > 0 && Math.floor(part[part.length - 1].key / keys) !== Math.floor(held.key / keys)) {
        yield new Roaring(part);
        [part, bytes] = [[], 0];
      }
      part.push(held);
      bytes += held.data.byteLength;
    }
  }
  reader.end();
  if (part.length > 0) yield new Roaring(part);
}
