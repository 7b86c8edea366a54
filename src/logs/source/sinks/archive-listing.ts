// Lists what `r2` sinks have written, from the names of the objects alone.
import { HOUR_MS } from "../../../platform/units.ts";

/** Everything that `r2` sinks write goes under this, so that no setting can reach the service's own objects. */
export const ARCHIVE_ROOT = "archive/";

export function hourFolder(timeMs: number): string {
  const time = new Date(timeMs).toISOString();
  return `date=${time.slice(0, 10)}/hour=${time.slice(11, 13)}/`;
}

/** A page may come back short, or empty, rather than make more calls to R2 than this. */
const LISTS_PER_PAGE = 50;
/** It sorts after every character that a name in the archive can have. */
const LAST = "~";
const KEY = /^(.+)\/source=([^/]+)\/date=(\d{4}-\d\d-\d\d)\/hour=(\d\d)\/[^/]+$/;

interface Selection {
  folder?: string;
  source?: string;
  fromMs: number;
  toMs: number;
}

/** The file, if it is selected. Otherwise the key after which the next selected one may come. */
function select({ key: whole, size: bytes }: R2Object, { source: wanted, fromMs, toMs }: Selection) {
  const key = whole.slice(ARCHIVE_ROOT.length);
  const [, folder, source, day, hour] = KEY.exec(key) ?? [];
  const hourMs = Date.parse(`${day}T${hour}:00:00Z`);
  if (Number.isNaN(hourMs)) return { goOnAfter: key };
  const sourceFolder = `${folder}/source=${source}/`;
  if ((wanted ?? source) !== source || hourMs >= toMs) return { goOnAfter: `${sourceFolder}date=${LAST}` };
  if (hourMs + HOUR_MS <= fromMs) return { goOnAfter: sourceFolder + hourFolder(fromMs) };
  return { goOnAfter: key, file: { key, folder, source, hour: new Date(hourMs).toISOString(), bytes } };
}

/** Up to `limit` files after the key `after`, in the order of their keys. `cursor` is null once there are no more. */
export async function listArchive(bucket: R2Bucket, selection: Selection, after: string, limit: number) {
  const prefix = ARCHIVE_ROOT + (selection.folder ? `${selection.folder}/` : "");
  const files = [];
  let cursor = after;
  for (let lists = 0; lists < LISTS_PER_PAGE; lists++) {
    const { objects, truncated } = await bucket.list({ prefix, startAfter: ARCHIVE_ROOT + cursor });
    for (const object of objects) {
      const { file, goOnAfter } = select(object, selection);
      if (file && files.length === limit) return { files, cursor };
      if (file) files.push(file);
      cursor = goOnAfter;
    }
    if (!truncated) return { files, cursor: null };
  }
  return { files, cursor };
}
