// The frame around every page.
import { useEffect, useLayoutEffect } from "preact/hooks";
import { Empty, Notice, PageHead } from "./components/blocks.tsx";
import { Icon, Logo } from "./components/icons.tsx";
import { useFreshness } from "./freshness.ts";
import { hrefTo, replace, useRoute } from "./location.ts";
import { CampaignsPage } from "./pages/campaigns/page.tsx";
import { DevicesPage } from "./pages/devices/page.tsx";
import { DomainsPage } from "./pages/domains/page.tsx";
import { PipelinePage } from "./pages/pipeline/pipeline.tsx";
import { type Session, useSession } from "./session.ts";
import { switchTheme } from "./theme.ts";
import { formatSecond, OWN_ZONE } from "./time.ts";
import { Upload } from "./upload/upload.tsx";

type Access = Session["access"];
const seesSpaces = ({ scopes, spaces }: Access) =>
  spaces.length > 0 && scopes.some((scope) => scope === "read" || scope === "devices" || scope === "campaigns");
const seesCampaigns = (access: Access) =>
  seesSpaces(access) && access.scopes.some((scope) => scope === "read" || scope === "campaigns");

const PAGES = [
  {
    name: "domains",
    title: "Domains",
    View: DomainsPage,
    isFor: ({ scopes, domains }: Access) => scopes.includes("read") && domains.length > 0,
  },
  { name: "devices", title: "Devices", View: DevicesPage, isFor: seesSpaces },
  { name: "campaigns", title: "Campaigns", View: CampaignsPage, isFor: seesCampaigns },
  { name: "pipeline", title: "Pipeline", View: PipelinePage, isFor: ({ admin }: Access) => admin },
] as const;

function Updated() {
  const { updatedMs, trouble } = useFreshness();
  return (
    <span class={trouble ? "updated warn" : "updated"}>
      {updatedMs && `Updated ${formatSecond(updatedMs, OWN_ZONE)}`}
    </span>
  );
}

function Trouble() {
  const { updatedMs, trouble } = useFreshness();
  return (
    <div class="trouble" role="status">
      {trouble && (
        <p class="notice warn">
          {trouble} {updatedMs && `The figures are from ${formatSecond(updatedMs, OWN_ZONE)}, and may be out of date.`}
        </p>
      )}
    </div>
  );
}

export function Shell() {
  const { access, refresh, signOut } = useSession();
  const route = useRoute();
  const pages = PAGES.filter(({ isFor }) => isFor(access));
  const page = route.page ? pages.find(({ name }) => name === route.page) : pages.at(0);
  useLayoutEffect(() => {
    if (page && !route.page) replace({}, page.name);
  });
  useEffect(() => {
    document.title = [page?.title, "edgetally"].filter(Boolean).join(" · ");
  }, [page]);
  return (
    <>
      <button type="button" class="skip" onClick={() => document.querySelector<HTMLElement>("main h1")?.focus()}>
        Skip to the content
      </button>
      <header class="bar">
        <Logo />
        <nav aria-label="Pages">
          {pages.map(({ name, title }) => (
            <a
              key={name}
              href={hrefTo(name, { space: route.query.space })}
              aria-current={name === page?.name ? "page" : undefined}
            >
              <Icon name={name} />
              {title}
            </a>
          ))}
        </nav>
        <Updated />
        {access.scopes.includes("ingest") && <Upload />}
        <button type="button" class="plain" title="Refresh" aria-label="Refresh" onClick={refresh}>
          <Icon name="refresh" />
        </button>
        <button type="button" class="plain" title="Light or dark" aria-label="Light or dark" onClick={switchTheme}>
          <Icon name="theme" />
        </button>
        <button type="button" class="plain" title="Sign out" aria-label="Sign out" onClick={() => signOut()}>
          <Icon name="leave" />
        </button>
      </header>
      <main>
        <Trouble />
        {page && <page.View query={route.query} />}
        {!page && <PageHead title="Nothing to show" />}
        {!page && pages.length > 0 && (
          <Notice tone="warn">This token may not see the page that the link names, or there is no such page.</Notice>
        )}
        {pages.length === 0 && (
          <Empty
            title="This token has nothing to look at"
            command="edgetally tokens create viewer --scopes read --domains '*' --spaces '*'"
          >
            The dashboard needs the scope read, with some domains or spaces. The admin can make such a token:
          </Empty>
        )}
      </main>
    </>
  );
}
