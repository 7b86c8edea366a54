// Whole URLs in place of paths, and the host of a record whose line names none.

import { COLON, SLASH } from "../../../structures/bytes/ascii.ts";
import type { KeyTable } from "../../../structures/key-table.ts";
import type { ParsedChunk } from "../parsed-chunk.ts";
import type { RecordBatch } from "./batch.ts";
import { Column, MISSING } from "./column.ts";

const URL_WITHOUT_HOST =
  "it names its host only in a whole URL, which any visitor can ask for: " +
  "for Varnish's log give the format varnish or map fields.host, and for any other give a domain";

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

/** Turns each whole URL among the paths into its path. If no path was a plain one, it returns a test of which rows had a URL. */
export function cutUrlsToPaths(batch: RecordBatch): ((row: number) => boolean) | undefined {
  const paths = batch.text.get("path");
  if (!paths) return undefined;
  const { values, ids } = paths;
  const { size, bytes, view } = values;
  let plainPaths = 0;
  for (let id = MISSING + 1; id < size; id++) if (bytes[values.start(id)] === SLASH) plainPaths++;
  if (plainPaths === size - 1) return undefined;
  const [isUrl, ranges] = [new Uint8Array(size), new Int32Array(2 * size)];
  for (let id = MISSING + 1; id < size; id++) {
    const start = values.start(id);
    const end = start + values.length(id);
    const host = hostStart(values, start, end);
    let path = host < 0 ? start : host;
    while (host >= 0 && path < end && bytes[path] !== SLASH) path++;
    // A URL without a path means `/`. The second slash of `://` supplies that text.
    const isBare = host >= 0 && path === end;
    ranges[2 * id] = isBare ? host - 1 : path;
    ranges[2 * id + 1] = isBare ? host : end;
    isUrl[id] = Number(host >= 0);
  }
  const cut = new Column(batch.capacity, size, bytes.length >> 1);
  const pathOf = new Int32Array(size);
  cut.values.internAll(view, ranges, size, pathOf, 0);
  for (let row = 0; row < batch.rows; row++) cut.ids[row] = pathOf[ids[row]];
  batch.text.set("path", cut);
  return plainPaths > 0 ? undefined : (row) => isUrl[ids[row]] === 1;
}

/**
 * Varnish logs every request as a whole URL, which is the only place where its lines name a host. But any visitor can make
 * another server log one too, by sending `GET http://other.example/`, and must not choose the domain that way. Nothing
 * tells the two apart, so the lines are rejected, and are kept for a replay once the sender has said which they are.
 */
export function rejectUrlsWithoutHost({ batch, rejections, unread }: ParsedChunk, hadUrl: (row: number) => boolean) {
  const hosts = batch.column("host").ids;
  batch.filter((row) => {
    if (hosts[row] !== MISSING || !hadUrl(row)) return true;
    rejections.add(batch.lines[row], URL_WITHOUT_HOST);
    unread.lines.push(batch.lines[row]);
    return false;
  });
}

/** Gives `domain` to each record that has no host. */
export function fillHosts(batch: RecordBatch, domain: string): void {
  const { ids, values } = batch.column("host");
  const id = values.internText(domain);
  for (let row = 0; row < batch.rows; row++) ids[row] ||= id;
}
