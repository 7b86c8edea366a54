import { parseLines } from "../lines.ts";
import type { SinkOf } from "../settings.ts";
import type { Part } from "./connection.ts";

const LOCAL0 = 16;
const SEVERITIES = { error: 3, warning: 4, info: 6 };
const MAX_PROCESS_ID_LENGTH = 128;

function severityOf(status: number): number {
  if (status >= 500) return SEVERITIES.error;
  return status >= 400 ? SEVERITIES.warning : SEVERITIES.info;
}

/** RFC 5424 wants a byte order mark before UTF-8, which JSON parsers refuse. Escaped, the JSON needs none. */
const asAscii = (json: string) =>
  json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** RFC 5424 messages, framed as in RFC 6587. No text of a record goes into a header, so none can forge one. */
export function syslogMessages(sink: SinkOf<"syslog">, { source, batchId }: Part, ndjson: Uint8Array): Uint8Array {
  const { facility = LOCAL0, appName = "edgetally", framing } = sink;
  const origin = `${source} ${appName} ${batchId.slice(0, MAX_PROCESS_ID_LENGTH)} access -`;
  const framed = parseLines(ndjson).map(({ line, record: { status, time = "-" } }) => {
    const message = `<${8 * facility + severityOf(status)}>1 ${time} ${origin} ${asAscii(line)}`;
    return framing === "newline" ? `${message}\n` : `${message.length} ${message}`;
  });
  return new TextEncoder().encode(framed.join(""));
}
