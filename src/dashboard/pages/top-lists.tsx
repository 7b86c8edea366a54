import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { formatBytes, formatCompact, formatCount, formatShare, plural, printable } from "../../client/format.ts";
import type { Reply } from "../../client/index.ts";
import { Card, Choices, percentOf, type Tone, When } from "../components/blocks.tsx";
import { hrefWith, type Route } from "../location.ts";
import { useLoad } from "../session.ts";
import type { Span } from "../windows.ts";

const FEW_ROWS = 8;
const MANY_ROWS = 50;
const TITLES: Record<string, string> = {
  host: "Hosts",
  path: "Paths",
  ip: "Clients",
  error_path: "Paths with errors",
  referer: "Referers",
  user_agent: "User agents",
  country: "Countries",
  asn: "Networks",
  content_type: "Content types",
};
const LONG_KEYS = ["host", "error_path", "referer"];
const regions = new Intl.DisplayNames("en", { type: "region" });

type List = Reply<"GET /v1/domains/{domain}/top/{dimension}">;

function labelOf(dimension: string, key: string): string {
  if (dimension === "country" && /^[a-z]{2}$/i.test(key)) return regions.of(key.toUpperCase()) ?? key;
  return dimension === "asn" ? `AS${key}` : printable(key);
}

interface ListProps {
  domain: string;
  span: Span;
  dimension: string;
  by?: "bytes";
  ip?: string;
  /** The key whose row is marked. */
  chosen?: string;
  aside?: ComponentChildren;
}

function Rows({
  list: { items, total },
  dimension,
  by,
  chosen,
}: { list: List } & Pick<ListProps, "dimension" | "by" | "chosen">) {
  const most = Math.max(1, ...items.map(({ upper }) => upper));
  const [format, formatError] = by ? [formatBytes, formatBytes] : [formatCount, formatCompact];
  const tone: Tone = dimension === "error_path" ? "bad" : dimension === "ip" ? "second" : "main";
  const Key = dimension === "ip" ? "a" : "span";
  return (
    <ol class={`top ${tone}`}>
      {items.map(({ key, lower, upper }) => (
        <li key={key}>
          <Key
            class="key"
            title={printable(key)}
            href={Key === "a" ? hrefWith({ ip: key === chosen ? undefined : key }) : undefined}
            aria-current={key === chosen || undefined}
          >
            <i class="certain" style={{ width: percentOf(lower / most) }} />
            {upper > lower && (
              <i class="possible" style={{ left: percentOf(lower / most), width: percentOf((upper - lower) / most) }} />
            )}
            <span>{labelOf(dimension, key)}</span>
          </Key>
          <span class="number" title={upper > lower ? `From ${formatCount(lower)} to ${formatCount(upper)}` : "Exact"}>
            {format(lower)}
            {upper > lower && <small>+{formatError(upper - lower)}</small>}
          </span>
          <span class="number note">{formatShare(lower / total)}</span>
        </li>
      ))}
    </ol>
  );
}

function noteOn({ items, maxError, estimated }: List, dimension: string): string {
  if (items.length === 0) {
    return maxError > 0
      ? `Too rare to be kept: no path over ${plural(maxError, "time")}. A shorter window may have them`
      : "Nothing in this window";
  }
  const isExact = items.every(({ lower, upper }) => lower === upper);
  const accuracy = estimated ? "Scaled up from a sample" : isExact ? "Exact" : "Hatched: how many more it may be";
  return dimension === "ip" ? `${accuracy}. Choose one to see what it fetched` : accuracy;
}

function TopList({ domain, span, dimension, by, ip, chosen, aside }: ListProps) {
  const [limit, setLimit] = useState(FEW_ROWS);
  const loaded = useLoad(
    async (client) => {
      const query = { ...span, by, ip, limit: MANY_ROWS };
      return {
        by,
        ...(await client.call("GET /v1/domains/{domain}/top/{dimension}", { params: { domain, dimension }, query })),
      };
    },
    [span, by, ip],
  );
  const items = loaded.data?.items;
  // The list of a field that the log lacks is left out.
  if (items?.length === 0 && !aside) return null;
  const note = loaded.data && noteOn({ ...loaded.data, items: loaded.data.items.slice(0, limit) }, dimension);
  return (
    <Card title={ip ? `Fetched by ${printable(ip)}` : (TITLES[dimension] ?? dimension)} note={note} aside={aside}>
      <When loaded={loaded}>
        {(list) => (
          <Rows list={{ ...list, items: list.items.slice(0, limit) }} {...{ dimension, chosen }} by={list.by} />
        )}
      </When>
      {items && items.length > FEW_ROWS && (
        <button type="button" class="more" onClick={() => setLimit(limit === FEW_ROWS ? MANY_ROWS : FEW_ROWS)}>
          {limit === FEW_ROWS ? "Show more" : "Show fewer"}
        </button>
      )}
    </Card>
  );
}

type Scope = Pick<ListProps, "domain" | "span">;

export function ClientsAndPaths({ domain, span, query }: Scope & Pick<Route, "query">) {
  const { ip } = query;
  const by = query.by === "bytes" ? "bytes" : undefined;
  const weights = (
    <Choices label="Rank by" name="by" value={by ?? "requests"} options={{ requests: "Requests", bytes: "Bytes" }} />
  );
  const back = (
    <a class="more" href={hrefWith({ ip: undefined })}>
      All paths
    </a>
  );
  return (
    <div class="grid">
      <TopList {...{ domain, span, by }} dimension="ip" chosen={ip} aside={weights} />
      <TopList {...{ domain, span, ip }} dimension="path" by={ip ? undefined : by} aside={ip ? back : weights} />
    </div>
  );
}

export function OtherLists({ domain, span, dimensions }: Scope & { dimensions: string[] }) {
  const placed = [...LONG_KEYS, "user_agent", "path", "ip", "ip_path"];
  const listsOf = (some: string[]) =>
    some
      .filter((each) => dimensions.includes(each))
      .map((dimension) => <TopList key={dimension} {...{ domain, span, dimension }} />);
  return (
    <>
      <div class="grid">{listsOf(LONG_KEYS)}</div>
      {listsOf(["user_agent"])}
      <div class="grid thirds">{listsOf(dimensions.filter((each) => !placed.includes(each)))}</div>
    </>
  );
}
