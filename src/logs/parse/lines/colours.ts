import { ESCAPE, NEWLINE, OPEN_BRACKET, SPACE } from "../../../structures/bytes/ascii.ts";
import type { ChunkText } from "../chunks/chunk-text.ts";

/** A terminal's control sequence, such as the `ESC[32m` of a colour, ends with this byte or a later one. */
const FIRST_FINAL_BYTE = 0x40;

function sequenceEnd(bytes: Uint8Array, start: number): number {
  if (bytes[start + 1] !== OPEN_BRACKET) return start + 1;
  let at = start + 2;
  while (bytes[at] >= SPACE && bytes[at] < FIRST_FINAL_BYTE) at++;
  return bytes[at] < SPACE ? at : at + 1;
}

/** Makes the line at `start`, without any ESC or its sequence, the current value. Returns where the line's newline is. */
export function removeColours(text: ChunkText, start: number): number {
  const { bytes } = text;
  text.begin();
  for (let at = start; ; ) {
    const stop = text.findEither(ESCAPE, NEWLINE, at, bytes.length);
    text.append(at, stop);
    if (bytes[stop] !== ESCAPE) return stop;
    at = sequenceEnd(bytes, stop);
  }
}
