import type { FieldMap, Format, Layout } from "../format.ts";
import { FORMATS, FORMATS_BY_NAME } from "../formats/all.ts";
import { nginx } from "../formats/nginx.ts";
import { own } from "../formats/own.ts";
import { pickedFields } from "../rules/picking.ts";
import type { ReadingSettings } from "../settings.ts";
import { LogFormat } from "./log-format.ts";
import { mappedFields } from "./mapping.ts";

/** The `main` format that nginx is shipped with is `combined` and then this header. */
function withForwardedFor(layout: Layout): Layout {
  const { optional } = layout;
  if (!optional?.pattern.endsWith('"$http_user_agent"')) return layout;
  return { ...layout, optional: { ...optional, pattern: `${optional.pattern} "$http_x_forwarded_for"` } };
}

/** The formats that a source's lines may be in, with its own fields in place of theirs. */
export function formatsFor({ format, logFormat, fields, rules = {} }: ReadingSettings): readonly Format[] {
  // Only a request's own `format` can meet a logFormat. It sets that aside, and the fields that name its variables.
  const isSetAside = format !== undefined && logFormat !== undefined;
  const mapped: FieldMap = { ...mappedFields(isSetAside ? {} : fields), ...pickedFields(rules) };
  if (logFormat !== undefined && !isSetAside) return [new LogFormat(logFormat).format(mapped)];
  // A status of its own means JSON of the user's own, which must not be taken for some server's.
  const formats = FORMATS_BY_NAME.get(format ?? "") ?? (mapped.status ? [own, nginx] : FORMATS);
  return formats.map((each) => ({
    ...each,
    fields: { ...each.fields, ...mapped },
    layouts: rules.trustedProxies ? each.layouts?.map(withForwardedFor) : each.layouts,
  }));
}
