import type { Field } from "../records/fields.ts";
import type { Expected } from "../values/kinds.ts";
import {
  durationReader,
  type NumberReader,
  readSecondsList,
  readSecondsWithFraction,
  readStatusOrNone,
} from "../values/numbers.ts";
import * as texts from "../values/texts.ts";
import { readPreciseTime, readTimeOfDay } from "../values/time.ts";

/** The ways of writing a number that a lookup can name. Without one, the field's usual way is expected. */
export const NUMBER_FORMS = {
  seconds: durationReader(1),
  milliseconds: durationReader(1e3),
  microseconds: durationReader(1e6),
  nanoseconds: durationReader(1e9),
  millisecondsUnlessZero: durationReader(1e3, { zeroIsMissing: true }),
  nanosecondsUnlessZero: durationReader(1e9, { zeroIsMissing: true }),
  secondsWithFraction: readSecondsWithFraction,
  secondsList: readSecondsList,
  statusOrNone: readStatusOrNone,
  timeOfDay: readTimeOfDay,
  /** When the request ended: the duration runs from the record's time to this. */
  endTime: readPreciseTime,
} satisfies Record<string, NumberReader>;

/** The ways of cutting or decoding a text that a lookup can name. */
export const TEXT_FORMS = {
  requestMethod: [texts.requestMethod],
  requestTarget: [texts.requestTarget],
  requestUrlHost: [texts.requestTarget, texts.urlHost],
  requestUrlPath: [texts.requestTarget, texts.urlPath],
  requestHttp2Host: [texts.http2Host],
  requestProxyHost: [texts.requestTarget, texts.proxyHost],
  requestProxyTarget: [texts.requestTarget, texts.onlyWithSlash],
  proxyHost: [texts.proxyHost],
  proxyPath: [texts.onlyWithSlash, texts.urlPath],
  urlHost: [texts.urlHost],
  urlPath: [texts.urlPath],
  addressAndPort: [texts.withoutPort],
  socketAddress: [texts.withoutAnyPort, texts.onlyAddress],
  forwardedClient: [texts.forwardedClient],
  withServer: [texts.withServer],
  onlyAddress: [texts.onlyAddress],
  unlessAddress: [texts.unlessAddress],
  lastPublicAddress: [texts.lastPublicAddress],
  percentEncoded: [texts.percentEncoded],
  plusEncoded: [texts.plusEncoded],
} satisfies Record<string, texts.TextTransform[]>;

/** Where a field's value is found: under a name, in any letter case, with dots for nested JSON. */
export interface Lookup {
  from: string;
  as?: keyof typeof NUMBER_FORMS | keyof typeof TEXT_FORMS;
  /** For a flag in JSON: the text that the field has if the flag is true. */
  means?: string;
  /** A further number that is added. If either is missing, so is the sum. */
  plus?: Lookup;
  /** For a date with its time of day in `plus`: whether the sum is local time. Otherwise it is UTC. */
  isLocal?: boolean;
  /** For a name that programs use in different ways: it is read only in lines that have one of these names too. */
  onlyWith?: string[];
  /** The opposite: it is not read in lines that have one of these. */
  notWith?: string[];
}

/** Each field's lookups. The first that holds a value is used. */
export type FieldMap = Partial<Record<Field, (string | Lookup)[]>>;

/** A log format. One with neither `layouts` nor `columns` is only ever JSON. */
export interface Format {
  name: string;
  fields: FieldMap;
  /** Text lines, in nginx's `log_format` syntax. */
  layouts?: Layout[];
  /** Set for a W3C format: its default columns, for lines that come without their `#Fields` header. */
  columns?: string;
  /** Names that are not read, but tell this format from a similar one. */
  typicalNames?: string[];
  /** For a log whose other lines have a status too: a name that only the lines of requests have. */
  requires?: string;
  /** For JSON whose other names are common ones: it is not even considered for a line that lacks this name. */
  onlyWith?: string;
  /** Set where a line without a status is a connection, or a request that got no reply. Its status is then 0. */
  statusIsOptional?: boolean;
  /** Set where times are the server's local time, with no zone. */
  hasLocalTime?: boolean;
  /** The values in which HAProxy writes a byte as `#22`. */
  hashEncoded?: string[];
}

export interface Layout {
  pattern: string;
  /** What may follow `pattern`, and the format's name for lines that lack it. */
  optional?: { pattern: string; nameWithout?: string };
  /** By variable, what it may hold. A line with anything else there does not fit. */
  kinds?: Record<string, Expected>;
  /**
   * Set if `pattern` is another layout's, a space, and more. That layout then refuses the lines that fit this one.
   * `next` matches the character behind the space.
   */
  continues?: { pattern: string; next: RegExp };
  /** Whether a backslash in a value starts an escape. By default it does. */
  escapes?: boolean;
  /** The variables whose values are not simply what lies between the pattern's texts. */
  framing?: Record<string, Framing>;
}

/**
 * A `padded` value is aligned to the right with spaces. One that `mayBeQuoted` has quotes unless it is a dash. So has the
 * `lastQuoted`, which ends at the line's last quote and so may hold unescaped ones.
 */
export type Framing = "padded" | "mayBeQuoted" | "lastQuoted";

export const lookupOf = (lookup: string | Lookup): Lookup => (typeof lookup === "string" ? { from: lookup } : lookup);

/** `fields`, with `more` lookups behind those that each field has. */
export function extendFields(fields: FieldMap, more: FieldMap): FieldMap {
  const extended = Object.entries(more).map(([field, lookups = []]) => [
    field,
    [...(fields[field as Field] ?? []), ...lookups],
  ]);
  return { ...fields, ...Object.fromEntries(extended) };
}

/** Every name that a format reads or looks for, in lower case. */
export function namesOf({ fields, typicalNames = [], requires }: Format): string[] {
  const chain = (lookup?: Lookup): string[] => (lookup ? [lookup.from, ...chain(lookup.plus)] : []);
  const read = Object.values(fields).flatMap((lookups = []) => lookups.map(lookupOf).flatMap(chain));
  return [...new Set([...read, ...typicalNames, ...(requires ? [requires] : [])].map((name) => name.toLowerCase()))];
}

/** The names that decide whether another is read. They do not count towards recognising the format. */
export const conditionNamesOf = ({ fields }: Format): string[] =>
  Object.values(fields)
    .flatMap((lookups = []) => lookups.map(lookupOf))
    .flatMap(({ onlyWith = [], notWith = [] }) => [...onlyWith, ...notWith]);

/** The format that knows the most of a line's names. Ties go to the earlier one. */
export function bestFormat(formats: readonly Format[], has: (name: string) => boolean): Format {
  const scores = formats.map((format) =>
    format.onlyWith && !has(format.onlyWith) ? -1 : namesOf(format).filter(has).length,
  );
  return formats[scores.indexOf(Math.max(...scores))];
}
