import { parseRecords } from "../forwarding/lines.ts";
import type { SinkOf } from "../forwarding/settings.ts";
import type { Part } from "./connection.ts";

const LOCAL0 = 16;
const SEVERITIES = { error: 3, warning: 4, info: 6 };
/** Just under what rsyslog accepts unless it is told otherwise. */
const DEFAULT_MESSAGE_BYTES = 8000;
const MAX_PROCESS_ID_LENGTH = 128;

function severityOf(status: number): number {
  if (status >= 500) return SEVERITIES.error;
  return status >= 400 ? SEVERITIES.warning : SEVERITIES.info;
}

/** RFC 5424 wants a byte order mark before UTF-8, which JSON parsers refuse. Escaped, the JSON needs none. */
const asAscii = (json: string) =>
  json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/**
 * RFC 5424 messages. No text of a record goes into a header, so none can forge one. A server cuts a message that is
 * longer than it allows, so a record that does not fit in one goes in numbered pieces.
 */
export function syslogMessages(sink: SinkOf<"syslog">, { source, batchId }: Part, ndjson: Uint8Array): string[] {
  const { facility = LOCAL0, appName = "edgetally", maxMessageBytes = DEFAULT_MESSAGE_BYTES } = sink;
  const origin = `${source} ${appName} ${batchId.slice(0, MAX_PROCESS_ID_LENGTH)}`;
  return parseRecords(ndjson).flatMap(({ line, record: { status, time = "-" } }) => {
    const header = `<${8 * facility + severityOf(status)}>1 ${time} ${origin}`;
    const text = asAscii(line);
    const whole = `${header} access - ${text}`;
    if (whole.length <= maxMessageBytes) return whole;
    const room = maxMessageBytes - `${header} access-99999/99999 - `.length;
    const count = Math.ceil(text.length / room);
    const piece = (index: number) => text.slice(index * room, (index + 1) * room);
    return Array.from({ length: count }, (_, index) => `${header} access-${index + 1}/${count} - ${piece(index)}`);
  });
}

/** The messages, framed as in RFC 6587. */
export function framedMessages(sink: SinkOf<"syslog">, part: Part, ndjson: Uint8Array): Uint8Array {
  const frame = (message: string) => (sink.framing === "newline" ? `${message}\n` : `${message.length} ${message}`);
  return new TextEncoder().encode(syslogMessages(sink, part, ndjson).map(frame).join(""));
}
