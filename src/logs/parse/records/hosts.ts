// Where a record's host comes from when its line has no value for it.

import { SLASH } from "../../../structures/bytes/ascii.ts";
import type { RecordBatch } from "./batch.ts";
import { cleanHost } from "./clean.ts";
import { MISSING } from "./column.ts";

const URL_PARTS = /^https?:\/\/([^/]*)(.*)$/is;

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
  const [hostOf, pathOf] = [new Int32Array(size), new Int32Array(size)];
  for (let id = MISSING + 1; id < size; id++) {
    const parts = values.bytes[values.start(id)] === SLASH ? null : URL_PARTS.exec(values.text(id));
    if (!parts) continue;
    if (takesHosts && plainPaths === 0) hostOf[id] = hosts.values.internText(cleanHost(parts[1]));
    pathOf[id] = values.internText(parts[2] || "/");
  }
  let urls = 0;
  for (let row = 0; row < batch.rows; row++) if (pathOf[ids[row]] !== MISSING) urls++;
  for (let row = 0; row < batch.rows; row++) {
    if (urls > 1 || !domain) hosts.ids[row] ||= hostOf[ids[row]];
    ids[row] = pathOf[ids[row]] || ids[row];
  }
}

/** Gives each record without a host that of its URL, if `fromUrls` and `splitUrls` allow, or else `domain`. */
export function fillHosts(batch: RecordBatch, fromUrls: boolean, domain: string | undefined): void {
  splitUrls(batch, fromUrls, domain);
  if (!domain) return;
  const { ids, values } = batch.column("host");
  const id = values.internText(domain);
  for (let row = 0; row < batch.rows; row++) ids[row] ||= id;
}
