import { Buffer } from "node:buffer";
import { PbfReader, PbfWriter } from "pbf";
import { Problem } from "../../../platform/http/problem.ts";
import { MAX_ENVELOPED_RECORD_BYTES } from "../../../platform/limits/shippers.ts";
import { type AnyValue, type KeyValue, MAX_VALUE_DEPTH, type OtlpItem, type OtlpRecord } from "./otlp-record.ts";
import type { ByPiece, Pieces } from "./protocol.ts";

const VARINT = 0;
const FIXED64 = 1;
const DELIMITED = 2;
const tagOf = (field: number, type = DELIMITED) => 8 * field + type;
/** A field's head is its tag, and then a length or a number. */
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

/** Finds the resources and records of an ExportLogsServiceRequest, holding one piece and one record at a time. */
class ItemReader {
  /** Where in the body the held bytes start. */
  #heldFrom = 0;
  #held: Uint8Array[] = [];
  #received = 0;
  /** Where in the body the next field starts. */
  #position = 0;
  /** How much of the body must have arrived for that field to be whole. */
  #wanted = 0;
  /** Where the open ResourceLogs ends, and the open ScopeLogs inside it. */
  readonly #ends: number[] = [];
  #group = 0;

  /** Call it without a piece when the body has ended. */
  *read(piece?: Uint8Array): Generator<OtlpItem> {
    if (piece) this.#held.push(piece);
    this.#received += piece?.length ?? 0;
    if (piece && this.#received < this.#wanted) return;
    const { buffer, byteOffset, length } = this.#held.length === 1 ? this.#held[0] : Buffer.concat(this.#held);
    // A Buffer's subarrays are Buffers too, which are slow to make.
    const bytes = new Uint8Array(buffer, byteOffset, length);
    yield* this.#fields(new PbfReader(bytes), piece ? MAX_HEAD_BYTES : 1);
    if (!piece && (this.#position !== this.#received || this.#ends.length > 0)) throw damaged();
    const used = Math.min(this.#position - this.#heldFrom, length);
    this.#held = used < length ? [bytes.subarray(used)] : [];
    this.#heldFrom += used;
  }

  *#fields(pbf: PbfReader, headBytes: number): Generator<OtlpItem> {
    const ends = this.#ends;
    while (this.#position + headBytes <= this.#received) {
      pbf.pos = this.#position - this.#heldFrom;
      const { tag, length } = readHead(pbf);
      const start = this.#heldFrom + pbf.pos;
      const depth = ends.length;
      if (start + length > (ends.at(-1) ?? Number.MAX_SAFE_INTEGER)) throw damaged();
      const isResource = depth === 1 && tag === tagOf(1);
      const opens = (depth === 0 && tag === tagOf(1)) || (depth === 1 && tag === tagOf(2));
      if (isResource || (depth === 2 && tag === tagOf(2))) {
        const fits = length <= MAX_ENVELOPED_RECORD_BYTES;
        this.#wanted = fits ? start + length : 0;
        if (this.#wanted > this.#received) return;
        const bytes = pbf.buf.subarray(pbf.pos, pbf.pos + length);
        const decode = () => (isResource ? decodeResource : decodeRecord)(bytes);
        yield { isResource, group: this.#group, decode: fits ? decode : undefined };
      } else if (opens) {
        if (depth === 0) this.#group++;
        ends.push(start + length);
      }
      this.#position = opens ? start : start + length;
      while (ends.at(-1) === this.#position) ends.pop();
    }
  }
}

/** A field's tag, and the length of its value if that is still to be read. */
function readHead(pbf: PbfReader): { tag: number; length: number } {
  const start = pbf.pos;
  let [tag, length] = [0, 0];
  try {
    tag = pbf.readVarint();
    if (tag % 8 === DELIMITED) length = pbf.readVarint();
    else pbf.skip(tag);
  } catch {
    throw damaged();
  }
  if (tag < tagOf(1, VARINT) || pbf.pos > Math.min(start + MAX_HEAD_BYTES, pbf.length)) throw damaged();
  return { tag, length };
}

export async function* protobufItems(body: Pieces): ByPiece<OtlpItem> {
  const reader = new ItemReader();
  for await (const piece of body) yield reader.read(piece);
  yield reader.read();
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
