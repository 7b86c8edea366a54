import { printable } from "../../../client/format.ts";
import { Choices, Empty, Notice, PageHead, When } from "../../components/blocks.tsx";
import { type Route, useDefaultsInAddress } from "../../location.ts";
import { useLoad } from "../../session.ts";
import { formatMoment } from "../../time.ts";
import { findDomains, Rail } from "./rail.tsx";
import { readWhole, scopeOf } from "./scope.ts";
import { ZoneChoices } from "./span-controls.tsx";
import { Stats } from "./stats.tsx";
import { Traffic } from "./traffic.tsx";
import { Usage } from "./usage.tsx";

const VIEWS = { traffic: "Traffic", usage: "Usage" };

interface Props {
  domain: string;
  query: Route["query"];
}

function isZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

function TrafficOf({ domain, query, zone }: Props & { zone: string }) {
  const loaded = useLoad((client) => readWhole(client, domain), []);
  const whole = loaded.data;
  if (whole && !whole.snapshotTime) return <Traffic scope={scopeOf(domain, query, zone, whole)} />;
  return (
    <When loaded={loaded}>
      {({ snapshotTime = 0, figures, from, to }) => (
        <>
          <Notice tone="warn">
            The domain does not answer. These are its figures for all time, with no filter, from its snapshot of{" "}
            {formatMoment(snapshotTime, zone)} {zone}.
          </Notice>
          {figures && <Stats summary={{ ...figures, from, to }} logged={figures} />}
        </>
      )}
    </When>
  );
}

function Domain({ domain, query }: Props) {
  const zone = query.zone && isZone(query.zone) ? query.zone : "UTC";
  const view = query.view === "usage" ? "usage" : "traffic";
  return (
    <div class="stack">
      <PageHead title={domain === "*" ? "All domains" : printable(domain)}>
        <ZoneChoices zone={zone} />
        <Choices label="View" name="view" value={view} options={VIEWS} />
      </PageHead>
      {query.zone && query.zone !== zone && (
        <Notice tone="warn">This browser does not know the time zone {printable(query.zone)}. Times are in UTC.</Notice>
      )}
      {domain === "_other" && (
        <Notice tone="quiet">Requests that name no host, or whose host was not admitted as a domain.</Notice>
      )}
      {view === "usage" ? (
        <Usage {...{ domain, zone }} month={query.month} />
      ) : (
        <TrafficOf {...{ domain, query, zone }} />
      )}
    </div>
  );
}

export function DomainsPage({ query }: Pick<Route, "query">) {
  const busiest = useLoad(findDomains, []);
  const domain = query.domain || busiest.data?.domains[0]?.name;
  useDefaultsInAddress({ domain });
  if (!domain) {
    return (
      <>
        <PageHead title="Domains" />
        <When loaded={busiest}>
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
      </>
    );
  }
  return (
    <div class="with-rail">
      <Rail busiest={busiest} query={query} />
      <Domain key={domain} domain={domain} query={query} />
    </div>
  );
}
