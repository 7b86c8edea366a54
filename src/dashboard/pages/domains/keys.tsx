// How dimensions and their keys are written, and the link that filters on a key.
import type { ComponentChildren } from "preact";
import { printable } from "../../../client/format.ts";
import { MAX_KEY_BYTES } from "../../../platform/limits/metrics.ts";
import { hasTerm } from "./filter.ts";
import { hrefToggling, type Scope } from "./scope.ts";

/** The longest character in UTF-8. A key is cut between characters. */
const CHARACTER_BYTES = 4;

const NAMES = new Map(
  Object.entries({
    host: "Host",
    status: "Status",
    path: "Path",
    ip: "Client",
    network: "Network",
    asn: "Operator",
    country: "Country",
    bot: "Bot",
    browser: "Browser",
    os: "System",
    user_agent: "User agent",
    referer: "Referer",
    method: "Method",
    cache: "Cache",
    content_type: "Content type",
    error_path: "Path with errors",
    server_error_path: "Path with 5xx",
    slow_path: "Slow path",
    ip_path: "Client and path",
  }),
);
const regions = new Intl.DisplayNames("en", { type: "region" });

export const nameOf = (dimension: string) => NAMES.get(dimension) ?? printable(dimension);

/** Those that a source has added, and the upstream. */
export const extrasOf = ({ whole }: Scope) => whole.dimensions.filter((dimension) => !NAMES.has(dimension));

export function dimensionsOf(scope: Scope): string[] {
  const known = [...scope.whole.dimensions, ...scope.whole.derivedDimensions];
  return [...[...NAMES.keys()].filter((dimension) => known.includes(dimension)), ...extrasOf(scope)];
}

export const mayBeCut = (key: string) => new TextEncoder().encode(key).length > MAX_KEY_BYTES - CHARACTER_BYTES;

export function labelOf(dimension: string, key: string): string {
  if (dimension === "country" && /^[a-z]{2}$/i.test(key)) return regions.of(key.toUpperCase()) ?? key;
  if (dimension === "asn" && /^\d+$/.test(key)) return `AS${key}`;
  return mayBeCut(key) ? `${printable(key)}…` : printable(key);
}

interface Props {
  scope: Scope;
  dimension: string;
  value: string;
  class?: string;
  /** The `id` of what the filter will explain, which may be off the screen. */
  reveals?: string;
  children?: ComponentChildren;
}

function reveal(id: string): void {
  const element = document.getElementById(id);
  element?.focus({ preventScroll: true });
  element?.scrollIntoView({ block: "nearest" });
}

export function KeyLink({ scope, dimension, value, reveals, children, ...link }: Props) {
  const term = { dimension, value, isExact: true, isNegated: false };
  const isChosen = hasTerm(scope.terms, term);
  return (
    <a
      {...link}
      href={hrefToggling(scope, term)}
      aria-current={isChosen || undefined}
      onClick={({ ctrlKey, metaKey }) => reveals && !isChosen && !ctrlKey && !metaKey && reveal(reveals)}
    >
      {children ?? labelOf(dimension, value)}
    </a>
  );
}
