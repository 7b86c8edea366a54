// The options that `top`, `changes` and `tail` share.
import { type Command, InvalidArgumentError, Option } from "commander";
import type { Filters, Input } from "../../client/index.ts";

type Parameter = keyof NonNullable<Input<"GET /v1/domains/{domain}/summary">["query"]>;

/** An example of each dimension's values. */
const EXAMPLES = {
  status: "404 or 5xx",
  method: "POST",
  path: "'/api/*'",
  ip: "192.0.2.7 or 192.0.2.0/28",
  network: "203.0.113.0/24",
  user_agent: "'*Googlebot*'",
  bot: "Googlebot",
  browser: "Firefox",
  os: "Android",
  referer: "'https://news.example/*'",
  country: "DE",
  asn: "64512",
  cache: "miss",
  content_type: "'image/*'",
  upstream: "10.0.0.6:8080",
  host: "www.example.com",
} satisfies Partial<Record<Parameter, string>>;

export const DIMENSIONS = [...Object.keys(EXAMPLES), "error_path", "server_error_path", "slow_path", "ip_path"];

export interface SpanOptions {
  window?: string;
  from?: string;
  to?: string;
  timeZone?: string;
}

export const spanOf = ({ window, from, to, timeZone }: SpanOptions) => ({ window, from, to, timeZone });

export const withSpan = (command: Command, usualWindow: string) =>
  command
    .option("-w, --window <window>", `such as 5m, 1h or 7d; left out, ${usualWindow}`)
    .option("--from <time>", "such as 2027-01-02T10:00:00Z, or a day")
    .option("--to <time>", "the end of the span")
    .option("--time-zone <zone>", "the zone that days follow, such as Europe/Berlin; left out, UTC");

const flagOf = (dimension: string) => new Option(`--${dimension.replace("_", "-")} <value>`);
const append = <Value>(value: Value, earlier: Value[] = []) => [...earlier, value];

function readPair(text: string, earlier?: string[][]): string[][] {
  const [, name, value] = /^([^=!]+)=(.*)$/s.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError("Write a dimension and a value, as in plan=free or 'plan=!free'.");
  return append([name, value], earlier);
}

export function withFilters(command: Command): Command {
  command.optionsGroup("Filters (repeat one for any of its values; '!' in front negates; '*' is a wildcard):");
  for (const [dimension, example] of Object.entries(EXAMPLES))
    command.option(flagOf(dimension).flags, `such as ${example}`, append<string>);
  return command.option("--where <name=value>", "any dimension, such as a source's own", readPair);
}

export function filtersOf(options: object): Filters {
  const { where = [], ...flags } = options as Record<string, string[]> & { where?: string[][] };
  const filters = new Map<string, string[]>();
  for (const dimension of Object.keys(EXAMPLES)) {
    const values = (flags as Record<string, string[]>)[flagOf(dimension).attributeName()];
    if (values) filters.set(dimension, values);
  }
  for (const [name, value] of where) filters.set(name, append(value, filters.get(name)));
  return Object.fromEntries(filters);
}

/** A list's heading: what it is of, under which filters, and the span that it covers. */
export function titleOf(subject: string, filters: Filters, { from, to }: { from: string | null; to: string | null }) {
  const terms = Object.entries(filters).flatMap(([name, values]) => [values].flat().map((each) => `${name}=${each}`));
  return `${subject}${terms.length > 0 ? ` for ${terms.join(" ")}` : ""}${from ? `, ${from} to ${to}` : ""}`;
}
