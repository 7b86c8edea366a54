import { KB } from "../../platform/units.ts";
import { HEAD_LENGTH } from "./layout.ts";

const MIN_PIECE_LENGTH = 64 * KB;

export interface TextPiece {
  text: string;
  isLast: boolean;
}

/** A file as UTF-8 text, without its byte order mark. The first piece holds enough to find a table's layout in. */
export async function* decodeText(pieces: AsyncIterable<Uint8Array>): AsyncGenerator<TextPiece> {
  // workerd's TextDecoder can take a U+FEFF that follows a cut for the byte order mark, so that is removed here.
  const decoder = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true });
  let text = "";
  let isFirst = true;
  const taken = () => (isFirst ? text.replace(/^\ufeff/, "") : text);
  for await (const piece of pieces) {
    text += decoder.decode(piece, { stream: true });
    if (text.length <= (isFirst ? HEAD_LENGTH : MIN_PIECE_LENGTH)) continue;
    yield { text: taken(), isLast: false };
    [text, isFirst] = ["", false];
  }
  yield { text: taken() + decoder.decode(), isLast: true };
}
