import type { Rejections } from "../../parse/parsed-chunk.ts";
import type { Report } from "../report.ts";
import { type Found, jsonObjects } from "./json-objects.ts";
import { encodeResponse, encodeStatus, type PartialSuccess, protobufParts } from "./otlp-protobuf.ts";
import { lineOf, type OtlpPart, resourceOf } from "./otlp-record.ts";
import { describeRejections, gather, type Lots, type Pieces, type Protocol, TOO_LONG } from "./protocol.ts";

const PROTOBUF = "application/x-protobuf";

export const isProtobuf = ({ headers }: Request) =>
  /^application\/(x-)?protobuf\b/i.test(headers.get("content-type") ?? "");

/** Goes by the headers alone, for a body that was never read. */
export const mayBeOtlp = (request: Request) =>
  isProtobuf(request) || /^application\/json\b/i.test(request.headers.get("content-type") ?? "");

export const isOtlpJson = (opening: string) => /^\s*\{\s*"resourceLogs"\s*:/.test(opening);

async function* jsonParts(body: Pieces): Lots<OtlpPart> {
  function* partsOf(lot: Iterable<Found>): Generator<OtlpPart> {
    for (const { name, group, text } of lot)
      yield { isResource: name === "resource", group, decode: text === undefined ? undefined : () => JSON.parse(text) };
  }
  for await (const lot of jsonObjects(body, ["resource", "logRecords"])) yield partsOf(lot);
}

/** One line for each record, so that a line's number is its record's. */
async function* linesOf(lots: Lots<OtlpPart>, rejections: Rejections): Lots<string> {
  let resource: { group: number; attributes: Record<string, unknown> } | undefined;
  let records = 0;
  function* linesOfLot(parts: Iterable<OtlpPart>): Generator<string> {
    for (const { isResource, group, decode } of parts) {
      let line = "";
      try {
        if (decode && isResource) resource = { group, attributes: resourceOf(decode()) };
        else if (decode) line = lineOf(decode(), resource?.group === group ? resource.attributes : undefined);
      } catch {
        // A record is reported below, and records count without their resource.
      }
      if (isResource) continue;
      records++;
      if (!line) rejections.add(records, decode ? "not a valid LogRecord" : TOO_LONG);
      yield `${line}\n`;
    }
  }
  for await (const lot of lots) yield linesOfLot(lot);
}

/** Exporters send an application's other logs too, so even a batch with no request in it is a partial success. */
function partialSuccessOf(report: Report): PartialSuccess | undefined {
  if (report.rejected === 0) return undefined;
  return { rejectedLogRecords: String(report.rejected), errorMessage: describeRejections(report, "Record") };
}

export const otlpJson: Protocol = {
  lines: (body, rejections) => gather(linesOf(jsonParts(body), rejections)),
  reply: (report) => Response.json({ partialSuccess: partialSuccessOf(report) }),
};

export const otlpProtobuf: Protocol = {
  lines: (body, rejections) => gather(linesOf(protobufParts(body), rejections)),
  reply: (report) => new Response(encodeResponse(partialSuccessOf(report)), { headers: { "content-type": PROTOBUF } }),
};

export function protobufRefusal(detail: string, init: { status: number; headers: Headers }): Response {
  init.headers.set("content-type", PROTOBUF);
  return new Response(encodeStatus(detail), init);
}
