import { Buffer } from "node:buffer";
import { NEWLINE } from "../../logs/ascii.ts";
import type { Refusals } from "../../logs/parse.ts";
import { inflate } from "../../platform/body.ts";
import { compressionOf } from "../../platform/compression.ts";
import { MAX_FIREHOSE_RECORD_INFLATED_BYTES } from "../../platform/limits/shippers.ts";
import { Problem } from "../../platform/problem.ts";
import { jsonObjects } from "./json-objects.ts";
import {
  checkAnyTaken,
  checkOpenedBytes,
  gather,
  openingOf,
  type Pieces,
  type Protocol,
  peek,
  TOO_LONG,
} from "./protocol.ts";

const KEY_HEADER = "x-amz-firehose-access-key";
const ID_HEADER = "x-amz-firehose-request-id";

export const isFirehose = ({ headers }: Request) => headers.has(KEY_HEADER) || headers.has(ID_HEADER);

export const firehoseKey = ({ headers }: Request) => headers.get(KEY_HEADER) || undefined;

async function* only(bytes: Uint8Array): Pieces {
  yield bytes;
}

/** Decodes records, and adds up what they inflate to, since not all of that comes out as lines. */
class RecordData {
  inflatedBytes = 0;

  async *of(json: string): Pieces {
    const bytes = Buffer.from(JSON.parse(json).data, "base64");
    const isGzip = compressionOf(bytes, undefined) === "gzip";
    for await (const piece of isGzip ? inflate(only(bytes), MAX_FIREHOSE_RECORD_INFLATED_BYTES) : [bytes]) {
      this.inflatedBytes += piece.length;
      yield piece;
    }
  }
}

/** One record is some lines, or the events of a CloudWatch Logs subscription. */
async function* linesOfRecord(data: Pieces, refuse: (reason: string) => void): AsyncGenerator<string | Uint8Array> {
  const [first, pieces] = await peek(data);
  const messageType = /^\s*\{\s*"messageType"\s*:\s*"(DATA|CONTROL)_MESSAGE"/.exec(openingOf(first))?.[1];
  if (messageType) {
    for await (const { text } of jsonObjects(pieces, ["logEvents"])) {
      // An event is a line wrapped in `message`, as the parser knows it. A control message is CloudWatch's probe.
      if (text === undefined) refuse(`one of its events is ${TOO_LONG}`);
      else if (messageType === "DATA") yield `${text.replaceAll("\n", " ")}\n`;
    }
    return;
  }
  let isOpen = false;
  try {
    for await (const piece of pieces) {
      isOpen = piece.length > 0 ? piece.at(-1) !== NEWLINE : isOpen;
      yield piece;
    }
  } finally {
    if (isOpen) yield "\n";
  }
}

async function* linesOfRecords(body: Pieces, refusals: Refusals): AsyncGenerator<string | Uint8Array> {
  const data = new RecordData();
  let count = 0;
  for await (const { text } of jsonObjects(body, ["records"])) {
    const number = ++count;
    const refuse = (reason: string) => refusals.add(number, `Firehose record ${number}: ${reason}`);
    try {
      if (text === undefined) refuse(TOO_LONG);
      else yield* linesOfRecord(data.of(text), refuse);
    } catch (error) {
      const isTooLong = error instanceof Problem && error.status === 413;
      refuse(isTooLong ? "it inflates to too much" : "its `data` is missing, or its gzip or JSON is damaged");
    }
    checkOpenedBytes(data.inflatedBytes);
  }
  if (count === 0) throw new Problem(400, "The body has no `records`, though its headers are those of Firehose.");
}

const replyFor = (requestId: string) => ({ requestId, timestamp: Date.now() });

/** Amazon Data Firehose's delivery to an HTTP endpoint. */
export function firehose({ headers }: Request, opening: string): Protocol {
  const requestId = headers.get(ID_HEADER) ?? /"requestId"\s*:\s*"([^"\\]*)"/.exec(opening)?.[1];
  return {
    key: requestId,
    lines: (body, refusals) => gather(linesOfRecords(body, refusals)),
    reply(report) {
      checkAnyTaken(report);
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
