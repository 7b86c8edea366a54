import { Buffer } from "node:buffer";
import { PbfReader, PbfWriter } from "pbf";
import { MAX_ENVELOPED_RECORD_BYTES } from "../../platform/limits/shippers.ts";
import { Problem } from "../../platform/problem.ts";
import { type AnyValue, type KeyValue, MAX_VALUE_DEPTH, type OtlpPart, type OtlpRecord } from "./otlp-record.ts";
import type { Pieces } from "./protocol.ts";

const VARINT = 0;
const FIXED64 = 1;
const DELIMITED = 2;
const tagOf = (field: number, type = DELIMITED) => 8 * field + type;
/** A tag, and a length or a number. */
const MAX_HEAD_BYTES = 20;

/** Calls `read` with each tag of the message that ends at `end`. A value that it does not read is skipped. */
function readFields(pbf: PbfReader, end: number, read: (tag: number) => void): void {
  while (pbf.pos < end && end <= pbf.length) {
    const tag = pbf.readVarint();
    const { pos } = pbf;
    read(tag);
    if (pbf.pos === pos) pbf.skip(tag);
  }
  if (pbf.pos !== end || end > pbf.length) throw new RangeError("A field runs past the end of its message.");
}

const readMessage = (pbf: PbfReader, read: (tag: number) => void) => readFields(pbf, pbf.readVarint() + pbf.pos, read);

function readList<Item>(pbf: PbfReader, readItem: () => Item): { values: Item[] } {
  const values: Item[] = [];
  readMessage(pbf, (tag) => tag === tagOf(1) && values.push(readItem()));
  return { values };
}

function readValue(pbf: PbfReader, depth: number): AnyValue {
  const value: AnyValue = {};
  readMessage(pbf, (tag) => {
    if (depth > MAX_VALUE_DEPTH) return;
    if (tag === tagOf(1)) value.stringValue = pbf.readString();
    else if (tag === tagOf(2, VARINT)) value.boolValue = pbf.readBoolean();
    else if (tag === tagOf(3, VARINT)) value.intValue = pbf.readVarint(true);
    else if (tag === tagOf(4, FIXED64)) value.doubleValue = pbf.readDouble();
    else if (tag === tagOf(5)) value.arrayValue = readList(pbf, () => readValue(pbf, depth + 1));
    else if (tag === tagOf(6)) value.kvlistValue = readList(pbf, () => readKeyValue(pbf, depth + 1));
  });
  return value;
}

function readKeyValue(pbf: PbfReader, depth: number): KeyValue {
  const pair: KeyValue = {};
  readMessage(pbf, (tag) => {
    if (tag === tagOf(1)) pair.key = pbf.readString();
    else if (tag === tagOf(2)) pair.value = readValue(pbf, depth);
  });
  return pair;
}

/** Nanoseconds since 1970 do not fit a double. */
const readNanoseconds = (pbf: PbfReader) => String(BigInt(pbf.readFixed32()) + (BigInt(pbf.readFixed32()) << 32n));
const readHex = (pbf: PbfReader) => Buffer.from(pbf.readBytes()).toString("hex");

function decodeRecord(bytes: Uint8Array): OtlpRecord {
  const pbf = new PbfReader(bytes);
  const attributes: KeyValue[] = [];
  const record: OtlpRecord = { attributes };
  readFields(pbf, bytes.length, (tag) => {
    if (tag === tagOf(6)) attributes.push(readKeyValue(pbf, 0));
    else if (tag === tagOf(5)) record.body = readValue(pbf, 0);
    else if (tag === tagOf(1, FIXED64)) record.timeUnixNano = readNanoseconds(pbf);
    else if (tag === tagOf(11, FIXED64)) record.observedTimeUnixNano = readNanoseconds(pbf);
    else if (tag === tagOf(9)) record.traceId = readHex(pbf);
    else if (tag === tagOf(10)) record.spanId = readHex(pbf);
  });
  return record;
}

function decodeResource(bytes: Uint8Array): OtlpRecord {
  const pbf = new PbfReader(bytes);
  const attributes: KeyValue[] = [];
  readFields(pbf, bytes.length, (tag) => tag === tagOf(1) && attributes.push(readKeyValue(pbf, 0)));
  return { attributes };
}

