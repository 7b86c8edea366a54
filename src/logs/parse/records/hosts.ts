// Where a record's host comes from when its line has no value for it.

import { COLON, SLASH } from "../../../structures/bytes/ascii.ts";
import { KeyTable } from "../../../structures/key-table.ts";
import type { RecordBatch } from "./batch.ts";
import { cleanHost } from "./clean.ts";
import { Column, MISSING } from "./column.ts";

/** "http" as a little-endian word, and the bits that make it so in any letter case. */
const [HTTP, LOWER_CASE] = [0x70747468, 0x20202020];
const LETTER_S = 0x73;

/** Where the host of an `http` or `https` URL starts, or -1 for any other text. */
function hostStart({ bytes, view }: KeyTable, start: number, end: number): number {
  if (end - start < "http://".length || (view.getInt32(start, true) | LOWER_CASE) !== HTTP) return -1;
  const colon = (bytes[start + 4] | 0x20) === LETTER_S ? start + 5 : start + 4;
  return colon + 3 <= end && bytes[colon] === COLON && bytes[colon + 1] === SLASH && bytes[colon + 2] === SLASH
    ? colon + 3
    : -1;
}

/**
 * Turns each whole URL among the paths into its path, and with `takesHosts` gives its host to a record that has none.
 *
 * Varnish logs every request as a whole URL. But any visitor can make an ordinary server log one too, by sending
 * `GET http://other.example/`, and must not choose the domain that way. So hosts are taken only if no record has a plain
 * path. A single URL shows too little to overrule a `domain` that the sender has named.
 */
function splitUrls(batch: RecordBatch, takesHosts: boolean, domain: string | undefined): void {
  const paths = batch.text.get("path");
  if (!paths) return;
  const { values, ids } = paths;
  const { size } = values;
  let plainPaths = 0;
  for (let id = MISSING + 1; id < size; id++) if (values.bytes[values.start(id)] === SLASH) plainPaths++;
  if (plainPaths === size - 1) return;
  const hosts = batch.column("host");
  const { bytes, view } = values;
  const [hostRanges, pathRanges] = [new Int32Array(2 * size), new Int32Array(2 * size)];
  for (let id = MISSING + 1; id < size; id++) {
    const start = values.start(id);
    const end = start + values.length(id);
    const host = hostStart(values, start, end);
    let path = host < 0 ? start : host;
    while (host >= 0 && path < end && bytes[path] !== SLASH) path++;
    // A URL without a path means `/`. The second slash of `://` supplies that text.
    const isBare = host >= 0 && path === end;
    pathRanges[2 * id] = isBare ? host - 1 : path;
    pathRanges[2 * id + 1] = isBare ? host : end;
    hostRanges[2 * id] = host < 0 ? path : host;
    hostRanges[2 * id + 1] = path;
  }
  const split = new Column(batch.capacity, size, bytes.length >> 1);
  const [written, hostOf, pathOf] = [new KeyTable(), new Int32Array(size), new Int32Array(size)];
  split.values.internAll(view, pathRanges, size, pathOf, 0);
  written.internAll(view, hostRanges, size, hostOf, 0);
  let urls = 0;
  for (let row = 0; row < batch.rows; row++) {
    split.ids[row] = pathOf[ids[row]];
    if (hostOf[ids[row]] !== MISSING) urls++;
  }
  batch.text.set("path", split);
  if (!takesHosts || plainPaths > 0 || (urls === 1 && domain)) return;
  const cleaned = new Int32Array(written.size).map((_, id) => hosts.values.internText(cleanHost(written.text(id))));
  for (let row = 0; row < batch.rows; row++) hosts.ids[row] ||= cleaned[hostOf[ids[row]]];
}

/** Gives each record without a host that of its URL, if `fromUrls` and `splitUrls` allow, or else `domain`. */
export function fillHosts(batch: RecordBatch, fromUrls: boolean, domain: string | undefined): void {
  splitUrls(batch, fromUrls, domain);
  if (!domain) return;
  const { ids, values } = batch.column("host");
  const id = values.internText(domain);
  for (let row = 0; row < batch.rows; row++) ids[row] ||= id;
}
