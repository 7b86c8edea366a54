import { NEWLINE, QUOTE, RETURN, SPACE, TAB } from "../../../structures/bytes/ascii.ts";
import type { ChunkText } from "../chunks/chunk-text.ts";
import { bestFormat, type Format } from "../formats/format.ts";
import type { TextField } from "../records/fields.ts";
import { Binding, DOUBLED_QUOTES, type LineReader, NO_MATCH, PLAIN, SPAN } from "./reader.ts";

/** Reads W3C lines: the values that a `#Fields` header names, between tabs or between spaces, quoted or not. */
export class ColumnsReader implements LineReader {
  readonly spans: Int32Array;
  readonly binding: Binding;
  readonly count: number;

  constructor(formats: readonly Format[], header: string, wanted: readonly TextField[]) {
    const names = header.toLowerCase().trim().split(/\s+/);
    const format = bestFormat(formats, (name) => names.includes(name));
    this.count = names.length;
    this.spans = new Int32Array(SPAN * names.length);
    this.binding = new Binding(format.name, format, wanted, (name) => names.indexOf(name));
  }

  read(text: ChunkText, start: number): number {
    const { bytes } = text;
    const { spans } = this;
    // The first separator holds for the whole line, because a value between tabs may hold spaces.
    let separator = 0;
    let at = start;
    for (let column = 0; column < this.count; column++) {
      if (column > 0) {
        if (bytes[at] === NEWLINE || bytes[at] === RETURN) return NO_MATCH;
        separator ||= bytes[at];
        at = separator === TAB ? at + 1 : text.skipBlanks(at);
      }
      const quoted = bytes[at] === QUOTE && separator !== TAB;
      let escaping = PLAIN;
      let end = at;
      if (quoted) {
        end = text.findEither(QUOTE, NEWLINE, ++at, bytes.length);
        while (bytes[end] === QUOTE && bytes[end + 1] === QUOTE) {
          escaping = DOUBLED_QUOTES;
          end = text.findEither(QUOTE, NEWLINE, end + 2, bytes.length);
        }
      } else if (separator === 0) {
        while (bytes[end] > SPACE) end++;
      } else {
        end = text.findEither(separator === TAB ? TAB : SPACE, NEWLINE, at, bytes.length);
      }
      spans[SPAN * column] = at;
      spans[SPAN * column + 1] = end > at && bytes[end - 1] === RETURN ? end - 1 : end;
      spans[SPAN * column + 2] = escaping;
      at = quoted && bytes[end] === QUOTE ? end + 1 : end;
    }
    // A value too many would mean that the others are under the wrong names.
    const end = text.skipBlanks(at);
    return bytes[end] === NEWLINE ? end : NO_MATCH;
  }
}
