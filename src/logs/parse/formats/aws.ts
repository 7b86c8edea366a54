// Amazon's load balancers and S3. CloudFront is among the W3C formats.

import { isDigit } from "../../../structures/bytes/ascii.ts";
import { ADDRESS, hasNoQuoteBehind, KIND } from "../values/kinds.ts";
import type { FieldMap, Format, Layout } from "./format.ts";

const BALANCED_REQUEST =
  "$time $elb $client $target $request_processing_time $target_processing_time $response_processing_time " +
  '$elb_status_code $target_status_code $received_bytes $sent_bytes "$request"';

const balancerKinds: Layout["kinds"] = {
  // Some of Istio's lines have as many values, but their time is in brackets.
  time: ({ bytes }, start) => isDigit(bytes[start]),
  elb_status_code: KIND.number | KIND.missing,
  sent_bytes: KIND.number | KIND.missing,
};

const balancerFields: FieldMap = {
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
};

/** The Application Load Balancer. */
const alb: Format = {
  name: "alb",
  fields: balancerFields,
  layouts: [
    {
      pattern: `$type ${BALANCED_REQUEST} "$user_agent"`,
      optional: { pattern: ' $ssl_cipher $ssl_protocol $target_group_arn "$trace_id"' },
      kinds: balancerKinds,
    },
  ],
};

/** The Classic Load Balancer. Its oldest logs have no user agent. */
const elb: Format = {
  name: "elb",
  fields: balancerFields,
  layouts: [{ pattern: BALANCED_REQUEST, optional: { pattern: ' "$user_agent" $ssl_cipher' }, kinds: balancerKinds }],
};

/** S3's server access logs. */
const s3: Format = {
  name: "s3",
  layouts: [
    {
      pattern:
        "$bucket_owner $bucket [$time] $remote_ip $requester $request_id $operation $key $request $status $error_code " +
        "$bytes_sent $object_size $total_time $turn_around_time $referer $user_agent $version_id",
      optional: { pattern: " $host_id $signature_version $cipher_suite $authentication_type $host_header" },
      kinds: {
        remote_ip: ADDRESS | KIND.missing,
        turn_around_time: KIND.number | KIND.missing,
        version_id: hasNoQuoteBehind,
      },
      framing: { request: "mayBeQuoted", referer: "mayBeQuoted", user_agent: "lastQuoted" },
      escapes: false,
    },
  ],
  fields: {
    time: ["time"],
    host: ["host_header"],
    method: [{ from: "request", as: "requestMethod" }],
    path: [{ from: "request", as: "requestUrlPath" }],
    status: ["status"],
    bytes: ["bytes_sent"],
    duration: [{ from: "total_time", as: "milliseconds" }],
    ip: ["remote_ip"],
    referer: ["referer"],
    userAgent: ["user_agent"],
    requestId: ["request_id"],
    subrequest: ["operation"],
  },
};

export const AWS_FORMATS = [alb, elb, s3];
