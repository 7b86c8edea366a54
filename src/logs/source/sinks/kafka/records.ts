import { Buffer } from "node:buffer";
import { VarintWriter, viewOf } from "../../../../structures/varint.ts";
import { int, int64, sized, struct } from "./wire.ts";

export interface Message {
  key?: Uint8Array;
  value: Uint8Array;
}

const FORMAT = 2;
const GZIP = 1;

/** A producer's ID, epoch and sequence, which only an idempotent producer has. */
const NO_PRODUCER = struct(int64(-1), int(2, -1), int(4, -1));

const CRC32C_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  return crc;
});

function crc32c(bytes: Uint8Array): number {
  let crc = -1;
  for (let at = 0; at < bytes.length; at++) crc = CRC32C_TABLE[(crc ^ bytes[at]) & 255] ^ (crc >>> 8);
  return ~crc;
}

/** MurmurHash2 with the Java client's seed, so that a key goes where other producers send it. */
export function partitionOf(key: Uint8Array, partitions: number): number {
  const scramble = (word: number) => Math.imul(word, 0x5bd1e995);
  const view = viewOf(key);
  const wholeBytes = key.length & ~3;
  let hash = 0x9747b28c ^ key.length;
  for (let at = 0; at < wholeBytes; at += 4) {
    const word = scramble(view.getInt32(at, true));
    hash = scramble(hash) ^ scramble(word ^ (word >>> 24));
  }
  for (let at = wholeBytes; at < key.length; at++) hash ^= key[at] << (8 * (at - wholeBytes));
  if (wholeBytes < key.length) hash = scramble(hash);
  hash = scramble(hash ^ (hash >>> 13));
  return ((hash ^ (hash >>> 15)) & 0x7fffffff) % partitions;
}

/** Numbers inside a record are zigzag varints: twice the value, and 1 for the -1 that means null. */
function writeField(writer: VarintWriter, bytes: Uint8Array | undefined): void {
  writer.uint(bytes ? 2 * bytes.length : 1);
  if (!bytes) return;
  writer.reserve(bytes.length);
  writer.bytes.set(bytes, writer.length);
  writer.length += bytes.length;
}

function encodeRecords(messages: Message[], header: [name: string, value: string]): Uint8Array {
  const headerFields = header.map((text) => Buffer.from(text));
  const [records, record] = [new VarintWriter(), new VarintWriter()];
  for (const [index, { key, value }] of messages.entries()) {
    record.length = 0;
    record.uint(0); // Attributes.
    record.uint(0); // Time since the batch's own.
    record.uint(2 * index);
    writeField(record, key);
    writeField(record, value);
    record.uint(2); // One header.
    for (const field of headerFields) writeField(record, field);
    writeField(records, record.bytes.subarray(0, record.length));
  }
  return records.take();
}

interface BatchOptions {
  /** Every message gets this one. */
  header: [name: string, value: string];
  timeMs: number;
  gzip?: (bytes: Uint8Array) => Uint8Array;
}

/** A RecordBatch, as Kafka has stored them since 0.11. */
export function recordBatch(messages: Message[], { header, timeMs, gzip }: BatchOptions): Uint8Array {
  const records = encodeRecords(messages, header);
  const [attributes, lastOffset, time] = [int(2, gzip ? GZIP : 0), int(4, messages.length - 1), int64(timeMs)];
  const count = int(4, messages.length);
  const checked = struct(attributes, lastOffset, time, time, NO_PRODUCER, count, gzip?.(records) ?? records);
  // The broker fills these two in.
  const [firstOffset, leaderEpoch] = [int64(0), int(4, -1)];
  return struct(firstOffset, sized(struct(leaderEpoch, Uint8Array.of(FORMAT), int(4, crc32c(checked)), checked)));
}
