import { MAX_VALUE_BYTES } from "../../../platform/limits/logs.ts";
import { DASH } from "../../../structures/bytes/ascii.ts";
import { keepShape } from "../../../structures/shapes.ts";
import { ChunkText } from "../chunks/chunk-text.ts";
import { type Format, NUMBER_FORMS, type Origin, originOf, TEXT_FORMS } from "../formats/format.ts";
import { TextQueue } from "../lines/text-queue.ts";
import { RecordBatch } from "../records/batch.ts";
import { NUMBER_FIELDS, type NumberField, type TextField } from "../records/fields.ts";
import { unescapeBackslashes, unescapeQuotes } from "../values/escapes.ts";
import { type NumberReader, readStatus, readWhole, UNREADABLE } from "../values/numbers.ts";
import { queryOnly, type TextStep, urlPath, withoutQuery } from "../values/texts.ts";
import { readTime } from "../values/time.ts";

/** A reader describes each value of a line by three integers in its `spans`: start, end and escaping. */
export const SPAN = 3;
export const PLAIN = 0;
export const BACKSLASHES = 1;
export const DOUBLED_QUOTES = 2;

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
const STATUS = NUMBER_FIELDS.indexOf("status");
const TIME = NUMBER_FIELDS.indexOf("time");

interface NumberStep {
  field: number;
  name: string;
  span: number;
  read: NumberReader;
  sinceTime: boolean;
  plus: NumberStep | undefined;
}

interface TextSource {
  field: TextField;
  span: number;
  steps: TextStep[];
}

/** Puts a value in hand, and says whether there is one. Logs write a missing value as nothing or as a dash. */
function take(text: ChunkText, spans: Int32Array, span: number): boolean {
  text.start = spans[span];
  text.end = spans[span + 1];
  if (spans[span + 2] !== PLAIN) text.decode(spans[span + 2] === BACKSLASHES ? unescapeBackslashes : unescapeQuotes);
  return isPresent(text.bytes, text.start, text.end);
}

const isPresent = (bytes: Uint8Array, start: number, end: number) =>
  end - start > 1 || (end > start && bytes[start] !== DASH);

function textSteps(field: TextField, { as }: Origin): TextStep[] {
  const steps = as && as in TEXT_FORMS ? TEXT_FORMS[as as keyof typeof TEXT_FORMS] : [];
  // Queries carry credentials. They are cut here so that no format or mapping can let one through.
  return field === "path" || field === "referer" ? [...steps, withoutQuery] : steps;
}

/** A format fitted to the values that a kind of line has. It turns such a line into a row. */
export class Binding {
  /** Why no line of this kind is a request, if none is. */
  readonly fault: string | undefined;
  readonly #numbers: NumberStep[] = [];
  readonly #texts: TextSource[] = [];
  readonly #requestIdSpans: number[];

  /** `slotOf` gives the place among a reader's spans of the value with a lower-case name, or -1. */
  constructor(
    readonly format: string,
    { fields, requires }: Format,
    wanted: readonly TextField[],
    slotOf: (name: string) => number,
  ) {
    const spanOf = ({ from }: Origin) => SPAN * slotOf(from.toLowerCase());
    const has = (from: string) => spanOf({ from }) >= 0;
    const found = (field: keyof typeof fields) =>
      (fields[field] ?? [])
        .map(originOf)
        .filter(({ from, beside, unless }) => has(from) && (beside?.some(has) ?? true) && !unless?.some(has));
    const numberStep = (name: NumberField, origin: Origin): NumberStep => ({
      field: NUMBER_FIELDS.indexOf(name),
      name: origin.from,
      span: spanOf(origin),
      read: NUMBER_FORMS[origin.as as keyof typeof NUMBER_FORMS] ?? USUAL[name].read,
      sinceTime: origin.as === "endTime",
      plus: origin.plus && spanOf(origin.plus) >= 0 ? numberStep(name, origin.plus) : undefined,
    });
    for (const field of NUMBER_FIELDS) {
      for (const origin of found(field)) {
        // An end time that is also the only time would make every duration zero.
        if (origin.as !== "endTime" || found("time")[0]?.from !== origin.from)
          this.#numbers.push(numberStep(field, origin));
      }
    }
    for (const field of wanted) {
      for (const origin of found(field))
        this.#texts.push({ field, span: spanOf(origin), steps: textSteps(field, origin) });
      for (const origin of field === "query" ? found("path") : []) {
        const steps = [...textSteps(field, origin).filter((step) => step !== urlPath), queryOnly];
        this.#texts.push({ field, span: spanOf(origin), steps });
      }
    }
    this.#requestIdSpans = found("requestId").map(spanOf);
    const absent = found("status").length === 0 ? originOf(fields.status?.[0] ?? "status").from : requires;
    if (absent && !has(absent)) this.fault = `not a request: read as ${format}, it has no ${absent}`;
  }

