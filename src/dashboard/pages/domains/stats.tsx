import { formatBytes, formatCompact, formatCount, formatSeconds, formatShare } from "../../../client/format.ts";
import { Stat } from "../../components/blocks.tsx";
import { cacheHitShare, type Figures, inClass } from "./figures.ts";
import type { Summary } from "./scope.ts";

const tidy = (count: number) => (count < 1e7 ? formatCount(count) : formatCompact(count));

interface TileProps {
  label: string;
  /** `null` where there is nothing to measure. */
  value: number | null;
  format(value: number): string;
  note: string;
  /** What goes before a figure that is not exact. */
  sign: string;
  isLogged?: boolean;
}

function Tile({ label, value, format, note, sign, isLogged = true }: TileProps) {
  if (!isLogged) return <Stat label={label} note="Not in the log" />;
  return value === null ? <Stat label={label} /> : <Stat label={label} value={sign + format(value)} note={note} />;
}

/** `logged`, the figures of all time, tells a field that the log lacks from one that these requests lack. */
export function Stats({ summary, logged }: { summary: Summary; logged?: Figures }) {
  const { requests, lower, upper, errors, bytes, duration, uniqueClients, uniqueClientsError, from, to } = summary;
  const sign = summary.estimated ? "~" : "";
  const minutes = from && to ? (Math.min(Date.now(), Date.parse(to)) - Date.parse(from)) / 60_000 : 0;
  const rate = `${sign}${formatCompact(requests / Math.max(1, minutes))} a minute`;
  const perRequest = (total: number) => (requests > 0 ? total / requests : null);
  const counted =
    uniqueClientsError > 0
      ? { sign: "~", note: `±${formatShare(uniqueClientsError)} standard error` }
      : { sign: "", note: "distinct addresses" };
  // A sample's distinct addresses cannot be scaled up.
  const clients = summary.estimated ? { sign: "≥", note: "seen in the sample" } : counted;
  return (
    <dl class="stats">
      <Tile
        label="Requests"
        value={requests}
        format={tidy}
        sign={sign}
        note={lower < upper ? `${tidy(lower)} to ${tidy(upper)}` : rate}
      />
      <Tile
        label="Errors"
        value={perRequest(errors)}
        format={formatShare}
        sign={sign}
        note={`${sign}${tidy(inClass(summary, "5xx"))} were 5xx`}
      />
      <Tile
        label="Bytes sent"
        value={bytes}
        format={formatBytes}
        sign={sign}
        note={`${sign}${formatBytes(Math.round(perRequest(bytes) ?? 0))} a request`}
        isLogged={logged?.bytes !== 0}
      />
      <Tile
        label="Cache hits"
        value={cacheHitShare(summary)}
        format={formatShare}
        sign={sign}
        note={`${sign}${tidy(summary.caches.miss ?? 0)} misses`}
        isLogged={!logged || cacheHitShare(logged) !== null}
      />
      <Tile
        label="Latency, p95"
        value={duration.p95}
        format={formatSeconds}
        sign={sign}
        note={`median ${sign}${formatSeconds(duration.p50 ?? 0)}`}
        isLogged={logged?.duration.count !== 0}
      />
      <Tile label="Clients" value={uniqueClients} format={tidy} {...clients} isLogged={logged?.uniqueClients !== 0} />
    </dl>
  );
}
