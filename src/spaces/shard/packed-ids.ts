/**
 * IDs in their stored form, end to end: each is a length byte and that many bytes. An empty one stands for an ID that
 * is refused, unknown or erased.
 */
export class PackedIds {
  /** Where each ID's length byte is, and last where the bytes end. */
  readonly starts: Int32Array;

  constructor(
    readonly bytes: Uint8Array,
    readonly count: number,
  ) {
    this.starts = new Int32Array(count + 1);
    for (let index = 0, at = 0; index < count; index++) {
      at += bytes[at] + 1;
      this.starts[index + 1] = at;
    }
  }

  /** An ID without its length byte. */
  at(index: number): Uint8Array {
    return this.bytes.subarray(this.starts[index] + 1, this.starts[index + 1]);
  }

  isEmpty(index: number): boolean {
    return this.bytes[this.starts[index]] === 0;
  }

  /** The bytes of the IDs at `indexes`, in a buffer of their own. */
  pick(indexes: ArrayLike<number>): Uint8Array {
    const { bytes, starts } = this;
    let length = 0;
    for (let n = 0; n < indexes.length; n++) length += bytes[starts[indexes[n]]] + 1;
    const picked = new Uint8Array(length);
    // Four bytes at a time. `set` would cost more to call than an ID takes to copy.
    const source = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const target = new DataView(picked.buffer);
    for (let n = 0, to = 0; n < indexes.length; n++) {
      const end = starts[indexes[n] + 1];
      let from = starts[indexes[n]];
      for (; from + 4 <= end; from += 4, to += 4) target.setInt32(to, source.getInt32(from, true), true);
      while (from < end) picked[to++] = bytes[from++];
    }
    return picked;
  }
}
