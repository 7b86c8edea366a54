// The service and the client must agree on which bodies are compressed, so both import this file.

/** Compressed data that reads as text for this long would be a chance of less than one in 10^20. */
const TEXT_SAMPLE_BYTES = 64;

function isText(head: Uint8Array): boolean {
  // `stream` holds back a character that the sample cuts in two.
  const text = new TextDecoder().decode(head.subarray(0, TEXT_SAMPLE_BYTES), { stream: true });
  return !/(?![\t\r\n])[\p{Cc}\uFFFD]/u.test(text);
}

/** The compression that a body's first bytes show, if any. */
export function compressionBySignature(head: Uint8Array): "gzip" | "zstd" | "zlib" | undefined {
  const startsWith = (...magic: number[]) => magic.every((byte, index) => head[index] === byte);
  if (startsWith(0x1f, 0x8b)) return "gzip";
  // pzstd begins with a frame that is there to be skipped.
  if (startsWith(0x28, 0xb5, 0x2f, 0xfd) || startsWith(0x50, 0x2a, 0x4d, 0x18)) return "zstd";
  // Two of zlib's headers can also begin a text: `x^`, and `x` before some Arabic letters.
  if ([0x01, 0x5e, 0x9c, 0xda].some((level) => startsWith(0x78, level)) && !isText(head)) return "zlib";
  return undefined;
}

const UNREADABLE: [signature: RegExp, advice: string][] = [
  [/^\xfd7zXZ/, "It is compressed with xz. Decompress it first, as xzcat does"],
  // Its signature is text, with which a visitor could begin a line. After the checksum comes a byte that is at most 6.
  [/^BZh[1-9]1AY&SY.{4}[\0-\cF]/s, "It is compressed with bzip2. Decompress it first, as bzcat does"],
  [/^PK\cC\cD/, "It is a ZIP archive. Unpack it first"],
  [/^.{257}ustar(\0| {2}\0)/s, "It is a tar archive. Unpack it first"],
  [/^(\xff\xfe|\xfe\xff)/, "It is UTF-16. Convert it to UTF-8 first, as iconv -f utf-16 -t utf-8 does"],
];
const SIGNATURE_BYTES = 265;

/** For a log that is saved in a way that cannot be read: what it is and what to do. */
export function adviceIfUnreadable(head: Uint8Array): string | undefined {
  const start = String.fromCharCode(...head.subarray(0, SIGNATURE_BYTES));
  return UNREADABLE.find(([signature]) => signature.test(start))?.[1];
}
