export const TAB = 0x09;
export const NEWLINE = 0x0a;
export const RETURN = 0x0d;
export const ESCAPE = 0x1b;
export const SPACE = 0x20;
export const QUOTE = 0x22;
export const HASH = 0x23;
export const PERCENT = 0x25;
export const PLUS = 0x2b;
export const COMMA = 0x2c;
export const DASH = 0x2d;
export const DOT = 0x2e;
export const SLASH = 0x2f;
export const ZERO = 0x30;
export const COLON = 0x3a;
export const SEMICOLON = 0x3b;
export const QUESTION = 0x3f;
export const OPEN_BRACKET = 0x5b;
export const BACKSLASH = 0x5c;
export const CLOSE_BRACKET = 0x5d;
export const OPEN_BRACE = 0x7b;
export const PIPE = 0x7c;
export const CLOSE_BRACE = 0x7d;

export const isDigit = (byte: number) => (byte - ZERO) >>> 0 < 10;
export const isLetter = (byte: number) => ((byte | 0x20) - 0x61) >>> 0 < 26;
/** White space within a line. */
export const isBlank = (byte: number) => byte === SPACE || byte === TAB || byte === RETURN;

/** A hex digit's value, or -1. */
export function hexValue(byte: number): number {
  if (isDigit(byte)) return byte - ZERO;
  return ((byte | 0x20) - 0x61) >>> 0 < 6 ? (byte | 0x20) - 0x57 : -1;
}

/** A table with 1 for each byte whose character `characters` matches. */
export const byteTable = (characters: RegExp) =>
  new Uint8Array(256).map((_, byte) => +characters.test(String.fromCharCode(byte)));
