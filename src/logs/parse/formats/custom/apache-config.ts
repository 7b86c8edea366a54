import { MINUTE_MS } from "../../../../platform/units.ts";
import { ChunkText } from "../../chunks/chunk-text.ts";
import { chunkOf } from "../../chunks/chunker.ts";
import { readTime } from "../../values/time.ts";
import { LogFormatError, type Template, unescapeConfig, variable } from "./template.ts";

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

/** A header's or a cookie's name as the part of a variable's. */
export const asVariableName = (name: string) => name.toLowerCase().replace(/\W/g, "_");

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

/** A time format is tested by writing this moment in it and reading it back. Its parts all differ, to expose a mix-up. */
const EXAMPLE_MS = Date.UTC(2027, 10, 23, 14, 35, 46);

const NAMED_TIMES = new Map([
  ["sec", `${EXAMPLE_MS / 1000}`],
  ["msec", `${EXAMPLE_MS}`],
  ["usec", `${EXAMPLE_MS}000`],
  ["msec_frac", "000"],
  ["usec_frac", "000000"],
]);

const STRFTIME: Record<string, string> = {
  Y: "2027",
  y: "27",
  m: "11",
  b: "Nov",
  h: "Nov",
  B: "November",
  d: "23",
  e: "23",
  a: "Tue",
  A: "Tuesday",
  H: "14",
  I: "02",
  p: "PM",
  M: "35",
  S: "46",
  F: "2027-11-23",
  D: "11/23/27",
  T: "14:35:46",
  X: "14:35:46",
  R: "14:35",
  c: "Tue Nov 23 14:35:46 2027",
  s: `${EXAMPLE_MS / 1000}`,
  z: "+0000",
  Z: "UTC",
};

/** What `%{format}t` would write. */
function timeExample(format: string): string {
  return NAMED_TIMES.get(format) ?? format.replace(/%(.)/g, (_, letter) => STRFTIME[letter] ?? "x");
}

/** Whether times that are written like `example` are read right. */
function isReadableTime(example: string): boolean {
  const { bytes, length } = chunkOf(new TextEncoder().encode(example));
  const text = new ChunkText(bytes, length);
  text.end = length;
  return Math.abs(readTime(text) - EXAMPLE_MS) < MINUTE_MS;
}

/** A time may be built of several directives, as in `%{%F %T}t.%{msec_frac}t`. Each is first put between zero bytes. */
const TIME_RUN = /\0[^\0]*\0(?:[^\0$"]?\0[^\0]*\0)*/g;

export function apacheTemplate(config: string): Template {
  const marked = unescapeConfig(formatOf(config)).replace(DIRECTIVE, (...match: string[]) => {
    const [, , argument, , letter] = match;
    if (letter === "%") return "%";
    if (letter !== "t") return variable(nameOf(match));
    const format = argument?.replace(/^(begin|end)(:|$)/, "");
    return format ? `\0${timeExample(format)}\0` : `[${variable("time_local")}]`;
  });
  const timeExamples: Record<string, string> = {};
  let unreadable: string | undefined;
  const pattern = marked.replace(TIME_RUN, (run, offset) => {
    const written = run.replaceAll("\0", "");
    const [start, end] = /^\[.*\]$/.test(written) ? [1, written.length - 1] : [0, written.length];
    const example = written.slice(start, end);
    const name = isReadableTime(example) && !timeExamples.time ? "time" : `time_at_${offset}`;
    if (name !== "time") unreadable ??= example;
    timeExamples[name] = example;
    return written.slice(0, start) + variable(name) + written.slice(end);
  });
  if (unreadable !== undefined && !timeExamples.time && !pattern.includes(variable("time_local"))) {
    throw new LogFormatError(`a time written like "${unreadable}" cannot be read: log %t, %{msec}t or %{%FT%T%z}t`);
  }
  return { pattern, escapes: true, timeExamples };
}
