// A journal entry: version and header length (4 bytes each), a JSON header, then each offset less its Range's first
// (4 bytes).
import { RANGE_SPAN } from "./layout.ts";

const VERSION = 1;

/** The same offsets, added to or removed from each of some bitmaps. */
export interface BitmapChange<Offsets = Float64Array> {
  bitmaps: string[];
  offsets: Offsets;
  remove?: boolean;
}

/** The offsets must all lie in one Range. */
export function encodeChanges(changes: BitmapChange[]): Uint8Array {
  const header = new TextEncoder().encode(
    JSON.stringify(changes.map((change) => ({ ...change, offsets: change.offsets.length }))),
  );
  let filled = 2 + Math.ceil(header.length / 4);
  const words = new Uint32Array(changes.reduce((sum, { offsets }) => sum + offsets.length, filled));
  words.set([VERSION, header.length]);
  for (const { offsets } of changes) {
    // Bit operators keep a number's low 32 bits, and only 26 are needed here.
    for (let at = 0; at < offsets.length; at++) words[filled++] = offsets[at] & (RANGE_SPAN - 1);
  }
  const entry = new Uint8Array(words.buffer);
  entry.set(header, 8);
  return entry;
}

/** The offsets stay relative to the Range, which halves their memory. `offsetsAt` makes them whole again. */
export function decodeChanges(entry: Uint8Array): BitmapChange<Uint32Array>[] {
  const words = new Uint32Array(entry.buffer, entry.byteOffset, entry.length / 4);
  if (words[0] !== VERSION) throw new Error(`A journal entry has version ${words[0]}, written by a newer release.`);
  const header: BitmapChange<number>[] = JSON.parse(new TextDecoder().decode(entry.subarray(8, 8 + words[1])));
  let end = 2 + Math.ceil(words[1] / 4);
  return header.map((change) => {
    end += change.offsets;
    return { ...change, offsets: words.subarray(end - change.offsets, end) };
  });
}

export function offsetsAt(relative: Uint32Array, range: number): Float64Array {
  const offsets = new Float64Array(relative.length);
  for (let at = 0; at < relative.length; at++) offsets[at] = range * RANGE_SPAN + relative[at];
  return offsets;
}
