import type { Format } from "../formats/format.ts";
import type { TextField } from "../records/fields.ts";
import { ColumnsReader } from "./columns.ts";
import { JsonReader } from "./json.ts";
import { LayoutReader } from "./layout.ts";
import type { LineReader } from "./reader.ts";

/** The readers for a choice of formats and of text fields to read. It is costly to make, and can be used again. */
export class Grammar {
  readonly json: JsonReader;
  /** The readers of text lines that need no header. */
  readonly textReaders: LineReader[];
  readonly hasCustomLayout: boolean;
  readonly #w3cFormats: Format[];
  #lastHeader: { header: string; reader: ColumnsReader } | undefined;

  constructor(
    readonly formats: readonly Format[],
    readonly wanted: readonly TextField[],
  ) {
    const keyed = formats.filter(({ layouts }) => !layouts);
    // Text lines may come wrapped in JSON, so there is always a JSON reader.
    this.json = new JsonReader(keyed.length > 0 ? keyed : [{ name: formats[0].name, fields: {} }], wanted);
    this.#w3cFormats = formats.filter(({ columns }) => columns !== undefined);
    const layouts = formats.flatMap(({ layouts = [] }) => layouts);
    this.hasCustomLayout = layouts.some((layout) => "extents" in layout);
    this.textReaders = formats.flatMap((format): LineReader[] => {
      if (format.columns) return [new ColumnsReader([format], format.columns, wanted)];
      return (format.layouts ?? []).map((layout) => new LayoutReader(format, layout, wanted, layouts));
    });
  }

  /** The reader for the lines under a `#Fields` header, if W3C formats are among the choice. */
  underHeader(header: string): ColumnsReader | undefined {
    if (this.#w3cFormats.length === 0) return undefined;
    if (this.#lastHeader?.header !== header) {
      this.#lastHeader = { header, reader: new ColumnsReader(this.#w3cFormats, header, this.wanted) };
    }
    return this.#lastHeader.reader;
  }
}
