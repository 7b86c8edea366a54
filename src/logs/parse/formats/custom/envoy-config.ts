import { asVariableName, LogFormatError, type Template, unescapeConfig, variable } from "./template.ts";
import { markedTime, nameTimes } from "./time-formats.ts";

/** The name, an argument in brackets, and a length to cut the value to. */
const OPERATOR = /%%|%([A-Z][A-Z\d_]*)(?:\(([^)]{0,256})\))?(?::\d+)?%/g;
/** The keys under which Envoy, Istio, Contour and Envoy Gateway take a format. */
const FORMAT_KEY =
  /^\s{0,64}(log_format|text_format(_source)?|inline_string|(typed_)?json_format|format|text|json|accessLogFormat|accesslog-format-string):([ \t]+[|>][-+]?(?=\s))?(?=\s)/;
const MEMBER = /^\s{0,64}("[^"]+"|'[^']+'|[^\s"']+):\s+(.+)$/;

/** Each operator's name among nginx's variables, or a name in that style where nginx has none. */
const NAMES = new Map(
  Object.entries({
    START_TIME: "time_iso8601",
    PROTOCOL: "server_protocol",
    PATH: "request_uri",
    QUERY_PARAMS: "query_string",
    RESPONSE_CODE: "status",
    BYTES_SENT: "body_bytes_sent",
    BYTES_RECEIVED: "request_length",
    DURATION: "request_time_ms",
    DOWNSTREAM_REMOTE_ADDRESS: "remote_addr_and_port",
    DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT: "remote_addr",
    DOWNSTREAM_DIRECT_REMOTE_ADDRESS: "peer_host",
    DOWNSTREAM_DIRECT_REMOTE_ADDRESS_WITHOUT_PORT: "peer_addr",
    UPSTREAM_HOST: "upstream_addr",
  }),
);

const PSEUDO_HEADERS = new Map(
  Object.entries({ ":method": "request_method", ":path": "request_uri", ":authority": "host", ":scheme": "scheme" }),
);

function nameOf(operator: string, argument = ""): string {
  // `A?B` is the header A, or else B.
  const headers = argument.toLowerCase().split("?");
  if (/^(REQ|REQ_WITHOUT_QUERY|REQUEST_HEADER)$/.test(operator))
    return headers.flatMap((header) => PSEUDO_HEADERS.get(header) ?? [])[0] ?? `http_${asVariableName(headers[0])}`;
  if (/^(RESP|RESPONSE_HEADER)$/.test(operator)) return `sent_http_${asVariableName(headers[0])}`;
  if (operator === "QUERY_PARAM") return `arg_${asVariableName(argument)}`;
  return NAMES.get(operator) ?? asVariableName(argument ? `${operator}_${argument}` : operator);
}

function variableOf(name: string): string {
  const [, operator, argument] = [...name.matchAll(OPERATOR)][0] ?? [];
  return operator ? nameOf(operator, argument) : name;
}

/** A YAML or JSON string, with or without its quotes. */
function scalarOf(text: string): string {
  const doubleQuoted = /^"((?:[^"\\]|\\.)*)",?$/s.exec(text)?.[1];
  const singleQuoted = /^'((?:[^']|'')*)'$/.exec(text)?.[1];
  return singleQuoted?.replaceAll("''", "'") ?? (text.startsWith("{") ? text : unescapeConfig(doubleQuoted ?? text));
}

/** The format in a piece of YAML, or alone. A mapping becomes the JSON that it makes Envoy write. */
function formatOf(config: string): string {
  let rest = config.replace(/^[ \t]*#.*$/gm, "").trim();
  while (FORMAT_KEY.test(rest)) rest = rest.replace(FORMAT_KEY, "");
  const lines = rest.trim().split(/\s*\n/);
  if (lines.length === 1 || lines[0].startsWith("{")) return scalarOf(rest.trim());
  const members = lines.map((line) => {
    const [, key, value] = MEMBER.exec(line) ?? [];
    if (!key)
      throw new LogFormatError(
        "it has several lines: give a text format on one line, and a nested json_format as JSON",
      );
    return `${JSON.stringify(scalarOf(key))}:${JSON.stringify(scalarOf(value))}`;
  });
  return `{${members.join(",")}}`;
}

export const isEnvoy = (config: string) => /%(REQ\(|[A-Z][A-Z_]{5,64}[(%])/.test(config);

export function envoyTemplate(config: string): Template {
  const marked = formatOf(config).replace(OPERATOR, (_, operator?: string, argument?: string) => {
    if (!operator) return "%";
    return operator === "START_TIME" && argument ? markedTime(argument) : variable(nameOf(operator, argument));
  });
  const template = nameTimes(marked, "log %START_TIME% without a format");
  // Any client can write the start of X-Forwarded-For, so it serves only where the connection's address is not logged.
  const hasAddress = /\$\{remote_addr/.test(template.pattern);
  return {
    ...template,
    escapes: false,
    variableOf,
    fields: {
      upstreamDuration: [{ from: "sent_http_x_envoy_upstream_service_time", as: "milliseconds" }],
      ip: hasAddress ? [] : [{ from: "http_x_forwarded_for", as: "forwardedClient" }],
      upstream: ["upstream_addr", "upstream_remote_address", "upstream_host_name"],
    },
  };
}
