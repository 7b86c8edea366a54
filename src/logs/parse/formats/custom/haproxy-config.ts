import { CLOSE_BRACE, OPEN_BRACE, PIPE } from "../../../../structures/bytes/ascii.ts";
import type { ValueTest } from "../../values/kinds.ts";
import { asVariableName, type Form, LogFormatError, type Template, variable } from "./template.ts";

const TCP = "%ci:%cp [%t] %ft %b/%s %Tw/%Tc/%Tt %B %ts %ac/%fc/%bc/%sc/%rc %sq/%bq";
const HTTP =
  "%ci:%cp [%tr] %ft %b/%s %TR/%Tw/%Tc/%Tr/%Ta %ST %B %CC %CS %tsc %ac/%fc/%bc/%sc/%rc %sq/%bq %hr %hs %{+Q}r";
const HTTPS = `${HTTP} %[fc_err]/%[ssl_fc_err,hex]/%[ssl_c_err]/%[ssl_c_ca_err]/%[ssl_fc_is_resumed] %[ssl_fc_sni]/%sslv/%sslc`;
const CLF =
  '%{+Q}o %{-Q}ci - - [%trg] %r %ST %B "" "" %cp %ms %ft %b %s %TR %Tw %Tc %Tr %Ta %tsc %ac %fc %bc %sc %rc %sq %bq %CC %CS %hrl %hsl';
const OPTIONS = new Map(Object.entries({ tcplog: TCP, httplog: HTTP, httpslog: HTTPS, "httplog clf": CLF }));
/** The environment variables in which HAProxy offers the same formats. */
const STOCK = new Map(Object.entries({ TCP_LOG: TCP, HTTP_LOG: HTTP, HTTPS_LOG: HTTPS, HTTP_CLF_LOG: CLF }));

const DIRECTIVE =
  /^[ \t]{0,64}(log-format\s|option\s+(https?|tcp)log\b|capture\s+re\w+\s+header\s|http-request\s+capture\s)/m;
/** A label, flags in braces, and a sample in brackets or a name. */
const ITEM = /%%|%(?:\([^)]{0,64}\))?(?:\{([^}]{0,64})\})?(?:\[([^\]]{0,256})\]|([a-zA-Z]+))/g;
const WORD = /#.*|(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|[^\s"'\\#])+|["']/g;

/** The items that the flag Q puts in quotes, by their names among nginx's variables or names in that style. */
const TEXTS = {
  ci: "remote_addr",
  r: "request",
  HM: "request_method",
  HU: "request_uri",
  HP: "uri",
  HPO: "document_uri",
  HQ: "query_string",
  HV: "server_protocol",
  ID: "request_id",
  CC: "request_cookie",
  CS: "response_cookie",
  H: "hostname",
  f: "frontend",
  ft: "frontend_transport",
  b: "backend",
  s: "backend_server",
  si: "upstream_addr",
  fi: "server_addr",
  bi: "backend_source",
  sslc: "ssl_cipher",
  sslv: "ssl_protocol",
  hr: "captured_request_headers",
  hs: "captured_response_headers",
};
const FIGURES = {
  ST: "status",
  B: "bytes_sent",
  U: "request_length",
  cp: "remote_port",
  t: "accept_date",
  tr: "request_date",
  T: "time_local",
  Tl: "time_local",
  trg: "time_local",
  trl: "time_local",
  Ts: "msec",
  Ta: "request_time_ms",
  Tu: "user_time",
  Tt: "total_time",
  Tr: "response_time",
  TR: "receive_time",
  ts: "termination_state",
  tsc: "termination_state",
  ...Object.fromEntries(
    "Tc Td Th Ti Tq Tw ac bc bp bq fc fp lc ms pid rc rt sc sp sq".split(" ").map((name) => [name, name.toLowerCase()]),
  ),
};
const NAMES = new Map<string, string>(Object.entries({ ...TEXTS, ...FIGURES }));
const SAMPLES = new Map(
  Object.entries({
    src: "remote_addr",
    method: "request_method",
    status: "status",
    "capture.req.method": "request_method",
    "capture.req.uri": "request_uri",
    "unique-id": "request_id",
  }),
);
const LOCAL_TIME = "23/Nov/2027:14:35:46.000";

/** The variable of each captured value, in the order of their declaration. */
interface Captures {
  req: string[];
  res: string[];
}

const SIDES = ["req", "res"] as const;

