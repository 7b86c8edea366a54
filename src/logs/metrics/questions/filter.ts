// A filter is a query's parameters that are named after dimensions. Each becomes a condition such as rules and sinks have.

import { z } from "@hono/zod-openapi";
import { Problem } from "../../../platform/http/problem.ts";
import { MAX_FILTER_DIMENSIONS } from "../../../platform/limits/metrics.ts";
import { cacheResult } from "../../parse/records/cache-results.ts";
import { cleanAddress, cleanHost } from "../../parse/records/clean.ts";
import { filterSchema, type ValueTest, valueTest } from "../../parse/rules/conditions.ts";
import { DERIVED_DIMENSIONS, DIMENSIONS } from "../dimensions.ts";
import { CACHES, LABELS, METHODS } from "../rows/labels.ts";

/** A row must have one of `any`, if there are some, and none of `none`. "" stands for a missing value. */
interface Term {
  dimension: string;
  any: string[];
  none: string[];
}

export type Filter = Term[];

const CASELESS = ["bot", "browser", "os"];
/** The record's field whose spelling rules a dimension follows. */
const FIELDS = new Map(
  Object.entries({
    ...Object.fromEntries(["host", "path", "ip", "referer", "country", "asn", ...LABELS].map((name) => [name, name])),
    user_agent: "userAgent",
    content_type: "contentType",
    error_path: "path",
    server_error_path: "path",
    slow_path: "path",
  }),
);

/** For the OpenAPI document and the client. A source's own dimensions can be given too. */
export const filterQuery = Object.fromEntries(
  [...DIMENSIONS, ...DERIVED_DIMENSIONS, "host", "upstream"].map((name) => [
    name,
    z
      .union([z.string(), z.array(z.string())])
      .optional()
      .describe(
        "A filter. Repeat it for any of several values; ! in front negates; * is a wildcard, unless = is in front",
      ),
  ]),
);

export function parseFilter(parameters: Record<string, string[]>): Filter {
  const filter = Object.entries(parameters).map(([dimension, values]) => ({
    dimension,
    any: values.filter((value) => !value.startsWith("!")),
    none: values.filter((value) => value.startsWith("!")).map((value) => value.slice(1)),
  }));
  if (filter.length > MAX_FILTER_DIMENSIONS)
    throw new Problem(400, `Filter on at most ${MAX_FILTER_DIMENSIONS} dimensions.`);
  return filter;
}

const inList = (list: string[], what: string) => (value: string) => {
  const known = list.find((each) => each.toLowerCase() === value.toLowerCase());
  if (known || value.includes("*")) return known ?? value;
  throw new Problem(400, `No row has the ${what} ${value}. Choose from: ${list.join(", ")}.`);
};

/** Gives a value the spelling that rows have. */
const SPELLINGS = new Map<string, (value: string) => string>(
  Object.entries({
    status: (value: string) => value.replace(/^(\d+)x+$/i, "$1*"),
    method: inList(METHODS, "method"),
    cache: (value: string) =>
      inList(
        CACHES,
        "cache result",
      )(CACHES.includes(value) || value.includes("*") ? value : cacheResult(value.toLowerCase())),
    network(value: string) {
      if (/[*/]/.test(value)) return value;
      throw new Problem(400, `No row has the network ${value}. Write one such as 203.0.113.0/24, or filter on ip.`);
    },
    host: cleanHost,
    asn: (value: string) => value.replace(/^as/i, ""),
    ip: (value: string) => (/[*/\s,]/.test(value.trim()) ? value : cleanAddress(value)),
    ...Object.fromEntries(CASELESS.map((name) => [name, (value: string) => value.toLowerCase()])),
  }),
);

/** After `=`, a value is a key exactly as a top list has it, which may begin with `!` or hold a `*`. */
export const exactKeyOf = (value: string) => (/^=./s.test(value) ? value.slice(1) : undefined);

/** A test for any of some values. It refuses those that no row can have, and says how to write them. */
function anyOf(dimension: string, values: string[], isExtra: boolean): ValueTest {
  const keys = new Set<unknown>(values.flatMap((value) => exactKeyOf(value) ?? []));
  const given = values.filter((value) => exactKeyOf(value) === undefined);
  const field = (!isExtra && FIELDS.get(dimension)) || `extra.${dimension}`;
  const spell = (!isExtra && SPELLINGS.get(dimension)) || String;
  const isNetwork = (value: string) => !isExtra && ["ip", "network"].includes(dimension) && value.includes("/");
  const { networks, plain } = Object.groupBy(given.filter(Boolean).map(spell), (value) =>
    isNetwork(value) ? "networks" : "plain",
  );
  const tests = [plain, networks && { cidr: networks }, given.includes("") ? { exists: false } : undefined].flatMap(
    (test) => {
      if (!test) return [];
      // A query has no lists in brackets, as a condition in JSON has.
      const fault = filterSchema
        .safeParse({ [field]: test })
        .error?.issues[0].message.replace(/, or a list of them in brackets/, " each time");
      if (fault) throw new Problem(400, `Invalid filter on ${dimension}: ${fault}.`);
      return valueTest(field, test);
    },
  );
  const isCaseless = !isExtra && CASELESS.includes(dimension);
  return (value) =>
    keys.has(value) || tests.some((holds) => holds(isCaseless ? (value as string | undefined)?.toLowerCase() : value));
}

/** A test of one dimension's value, in which "" stands for a missing one. */
export interface DimensionTest {
  dimension: string;
  holds(value: string): boolean;
  /** Set if every value but these has the result of a missing one. */
  keys: string[] | undefined;
}

/** `isExtra` says that the domains' sources have added the term's dimension. */
export function testOf({ dimension, any, none }: Term, isExtra: boolean): DimensionTest {
  const values = [...any, ...none];
  // A network of any size is a test of the address. Keys alone are quicker to look up.
  const isOnAddress =
    !isExtra && dimension === "network" && values.every((value) => value.includes("/")) && !values.every(exactKeyOf);
  const [wanted, unwanted] = [any, none].map((some) =>
    anyOf(dimension, isOnAddress ? some.map((value) => exactKeyOf(value) ?? value) : some, isExtra),
  );
  return {
    dimension: isOnAddress ? "ip" : dimension,
    holds: (value) => (any.length === 0 || wanted(value || undefined)) && !unwanted(value || undefined),
    keys: values.every(exactKeyOf) ? values.map((value) => exactKeyOf(value) as string) : undefined,
  };
}