  hasRequestId(text: ChunkText, spans: Int32Array): boolean {
    return this.#requestIdSpans.some((span) => take(text, spans, span));
  }

  /** A function that appends the line in `spans` to `batch`, or else says what is wrong with it. */
  writerFor(batch: RecordBatch, text: ChunkText, queue: TextQueue, spans: Int32Array): RowWriter {
    const texts = this.#texts.map(({ field, span, steps }) => ({ lane: queue.laneOf(field), span, steps }));
    return new RowWriter(batch, text, queue, spans, this.#numbers, texts);
  }
}

export class RowWriter {
  readonly #values: Float64Array[];

  constructor(
    private readonly batch: RecordBatch,
    private readonly text: ChunkText,
    private readonly queue: TextQueue,
    private readonly spans: Int32Array,
    private readonly numbers: NumberStep[],
    private readonly texts: { lane: number; span: number; steps: TextStep[] }[],
  ) {
    this.#values = NUMBER_FIELDS.map((field) => batch.numbers[field]);
  }

  write(): string | undefined {
    const { text, spans, numbers } = this;
    const values = this.#values;
    const row = this.batch.rows;
    for (let field = 0; field < values.length; field++) values[field][row] = Number.NaN;
    for (let index = 0; index < numbers.length; index++) {
      const first = numbers[index];
      if (values[first.field][row] >= 0) continue;
      let sum = 0;
      for (let step: NumberStep | undefined = first; step; step = step.plus) {
        const value = take(text, spans, step.span) ? step.read(text) : Number.NaN;
        if (value === UNREADABLE) return this.#unreadable(step);
        sum += value;
      }
      if (first.sinceTime) sum = Math.round((sum - values[TIME][row]) * 1e3) / 1e6;
      if (sum >= 0) values[first.field][row] = sum;
    }
    // A dash for a status is a request that got no reply, which servers also log as 0.
    if (!(values[STATUS][row] >= 0)) values[STATUS][row] = 0;

    this.#queueTexts(row);
    this.batch.rows++;
    return undefined;
  }

  #queueTexts(row: number): void {
    const { text, spans, texts, queue } = this;
    const { ranges } = queue;
    const { bytes } = text;
    const place = 2 * (row - queue.firstRow);
    for (let index = 0; index < texts.length; index++) {
      const { lane, span, steps } = texts[index];
      if (ranges[lane + place + 1] !== 0) continue;
      let start = spans[span];
      let end = spans[span + 1];
      if (steps.length > 0 || spans[span + 2] !== PLAIN) {
        if (!take(text, spans, span)) continue;
        for (let step = 0; step < steps.length; step++) steps[step](text);
        ({ start, end } = text);
      }
      if (!isPresent(bytes, start, end)) continue;
      ranges[lane + place] = start;
      ranges[lane + place + 1] = Math.min(end, start + MAX_VALUE_BYTES);
    }
  }

  #unreadable({ name, field }: NumberStep): string {
    const { text } = this;
    // The value is quoted only as far as a number or a time could reach, and never into a query.
    const value = text.text(text.start, Math.min(text.end, text.start + 40)).split("?")[0];
    return `${name} is ${JSON.stringify(value)}, which is not ${USUAL[NUMBER_FIELDS[field]].expected}`;
  }
}

const [NO_ROWS, NO_TEXT] = [new RecordBatch(0), new ChunkText(new Uint8Array(), 0)];
keepShape(new RowWriter(NO_ROWS, NO_TEXT, new TextQueue(NO_ROWS, NO_TEXT, 0), new Int32Array(), [], []));