const damaged = () =>
  new Problem(
    400,
    "The protobuf body is cut short, or is not an ExportLogsServiceRequest. Send the whole of it again.",
  );

/** Reads fields from a body of any length, holding one piece and one value at a time. */
class FieldStream {
  /** How far into the body it has come. */
  position = 0;
  #held: Uint8Array = new Uint8Array();

  constructor(private readonly pieces: Pieces) {}

  /** The next field's tag, and the length of its value if that is still to be read. Nothing at the body's end. */
  async head(): Promise<{ tag: number; length: number } | undefined> {
    await this.#fill(MAX_HEAD_BYTES);
    if (this.#held.length === 0) return undefined;
    const pbf = new PbfReader(this.#held);
    let [tag, length] = [0, 0];
    try {
      tag = pbf.readVarint();
      if (tag % 8 === DELIMITED) length = pbf.readVarint();
      else pbf.skip(tag);
    } catch {
      throw damaged();
    }
    if (tag < tagOf(1, VARINT) || pbf.pos > MAX_HEAD_BYTES) throw damaged();
    this.#advance(pbf.pos);
    return { tag, length };
  }

  async take(length: number): Promise<Uint8Array> {
    await this.#fill(length);
    return this.#advance(length);
  }

  async skip(length: number): Promise<void> {
    for (const end = this.position + length; this.position < end; ) {
      await this.take(Math.min(end - this.position, this.#held.length || 1));
    }
  }

  #advance(length: number): Uint8Array {
    const held = this.#held;
    if (length > held.length) throw damaged();
    this.#held = held.subarray(length);
    this.position += length;
    return held.subarray(0, length);
  }

  async #fill(wanted: number): Promise<void> {
    const parts = [this.#held];
    for (let { length } = this.#held; length < wanted; ) {
      const { done, value } = await this.pieces.next();
      if (done) break;
      parts.push(value);
      length += value.length;
    }
    if (parts.length > 1) this.#held = Buffer.concat(parts);
  }
}

/** The resources and records of an ExportLogsServiceRequest. */
export async function* protobufParts(body: Pieces): AsyncGenerator<OtlpPart> {
  const stream = new FieldStream(body);
  /** Where the open ResourceLogs ends, and the open ScopeLogs inside it. */
  const ends: number[] = [];
  let group = 0;
  for (let head = await stream.head(); head; head = await stream.head()) {
    const { tag, length } = head;
    const depth = ends.length;
    if (stream.position + length > (ends.at(-1) ?? Number.MAX_SAFE_INTEGER)) throw damaged();
    const isResource = depth === 1 && tag === tagOf(1);
    if (isResource || (depth === 2 && tag === tagOf(2))) {
      const bytes = length <= MAX_ENVELOPED_RECORD_BYTES ? await stream.take(length) : undefined;
      if (!bytes) await stream.skip(length);
      yield { isResource, group, decode: bytes && (() => (isResource ? decodeResource : decodeRecord)(bytes)) };
    } else if ((depth === 0 && tag === tagOf(1)) || (depth === 1 && tag === tagOf(2))) {
      if (depth === 0) group++;
      ends.push(stream.position + length);
    } else await stream.skip(length);
    while (ends.at(-1) === stream.position) ends.pop();
  }
  if (ends.length > 0) throw damaged();
}

export interface PartialSuccess {
  rejectedLogRecords: string;
  errorMessage: string;
}

/** An ExportLogsServiceResponse. */
export function encodeResponse(partialSuccess: PartialSuccess | undefined): Uint8Array {
  const pbf = new PbfWriter();
  const write = ({ rejectedLogRecords, errorMessage }: PartialSuccess) => {
    pbf.writeVarintField(1, Number(rejectedLogRecords));
    pbf.writeStringField(2, errorMessage);
  };
  if (partialSuccess) pbf.writeMessage(1, write, partialSuccess);
  return pbf.finish();
}

/** A google.rpc.Status. OTLP goes by the HTTP status, so it has no code. */
export function encodeStatus(message: string): Uint8Array {
  const pbf = new PbfWriter();
  pbf.writeStringField(2, message);
  return pbf.finish();
}
