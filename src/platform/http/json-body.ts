import { Buffer } from "node:buffer";
import { MAX_JSON_BODY_BYTES, MAX_JSON_VALUES, MAX_JSON_VALUES_WITH_IDS } from "../limits/platform.ts";
import { streamBody } from "./body.ts";
import { Problem } from "./problem.ts";
import { HEAD_BYTES, type RequestMemory } from "./request-memory.ts";

/** Bytes of memory for each byte of a body. A list of IDs is held as strings, packed, and again in calls to objects. */
const USUAL_WEIGHT = 5;
const [QUOTE, BACKSLASH, COMMA, OPEN_BRACKET, OPEN_BRACE] = Buffer.from('"\\,[{');

/** Where the string that opens at `at` closes. */
function closingQuote(text: string, at: number): number {
  for (let end = text.indexOf('"', at + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(end - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}

/** The commas and opening brackets outside strings, which is about how many values parsing would make. */
export function countValues(text: string): number {
  let values = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(text, at);
    else if (code === COMMA || code === OPEN_BRACKET || code === OPEN_BRACE) values++;
  }
  return values;
}

/** Empties `pieces`, so that they are not held beside what is made of them. */
function parse(pieces: Uint8Array[], maxValues: number): unknown {
  const text = new TextDecoder().decode(pieces.length === 1 ? pieces.pop() : Buffer.concat(pieces.splice(0)));
  // The three bytes `{},` take about 60 once parsed, and more as a validation error, so a cap on bytes is not enough.
  if (text.length > maxValues && countValues(text) > maxValues) {
    throw new Problem(413, `The body holds more than ${maxValues} values. Send it in smaller parts.`);
  }
  try {
    return text.trim() === "" ? {} : JSON.parse(text);
  } catch (error) {
    throw new Problem(400, `The body is not JSON: ${(error as Error).message}`);
  }
}

export interface JsonOptions {
  /** Allows more values, for long lists of IDs. Their schemas must check a list's length before its items. */
  listsIds?: boolean;
  /** The memory that the handler holds for each byte of the body, if it is more than usual. */
  bodyWeight?: number;
}

/** Reads a request's JSON. It allocates the body's size as it arrives, and the handler's memory once it is whole. */
export async function readJson(
  request: Request,
  memory: RequestMemory,
  { listsIds, bodyWeight = USUAL_WEIGHT }: JsonOptions,
): Promise<unknown> {
  let wholeBytes = Number(request.headers.get("content-length")) || MAX_JSON_BODY_BYTES;
  const body = streamBody(request, MAX_JSON_BODY_BYTES, () => {
    wholeBytes = MAX_JSON_BODY_BYTES;
  });
  const pieces: Uint8Array[] = [];
  let bytes = 0;
  for await (const piece of body) {
    pieces.push(piece);
    bytes += piece.length;
    if (bytes >= HEAD_BYTES) await memory.hold(bytes, wholeBytes * bodyWeight);
  }
  await memory.hold(bytes * bodyWeight);
  return parse(pieces, listsIds ? MAX_JSON_VALUES_WITH_IDS : MAX_JSON_VALUES);
}