function sampleName(sample: string, captures: Captures): string {
  // These converters leave a value's meaning as it is.
  const plain = sample.replace(/,(lower|json(\(\w*\))?)(?=,|$)/g, "");
  const [, side, slot] = /^capture\.(req|res)\.hdr\((\d+)\)$/.exec(plain) ?? [];
  const captured = side && captures[side as keyof Captures][Number(slot)];
  const [, prefix, header] = /^(req\.|res\.|s?)f?hdr\(([\w-]+)\)$/.exec(plain) ?? [];
  if (header) return `${/^(res\.|s)$/.test(prefix) ? "sent_http" : "http"}_${asVariableName(header)}`;
  return captured || SAMPLES.get(plain) || asVariableName(plain).replace(/_+$/, "");
}

function nameOf(sample: string | undefined, item: string, captures: Captures): string {
  const name = sample === undefined ? NAMES.get(item) : sampleName(sample, captures);
  if (!name) throw new LogFormatError(`HAProxy has no %${item}: check it, and write a percent sign as %%`);
  return name;
}

function withStockFormats(text: string): string {
  return text.replace(/\$\{?(\w+)\}?/g, (whole, name: string) => {
    const format = STOCK.get(name.replace(/^HAPROXY_(\w+)_FMT$/, "$1"));
    if (!format) throw new LogFormatError(`${whole} is an environment variable: write its value in its place`);
    return format;
  });
}

