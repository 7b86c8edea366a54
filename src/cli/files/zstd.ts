// Node has zstd only from release 22.15. fzstd decodes blocks but skips each frame's checksum, so frames are taken apart here.
import { Decompress } from "fzstd";
import xxhash from "xxhash-wasm";

const FRAME_MAGIC = 0xfd2fb528;
/** With any last four bits. */
const SKIPPABLE_MAGIC = 0x184d2a50;
const RUN_BLOCK = 1;

/** Takes exact lengths from a stream of pieces. */
class ByteReader {
  #held: Uint8Array = new Uint8Array();

  constructor(private readonly pieces: AsyncIterator<Uint8Array>) {}

  async hasMore(): Promise<boolean> {
    while (this.#held.length === 0) {
      const { done, value } = await this.pieces.next();
      if (done) return false;
      this.#held = value;
    }
    return true;
  }

  async take(length: number): Promise<Buffer> {
    const taken: Uint8Array[] = [];
    for (let left = length; left > 0; left -= taken[taken.length - 1].length) {
      if (!(await this.hasMore())) throw new Error("unexpected end of file");
      taken.push(this.#held.subarray(0, left));
      this.#held = this.#held.subarray(left);
    }
    return Buffer.concat(taken);
  }
}

/** The length of a frame header's window size, dictionary ID and content size. RFC 8878 describes the format. */
function headerBytes(descriptor: number): number {
  const singleSegment = (descriptor >> 5) & 1;
  return 1 - singleSegment + [0, 1, 2, 4][descriptor & 3] + [singleSegment, 2, 4, 8][descriptor >> 6];
}

let hashers: ReturnType<typeof xxhash> | undefined;

async function* inflateFrame(reader: ByteReader, magic: Buffer): AsyncGenerator<Uint8Array> {
  hashers ??= xxhash();
  const hash = (await hashers).create64();
  const blocks: Uint8Array[] = [];
  const decoder = new Decompress((block) => {
    hash.update(block);
    if (block.length > 0) blocks.push(block);
  });
  const descriptor = await reader.take(1);
  decoder.push(Buffer.concat([magic, descriptor, await reader.take(headerBytes(descriptor[0]))]));
  for (;;) {
    const header = await reader.take(3);
    const bits = header.readUIntLE(0, 3);
    decoder.push(Buffer.concat([header, await reader.take(((bits >> 1) & 3) === RUN_BLOCK ? 1 : bits >> 3)]));
    if (bits & 1) break;
    yield* blocks.splice(0);
  }
  const checksum = await reader.take(descriptor[0] & 4 ? 4 : 0);
  decoder.push(checksum, true);
  if (checksum.length > 0 && checksum.readUInt32LE() !== Number(BigInt.asUintN(32, hash.digest()))) {
    throw new Error("incorrect data check");
  }
  yield* blocks;
}

export async function* unzstd(pieces: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const reader = new ByteReader(pieces[Symbol.asyncIterator]());
  while (await reader.hasMore()) {
    const magic = await reader.take(4);
    if (magic.readUInt32LE() === FRAME_MAGIC) yield* inflateFrame(reader, magic);
    else if ((magic.readUInt32LE() & ~15) === SKIPPABLE_MAGIC) await reader.take((await reader.take(4)).readUInt32LE());
    else throw new Error("what follows a frame is not zstd");
  }
}
