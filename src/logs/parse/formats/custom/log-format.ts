import { MAX_LOG_FORMAT_VARIABLES } from "../../../../platform/limits/rules.ts";
import { splitPattern } from "../../readers/layout.ts";
import type { Field } from "../../records/fields.ts";
import { extendFields, type FieldMap, type Format, type Lookup, lookupOf } from "../format.ts";
import { nginxFields } from "../nginx.ts";
import { apacheTemplate, apacheVariable } from "./apache-config.ts";
import { envoyTemplate, isEnvoy } from "./envoy-config.ts";
import { haproxyTemplate, isHaproxy } from "./haproxy-config.ts";
import { type JsonKeys, jsonKeysOf } from "./json-template.ts";
import { nginxTemplate } from "./nginx-config.ts";
import { LogFormatError, type Template, variable } from "./template.ts";
import { textLayout } from "./text-layout.ts";

/** The variables that fill each field: nginx's usual ones first, then those that only custom formats have. */
const VARIABLE_FIELDS = extendFields(nginxFields, {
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
  cache: [...["%{Varnish:handling}x", "%{Varnish:hitmiss}x"].map(apacheVariable), "sent_http_x_cache"],
  contentType: ["upstream_http_content_type"],
  upstream: ["env_balancer_worker_name"],
  requestId: ["env_unique_id"],
  forwardedFor: ["proxy_add_x_forwarded_for"],
});

/** Variables that are read where they stand alone, but are no reason to refuse a format in which they do not. */
const DISPENSABLE = /^(upstream|upstream_addr|env_balancer_worker_name|sent_http_x_cache|ssl_varnish_\w+)$/;

type Compound = [parts: RegExp, name: string];
/** Variables that are read as one, since only the whole shows where its parts end. */
const COMPOUNDS: Compound[] = [
  [/\$\{(request_uri|uri|document_uri)\}(\$\{is_args\}|\?)?\$\{(args|query_string)\}/g, "request_uri"],
  [/\$\{(remote_addr|remote_host)\}:\$\{remote_port\}/g, "remote_addr_and_port"],
];
/** A JSON value cannot be split between variables, so these are read as one too. */
const JSON_COMPOUNDS: Compound[] = [
  [/(\$\{\w+\}|https?):\/\/\$\{\w+\}(:\$\{server_port\})?\$\{(request_uri|uri)\}/g, "whole_url"],
  [/\$\{request_method\} \$\{(request_uri|uri)\} \$\{server_protocol\}/g, "request"],
  [/\$\{backend\}\/\$\{backend_server\}/g, "backend_server"],
  [/\$\{upstream_addr\}:\$\{sp\}/g, "upstream_addr"],
  [/\$\{(host|server_name)\}:\$\{server_port\}/g, "host"],
];

const joined = (pattern: string, compounds: Compound[]) =>
  compounds.reduce((text, [parts, name]) => text.replace(parts, () => variable(name)), pattern);

