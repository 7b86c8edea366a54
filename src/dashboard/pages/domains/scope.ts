// What every card of the Domains page asks about: some domains, a span and a filter.
import type { Client, Filters, Reply } from "../../../client/index.ts";
import { hrefWith, type Route } from "../../location.ts";
import type { Figures } from "./figures.ts";
import { filtersOf, type Term, termsOf, toggled, withTerms } from "./filter.ts";
import { chooseView, type View } from "./windows.ts";

type SummaryReply = Reply<"GET /v1/domains/{domain}/summary">;
export type Summary = Figures & Pick<SummaryReply, "from" | "to">;

/** What the domains hold in all time, whatever the span and the filter. */
export interface Whole extends Pick<SummaryReply, "from" | "to" | "dimensions" | "derivedDimensions"> {
  /** One domain's figures, which say which fields its log has. */
  figures?: Figures;
  readMs: number;
}

export interface Scope extends View {
  query: Route["query"];
  zone: string;
  terms: Term[];
  whole: Whole;
  /** The input of any route that takes a filter. */
  input: { params: { domain: string }; query: View["span"] & { timeZone: string }; filters: Filters };
  /** Changes when the user asks something else, but not when a window moves along with the clock. */
  key: unknown[];
}

export const isPattern = (domain: string) => domain.startsWith("*");

/** All time is quick to add up for one domain. For many it is not, and the summary of a minute says enough. */
export async function readWhole(client: Client, domain: string): Promise<Whole & Pick<SummaryReply, "snapshotTime">> {
  const query = isPattern(domain) ? { window: "1m" } : {};
  const summary = await client.call("GET /v1/domains/{domain}/summary", { params: { domain }, query });
  return { ...summary, ...summary.allTime, figures: isPattern(domain) ? undefined : summary, readMs: Date.now() };
}

/** Reading one domain is far quicker than finding its rows among those of all. */
function narrowest(domain: string, terms: Term[]): string {
  const [host, second] = terms.filter(({ dimension, isNegated }) => dimension === "host" && !isNegated);
  const isOne = isPattern(domain) && host?.isExact && !second && host.value.endsWith(domain.slice(1));
  return isOne && /^[a-z\d][\w.-]*$/.test(host.value) ? host.value : domain;
}

export function scopeOf(domain: string, query: Route["query"], zone: string, whole: Whole): Scope {
  const view = chooseView(query, whole, Date.now(), zone);
  const terms = termsOf(query);
  const input = {
    params: { domain: narrowest(domain, terms) },
    query: { ...view.span, timeZone: zone },
    filters: filtersOf(terms),
  };
  const key = [zone, terms, view.window && !view.isMovedBack ? view.window : view.span];
  return { ...view, query, zone, terms, whole, input, key };
}

export const hrefToggling = ({ query, terms }: Scope, term: Term) => hrefWith(withTerms(query, toggled(terms, term)));
