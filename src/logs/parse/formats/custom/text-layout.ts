import { type CustomLayout, type Extent, splitPattern } from "../../readers/layout.ts";
import { type FieldMap, lookupOf, namesOf } from "../format.ts";
import { type Form, LogFormatError, type Template, variable } from "./template.ts";

const TIME_EXAMPLES = { time_local: "23/Nov/2027:14:35:46 +0000", time_iso8601: "2027-11-23T14:35:46+00:00" };
/** Values that come from a client or an application, and may hold a space. */
const FREE_TEXT = /^(http_|sent_http_|upstream_http_|cookie_|env_|note_|remote_user$|request_body$|ssl_client_|geoip)/;
/** Values that hold spaces as a rule. */
const WORDS = /^(http_(user_agent|cookie|authorization)|(sent_|upstream_)?http_content_type|content_type)$/;
const PATHS = /^(request_uri|uri|document_uri)$/;
const DECODED_PATHS = /^(uri|document_uri)$/;

const mayHoldSpaces = (name: string) =>
  FREE_TEXT.test(name) || WORDS.test(name) || PATHS.test(name) || name === "request";
const count = (text: string, character: string) => text.split(character).length - 1;

/** Variables with nothing between them can be told apart only where the second is a path. Others become one. */
function joinNeighbours(pattern: string, isRead: (name: string) => boolean): string {
  return pattern.replace(/(?:\$\{\w+\}){2,}/g, (run) => {
    const { names } = splitPattern(run);
    const path = PATHS.test(names[names.length - 1]) ? names.pop() : undefined;
    if (names.length > 1 && names.some(isRead)) {
      throw new LogFormatError(`nothing stands between $${names[0]} and $${names[1]}: put a separator there`);
    }
    return variable(names.join("_")) + (path ? variable(path) : "");
  });
}

/** Works out where each value of a text line ends. `fields` says which values are of any use. */
export function textLayout(
  template: Template & Form,
  fields: FieldMap,
  isNeeded: (name: string) => boolean,
): CustomLayout {
  const read = namesOf({ name: "", fields });
  const pattern = joinNeighbours(template.pattern, (name) => read.includes(name) && isNeeded(name));
  if (pattern.includes("\n")) throw new LogFormatError("it writes a line break inside a record: keep each to one line");
  if (pattern.startsWith("#"))
    throw new LogFormatError("lines that begin with # are comments: begin with something else");
  const { names, literals } = splitPattern(pattern);
  const examples = new Map(Object.entries({ ...TIME_EXAMPLES, ...template.timeExamples }));

  /** The spaces from a value's end to the line's, if they are always as many. */
  function spacesAfter(index: number): number {
    const later = names.slice(index + 1);
    const loose = later.find((name) => WORDS.test(name) || name === "request");
    if (loose) throw new LogFormatError(`$${names[index]} and $${loose} both hold spaces: put the first in quotes`);
    return count([...literals.slice(index + 1), ...later.map((name) => examples.get(name))].join(""), " ");
  }

  const extents = names.map((name, index): Extent => {
    const after = literals[index + 1];
    const example = examples.get(name);
    if (after === "" && index + 1 < names.length) return { endsAtSlash: true };
    if (example) return { delimitersWithin: count(example, after[0] ?? " "), runsOn: true };
    // An unescaped quote inside the last value cannot be taken for its end, since the line's end is known.
    if (index + 1 === names.length && (after === "" || !template.escapes))
      return mayHoldSpaces(name) ? { spacesAfter: 0 } : {};
    // A decoded path holds a space whenever a client likes, and could otherwise pass its words off as the next values.
    const isFixedAfter = !names.slice(index + 1).some(mayHoldSpaces);
    if (after === " " && DECODED_PATHS.test(name) && isFixedAfter) return { spacesAfter: spacesAfter(index) };
    if (after === " ") return WORDS.test(name) ? { spacesAfter: spacesAfter(index) } : { runsOn: false };
    return mayHoldSpaces(name) ? { runsOn: true, delimitersWithin: 0 } : {};
  });
  const firstField = Object.entries(fields).find(([, lookups]) =>
    lookups?.some((each) => lookupOf(each).from === names[0]),
  )?.[0];
  // A variable of unknown meaning, or a user's own time, may be written as RFC 3339.
  const mayBeTime = !/^(msec|time_local)$/.test(names[0]) && /^(time|extra\..*|deviceId)$/.test(firstField ?? "time");
  return {
    pattern,
    extents,
    escapes: template.escapes,
    kinds: template.kinds,
    mayStartWithTime: literals[0] === "" && mayBeTime,
    mayStartWithBar: /^\S* +\|/.test(pattern),
  };
}
