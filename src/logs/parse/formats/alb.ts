import { KIND } from "../values/kinds.ts";
import type { Format } from "./format.ts";

/** AWS Application Load Balancer. */
export const alb: Format = {
  name: "alb",
  layouts: [
    {
      pattern:
        "$type $time $elb $client $target $request_processing_time $target_processing_time $response_processing_time " +
        '$elb_status_code $target_status_code $received_bytes $sent_bytes "$request" "$user_agent"',
      optional: { pattern: ' $ssl_cipher $ssl_protocol $target_group_arn "$trace_id"' },
      kinds: { elb_status_code: KIND.number | KIND.missing, sent_bytes: KIND.number | KIND.missing },
    },
  ],
  fields: {
    time: ["time"],
    host: [{ from: "request", as: "requestUrlHost" }],
    method: [{ from: "request", as: "requestMethod" }],
    path: [{ from: "request", as: "requestUrlPath" }],
    status: ["elb_status_code"],
    bytes: ["sent_bytes"],
    requestBytes: ["received_bytes"],
    duration: [
      {
        from: "request_processing_time",
        plus: { from: "target_processing_time", plus: { from: "response_processing_time" } },
      },
    ],
    upstreamDuration: ["target_processing_time"],
    ip: [{ from: "client", as: "addressAndPort" }],
    userAgent: ["user_agent"],
    upstream: ["target"],
    requestId: ["trace_id"],
  },
};
