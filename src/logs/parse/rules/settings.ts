import { z } from "@hono/zod-openapi";
import { nameSchema } from "../../../platform/http/schemas.ts";
import {
  MAX_ALTERNATIVES,
  MAX_PATH_PATTERNS,
  MAX_RULE_TEXT_LENGTH,
  MAX_SAMPLE_WEIGHT,
  MAX_SOURCE_DIMENSIONS,
  MAX_SOURCE_PROPERTIES,
  MAX_TRUSTED_PROXIES,
} from "../../../platform/limits/rules.ts";
import { valueNameSchema } from "../formats/custom/mapping.ts";
import { isNetwork } from "../values/addresses.ts";
import { checkEntries, filterSchema } from "./conditions.ts";
import { patternError } from "./paths.ts";

/** The names that a source's dimension may not have. With any other built-in name, such as `bot`, it replaces that one. */
const BUILT_IN_DIMENSIONS = "path ip referer user_agent country asn content_type error_path ip_path host".split(" ");
const MIN_HASH_KEY_LENGTH = 16;
/** What is shown in place of a hash key or a sink's secret. Sent back, it keeps the saved one. */
export const MASK = "REDACTED";

const patternSchema = z
  .string()
  .max(MAX_RULE_TEXT_LENGTH)
  .superRefine((pattern, context) => {
    const message = patternError(pattern);
    // An issue that does not go on would be hidden behind the union's general advice.
    if (message) context.addIssue({ code: "custom", message, continue: true });
  });

const pathRuleSchema = z.union(
  [
    patternSchema,
    z.strictObject({
      match: patternSchema,
      as: z
        .string()
        .regex(/^[^?#]+$/)
        .max(MAX_RULE_TEXT_LENGTH),
    }),
  ],
  { error: 'give a pattern such as "/image/:id/*", or {"match": pattern, "as": name}' },
);

const parameterSchema = valueNameSchema.regex(/^[^\s=&;?#]+$/, "give the name alone");
const extractionSchema = z.union([
  valueNameSchema,
  z.strictObject({ field: valueNameSchema }),
  z.strictObject({ query: parameterSchema }),
  z.strictObject({ cookie: parameterSchema }),
]);
const extractionsSchema = z.union([extractionSchema, z.array(extractionSchema).min(1).max(MAX_ALTERNATIVES)], {
  error: `give {"field": name}, {"query": name}, {"cookie": name}, or a list of up to ${MAX_ALTERNATIVES} of those`,
});

function dimensionNameError(name: string): string | undefined {
  if (!/^[a-z]\w{0,31}$/i.test(name)) return "name it with a letter and up to 31 more letters, digits and underscores";
  return BUILT_IN_DIMENSIONS.includes(name.toLowerCase())
    ? "a built-in dimension has this name: choose another"
    : undefined;
}

const dimensionsSchema = z
  .record(z.string(), extractionsSchema)
  .refine((all) => Object.keys(all).length <= MAX_SOURCE_DIMENSIONS, `use at most ${MAX_SOURCE_DIMENSIONS} dimensions`)
  .superRefine(checkEntries(dimensionNameError));

const RATE_ADVICE = `give the share of requests that is logged, from ${1 / MAX_SAMPLE_WEIGHT} to 1: 0.1 for one in ten`;

/** In the order in which they are applied. */
const shape = {
  trustedProxies: z
    .array(z.string().max(64).refine(isNetwork, 'use an address, a network such as 10.0.0.0/8, or "private"'))
    .max(MAX_TRUSTED_PROXIES)
    .describe("Behind these, the client's address is taken from X-Forwarded-For"),
  deviceId: extractionsSchema.describe("Where the device ID is found"),
  properties: z
    .record(nameSchema, extractionsSchema)
    .refine(
      (all) => Object.keys(all).length <= MAX_SOURCE_PROPERTIES,
      `use at most ${MAX_SOURCE_PROPERTIES} properties`,
    )
    .describe("Properties of the device by name, and where each one's value is found"),
  dimensions: dimensionsSchema.describe("Further top lists by name, and where each one's value is found"),
  sharedDimensions: z
    .array(z.string().max(MAX_RULE_TEXT_LENGTH))
    .max(MAX_SOURCE_DIMENSIONS)
    .describe("The dimensions that a token for only some domains may see too"),
  keep: filterSchema.describe("Only records that meet one of these conditions are kept"),
  drop: filterSchema.describe("Records that meet one of these conditions are dropped"),
  paths: z.array(pathRuleSchema).max(MAX_PATH_PATTERNS).describe("A path becomes the first pattern that it matches"),
  groupIds: z.boolean().describe("In other paths, numbers, UUIDs and hashes become :id"),
  addresses: z.enum(["keep", "truncate", "hash"]).describe("What becomes of clients' addresses"),
  hashKey: z
    .string()
    .max(MAX_RULE_TEXT_LENGTH)
    .refine(
      (key) => key === MASK || key.length >= MIN_HASH_KEY_LENGTH,
      `use at least ${MIN_HASH_KEY_LENGTH} characters, or leave it out and one is made`,
    )
    .describe("The key of hashed addresses. It is never returned. Left out, the saved one is kept or one is made"),
  sampleRate: z
    .number(RATE_ADVICE)
    .min(1 / MAX_SAMPLE_WEIGHT, RATE_ADVICE)
    .max(1, RATE_ADVICE)
    .describe("The share of requests that the sender logs"),
};

export const rulesSchema = z
  .strictObject(shape, {
    error: ({ code }) =>
      code === "invalid_type" ? `give an object with some of ${Object.keys(shape).join(", ")}` : undefined,
  })
  .partial()
  .meta({ id: "Rules" });

export type Rules = z.output<typeof rulesSchema>;

export const hidesAddresses = (rules?: Rules) => (rules?.addresses ?? "keep") !== "keep";
