import { Buffer } from "node:buffer";
import { Problem } from "../../../platform/http/problem.ts";
import { MAX_INFLATED_BYTES } from "../../../platform/limits/platform.ts";
import { MAX_ENVELOPED_RECORD_BYTES } from "../../../platform/limits/shippers.ts";
import { GB, KB, MB } from "../../../platform/units.ts";
import type { Rejections } from "../../parse/parsed-chunk.ts";
import type { Report } from "../report.ts";

const PIECE_BYTES = 256 * KB;

export type Pieces = AsyncGenerator<Uint8Array>;

/** How one kind of shipper wraps its lines, and what it expects back. */
export interface Protocol {
  /** The sender's name for the body, the same on every try. */
  key?: string;
  /** The log lines inside the body. A record that gives no line is added to `rejections`. */
  lines(body: Pieces, rejections: Rejections): Pieces;
  reply(report: Report): Response;
}

/** Firehose takes an error message of 8,192 characters, and Fluent Bit, which also speaks OTLP, a reply of 4 KB. */
export const MAX_MESSAGE_LENGTH = 500;

export const TOO_LONG = `longer than ${MAX_ENVELOPED_RECORD_BYTES / MB} MB`;

/** A body's first piece, and the body again from its start. */
export async function peek(body: Pieces): Promise<[first: Uint8Array, whole: Pieces]> {
  const { done, value } = await body.next();
  async function* whole(): Pieces {
    try {
      if (!done) yield value;
      yield* body;
    } finally {
      await body.return(undefined);
    }
  }
  return [value ?? new Uint8Array(), whole()];
}

const decoder = new TextDecoder();

export const openingOf = (piece: Uint8Array) => decoder.decode(piece.length > KB ? piece.subarray(0, KB) : piece);

/** Records can unpack to far more than the size of the body, so their total has a limit of its own. */
export function checkUnpackedBytes(bytes: number): void {
  if (bytes <= MAX_INFLATED_BYTES) return;
  throw new Problem(413, `The records hold more than ${MAX_INFLATED_BYTES / GB} GB. Send smaller batches.`);
}

/** Items, grouped by the piece of the body that held them. Awaiting each alone would cost more than reading it. */
export type ByPiece<Item> = AsyncGenerator<Iterable<Item>>;

/** Joins many short texts into a few large pieces. */
export async function* joinIntoPieces(byPiece: ByPiece<string | Uint8Array>): Pieces {
  let waiting: Uint8Array[] = [];
  let text = "";
  let waitingLength = 0;
  let totalBytes = 0;
  const encodeText = () => {
    if (text) waiting.push(Buffer.from(text));
    text = "";
  };
  const takePiece = () => {
    encodeText();
    const piece = Buffer.concat(waiting);
    [waiting, waitingLength] = [[], 0];
    totalBytes += piece.length;
    checkUnpackedBytes(totalBytes);
    return piece;
  };
  for await (const items of byPiece) {
    for (const next of items) {
      if (typeof next === "string") text += next;
      else {
        encodeText();
        waiting.push(next);
      }
      waitingLength += next.length;
      if (waitingLength >= PIECE_BYTES) yield takePiece();
    }
  }
  if (waitingLength > 0) yield takePiece();
}

export function describeRejections({ errors: [{ line, reason }], kept }: Report, unit = "Line"): string {
  const replay = kept ? ` The source has kept ${kept} for a replay once its format is fixed.` : "";
  return `${unit} ${line}: ${reason}.${replay}`.slice(0, MAX_MESSAGE_LENGTH);
}

export function failIfAllRejected(report: Report): void {
  if (report.rejected > 0 && report.accepted + report.dropped === 0) {
    throw new Problem(400, `No line could be taken. ${describeRejections(report)}`, report);
  }
}
