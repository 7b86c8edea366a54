// The Worker's side of any question: it checks the dimensions that are named, and asks the partitions that hold the domains.

import { Problem } from "../../../platform/http/problem.ts";
import { notFound } from "../../../platform/http/route.ts";
import type { Span } from "../buckets/rings.ts";
import { DERIVED_DIMENSIONS, DIMENSIONS, OTHER_DOMAIN } from "../dimensions.ts";
import { callPartitions } from "../partition/calls.ts";
import { isPattern, Matcher, type Selection } from "../selection.ts";
import { isVisible } from "../visible-dimensions.ts";
import type { Filter } from "./filter.ts";
import {
  type Answer,
  bucketsDropped,
  type Extent,
  extrasOf,
  joinExtents,
  type Kind,
  NO_EXTENT,
  type Plan,
  planFor,
  type Question,
} from "./plans.ts";

const ROUNDS_TRIED = 3;

/** What a query is about: the domains that its `{domain}` stands for, a span and a filter. */
export interface Subject {
  domain: string;
  selection: Selection;
  span: Span | undefined;
  filter: Filter;
  /** The dimensions that the token may see, unless it may see all. */
  visible: string[] | undefined;
}

export interface Answers {
  parts: Answer[];
  plan: Plan;
  extent: Extent;
  /** The dimensions that have sketches, and the others. */
  dimensions: string[];
  derivedDimensions: string[];
  /** See `Answer.unseen`. */
  unseen: number;
}

export const questionOf = ({ span, filter, visible }: Subject, kind: Kind): Question => ({
  ...kind,
  span,
  filter,
  visible,
});

/** Refuses a dimension that the domains lack in the same words as one that the token may not see. */
function checkDimensions(named: string[], known: string[]): void {
  const unknown = named.find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new Problem(
    400,
    `There is no dimension or parameter ${unknown} here. The dimensions are: ${known.join(", ")}.`,
  );
}

export function mergeAnswers(
  { domain, visible }: Subject,
  question: Question,
  parts: Answer[],
  named: string[] = [],
): Answers {
  const extent = parts.map((part) => part.extent).reduce(joinExtents, NO_EXTENT);
  const hasHosts = domain === OTHER_DOMAIN || isPattern(domain);
  if (extent.domains === 0 && !hasHosts) throw notFound("domain", domain);
  const dimensions = [...DIMENSIONS, ...(hasHosts ? ["host"] : []), ...extent.dimensions].filter((name) =>
    isVisible(name, visible),
  );
  const derivedDimensions = DERIVED_DIMENSIONS.filter((name) => !dimensions.includes(name));
  const always = ["host", "upstream"].filter((name) => isVisible(name, visible));
  checkDimensions(
    [...named, ...question.filter.map(({ dimension }) => dimension)],
    [...new Set([...dimensions, ...derivedDimensions, ...always])],
  );
  const unseen = Math.max(0, ...parts.map((part) => part.unseen));
  return { parts, plan: planFor(question, extent), extent, dimensions, derivedDimensions, unseen };
}

/**
 * Each partition plans by its own domains at first. If their plans differ, all plan again by all the domains. `named`
 * are the dimensions that the question is about, beside those of its filter.
 */
export async function ask(env: Env, subject: Subject, kind: Kind, named: string[] = []): Promise<Answers> {
  const { selection } = subject;
  const question = questionOf(subject, kind);
  const { slots } = new Matcher(selection);
  const shapeOf = ({ rows, runs, step }: Plan, extras: string[]) =>
    JSON.stringify([rows, step, !runs, extras.filter((name) => DERIVED_DIMENSIONS.includes(name))]);
  let others: Extent | undefined;
  for (let round = 0; round < ROUNDS_TRIED; round++) {
    const parts = await callPartitions(env, (stub, range) => stub.answer(range, selection, question, others), slots);
    const merged = mergeAnswers(subject, question, parts, named);
    others = merged.extent;
    const shape = shapeOf(merged.plan, extrasOf(question, others));
    if (parts.every(({ plan, extras }) => shapeOf(plan, extras) === shape)) return merged;
  }
  throw bucketsDropped();
}
