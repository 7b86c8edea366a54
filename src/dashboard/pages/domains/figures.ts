// What the tiles and the charts work out from a summary, or from one point of a series.
import type { Reply } from "../../../client/index.ts";
import type { Tone } from "../../components/blocks.tsx";

export type Series = Reply<"GET /v1/domains/{domain}/series">;
export type Figures = Omit<Series["points"][number], "time">;

const FROM_CACHE = ["hit", "stale", "updating", "revalidated"];

export const OTHER_STATUSES = "Other";
export const STATUS_TONES: Record<string, Tone> = {
  "2xx": "main",
  "3xx": "second",
  "4xx": "warn",
  "5xx": "bad",
  [OTHER_STATUSES]: "quiet",
};

export const classOf = (status: string) => (/^[2-5]\d\d$/.test(status) ? `${status[0]}xx` : OTHER_STATUSES);

export const inClass = ({ statuses }: Figures, name: string) =>
  Object.entries(statuses).reduce((sum, [status, count]) => (classOf(status) === name ? sum + count : sum), 0);

/** Among the requests whose log says what the cache did. */
export function cacheHitShare({ requests, caches }: Figures): number | null {
  const known = requests - (caches.none ?? 0);
  return known > 0 ? FROM_CACHE.reduce((sum, outcome) => sum + (caches[outcome] ?? 0), 0) / known : null;
}
