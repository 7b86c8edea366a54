// A snapshot's manifest lists every part, and has to fit in memory. So a store with very many values joins neighbours into
// bundles, each of which is one part. A bundle's bytes are those of a backup file's page.
import { mix } from "../../structures/roaring/seeded-share.ts";
import { decodePage, encodePage, type Part } from "../backup-file/page.ts";
import { MB } from "../units.ts";

/** The key of a bundle is this and its first value's key. It is a stored format. */
const BUNDLE_PREFIX = "bundle/v1/";
const BUNDLE_BYTES = MB;

/** The values from the key `first` to the key `last`. The stamp changes when any of them is written, added or deleted. */
export interface Bundle {
  key: string;
  stamp: number;
  first: string;
  last: string;
}

export const isBundle = (key: string) => key.startsWith(BUNDLE_PREFIX);

function hashOf(key: string): number {
  let hash = 0;
  for (let at = 0; at < key.length; at++) hash = mix(hash ^ key.charCodeAt(at));
  return hash >>> 0;
}

/**
 * Cuts values, which come in the order of their keys, into bundles of `meanCount` on average. The keys' hashes say where,
 * so a new value changes only its own bundle, and the next snapshot need not upload the others again.
 */
export function cutIntoBundles(values: Iterable<{ key: string; stamp: number; bytes: number }>, meanCount: number) {
  const bundles: Bundle[] = [];
  let open: Bundle | undefined;
  let openBytes = 0;
  for (const { key, stamp, bytes } of values) {
    if (!open) {
      open = { key: BUNDLE_PREFIX + key, stamp: 0, first: key, last: key };
      openBytes = 0;
      bundles.push(open);
    }
    open.last = key;
    open.stamp = (open.stamp + stamp) % Number.MAX_SAFE_INTEGER;
    openBytes += bytes;
    if (openBytes >= BUNDLE_BYTES || hashOf(key) % meanCount === 0) open = undefined;
  }
  return bundles;
}

export const packBundle = (values: Part[]): Uint8Array => encodePage({}, values);

/** The values in a part of a snapshot, whether or not it is a bundle. */
export function valuesIn(part: Part): Part[] {
  const [key, bytes] = part;
  const values = isBundle(key) ? decodePage(bytes)?.parts : [part];
  if (!values) throw new Error(`${key} fails its checksum.`);
  return values;
}
