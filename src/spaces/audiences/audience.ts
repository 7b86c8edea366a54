import { z } from "@hono/zod-openapi";
import { nameSchema } from "../../platform/http/schemas.ts";
import { MAX_AUDIENCE_DEPTH, MAX_AUDIENCE_TERMS } from "../../platform/limits/audiences.ts";
import { type Days, daySchema } from "../calendar.ts";

/** Exactly one field is present. */
export interface Audience {
  set?: string;
  active?: Days & { event?: string };
  new?: Days;
  all?: true;
  and?: Audience[];
  or?: Audience[];
  not?: Audience;
}

const days = { from: daySchema, to: daySchema };
const inOrder = ({ from, to }: Days) => from <= to;
const OUT_OF_ORDER = "from must not be after to";

// One object with optional fields, because a union could only say that no alternative matched.
const termSchema: z.ZodType<Audience, Audience> = z
  .strictObject({
    set: nameSchema.optional(),
    active: z
      .strictObject({ ...days, event: nameSchema.optional() })
      .refine(inOrder, OUT_OF_ORDER)
      .optional(),
    new: z.strictObject(days).refine(inOrder, OUT_OF_ORDER).optional(),
    all: z.literal(true).optional(),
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
  .refine((term) => Object.keys(term).length === 1, "give exactly one of set, active, new, all, and, or, not")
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

/** The audience and every term inside it. */
export function termsOf(audience: Audience): Audience[] {
  return [audience, ...(partsOf(audience) as Audience[]).flatMap(termsOf)];
}
