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
  newOnDays(from: string, to: string): Iterable<[day: string, Roaring]>;
  having(property: number, values?: string[]): Roaring;
}

type Intersection = Extract<Expression, { and: unknown }>;

/** Stored bitmaps are taken away this many at a time, which holds at most 8 MB. */
const SUBTRACTED_AT_ONCE = 16;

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
    for (const term of expression.or) result.or(evaluate(term, source));
  }
  return result;
}

/** How many members the expression has outside the bitmap `mask`. It is quicker than building them. */
export function countWithout(expression: Expression, mask: string, source: RowSource): number {
  const { and, without = [] }: Intersection =
    typeof expression === "object" && "and" in expression ? expression : { and: [expression] };
  const { kept, excluded } = intersect({ and, without: [...without, mask] }, source);
  return kept.andNotAllSize(excluded);
}

/** Evaluates an intersection but for its last step: `excluded` must still be taken from `kept`. */
function intersect({ and: [first, ...others], without = [] }: Intersection, source: RowSource) {
  const kept = evaluate(first, source);
  for (const term of others) if (!kept.isEmpty) kept.and(evaluate(term, source));
  // Taking a union's terms away spares building it.
  const names: string[] = [];
  for (const term of without.flatMap(termsOfUnion)) {
    if (typeof term === "string") names.push(term);
    else if (!kept.isEmpty) kept.andNot(evaluate(term, source));
  }
  const readNext = () => (kept.isEmpty ? [] : names.splice(0, SUBTRACTED_AT_ONCE).map((name) => source.read(name)));
  while (names.length > SUBTRACTED_AT_ONCE && !kept.isEmpty) kept.andNotAll(readNext());
  return { kept, excluded: readNext() };
}

function termsOfUnion(expression: Expression): Expression[] {
  return typeof expression === "object" && "or" in expression ? expression.or.flatMap(termsOfUnion) : [expression];
}
