import type { ChunkText } from "../chunks/chunk-text.ts";
import type { Binding } from "./binding.ts";

export const NO_MATCH = -1;

/** Finds the values in one syntax of line. It keeps nothing from line to line that could change a result. */
export interface LineReader {
  /** Where the values of the line just read lie: see `SPAN`. */
  readonly spans: Int32Array;
  /** Which fields those values fill. */
  readonly binding: Binding;
  /** Reads the line at `start`. Returns where its newline is, or NO_MATCH. */
  read(text: ChunkText, start: number, defersChecks?: boolean): number;
  /** Whether `defersChecks` has any effect. If so, the caller must run `passesDeferredChecks` on the batch. */
  readonly canDeferChecks?: boolean;
}
