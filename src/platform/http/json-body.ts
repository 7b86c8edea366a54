import { Buffer } from "node:buffer";
import { COMMA, OPEN_BRACE, OPEN_BRACKET, QUOTE } from "../../structures/bytes/ascii.ts";
import { StringSkipper } from "../../structures/bytes/json.ts";
import { MAX_JSON_BODY_BYTES, MAX_JSON_VALUES, MAX_JSON_VALUES_WITH_IDS } from "../limits/platform.ts";
import { streamBody } from "./body.ts";
import { Problem } from "./problem.ts";
import { HEAD_BYTES, type RequestMemory } from "./request-memory.ts";

/** Bytes of memory for each byte of a body. A list of IDs is held as strings, packed, and again in calls to objects. */
const USUAL_WEIGHT = 5;

/** The commas and opening brackets outside strings, which is about how many values parsing would make. */
export function countValues(pieces: Uint8Array[]): number {
  const strings = new StringSkipper();
  let values = 0;
  for (const piece of pieces) {
    strings.load(piece);
    for (let at = strings.inString ? strings.skip(0) : 0; at < piece.length; ) {
      const byte = piece[at];
      if (byte === COMMA || byte === OPEN_BRACKET || byte === OPEN_BRACE) values++;
      at = byte === QUOTE ? strings.skip(at) : at + 1;
    }
  }
  return values;
}

/** Empties `pieces`, so that they are not held beside what is made of them. */
function parse(pieces: Uint8Array[]): unknown {
  const text = new TextDecoder().decode(pieces.length === 1 ? pieces.pop() : Buffer.concat(pieces.splice(0)));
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

/** Reads a whole body. It allocates the body's size as it arrives, and `weight` times that once it is whole. */
export async function readWhole(
  request: Request,
  memory: RequestMemory,
  weight: number,
  maxBytes = MAX_JSON_BODY_BYTES,
) {
  let wholeBytes = Number(request.headers.get("content-length")) || maxBytes;
  const body = streamBody(request, maxBytes, () => {
    wholeBytes = maxBytes;
  });
  const pieces: Uint8Array[] = [];
  let bytes = 0;
  for await (const piece of body) {
    pieces.push(piece);
    bytes += piece.length;
    if (bytes >= HEAD_BYTES) await memory.hold(bytes, wholeBytes * weight);
  }
  await memory.hold(bytes * weight);
  return { pieces, bytes };
}

export async function readJson(
  request: Request,
  memory: RequestMemory,
  { listsIds, bodyWeight = USUAL_WEIGHT }: JsonOptions,
): Promise<unknown> {
  const { pieces, bytes } = await readWhole(request, memory, bodyWeight);
  const maxValues = listsIds ? MAX_JSON_VALUES_WITH_IDS : MAX_JSON_VALUES;
  // The three bytes `{},` take about 60 once parsed, and more as a validation error, so a cap on bytes is not enough.
  if (bytes > maxValues && countValues(pieces) > maxValues) {
    throw new Problem(413, `The body holds more than ${maxValues} values. Send it in smaller parts.`);
  }
  return parse(pieces);
}
