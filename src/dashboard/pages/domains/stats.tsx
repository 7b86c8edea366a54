import { formatBytes, formatCompact, formatCount, formatSeconds, formatShare } from "../../../client/format.ts";
import { Stat } from "../../components/blocks.tsx";
import { cacheHitShare, inClass } from "./figures.ts";
import type { Summary } from "./scope.ts";

const tidy = (count: number) => (count < 1e7 ? formatCount(count) : formatCompact(count));

interface TileProps {
  label: string;
  /** `null` where there is nothing to measure. */
  value: number | null;
  format(value: number): string;
  note: string;
}

/** `whole` tells a field that the log lacks from one that these requests lack. */
export function Stats({ summary, whole }: { summary: Summary; whole: Summary }) {
  const { requests, lower, upper, errors, bytes, duration, uniqueClients, uniqueClientsError, from, to } = summary;
  const about = summary.estimated ? "~" : "";
  const minutes = from && to ? (Math.min(Date.now(), Date.parse(to)) - Date.parse(from)) / 60_000 : 0;
  const tile = ({ label, value, format, note }: TileProps, isLogged = true, sign = about) => (
    <Stat
      label={label}
      value={value === null || !isLogged ? undefined : sign + format(value)}
      note={!isLogged ? "Not in the log" : value === null ? undefined : note}
    />
  );
  const perRequest = (total: number) => (requests > 0 ? total / requests : null);
  const clients = uniqueClientsError > 0 ? `±${formatShare(uniqueClientsError)} standard error` : "distinct addresses";
  return (
    <dl class="stats">
      {tile({
        label: "Requests",
        value: requests,
        format: tidy,
        note:
          lower < upper
            ? `${tidy(lower)} to ${tidy(upper)}`
            : `${about}${formatCompact(requests / Math.max(1, minutes))} a minute`,
      })}
      {tile({
        label: "Errors",
        value: perRequest(errors),
        format: formatShare,
        note: `${about}${tidy(inClass(summary, "5xx"))} were 5xx`,
      })}
      {tile(
        {
          label: "Bytes sent",
          value: bytes,
          format: formatBytes,
          note: `${about}${formatBytes(Math.round(perRequest(bytes) ?? 0))} a request`,
        },
        whole.bytes > 0,
      )}
      {tile(
        {
          label: "Cache hits",
          value: cacheHitShare(summary),
          format: formatShare,
          note: `${about}${tidy(summary.caches.miss ?? 0)} misses`,
        },
        cacheHitShare(whole) !== null,
      )}
      {tile(
        {
          label: "Latency, p95",
          value: duration.p95,
          format: formatSeconds,
          note: `median ${about}${formatSeconds(duration.p50 ?? 0)}`,
        },
        whole.duration.count > 0,
      )}
      {tile(
        { label: "Clients", value: uniqueClients, format: tidy, note: about ? "seen in the sample" : clients },
        whole.uniqueClients > 0,
        // A sample's distinct addresses cannot be scaled up.
        about ? "≥" : uniqueClientsError > 0 ? "~" : "",
      )}
    </dl>
  );
}
