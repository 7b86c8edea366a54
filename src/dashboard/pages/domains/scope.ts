// What every card of the Domains page asks about: some domains, a span and a filter.
import type { Filters, Reply } from "../../../client/index.ts";
import { hrefWith, type Route } from "../../location.ts";
import { filtersOf, type Term, termsOf, toggled, withTerms } from "./filter.ts";
import { chooseView, type View } from "./windows.ts";

export type Summary = Reply<"GET /v1/domains/{domain}/summary">;

export interface Scope extends View {
  query: Route["query"];
  zone: string;
  terms: Term[];
  /** The unfiltered summary of all time, which says what the log has. */
  whole: Summary;
  /** The input of any route that takes a filter. */
  input: { params: { domain: string }; query: View["span"] & { timeZone: string }; filters: Filters };
  /** Changes when the user asks something else, but not when a window moves along with the clock. */
  key: unknown[];
}

export const isPattern = (domain: string) => domain.startsWith("*");

/** Reading one domain is far quicker than finding its rows among those of all. */
function narrowest(domain: string, terms: Term[]): string {
  const [host, second] = terms.filter(({ dimension, isNegated }) => dimension === "host" && !isNegated);
  const isOne = isPattern(domain) && host?.isExact && !second && host.value.endsWith(domain.slice(1));
  return isOne && /^[a-z\d][\w.-]*$/.test(host.value) ? host.value : domain;
}

export function scopeOf(
  domain: string,
  query: Route["query"],
  zone: string,
  whole: Summary & { readMs: number },
): Scope {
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
