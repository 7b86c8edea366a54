// An audience as the builder's fields hold it. Any term that has no fields of its own is kept as JSON, so none is lost.
import type { Audience } from "../../client/index.ts";
import { readJson } from "../forms/typed.ts";

export interface Draft {
  match: "and" | "or";
  /** With none, the audience is all devices. */
  conditions: Condition[];
}

export interface Condition {
  kind: "active" | "event" | "new" | "property" | "set" | "subscribed" | CampaignKind | "group" | "json";
  isNot: boolean;
  /** The event, property, set, publisher or campaign. */
  name: string;
  /** A property's values. Empty text stands for no value. */
  values: string[];
  span: "last" | "dates";
  days: string;
  from: string;
  to: string;
  atLeast: string;
  group: Draft;
  json: string;
}

const CAMPAIGN_KINDS = ["received", "clicked", "holdout"] as const;
type CampaignKind = (typeof CAMPAIGN_KINDS)[number];

export const NEW_CONDITION: Condition = {
  ...{ kind: "active", isNot: false, name: "", values: [], span: "last", days: "30", from: "", to: "", atLeast: "" },
  ...{ group: { match: "or", conditions: [] }, json: "" },
};

const isDate = (day: string) => /^\d{4}-/.test(day);

function spanFields({ from, to }: { from: string; to: string }): Partial<Condition> | undefined {
  if (isDate(from) && isDate(to)) return { span: "dates", from, to };
  if (isDate(from) || to !== "today") return undefined;
  return { span: "last", days: String(from === "today" ? 1 : 1 - Number.parseInt(from, 10)) };
}

function fieldsOf(term: Audience): Partial<Condition> | undefined {
  const { active, property, subscribed } = term;
  const span = active ?? term.new;
  if (span) {
    const fields = spanFields(span);
    const kind = active?.event ? "event" : active ? "active" : "new";
    return fields && { ...fields, kind, name: active?.event ?? "", atLeast: String(active?.atLeast ?? "") };
  }
  if (property) {
    const [[name, values], ...others] = Object.entries(property);
    if (others.length > 0) return undefined;
    return { kind: "property", name, values: [values].flat().map((value) => String(value ?? "")) };
  }
  if (subscribed) return { kind: "subscribed", name: subscribed === true ? "" : subscribed };
  if (term.and ?? term.or) return { kind: "group", group: draftOf(term) };
  const kind = (["set", ...CAMPAIGN_KINDS] as const).find((each) => term[each]);
  return kind && { kind, name: String(term[kind]) };
}

function conditionOf(audience: Audience): Condition {
  const term = audience.not ?? audience;
  const fields = fieldsOf(term) ?? { kind: "json", json: JSON.stringify(term) };
  return { ...NEW_CONDITION, ...fields, isNot: term !== audience };
}

export function draftOf(audience: Audience): Draft {
  const terms = audience.all ? [] : (audience.and ?? audience.or ?? [audience]);
  return { match: audience.or ? "or" : "and", conditions: terms.map(conditionOf) };
}

function countOf(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new Error("Give each number of days in the audience as 1 or more.");
  return Number(text);
}

function spanOf({ span, days, from, to }: Condition) {
  if (span === "last") return { from: countOf(days) === 1 ? "today" : `-${countOf(days) - 1}d`, to: "today" };
  if (!from || !to) throw new Error("Give both dates of each span in the audience.");
  return { from, to };
}

function termOf(condition: Condition): Audience {
  const { kind, name, values, atLeast, group, json } = condition;
  function named(): string {
    if (name) return name;
    throw new Error(`Choose the ${CAMPAIGN_KINDS.some((each) => each === kind) ? "campaign" : kind} in the audience.`);
  }
  switch (kind) {
    case "active":
    case "event": {
      const event = kind === "event" && { event: named() };
      return { active: { ...spanOf(condition), ...event, ...(atLeast && { atLeast: countOf(atLeast) }) } };
    }
    case "new":
      return { new: spanOf(condition) };
    case "property":
      if (named() && values.length === 0) throw new Error(`Choose a value of ${name} in the audience.`);
      return { property: { [name]: values.map((value) => value || null) } };
    case "subscribed":
      return { subscribed: name || true };
    case "group":
      // An empty group would stand for everyone, and silently widen the audience.
      if (group.conditions.length === 0) throw new Error("Add a condition to the audience's group, or remove it.");
      return audienceOf(group);
    case "json":
      return readJson("The audience's expression", json) as Audience;
    default:
      return { [kind]: named() };
  }
}

/** Throws, saying what to fill in, if the draft is not complete. */
export function audienceOf({ match, conditions }: Draft): Audience {
  const terms = conditions.map((each) => (each.isNot ? { not: termOf(each) } : termOf(each)));
  return terms.length > 1 ? { [match]: terms } : (terms[0] ?? { all: true });
}
