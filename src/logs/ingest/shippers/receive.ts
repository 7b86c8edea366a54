import type { Access } from "../../../platform/auth/access.ts";
import { type OnInflated, streamBody } from "../../../platform/http/body.ts";
import { Problem } from "../../../platform/http/problem.ts";
import type { RequestMemory } from "../../../platform/http/request-memory.ts";
import { BOMB_BYTES_WITHOUT_RECORD, BOMB_RATIO } from "../../../platform/limits/logs.ts";
import { MAX_INFLATED_BYTES } from "../../../platform/limits/platform.ts";
import { adviceIfUnreadable } from "../../../platform/signatures.ts";
import { KB, MB } from "../../../platform/units.ts";
import { NEWLINE, RETURN } from "../../../structures/bytes/ascii.ts";
import { Rejections } from "../../parse/parsed-chunk.ts";
import { ingestLogs, type Upload } from "../pipeline.ts";
import { type Report, Reporter } from "../report.ts";
import { firehose, firehoseRefusal, isFirehose } from "./firehose.ts";
import { isFluentBit, shortenForFluentBit } from "./fluent-bit.ts";
import { isOtlpJson, isProtobuf, mayBeOtlp, otlpJson, otlpProtobuf, protobufRefusal } from "./otlp.ts";
import { failIfAllRejected, MAX_MESSAGE_LENGTH, openingOf, type Pieces, type Protocol, peek } from "./protocol.ts";

const MAX_PROBE_BYTES = 100;
/** What Logpush sends to check a destination, in both forms that it is known to take, and an empty OTLP request. */
const PROBE = /^\s*\{\s*("content"\s*:\s*"tests?"\s*(,\s*"filename"\s*:\s*"test\.txt"\s*)?)?\}\s*$/;
/** A visitor cannot write this, because a quote within a value is escaped. */
const TIME_BEFORE_REQUEST = /:\d\d [+-]\d{4}\] "[A-Z]/g;

/** The body, or nothing if it is only a shipper's probe. */
async function* withoutProbe(body: Pieces): Pieces {
  let isFirst = true;
  for await (const piece of body) {
    const isProbe = isFirst && piece.length <= MAX_PROBE_BYTES && PROBE.test(new TextDecoder().decode(piece));
    isFirst = false;
    if (!isProbe) yield piece;
  }
}

/** Refuses a body that both compresses very well and gives no records. A real log may do either, but not both. */
function refuseBombs(report: Report): OnInflated {
  let records = 0;
  let bytesAtLastRecord = 0;
  return (inflatedBytes, sentBytes) => {
    if (report.accepted + report.dropped > records) bytesAtLastRecord = inflatedBytes;
    records = report.accepted + report.dropped;
    if (inflatedBytes - bytesAtLastRecord <= BOMB_BYTES_WITHOUT_RECORD || inflatedBytes <= BOMB_RATIO * sentBytes)
      return;
    const cause = `The body inflates more than ${BOMB_RATIO} times over, and ${BOMB_BYTES_WITHOUT_RECORD / MB} MB of it hold no record.`;
    throw new Problem(413, `${cause} Try its first lines with dryRun=true, or send it uncompressed.`);
  };
}

/** A JSON reply, in a size that the sender can read. */
const jsonReply = (request: Request, reply: object, init?: ResponseInit) =>
  Response.json(isFluentBit(request) ? shortenForFluentBit(reply) : reply, init);

/** Lines with no envelope, as Logpush, Vector, Fluent Bit, Fastly and syslog-ng send them. */
const bareLines = (request: Request): Protocol => ({
  lines: withoutProbe,
  reply(report) {
    failIfAllRejected(report);
    return jsonReply(request, report);
  },
});

/** `curl -d @file` removes the line breaks. Text behind a line is ignored, so the file would count as one request. */
function hasJoinedLines(first: Uint8Array): boolean {
  if (first.includes(NEWLINE) || first.includes(RETURN)) return false;
  const requests = new TextDecoder().decode(first.subarray(0, 16 * KB)).match(TIME_BEFORE_REQUEST) ?? [];
  return requests.length > 1;
}

function protocolOf(request: Request, first: Uint8Array): Protocol {
  const opening = openingOf(first);
  if (isFirehose(request)) return firehose(request, opening);
  if (isOtlpJson(opening)) return otlpJson;
  // Plain lines may come under any content type, so the first byte must be the tag of OTLP's one field too.
  if (isProtobuf(request) && (first[0] ?? 0x0a) === 0x0a) return otlpProtobuf;
  if (request.headers.get("content-type") === "application/msgpack" && first[0] >= 0x80) {
    throw new Problem(415, "MessagePack is not supported. In Fluent Bit's http output, set `format json_lines`.");
  }
  const advice = adviceIfUnreadable(first);
  if (advice) throw new Problem(415, `${advice}.`);
  if (hasJoinedLines(first)) {
    throw new Problem(400, "The body has several requests on one line. With curl, use --data-binary in place of -d.");
  }
  return bareLines(request);
}

/** Takes a batch in whichever protocol it comes, and answers in the same. */
export async function receive(
  env: Env,
  access: Access,
  memory: RequestMemory,
  upload: Upload,
  request: Request,
): Promise<Response> {
  const reporter = new Reporter();
  const body = streamBody(request, MAX_INFLATED_BYTES, refuseBombs(reporter.report));
  try {
    const [first, whole] = await peek(body);
    const protocol = protocolOf(request, first);
    const key = request.headers.get("idempotency-key") || protocol.key;
    const rejections = new Rejections();
    const lines = protocol.lines(whole, rejections);
    await ingestLogs(env, access, memory, { ...upload, key }, { lines, rejections }, reporter);
    return (upload.dryRun ? bareLines(request) : protocol).reply(reporter.report);
  } finally {
    await body.return(undefined);
  }
}

/** Restates a problem document for the shippers that cannot read one. */
export async function reformatProblem(problem: Response, request: Request): Promise<Response> {
  // An OTLP exporter drops its batch on 408, and sends it again on 503.
  const status = problem.status === 408 && mayBeOtlp(request) ? 503 : problem.status;
  const init = { status, headers: new Headers(problem.headers) };
  const document = await problem.json<{ detail: string }>();
  if (!isFirehose(request) && !isProtobuf(request)) return jsonReply(request, { ...document, status }, init);
  const detail = document.detail.slice(0, MAX_MESSAGE_LENGTH);
  return isFirehose(request) ? firehoseRefusal(request, detail, init) : protobufRefusal(detail, init);
}
