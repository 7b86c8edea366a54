// What every reader gives for a line: the spans of its values, and a binding that says which fields they fill.
import type { ChunkText } from "../chunks/chunk-text.ts";
import { type Format, type Lookup, lookupOf, NUMBER_FORMS, TEXT_FORMS } from "../formats/format.ts";
import { NUMBER_FIELDS, type NumberField, type TextField } from "../records/fields.ts";
import { type NumberReader, readStatus, readWhole } from "../values/numbers.ts";
import { flagMeaning, hashEncoded, queryOnly, type TextTransform, urlPath, withoutQuery } from "../values/texts.ts";
import { readTime } from "../values/time.ts";

/** A span is three integers in a reader's `spans`: a value's start, its end, and one of the three escapings below. */
export const SPAN = 3;
export const PLAIN = 0;
export const BACKSLASHES = 1;
export const DOUBLED_QUOTES = 2;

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
  /** For a line that `read` has not matched: where it stops fitting. This may be slow. */
  misfit?(text: ChunkText, start: number): Misfit;
}

export interface Misfit {
  format: string;
  at: number;
  /** What is wrong there. It quotes nothing of the line, because reasons are stored. */
  problem: string;
  /** How many things before that place showed the line to be in this format. */
  evidence: number;
  /** Whether the line ended while the format went on. */
  endsEarly: boolean;
}

const DURATION = { read: NUMBER_FORMS.seconds, expected: "a duration: write a number, with a dot for decimals" };
const SIZE = { read: readWhole, expected: "a whole number" };
const USUAL: Record<NumberField, { read: NumberReader; expected: string }> = {
  time: { read: readTime, expected: "a time: write RFC 3339, a Unix time or 02/Jan/2027:10:00:00 +0000" },
  status: { read: readStatus, expected: "an HTTP status" },
  bytes: SIZE,
  requestBytes: SIZE,
  duration: DURATION,
  upstreamDuration: DURATION,
};

/** How a number field is read from one span. */
export interface BoundNumber {
  /** An index into NUMBER_FIELDS. */
  field: number;
  span: number;
  read: NumberReader;
  /** The value is a time, and the field is the seconds from the record's time to it. */
  sinceTime: boolean;
  plus: BoundNumber | undefined;
  /** The value's name in the log and what it should be, for the message when it cannot be read. */
  name: string;
  expected: string;
}

interface BoundText {
  field: TextField;
  span: number;
  transforms: TextTransform[];
}

function transformsOf(field: TextField, { from, as, means }: Lookup, format: Format): TextTransform[] {
  if (means) return [flagMeaning(means)];
  const form = as && as in TEXT_FORMS ? TEXT_FORMS[as as keyof typeof TEXT_FORMS] : [];
  const transforms = field !== "method" && format.hashEncoded?.includes(from) ? [...form, hashEncoded] : form;
  // Queries carry credentials. They are cut here so that no format or mapping can let one through.
  return field === "path" || field === "referer" ? [...transforms, withoutQuery] : transforms;
}

/** A format matched to the values that one kind of line has: which span fills which field, in order of preference. */
export class Binding {
  /** Set if lines of this kind are not requests, to say why. */
  readonly rejection: string | undefined;
  readonly numbers: BoundNumber[] = [];
  readonly texts: BoundText[] = [];
  readonly requestIdSpans: number[];
  readonly hasLocalTime: boolean;
  readonly hasLocalDate: boolean;

  /** `slotOf` gives the index of the span that holds the value with a lower-case name, or -1 if the line has none. */
  constructor(
    readonly format: string,
    declared: Format,
    wanted: readonly TextField[],
    slotOf: (name: string) => number,
  ) {
    const { fields, requires, statusIsOptional, hasLocalTime = false } = declared;
    this.hasLocalTime = hasLocalTime;
    const spanOf = ({ from }: Lookup) => SPAN * slotOf(from.toLowerCase());
    const has = (from: string) => spanOf({ from }) >= 0;
    const found = (field: keyof typeof fields) =>
      (fields[field] ?? [])
        .map(lookupOf)
        .filter(({ from, onlyWith, notWith }) => has(from) && (onlyWith?.some(has) ?? true) && !notWith?.some(has));
    const bindNumber = (name: NumberField, lookup: Lookup): BoundNumber => ({
      field: NUMBER_FIELDS.indexOf(name),
      name: lookup.from,
      expected: USUAL[name].expected,
      span: spanOf(lookup),
      read: NUMBER_FORMS[lookup.as as keyof typeof NUMBER_FORMS] ?? USUAL[name].read,
      sinceTime: lookup.as === "endTime",
      plus: lookup.plus && spanOf(lookup.plus) >= 0 ? bindNumber(name, lookup.plus) : undefined,
    });
    for (const field of NUMBER_FIELDS) {
      for (const lookup of found(field)) {
        // An end time that is also the only time would make every duration zero.
        if (lookup.as !== "endTime" || found("time")[0]?.from !== lookup.from)
          this.numbers.push(bindNumber(field, lookup));
      }
    }
    for (const field of wanted) {
      for (const lookup of found(field))
        this.texts.push({ field, span: spanOf(lookup), transforms: transformsOf(field, lookup, declared) });
      for (const lookup of field === "query" ? found("path") : []) {
        const transforms = [...transformsOf(field, lookup, declared).filter((each) => each !== urlPath), queryOnly];
        this.texts.push({ field, span: spanOf(lookup), transforms });
      }
    }
    this.hasLocalDate = found("time")[0]?.isLocal === true;
    this.requestIdSpans = found("requestId").map(spanOf);
    const lacksStatus = found("status").length === 0 && !statusIsOptional;
    const absent = lacksStatus ? lookupOf(fields.status?.[0] ?? "status").from : requires;
    if (absent && !has(absent)) this.rejection = `not a request: read as ${format}, it has no ${absent}`;
  }
}