const unescaped = (text: string) => text.replace(/\\([ "'#\\t])/g, (_, letter) => (letter === "t" ? "\t" : letter));

function wordsOf(line: string): string[] {
  const words = (line.match(WORD) ?? []).filter((word) => !word.startsWith("#"));
  if (words.some((word) => /^["']$/.test(word)))
    throw new LogFormatError("a quote is never closed: copy the whole directive");
  return words.map((word) =>
    word.replace(/"((?:[^"\\]|\\.)*)"|'([^']*)'|\\./g, (whole, weak, strong) => strong ?? unescaped(weak ?? whole)),
  );
}

/** The format and the captures of a frontend's lines. Other directives are ignored, so that a section can be given whole. */
function readSection(config: string): { format: string; captures: Captures } {
  const captures: Captures = { req: [], res: [] };
  if (!DIRECTIVE.test(config)) {
    const isQuoted = /^("([^"\\]|\\.)*"|'[^']*')$/.test(config);
    return { format: isQuoted ? wordsOf(config)[0] : unescaped(config), captures };
  }
  const lines = config.split("\n").map(wordsOf);
  if (lines.filter(([keyword]) => keyword === "frontend" || keyword === "listen").length > 1)
    throw new LogFormatError("it has several frontends: give each as an entry of a list");
  let format = HTTP;
  for (const [keyword, ...rest] of lines) {
    const words = [keyword, ...rest].join(" ");
    const [, side, header] = /^capture (req|res)\w+ header (\S+)/.exec(words) ?? [];
    const [, declared] = /^declare capture (req|res)/.exec(words) ?? [];
    const [, ruleSide, sample, slot] =
      /^(?:http|tcp)-(req|res)\w+ (?:content )?capture (\S+) (?:len|id (\d+))/.exec(words) ?? [];
    const list = captures[(side ?? declared ?? ruleSide) as keyof Captures];
    if (header) list.push(sampleName(`${side}.hdr(${header})`, captures));
    else if (declared) list.push(`${declared}_capture_${list.length}`);
    else if (sample && !(Number(slot) >= list.length))
      list[slot ? Number(slot) : list.length] = sampleName(sample, captures);
    else if (keyword === "option") format = OPTIONS.get(rest.join(" ")) ?? format;
    else if (keyword === "log-format" && rest.length !== 1)
      throw new LogFormatError("log-format takes one word: put the format in quotes");
    else if (keyword === "log-format") [format] = rest;
  }
  return { format, captures };
}

/** Whether a value lies within one capture. One that runs on shows that the line has more than are declared. */
const isOneCapture: ValueTest = (text, start, end) => text.findEither(PIPE, CLOSE_BRACE, start, end) === end;
isOneCapture.problem = "the line has more captures than the format names: give every capture line";

const isOneBlock: ValueTest = (text, start, end) => text.findEither(CLOSE_BRACE, CLOSE_BRACE, start, end) === end;

/** `format` in nginx's syntax. HAProxy writes nothing for a block of captures that is not `shown`. */
function patternOf(format: string, captures: Captures, shown: readonly (keyof Captures)[]): string {
  let quotesAll = false;
  const pattern = format.replace(ITEM, (whole, given = "", sample: string | undefined, item = "") => {
    if (whole === "%%") return "%";
    const flags: string[] = given.split(",").map((flag: string) => flag.trim());
    const unreadable = flags.find(
      (flag) => /^\+(json|cbor)$/.test(flag) || (flag === "+X" && /^(o|ci|si|Ts)$/.test(item)),
    );
    if (unreadable) throw new LogFormatError(`values under the flag ${unreadable} cannot be read: leave it out`);
    const isQuoted = flags.includes("+Q") || (quotesAll && !flags.includes("-Q"));
    const quoted = (text: string) => (isQuoted ? `"${text}"` : text);
    if (item === "o") quotesAll = isQuoted;
    if (item === "o") return "";
    // In JSON a block is a value like any other.
    if (!/^h[rs]l?$/.test(item) || (format.startsWith("{") && item.length === 2)) {
      const value = variable(nameOf(sample, item, captures));
      return sample !== undefined || Object.hasOwn(TEXTS, item) ? quoted(value) : value;
    }
    const side = item[1] === "r" ? "req" : "res";
    const values = shown.includes(side) ? captures[side].map(variable) : undefined;
    if (item.endsWith("l")) return values?.map(quoted).join(" ") ?? "";
    return values ? quoted(`{${values.join("|") || variable(nameOf(undefined, item, captures))}}`) : "";
  });
  return pattern
    .replace(/ +/g, " ")
    .trim()
    .replace(/\$\{msec\}\.\$\{ms\}/, variable("msec"))
    .replace(/\$\{request_method\} \$\{request_uri\} \$\{server_protocol\}/, variable("request"));
}

export const isHaproxy = (config: string) =>
  DIRECTIVE.test(config) || /%(\{[^}]{0,64}\})?(ci|ST|Ta|tsc?)\b|\$\{?HAPROXY_/.test(config);

/** The forms of a line, the likeliest first. A request that could not be parsed has no captures, and some may be undeclared. */
function formsOf(format: string, captures: Captures): Form[] {
  const declared = SIDES.filter((side) => captures[side].length > 0);
  const [both, one] = [SIDES, declared.length === 1 ? declared : [SIDES[0]]].map((shown): Form => {
    const pattern = patternOf(format, captures, shown);
    const lastOfBlocks = Array.from(pattern.matchAll(/\$\{(\w+)\}\}/g), ([, name]) => name);
    const tests = lastOfBlocks.map((name) => [name, name.startsWith("captured_") ? isOneBlock : isOneCapture]);
    return { pattern, kinds: Object.fromEntries(tests) };
  });
  // A line that has a block must not pass for one without.
  const [, before, between] = /\$\{(\w+)\}([^$]*)\{\$/.exec(both.pattern) ?? [];
  const opensNoBlock: ValueTest = ({ bytes }, _, end) => bytes[end + between.length] !== OPEN_BRACE;
  const none = { pattern: patternOf(format, captures, []), kinds: before ? { [before]: opensNoBlock } : {} };
  const forms = [
    [none, one, both],
    [one, both, none],
    [both, one, none],
  ][declared.length];
  return forms.filter(({ pattern }, index) => forms.findIndex((other) => other.pattern === pattern) === index);
}

export function haproxyTemplate(config: string): Template {
  const { format: written, captures } = readSection(config.replace(/\\\r?\n[ \t]*/g, ""));
  const format = withStockFormats(written);
  const pattern = patternOf(format, captures, SIDES);
  const has = (name: string) => pattern.includes(variable(name));
  const inBlocks = [
    ...(/%(\{[^}]*\})?hr/.test(format) ? captures.req : []),
    ...(/%(\{[^}]*\})?hs/.test(format) ? captures.res : []),
  ];
  return {
    pattern,
    forms: formsOf(format, captures),
    escapes: /\+E\b|,json\b/.test(format),
    timeExamples: { accept_date: LOCAL_TIME, request_date: LOCAL_TIME },
    hashEncoded: [...inBlocks, TEXTS.hr, TEXTS.hs, TEXTS.r, TEXTS.HU, TEXTS.HP, TEXTS.HPO, TEXTS.HQ],
    hasLocalTime: !has("msec") && !has("time_local"),
    statusIsOptional: has("termination_state") && !/%(\{[^}]*\})?(r|H[MUP]|HPO|tsc)\b/.test(format),
    variableOf: (name) => {
      const [, , sample, item] = [...name.matchAll(ITEM)][0] ?? [];
      return nameOf(sample, item, captures);
    },
    fields: {
      time: ["msec", "time_local", "request_date", "accept_date"],
      host: ["http_host", { from: "request", as: "requestHttp2Host" }, "ssl_fc_sni"],
      path: ["request_uri", { from: "request", as: "requestUrlPath" }],
      status: [{ from: "status", as: "statusOrNone" }],
      duration: ["request_time_ms", "user_time", "total_time"].map((from) => ({ from, as: "milliseconds" })),
      upstreamDuration: [{ from: "response_time", as: "milliseconds" }],
      upstream: [
        ...(pattern.includes(`${variable("backend")}/${variable("backend_server")}`)
          ? [{ from: "backend", as: "withServer" as const }]
          : []),
        "backend_server",
      ],
    },
  };
}
