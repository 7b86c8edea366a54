// A source's `logFormat`, which is one format or a list of several.

import { splitPattern } from "../../readers/layout.ts";
import { listOf } from "../../rules/conditions.ts";
import { ADDRESS, KIND } from "../../values/kinds.ts";
import { type FieldMap, type Format, lookupOf } from "../format.ts";
import { LogFormat } from "./log-format.ts";
import { LogFormatError } from "./template.ts";

/** Runs `work` for the list's entry at `index`, and says in its error which entry that is. */
function forEntry<Result>(index: number, count: number, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    if (error instanceof LogFormatError && count > 1) error.message = `in format ${index + 1}, ${error.message}`;
    throw error;
  }
}

export function logFormatsOf(given: string | string[]): LogFormat[] {
  return listOf(given).map((config, index, { length }) =>
    forEntry(index, length, () => new LogFormat(config, length > 1 ? `custom-${index + 1}` : "custom")),
  );
}

/** A format that has none of the names mapped to a field finds that field where it usually is. */
function mappedIn(logFormat: LogFormat, mapped: FieldMap): FieldMap {
  const applies = ([, lookups = []]: [string, FieldMap["status"]]) =>
    lookups.length === 0 || lookups.some((lookup) => logFormat.mayHave(lookupOf(lookup).from));
  return Object.fromEntries(Object.entries(mapped).filter(applies));
}

const shapeOf = ({ layouts }: Format) => layouts && splitPattern(layouts[0].pattern);
const variableCount = (format: Format) => shapeOf(format)?.names.length ?? 0;

/** The formats, in the order in which they are tried. Text behind a layout is ignored, so the longest comes first. */
export function customFormats(given: string | string[], mapped: FieldMap): Format[] {
  const logFormats = logFormatsOf(given);
  if (logFormats.length === 1) return [logFormats[0].format(mapped)];
  const formats = logFormats.map((each, index, { length }) =>
    forEntry(index, length, () => each.format(mappedIn(each, mapped))),
  );
  const shapes = formats.map(shapeOf);
  for (const [index, shape] of shapes.entries()) {
    const twin = shapes.findIndex((other) => other?.literals.join("\0") === shape?.literals.join("\0"));
    if (shape && shapes[twin]?.names.join() !== shape.names.join())
      throw new LogFormatError(
        `the lines of formats ${twin + 1} and ${index + 1} cannot be told apart: give each a source`,
      );
  }
  // Where separators alone would let a line fit another format, its client's address usually shows the mistake.
  for (const layout of formats.flatMap(({ layouts = [] }) => layouts))
    layout.kinds = { ...layout.kinds, remote_addr: ADDRESS | KIND.missing };
  return formats.sort((a, b) => variableCount(b) - variableCount(a));
}
