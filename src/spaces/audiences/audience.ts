import { z } from "@hono/zod-openapi";
import { nameSchema } from "../../platform/http/schemas.ts";
import { MAX_AUDIENCE_DEPTH, MAX_AUDIENCE_TERMS, MAX_PROPERTY_VALUES } from "../../platform/limits/audiences.ts";
import { type Days, daySchema, daysBetween, isRelativeDay, resolveDays } from "../calendar.ts";
import { byProperty, type GivenValue, valueSchema } from "./properties.ts";

/** Exactly one field is present. */
export interface Audience {
  set?: string;
  active?: Days & { event?: string; atLeast?: number };
  new?: Days;
  property?: Record<string, GivenValue | GivenValue[]>;
  received?: string;
  clicked?: string;
  holdout?: string;
  all?: true;
  subscribed?: true | string;
  and?: Audience[];
  or?: Audience[];
  not?: Audience;
}

const days = { from: daySchema, to: daySchema };
/** A span from a date to a relative day, or back, has another length each day. It is empty while it runs backwards. */
function lengthOf(days: Days): number {
  if (isRelativeDay(days.from) !== isRelativeDay(days.to)) return Number.POSITIVE_INFINITY;
  const { from, to } = resolveDays(days, "2027-01-01");
  return daysBetween(from, to) + 1;
}
const inOrder = (days: Days) => lengthOf(days) >= 1;
const OUT_OF_ORDER = "from must not be after to";

// One object with optional fields, because a union could only say that no alternative matched.
const termSchema: z.ZodType<Audience, Audience> = z
  .strictObject({
    set: nameSchema.optional(),
    active: z
      .strictObject({
        ...days,
        event: nameSchema.optional(),
        atLeast: z.int().min(1).optional().describe("On at least this many of the days"),
      })
      .refine(inOrder, { error: OUT_OF_ORDER, abort: true })
      .refine((span) => (span.atLeast ?? 1) <= lengthOf(span), "atLeast counts days, and the span has fewer")
      .optional(),
    new: z.strictObject(days).refine(inOrder, OUT_OF_ORDER).optional(),
    property: byProperty(
      z.union([valueSchema, z.array(valueSchema).min(1).max(MAX_PROPERTY_VALUES)], "use a value, or a list of values"),
    )
      .refine((wanted) => Object.keys(wanted).length > 0, "name a property")
      .describe("Each property has the value, or any of the list. null stands for no value")
      .optional(),
    received: nameSchema.optional().describe("Those whom this campaign was sent to"),
    clicked: nameSchema.optional().describe("Those who clicked this campaign"),
    holdout: nameSchema
      .optional()
      .describe("Those whom this campaign holds out, whether or not they are in its audience"),
    all: z.literal(true).optional(),
    subscribed: z.union([z.literal(true), nameSchema], "give true or a publisher's name").optional(),
    get and() {
      return z.array(termSchema).min(1, "list at least one audience").optional();
    },
    get or() {
      return z.array(termSchema).min(1, "list at least one audience").optional();
    },
    get not() {
      return termSchema.optional();
    },
  })
  .refine(
    (term) => Object.keys(term).length === 1,
    "give exactly one of set, active, new, property, received, clicked, holdout, subscribed, all, and, or, not. To combine several, list them under and",
  )
  .meta({ id: "Audience", description: "Exactly one of the fields. Days are inclusive, in the space's time zone." });

function partsOf(term: unknown): unknown[] {
  const { and, or, not } = (term ?? {}) as Audience;
  return [and ?? [], or ?? [], not ?? []].flat();
}

/** Runs level by level, before the recursive schema could overflow the stack. */
function checkSize(input: unknown, context: z.RefinementCtx): unknown {
  let terms = 0;
  for (let level = [input], depth = 1; level.length > 0; level = level.flatMap(partsOf), depth++) {
    terms += level.length;
    if (terms <= MAX_AUDIENCE_TERMS && depth <= MAX_AUDIENCE_DEPTH) continue;
    const limit = terms > MAX_AUDIENCE_TERMS ? `have ${MAX_AUDIENCE_TERMS} terms` : `nest ${MAX_AUDIENCE_DEPTH} deep`;
    context.addIssue({ code: "custom", message: `an audience may ${limit} at most. Keep a part of it as a set` });
    return z.NEVER;
  }
  return input;
}

export const audienceSchema = z.preprocess(checkSize, termSchema) as z.ZodType<Audience, Audience>;

function parseJson(text: string, context: z.RefinementCtx): unknown {
  try {
    return JSON.parse(text);
  } catch {
    context.addIssue({ code: "custom", message: 'use JSON, such as {"set":"beta"}, and encode it for the URL' });
    return z.NEVER;
  }
}

/** An audience in a query string. */
export const audienceParameter = z
  .string()
  .transform(parseJson)
  .pipe(audienceSchema as z.ZodType<Audience, unknown>)
  .describe("An audience, as JSON. Only its members are counted");

export const campaignOf = ({ received, clicked, holdout }: Audience) => received ?? clicked ?? holdout;

/** The audience and every term inside it. */
export function termsOf(audience: Audience): Audience[] {
  return [audience, ...(partsOf(audience) as Audience[]).flatMap(termsOf)];
}
