import { NEWLINE } from "../parts.ts";

/** Each mark is at the first line end this much further into the log than the last, so 1 GB has about 2,800 of them. */
const MARK_GROWTH = 1 + 1 / 256;
const MARK_LENGTH = 8;

/** A running SHA-256, as Node makes one. Web Crypto hashes only what it is given whole. */
export interface Sha256 {
  update(bytes: Uint8Array): Sha256;
  copy(): { digest(encoding: "hex" | "base64"): string };
}

/**
 * The SHA-256 of a log so far, and its marks: short hashes of ever longer runs of its first lines. Where the marks fall
 * depends on the content alone, so those of a shorter copy of the log are the start of the log's own.
 */
export class LogDigest {
  readonly #hash: Sha256;
  #nextMarkFrom = 0;
  length = 0;
  marks = "";

  constructor(hash: Sha256) {
    this.#hash = hash;
  }

  update(bytes: Uint8Array): void {
    let hashed = 0;
    for (;;) {
      const end = bytes.indexOf(NEWLINE, Math.max(hashed, this.#nextMarkFrom - this.length)) + 1;
      if (end === 0) break;
      this.marks += this.#hash.update(bytes.subarray(hashed, end)).copy().digest("base64").slice(0, MARK_LENGTH);
      this.#nextMarkFrom = Math.floor((this.length + end) * MARK_GROWTH);
      hashed = end;
    }
    this.#hash.update(bytes.subarray(hashed));
    this.length += bytes.length;
  }

  get hash(): string {
    return this.#hash.copy().digest("hex");
  }

  /** Whether a log with these marks is the same as this one, as far as the shorter of the two goes. */
  agreesWith(marks: string): boolean {
    return marks.startsWith(this.marks) || this.marks.startsWith(marks);
  }
}
