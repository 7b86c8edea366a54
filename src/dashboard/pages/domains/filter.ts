// The filter of the Domains page, and how the address holds it: `f1=status:5xx&f2=path:!=/healthz`.
// What follows the colon is the value as the API takes it.
import type { Filters } from "../../../client/index.ts";
import type { Route } from "../../location.ts";

type Query = Route["query"];

export interface Term {
  dimension: string;
  /** "" stands for a missing value. */
  value: string;
  /** Whether `value` is a key as a list has it. Otherwise it may be a pattern, a class of statuses or a network. */
  isExact: boolean;
  isNegated: boolean;
}

const isTermName = (name: string) => /^f\d+$/.test(name);

export function parseTerm(dimension: string, text: string): Term {
  const [, not, exact, value] = /^(!?)(=(?=.))?(.*)$/s.exec(text) ?? [];
  return { dimension, value, isExact: Boolean(exact), isNegated: Boolean(not) };
}

const spellValue = ({ value, isExact, isNegated }: Term) => `${isNegated ? "!" : ""}${isExact ? "=" : ""}${value}`;
export const spellTerm = (term: Term) => `${term.dimension}:${spellValue(term)}`;

/** `ip` is how links of 0.2.0 name a client. */
export function termsOf(query: Query): Term[] {
  const terms = Object.entries(query).flatMap(([name, text = ""]) => {
    const [dimension, ...value] = text.split(":");
    return isTermName(name) ? parseTerm(dimension, value.join(":")) : [];
  });
  return query.ip ? [...terms, parseTerm("ip", query.ip)] : terms;
}

/** The changes to `query` that give it these terms and no others. */
export function withTerms(query: Query, terms: Term[]): Query {
  const texts = [...new Set(terms.map(spellTerm))];
  return Object.fromEntries([
    ...[...Object.keys(query).filter(isTermName), "ip"].map((name) => [name, undefined]),
    ...texts.map((text, index) => [`f${index + 1}`, text]),
  ]);
}

export function filtersOf(terms: Term[]): Filters {
  const valuesOf = (dimension: string) => terms.filter((term) => term.dimension === dimension).map(spellValue);
  return Object.fromEntries(terms.map(({ dimension }) => [dimension, valuesOf(dimension)]));
}

export const hasTerm = (terms: Term[], term: Term) => terms.some((each) => spellTerm(each) === spellTerm(term));

/**
 * A click narrows to one key, and a second click lets go of it. A dimension's values are alternatives, so 502 has to
 * take the place of 5xx: beside it, it would change nothing.
 */
export function toggled(terms: Term[], term: Term): Term[] {
  if (hasTerm(terms, term)) return terms.filter((each) => spellTerm(each) !== spellTerm(term));
  return [...terms.filter(({ dimension, isNegated }) => dimension !== term.dimension || isNegated), term];
}
