import { randomBytes } from "node:crypto";
import { Problem } from "../../platform/http/problem.ts";
import { LogFormat } from "./formats/custom/log-format.ts";
import { mappedFields } from "./formats/custom/mapping.ts";
import { FormatFault } from "./formats/custom/template.ts";
import { type Format, originOf } from "./formats/format.ts";
import { nginx } from "./formats/nginx.ts";
import { formatsFor } from "./formats/selection.ts";
import { type Field, isExtra } from "./records/fields.ts";
import { type Pick, picksOf } from "./rules/extraction.ts";
import { filteredFields } from "./rules/filters.ts";
import { HIDDEN_KEY } from "./rules/settings.ts";
import type { ParserSettings } from "./settings.ts";

const CREDENTIALS = /(^|[._(-])(authorization|cookie|set[_-]cookie)\)?$/;

const namesFor = (formats: readonly Format[], ...wanted: Field[]) =>
  formats
    .flatMap(({ fields }) => wanted.flatMap((field) => fields[field] ?? []))
    .map((each) => originOf(each).from.toLowerCase());

const refusal = (where: string, fault: string) => new Problem(400, `Invalid body. ${where}: ${fault}`);
const placeOf = ({ target }: Pick) => `rules.${target.replace("extra.", "dimensions.")}`;

/** A value of the line is stored as it is, so it must not be one that is cleaned on its way into the record. */
function checkPrivacy(pick: Pick, formats: readonly Format[], hidesAddresses: boolean): void {
  const names = [...namesFor(formats, pick.column), pick.name.toLowerCase()];
  const isAmong = (...fields: Field[]) => namesFor(formats, ...fields).some((name) => names.includes(name));
  if (isAmong("cookie") || names.some((name) => CREDENTIALS.test(name))) {
    throw refusal(
      placeOf(pick),
      `${pick.name} holds credentials, which are never kept: for one cookie, write {"cookie": name}`,
    );
  }
  if (isAmong("path", "referer", "query")) {
    throw refusal(
      placeOf(pick),
      `${pick.name} may hold a query, which is never kept: use path, referer or {"query": name}`,
    );
  }
  if (hidesAddresses && isAmong("ip", "forwardedFor")) {
    throw refusal(placeOf(pick), `${pick.name} holds the addresses that rules.addresses hides: use ip`);
  }
}

/** A `logFormat` says what its lines have, so a rule that could never find its value is a mistake. */
function checkAgainstLogFormat({ fields, rules = {} }: ParserSettings, logFormat: LogFormat, format: Format): void {
  const has = (...wanted: Field[]) => namesFor([format], ...wanted).length > 0;
  for (const [field, origins] of Object.entries(mappedFields(fields))) {
    const absent = origins?.map(originOf).find(({ from }) => !logFormat.mayHave(from));
    if (absent) throw refusal(`fields.${field}`, `the logFormat has no ${absent.from}`);
  }
  if (!has("status")) throw refusal("logFormat", "it has no status: log $status or %>s, or name one in fields.status");
  for (const pick of picksOf(rules)) {
    const isFound = {
      line: logFormat.mayHave(pick.from === "line" ? pick.name : ""),
      record: true,
      query: has(pick.column, "query", "path"),
      cookie: has(pick.column, "cookie"),
    };
    if (!isFound[pick.from]) throw refusal(placeOf(pick), `the logFormat does not log ${pick.name}`);
  }
  if (rules.trustedProxies?.length && !has("forwardedFor")) {
    throw refusal(
      "rules.trustedProxies",
      "the logFormat has no X-Forwarded-For: log it, or name another header in fields.forwardedFor",
    );
  }
}

/** The checks that take more than one member of the settings. */
function check(settings: ParserSettings): void {
  const { format, logFormat, fields = {}, rules = {} } = settings;
  if (format !== undefined && logFormat !== undefined) throw refusal("format", "give either it or logFormat");
  if (fields.deviceId && rules.deviceId) throw refusal("fields.deviceId", "give either it or rules.deviceId");
  if (mappedFields(fields).status?.length === 0) throw refusal("fields.status", "every record needs a status");
  const unknown = rules.sharedDimensions?.find((name) => !Object.hasOwn(rules.dimensions ?? {}, name));
  if (unknown !== undefined) throw refusal("rules.sharedDimensions", `rules.dimensions has no ${unknown}`);
  const formats = formatsFor(settings);
  if (logFormat !== undefined) checkAgainstLogFormat(settings, new LogFormat(logFormat), formats[0]);
  const picks = picksOf(rules);
  // A field that is mapped elsewhere leaves its usual place as private as it was.
  const unmapped = logFormat === undefined ? formatsFor({ format }) : [nginx];
  for (const pick of picks)
    if (pick.from === "line") checkPrivacy(pick, [...formats, ...unmapped], (rules.addresses ?? "keep") !== "keep");
  for (const field of filteredFields(rules)) {
    const own = picks.filter(({ target }) => target === field);
    const copied = own.find(({ from }) => from === "record");
    if (isExtra(field) && own.length === 0)
      throw refusal("rules", `a filter tests ${field}, which rules.dimensions lacks`);
    if (copied)
      throw refusal("rules", `${field} is copied from ${copied.name} after the filters: test ${copied.name} itself`);
  }
}

/**
 * The settings to save in place of `saved`, or a 400. A hash key stays until another is given, whatever else changes,
 * because a new one makes every client look new.
 */
export function validateParserSettings<Settings extends ParserSettings>(
  given: Settings,
  saved?: ParserSettings,
): Settings {
  try {
    check(given);
  } catch (error) {
    throw error instanceof FormatFault ? refusal("logFormat", error.message) : error;
  }
  const { hashKey: givenKey, ...rules } = given.rules ?? {};
  const hashKey =
    (givenKey === HIDDEN_KEY ? undefined : givenKey) ??
    saved?.rules?.hashKey ??
    (rules.addresses === "hash" ? randomBytes(32).toString("base64url") : undefined);
  return hashKey === undefined && !given.rules ? given : { ...given, rules: { ...rules, hashKey } };
}

/** Saved settings as a reply may show them. */
export function redactParserSettings<Settings extends ParserSettings>(saved: Settings): Settings {
  return saved.rules?.hashKey ? { ...saved, rules: { ...saved.rules, hashKey: HIDDEN_KEY } } : saved;
}
