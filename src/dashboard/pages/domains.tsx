import { useState } from "preact/hooks";
import { formatCompact, formatCount, plural } from "../../client/format.ts";
import type { Reply } from "../../client/index.ts";
import { Choices, Empty, Notice, PageHead, When } from "../components/blocks.tsx";
import { hrefTo, type Route, usePinned } from "../location.ts";
import { useLoad } from "../session.ts";
import { formatMoment } from "../time.ts";
import { chooseView, type View, WINDOW_LABELS } from "../windows.ts";
import { ClientsAndPaths, OtherLists } from "./top-lists.tsx";
import { TrafficCharts, TrafficStats } from "./traffic.tsx";

const LISTED_DOMAINS = 100;

type Domains = Reply<"GET /v1/domains">["domains"];

function Rail({ domains, current, window }: { domains: Domains; current?: string; window?: string }) {
  const [filter, setFilter] = useState("");
  const matching = domains.filter(({ name }) => name.includes(filter.trim().toLowerCase()));
  return (
    <nav class="rail" aria-label="Domains">
      <input
        type="search"
        aria-label="Find a domain"
        class={domains.length > 8 ? undefined : "optional"}
        placeholder={`Find among ${plural(domains.length, "domain")}`}
        onInput={({ currentTarget }) => setFilter(currentTarget.value)}
        onKeyDown={({ key }) =>
          key === "Enter" && matching[0] && location.assign(hrefTo("domains", { domain: matching[0].name, window }))
        }
      />
      <ul>
        {matching.slice(0, LISTED_DOMAINS).map(({ name, requests, up }) => (
          <li key={name}>
            <a href={hrefTo("domains", { domain: name, window })} aria-current={name === current || undefined}>
              <span title={name}>{name}</span>
              <span class="note">{up === false ? "no reply" : requests !== undefined && formatCompact(requests)}</span>
            </a>
          </li>
        ))}
      </ul>
      <p class="note">
        {matching.length > LISTED_DOMAINS
          ? `And ${formatCount(matching.length - LISTED_DOMAINS)} more. Type to find them.`
          : matching.length > 0
            ? "Requests in all time"
            : "No domain matches."}
      </p>
    </nav>
  );
}

function Domain({ domain, query }: { domain: string; query: Route["query"] }) {
  const params = { domain };
  const loaded = useLoad(
    async (client) => {
      const whole = await client.call("GET /v1/domains/{domain}/summary", { params });
      if (whole.stale) return { view: { window: "all", span: {} } as View, summary: whole };
      const view = chooseView(query, whole, Date.now());
      const [summary, series] = await Promise.all([
        view.window === "all" ? whole : client.call("GET /v1/domains/{domain}/summary", { params, query: view.span }),
        client.call("GET /v1/domains/{domain}/series", { params, query: view.span }),
      ]);
      return { view, summary, series };
    },
    [query.window, query.from, query.to],
  );
  const { view, summary } = loaded.data ?? {};
  const covered = summary?.from && summary.to && `${formatMoment(summary.from)} to ${formatMoment(summary.to)} UTC`;
  return (
    <div class="stack">
      <PageHead
        title={domain}
        note={[covered, view?.isMovedBack && "up to the newest record"].filter(Boolean).join(", ")}
      >
        <Choices
          label="Window"
          name="window"
          value={view?.window}
          options={WINDOW_LABELS}
          clears={{ from: undefined, to: undefined }}
        />
      </PageHead>
      {domain === "_other" && (
        <Notice tone="quiet">Requests that name no host, or whose host was not admitted as a domain.</Notice>
      )}
      {summary?.estimated && <Notice tone="quiet">Some of these counts are scaled up from a sampled source.</Notice>}
      {summary?.snapshotTime && (
        <Notice tone="warn">
          The domain does not answer. This is its snapshot of {formatMoment(summary.snapshotTime)} UTC.
        </Notice>
      )}
      <When loaded={loaded}>
        {({ view, summary, series }) => (
          <>
            <TrafficStats summary={summary} />
            {series && (
              <>
                <TrafficCharts summary={summary} series={series} isAllTime={view.window === "all"}>
                  <ClientsAndPaths domain={domain} span={view.span} query={query} />
                </TrafficCharts>
                <OtherLists domain={domain} span={view.span} dimensions={summary.dimensions} />
              </>
            )}
          </>
        )}
      </When>
    </div>
  );
}

export function DomainsPage({ query }: Pick<Route, "query">) {
  const list = useLoad(async (client) => (await client.call("GET /v1/domains")).domains, []);
  const domain = query.domain ?? list.data?.[0]?.name;
  usePinned({ domain });
  if (!domain) {
    return (
      <When loaded={list}>
        {() => (
          <Empty
            title="No traffic yet"
            command={`edgetally send --url ${location.origin} --domain example.com access.log`}
            hasDemo
          >
            Drop an access log on this page, or send one. Formats such as nginx, Apache, Caddy, CloudFront and Logpush
            are recognised.
          </Empty>
        )}
      </When>
    );
  }
  return (
    <div class="with-rail">
      <When loaded={list}>{(domains) => <Rail domains={domains} current={domain} window={query.window} />}</When>
      <Domain key={domain} domain={domain} query={query} />
    </div>
  );
}
