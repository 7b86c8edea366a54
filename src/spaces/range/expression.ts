import { Roaring } from "../../structures/roaring/roaring.ts";
import type { DayGenerations } from "./layout.ts";

/** An audience as a Range sees it. A string names a bitmap. `and` needs at least one term. */
export type Expression =
  string | { or: Expression[] } | { and: Expression[]; without?: Expression[] } | { new: { from: string; to: string } };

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
}

/** Holds one row for each level of nesting, however many terms there are. */
export function evaluate(expression: Expression, source: RowSource): Roaring {
  if (typeof expression === "string") return source.read(expression);
  let result = new Roaring();
  if ("new" in expression) {
    for (const [, fresh] of source.newOnDays(expression.new.from, expression.new.to)) result.or(fresh);
  } else if ("or" in expression) {
    for (const term of expression.or) result.or(evaluate(term, source));
  } else {
    const [first, ...others] = expression.and;
    result = evaluate(first, source);
    for (const term of others) if (!result.isEmpty) result.and(evaluate(term, source));
    // Taking a union's terms away one by one spares building it.
    for (const term of (expression.without ?? []).flatMap(termsOfUnion)) {
      if (!result.isEmpty) result.andNot(evaluate(term, source));
    }
  }
  return result;
}

function termsOfUnion(expression: Expression): Expression[] {
  return typeof expression === "object" && "or" in expression ? expression.or.flatMap(termsOfUnion) : [expression];
}
