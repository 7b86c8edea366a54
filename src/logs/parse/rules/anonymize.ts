import { Buffer } from "node:buffer";
import { createCipheriv } from "node:crypto";
import { digest } from "../../../platform/digest.ts";
import { COLON, DOT, ZERO } from "../../../structures/bytes/ascii.ts";
import type { KeyTable } from "../../../structures/key-table.ts";
import { viewOf } from "../../../structures/varint.ts";
import type { RecordBatch } from "../records/batch.ts";
import { Column, MISSING } from "../records/column.ts";
import { ADDRESS_WORDS, isIpv4, readAddress } from "../values/addresses.ts";
import { copyToScratch, internScratch, perValue, remapIds, type Step, scratch } from "./step.ts";

const BLOCK_BYTES = 16;
const HASH_BYTES = 8;
/** workerd refuses the `null` that Node takes for this. */
const NO_IV = new Uint8Array(0);
const HEX_DIGITS = new TextEncoder().encode("0123456789abcdef");

const address = new Int32Array(ADDRESS_WORDS);

/** Gives the batch a new column, so that no whole address stays behind even among the unused values. */
function replaceAddresses(batch: RecordBatch, replace: (old: Column, values: KeyTable) => Int32Array): void {
  const old = batch.text.get("ip");
  if (!old) return;
  const column = new Column(batch.capacity, old.values.size, 24 * old.values.size);
  remapIds(old.ids, column.ids, batch.rows, replace(old, column.values));
  batch.text.set("ip", column);
}

/** Writes the first 48 bits of `address` as RFC 5952 would, and returns the length. */
function writeIpv6Network(): number {
  const groups = [address[0] >>> 16, address[0] & 0xffff, address[1] >>> 16];
  while (groups[groups.length - 1] === 0) groups.pop();
  let length = 0;
  for (const group of groups) {
    for (let shift = 12; shift >= 0; shift -= 4) {
      if (shift === 0 || group >> shift > 0) scratch[length++] = HEX_DIGITS[(group >> shift) & 15];
    }
    scratch[length++] = COLON;
  }
  if (length === 0) scratch[length++] = COLON;
  scratch[length++] = COLON;
  return length;
}

/** Keeps the /24 of IPv4 and the /48 of IPv6. A host name, which tells as much as an address, is removed. */
export const truncateAddresses: Step = (batch) =>
  replaceAddresses(batch, (old, values) => {
    const { bytes } = old.values;
    return perValue(old, batch.rows, (start, end) => {
      if (!readAddress(bytes, start, end, address)) return MISSING;
      if (!isIpv4(address)) return internScratch(values, writeIpv6Network());
      let length = copyToScratch(bytes, start, end, 0);
      while (length > 0 && scratch[length - 1] !== DOT) length--;
      scratch[length] = ZERO;
      return internScratch(values, length + 1);
    });
  });

/** Interns each hash in hex, and returns the new numbers by the old ones. A value that is no address becomes missing. */
function internHashes(values: KeyTable, hashes: DataView, isAddress: Int32Array): Int32Array {
  const texts = new DataView(new ArrayBuffer(2 * HASH_BYTES * isAddress.length + 8));
  const ranges = new Int32Array(2 * isAddress.length);
  for (let id = 0, at = 0; id < isAddress.length; id++) {
    ranges[2 * id] = at;
    for (let index = 0; index < HASH_BYTES * isAddress[id]; index++, at += 2) {
      const byte = hashes.getUint8(BLOCK_BYTES * id + index);
      texts.setUint16(at, (HEX_DIGITS[byte >> 4] << 8) | HEX_DIGITS[byte & 15]);
    }
    ranges[2 * id + 1] = at;
  }
  const ids = new Int32Array(isAddress.length);
  values.internAll(texts, ranges, ids.length, ids, 0);
  return ids;
}

/**
 * An address is exactly one AES block, so a whole chunk's are enciphered in one call, where an HMAC would take a call
 * for each. Half of each block is thrown away, which leaves a keyed hash that cannot be deciphered.
 */
export function hashAddresses(hashKey: string): Step {
  const key = Buffer.from(digest(hashKey), "base64url");
  return (batch) =>
    replaceAddresses(batch, (old, values) => {
      const blocks = new Uint8Array(BLOCK_BYTES * old.values.size);
      const view = viewOf(blocks);
      const isAddress = perValue(old, batch.rows, (start, end, id) => {
        if (!readAddress(old.values.bytes, start, end, address)) return 0;
        for (let word = 0; word < ADDRESS_WORDS; word++) view.setInt32(BLOCK_BYTES * id + 4 * word, address[word]);
        return 1;
      });
      const hashes = createCipheriv("aes-256-ecb", key, NO_IV).setAutoPadding(false).update(blocks);
      return internHashes(values, viewOf(hashes), isAddress);
    });
}
