// The rows of a top list, and what it says of their accuracy.
import { useState } from "preact/hooks";
import { formatBytes, formatCompact, formatCount, formatSeconds, formatShare } from "../../../client/format.ts";
import type { Reply } from "../../../client/index.ts";
import { MAX_KEY_BYTES } from "../../../platform/limits/metrics.ts";
import { percentOf, type Tone } from "../../components/blocks.tsx";
import { classOf, STATUS_TONES } from "./figures.ts";
import { KeyLink, labelOf, mayBeCut } from "./keys.tsx";
import type { Scope } from "./scope.ts";

const FEW_ROWS = 8;
const FORMATS = {
  requests: [formatCount, formatCompact],
  bytes: [formatBytes, formatBytes],
  duration: [formatSeconds, formatSeconds],
};

export type Measure = keyof typeof FORMATS;
export type List = Omit<Reply<"GET /v1/domains/{domain}/top/{dimension}">, "from" | "to"> & {
  dimension: string;
  by: Measure;
};

function toneOf({ dimension, by }: List, key: string): Tone {
  if (dimension === "status") return STATUS_TONES[classOf(key)];
  if (dimension.endsWith("error_path")) return "bad";
  return by === "duration" ? "warn" : ["ip", "network", "asn", "country"].includes(dimension) ? "second" : "main";
}

function accuracyOf({ items, maxError, estimated, by }: List): string {
  if (items.length === 0) {
    return maxError > 0
      ? `Too rare to be kept: none has more than ${FORMATS[by][0](maxError)}. A shorter span may have them.`
      : "None. These requests lack this field.";
  }
  const isExact = items.every(({ lower, upper }) => lower === upper);
  const hasCut = items.some(({ key }) => mayBeCut(key));
  return [
    estimated && `Estimated from a sample${isExact ? "" : ", with 99% intervals"}.`,
    !estimated && !isExact && "Hatched: how many more it may be.",
    !estimated && isExact && !hasCut && "Exact.",
    hasCut && `A key that ends in … is cut at ${MAX_KEY_BYTES} bytes, and counts all that begin so.`,
  ]
    .filter(Boolean)
    .join(" ");
}

export function TopRows({ scope, list, reveals }: { scope: Scope; list: List; reveals?: string }) {
  const [showsAll, setShowsAll] = useState(false);
  const { dimension, estimated, total } = list;
  const items = showsAll ? list.items : list.items.slice(0, FEW_ROWS);
  const most = Math.max(...items.map(({ upper }) => upper));
  const [format, formatError] = FORMATS[list.by];
  const about = estimated ? "~" : "";
  return (
    <>
      <ol class="top">
        {items.map(({ key, count, lower, upper, duration }) => (
          <li key={key} class={toneOf(list, key)}>
            <KeyLink class="key" {...{ scope, dimension, reveals }} value={key}>
              <i class="certain" style={{ width: percentOf(lower / most) }} />
              {upper > lower && (
                <i
                  class="possible"
                  style={{ left: percentOf(lower / most), width: percentOf((upper - lower) / most) }}
                />
              )}
              <span>{labelOf(dimension, key)}</span>
            </KeyLink>
            <span class="number">
              {about + format(count)}
              {upper > lower && !estimated && <small>+{formatError(upper - lower)}</small>}
              {upper > lower && estimated && <small class="interval">{`${format(lower)} to ${format(upper)}`}</small>}
            </span>
            <span class="number note">
              {duration ? `p95 ${about}${formatSeconds(duration.p95 ?? 0)}` : about + formatShare(count / (total || 1))}
            </span>
          </li>
        ))}
      </ol>
      <footer>
        <p class="note">{accuracyOf({ ...list, items })}</p>
        {list.items.length > FEW_ROWS && (
          <button type="button" class="more" onClick={() => setShowsAll(!showsAll)}>
            {showsAll ? "Show fewer" : "Show more"}
          </button>
        )}
      </footer>
    </>
  );
}
