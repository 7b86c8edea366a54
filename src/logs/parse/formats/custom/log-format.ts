import { MAX_LOG_FORMAT_VARIABLES } from "../../../../platform/limits/rules.ts";
import { splitPattern } from "../../readers/layout.ts";
import type { Field } from "../../records/fields.ts";
import { type FieldMap, type Format, namesOf, type Origin, originOf } from "../format.ts";
import { nginxFields } from "../nginx.ts";
import { apacheTemplate, apacheVariable } from "./apache-config.ts";
import { type JsonPlaces, jsonPlaces } from "./json-template.ts";
import { nginxTemplate } from "./nginx-config.ts";
import { FormatFault, type Template, variable } from "./template.ts";
import { textLayout } from "./text-layout.ts";

const NAME = "custom";

/** What a custom format may have beside nginx's usual variables, which come first. */
const FURTHER_FIELDS: FieldMap = {
  host: [{ from: "whole_url", as: "urlHost" }],
  path: [{ from: "whole_url", as: "urlPath" }, "document_uri"],
  status: ["original_status"],
  duration: [
    { from: "request_time_us", as: "microseconds" },
    { from: "request_time_ms", as: "milliseconds" },
    "request_time_s",
  ],
  ip: [
    { from: "remote_addr_and_port", as: "addressAndPort" },
    ...["remote_host", "the_real_ip", "proxy_protocol_addr", "http_cf_connecting_ip", "http_x_real_ip"],
    ...["http_x_forwarded_for", "proxy_add_x_forwarded_for", "realip_remote_addr", "peer_addr", "peer_host"],
  ],
  country: ["geoip2_country_code", "env_geoip_country_code"],
  contentType: ["upstream_http_content_type"],
  requestId: ["env_unique_id"],
  forwardedFor: ["proxy_add_x_forwarded_for"],
};

const entriesOf = (fields: FieldMap) => Object.entries(fields) as [Field, (string | Origin)[]][];

const VARIABLE_FIELDS: FieldMap = { ...nginxFields };
for (const [field, origins] of entriesOf(FURTHER_FIELDS))
  VARIABLE_FIELDS[field] = [...(nginxFields[field] ?? []), ...origins];

type Compound = [parts: RegExp, name: string];
/** Variables that are read as one, since only the whole shows where its parts end. */
const COMPOUNDS: Compound[] = [
  [/\$\{(request_uri|uri|document_uri)\}(\$\{is_args\}|\?)?\$\{(args|query_string)\}/g, "request_uri"],
  [/\$\{(remote_addr|remote_host)\}:\$\{remote_port\}/g, "remote_addr_and_port"],
];
/** A JSON value is read whole. */
const JSON_COMPOUNDS: Compound[] = [
  [/(\$\{\w+\}|https?):\/\/\$\{\w+\}(:\$\{server_port\})?\$\{(request_uri|uri)\}/g, "whole_url"],
  [/\$\{request_method\} \$\{(request_uri|uri)\} \$\{server_protocol\}/g, "request"],
  [/\$\{(host|server_name)\}:\$\{server_port\}/g, "host"],
];

const joined = (pattern: string, compounds: Compound[]) =>
  compounds.reduce((text, [parts, name]) => text.replace(parts, () => variable(name)), pattern);

function isApache(config: string): boolean {
  if (/^\s{0,64}log_format\s/m.test(config)) return false;
  if (/^\s{0,64}(LogFormat|CustomLog|GlobalLog)\s/im.test(config)) return true;
  return config.split(/%[<>{a-z]/i).length > config.split(/\$[{\w]/).length;
}

/** An nginx `log_format` or an Apache `LogFormat`, as it stands in a configuration. Throws a FormatFault. */
export class LogFormat {
  readonly #template: Template;
  readonly #json: JsonPlaces | undefined;
  readonly #variables: string[];

  constructor(config: string) {
    if (config.includes("\0")) throw new FormatFault("it holds a zero byte: copy it from the configuration as text");
    const template = (isApache(config) ? apacheTemplate : nginxTemplate)(config.trim());
    const pattern = joined(template.pattern.trim(), COMPOUNDS);
    this.#template = { ...template, pattern };
    this.#variables = splitPattern(pattern).names;
    if (this.#variables.length === 0) {
      throw new FormatFault("it has no variables: give the format itself, such as $remote_addr $status or %h %>s");
    }
    if (this.#variables.length > MAX_LOG_FORMAT_VARIABLES) {
      throw new FormatFault(`it has more than ${MAX_LOG_FORMAT_VARIABLES} variables`);
    }
    this.#json = jsonPlaces(joined(pattern, JSON_COMPOUNDS));
  }

  /** The variable that a user's `$name`, `name` or `%{Name}i` means. */
  static variableOf(name: string): string {
    return name.startsWith("%") ? apacheVariable(name) : name.replace(/^\$\{?(\w+)\}?$/, "$1").toLowerCase();
  }

  /** Whether lines may have a value of this name. In JSON any may, since shippers add members of their own. */
  mayHave(name: string): boolean {
    return this.#json !== undefined || this.#variables.includes(LogFormat.variableOf(name));
  }

  /** The format, with `mapped` in place of the fields that it names. */
  format(mapped: FieldMap): Format {
    const json = this.#json;
    const fields: FieldMap = {};
    for (const [field, origins] of entriesOf({ ...VARIABLE_FIELDS, ...mapped })) {
      const named = origins.map(originOf).map((origin) => ({ ...origin, from: LogFormat.variableOf(origin.from) }));
      fields[field] = json
        ? keyed(named, json, field in mapped)
        : named.filter(({ from }) => this.#variables.includes(from));
    }
    if (json) return { name: NAME, fields };
    const read = namesOf({ name: NAME, fields });
    return { name: NAME, fields, layouts: [textLayout(this.#template, (name) => read.includes(name))] };
  }
}

/** Origins by key in place of variable. A user may name either, but a key's name alone means nothing. */
function keyed(origins: Origin[], { keys, mixed }: JsonPlaces, mayBeKeys: boolean): Origin[] {
  const found = origins.flatMap((origin) => {
    const key = keys.get(origin.from) ?? (mayBeKeys ? origin.from : undefined);
    return key === undefined ? [] : [{ ...origin, from: key }];
  });
  const lost = found.length === 0 && origins.find(({ from }) => mixed.has(from))?.from;
  if (lost) throw new FormatFault(`$${lost} shares the value of "${mixed.get(lost)}": give it a key of its own`);
  return found;
}
