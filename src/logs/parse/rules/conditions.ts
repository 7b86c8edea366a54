// The conditions of `keep`, `drop` and sinks' filters: their schema, and how one value or record is tested.

import { z } from "@hono/zod-openapi";
import {
  MAX_CONDITION_PATTERNS,
  MAX_CONDITION_TEXT_LENGTH,
  MAX_CONDITION_VALUES,
  MAX_FILTER_CONDITIONS,
} from "../../../platform/limits/forwarding.ts";
import { cacheResult } from "../records/cache-results.ts";
import { cleanAddress, cleanHost, isClient } from "../records/clean.ts";
import { extraName, isExtra, type LogRecord, recordSchema } from "../records/fields.ts";
import { isNetwork, Networks } from "../values/addresses.ts";

type Value = string | number | undefined;
export type ValueTest = (value: Value) => boolean;

const FIELDS = Object.keys(recordSchema.shape).filter((field) => field !== "extra");
const NUMERIC_FIELDS = new Set(["status", "bytes", "requestBytes", "duration", "upstreamDuration", "asn"]);
/** Letter case means nothing in these, and servers differ in how they log them. */
const CASELESS_FIELDS = new Set(["host", "method", "country", "cache", "contentType", "ip"]);

const isField = (name: string) => FIELDS.includes(name) || (isExtra(name) && extraName(name) !== "");
const FIELD_ADVICE = `use one of ${FIELDS.join(", ")} or extra.NAME`;

/** A member of the record, or `extra.NAME` for an extra dimension. */
export const fieldSchema = z.string().max(MAX_CONDITION_TEXT_LENGTH).refine(isField, FIELD_ADVICE);

export const listOf = <Item>(items: Item | Item[] | undefined): Item[] =>
  items === undefined ? [] : ([items].flat() as Item[]);
const oneOrMore = <Item extends z.ZodType>(item: Item, max: number) => z.union([item, z.array(item).min(1).max(max)]);

/** A zod refinement that reports, under each entry's name, what `errorIn` finds wrong with it. */
export function checkEntries<Item>(errorIn: (name: string, item: Item) => string | undefined) {
  return (entries: Record<string, Item>, context: z.RefinementCtx) => {
    for (const [name, item] of Object.entries(entries)) {
      const message = errorIn(name, item);
      if (message) context.addIssue({ code: "custom", path: [name], message });
    }
  };
}

const isGlob = (value: string | number): value is string => typeof value === "string" && value.includes("*");

const text = z.string().max(MAX_CONDITION_TEXT_LENGTH);
const values = oneOrMore(z.union([text, z.number()]), MAX_CONDITION_VALUES);
const patterns = values.refine(
  (given) => listOf(given).filter(isGlob).length <= MAX_CONDITION_PATTERNS,
  `use at most ${MAX_CONDITION_PATTERNS} patterns with *`,
);
const network = text.refine((given) => given.includes("/") && isNetwork(given), "use a network such as 10.0.0.0/8");

const operatorsSchema = z
  .strictObject({
    equals: values,
    not: patterns,
    prefix: oneOrMore(text, MAX_CONDITION_PATTERNS),
    cidr: oneOrMore(network, MAX_CONDITION_PATTERNS),
    gt: z.number(),
    gte: z.number(),
    lt: z.number(),
    lte: z.number(),
    exists: z.boolean(),
  })
  .partial();

const TEST_ADVICE = `give a value, a pattern with *, a list of those, or an object with some of ${Object.keys(operatorsSchema.shape).join(", ")}`;
const testSchema = z.union([patterns, operatorsSchema], { error: TEST_ADVICE });
type Test = z.output<typeof testSchema>;
type Operators = z.output<typeof operatorsSchema>;

const hasOperators = (test: Test): test is Operators => typeof test === "object" && !Array.isArray(test);

const unless = (holds: boolean, advice: string) => (holds ? undefined : advice);
const NO_QUERY = "queries are cut before a filter sees them: make the parameter a dimension, and test that";

