// Reads and checks files in MaxMind's DB format.

import type { Buffer } from "node:buffer";
import ipaddr from "ipaddr.js";
import { Reader } from "mmdb-lib";
import { Problem } from "../../../platform/http/problem.ts";
import type { GeoField } from "../../parse/rules/step.ts";

const MAX_DECODED = 2048;
/** The zero bytes between the search tree and the records. */
const SEPARATOR_BYTES = 16;
const TAR_BLOCK_BYTES = 512;
/** A check looks at this many networks at the start of each block of addresses. */
const CHECKED_NETWORKS = 128;
/** Those blocks are each /8 of IPv4, and each /12 of the part of IPv6 that is in use. */
const CHECKED_BLOCKS = [
  { bits: 32, prefix: 8, first: 0, count: 256 },
  { bits: 128, prefix: 12, first: 0x200, count: 512 },
];

/** What the vendors' records have. MaxMind and DB-IP nest the country, and IPinfo and ip-location-db do not. */
interface Entry {
  country?: string | { iso_code?: string };
  registered_country?: { iso_code?: string };
  country_code?: string;
  autonomous_system_number?: number;
  traits?: { autonomous_system_number?: number };
  asn?: string | number;
}

const VALUES: Record<GeoField, (entry: Entry) => string> = {
  country({ country, country_code, registered_country }) {
    const own = typeof country === "string" ? country : country?.iso_code;
    const code = String(country_code || own || registered_country?.iso_code).toUpperCase();
    // ZZ stands for an unknown country.
    return /^[A-Z]{2}$/.test(code) && code !== "ZZ" ? code : "";
  },
  asn: ({ autonomous_system_number, traits, asn }) =>
    /^(?:AS)?([1-9]\d{0,9})$/i.exec(String(autonomous_system_number ?? traits?.autonomous_system_number ?? asn))?.[1] ??
    "",
};

export class GeoFile {
  readonly #reader: Reader<never>;

  constructor(bytes: Buffer) {
    const decoded = new Map<unknown, unknown>();
    const set = (offset: unknown, value: unknown) => {
      if (decoded.size >= MAX_DECODED) decoded.clear();
      decoded.set(offset, value);
    };
    this.#reader = new Reader(bytes, { cache: { get: (offset) => decoded.get(offset), set } });
  }

  get metadata() {
    return this.#reader.metadata;
  }

  /** The field's value for an address, or "". */
  find(field: GeoField, address: string): string {
    // A file of IPv4 would take the first 32 bits of IPv6 for an address.
    if (this.metadata.ipVersion === 4 && address.includes(":")) return "";
    try {
      return VALUES[field](this.#reader.get(address) ?? {});
    } catch {
      // The format has no checksum, so a damaged record can pass the check. It must not stop the logs.
      return "";
    }
  }

  /** Records from all over the address space. It throws at a damaged one. */
  *sample(): Generator<Entry> {
    for (const { bits, prefix, first, count } of CHECKED_BLOCKS.slice(0, this.metadata.ipVersion === 4 ? 1 : 2)) {
      const sizeOf = (length: number) => 1n << BigInt(bits - length);
      for (let block = first; block < first + count; block++) {
        let address = BigInt(block) * sizeOf(prefix);
        const end = address + sizeOf(prefix);
        for (let step = 0; step < CHECKED_NETWORKS && address < end; step++) {
          const bytes = Array.from({ length: bits / 8 }, (_, at) => Number((address / sizeOf(8 * at + 8)) & 255n));
          const [entry, length] = this.#reader.getWithPrefixLength(ipaddr.fromByteArray(bytes).toNormalizedString());
          if (entry !== null && typeof entry !== "object") throw new Error("a record is not a map");
          if (entry) yield entry;
          address += sizeOf(length);
        }
      }
    }
  }
}

/** The MMDB file in a tar archive, which is how MaxMind's are downloaded. Anything else is returned as it is. */
export function withoutTar(bytes: Buffer): Buffer {
  const text = (start: number, length: number) => bytes.toString("latin1", start, start + length).split("\0")[0];
  for (let at = 0; text(at + 257, 5) === "ustar"; ) {
    const [start, size] = [at + TAR_BLOCK_BYTES, Number.parseInt(text(at + 124, 12), 8)];
    if (!(size >= 0)) break;
    // macOS adds a hidden file of attributes beside each file.
    if (/(^|\/)[^./][^/]*\.mmdb$/.test(text(at, 100)) && text(at + 156, 1) === "0")
      return bytes.subarray(start, start + size);
    at = start + Math.ceil(size / TAR_BLOCK_BYTES) * TAR_BLOCK_BYTES;
  }
  return bytes;
}

function fieldsIn(file: GeoFile, bytes: Buffer): Set<string> {
  const { binaryFormatMajorVersion, searchTreeSize } = file.metadata;
  const separator = bytes.subarray(searchTreeSize, searchTreeSize + SEPARATOR_BYTES);
  if (binaryFormatMajorVersion !== 2 || separator.length < SEPARATOR_BYTES || separator.some(Boolean))
    throw new Error("the search tree does not end where it should");
  const fields = new Set<string>();
  for (const entry of file.sample())
    for (const [field, valueIn] of Object.entries(VALUES)) if (valueIn(entry)) fields.add(field);
  return fields;
}

/** What a file says of itself. It throws 400 unless the file can be read and has the field. */
export function checkGeoFile(bytes: Buffer, field: GeoField): { type: string; built: string } {
  let fields: Set<string>;
  let described: { type: string; built: string };
  try {
    const file = new GeoFile(bytes);
    fields = fieldsIn(file, bytes);
    described = {
      type: String(file.metadata.databaseType).slice(0, 100),
      built: file.metadata.buildEpoch.toISOString(),
    };
  } catch {
    throw new Problem(400, "This is not an MMDB file, or it is cut short or damaged. Download the .mmdb file again.");
  }
  if (fields.has(field)) return described;
  const [other] = fields;
  const advice = other ? `It is a file for ${other}.` : "Use one from MaxMind, DB-IP, IPinfo or ip-location-db.";
  throw new Problem(400, `The file, of the type ${described.type}, gives no ${field}. ${advice}`);
}
