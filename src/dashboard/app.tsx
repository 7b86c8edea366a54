import { useEffect, useState } from "preact/hooks";
import { isLoopback } from "../client/transport.ts";
import { Empty } from "./components/blocks.tsx";
import { Icon, Logo } from "./components/icons.tsx";
import { Upload } from "./components/upload.tsx";
import { hrefTo, hrefWith, useRoute } from "./location.ts";
import { CampaignsPage } from "./pages/campaigns.tsx";
import { DevicesPage } from "./pages/devices.tsx";
import { DomainsPage } from "./pages/domains.tsx";
import { PipelinePage } from "./pages/pipeline.tsx";
import { SignIn } from "./pages/sign-in.tsx";
import {
  clientFor,
  forgetToken,
  type Session,
  SessionContext,
  storedToken,
  storeToken,
  useSession,
} from "./session.ts";

const REFRESH_MS = 30_000;
const THEME_KEY = "edgetally.theme";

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

function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME_KEY) ?? "";
}

/** Switching back to what the system prefers follows the system again. */
function switchTheme(): void {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  if (localStorage.getItem(THEME_KEY) === other) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, other);
  applyTheme();
}

function Shell() {
  const { access, refresh, signOut } = useSession();
  const route = useRoute();
  const pages = PAGES.filter(({ isFor }) => isFor(access));
  const page = pages.find(({ name }) => name === route.page) ?? pages.at(0);
  useEffect(() => {
    document.title = [page?.title, "edgetally"].filter(Boolean).join(" · ");
  }, [page]);
  return (
    <>
      <button type="button" class="skip" onClick={() => document.querySelector<HTMLElement>("h1")?.focus()}>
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
        {page ? (
          <page.View query={route.query} />
        ) : (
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

export function App() {
  const linkedToken = useRoute().query.token;
  const [signedIn, setSignedIn] = useState<Pick<Session, "token" | "client" | "access">>();
  const [refusal, setRefusal] = useState<string>();
  const [isChecking, setChecking] = useState(true);
  const [revision, setRevision] = useState(0);
  const [tick, setTick] = useState(0);
  const refresh = () => setRevision((count) => count + 1);

  async function signIn(token: string, staysSignedIn?: boolean) {
    try {
      const client = clientFor(token);
      const access = await client.call("GET /v1/access");
      if (staysSignedIn !== undefined) storeToken(token, staysSignedIn);
      setSignedIn({ token, client, access });
    } catch (error) {
      setRefusal((error as Error).message);
    }
    setChecking(false);
  }

  function signOut(reason?: string) {
    forgetToken();
    setSignedIn(undefined);
    setRefusal(reason);
  }

  useEffect(() => {
    if (!linkedToken) return;
    history.replaceState(null, "", hrefWith({ token: undefined }));
    signIn(linkedToken, isLoopback(location.origin));
  }, [linkedToken]);

  useEffect(() => {
    applyTheme();
    const token = storedToken();
    if (!linkedToken && token) signIn(token);
    else if (!linkedToken) setChecking(false);
    const timer = setInterval(() => document.hidden || setTick((count) => count + 1), REFRESH_MS);
    return () => clearInterval(timer);
  }, []);

  if (!signedIn) return isChecking ? null : <SignIn refusal={refusal} onSubmit={signIn} />;
  return (
    <SessionContext.Provider value={{ ...signedIn, revision, tick, refresh, signOut }}>
      <Shell key={signedIn.token} />
    </SessionContext.Provider>
  );
}
