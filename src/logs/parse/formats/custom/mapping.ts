// A source's `fields`: their schema, and the lookups that they stand for.

import { z } from "@hono/zod-openapi";
import { MAX_ALTERNATIVES, MAX_RULE_TEXT_LENGTH } from "../../../../platform/limits/rules.ts";
import { NUMBER_FIELDS, TEXT_FIELDS, UNKEPT_FIELDS } from "../../records/fields.ts";
import { checkEntries, listOf } from "../../rules/conditions.ts";
import type { FieldMap, Lookup } from "../format.ts";

const FIELDS = [...NUMBER_FIELDS, ...TEXT_FIELDS, ...UNKEPT_FIELDS] as const;
type MappedField = (typeof FIELDS)[number];

const UNITS = ["seconds", "milliseconds", "microseconds", "nanoseconds"] as const;
const DURATIONS: string[] = ["duration", "upstreamDuration"];
const SUGGESTS_SMALL_UNIT = /([._-](ms|us|ns)|Ms|MS|Us|Ns|[mM]illis|[mM]icros|[nN]anos|[mMuUnN]sec)(econds|s)?$/;

/** `$.a.b`, as JSONPath has it, is `a.b`. */
export const valueNameSchema = z
  .string()
  .trim()
  .overwrite((name) => name.replace(/^\$\./, ""))
  .min(1)
  .max(MAX_RULE_TEXT_LENGTH);

const lookupSchema = z.union([
  valueNameSchema,
  z.strictObject({ from: valueNameSchema, as: z.enum([...UNITS, "requestLine"]).optional() }),
]);
type GivenLookup = z.output<typeof lookupSchema>;

const lookupsSchema = z.union([lookupSchema, z.array(lookupSchema).max(MAX_ALTERNATIVES)], {
  error: `give a name, {"from": name, "as": one of ${UNITS.join(", ")} or requestLine}, or a list of up to ${MAX_ALTERNATIVES}`,
});

const spelledOut = (given: GivenLookup) => (typeof given === "string" ? { from: given, as: undefined } : given);

function errorIn(field: string, given: GivenLookup): string | undefined {
  const { from, as } = spelledOut(given);
  if (as === "requestLine") {
    return field === "method" || field === "path" ? undefined : "only method and path are parts of a request line";
  }
  if (!DURATIONS.includes(field)) return as && "only a duration has a unit: a time's is told from its size";
  if (as || !SUGGESTS_SMALL_UNIT.test(from)) return undefined;
  return `${from} may not be in seconds: write {"from": ${JSON.stringify(from)}, "as": "milliseconds"}, or its real unit`;
}

function firstErrorIn(field: string, given: GivenLookup | GivenLookup[] | undefined): string | undefined {
  return listOf(given).flatMap((each) => errorIn(field, each) ?? [])[0];
}

export const fieldsSchema = z
  .strictObject(
    Object.fromEntries(FIELDS.map((field) => [field, lookupsSchema])) as Record<MappedField, typeof lookupsSchema>,
  )
  .partial()
  .superRefine(checkEntries(firstErrorIn));

function lookupsOf(field: string, given: GivenLookup): Lookup[] {
  const { from, as } = spelledOut(given);
  if (as === "requestLine") return [{ from, as: field === "method" ? "requestMethod" : "requestUrlPath" }];
  // A whole URL serves for either of its parts.
  if (field === "path") return [{ from, as: "urlPath" }];
  if (field === "host") return [{ from, as: "urlHost" }, { from }];
  return [{ from, as: field === "upstreamDuration" && (as ?? "seconds") === "seconds" ? "secondsList" : as }];
}

export function mappedFields(fields: z.output<typeof fieldsSchema> = {}): FieldMap {
  return Object.fromEntries(
    Object.entries(fields).map(([field, lookups]) => [
      field,
      listOf(lookups).flatMap((each) => lookupsOf(field, each)),
    ]),
  );
}
