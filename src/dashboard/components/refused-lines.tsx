// Refused lines by cause, each with the place at which it stops fitting.
import { formatCount, plural, printable } from "../../client/format.ts";
import type { LogTotal } from "../../client/index.ts";
import { CauseTally } from "../../platform/causes.ts";

/** The characters shown on each side of that place. */
const CONTEXT = 140;

/** The part of a line that its reason points at: all from a column on, or the value that it quotes. */
function blamedRange(text: string, reason: string): [start: number, end: number] | undefined {
  const column = /at column (\d+),/.exec(reason)?.[1];
  // Inside a JSON wrapper, columns count from the start of the wrapped line.
  if (column) return text.startsWith("{") ? undefined : [Number(column) - 1, text.length];
  const value = / is "(.+)", which/.exec(reason)?.[1];
  const start = value ? text.indexOf(value) : -1;
  return value && start >= 0 && start === text.lastIndexOf(value) ? [start, start + value.length] : undefined;
}

function MarkedLine({ text, reason }: { text: string; reason: string }) {
  const range = blamedRange(text, reason);
  const [start, end] = range ?? [0, 0];
  const [from, to] = [Math.max(0, start - CONTEXT), start + CONTEXT];
  return (
    <pre class="log-line">
      {from > 0 && "…"}
      {printable(text.slice(from, start))}
      {range && <mark>{printable(text.slice(start, Math.min(end, to)))}</mark>}
      {printable(text.slice(end, to))}
      {to < text.length && "…"}
    </pre>
  );
}

interface Props {
  total: Pick<LogTotal, "errors" | "rejected">;
  textOf?(line: number): string | undefined;
}

export function RefusedLines({ total: { errors, rejected }, textOf }: Props) {
  if (rejected === 0) return null;
  const causes = new CauseTally();
  for (const { line, reason } of errors) causes.add(line, reason);
  return (
    <div class="refused">
      <p>
        Refused {plural(rejected, "line")}
        {rejected > errors.length && `. Of the first ${formatCount(errors.length)}`}:
      </p>
      <ul>
        {causes.all.map(({ line, reason, count }) => {
          const text = textOf?.(line);
          return (
            <li key={`${line} ${reason}`}>
              <p>
                <b>
                  Line {formatCount(line)}
                  {count > 1 && ` and ${formatCount(count - 1)} more`}:
                </b>{" "}
                {printable(reason)}
              </p>
              {text !== undefined && <MarkedLine text={text.trimEnd()} reason={reason} />}
            </li>
          );
        })}
      </ul>
    </div>
  );
}
