// Everything that the CLI prints passes through here, so that no log's text reaches the terminal as an escape.
import { formatBytes, formatShare, printable } from "../client/format.ts";

const PROGRESS_INTERVAL_MS = 100;
const BAR_CELLS = 24;
const CLEAR_LINE = "\r\x1b[K";

/** A failure whose message says what to do, and needs no stack. */
export class UsageError extends Error {}

let showsProgress = false;

export function clearProgress(): void {
  if (showsProgress) process.stderr.write(CLEAR_LINE);
  showsProgress = false;
}

function write(stream: NodeJS.WriteStream, lines: string[], style?: string): void {
  clearProgress();
  const isStyled = style && stream.isTTY && stream.hasColors();
  for (const line of lines)
    stream.write(isStyled ? `\x1b[${style}m${printable(line)}\x1b[0m\n` : `${printable(line)}\n`);
}

/** One argument for each line. */
export const say = (...lines: string[]) => write(process.stdout, lines);
export function heading(text: string): void {
  say("");
  write(process.stdout, [text], "1");
}

export const warn = (...lines: string[]) => write(process.stderr, lines, "33");

/** Prints the result as one line of JSON under `--json`, and otherwise calls `describe`. */
export function report<Result>({ json }: { json?: boolean }, result: Result, describe: (result: Result) => void): void {
  // The escapes that `printable` adds are valid in JSON, so the line still parses.
  if (json) say(JSON.stringify(result));
  else describe(result);
}

/** Aligns the first `numeric` columns right and the others left. On a terminal, rows are cut to its width. */
export function table(rows: string[][], numeric = 0): void {
  const cells = rows.map((row) => row.map(printable));
  const widths = (cells[0] ?? []).map((_, column) => Math.max(...cells.map((row) => row[column].length)));
  const room = process.stdout.columns || Number.POSITIVE_INFINITY;
  for (const row of cells) {
    const padded = row.map((cell, column) => cell[column < numeric ? "padStart" : "padEnd"](widths[column]));
    const line = `  ${padded.join("  ")}`.trimEnd();
    say(line.length > room ? `${line.slice(0, room - 1)}…` : line);
  }
}

/** A file or a pipe gets the text exactly as it is, and a terminal gets it with control characters escaped. */
export function printCsv(text: string): void {
  if (process.stdout.isTTY) for (const line of text.trimEnd().split("\n")) say(line);
  else process.stdout.write(text);
}

export function bar(share: number, cells: number): string {
  const filled = Math.round(Math.min(1, share) * cells);
  return "█".repeat(filled) + "·".repeat(cells - filled);
}

/** A line on standard error that is redrawn as work goes on, if that is a terminal. */
export function progress(label: string) {
  const startMs = performance.now();
  let drawnMs = 0;
  return (detail: string, doneBytes?: number, totalBytes?: number) => {
    const nowMs = performance.now();
    if (!process.stderr.isTTY || nowMs - drawnMs < PROGRESS_INTERVAL_MS) return;
    const parts = [detail];
    if (doneBytes && totalBytes) {
      const share = Math.min(1, doneBytes / totalBytes);
      parts.unshift(`${bar(share, BAR_CELLS)} ${formatShare(share, 0).padStart(4)}`);
      parts.push(`${formatBytes((1000 * doneBytes) / (nowMs - startMs))}/s`);
    }
    const line = printable([...parts, label].join("  "));
    process.stderr.write(CLEAR_LINE + line.slice(0, (process.stderr.columns || 80) - 1));
    [drawnMs, showsProgress] = [nowMs, true];
  };
}

export function listErrors(errors: { line: number; reason: string; file?: string }[], rejected: number): void {
  const shown = errors.slice(0, 10);
  for (const { file, line, reason } of shown) say(`  ${file ? `${file}:` : "line "}${line}: ${reason}`);
  if (rejected > shown.length) say(`  and ${rejected - shown.length} more`);
}
