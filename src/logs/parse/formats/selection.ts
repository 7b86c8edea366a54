import { pickedFields } from "../rules/extraction.ts";
import type { ParserSettings } from "../settings.ts";
import { FORMATS, FORMATS_BY_NAME } from "./built-in.ts";
import { continued } from "./combined.ts";
import { LogFormat } from "./custom/log-format.ts";
import { mappedFields } from "./custom/mapping.ts";
import { type FieldMap, type Format, type Layout, type Origin, originOf } from "./format.ts";
import { nginx } from "./nginx.ts";
import { own } from "./own.ts";

/** The `main` format that nginx is shipped with is `combined` and then this header. */
function withForwardedFor(layout: Layout): Layout[] {
  const { pattern, optional } = layout;
  if (!optional?.pattern.endsWith('"$http_user_agent"') || pattern.includes("$http_x_forwarded_for")) return [layout];
  return [continued(layout, ' "$http_x_forwarded_for"'), layout];
}

/** Where the user has said what wrote the lines, a name needs no other beside it to show what it means. */
function withoutSigns(fields: FieldMap): FieldMap {
  const plain = (origin: string | Origin) => ({ ...originOf(origin), beside: undefined, unless: undefined });
  return Object.fromEntries(Object.entries(fields).map(([field, origins = []]) => [field, origins.map(plain)]));
}

/** The formats that a source's lines may be in, with its own fields in place of theirs. */
export function formatsFor({ format, logFormat, fields, rules = {} }: ParserSettings): readonly Format[] {
  // Only a request's own `format` can meet a logFormat. It sets that aside, and the fields that name its variables.
  const isSetAside = format !== undefined && logFormat !== undefined;
  const mapped: FieldMap = { ...mappedFields(isSetAside ? {} : fields), ...pickedFields(rules) };
  if (logFormat !== undefined && !isSetAside) return [new LogFormat(logFormat).format(mapped)];
  // A status of its own means JSON of the user's own, which must not be taken for some server's.
  const formats = FORMATS_BY_NAME.get(format ?? "") ?? (mapped.status ? [own, nginx] : FORMATS);
  return formats.map((each) => ({
    ...each,
    fields: { ...(formats === FORMATS ? each.fields : withoutSigns(each.fields)), ...mapped },
    layouts: rules.trustedProxies ? each.layouts?.flatMap(withForwardedFor) : each.layouts,
  }));
}
