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
  /** Opens the envelope. A record in it that gives no line is added to `rejections`. */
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

/** An envelope can hold far more than its own size, so what comes out of it is bounded again. */
export function checkOpenedBytes(bytes: number): void {
  if (bytes <= MAX_INFLATED_BYTES) return;
  throw new Problem(413, `The records hold more than ${MAX_INFLATED_BYTES / GB} GB. Send smaller batches.`);
}

/** Records come in lots, one for each piece of the body: waiting for each alone would cost more than reading it. */
export type Lots<Item> = AsyncGenerator<Iterable<Item>>;

/** Gathers text into large pieces. */
export async function* gather(lots: Lots<string | Uint8Array>): Pieces {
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
    checkOpenedBytes(totalBytes);
    return piece;
  };
  for await (const lot of lots) {
    for (const next of lot) {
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

export function checkAnyTaken(report: Report): void {
  if (report.rejected > 0 && report.accepted + report.dropped === 0) {
    throw new Problem(400, `No line could be taken. ${describeRejections(report)}`, report);
  }
}
