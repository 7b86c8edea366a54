// Which span of a domain's traffic is on screen.
import { TZDate } from "@date-fns/tz";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../../platform/units.ts";

export const STEP_MS: Record<string, number> = { "1m": MINUTE_MS, "1h": HOUR_MS, "1d": DAY_MS };

/** Each is a whole number of the buckets that the service keeps for that long. */
const WINDOWS: Record<string, [buckets: number, stepMs: number]> = {
  "15m": [15, MINUTE_MS],
  "1h": [60, MINUTE_MS],
  "24h": [24, HOUR_MS],
  "3d": [72, HOUR_MS],
  "7d": [7, DAY_MS],
  "30d": [30, DAY_MS],
  "90d": [90, DAY_MS],
};

export const WINDOW_LABELS = { ...Object.fromEntries(Object.keys(WINDOWS).map((name) => [name, name])), all: "All" };

export interface Span {
  from?: string;
  to?: string;
}

export interface View {
  /** Left out for a span of the user's own. */
  window?: string;
  span: Span;
  /** Whether the window ends at the newest record, because ending now it would be empty. */
  isMovedBack?: boolean;
}

/** The start of the step that `timeMs` is in, or of one some steps `later`. Only days follow the zone. */
export function stepStart(timeMs: number, stepMs: number, zone: string, later = 0): number {
  if (stepMs !== DAY_MS || zone === "UTC") return (Math.floor(timeMs / stepMs) + later) * stepMs;
  const local = new TZDate(timeMs, zone);
  return new TZDate(local.getFullYear(), local.getMonth(), local.getDate() + later, zone).getTime();
}

export const spellTime = (timeMs: number) => new Date(timeMs).toISOString().replace(".000Z", "Z");

/**
 * `data` is the span from a domain's first record to its last, as it was at `readMs`. That may be long ago in an outage,
 * which must not pass for silence. The view has data unless `asked` names a span without.
 */
export function chooseView(
  asked: Span & { window?: string },
  data: { from: string | null; to: string | null; readMs?: number },
  nowMs: number,
  zone = "UTC",
): View {
  if (asked.from || asked.to) return { span: { from: asked.from, to: asked.to } };
  const [firstMs, endMs] = [data.from, data.to].map((time) => (time ? Date.parse(time) : nowMs));
  const usual = nowMs - firstMs < HOUR_MS - MINUTE_MS ? "1h" : nowMs - endMs < HOUR_MS ? "24h" : "all";
  const window = asked.window && Object.hasOwn(WINDOW_LABELS, asked.window) ? asked.window : usual;
  if (window === "all") return { window, span: {} };
  const [buckets, stepMs] = WINDOWS[window];
  const startOf = (lastMs: number) => stepStart(lastMs, stepMs, zone, 1 - buckets);
  const isMovedBack = endMs <= startOf(data.readMs ?? nowMs);
  const fromMs = startOf(isMovedBack ? endMs - 1 : Math.max(nowMs, endMs - 1));
  const [from, to] = [fromMs, stepStart(fromMs, stepMs, zone, buckets)].map(spellTime);
  return { window, span: { from, to }, isMovedBack };
}
