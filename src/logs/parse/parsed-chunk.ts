import { CauseTally } from "../../platform/causes.ts";
import { MAX_LISTED_ERRORS } from "../../platform/limits/platform.ts";
import type { RecordBatch } from "./records/batch.ts";

export interface Rejection {
  line: number;
  reason: string;
}

/** The lines that were rejected. All are counted by cause, and the first few are listed with their reasons. */
export class Rejections {
  count = 0;
  readonly listed: Rejection[] = [];
  readonly causes = new CauseTally();

  add(line: number, reason: string): void {
    if (this.listed.length < MAX_LISTED_ERRORS) this.listed.push({ line, reason });
    this.causes.add(line, reason);
    this.count++;
  }
}

/** The state that is carried from one chunk of a body to the next. */
export interface Carried {
  /** How many lines have been read. */
  lines: number;
  /** The newest W3C `#Fields` header. */
  header?: string;
}

export interface ParsedChunk {
  batch: RecordBatch;
  rejections: Rejections;
  /** How many records a rule left out on purpose. */
  dropped: number;
  /** The numbers of the lines that could not be read, and of the `#Fields` headers that they may need. */
  unread: { lines: number[]; headers: number[] };
  /** How many bytes were parsed: the whole text, or its first CHUNK_LINES lines. */
  length: number;
  /** The format of its first record. */
  format: string | undefined;
  /** Whether it has a request ID or two different records. If not, the same text sent again may be new traffic. */
  distinctive: boolean;
  carried: Carried;
}
