import { NUMBER_FIELDS, TEXT_FIELDS } from "../fields.ts";
import type { Format } from "../format.ts";

/** The product's own record. */
export const own: Format = {
  name: "json",
  fields: Object.fromEntries([...NUMBER_FIELDS, ...TEXT_FIELDS].map((field) => [field, [field]])),
};
