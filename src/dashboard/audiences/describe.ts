import { plural, printable } from "../../client/format.ts";
import type { Audience } from "../../client/index.ts";
import { type Condition, type Draft, draftOf } from "./draft.ts";

export const valueLabel = (value: string | null) => (value ? printable(value) : "(no value)");

function describeTerm({ kind, name, values, span, days, from, to, atLeast, group, json }: Condition): string {
  const last = days === "1" ? "today" : `in the last ${days} days`;
  const often = atLeast && `on ${plural(Number(atLeast), "day")} or more `;
  const when = often + (span === "last" ? last : `from ${from} to ${to}`);
  const words = {
    active: `active ${when}`,
    event: `did ${name} ${when}`,
    new: `first seen ${when}`,
    property: `${name} is ${values.map(valueLabel).join(" or ")}`,
    set: `in the set ${name}`,
    subscribed: name ? `subscribed through ${name}` : "subscribed",
    received: `received ${name}`,
    clicked: `clicked ${name}`,
    holdout: `held out of ${name}`,
    json,
  };
  return kind === "group" ? describeDraft(group) : words[kind];
}

function describeDraft({ match, conditions }: Draft): string {
  const parts = conditions.map((each) => {
    if (each.isNot) return `not (${describeTerm(each)})`;
    return each.kind === "group" ? `(${describeTerm(each)})` : describeTerm(each);
  });
  return parts.join(`, ${match} `) || "all devices";
}

export const describeAudience = (audience: Audience) => printable(describeDraft(draftOf(audience)));
