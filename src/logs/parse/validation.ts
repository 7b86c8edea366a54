import { randomBytes } from "node:crypto";
import { Problem } from "../../platform/http/problem.ts";
import { logFormatsOf } from "./formats/custom/list.ts";
import type { LogFormat } from "./formats/custom/log-format.ts";
import { mappedFields } from "./formats/custom/mapping.ts";
import { LogFormatError } from "./formats/custom/template.ts";
import { type Format, lookupOf } from "./formats/format.ts";
import { nginx } from "./formats/nginx.ts";
import { formatsFor } from "./formats/selection.ts";
import { type Field, isExtra } from "./records/fields.ts";
import { type Extraction, extractionsOf } from "./rules/extraction.ts";
import { filteredFields } from "./rules/filters.ts";
import { hidesAddresses, MASK, type Rules } from "./rules/settings.ts";
import type { ParserSettings } from "./settings.ts";

const CREDENTIALS = /(^|[._(-])(authorization|cookie|set[_-]cookie)\)?$/;

const namesFor = (formats: readonly Format[], ...wanted: Field[]) =>
  formats
    .flatMap(({ fields }) => wanted.flatMap((field) => fields[field] ?? []))
    .map((each) => lookupOf(each).from.toLowerCase());

const invalid = (where: string, message: string) => new Problem(400, `Invalid body. ${where}: ${message}`);
const settingOf = (target: string) =>
  `rules.${target.replace("extra.", "dimensions.").replace(/^property\./, "properties.")}`;

/** An extracted value is stored unchanged, so it must not be one from which the record's own fields remove secrets. */
function privacyError({ name, column }: Extraction, formats: readonly Format[], rules: Rules): string | undefined {
  const names = [...namesFor(formats, column), name.toLowerCase()];
  const isAmong = (...fields: Field[]) => namesFor(formats, ...fields).some((each) => names.includes(each));
  if (isAmong("cookie") || names.some((each) => CREDENTIALS.test(each))) {
    return `${name} holds credentials, which are never kept: for one cookie, write {"cookie": name}`;
  }
  if (isAmong("path", "referer", "query")) {
    return `${name} may hold a query, which is never kept: use path, referer or {"query": name}`;
  }
  const isHidden = hidesAddresses(rules) && isAmong("ip", "forwardedFor");
  return isHidden ? `${name} holds the addresses that rules.addresses hides: use ip` : undefined;
}

/** A `logFormat` says what its lines have, so a rule that could never find its value is a mistake. */
function checkAgainstLogFormat(
  { fields, rules = {} }: ParserSettings,
  logFormats: LogFormat[],
  formats: readonly Format[],
): void {
  const has = (...wanted: Field[]) => namesFor(formats, ...wanted).length > 0;
  const mayHave = (name: string) => logFormats.some((each) => each.mayHave(name));
  for (const [field, lookups] of Object.entries(mappedFields(fields))) {
    const absent = lookups?.map(lookupOf).find(({ from }) => !mayHave(from));
    if (absent) throw invalid(`fields.${field}`, `the logFormat has no ${absent.from}`);
  }
  const lacking = formats.find((format) => !format.statusIsOptional && namesFor([format], "status").length === 0);
  if (lacking) {
    const which = formats.length > 1 ? lacking.name.replace("custom-", "format ") : "it";
    throw invalid(
      "logFormat",
      `${which} has no status: log $status, %>s, %ST or %RESPONSE_CODE%, or name one in fields.status`,
    );
  }
  for (const { target, from, name, column } of extractionsOf(rules)) {
    const isFound = {
      line: mayHave(name),
      record: true,
      query: has(column, "query", "path"),
      cookie: has(column, "cookie"),
    };
    if (!isFound[from]) throw invalid(settingOf(target), `the logFormat does not log ${name}`);
  }
  if (rules.trustedProxies?.length && !has("forwardedFor")) {
    throw invalid(
      "rules.trustedProxies",
      "the logFormat has no X-Forwarded-For: log it, or name another header in fields.forwardedFor",
    );
  }
}

/** The checks that take more than one member of the settings. */
function check(settings: ParserSettings): void {
  const { format, logFormat, fields = {}, rules = {} } = settings;
  if (format !== undefined && logFormat !== undefined) throw invalid("format", "give either it or logFormat");
  if (fields.deviceId && rules.deviceId) throw invalid("fields.deviceId", "give either it or rules.deviceId");
  if (mappedFields(fields).status?.length === 0) throw invalid("fields.status", "every record needs a status");
  const unknown = rules.sharedDimensions?.find(
    (name) => name !== "upstream" && !Object.hasOwn(rules.dimensions ?? {}, name),
  );
  if (unknown !== undefined) throw invalid("rules.sharedDimensions", `rules.dimensions has no ${unknown}`);
  const formats = formatsFor(settings);
  if (logFormat !== undefined) checkAgainstLogFormat(settings, logFormatsOf(logFormat), formats);
  const extractions = extractionsOf(rules);
  // When `fields` maps a field elsewhere, the format's usual name for it still holds the same secrets.
  const unmapped = logFormat === undefined ? formatsFor({ format }) : [nginx];
  for (const extraction of extractions) {
    const message = extraction.from === "line" && privacyError(extraction, [...formats, ...unmapped], rules);
    if (message) throw invalid(settingOf(extraction.target), message);
  }
  for (const field of filteredFields(rules)) {
    const own = extractions.filter(({ target }) => target === field);
    const copied = own.find(({ from }) => from === "record");
    if (isExtra(field) && own.length === 0)
      throw invalid("rules", `a filter tests ${field}, which rules.dimensions lacks`);
    if (copied)
      throw invalid("rules", `${field} is copied from ${copied.name} after the filters: test ${copied.name} itself`);
  }
}

/**
 * Returns the settings to save in place of `saved`, or throws a 400. The saved hash key is kept unless another is
 * given, because a new key makes every client look new.
 */
export function validateParserSettings<Settings extends ParserSettings>(
  given: Settings,
  saved?: ParserSettings,
): Settings {
  try {
    check(given);
  } catch (error) {
    throw error instanceof LogFormatError ? invalid("logFormat", error.message) : error;
  }
  const { hashKey: givenKey, ...rules } = given.rules ?? {};
  const hashKey =
    (givenKey === MASK ? undefined : givenKey) ??
    saved?.rules?.hashKey ??
    (rules.addresses === "hash" ? randomBytes(32).toString("base64url") : undefined);
  return hashKey === undefined && !given.rules ? given : { ...given, rules: { ...rules, hashKey } };
}

/** Saved settings as a reply may show them. */
export function redactParserSettings<Settings extends ParserSettings>(saved: Settings): Settings {
  return saved.rules?.hashKey ? { ...saved, rules: { ...saved.rules, hashKey: MASK } } : saved;
}
