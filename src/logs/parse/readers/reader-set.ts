import { OPEN_BRACE } from "../../../structures/bytes/ascii.ts";
import type { ChunkText } from "../chunks/chunk-text.ts";
import type { Format } from "../formats/format.ts";
import type { TextField } from "../records/fields.ts";
import { ColumnsReader } from "./columns.ts";
import { JsonReader } from "./json.ts";
import { LayoutReader } from "./layout.ts";
import type { LineReader } from "./reader.ts";

/** The readers for a list of formats, which read the `wanted` text fields. It is costly to make, and can be used again. */
export class ReaderSet {
  readonly json: JsonReader;
  readonly hasCustomLayout: boolean;
  readonly #textReaders: LineReader[];
  readonly #w3cFormats: Format[];
  #lastHeader: { header: string; reader: ColumnsReader } | undefined;

  constructor(
    private readonly formats: readonly Format[],
    readonly wanted: readonly TextField[],
  ) {
    const keyed = formats.filter(({ layouts }) => !layouts);
    // Text lines may come wrapped in JSON, so there is always a JSON reader.
    this.json = new JsonReader(keyed.length > 0 ? keyed : [{ name: formats[0].name, fields: {} }], wanted);
    this.#w3cFormats = formats.filter(({ columns }) => columns !== undefined);
    const layouts = formats.flatMap(({ layouts = [] }) => layouts);
    this.hasCustomLayout = layouts.some((layout) => "extents" in layout);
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

  /** The reason to give for the line at `start`, which no reader has matched. */
  explainMismatch(text: ChunkText, start: number, columns: ColumnsReader | undefined): string {
    if (text.bytes[start] === OPEN_BRACE) return "not valid JSON: the line may be cut short";
    if (columns) return `not the ${columns.count} values that the #Fields header names`;
    if (this.formats.length === 1) return `not in the format ${this.formats[0].name}`;
    return "not in a known log format: send UTF-8 text, and give a source your own logFormat";
  }
}
