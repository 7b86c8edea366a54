import { asVariableName, LogFormatError, type Template, unescapeConfig, variable } from "./template.ts";
import { markedTime, nameTimes } from "./time-formats.ts";

/** Conditions on the status and `<` or `>`, an argument in braces, and the letter. */
const DIRECTIVE = /%([<>!,\d]{0,64})(?:\{((?:[^}\\]|\\.){0,256})\})?([<>]?)(\^[a-zA-Z]{2}|.?)/g;
const QUOTED = /^(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)')(?:[ \t]+[\w.=!-]+)?$/;

/** Each directive's name among nginx's variables, or a name in that style where nginx has none. */
const NAMES = new Map(
  Object.entries({
    a: "remote_addr",
    "{c}a": "peer_addr",
    A: "server_addr",
    b: "body_bytes_sent",
    B: "body_bytes_sent",
    D: "request_time_us",
    f: "request_filename",
    h: "remote_host",
    "{c}h": "peer_host",
    H: "server_protocol",
    I: "request_length",
    k: "connection_requests",
    l: "ident",
    L: "log_id",
    m: "request_method",
    O: "bytes_sent",
    p: "server_port",
    "{remote}p": "remote_port",
    P: "pid",
    q: "query_string",
    r: "request",
    R: "handler",
    s: "original_status",
    S: "bytes_transferred",
    T: "request_time_s",
    "{s}T": "request_time_s",
    "{ms}T": "request_time_ms",
    "{us}T": "request_time_us",
    u: "remote_user",
    U: "uri",
    v: "server_name",
    V: "host",
    X: "connection_status",
    "^FB": "first_byte_time_us",
  }),
);

/** The directives whose argument is a name. */
const PREFIXES = new Map(
  Object.entries({
    i: "http",
    o: "sent_http",
    C: "cookie",
    e: "env",
    n: "note",
    x: "ssl",
    c: "ssl",
    p: "port",
    P: "pid",
    L: "log_id",
    V: "vcl",
    "^ti": "trailer",
    "^to": "sent_trailer",
  }),
);

function nameOf([whole, modifiers, argument, lateModifier, letter]: string[]): string {
  if (letter === "s" && (modifiers + lateModifier).includes(">")) return "status";
  const name = NAMES.get(argument === undefined ? letter : `{${argument}}${letter}`);
  if (name) return name;
  if (argument && PREFIXES.has(letter)) return `${PREFIXES.get(letter)}_${asVariableName(argument)}`;
  throw new LogFormatError(`Apache has no directive ${whole}: check it, and write a percent sign as %%`);
}

/** The variable that one directive, such as `%{X-Tenant}i`, stands for. */
export const apacheVariable = (directive: string) => nameOf([...directive.matchAll(DIRECTIVE)][0]);

function formatOf(config: string): string {
  const lines = config.replace(/\\\r?\n/g, "").split("\n");
  const [line = "", ...others] = lines.map((each) => each.trim()).filter((each) => each && !each.startsWith("#"));
  if (others.length > 0) {
    throw new LogFormatError("it has several lines: give one LogFormat, and end a line that goes on with a backslash");
  }
  const format = line.replace(/^(LogFormat|(CustomLog|GlobalLog)\s+("[^"]*"|\S+))\s+/i, "");
  const quoted = QUOTED.exec(format);
  if (quoted) return quoted[1] ?? quoted[2];
  if (format === line) return format;
  if (/^["']/.test(format))
    throw new LogFormatError('its quotes do not pair up: write a quote inside the format as \\"');
  return format.split(/\s/)[0];
}

export function apacheTemplate(config: string): Template {
  const marked = unescapeConfig(formatOf(config)).replace(DIRECTIVE, (...match: string[]) => {
    const [, , argument, , letter] = match;
    if (letter === "%") return "%";
    if (letter !== "t") return variable(nameOf(match));
    const format = argument?.replace(/^(begin|end)(:|$)/, "");
    return format ? markedTime(format) : `[${variable("time_local")}]`;
  });
  return { ...nameTimes(marked, "log %t, %{msec}t or %{%FT%T%z}t"), escapes: true };
}
