// What is on screen lives in the address's fragment, so that every view can be linked to and Back works.
import { useLayoutEffect, useState } from "preact/hooks";

export interface Route {
  page: string;
  query: Record<string, string | undefined>;
}

function readRoute(): Route {
  const [, page, query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

export function hrefTo(page: string, query: Route["query"] = {}): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return `#/${page}${given.length > 0 ? `?${new URLSearchParams(given)}` : ""}`;
}

/** The current view with some of its settings changed. */
export function hrefWith(changes: Route["query"], page = readRoute().page): string {
  return hrefTo(page, { ...readRoute().query, ...changes });
}

export const go = (changes: Route["query"]) => location.assign(hrefWith(changes));

/** Changes the view without a new entry in the history. */
export function replace(changes: Route["query"], page?: string): void {
  history.replaceState(null, "", hrefWith(changes, page));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export function useRoute(): Route {
  const [, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const update = () => setHash(location.hash);
    addEventListener("hashchange", update);
    update();
    return () => removeEventListener("hashchange", update);
  }, []);
  return readRoute();
}

/**
 * Writes the settings that a page chose by itself into the address, unless it has them already. Otherwise the same
 * address would show something else to another token, or an hour later.
 */
export function useDefaultsInAddress(defaults: Route["query"]): void {
  const { page, query } = useRoute();
  const missing = Object.entries(defaults).filter(([name, value]) => value && !query[name]);
  useLayoutEffect(() => {
    if (missing.length > 0 && readRoute().page === page) replace(Object.fromEntries(missing));
  });
}
