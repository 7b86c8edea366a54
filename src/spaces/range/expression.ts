import { Roaring } from "../../structures/roaring/roaring.ts";
import type { DayGenerations } from "./layout.ts";
import { DeviceCounts } from "./picks/device-counts.ts";

/** An audience as a Range sees it. A string names a bitmap. `and` needs at least one term. */
export type Expression =
  | string
  | { or: Expression[] }
  | { and: Expression[]; without?: Expression[] }
  | { atLeast: number; of: Expression[] }
  | { new: { from: string; to: string } }
  /** The generation of a property, and the values wanted. Without them, any value will do. */
  | { property: number; values?: string[] };

/** Gives the members of an expression in one row. Each result is the caller's to change. */
export type Evaluate = (expression: Expression) => Roaring;

/** The versions that a query reads. They are fixed before any Range is asked, so that all answer for the same ones. */
export interface ReadSnapshot {
  /** The Ranges that hold anything, in order. */
  ranges: number[];
  dayGenerations: DayGenerations;
  /** From then on, generations that have been replaced may be gone, and Ranges refuse the query. */
  expiresMs: number;
}

/** An audience that is ready to be sent to Ranges. */
export interface PlannedAudience extends ReadSnapshot {
  expression: Expression;
}

/** One row of a Range. Each bitmap that it gives is the caller's to change. */
export interface RowSource {
  read(bitmap: string): Roaring;
  keptUnion?(bitmaps: string[]): Roaring | undefined;
  newOnDays(from: string, to: string): Iterable<[day: string, Roaring]>;
  having(property: number, values?: string[]): Roaring;
}

type Intersection = Extract<Expression, { and: unknown }>;

/** Stored bitmaps are taken away this many at a time, which holds at most 8 MB. */
const SUBTRACTED_AT_ONCE = 16;
/** A union of fewer saves too little to be worth its memory. */
const MIN_KEPT_TERMS = 3;

/** Holds one row for each level of nesting, and those that are being taken away, however many terms there are. */
export function evaluate(expression: Expression, source: RowSource): Roaring {
  if (typeof expression === "string") return source.read(expression);
  if ("and" in expression) {
    const { kept, excluded } = intersect(expression, source);
    return kept.andNotAll(excluded);
  }
  if ("property" in expression) return source.having(expression.property, expression.values);
  if ("atLeast" in expression) {
    const counts = new DeviceCounts();
    for (const term of expression.of) counts.increment(evaluate(term, source));
    return counts.atLeast(expression.atLeast);
  }
  const result = new Roaring();
  if ("new" in expression) {
    for (const [, fresh] of source.newOnDays(expression.new.from, expression.new.to)) result.or(fresh);
  } else {
    const { names, others } = splitUnion(expression.or);
    for (const term of others) result.or(evaluate(term, source));
    for (const read of readersOf(names, source)) result.or(read());
  }
  return result;
}

/** How many members the expression has outside the bitmap `mask`. It is quicker than building them. */
export function countWithout(expression: Expression, mask: string, source: RowSource): number {
  const intersection = typeof expression === "object" && "and" in expression ? expression : { and: [expression] };
  const { kept, excluded } = intersect(intersection, source);
  return kept.andNotAllSize([...excluded, source.read(mask)]);
}

/** Evaluates an intersection but for its last step: `excluded` must still be taken from `kept`. */
function intersect({ and: [first, ...others], without = [] }: Intersection, source: RowSource) {
  const kept = evaluate(first, source);
  for (const term of others) if (!kept.isEmpty) kept.and(evaluate(term, source));
  // Taking a union's terms away spares building it.
  const union = splitUnion(without);
  for (const term of union.others) if (!kept.isEmpty) kept.andNot(evaluate(term, source));
  const readers = kept.isEmpty ? [] : readersOf(union.names, source);
  const readNext = () => (kept.isEmpty ? [] : readers.splice(0, SUBTRACTED_AT_ONCE).map((read) => read()));
  while (readers.length > SUBTRACTED_AT_ONCE && !kept.isEmpty) kept.andNotAll(readNext());
  return { kept, excluded: readNext() };
}

/** Functions whose results have the same union as the named bitmaps. */
function readersOf(names: string[], source: RowSource): (() => Roaring)[] {
  const readers = names.map((name) => () => source.read(name));
  // The last is never part of a kept union. In a span of days it is often today, which keeps changing.
  const union = names.length > MIN_KEPT_TERMS && source.keptUnion?.(names.slice(0, -1));
  return union ? [() => union, ...readers.slice(-1)] : readers;
}

/** The terms of a union and of the unions within it: those that name a stored bitmap, and the others. */
function splitUnion(union: Expression[]) {
  const terms = union.flatMap(termsOfUnion);
  return {
    names: terms.filter((term) => typeof term === "string"),
    others: terms.filter((term) => typeof term !== "string"),
  };
}

function termsOfUnion(expression: Expression): Expression[] {
  return typeof expression === "object" && "or" in expression ? expression.or.flatMap(termsOfUnion) : [expression];
}
