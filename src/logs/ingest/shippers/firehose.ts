import { Buffer } from "node:buffer";
import { inflate } from "../../../platform/http/body.ts";
import { compressionOf } from "../../../platform/http/compression.ts";
import { Problem } from "../../../platform/http/problem.ts";
import { MAX_FIREHOSE_RECORD_INFLATED_BYTES } from "../../../platform/limits/shippers.ts";
import { NEWLINE } from "../../../structures/bytes/ascii.ts";
import type { Rejections } from "../../parse/parsed-chunk.ts";
import { jsonObjects } from "./json-objects.ts";
import {
  type ByPiece,
  checkUnpackedBytes,
  failIfAllRejected,
  joinIntoPieces,
  openingOf,
  type Pieces,
  type Protocol,
  peek,
  TOO_LONG,
} from "./protocol.ts";

const KEY_HEADER = "x-amz-firehose-access-key";
const ID_HEADER = "x-amz-firehose-request-id";
const LINE_END = Uint8Array.of(NEWLINE);

export const isFirehose = ({ headers }: Request) => headers.has(KEY_HEADER) || headers.has(ID_HEADER);

export const firehoseKey = ({ headers }: Request) => headers.get(KEY_HEADER) || undefined;

async function* only(bytes: Uint8Array): Pieces {
  yield bytes;
}

const cloudWatchType = (first: Uint8Array) =>
  /^\s*\{\s*"messageType"\s*:\s*"(DATA|CONTROL)_MESSAGE"/.exec(openingOf(first))?.[1];

/** The lines of a record that is gzipped, or that holds the events of a CloudWatch Logs subscription. */
async function* linesOfPacked(data: Pieces, reject: (reason: string) => void): ByPiece<string | Uint8Array> {
  const [first, pieces] = await peek(data);
  const messageType = cloudWatchType(first);
  if (messageType) {
    for await (const events of jsonObjects(pieces, ["logEvents"])) {
      const lines: string[] = [];
      try {
        for (const { text } of events) {
          // An event is a line wrapped in `message`, as the parser knows it. A control message is CloudWatch's probe.
          if (text === undefined) reject(`one of its events is ${TOO_LONG}`);
          else if (messageType === "DATA") lines.push(`${text.replaceAll("\n", " ")}\n`);
        }
      } finally {
        yield lines;
      }
    }
    return;
  }
  let isOpen = false;
  try {
    for await (const piece of pieces) {
      isOpen = piece.length > 0 ? piece.at(-1) !== NEWLINE : isOpen;
      yield [piece];
    }
  } finally {
    if (isOpen) yield [LINE_END];
  }
}

async function* linesOfRecords(body: Pieces, rejections: Rejections): ByPiece<string | Uint8Array> {
  let count = 0;
  // Counted here as well as in the lines, because some inflated bytes never become a line.
  let inflatedBytes = 0;
  async function* inflated(bytes: Uint8Array): Pieces {
    for await (const piece of inflate(only(bytes), MAX_FIREHOSE_RECORD_INFLATED_BYTES)) {
      inflatedBytes += piece.length;
      yield piece;
    }
  }
  const reject = (reason: string) => rejections.add(count, `Firehose record ${count}: ${reason}`);
  for await (const records of jsonObjects(body, ["records"])) {
    const plain: Uint8Array[] = [];
    for (const { text } of records) {
      count++;
      try {
        if (text === undefined) {
          reject(TOO_LONG);
          continue;
        }
        const bytes = Buffer.from(JSON.parse(text).data, "base64");
        const isGzip = compressionOf(bytes, undefined) === "gzip";
        if (isGzip || cloudWatchType(bytes)) {
          yield plain.splice(0);
          yield* linesOfPacked(isGzip ? inflated(bytes) : only(bytes), reject);
        } else if (bytes.length > 0) plain.push(bytes, ...(bytes.at(-1) === NEWLINE ? [] : [LINE_END]));
      } catch (error) {
        const isTooLong = error instanceof Problem && error.status === 413;
        reject(isTooLong ? "it inflates to too much" : "its `data` is missing, or its gzip or JSON is damaged");
      }
      checkUnpackedBytes(inflatedBytes);
    }
    yield plain;
  }
  if (count === 0) throw new Problem(400, "The body has no `records`, though its headers are those of Firehose.");
}

const replyFor = (requestId: string) => ({ requestId, timestamp: Date.now() });

/** Amazon Data Firehose's delivery to an HTTP endpoint. */
export function firehose({ headers }: Request, opening: string): Protocol {
  const requestId = headers.get(ID_HEADER) ?? /"requestId"\s*:\s*"([^"\\]*)"/.exec(opening)?.[1];
  return {
    key: requestId,
    lines: (body, rejections) => joinIntoPieces(linesOfRecords(body, rejections)),
    reply(report) {
      failIfAllRejected(report);
      return Response.json(replyFor(requestId ?? ""));
    },
  };
}

export function firehoseRefusal({ headers }: Request, detail: string, init: { status: number; headers: Headers }) {
  init.headers.set("content-type", "application/json");
  const body = { ...replyFor(headers.get(ID_HEADER) ?? ""), errorMessage: detail };
  // On 413 alone, Firehose drops a batch without writing it to its backup bucket.
  return Response.json(body, { ...init, status: init.status === 413 ? 400 : init.status });
}
