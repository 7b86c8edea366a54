import { extractedFields } from "../rules/extraction.ts";
import type { ParserSettings } from "../settings.ts";
import { FORMATS, FORMATS_BY_NAME } from "./built-in.ts";
import { continued } from "./combined.ts";
import { customFormats } from "./custom/list.ts";
import { mappedFields } from "./custom/mapping.ts";
import { type FieldMap, type Format, type Layout, type Lookup, lookupOf } from "./format.ts";
import { native } from "./native.ts";
import { nginx } from "./nginx.ts";

/** The `main` format that nginx is shipped with is `combined` and then this header. */
function withForwardedFor(layout: Layout): Layout[] {
  const { pattern, optional } = layout;
  if (!optional?.pattern.endsWith('"$http_user_agent"') || pattern.includes("$http_x_forwarded_for")) return [layout];
  return [continued(layout, /"/, '"$http_x_forwarded_for"'), layout];
}

/** Once the user has named the format, an ambiguous name has that format's meaning in every line. */
function withoutConditions(fields: FieldMap): FieldMap {
  const plain = (lookup: string | Lookup) => ({ ...lookupOf(lookup), onlyWith: undefined, notWith: undefined });
  return Object.fromEntries(Object.entries(fields).map(([field, lookups = []]) => [field, lookups.map(plain)]));
}

/** All that a source's formats depend on. Sources whose other rules differ have the same. */
export const formatSettingsOf = ({ format, logFormat, fields, rules = {} }: ParserSettings) => ({
  ...{ format, logFormat, fields },
  extracted: extractedFields(rules),
  hasProxies: Boolean(rules.trustedProxies),
});

/** The formats that a source's lines may be in, with the source's `fields` replacing those of each format. */
export function formatsFor(settings: ParserSettings): readonly Format[] {
  const { format, logFormat, fields, extracted, hasProxies } = formatSettingsOf(settings);
  // A source cannot have both, so `format` is the request's. It overrides the logFormat and the fields that go with it.
  const isOverridden = format !== undefined && logFormat !== undefined;
  const mapped: FieldMap = { ...mappedFields(isOverridden ? {} : fields), ...extracted };
  if (logFormat !== undefined && !isOverridden) return customFormats(logFormat, mapped);
  // A mapped status means that the JSON is the user's own, so it must not be recognised as some server's.
  const formats = FORMATS_BY_NAME.get(format ?? "") ?? (mapped.status ? [native, nginx] : FORMATS);
  return formats.map((each) => ({
    ...each,
    fields: { ...(formats === FORMATS ? each.fields : withoutConditions(each.fields)), ...mapped },
    layouts: hasProxies ? each.layouts?.flatMap(withForwardedFor) : each.layouts,
  }));
}