/** For each field, advice on a lower-case value or pattern that no record could have. It is undefined for a good one. */
const SPELLING_ADVICE: Record<string, (value: string) => string | undefined> = {
  status: (value) => unless(/^\d{1,3}$/.test(value) || /^[\d*]*\*[\d*]*$/.test(value), "write a status such as 404"),
  host: (value) =>
    unless(cleanHost(value) === value && !/[/\s,]/.test(value), "write one name, without scheme or port"),
  ip(value) {
    if (value.includes("/")) return `write {"cidr": ${JSON.stringify(value)}}`;
    if (isGlob(value)) return undefined;
    const address = cleanAddress(value);
    if (/[\s,]/.test(value) || !isClient(address)) return "write one address, or a list of them in brackets";
    return unless(address === value, `write ${JSON.stringify(address)}`);
  },
  method: (value) => unless(!/[\s,|]/.test(value), 'write a list as ["GET", "HEAD"]'),
  path: (value) =>
    /[?#]/.test(value)
      ? NO_QUERY
      : unless(
          /^[/*]/.test(value),
          "begin with / or *, since a pattern covers the whole path and is no regular expression",
        ),
  referer: (value) => unless(!/[?#]/.test(value), NO_QUERY),
  contentType: (value) => unless(!value.includes(";"), "leave out what follows the semicolon"),
};

function spellingError(field: string, { equals, not, prefix }: Operators): string | undefined {
  for (const value of [...listOf(equals), ...listOf(not), ...listOf(prefix).map((start) => `${start}*`)]) {
    const advice = value === "" ? 'write {"exists": false}' : SPELLING_ADVICE[field]?.(String(value).toLowerCase());
    if (advice) return `no record has ${JSON.stringify(value)}: ${advice}`;
  }
  return undefined;
}

/** What is wrong with a test, if it could never do what its author meant. */
function errorIn(field: string, test: Test): string | undefined {
  if (!isField(field)) return `there is no such field: ${FIELD_ADVICE}`;
  const operators = hasOperators(test) ? test : { equals: test };
  if (Object.keys(operators).length === 0) return TEST_ADVICE;
  if (NUMERIC_FIELDS.has(field)) {
    const given = [...listOf(operators.equals), ...listOf(operators.not)];
    const word = given.find((value) => typeof value === "string" && !/^[\d.*]+$/.test(value));
    if (word !== undefined) return `${JSON.stringify(word)} is no number: write 404, "5*" or {"gte": 500}`;
  } else if (!isExtra(field) && (operators.gt ?? operators.gte ?? operators.lt ?? operators.lte) !== undefined) {
    return "this field is text, so it has no range";
  }
  if (operators.cidr && field !== "ip" && field !== "host" && !isExtra(field))
    return "this field holds no address, so it is in no network";
  const { gt = -Infinity, gte = -Infinity, lt = Infinity, lte = Infinity } = operators;
  if (gt >= Math.min(lt, lte) || gte >= lt || gte > lte)
    return "no number is in this range: for either side, list two conditions";
  return spellingError(field, operators);
}

/** Tests by field, all of which must hold: `{"status": {"gte": 500}, "path": "/api/*"}`. */
const conditionSchema = z
  .record(z.string(), testSchema)
  .refine((condition) => Object.keys(condition).length > 0, "name at least one field")
  .superRefine(checkEntries(errorIn))
  .meta({ id: "Condition" });
export type Condition = z.output<typeof conditionSchema>;

/** One condition, or a list of which any must hold. It parses to a list. */
export const filterSchema = z.preprocess(
  (given) => (Array.isArray(given) ? given : [given]),
  z.array(conditionSchema).min(1).max(MAX_FILTER_CONDITIONS),
);

/** Takes the leftmost match of each literal part, which is never worse than a later one, so it needs no backtracking. */
function globTest(glob: string): (value: string) => boolean {
  const [head, ...middle] = glob.split("*");
  const tail = middle.pop() as string;
  return (value) => {
    if (!value.startsWith(head) || !value.endsWith(tail)) return false;
    let position = head.length;
    for (const part of middle) {
      position = value.indexOf(part, position);
      if (position < 0) return false;
      position += part.length;
    }
    return position <= value.length - tail.length;
  };
}

const encoder = new TextEncoder();

function networkTest(networks: Networks): ValueTest {
  return (value) => {
    const bytes = encoder.encode(String(value));
    return networks.hasWritten(bytes, 0, bytes.length);
  };
}

/** Tests one value of `field`. A missing value is `undefined`. */
export function valueTest(field: string, test: Test): ValueTest {
  const spell = CASELESS_FIELDS.has(field) ? (value: Value) => String(value).toLowerCase() : String;
  const anyOf = (literals: Value[], globs: string[] = []): ValueTest => {
    const exact = new Set(literals.map((literal) => spell(literal)));
    const globTests = globs.map((glob) => globTest(spell(glob)));
    return (value) => {
      if (value === undefined) return false;
      const spelled = spell(value);
      if (field === "cache" && exact.has(cacheResult(spelled))) return true;
      return exact.has(spelled) || globTests.some((matches) => matches(spelled));
    };
  };
  const anyPattern = (given: z.output<typeof patterns>) =>
    anyOf(
      listOf(given).filter((each) => !isGlob(each)),
      listOf(given).filter(isGlob),
    );
  if (!hasOperators(test)) return anyPattern(test);

  const { equals, not, prefix, cidr, gt, gte, lt, lte, exists } = test;
  const tests: ValueTest[] = [];
  if (equals !== undefined) tests.push(anyOf(listOf(equals)));
  if (not !== undefined) {
    const excluded = anyPattern(not);
    tests.push((value) => !excluded(value));
  }
  if (prefix !== undefined) {
    const prefixes = listOf(prefix).map((each) => spell(each));
    tests.push((value) => value !== undefined && prefixes.some((each) => spell(value).startsWith(each)));
  }
  if (cidr !== undefined) tests.push(networkTest(new Networks(listOf(cidr))));
  const numberOf = (value: Value) => (value === "" ? Number.NaN : Number(value));
  if (gt !== undefined) tests.push((value) => numberOf(value) > gt);
  if (gte !== undefined) tests.push((value) => numberOf(value) >= gte);
  if (lt !== undefined) tests.push((value) => numberOf(value) < lt);
  if (lte !== undefined) tests.push((value) => numberOf(value) <= lte);
  if (exists !== undefined) tests.push((value) => (value !== undefined) === exists);
  return (value) => tests.every((holds) => holds(value));
}

export function fieldReader(field: string): (record: LogRecord) => Value {
  if (!isExtra(field)) return (record) => record[field as Exclude<keyof LogRecord, "extra">];
  const name = extraName(field);
  return ({ extra }) => (extra && Object.hasOwn(extra, name) ? extra[name] : undefined);
}

/** Whether a record meets any of the conditions. */
export function recordMatcher(conditions: Condition[]): (record: LogRecord) => boolean {
  const alternatives = conditions.map((condition) =>
    Object.entries(condition).map(([field, test]) => ({ read: fieldReader(field), holds: valueTest(field, test) })),
  );
  return (record) => alternatives.some((tests) => tests.every(({ read, holds }) => holds(read(record))));
}
