// The list of domains. It holds only the busiest, and the service searches the rest.
import { useLayoutEffect, useState } from "preact/hooks";
import { formatCompact, formatCount, plural } from "../../../client/format.ts";
import type { Client, Reply } from "../../../client/index.ts";
import { When } from "../../components/blocks.tsx";
import { useSettled } from "../../forms/typed.ts";
import { hrefWith, type Route } from "../../location.ts";
import { type Loaded, useLoad } from "../../session.ts";
import { termsOf, withTerms } from "./filter.ts";

const LISTED_DOMAINS = 50;
const SEARCH_FROM_DOMAINS = 9;
const PAUSE_MS = 150;

type Found = Reply<"GET /v1/domains">;

export const findDomains = (client: Client, q?: string) =>
  client.call("GET /v1/domains", { query: { q, limit: LISTED_DOMAINS } });

/** People paste a whole URL. */
const searchOf = (text: string) =>
  text
    .trim()
    .toLowerCase()
    .replace(/^\w+:\/\/|\/.*/g, "");

/** A pattern stands first, for its domains together. */
function entriesOf({ domains, total, requests }: Found, search: string): Found["domains"] {
  if (search.startsWith("*."))
    return [{ name: search }, ...domains.filter(({ name }) => name.endsWith(search.slice(1)))];
  return total > 1 && ["", "*"].includes(search) ? [{ name: "*", requests }, ...domains] : domains;
}

function footnoteOf({ domains, total, incomplete }: Found): string {
  if (incomplete) return "A part of the service does not answer, so new domains may be missing.";
  if (total > domains.length) return `And ${formatCount(total - domains.length)} more. Type to find them.`;
  return total > 0 ? "Requests in all time" : "No domain matches.";
}

export function Rail({ busiest, query }: { busiest: Loaded<Found>; query: Route["query"] }) {
  const [typed, setTyped] = useState("");
  const search = useSettled(typed, PAUSE_MS);
  const [opensFirst, setOpensFirst] = useState(false);
  const searched = useLoad(
    async (client) => (search ? findDomains(client, search.replace(/^\*/, "")) : undefined),
    [search],
  );
  const loaded = search ? { ...searched, data: searched.error ? undefined : (searched.data ?? busiest.data) } : busiest;

  // The span and the filter go along to the next domain, but a host would match nothing there.
  const terms = termsOf(query).filter(({ dimension }) => dimension !== "host");
  const hrefOf = (domain: string) => hrefWith({ domain, ...withTerms(query, terms) });

  // Enter may come before the matches do.
  useLayoutEffect(() => {
    if (!opensFirst || search !== typed || loaded.isLoading) return;
    setOpensFirst(false);
    const entries = loaded.data ? entriesOf(loaded.data, search) : [];
    const first = entries.find(({ name }) => name === search) ?? entries.at(0);
    if (first) location.assign(hrefOf(first.name));
  });

  const total = busiest.data?.total ?? 0;
  return (
    <nav class={total < SEARCH_FROM_DOMAINS ? "rail short" : "rail"} aria-label="Domains">
      <input
        type="search"
        aria-label="Find a domain"
        placeholder={`Find among ${plural(total, "domain")}`}
        autocapitalize="off"
        maxLength={253}
        onInput={({ currentTarget }) => setTyped(searchOf(currentTarget.value))}
        onKeyDown={({ key }) => setOpensFirst(key === "Enter")}
      />
      <When loaded={loaded}>
        {(found) => (
          <>
            <ul>
              {entriesOf(found, search).map(({ name, requests, up }) => (
                <li key={name}>
                  <a href={hrefOf(name)} aria-current={name === query.domain || undefined}>
                    <span title={name}>{name === "*" ? "All domains" : name}</span>
                    <span class="note">
                      {up === false ? "no reply" : requests !== undefined && formatCompact(requests)}
                    </span>
                  </a>
                </li>
              ))}
            </ul>
            <p class="note">{footnoteOf(found)}</p>
          </>
        )}
      </When>
    </nav>
  );
}
