// Where a record's host comes from when its line has no value for it.

import { SLASH } from "../../../structures/bytes/ascii.ts";
import type { RecordBatch } from "./batch.ts";
import { cleanHost } from "./clean.ts";
import { MISSING } from "./column.ts";

const URL_PARTS = /^https?:\/\/([^/]*)(.*)$/is;

/** Varnish, and any server that is asked as a proxy, logs a whole URL where others log a path. */
export function splitUrls(batch: RecordBatch, takesHosts: boolean): void {
  const paths = batch.text.get("path");
  if (!paths) return;
  const { values, ids } = paths;
  const { bytes, size } = values;
  let first = MISSING + 1;
  while (first < size && bytes[values.start(first)] === SLASH) first++;
  if (first === size) return;
  const hosts = batch.column("host");
  const [hostOf, pathOf] = [new Int32Array(size), new Int32Array(size)];
  for (let id = first; id < size; id++) {
    const parts = values.bytes[values.start(id)] === SLASH ? null : URL_PARTS.exec(values.text(id));
    if (!parts) continue;
    if (takesHosts) hostOf[id] = hosts.values.internText(cleanHost(parts[1]));
    pathOf[id] = values.internText(parts[2] || "/");
  }
  for (let row = 0; row < batch.rows; row++) {
    hosts.ids[row] ||= hostOf[ids[row]];
    ids[row] = pathOf[ids[row]] || ids[row];
  }
}

export function fillHosts(batch: RecordBatch, domain: string): void {
  const { ids, values } = batch.column("host");
  const id = values.internText(domain);
  for (let row = 0; row < batch.rows; row++) if (ids[row] === MISSING) ids[row] = id;
}
