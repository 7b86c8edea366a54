import fc from "fast-check";
import { expect, test } from "vitest";
import { describeAudience } from "../../src/dashboard/audiences/describe.ts";
import { audienceOf, draftOf, NEW_CONDITION } from "../../src/dashboard/audiences/draft.ts";

const name = fc.constantFrom("a", "b");
const day = fc.constantFrom("today", "-1d", "-29d", "2027-01-04");
const value = fc.constantFrom("ios", 3, true, null, "");
const span = { from: day, to: day };
const { audience } = fc.letrec((tie) => ({
  audience: fc.oneof(
    { maxDepth: 4 },
    fc.constant({ all: true }),
    ...["set", "received", "clicked", "holdout", "subscribed"].map((kind) => fc.record({ [kind]: name })),
    fc.constant({ subscribed: true }),
    fc.record({ new: fc.record(span) }),
    fc.record({
      active: fc.record({ ...span, event: name, atLeast: fc.constantFrom(1, 3) }, { requiredKeys: ["from", "to"] }),
    }),
    fc.record({ property: fc.dictionary(name, fc.oneof(value, fc.array(value, { minLength: 1 })), { minKeys: 1 }) }),
    fc.record({ not: tie("audience") }),
    ...["and", "or"].map((kind) => fc.record({ [kind]: fc.array(tie("audience"), { minLength: 1, maxLength: 3 }) })),
  ),
}));

/** The one spelling of the audiences that the service reads alike. */
function plain(term) {
  const list = term.and ?? term.or;
  if (list) return list.length === 1 ? plain(list[0]) : { [term.and ? "and" : "or"]: list.map(plain) };
  if (term.not) return { not: plain(term.not) };
  if (!term.property) return term;
  return Object.entries(term.property).map(([each, values]) => [each, [values].flat().map((one) => `${one ?? ""}`)]);
}

test("any audience comes out of the builder as it went in", () => {
  fc.assert(
    fc.property(audience, (given) => {
      expect(plain(audienceOf(draftOf(given)))).toEqual(plain(given));
    }),
    { numRuns: 2000, seed: 1 },
  );
});

test.each([
  [{ kind: "set" }, "Choose the set"],
  [{ kind: "property", name: "plan" }, "Choose a value of plan"],
  [{ kind: "group" }, "Add a condition"],
  [{ days: "0" }, "1 or more"],
  [{ kind: "json", json: "{set: 1}" }, "not valid JSON"],
])("the unfinished condition %j is refused, and does not widen the audience", (fields, message) => {
  expect(() => audienceOf({ match: "and", conditions: [{ ...NEW_CONDITION, ...fields }] })).toThrow(message);
});

test("an audience reads as a sentence", () => {
  const and = [
    { active: { from: "-6d", to: "today", event: "buy", atLeast: 2 } },
    { not: { or: [{ set: "staff" }, { property: { plan: ["pro", null] } }] } },
  ];
  expect(describeAudience({ and })).toBe(
    "did buy on 2 days or more in the last 7 days, and not (in the set staff, or plan is pro or (no value))",
  );
});
