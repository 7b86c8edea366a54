// What is on screen lives in the address's fragment, so that every view can be linked to and Back works.
import { useEffect, useState } from "preact/hooks";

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
export function hrefWith(changes: Route["query"]): string {
  const { page, query } = readRoute();
  return hrefTo(page, { ...query, ...changes });
}

export const go = (changes: Route["query"]) => location.assign(hrefWith(changes));

export function useRoute(): Route {
  const [, setHash] = useState(location.hash);
  useEffect(() => {
    const update = () => setHash(location.hash);
    addEventListener("hashchange", update);
    update();
    return () => removeEventListener("hashchange", update);
  }, []);
  return readRoute();
}