function templateOf(config: string): Template {
  if (/^\s{0,64}log_format\s/m.test(config)) return nginxTemplate(config);
  if (/%\d*>Hs/.test(config)) {
    throw new LogFormatError("it is Squid's: log in its format squid, combined or common, which need no settings");
  }
  if (/^\s{0,64}(LogFormat|CustomLog|GlobalLog)\s/im.test(config)) return apacheTemplate(config);
  if (isEnvoy(config)) return envoyTemplate(config);
  if (isHaproxy(config)) return haproxyTemplate(config);
  const isApache = config.split(/%[<>{a-z]/i).length > config.split(/\$[{\w]/).length;
  return (isApache ? apacheTemplate : nginxTemplate)(config);
}

/** A format of nginx, Apache, HAProxy or Envoy, as it stands in a configuration. Throws a LogFormatError. */
export class LogFormat {
  readonly #template: Template;
  readonly #json: JsonKeys | undefined;
  readonly #variables: string[];

  constructor(
    config: string,
    readonly name: string,
  ) {
    if (config.includes("\0")) throw new LogFormatError("it holds a zero byte: copy it from the configuration as text");
    const template = templateOf(config.trim());
    const pattern = joined(template.pattern.trim(), COMPOUNDS);
    this.#template = {
      ...template,
      pattern,
      forms: template.forms?.map((form) => ({ ...form, pattern: joined(form.pattern, COMPOUNDS) })),
    };
    this.#variables = splitPattern(pattern).names;
    if (this.#variables.length === 0) {
      throw new LogFormatError("it has no variables: give the format itself, such as $remote_addr $status or %h %>s");
    }
    if (this.#variables.length > MAX_LOG_FORMAT_VARIABLES) {
      throw new LogFormatError(`it has more than ${MAX_LOG_FORMAT_VARIABLES} variables`);
    }
    this.#json = jsonKeysOf(joined(pattern, JSON_COMPOUNDS));
  }

  /** The variable that a user's `$name`, `name` or `%{Name}i` means. A directive that the server lacks stays as it is. */
  #variableOf(name: string): string {
    if (!name.startsWith("%")) return name.replace(/^\$\{?(\w+)\}?$/, "$1").toLowerCase();
    try {
      return (this.#template.variableOf ?? apacheVariable)(name);
    } catch (error) {
      if (error instanceof LogFormatError) return name;
      throw error;
    }
  }

  /** Whether lines may have a value of this name. In JSON any may, since shippers add members of their own. */
  mayHave(name: string): boolean {
    const variable = this.#variableOf(name);
    return this.#json ? !variable.startsWith("%") : this.#variables.includes(variable);
  }

  /** The format, with `mapped` in place of the fields that it names. */
  format(mapped: FieldMap): Format {
    const json = this.#json;
    const { pattern, forms = [{ pattern }], statusIsOptional, hasLocalTime, hashEncoded } = this.#template;
    const usual = extendFields(this.#template.fields ?? {}, VARIABLE_FIELDS);
    const given = Object.values(mapped).flatMap((lookups = []) =>
      lookups.map((each) => this.#variableOf(lookupOf(each).from)),
    );
    const isNeeded = (name: string) => !DISPENSABLE.test(name) || given.includes(name);
    const fields: FieldMap = {};
    for (const [field, lookups = []] of Object.entries({ ...usual, ...mapped })) {
      const named = lookups.map(lookupOf).map((lookup) => ({ ...lookup, from: this.#variableOf(lookup.from) }));
      const found = json
        ? keyed(named, json, field in mapped, isNeeded)
        : named.filter(({ from }) => this.#variables.includes(from));
      // The server's own lookup of a variable replaces the usual one.
      fields[field as Field] = field in mapped ? found : firstOfEach(found);
    }
    const format = { name: this.name, fields, hasLocalTime };
    if (json) return { ...format, hashEncoded: hashEncoded?.flatMap((name) => json.keys.get(name) ?? []) };
    return {
      ...format,
      statusIsOptional,
      hashEncoded,
      layouts: forms.map((form) => textLayout({ ...this.#template, ...form }, fields, isNeeded)),
    };
  }
}

const firstOfEach = (lookups: Lookup[]) =>
  lookups.filter(({ from }, index) => lookups.findIndex((other) => other.from === from) === index);

/** Turns lookups of variables into lookups of the JSON keys that hold them. A user's own lookup may name a key already. */
function keyed(
  lookups: Lookup[],
  { keys, mixed }: JsonKeys,
  mayBeKeys: boolean,
  isNeeded: (name: string) => boolean,
): Lookup[] {
  const found = lookups.flatMap((lookup) => {
    const key = keys.get(lookup.from) ?? (mayBeKeys ? lookup.from : undefined);
    return key === undefined ? [] : [{ ...lookup, from: key }];
  });
  const lost = found.length === 0 && lookups.find(({ from }) => mixed.has(from) && isNeeded(from))?.from;
  if (lost) throw new LogFormatError(`$${lost} shares the value of "${mixed.get(lost)}": give it a key of its own`);
  return found;
}
