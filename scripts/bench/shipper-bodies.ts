// The same records as each kind of shipper would post them.
import { randomUUID } from "node:crypto";
import { gzipSync } from "node:zlib";
import { PbfWriter } from "pbf";
import { type GeneratedRecord, LINE_WRITERS } from "../../test/harness/log-generator.ts";

const CLOUDWATCH_EVENTS = 100;
const lineOf = LINE_WRITERS["vhost-combined"];

const attributesOf = (record: GeneratedRecord) =>
  Object.entries({
    "server.address": record.host,
    "http.request.method": record.method,
    "url.path": record.path,
    "http.response.status_code": record.status,
    "http.response.body.size": record.bytes,
    "client.address": record.ip,
    "user_agent.original": record.userAgent,
    "http.request.header.referer": record.referer,
  });

function otlpProtobuf(records: GeneratedRecord[]): Uint8Array {
  const pbf = new PbfWriter();
  const nest = (field: number, write: () => void) => pbf.writeMessage(field, write, undefined);
  const writeRecord = (record: GeneratedRecord) => {
    pbf.writeFixed64Field(1, Date.parse(record.time) * 1e6);
    for (const [key, value] of attributesOf(record)) {
      nest(6, () => {
        pbf.writeStringField(1, key);
        nest(2, () => (typeof value === "string" ? pbf.writeStringField(1, value) : pbf.writeVarintField(3, value)));
      });
    }
  };
  nest(1, () =>
    nest(2, () => {
      for (const record of records) nest(2, () => writeRecord(record));
    }),
  );
  return pbf.finish();
}

function otlpJson(records: GeneratedRecord[]): string {
  const logRecords = records.map((record) => ({
    timeUnixNano: `${Date.parse(record.time)}000000`,
    attributes: attributesOf(record).map(([key, value]) => ({
      key,
      value: typeof value === "string" ? { stringValue: value } : { intValue: value },
    })),
  }));
  return JSON.stringify({ resourceLogs: [{ scopeLogs: [{ logRecords }] }] });
}

const firehose = (records: Buffer[]) => ({
  body: JSON.stringify({ records: records.map((data) => ({ data: data.toString("base64") })) }),
  headers: { "x-amz-firehose-request-id": randomUUID() },
});

function cloudWatch(records: GeneratedRecord[]): Buffer[] {
  const events = records.map((record) => ({ timestamp: Date.parse(record.time), message: lineOf(record) }));
  return Array.from({ length: Math.ceil(events.length / CLOUDWATCH_EVENTS) }, () =>
    gzipSync(JSON.stringify({ messageType: "DATA_MESSAGE", logEvents: events.splice(0, CLOUDWATCH_EVENTS) })),
  );
}

export type Shipper = (records: GeneratedRecord[]) => { body: string | Uint8Array; headers?: object };

export const bareLines: Shipper = (records) => ({ body: records.map(lineOf).join("\n") });

export const SHIPPERS: Record<string, Shipper> = {
  "OTLP protobuf, attributes": (records) => ({
    body: otlpProtobuf(records),
    headers: { "content-type": "application/x-protobuf" },
  }),
  "OTLP JSON, attributes": (records) => ({ body: otlpJson(records) }),
  "Firehose, a line a record": (records) => firehose(records.map((record) => Buffer.from(lineOf(record)))),
  "Firehose, CloudWatch events": (records) => firehose(cloudWatch(records)),
  "Fastly, JSON behind the classic prefix": (records) => ({
    body: records.map((record) => `<134>${record.time} cache-fra1 edgetally[7]: ${JSON.stringify(record)}`).join("\n"),
  }),
};
