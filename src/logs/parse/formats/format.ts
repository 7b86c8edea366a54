import type { Field } from "../records/fields.ts";
import {
  durationReader,
  type NumberReader,
  readMillisecondsWithUnit,
  readSecondsList,
  readSecondsWithFraction,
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
  millisecondsWithUnit: readMillisecondsWithUnit,
  secondsWithFraction: readSecondsWithFraction,
  secondsList: readSecondsList,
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
  urlHost: [texts.urlHost],
  urlPath: [texts.urlPath],
  addressAndPort: [texts.withoutPort],
  onlyAddress: [texts.onlyAddress],
  unlessAddress: [texts.unlessAddress],
  lastPublicAddress: [texts.lastPublicAddress],
  unquoted: [texts.unquoted],
  percentEncoded: [texts.percentEncoded],
  plusEncoded: [texts.plusEncoded],
} satisfies Record<string, texts.TextTransform[]>;

/** Where a field's value is found: under a name, in any letter case, with dots for nested JSON. */
export interface Lookup {
  from: string;
  as?: keyof typeof NUMBER_FORMS | keyof typeof TEXT_FORMS;
  /** A further number that is added. If either is missing, so is the sum. */
  plus?: Lookup;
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
}

export interface Layout {
  pattern: string;
  /** What may follow `pattern`, and the format's name for lines that lack it. */
  optional?: { pattern: string; nameWithout?: string };
  /** By variable, the kinds of value that it may hold, as a sum of `KIND`. A line with another does not fit. */
  kinds?: Record<string, number>;
  /** Set if `pattern` begins with the whole of another layout. That one then refuses the lines that fit this one. */
  continues?: string;
}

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
  const scores = formats.map((format) => namesOf(format).filter(has).length);
  return formats[scores.indexOf(Math.max(...scores))];
}
