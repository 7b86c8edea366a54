import { OPEN_BRACE } from "../../../structures/bytes/ascii.ts";
import type { ChunkText } from "../chunks/chunk-text.ts";
import type { Format } from "../formats/format.ts";
import type { TextField } from "../records/fields.ts";
import { ColumnsReader } from "./columns.ts";
import { JsonReader } from "./json.ts";
import { isCustom, LayoutReader } from "./layout.ts";
import type { LineReader } from "./reader.ts";

/** With less evidence than this, a line resembles a format only by chance. */
const MIN_EVIDENCE = 3;

/** Where a text that no reader matched starts, and from where its columns are counted. */
export interface Unmatched {
  start: number;
  lineStart: number;
}

/** The readers for a list of formats, which read the `wanted` text fields. It is costly to make, and can be used again. */
export class ReaderSet {
  readonly json: JsonReader;
  /** A user's layout is read leniently, so it may fit a line that has a prefix or is in another of the user's layouts. */
  readonly customLayouts: number;
  /** What the user's layouts may begin with, which is then no prefix. */
  readonly ownStarts: { time: boolean; bar: boolean };
  readonly #textReaders: LineReader[];
  readonly #w3cFormats: Format[];
  #lastHeader: { header: string; reader: ColumnsReader } | undefined;

  constructor(
    private readonly formats: readonly Format[],
    readonly wanted: readonly TextField[],
    /** Whether the user has named the formats, and so need not be advised to. */
    readonly isChosen = false,
  ) {
    const keyed = formats.filter(({ layouts }) => !layouts);
    // Text lines may come wrapped in JSON, so there is always a JSON reader.
    this.json = new JsonReader(keyed.length > 0 ? keyed : [{ name: formats[0].name, fields: {} }], wanted);
    this.#w3cFormats = formats.filter(({ columns }) => columns !== undefined);
    const layouts = formats.flatMap(({ layouts = [] }) => layouts);
    const custom = layouts.filter(isCustom);
    this.customLayouts = custom.length;
    this.ownStarts = {
      time: custom.some((each) => each.mayStartWithTime),
      bar: custom.some((each) => each.mayStartWithBar),
    };
    this.#textReaders = formats.flatMap((format): LineReader[] => {
      if (format.columns) return [new ColumnsReader([format], format.columns, wanted)];
      return (format.layouts ?? []).map((layout) => new LayoutReader(format, layout, wanted, layouts));
    });
  }

  /** The reader for the lines under a `#Fields` header, unless none of the formats is a W3C one. */
  columnsFor(header: string): ColumnsReader | undefined {
    if (this.#w3cFormats.length === 0) return undefined;
    if (this.#lastHeader?.header !== header) {
      this.#lastHeader = { header, reader: new ColumnsReader(this.#w3cFormats, header, this.wanted) };
    }
    return this.#lastHeader.reader;
  }

  /** The readers to try on a text line, in order. A header's `columns` take the place of every default set of columns. */
  textReaders(columns: ColumnsReader | undefined): LineReader[] {
    if (!columns) return this.#textReaders;
    return [columns, ...this.#textReaders.filter((reader) => !(reader instanceof ColumnsReader))];
  }

  /** The reason to give for a line that no reader has matched. It was `tried` behind each of its prefixes, the last first. */
  explainMismatch(text: ChunkText, tried: Unmatched[], columns: ColumnsReader | undefined): string {
    if (text.bytes[tried[0].start] === OPEN_BRACE) return "not valid JSON: the line may be cut short";
    if (columns) return `not the ${columns.count} values that the #Fields header names`;
    const misfits = tried.flatMap(({ start, lineStart }) =>
      this.#textReaders.flatMap((reader) => (reader.misfit ? { ...reader.misfit(text, start), lineStart } : [])),
    );
    if (misfits.length === 0)
      return `not in the format ${this.formats[0].name}${this.#w3cFormats.length > 0 ? "" : ", which is JSON"}`;
    const { format, lineStart, at, problem, evidence, endsEarly } = misfits.reduce((a, b) =>
      b.evidence > a.evidence ? b : a,
    );
    const place = `at column ${text.text(lineStart, at).length + 1}, ${problem}`;
    if (this.isChosen) return `not in the format ${format}: ${place}`;
    if (evidence < MIN_EVIDENCE)
      return "not in a known log format: check that the line is whole and in UTF-8, or give a source your own logFormat";
    const advice = `${endsEarly ? "check that the line is not cut short, or " : ""}give a source your own logFormat`;
    return `not in a known log format. The nearest is ${format}, but ${place}: ${advice}`;
  }
}
