import { z } from "@hono/zod-openapi";
import { MAX_SCRAPE_SHARDS } from "../limits/metrics.ts";
import { letOthersRun } from "../objects/yielding.ts";
import { KB } from "../units.ts";

export const EXPOSITION_TYPE = "text/plain; version=0.0.4; charset=utf-8";

const SHARD_ADVICE = `use a part and the number of parts, such as 2/8, with at most ${MAX_SCRAPE_SHARDS} parts`;
export const shardSchema = z
  .string()
  .regex(/^\d{1,3}\/\d{1,3}$/, SHARD_ADVICE)
  .transform((text) => ({ index: Number.parseInt(text, 10), count: Number(text.split("/")[1]) }))
  .refine(({ index, count }) => index >= 1 && index <= count && count <= MAX_SCRAPE_SHARDS, SHARD_ADVICE)
  .prefault("1/1");

/** Which part of the metrics a scrape asks for. */
export interface ScrapeQuery {
  /** Counted from 1. */
  shard: { index: number; count: number };
  top: boolean;
}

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
const ESCAPED = /[\\"\n]/g;
/** A scrape is sent in pieces of about this many characters. */
const PIECE_LENGTH = 256 * KB;

/** One label, as it stands between the braces. */
export const formatLabel = (name: string, value: string) =>
  `${name}="${value.replace(ESCAPED, (found) => ESCAPES[found])}"`;

/** One Prometheus scrape. Samples may come in any order; the text groups them by family, as the format requires. */
export class Exposition {
  readonly #families = new Map<Family, { lines: string[]; deferred: Iterable<string>[] }>();

  get isEmpty(): boolean {
    return this.#families.size === 0;
  }

  add(family: Family, labels: Labels, value: number): void {
    const listed = Object.entries(labels).map(([name, text]) => formatLabel(name, text));
    // Joining makes one flat string, where `+` would keep a tree of its parts several times the size.
    this.#of(family).lines.push([family.name, listed.length > 0 ? `{${listed}}` : "", " ", value, "\n"].join(""));
  }

  /** Adds whole lines that are only made while the reply is sent, since all of them might not fit in memory. */
  addLazily(family: Family, lines: Iterable<string>): void {
    this.#of(family).deferred.push(lines);
  }

  toResponse(): Response {
    const pieces = this.#pieces();
    const encoder = new TextEncoder();
    const body = new ReadableStream({
      async pull(controller) {
        const { done, value } = pieces.next();
        controller.enqueue(encoder.encode(value));
        if (done) controller.close();
        else await letOthersRun();
      },
    });
    return new Response(body, { headers: { "content-type": EXPOSITION_TYPE } });
  }

  #of(family: Family) {
    const samples = this.#families.get(family) ?? { lines: [], deferred: [] };
    this.#families.set(family, samples);
    return samples;
  }

  *#pieces(): Generator<string, string> {
    let piece = "";
    for (const [family, { lines, deferred }] of [...this.#families].sort(([a], [b]) => a.name.localeCompare(b.name))) {
      let heading = `# HELP ${family.name} ${family.help}\n# TYPE ${family.name} ${family.type}\n`;
      for (const texts of [lines, ...deferred]) {
        for (const text of texts) {
          if (text === "") continue;
          piece += heading + text;
          heading = "";
          if (piece.length < PIECE_LENGTH) continue;
          yield piece;
          piece = "";
        }
      }
    }
    return piece;
  }
}
