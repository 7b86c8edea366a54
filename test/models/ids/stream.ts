import { seededRandom } from "../../harness/random.ts";

const HEX_PAIRS = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));
const ID_LENGTH = 33;
const HEX_CODES = Buffer.from(HEX_PAIRS.join(""));

/** One to one on 32-bit words. */
function scramble(word: number): number {
  let mixed = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
  return mixed ^ (mixed >>> 16);
}

function writeId(bytes: Buffer, at: number, number: number, seed: number): void {
  bytes[at] = 0x68;
  let word = scramble(seed) ^ number;
  for (let to = at + 1, part = 1; part <= 4; part++) {
    word = scramble(word + Math.imul(part, 0x9e3779b9) + (part === 2 ? seed : 0));
    for (let shift = 0; shift < 32; shift += 8) {
      const pair = ((word >>> shift) & 255) * 2;
      bytes[to++] = HEX_CODES[pair];
      bytes[to++] = HEX_CODES[pair + 1];
    }
  }
}

/** The ID of device `number`: `h` and 32 hex digits that look random. No two numbers below 2^32 share one. */
export function deviceId(number: number, seed = 0): string {
  const bytes = Buffer.alloc(ID_LENGTH);
  writeId(bytes, 0, number, seed);
  return bytes.toString("latin1");
}

export const numbersFrom = (first: number, count: number) => Array.from({ length: count }, (_, index) => first + index);

export const deviceIds = (first: number, count: number, seed = 0) =>
  numbersFrom(first, count).map((number) => deviceId(number, seed));

/** The JSON body `{ids}` for these devices, made without a string for each. */
export function idsBody(numbers: number[], seed = 0): Buffer {
  const [open, close] = ['{"ids":[', "]}"];
  const bytes = Buffer.alloc(open.length + numbers.length * (ID_LENGTH + 3) - 1 + close.length, '"');
  bytes.write(open);
  for (let index = 0, at = open.length + 1; index < numbers.length; index++, at += ID_LENGTH + 3) {
    writeId(bytes, at, numbers[index], seed);
    bytes[at + ID_LENGTH + 1] = 0x2c;
  }
  bytes.write(close, bytes.length - close.length);
  return bytes;
}

export interface Mix {
  /** The devices numbered below this are known before the stream starts. */
  stored: number;
  /** The share drawn evenly from those, and the share never seen before. The rest repeat an earlier part of the stream. */
  known: number;
  fresh: number;
  /** The first new device's number. Left out, `stored`. */
  firstFresh?: number;
}

/** Repeats are drawn from this many of the latest known and new devices. */
const REPEAT_WINDOW = 100_000;

/** An endless stream of device numbers. */
export function deviceStream({ stored, known, fresh, firstFresh = stored }: Mix, seed: number): () => number {
  const random = seededRandom(seed);
  const latest = new Float64Array(REPEAT_WINDOW);
  let drawn = 0;
  let next = firstFresh;
  return () => {
    const kind = random();
    if (kind >= known + fresh && drawn > 0) return latest[Math.floor(random() * Math.min(drawn, REPEAT_WINDOW))];
    const number = kind < known && stored > 0 ? Math.floor(random() * stored) : next++;
    latest[drawn++ % REPEAT_WINDOW] = number;
    return number;
  };
}
