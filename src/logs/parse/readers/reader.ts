import type { ChunkText } from "../chunks/chunk-text.ts";
import type { Binding } from "./binding.ts";

export const NO_MATCH = -1;

/** Finds the values in one syntax of line. It keeps nothing from line to line that could change a result. */
export interface LineReader {
  /** The values of the line just read, as `SPAN` describes. */
  readonly spans: Int32Array;
  /** What those values mean. */
  readonly binding: Binding;
  /** Reads the line at `start`. Returns where its newline is, or NO_MATCH. */
  read(text: ChunkText, start: number, presumes?: boolean): number;
  /** Whether `presumes` makes it skip checks, which `presumptionsHold` must then make up for. */
  readonly mayPresume?: boolean;
}
