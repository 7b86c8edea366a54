import { Buffer } from "node:buffer";

// Kafka's plain encodings: big-endian integers, and strings, bytes and arrays that follow their length.

export function int(bytes: 2 | 4, value: number): Buffer {
  const encoded = Buffer.alloc(bytes);
  encoded.writeIntBE(value, 0, bytes);
  return encoded;
}

export function int64(value: number): Buffer {
  const encoded = Buffer.alloc(8);
  encoded.writeBigInt64BE(BigInt(value));
  return encoded;
}

export const struct = (...fields: Uint8Array[]): Buffer => Buffer.concat(fields);
export const string = (text: string) => struct(int(2, Buffer.byteLength(text)), Buffer.from(text));
export const sized = (bytes: Uint8Array) => struct(int(4, bytes.length), bytes);
export const array = (items: Uint8Array[]) => struct(int(4, items.length), ...items);
export const NULL_STRING = int(2, -1);

export class ReplyReader {
  #position = 0;

  constructor(private readonly reply: Buffer) {}

  take(length: number): Buffer {
    if (length > this.reply.length - this.#position) throw new Error("The broker's reply is cut short");
    this.#position += length;
    return this.reply.subarray(this.#position - length, this.#position);
  }

  int(bytes: 1 | 2 | 4): number {
    return this.take(bytes).readIntBE(0, bytes);
  }

  /** Null reads as empty. */
  string(lengthBytes: 2 | 4 = 2): string {
    return this.take(Math.max(0, this.int(lengthBytes))).toString();
  }

  array<Item>(read: () => Item): Item[] {
    const items: Item[] = [];
    for (let left = this.int(4); left > 0; left--) items.push(read());
    return items;
  }
}
