import { QUOTE } from "../../../structures/bytes/ascii.ts";
import { KIND, type ValueTest } from "../values/kinds.ts";
import type { FieldMap, Format, Layout } from "./format.ts";

/** Under the names of Istio's and Contour's JSON, and then those of Envoy Gateway's. */
const fields: FieldMap = {
  time: ["start_time", "@timestamp", "timestamp"],
  host: ["authority", ":authority"],
  method: ["method", { from: "request", as: "requestMethod" }],
  path: ["path", "x-envoy-origin-path", { from: "request", as: "requestTarget" }],
  status: ["response_code"],
  bytes: ["bytes_sent"],
  requestBytes: ["bytes_received"],
  duration: [
    {
      from: "duration",
      as: "milliseconds",
      // Other programs write a `response_code` too, and their durations may be in any unit.
      onlyWith: ["response_flags", "response_code_details", "upstream_cluster", "downstream_remote_address"],
    },
  ],
  upstreamDuration: [
    { from: "upstream_service_time", as: "milliseconds" },
    { from: "x-envoy-upstream-service-time", as: "milliseconds" },
  ],
  ip: [
    { from: "downstream_remote_address", as: "socketAddress" },
    { from: "x_forwarded_for", as: "forwardedClient" },
    { from: "x-forwarded-for", as: "forwardedClient" },
  ],
  referer: ["referer"],
  userAgent: ["user_agent", "user-agent"],
  upstream: ["upstream_host"],
  requestId: ["request_id", "x-request-id"],
  forwardedFor: ["x_forwarded_for", "x-forwarded-for"],
};

const REQUEST = '[$start_time] "$request" $response_code $response_flags';
const FIGURES_AND_HEADERS =
  "$bytes_received $bytes_sent $duration $upstream_service_time " +
  '"$x_forwarded_for" "$user_agent" "$request_id" "$authority" "$upstream_host"';

/** Istio's text is Envoy's with `details` in the middle, and addresses at the end. */
const istio = (details: string, kinds?: Layout["kinds"]): Layout => ({
  pattern:
    `${REQUEST} ${details} ${FIGURES_AND_HEADERS} ` +
    "$upstream_cluster $upstream_local_address $downstream_local_address $downstream_remote_address",
  kinds,
  escapes: false,
});

/** A value that ran on past its closing quote could end anywhere, such as within a visitor's own header. */
const hasNoQuote: ValueTest = (text, start, end) => text.findEither(QUOTE, QUOTE, start, end) === end;

const text: Format = {
  name: "envoy",
  fields,
  layouts: [
    { pattern: `${REQUEST} ${FIGURES_AND_HEADERS}`, kinds: { response_flags: ~KIND.number }, escapes: false },
    // Since release 1.9.
    istio('$response_code_details $connection_termination_details "$upstream_transport_failure_reason"'),
    // Before that it had Mixer's status, the reason for a failure, or both.
    istio('"$mixer_status" "$upstream_transport_failure_reason"', { mixer_status: hasNoQuote }),
    istio('"$status_or_reason"', { bytes_received: KIND.number }),
  ],
};

const json: Format = { name: "envoy", fields, onlyWith: "response_code", typicalNames: ["response_flags"] };

export const ENVOY_FORMATS = [text, json];
