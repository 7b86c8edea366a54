import type { Rejections } from "../../parse/parsed-chunk.ts";
import type { Report } from "../report.ts";
import { type FoundObject, jsonObjects } from "./json-objects.ts";
import { encodeResponse, encodeStatus, type PartialSuccess, protobufItems } from "./otlp-protobuf.ts";
import { lineOf, type OtlpItem, resourceOf } from "./otlp-record.ts";
import { type ByPiece, describeRejections, joinIntoPieces, type Pieces, type Protocol, TOO_LONG } from "./protocol.ts";

const PROTOBUF = "application/x-protobuf";

export const isProtobuf = ({ headers }: Request) =>
  /^application\/(x-)?protobuf\b/i.test(headers.get("content-type") ?? "");

/** Judges by the headers alone, for a request that failed before its body was read. */
export const mayBeOtlp = (request: Request) =>
  isProtobuf(request) || /^application\/json\b/i.test(request.headers.get("content-type") ?? "");

export const isOtlpJson = (opening: string) => /^\s*\{\s*"resourceLogs"\s*:/.test(opening);

async function* jsonItems(body: Pieces): ByPiece<OtlpItem> {
  function* itemsOf(items: Iterable<FoundObject>): Generator<OtlpItem> {
    for (const { name, group, text } of items)
      yield { isResource: name === "resource", group, decode: text === undefined ? undefined : () => JSON.parse(text) };
  }
  for await (const items of jsonObjects(body, ["resource", "logRecords"])) yield itemsOf(items);
}

/** One line for each record, so that a line's number is its record's. */
async function* linesOf(byPiece: ByPiece<OtlpItem>, rejections: Rejections): ByPiece<string> {
  let resource: { group: number; attributes: Record<string, unknown> } | undefined;
  let records = 0;
  function* linesOfItems(items: Iterable<OtlpItem>): Generator<string> {
    for (const { isResource, group, decode } of items) {
      let line = "";
      try {
        if (decode && isResource) resource = { group, attributes: resourceOf(decode()) };
        else if (decode) line = lineOf(decode(), resource?.group === group ? resource.attributes : undefined);
      } catch {
        // A damaged record is rejected below. If a resource is damaged, its records count without it.
      }
      if (isResource) continue;
      records++;
      if (!line) rejections.add(records, decode ? "not a valid LogRecord" : TOO_LONG);
      yield `${line}\n`;
    }
  }
  for await (const items of byPiece) yield linesOfItems(items);
}

/** Exporters send an application's other logs too, so even a batch with no request in it is a partial success. */
function partialSuccessOf(report: Report): PartialSuccess | undefined {
  if (report.rejected === 0) return undefined;
  return { rejectedLogRecords: String(report.rejected), errorMessage: describeRejections(report, "Record") };
}

export const otlpJson: Protocol = {
  lines: (body, rejections) => joinIntoPieces(linesOf(jsonItems(body), rejections)),
  reply: (report) => Response.json({ partialSuccess: partialSuccessOf(report) }),
};

export const otlpProtobuf: Protocol = {
  lines: (body, rejections) => joinIntoPieces(linesOf(protobufItems(body), rejections)),
  reply: (report) => new Response(encodeResponse(partialSuccessOf(report)), { headers: { "content-type": PROTOBUF } }),
};

export function protobufRefusal(detail: string, init: { status: number; headers: Headers }): Response {
  init.headers.set("content-type", PROTOBUF);
  return new Response(encodeStatus(detail), init);
}
