import type { Field } from "../records/fields.ts";
import {
  durationReader,
  type NumberReader,
  readMillisecondsWithUnit,
  readSecondsList,
  readSecondsWithFraction,
} from "../values/numbers.ts";
import * as parts from "../values/texts.ts";
import { readPreciseTime, readTimeOfDay } from "../values/time.ts";

/** The ways in which a number may be written, beside its field's usual one. */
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

/** The ways in which a text may be part of a longer one, or encoded. */
export const TEXT_FORMS = {
  requestMethod: [parts.requestMethod],
  requestTarget: [parts.requestTarget],
  requestUrlHost: [parts.requestTarget, parts.urlHost],
  requestUrlPath: [parts.requestTarget, parts.urlPath],
  urlHost: [parts.urlHost],
  urlPath: [parts.urlPath],
  addressAndPort: [parts.withoutPort],
  onlyAddress: [parts.onlyAddress],
  unlessAddress: [parts.unlessAddress],
  lastPublicAddress: [parts.lastPublicAddress],
  percentEncoded: [parts.percentEncoded],
  plusEncoded: [parts.plusEncoded],
} satisfies Record<string, parts.TextStep[]>;

/** Where a field's value is found: under a name, in any letter case, with dots for nested JSON. */
export interface Origin {
  from: string;
  as?: keyof typeof NUMBER_FORMS | keyof typeof TEXT_FORMS;
  /** A further number that is added. If either is missing, so is the sum. */
  plus?: Origin;
  /** For a name that programs use in different ways: it is read only in lines that have one of these names too. */
  beside?: string[];
  /** Likewise: it is not read in lines that have one of these. */
  unless?: string[];
}

/** Each field's origins. The first that holds a value is used. */
export type FieldMap = Partial<Record<Field, (string | Origin)[]>>;

/** A log format. One with neither `layouts` nor `columns` is only ever JSON. */
export interface Format {
  name: string;
  fields: FieldMap;
  /** Text lines, in nginx's `log_format` syntax. */
  layouts?: Layout[];
  /** Marks a W3C format, and gives its columns for lines that come without their `#Fields` header. */
  columns?: string;
  /** Names that are not read, but tell this format from a similar one. */
  marks?: string[];
  /** A name that only lines about a request have, where the same log holds other lines with a status. */
  requires?: string;
}

export interface Layout {
  pattern: string;
  /** What may follow `pattern`, and the format's name for lines that lack it. */
  optional?: { pattern: string; nameWithout?: string };
  /** By variable, the kinds of value that it may hold, as a sum of `KIND`. A line with another does not fit. */
  kinds?: Record<string, number>;
  /** The start of `pattern`, if that is another layout whole. That one leaves to this the lines that go on like it. */
  continues?: string;
}

export const originOf = (origin: string | Origin): Origin => (typeof origin === "string" ? { from: origin } : origin);

/** Every name that a format reads or looks for, in lower case. */
export function namesOf({ fields, marks = [], requires }: Format): string[] {
  const chain = (origin?: Origin): string[] => (origin ? [origin.from, ...chain(origin.plus)] : []);
  const read = Object.values(fields).flatMap((origins = []) => origins.map(originOf).flatMap(chain));
  return [...new Set([...read, ...marks, ...(requires ? [requires] : [])].map((name) => name.toLowerCase()))];
}

/** The names that decide whether another is read. They do not count towards recognising the format. */
export const signsOf = ({ fields }: Format): string[] =>
  Object.values(fields)
    .flatMap((origins = []) => origins.map(originOf))
    .flatMap(({ beside = [], unless = [] }) => [...beside, ...unless]);

/** The format that knows the most of a line's names. Ties go to the earlier one. */
export function bestFormat(formats: readonly Format[], has: (name: string) => boolean): Format {
  const scores = formats.map((format) => namesOf(format).filter(has).length);
  return formats[scores.indexOf(Math.max(...scores))];
}
