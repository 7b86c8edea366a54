import { byteTable, CLOSE_BRACKET, COLON, PLUS, SPACE } from "../../../structures/bytes/ascii.ts";
import { hasNoQuoteBehind, isAddressAndPort, type ValueTest } from "../values/kinds.ts";
import { isWhole } from "../values/numbers.ts";
import { continued, usual } from "./combined.ts";
import type { FieldMap, Format } from "./format.ts";

/** Under `option logasap`, a plus marks a figure as the one so far. */
const isTotal: ValueTest = (text, start, end) => isWhole(text, text.bytes[start] === PLUS ? start + 1 : start, end);

const IN_METHOD = byteTable(/[\w-]/);
const LESS_THAN = 0x3c;

/**
 * A request line or `<BADREQ>`, and not some other value that a `log-format` has quoted. One behind a bracket is that of a
 * `combined` line, whose start a visitor has written.
 */
const isRequest: ValueTest = ({ bytes }, start) => {
  let at = start;
  while (IN_METHOD[bytes[at]] === 1) at++;
  return bytes[at] === (at > start ? SPACE : LESS_THAN) && bytes[start - 3] !== CLOSE_BRACKET;
};

const CONNECTION = "$client [$time] $frontend $server";

const fields: FieldMap = {
  time: ["time", "time_local"],
  host: [{ from: "request", as: "requestHttp2Host" }, "server_name_indication"],
  method: [{ from: "request", as: "requestMethod" }],
  path: [{ from: "request", as: "requestUrlPath" }],
  status: [{ from: "status", as: "statusOrNone" }],
  bytes: ["bytes_read", "body_bytes_sent"],
  duration: [{ from: "total_time", as: "milliseconds" }],
  upstreamDuration: [{ from: "response_time", as: "milliseconds" }],
  ip: [{ from: "client", as: "addressAndPort" }],
  upstream: ["server"],
};

/** `option httplog` and `option httpslog`. A line does not say which headers it has captured, so those are skipped. */
const http: Format = {
  name: "haproxy",
  fields,
  hasLocalTime: true,
  hashEncoded: ["request"],
  layouts: [
    {
      pattern:
        `${CONNECTION} $request_time/$queue_time/$connect_time/$response_time/$total_time $status $bytes_read ` +
        // HAProxy encodes every quote within a value, so the first one opens the request.
        '$counters_and_captured_cookie"$request"',
      optional: {
        pattern: " $fc_err/$ssl_fc_err/$ssl_c_err/$ssl_c_ca_err/$is_resumed $server_name_indication/TLSv$version",
      },
      kinds: { client: isAddressAndPort, request: isRequest },
      escapes: false,
    },
    // A connection that failed before any request, as in a TLS handshake. It has no status, so the refusal says just that.
    {
      pattern: "$client [$time] $listener $message",
      kinds: { client: isAddressAndPort, listener: ({ bytes }, _, end) => bytes[end - 1] === COLON },
    },
  ],
};

/** `option httplog clf`. */
const clf: Format = {
  name: "haproxy",
  fields: { ...fields, ip: ["remote_addr"], referer: ["http_referer"], userAgent: ["http_user_agent"] },
  hashEncoded: ["request"],
  layouts: [
    continued(
      usual,
      /\d/,
      '$client_port $ms "$frontend" "$backend" "$server" $request_time $queue_time $connect_time $response_time $total_time',
      { client_port: isWhole, ms: isWhole, total_time: isTotal },
    ),
  ],
};

/** `option tcplog`: each line is a connection. */
const tcp: Format = {
  name: "haproxy-tcp",
  fields,
  hasLocalTime: true,
  statusIsOptional: true,
  layouts: [
    {
      pattern: `${CONNECTION} $queue_time/$connect_time/$total_time $bytes_read $termination_state $connections $server_queue/$backend_queue`,
      kinds: { client: isAddressAndPort, total_time: isTotal, backend_queue: hasNoQuoteBehind },
    },
  ],
};

export const HAPROXY_FORMATS = [http, clf, tcp];
