export const EXPOSITION_TYPE = "text/plain; version=0.0.4; charset=utf-8";

export interface Family {
  name: string;
  type: "counter" | "gauge" | "histogram";
  help: string;
}

const familyOf =
  (type: Family["type"]) =>
  (name: string, help: string): Family => ({ name: `edgetally_${name}`, type, help });

/** Each declares a family, and puts the product's prefix before its name. */
export const counter = familyOf("counter");
export const gauge = familyOf("gauge");
export const histogram = familyOf("histogram");

type Labels = Record<string, string>;

const ESCAPES: Record<string, string> = { "\\": "\\\\", '"': '\\"', "\n": "\\n" };

function formatLabels(labels: Labels): string {
  let text = "";
  for (const name in labels) text += `,${name}="${labels[name].replace(/[\\"\n]/g, (found) => ESCAPES[found])}"`;
  return text && `{${text.slice(1)}}`;
}

/** One Prometheus scrape. Samples may come in any order; the text groups them by family, as the format requires. */
export class Exposition {
  readonly #lines = new Map<Family, string[]>();

  get isEmpty(): boolean {
    return this.#lines.size === 0;
  }

  /** `suffix` is for a histogram's `_bucket`, `_sum` and `_count`. */
  add(family: Family, labels: Labels, value: number, suffix = ""): void {
    let lines = this.#lines.get(family);
    if (!lines) {
      lines = [`# HELP ${family.name} ${family.help}\n# TYPE ${family.name} ${family.type}\n`];
      this.#lines.set(family, lines);
    }
    // Joining makes one flat string, where `+` would keep a tree of its parts several times the size.
    lines.push([family.name, suffix, formatLabels(labels), " ", value, "\n"].join(""));
  }

  toResponse(): Response {
    const families = [...this.#lines].sort(([a], [b]) => a.name.localeCompare(b.name));
    const body = new Blob(families.map(([, lines]) => lines.splice(0).join("")));
    return new Response(body, { headers: { "content-type": EXPOSITION_TYPE } });
  }
}
